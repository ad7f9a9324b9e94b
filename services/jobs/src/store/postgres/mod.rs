mod connection;
mod options;
mod sql;

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::{Connection, PgConnection, query_as, query_scalar};

use self::connection::Pool;
use super::{
    APPLIED_VERSION, Abilities, Access, Backend, Backlog, LIST_BYTES, Migrate, Session,
    migration_failed, signed,
};
use crate::idempotency::SealedWitness;
use crate::{ClaimedJob, Error, FirstJob, Job, JobId, Lane, LeaseToken, NewJob, Proved, Result};

const CONNECTIONS: u32 = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
const PROMPT_TIMEOUT: Duration = Duration::from_secs(3);
/// How much of a proof one statement carries. Both ends keep buffers of this size.
const STATEMENT_BYTES: usize = 4 << 20;

/// Each pool connects only as it needs to. They are apart so that no flood of callers holds up work,
/// and no work holds up a lease or a probe.
pub(super) struct Postgres {
    pool: Pool,
    work: Pool,
    leases: Pool,
    prompt: Pool,
}

impl Postgres {
    pub(super) async fn connect(url: &str, migrate: Migrate, lease: Duration) -> Result<Self> {
        let options = options::parse(url)?;

        // A pool would hide the cause behind its own timeout.
        let unreachable = |why: String| {
            let (host, port) = (options.get_host(), options.get_port());
            Error::Startup(format!("cannot connect to PostgreSQL at {host}:{port}: {why}"))
        };
        let first =
            tokio::time::timeout(CONNECT_TIMEOUT, PgConnection::connect_with(&options)).await;
        let first = first.map_err(|_| unreachable(format!("no answer in {CONNECT_TIMEOUT:?}")))?;
        let mut first = first.map_err(|why| unreachable(why.to_string()))?;
        let migrator = proofmill_migrations::postgres();
        if migrate == Migrate::Apply
            || migrate
                .decide(&migrator, query_scalar(APPLIED_VERSION).fetch_one(&mut first).await)?
        {
            migrator.run_direct(None, &mut first, false).await.map_err(migration_failed)?;
        }
        first.close().await?;
        Ok(Self {
            pool: Pool::new(&options, CONNECTIONS, lease, STATEMENT_TIMEOUT),
            work: Pool::new(&options, CONNECTIONS, lease, STATEMENT_TIMEOUT),
            leases: Pool::new(&options, 2, lease, lease / 3),
            prompt: Pool::new(&options, 1, lease, PROMPT_TIMEOUT),
        })
    }
}

fn column<'a, T>(jobs: &[&'a NewJob], value: impl Fn(&'a NewJob) -> T) -> Vec<T> {
    jobs.iter().map(|job| value(job)).collect()
}

#[async_trait]
impl Backend for Postgres {
    fn inserters(&self) -> usize {
        CONNECTIONS as usize - 2
    }

    async fn close(&self) {
        tokio::join!(
            self.pool.close(),
            self.work.close(),
            self.leases.close(),
            self.prompt.close()
        );
    }

