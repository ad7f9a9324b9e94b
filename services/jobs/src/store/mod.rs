//! Where jobs and proofs are kept. Each change of state is one named statement.

/// The error of a job that fits no worker, where the largest has `bytes`.
macro_rules! oversized {
    () => {
        " error_code = 'JOB_TOO_LARGE',
          error_message = 'it fits no worker: it needs ' || memory_bytes
              || ' bytes of memory, and the largest has ' || bytes || ' (--memory-bytes)' "
    };
}

/// What a claim gives its worker, beside the columns of a [`Job`].
macro_rules! claimed {
    ($witness:expr) => {
        concat!(
            " RETURNING tenant, trace_context, claim, circuit_key, any_device, memory_bytes, options,
                  checkpoint, seal_key_id, ",
            $witness,
            " AS witness, "
        )
    };
}

mod postgres;
mod record;
mod session;
mod sqlite;

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::migrate::Migrator;

pub(crate) use self::record::{convert, from_row};
use self::session::arguments;
pub(crate) use self::session::{Access, Argument, Rows, Session};
use crate::idempotency::SealedWitness;
use crate::{
    ClaimedJob, Error, FirstJob, Job, JobId, Lane, LeaseToken, NewJob, Proved, Result, State,
};

/// A list ends early with the job whose statement passes this many bytes in all.
pub const LIST_BYTES: u32 = 8 << 20;

/// An open database.
pub struct Store(pub(crate) Box<dyn Backend>);

/// What to do about a schema that is older than this release's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Migrate {
    /// Bring it up to date.
    Apply,
    /// Make it if there is none, and otherwise refuse.
    IfEmpty,
    /// Refuse to start.
    Refuse,
}

impl Store {
    /// Connects to PostgreSQL. A transaction that stays idle for half of `lease` is ended, so that
    /// a paused process cannot hold its locks.
    pub async fn postgres(url: &str, migrate: Migrate, lease: Duration) -> Result<Self> {
        Ok(Self(Box::new(postgres::Postgres::connect(url, migrate, lease).await?)))
    }

    /// Opens or makes the SQLite database in `folder`.
    pub async fn sqlite(folder: &Path, migrate: Migrate) -> Result<Self> {
        Ok(Self(Box::new(sqlite::Sqlite::open(folder, migrate).await?)))
    }

    /// Closes it.
    pub async fn close(self) {
        self.0.close().await;
    }

    /// A SQLite database that ends with this process.
    pub async fn temporary() -> Result<Self> {
        Ok(Self(Box::new(sqlite::Sqlite::temporary().await?)))
    }
}

/// The unfinished jobs of one tenant, in one lane and state.
pub(crate) struct Backlog {
    pub(crate) tenant: String,
    pub(crate) lane: Lane,
    pub(crate) state: State,
    pub(crate) jobs: u64,
    /// Their witnesses, and the most that their proofs can take.
    pub(crate) reserved_bytes: u64,
    pub(crate) oldest_seconds: f64,
}

from_row!(Backlog, |row| {
    tenant,
    lane = Lane::from_row(row)?,
    state as String,
    jobs as i64,
    reserved_bytes as i64,
    oldest_seconds,
});

/// The jobs that one worker can run.
pub(crate) struct Abilities<'a> {
    pub(crate) kinds: &'a [String],
    pub(crate) devices: &'a [&'a str],
    pub(crate) memory_bytes: u64,
    pub(crate) seal_key_ids: &'a [String],
    /// The tenant that it served last.
    pub(crate) last_tenant: &'a str,
}

