use crate::{JobId, State};

/// The result of the job protocol.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a step of the job protocol was not taken.
#[derive(Debug, thiserror::Error)]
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
    /// A query failed.
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    /// The machine gave no entropy, or stored data is not what was written.
    #[error("{0}")]
    Internal(&'static str),
    /// The tenant has no such job.
    #[error("there is no job {0}")]
    NotFound(JobId),
    /// The job's state does not allow this.
    #[error("job {id} {}, so {consequence}", state.phrase())]
    WrongState {
        /// The job.
        id: JobId,
        /// Where it stands.
        state: State,
        /// What therefore cannot be done.
        consequence: &'static str,
    },
    /// An idempotency key came with another request than before.
    #[error("this idempotency key belongs to another request")]
    KeyReused,
    /// A circuit's name points to another file.
    #[error("the name {0} belongs to another circuit; replace it to move the name")]
    NameTaken(String),
    /// A circuit was deleted between finding and using it.
    #[error("the circuit has just been removed")]
    CircuitGone,
    /// The tenant would have too many queued jobs.
    #[error("the queue is full: the limit is {0} queued jobs (--max-queued-jobs)")]
    QueueFull(u64),
    /// The proofs of the accepted jobs would not all fit.
    #[error("storage is full: the limit is {0} bytes (--max-stored-bytes); delete some jobs")]
    StorageFull(u64),
}
