//! The job store. Each change to a job's state is one named SQL statement, written once for each database.
//!
//! A method that changes a job returns the job as it then stands, or `None` if the change did not apply.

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
            " RETURNING tenant, trace_context, claim, circuit_key, any_device, memory_bytes, options,
                  checkpoint, seal_key_id, ",
            $witness,
            " AS witness, "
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

mod postgres;
mod sqlite;

use std::time::Duration;

use crate::database::{Database, Dialect, Pool, Session, SqlValue, from_row, values};
use crate::jobs::SealedWitness;
use crate::seal::NONCE_BYTES;
use crate::{
    ClaimFilter, ClaimedJob, FinishedProof, FirstJob, Job, JobId, Lane, LeaseToken, NewJob,
    NextJob, Result, State,
};

/// A list of jobs ends early once their statements exceed this many bytes in all.
pub const LIST_BYTES: u32 = 8 << 20;

#[derive(Clone)]
pub(crate) struct JobStore {
    pub(crate) database: Database,
}

/// The unfinished jobs of one tenant, in one lane and one state.
pub(crate) struct Backlog {
    pub(crate) tenant: String,
    pub(crate) lane: Lane,
    pub(crate) state: State,
    pub(crate) jobs: u64,
    /// The jobs' rows and witnesses, and the most that their proofs can take.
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

/// Whether an attempt counts against a job that is queued again.
pub(crate) enum Attempt {
    Charged,
    Refunded,
}

/// The columns of `INSERT` that follow the tenant.
fn new_row<'a>(job: &'a NewJob, witness: &'a [u8]) -> [SqlValue<'a>; 18] {
    let request = &job.request;
    values![
        job.id,
        &request.lane.system,
        &request.lane.device,
        &request.kind,
        request.priority as i64,
        &request.statement,
        &request.options,
        request.security_bits,
        request.trusted_setup,
        request.max_proof_bytes,
        witness,
        &job.seal_key_id,
        job.idempotency_key(),
        job.circuit_reference(),
        request.circuit_key,
        request.memory_bytes,
        job.trace_context.as_deref(),
        request.any_device,
    ]
}

/// What tenants ask for.
impl JobStore {
    pub(crate) fn new(database: &Database) -> Self {
        Self { database: database.clone() }
    }

    /// Stores all of these jobs or none. There must be at least one.
    pub(crate) async fn insert(&self, tenant: &str, jobs: &[&NewJob]) -> Result<Vec<Job>> {
        if self.database.dialect() == Dialect::Postgres {
            let columns = SqlValue::columns(jobs.iter().map(|job| new_row(job, &job.witness)));
            let values: Vec<_> = values![tenant].into_iter().chain(columns).collect();
            return self.change(Pool::Callers, postgres::INSERT, &values).await;
        }
        let mut transaction = self.database.transaction(Pool::Callers).await?;
        let mut inserted = Vec::with_capacity(jobs.len());
        for job in jobs {
            let (nonce, witness) = job.witness.split_at(NONCE_BYTES);
            let (slot,): (i64,) = transaction.rows(sqlite::KEEP_NONCE, &values![nonce]).await?[0];
            let values = values![tenant].into_iter().chain(new_row(job, witness));
            let values: Vec<_> = values.chain(values![slot]).collect();
            inserted.extend(transaction.rows(sqlite::INSERT, &values).await?);
        }
        let largest_proof = jobs.iter().map(|job| job.request.max_proof_bytes).max();
        transaction.commit_if_room(largest_proof.unwrap_or(0)).await.map(|()| inserted)
    }

    pub(crate) async fn by_idempotency_keys(
        &self,
        tenant: &str,
        keys: &[&str],
    ) -> Result<Vec<FirstJob>> {
        self.database.read(Pool::Callers, sql!(self, KEYED), &values![tenant, keys]).await
    }

    pub(crate) async fn sealed_witness(&self, id: JobId) -> Result<Option<SealedWitness>> {
        Ok(self.database.read(Pool::Callers, sql!(self, SEALED_WITNESS), &values![id]).await?.pop())
    }

    pub(crate) async fn get(&self, tenant: &str, id: JobId) -> Result<Option<Job>> {
        Ok(self.database.read(Pool::Callers, sql!(self, GET), &values![tenant, id]).await?.pop())
    }

    pub(crate) async fn list(
        &self,
        tenant: &str,
        states: &[&str],
        before: JobId,
        limit: u32,
    ) -> Result<Vec<Job>> {
        let values = values![tenant, states, before, limit, LIST_BYTES];
        self.database.read(Pool::Callers, sql!(self, LIST), &values).await
    }

    pub(crate) async fn cancel(&self, tenant: &str, id: JobId) -> Result<Option<Job>> {
        Ok(self.change(Pool::Callers, sql!(self, CANCEL), &values![tenant, id]).await?.pop())
    }

    pub(crate) async fn delete(&self, id: JobId) -> Result<()> {
        let mut writer = self.database.writer(Pool::Callers).await?;
        writer.execute(sql!(self, DELETE), &values![id]).await.map(drop)
    }

    async fn change(
        &self,
        pool: Pool,
        sql: &'static str,
        values: &[SqlValue<'_>],
    ) -> Result<Vec<Job>> {
        self.database.writer(pool).await?.rows(sql, values).await
    }
}

/// What workers ask for.
impl JobStore {
    pub(crate) async fn heartbeat(&self, lane: &Lane, memory_bytes: u64) -> Result<()> {
        let values = values![&lane.system, &lane.device, memory_bytes];
        let mut writer = self.database.writer(Pool::Work).await?;
        writer.execute(sql!(self, HEARTBEAT), &values).await.map(drop)
    }