/// A method that changes a job returns it as it then stands, or `None` if it did not apply.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// How many submissions it gains by taking at once.
    fn inserters(&self) -> usize;
    async fn close(&self);
    async fn session(&self, access: Access) -> Result<Box<dyn Session + '_>>;

    async fn insert(&self, tenant: &str, jobs: &[&NewJob]) -> Result<Vec<Job>>;
    async fn keyed(&self, tenant: &str, keys: &[&str]) -> Result<Vec<FirstJob>>;
    async fn sealed_witness(&self, id: JobId) -> Result<Option<SealedWitness>>;
    async fn get(&self, tenant: &str, id: JobId) -> Result<Option<Job>>;
    async fn list(
        &self,
        tenant: &str,
        states: &[&str],
        before: JobId,
        most: u32,
    ) -> Result<Vec<Job>>;
    /// Those of `ids` that have not ended, each with whether it is running.
    async fn unfinished(&self, ids: &[JobId]) -> Result<Vec<(JobId, bool)>>;
    async fn cancel(&self, tenant: &str, id: JobId) -> Result<Option<Job>>;
    async fn delete(&self, id: JobId) -> Result<()>;
    /// The chunks that start in `starts`, in order.
    async fn read_proof(&self, id: JobId, starts: Range<u64>) -> Result<Vec<Vec<u8>>>;

    async fn be_present(&self, lane: &Lane, memory_bytes: u64) -> Result<()>;
    async fn claim(
        &self,
        can: &Abilities<'_>,
        most: usize,
        lease: Duration,
    ) -> Result<Vec<ClaimedJob>>;
    /// Claims this one job, if it is queued.
    async fn claim_again(&self, id: JobId, lease: Duration) -> Result<Vec<ClaimedJob>>;
    /// The seal key of some queued job that is under none of these.
    async fn other_seal_key(&self, ids: &[String]) -> Result<Option<String>>;
    async fn renew(&self, claims: &[LeaseToken], lease: Duration) -> Result<Vec<LeaseToken>>;
    /// Says whether the claim held.
    async fn checkpoint(&self, claim: LeaseToken, sealed: &[u8]) -> Result<bool>;
    async fn succeed(&self, claim: LeaseToken, proof: &Proved) -> Result<Option<Job>>;
    async fn fail(&self, claim: LeaseToken, code: &str, message: &str) -> Result<Option<Job>>;
    /// Takes `refund` off the job's attempts.
    async fn requeue(&self, claim: LeaseToken, refund: i32) -> Result<Option<Job>>;

    /// Requeues jobs whose leases ran out, and fails those that have had `attempts`.
    async fn expire_leases(
        &self,
        attempts: u32,
        code: &str,
        message: &str,
        most: u32,
    ) -> Result<Vec<Job>>;
    async fn expire_queued(
        &self,
        age: Duration,
        code: &str,
        message: &str,
        most: u32,
    ) -> Result<Vec<Job>>;
    /// Fails jobs that have waited for `age` with no worker large enough, while a smaller one has
    /// been seen within `presence`.
    async fn expire_oversized(
        &self,
        age: Duration,
        presence: Duration,
        most: u32,
    ) -> Result<Vec<Job>>;
    async fn purge(&self, age: Duration, most: u32) -> Result<u64>;

    /// Removes what the database's own files still hold of ended jobs' witnesses, where it can.
    async fn scrub(&self) -> Result<()> {
        Ok(())
    }

    async fn backlog(&self) -> Result<Vec<Backlog>>;
    /// By tenant.
    async fn stored_bytes(&self) -> Result<Vec<(String, i64)>>;
}

fn signed(bytes: u64) -> i64 {
    bytes.try_into().unwrap_or(i64::MAX)
}

const APPLIED_VERSION: &str =
    "SELECT coalesce(max(version), 0) FROM _sqlx_migrations WHERE success";

impl Migrate {
    /// Whether to migrate. Takes the answer to [`APPLIED_VERSION`], which fails where no migration
    /// has run.
    fn decide(self, migrator: &Migrator, applied: sqlx::Result<i64>) -> Result<bool> {
        let needed = migrator.iter().map(|migration| migration.version).max().unwrap_or(0);
        let applied = applied.or_else(|error| match &error {
            sqlx::Error::Database(cause) if cause.message().contains("_sqlx_migrations") => Ok(0),
            _ => Err(error),
        })?;
        if self == Self::IfEmpty && applied == 0 {
            return Ok(true);
        }
        if applied < needed {
            return Err(Error::Startup(format!(
                "the database has schema version {applied}, and this release needs {needed}; \
                 run `proofmill migrate`, or `proofmill serve` without --no-migrate"
            )));
        }
        Ok(false)
    }
}

fn migration_failed(why: sqlx::migrate::MigrateError) -> Error {
    Error::Startup(format!("cannot migrate the database: {why}"))
}
