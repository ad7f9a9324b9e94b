//! The job store. Each change to a job's state is one named SQL statement, written once for each database.
//!
//! A method that changes jobs returns those to which the change applied.

/// Sets the error of a job that fits no worker. The largest worker has `bytes` of memory.
macro_rules! oversized {
    () => {
        " error_code = 'JOB_TOO_LARGE',
          error_message = 'it fits no worker: it needs ' || ((memory_bytes + 1048575) / 1048576)
              || ' MiB of memory, and the largest has ' || (bytes / 1048576) || ' MiB (--memory-bytes)' "
    };
}

/// The columns that a claim gives its worker, beside those of a [`Job`].
macro_rules! claimed {
    ($witness:expr) => {
        concat!(
            " RETURNING trace_context, claim, circuit_key, any_device, memory_bytes, options,
                  kind, is_ahead, is_marked, checkpoint, seal_key_id, ",
            $witness,
            " AS witness, "
        )
    };
}

/// The end of a claim's `WITH` clause. From the jobs that were `found`, it takes each tenant's share in turns, until the
/// memory or the number of jobs runs out.
macro_rules! chosen {
    ($memory_bytes:literal, $limit:literal) => {
        concat!(
            ", ranked AS (
                 SELECT *, row_number() OVER (PARTITION BY turn ORDER BY priority DESC, id) AS rank FROM found
             ), summed AS (
                 SELECT id, row_number() OVER turns AS place, sum(memory_bytes) OVER turns AS so_far
                 FROM ranked WHERE rank <= share WINDOW turns AS (ORDER BY rank, turn)
             ), chosen AS MATERIALIZED (SELECT id, place FROM summed WHERE so_far <= ",
            $memory_bytes,
            " AND place <= ",
            $limit,
            ") "
        )
    };
}

/// The statement of this name, in the dialect of the store's database.
macro_rules! sql {
    ($store:ident, $name:ident) => {
        match $store.database.dialect() {
            Dialect::Postgres => postgres::$name,
            Dialect::Sqlite => sqlite::$name,
        }
    };
}

mod callers;
mod operators;
mod postgres;
mod sqlite;
mod workers;

use std::time::Duration;

pub use self::operators::{FailedJobs, RunningJob};
pub(crate) use self::workers::Attempt;
use crate::database::{Database, Dialect, Pool, SqlValue, from_row, values};
use crate::job::ChangedJob;
use crate::{JobId, Lane, Result, State};

/// A list of jobs ends early once their statements exceed this many bytes in all.
pub const LIST_BYTES: u32 = 8 << 20;

#[derive(Clone)]
pub(crate) struct JobStore {
    pub(crate) database: Database,
}

/// The unfinished jobs of one tenant, in one lane and one state.
pub struct Backlog {
    /// The jobs' tenant.
    pub tenant: String,
    /// The jobs' lane.
    pub lane: Lane,
    /// Whether the jobs are queued or running.
    pub state: State,
    /// How many jobs there are.
    pub jobs: u64,
    /// The jobs' rows and witnesses, and the most that their proofs can take.
    pub(crate) reserved_bytes: u64,
    /// How long ago the oldest of the jobs was queued.
    pub oldest_seconds: f64,
}

from_row!(Backlog, |row| {
    tenant,
    lane = Lane::from_row(row)?,
    state as String,
    jobs as i64,
    reserved_bytes as i64,
    oldest_seconds,
});

impl JobStore {
    pub(crate) fn new(database: &Database) -> Self {
        Self { database: database.clone() }
    }

    async fn change(
        &self,
        pool: Pool,
        sql: &'static str,
        values: &[SqlValue<'_>],
    ) -> Result<Vec<ChangedJob>> {
        self.database.writer(pool).await?.rows(sql, values).await
    }
}

/// What the sweeper, the quotas and the metrics ask for.
impl JobStore {
    /// Requeues the jobs whose leases ran out, and fails those that have had `max_attempts`.
    pub(crate) async fn expire_leases(
        &self,
        max_attempts: u32,
        (code, message): (&str, &str),
        limit: u32,
    ) -> Result<Vec<ChangedJob>> {
        let values = values![max_attempts, code, message, limit];
        self.change(Pool::Work, sql!(self, EXPIRE_LEASES), &values).await
    }

    /// Fails the jobs that have been queued for longer than `age`.
    pub(crate) async fn expire_queued(
        &self,
        age: Duration,
        (code, message): (&str, &str),
        limit: u32,
    ) -> Result<Vec<ChangedJob>> {
        self.change(Pool::Work, sql!(self, EXPIRE_QUEUED), &values![age, code, message, limit])
            .await
    }

    /// Fails the jobs that have waited for `age` with no worker large enough, if a smaller worker has
    /// sent a heartbeat within `alive_within`.
    pub(crate) async fn expire_oversized(
        &self,
        age: Duration,
        alive_within: Duration,
        limit: u32,
    ) -> Result<Vec<ChangedJob>> {
        self.change(Pool::Work, sql!(self, EXPIRE_OVERSIZED), &values![age, alive_within, limit])
            .await
    }

    /// Deletes the jobs that ended more than `age` ago, and returns how many.
    pub(crate) async fn purge(&self, age: Duration, limit: u32) -> Result<u64> {
        self.database
            .writer(Pool::Work)
            .await?
            .execute(sql!(self, PURGE), &values![age, limit])
            .await
    }

    /// Deletes the jobs whose own retention has ended, and returns how many.
    pub(crate) async fn purge_expired(&self, limit: u32) -> Result<u64> {
        let mut writer = self.database.writer(Pool::Work).await?;
        writer.execute(sql!(self, PURGE_EXPIRED), &values![limit]).await
    }

    /// The jobs among `ids` that have not ended, each with whether it is running.
    pub(crate) async fn unfinished(&self, ids: &[JobId]) -> Result<Vec<(JobId, bool)>> {
        self.database.read(Pool::Work, sql!(self, UNFINISHED), &values![ids]).await
    }

    pub(crate) async fn backlog(&self) -> Result<Vec<Backlog>> {
        self.database.read(Pool::Work, sql!(self, BACKLOG), &[]).await
    }

    /// The bytes of each tenant's ended jobs, proofs and circuits.
    pub(crate) async fn stored_bytes(&self) -> Result<Vec<(String, i64)>> {
        self.database.read(Pool::Work, sql!(self, STORED_BYTES), &[]).await
    }
}