    /// `last_tenant` is the tenant that this worker served last.
    pub(crate) async fn claim(
        &self,
        filter: &ClaimFilter<'_>,
        (seal_key_ids, last_tenant): (&[String], &str),
        limit: usize,
        lease: Duration,
    ) -> Result<Vec<ClaimedJob>> {
        let ClaimFilter { kinds, devices, memory_bytes, except_tenants } = *filter;
        if self.database.dialect() == Dialect::Postgres {
            let values = values![
                kinds,
                devices,
                seal_key_ids,
                limit,
                lease,
                memory_bytes,
                last_tenant,
                except_tenants
            ];
            return self.database.writer(Pool::Work).await?.rows(postgres::CLAIM, &values).await;
        }
        let mut transaction = self.database.transaction(Pool::Work).await?;
        let tenants: Vec<(String,)> =
            transaction.rows(sqlite::TURNS, &values![last_tenant, except_tenants]).await?;
        let (mut claimed, share) = (Vec::<ClaimedJob>::new(), limit.div_ceil(tenants.len().max(1)));
        for (tenant,) in &tenants {
            let free_bytes = memory_bytes - claimed.iter().map(|job| job.memory_bytes).sum::<u64>();
            let count = share.min(limit - claimed.len());
            let values = values![kinds, devices, seal_key_ids, count, lease, free_bytes, tenant];
            claimed.extend(transaction.rows(sqlite::CLAIM, &values).await?);
            if claimed.len() == limit {
                break;
            }
        }
        transaction.commit().await.map(|()| claimed)
    }

    pub(crate) async fn next_jobs(
        &self,
        filter: &ClaimFilter<'_>,
        seal_key_ids: &[String],
    ) -> Result<Vec<NextJob>> {
        let values = values![filter.kinds, filter.devices, seal_key_ids, filter.memory_bytes];
        self.database.read(Pool::Work, sql!(self, NEXT_JOBS), &values).await
    }

    /// Claims this one job, if it is queued.
    pub(crate) async fn claim_one(&self, id: JobId, lease: Duration) -> Result<Vec<ClaimedJob>> {
        let mut writer = self.database.writer(Pool::Work).await?;
        writer.rows(sql!(self, CLAIM_ONE), &values![id, lease]).await
    }

    /// The id of a seal key that some queued job needs, and that is not among `ids`.
    pub(crate) async fn other_seal_key(&self, ids: &[String]) -> Result<Option<String>> {
        let mut found =
            self.database.read(Pool::Work, sql!(self, OTHER_SEAL_KEY), &values![ids]).await?;
        Ok(found.pop().map(|(id,)| id))
    }

    pub(crate) async fn renew(
        &self,
        tokens: &[LeaseToken],
        lease: Duration,
    ) -> Result<Vec<LeaseToken>> {
        let (ids, numbers): (Vec<_>, Vec<_>) = tokens.iter().map(|it| (it.id, it.number)).unzip();
        let mut writer = self.database.writer(Pool::Leases).await?;
        writer.rows(sql!(self, RENEW), &values![&ids[..], &numbers[..], lease]).await
    }

    /// Returns whether the lease was still held.
    pub(crate) async fn checkpoint(&self, token: LeaseToken, sealed: &[u8]) -> Result<bool> {
        let values = values![token.id, token.number, sealed];
        Ok(self.database.writer(Pool::Work).await?.execute(sql!(self, CHECKPOINT), &values).await?
            > 0)
    }

    /// Records the proof's size and checksum. The caller stores its bytes in the same transaction.
    pub(crate) async fn succeed(
        &self,
        transaction: &mut Session<'_>,
        token: LeaseToken,
        proof: &FinishedProof,
    ) -> Result<Option<Job>> {
        let FinishedProof { statement, file, checksum, device } = proof;
        let values = values![token.id, token.number, file.len(), statement, &checksum[..], *device];
        Ok(transaction.rows(sql!(self, SUCCEED), &values).await?.pop())
    }

    pub(crate) async fn fail(
        &self,
        token: LeaseToken,
        code: &str,
        message: &str,
    ) -> Result<Option<Job>> {
        let values = values![token.id, token.number, code, message];
        Ok(self.change(Pool::Work, sql!(self, FAIL), &values).await?.pop())
    }

    /// Queues the job again.
    pub(crate) async fn requeue(&self, token: LeaseToken, attempt: Attempt) -> Result<Option<Job>> {
        let refund = u32::from(matches!(attempt, Attempt::Refunded));
        let values = values![token.id, token.number, refund];
        Ok(self.change(Pool::Work, sql!(self, REQUEUE), &values).await?.pop())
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
    ) -> Result<Vec<Job>> {
        let values = values![max_attempts, code, message, limit];
        self.change(Pool::Work, sql!(self, EXPIRE_LEASES), &values).await
    }

    /// Fails the jobs that have been queued for longer than `age`.
    pub(crate) async fn expire_queued(
        &self,
        age: Duration,
        (code, message): (&str, &str),
        limit: u32,
    ) -> Result<Vec<Job>> {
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
    ) -> Result<Vec<Job>> {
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
