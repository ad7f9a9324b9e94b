use proofmill_core::text::size;

use crate::{JobId, State};

/// The result of an operation of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on jobs, circuits or tenants failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A URL, key or folder cannot be used. The text never repeats a URL or a key.
    #[error("{0}")]
    Setting(String),
    /// The database could not be reached or prepared.
    #[error("{0}")]
    Startup(String),
    /// The database does not answer.
    #[error("{0}")]
    Unreachable(String),
    /// The database answers, but is overloaded.
    #[error("the database is overloaded; try again")]
    Overloaded,
    /// The database cannot write.
    #[error("the database's disk is full; accepted jobs are kept, and go on when there is room")]
    DiskFull,
    /// A query failed.
    #[error("the database failed: {0}")]
    Database(String),
    /// The database is a standby, or has been told to take no writes.
    #[error("the database is read-only")]
    ReadOnly,
    /// The object store does not answer, or is not the database's own. Only the operator may see the text.
    #[error("{0}")]
    ObjectStoreAway(String),
    /// A file is in an object store, and this process was given none.
    #[error(
        "the database keeps large files in an object store; give its --blob-url, or set PROOFMILL_BLOB_URL"
    )]
    NoObjectStore,
    /// A write clashed with another.
    #[error("the database refused a write: {0:?}")]
    Conflict(Conflict),
    /// Stored bytes differ from the bytes that were written.
    #[error("{0} is damaged: it fails its checksum")]
    Damaged(String),
    /// The operating system gave no random bytes, or an internal step failed.
    #[error("{0}")]
    Internal(&'static str),
    /// The tenant has no such job.
    #[error("there is no job {0}")]
    NotFound(JobId),
    /// The job's state does not allow the operation.
    #[error("job {id} {}, so {consequence}", state.phrase())]
    WrongState {
        /// The job.
        id: JobId,
        /// The job's state.
        state: State,
        /// What therefore cannot be done.
        consequence: &'static str,
    },
    /// An idempotency key was sent again with a different request.
    #[error("this idempotency key belongs to another request")]
    KeyReused,
    /// The name already points to a different circuit file.
    #[error("the name {0} belongs to another circuit; replace it to move the name")]
    NameTaken(String),
    /// The service has given up on a file that was being stored, or a job has taken that file.
    #[error("the service no longer has this upload; send it again from the start")]
    UploadLost,
    /// The bytes of an upload are not the ones that were announced.
    #[error("{0}")]
    WrongUpload(&'static str),
    /// A circuit was deleted after it was looked up and before it was used.
    #[error("the circuit has just been removed")]
    CircuitGone,
    /// The tenant would have too many queued jobs.
    #[error("the queue is full: the tenant's limit is {0} queued jobs (--max-queued-jobs)")]
    QueueFull(u64),
    /// The proofs of the accepted jobs would not all fit.
    #[error("storage is full: the limit is {} (--max-stored-bytes); delete some jobs", size(*.0))]
    StorageFull(u64),
    /// The request alone exceeds a quota.
    #[error("this request alone needs {needed}, and the limit is {limit} ({flag})")]
    NeverFits {
        /// What the request needs.
        needed: String,
        /// The quota.
        limit: String,
        /// The flag that sets the quota.
        flag: &'static str,
    },
    /// The proofs would not fit within one tenant's limit.
    #[error(
        "the tenant's storage is full: its limit is {} (--max-tenant-bytes, or `tenants set \
         --max-stored-bytes`); delete some jobs",
        size(*.0)
    )]
    TenantStorageFull(u64),
    /// The tenant has no limit of its own, and must leave the rest of the storage to others.
    #[error(
        "the tenant has used its share of the storage, which is {} now; delete or cancel some jobs, or ask the \
         operator for a limit of its own (`tenants set --max-stored-bytes`)",
        size(*.0)
    )]
    ShareFull(u64),
    /// The tenant is within its own limit, but other tenants have the rest of the storage.
    #[error("the service's storage is full; its operator must make room (--max-stored-bytes)")]
    TakenByOthers,
}

/// How two writes clashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// A row with the same key exists.
    Duplicate,
    /// The row that this one refers to is gone.
    MissingRow,
    /// Each waited for the other, and the database ended this one.
    Deadlock,
}

impl Error {
    /// Makes the error for damaged bytes, and logs it for the operator.
    pub(crate) fn damaged(what: String) -> Self {
        tracing::error!(what, "stored bytes fail their checksum");
        Self::Damaged(what)
    }

    /// Whether the database or the object store is away, locked, read-only or out of room, so that the same step will work later.
    pub fn is_an_outage(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_)
                | Self::ReadOnly
                | Self::Overloaded
                | Self::DiskFull
                | Self::ObjectStoreAway(_)
                | Self::NoObjectStore
        )
    }
}