    async fn session(&self, access: Access) -> Result<Box<dyn Session + '_>> {
        let pool = if access == Access::Prompt { &self.prompt } else { &self.pool };
        let mut connection = pool.acquire().await?;
        if access == Access::Write {
            connection.begin().await?;
        }
        Ok(Box::new(connection))
    }

    async fn insert(&self, tenant: &str, jobs: &[&NewJob]) -> Result<Vec<Job>> {
        let insert = query_as(sql::INSERT)
            .bind(tenant)
            .bind(column(jobs, |job| job.id))
            .bind(column(jobs, |job| &job.request.lane.system[..]))
            .bind(column(jobs, |job| &job.request.lane.device[..]))
            .bind(column(jobs, |job| &job.request.kind[..]))
            .bind(column(jobs, |job| job.request.priority as i32))
            .bind(column(jobs, |job| &job.request.statement[..]))
            .bind(column(jobs, |job| &job.request.options[..]))
            .bind(column(jobs, |job| job.request.security_bits as i32))
            .bind(column(jobs, |job| job.request.trusted_setup))
            .bind(column(jobs, |job| job.request.max_proof_bytes as i64))
            .bind(column(jobs, |job| &job.witness[..]))
            .bind(column(jobs, |job| &job.seal_key_id[..]))
            .bind(column(jobs, |job| job.request.idempotency_key.as_deref()))
            .bind(column(jobs, NewJob::circuit_reference))
            .bind(column(jobs, |job| job.request.circuit_key))
            .bind(column(jobs, |job| signed(job.request.memory_bytes)))
            .bind(column(jobs, NewJob::trace_context))
            .bind(column(jobs, |job| job.request.any_device));
        self.pool.all(insert).await
    }

    async fn keyed(&self, tenant: &str, keys: &[&str]) -> Result<Vec<FirstJob>> {
        self.pool.all(query_as(sql::KEYED).bind(tenant).bind(keys)).await
    }

    async fn sealed_witness(&self, id: JobId) -> Result<Option<SealedWitness>> {
        Ok(self.pool.all(query_as(sql::SEALED_WITNESS).bind(id)).await?.pop())
    }

    async fn get(&self, tenant: &str, id: JobId) -> Result<Option<Job>> {
        Ok(self.pool.all(query_as(sql::GET).bind(tenant).bind(id)).await?.pop())
    }

    async fn list(
        &self,
        tenant: &str,
        states: &[&str],
        before: JobId,
        most: u32,
    ) -> Result<Vec<Job>> {
        let list = query_as(sql::LIST).bind(tenant).bind(states).bind(before).bind(i64::from(most));
        self.pool.all(list.bind(i64::from(LIST_BYTES))).await
    }

    async fn unfinished(&self, ids: &[JobId]) -> Result<Vec<(JobId, bool)>> {
        self.work.all(query_as(sql::UNFINISHED).bind(ids)).await
    }

    async fn cancel(&self, tenant: &str, id: JobId) -> Result<Option<Job>> {
        Ok(self.pool.all(query_as(sql::CANCEL).bind(tenant).bind(id)).await?.pop())
    }

    async fn delete(&self, id: JobId) -> Result<()> {
        self.pool.all(query_as::<_, ()>(sql::DELETE).bind(id)).await.map(drop)
    }

    async fn read_proof(&self, id: JobId, starts: Range<u64>) -> Result<Vec<Vec<u8>>> {
        let read = query_as(sql::READ_PROOF).bind(id).bind(starts.start as i64);
        Ok(self
            .pool
            .all(read.bind(starts.end as i64))
            .await?
            .into_iter()
            .map(|(data,)| data)
            .collect())
    }

    async fn be_present(&self, lane: &Lane, memory_bytes: u64) -> Result<()> {
        let present = query_as::<_, ()>(sql::BE_PRESENT).bind(&lane.system).bind(&lane.device);
        self.work.all(present.bind(signed(memory_bytes))).await.map(drop)
    }

    async fn claim(
        &self,
        can: &Abilities<'_>,
        most: usize,
        lease: Duration,
    ) -> Result<Vec<ClaimedJob>> {
        let claim = query_as(sql::CLAIM).bind(can.kinds).bind(can.devices).bind(can.seal_key_ids);
        let claim = claim.bind(most as i64).bind(lease.as_secs_f64());
        self.work.all(claim.bind(signed(can.memory_bytes)).bind(can.last_tenant)).await
    }

    async fn claim_again(&self, id: JobId, lease: Duration) -> Result<Vec<ClaimedJob>> {
        self.work.all(query_as(sql::CLAIM_AGAIN).bind(id).bind(lease.as_secs_f64())).await
    }

    async fn other_seal_key(&self, ids: &[String]) -> Result<Option<String>> {
        Ok(self.work.all(query_as(sql::OTHER_SEAL_KEY).bind(ids)).await?.pop().map(|(id,)| id))
    }

    async fn renew(&self, claims: &[LeaseToken], lease: Duration) -> Result<Vec<LeaseToken>> {
        let (ids, numbers): (Vec<_>, Vec<_>) = claims.iter().map(|c| (c.id, c.number)).unzip();
        let renew = query_as(sql::RENEW).bind(ids).bind(numbers).bind(lease.as_secs_f64());
        self.leases.all(renew).await
    }

    async fn checkpoint(&self, claim: LeaseToken, sealed: &[u8]) -> Result<bool> {
        let save = query_as::<_, ()>(sql::CHECKPOINT).bind(claim.id).bind(claim.number);
        Ok(!self.work.all(save.bind(sealed)).await?.is_empty())
    }

    async fn succeed(&self, claim: LeaseToken, proved: &Proved) -> Result<Option<Job>> {
        let Proved { statement, file: proof, checksum, device } = proved;
        let (first, rest) = proof.split_at(proof.len().min(STATEMENT_BYTES));
        let finish = query_as(sql::SUCCEED).bind(claim.id).bind(first).bind(0i64);
        let finish = finish
            .bind(claim.number)
            .bind(proof.len() as i64)
            .bind(statement)
            .bind(&checksum[..])
            .bind(device);
        if rest.is_empty() {
            return Ok(self.work.all(finish).await?.pop());
        }

        let mut transaction = self.work.acquire().await?;
        transaction.begin().await?;
        let Some(job) = transaction.all(finish).await?.pop() else { return Ok(None) };
        for (piece, index) in rest.chunks(STATEMENT_BYTES).zip(1..) {
            let append = query_as::<_, ()>(sql::APPEND_PROOF).bind(claim.id).bind(piece);
            transaction.all(append.bind(index * STATEMENT_BYTES as i64)).await?;
        }
        transaction.commit().await?;
        Ok(Some(job))
    }

    async fn fail(&self, claim: LeaseToken, code: &str, message: &str) -> Result<Option<Job>> {
        let fail = query_as(sql::FAIL).bind(claim.id).bind(claim.number).bind(code).bind(message);
        Ok(self.work.all(fail).await?.pop())
    }

    async fn requeue(&self, claim: LeaseToken, refund: i32) -> Result<Option<Job>> {
        let requeue = query_as(sql::REQUEUE).bind(claim.id).bind(claim.number).bind(refund);
        Ok(self.work.all(requeue).await?.pop())
    }

    async fn expire_leases(
        &self,
        attempts: u32,
        code: &str,
        message: &str,
        most: u32,
    ) -> Result<Vec<Job>> {
        let expire = query_as(sql::EXPIRE_LEASES).bind(attempts as i32).bind(code).bind(message);
        self.work.all(expire.bind(i64::from(most))).await
    }

    async fn expire_queued(
        &self,
        age: Duration,
        code: &str,
        message: &str,
        most: u32,
    ) -> Result<Vec<Job>> {
        let expire = query_as(sql::EXPIRE_QUEUED).bind(age.as_secs_f64()).bind(code).bind(message);
        self.work.all(expire.bind(i64::from(most))).await
    }

    async fn expire_oversized(
        &self,
        age: Duration,
        presence: Duration,
        most: u32,
    ) -> Result<Vec<Job>> {
        let expire =
            query_as(sql::EXPIRE_OVERSIZED).bind(age.as_secs_f64()).bind(presence.as_secs_f64());
        self.work.all(expire.bind(i64::from(most))).await
    }

    async fn purge(&self, age: Duration, most: u32) -> Result<u64> {
        let purge = query_as::<_, ()>(sql::PURGE).bind(age.as_secs_f64()).bind(i64::from(most));
        Ok(self.work.all(purge).await?.len() as u64)
    }

    async fn backlog(&self) -> Result<Vec<Backlog>> {
        self.work.all(query_as(sql::BACKLOG)).await
    }

    async fn stored_bytes(&self) -> Result<Vec<(String, i64)>> {
        self.work.all(query_as(sql::STORED_BYTES)).await
    }
}
