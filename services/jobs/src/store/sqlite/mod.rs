mod session;
mod sql;

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde_json::json;
use sqlx::query::QueryAs;
use sqlx::sqlite::{
    SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous,
};
use sqlx::{ConnectOptions, SqlitePool, query, query_as, query_scalar};

use super::{
    APPLIED_VERSION, Abilities, Access, Backend, Backlog, LIST_BYTES, Migrate, Session,
    migration_failed, signed,
};
use crate::idempotency::SealedWitness;
use crate::seal::NONCE_BYTES;
use crate::{ClaimedJob, Error, FirstJob, Job, JobId, Lane, LeaseToken, NewJob, Proved, Result};

const CHUNK_BYTES: usize = 1 << 20;
/// How long to wait for another process that uses the same folder.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// Writers wait while a checkpoint waits for readers. If it gives up, the next sweep tries again.
const SCRUB_TIMEOUT: Duration = Duration::from_millis(200);

pub(super) struct Sqlite {
    /// One connection: writers queue here, rather than sleep in SQLite's busy handler.
    writer: SqlitePool,
    readers: SqlitePool,
    prompt: SqlitePool,
    /// Empties the write-ahead log. A temporary database has none.
    scrubber: Option<SqlitePool>,
}

impl Sqlite {
    pub(super) async fn open(folder: &Path, migrate: Migrate) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| {
            Error::Setting(format!("cannot use the data folder {}: {why}", folder.display()))
        };
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder).map_err(|why| unusable(&why))?;

        // Processes that start together take turns: SQLite does not wait for the lock that making
        // a write-ahead log needs, and sqlx does not lock while it migrates.
        let turn = std::fs::File::create(folder.join("open.lock")).map_err(|why| unusable(&why))?;
        let started = Instant::now();
        while turn.try_lock().is_err() && started.elapsed() < BUSY_TIMEOUT {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }

        // An absolute path cannot be taken for a `file:` URI.
        let path =
            std::path::absolute(folder.join("proofmill.db")).map_err(|why| unusable(&why))?;
        let options = options().filename(path).journal_mode(SqliteJournalMode::Wal);
        let options = options.synchronous(SqliteSynchronous::Full);
        let writer = pool(1).connect_with(options.clone()).await.map_err(|why| unusable(&why))?;
        let migrator = proofmill_migrations::sqlite();
        if migrate == Migrate::Apply
            || migrate.decide(&migrator, query_scalar(APPLIED_VERSION).fetch_one(&writer).await)?
        {
            migrator.run(&writer).await.map_err(migration_failed)?;
        }
        if let Err(error) = vacuum_if_asked(&writer).await {
            tracing::warn!(%error, "cannot compact the database to erase old witnesses; the next start tries again");
        }
        let [readers, prompt] = [4, 1].map(|size| pool(size).connect_lazy_with(options.clone()));
        let scrubber = Some(pool(1).connect_lazy_with(options.busy_timeout(SCRUB_TIMEOUT)));
        Ok(Self { writer, readers, prompt, scrubber })
    }

    /// With no name, SQLite keeps a database in its cache, and spills to a file that it has
    /// already unlinked.
    pub(super) async fn temporary() -> Result<Self> {
        let options = options().filename("").synchronous(SqliteSynchronous::Off);
        let only = pool(1).connect_with(options.pragma("cache_size", "-32768")).await?;
        proofmill_migrations::sqlite().run(&only).await.map_err(migration_failed)?;
        Ok(Self { writer: only.clone(), readers: only.clone(), prompt: only, scrubber: None })
    }

    /// Steps to the statement's end: it is only there that SQLite commits, or says that it cannot.
    async fn change(
        &self,
        change: QueryAs<'_, sqlx::Sqlite, Job, SqliteArguments>,
    ) -> Result<Option<Job>> {
        Ok(change.fetch_all(&self.writer).await?.pop())
    }
}

/// A migration cannot run `VACUUM` within its transaction, so it asks for one by setting `user_version`.
async fn vacuum_if_asked(writer: &SqlitePool) -> sqlx::Result<()> {
    if query_scalar::<_, i64>("PRAGMA user_version").fetch_one(writer).await? != 0 {
        query("VACUUM; PRAGMA user_version = 0").execute(writer).await?;
    }
    Ok(())
}

fn options() -> SqliteConnectOptions {
    // Larger pages store proofs with less work, and make each small commit write more.
    let options = SqliteConnectOptions::new().create_if_missing(true).page_size(16 << 10);
    options.busy_timeout(BUSY_TIMEOUT).pragma("secure_delete", "FAST").disable_statement_logging()
}

fn pool(connections: u32) -> SqlitePoolOptions {
    let options = SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false);
    options.idle_timeout(None).max_lifetime(None).acquire_timeout(2 * BUSY_TIMEOUT)
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

#[async_trait]
impl Backend for Sqlite {
    /// So a worker waits behind one submission at most.
    fn inserters(&self) -> usize {
        1
    }

    async fn close(&self) {
        self.scrub().await.ok();
        if let Some(scrubber) = &self.scrubber {
            scrubber.close().await;
        }
        self.prompt.close().await;
        self.readers.close().await;
        self.writer.close().await;
    }

    async fn session(&self, access: Access) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(match access {
            Access::Read => session::Open::Reading(self.readers.acquire().await?),
            Access::Prompt => session::Open::Reading(self.prompt.acquire().await?),
            Access::Write => {
                session::Open::Writing(self.writer.begin_with("BEGIN IMMEDIATE").await?)
            }
        }))
    }

    async fn insert(&self, tenant: &str, jobs: &[&NewJob]) -> Result<Vec<Job>> {
        let mut transaction = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        let mut inserted = Vec::with_capacity(jobs.len());
        for job in jobs {
            let (request, (nonce, witness)) = (&job.request, job.witness.split_at(NONCE_BYTES));
            let slots: Vec<i64> =
                query_scalar(sql::KEEP_NONCE).bind(nonce).fetch_all(&mut *transaction).await?;
            let insert = query_as(sql::INSERT)
                .bind(tenant)
                .bind(job.id)
                .bind(&request.lane.system)
                .bind(&request.lane.device)
                .bind(&request.kind)
                .bind(request.priority as i32)
                .bind(&request.statement)
                .bind(&request.options)
                .bind(request.security_bits)
                .bind(request.trusted_setup)
                .bind(request.max_proof_bytes as i64)
                .bind(witness)
                .bind(&job.seal_key_id)
                .bind(&request.idempotency_key)
                .bind(job.circuit_reference())
                .bind(request.circuit_key)
                .bind(signed(request.memory_bytes))
                .bind(job.trace_context())
                .bind(request.any_device)
                .bind(slots.first());
            inserted.extend(insert.fetch_all(&mut *transaction).await?);
        }
        transaction.commit().await?;
        Ok(inserted)
    }

    async fn keyed(&self, tenant: &str, keys: &[&str]) -> Result<Vec<FirstJob>> {
        let keyed = query_as(sql::KEYED).bind(tenant).bind(json!(keys).to_string());
        Ok(keyed.fetch_all(&self.readers).await?)
    }

    async fn sealed_witness(&self, id: JobId) -> Result<Option<SealedWitness>> {
        Ok(query_as(sql::SEALED_WITNESS).bind(id).fetch_optional(&self.readers).await?)
    }

    async fn get(&self, tenant: &str, id: JobId) -> Result<Option<Job>> {
        Ok(query_as(sql::GET).bind(tenant).bind(id).fetch_optional(&self.readers).await?)
    }

    async fn list(
        &self,
        tenant: &str,
        states: &[&str],
        before: JobId,
        most: u32,
    ) -> Result<Vec<Job>> {
        let list = query_as(sql::LIST).bind(tenant).bind(json!(states).to_string());
        Ok(list.bind(before).bind(most).bind(LIST_BYTES).fetch_all(&self.readers).await?)
    }

    async fn unfinished(&self, ids: &[JobId]) -> Result<Vec<(JobId, bool)>> {
        let ids: Vec<_> = ids.iter().map(hex::encode).collect();
        Ok(query_as(sql::UNFINISHED).bind(json!(ids).to_string()).fetch_all(&self.readers).await?)
    }

    async fn cancel(&self, tenant: &str, id: JobId) -> Result<Option<Job>> {
        self.change(query_as(sql::CANCEL).bind(tenant).bind(id)).await
    }

    async fn delete(&self, id: JobId) -> Result<()> {
        Ok(query(sql::DELETE).bind(id).execute(&self.writer).await.map(drop)?)
    }

    async fn read_proof(&self, id: JobId, starts: Range<u64>) -> Result<Vec<Vec<u8>>> {
        let read = query_scalar(sql::READ_PROOF).bind(id).bind(starts.start as i64);
        Ok(read.bind(starts.end as i64).fetch_all(&self.readers).await?)
    }

    async fn be_present(&self, lane: &Lane, memory_bytes: u64) -> Result<()> {
        let present = query(sql::BE_PRESENT).bind(&lane.system).bind(&lane.device);
        Ok(present.bind(signed(memory_bytes)).execute(&self.writer).await.map(drop)?)
    }

    async fn claim(
        &self,
        can: &Abilities<'_>,
        most: usize,
        lease: Duration,
    ) -> Result<Vec<ClaimedJob>> {
        let mut transaction = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        let turns: Vec<String> =
            query_scalar(sql::TURNS).bind(can.last_tenant).fetch_all(&mut *transaction).await?;
        let (mut claimed, share) = (Vec::<ClaimedJob>::new(), most.div_ceil(turns.len().max(1)));
        for tenant in turns {
            let taken: u64 = claimed.iter().map(|job| job.memory_bytes).sum();
            let claim = query_as(sql::CLAIM)
                .bind(json!(can.kinds).to_string())
                .bind(json!(can.devices).to_string())
                .bind(json!(can.seal_key_ids).to_string())
                .bind(share.min(most - claimed.len()) as i64)
                .bind(micros(lease))
                .bind(signed(can.memory_bytes - taken))
                .bind(tenant);
            claimed.extend(claim.fetch_all(&mut *transaction).await?);
            if claimed.len() == most {
                break;
            }
        }
        transaction.commit().await?;
        Ok(claimed)
    }

    async fn claim_again(&self, id: JobId, lease: Duration) -> Result<Vec<ClaimedJob>> {
        Ok(query_as(sql::CLAIM_AGAIN).bind(id).bind(micros(lease)).fetch_all(&self.writer).await?)
    }

    async fn other_seal_key(&self, ids: &[String]) -> Result<Option<String>> {
        let find = query_scalar(sql::OTHER_SEAL_KEY).bind(json!(ids).to_string());
        Ok(find.fetch_optional(&self.readers).await?)
    }

    async fn renew(&self, claims: &[LeaseToken], lease: Duration) -> Result<Vec<LeaseToken>> {
        let claims: Vec<_> =
            claims.iter().map(|claim| (hex::encode(claim.id), claim.number)).collect();
        let renew = query_as(sql::RENEW).bind(json!(claims).to_string()).bind(micros(lease));
        Ok(renew.fetch_all(&self.writer).await?)
    }

    async fn checkpoint(&self, claim: LeaseToken, sealed: &[u8]) -> Result<bool> {
        let save = query(sql::CHECKPOINT).bind(claim.id).bind(claim.number).bind(sealed);
        Ok(save.execute(&self.writer).await?.rows_affected() > 0)
    }

    async fn succeed(&self, claim: LeaseToken, proved: &Proved) -> Result<Option<Job>> {
        let Proved { statement, file: proof, checksum, device } = proved;
        let mut transaction = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        let finish = query_as(sql::SUCCEED)
            .bind(claim.id)
            .bind(claim.number)
            .bind(proof.len() as i64)
            .bind(statement)
            .bind(&checksum[..])
            .bind(device);
        let Some(job) = finish.fetch_all(&mut *transaction).await?.pop() else { return Ok(None) };
        for (chunk, index) in proof.chunks(CHUNK_BYTES).zip(0..) {
            let append = query(sql::APPEND_PROOF).bind(claim.id).bind(index * CHUNK_BYTES as i64);
            append.bind(chunk).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(Some(job))
    }

    async fn fail(&self, claim: LeaseToken, code: &str, message: &str) -> Result<Option<Job>> {
        self.change(query_as(sql::FAIL).bind(claim.id).bind(claim.number).bind(code).bind(message))
            .await
    }

    async fn requeue(&self, claim: LeaseToken, refund: i32) -> Result<Option<Job>> {
        self.change(query_as(sql::REQUEUE).bind(claim.id).bind(claim.number).bind(refund)).await
    }

    async fn expire_leases(
        &self,
        attempts: u32,
        code: &str,
        message: &str,
        most: u32,
    ) -> Result<Vec<Job>> {
        let expire = query_as(sql::EXPIRE_LEASES).bind(attempts).bind(code).bind(message);
        Ok(expire.bind(most).fetch_all(&self.writer).await?)
    }

    async fn expire_queued(
        &self,
        age: Duration,
        code: &str,
        message: &str,
        most: u32,
    ) -> Result<Vec<Job>> {
        let expire = query_as(sql::EXPIRE_QUEUED).bind(micros(age)).bind(code).bind(message);
        Ok(expire.bind(most).fetch_all(&self.writer).await?)
    }

    async fn expire_oversized(
        &self,
        age: Duration,
        presence: Duration,
        most: u32,
    ) -> Result<Vec<Job>> {
        let expire = query_as(sql::EXPIRE_OVERSIZED).bind(micros(age)).bind(micros(presence));
        Ok(expire.bind(most).fetch_all(&self.writer).await?)
    }

    async fn purge(&self, age: Duration, most: u32) -> Result<u64> {
        let purge = query(sql::PURGE).bind(micros(age)).bind(most);
        Ok(purge.execute(&self.writer).await?.rows_affected())
    }

    /// The write-ahead log keeps old versions of pages, and so erased nonces, until it is emptied.
    async fn scrub(&self) -> Result<()> {
        let Some(scrubber) = &self.scrubber else { return Ok(()) };
        // Holding the writer's connection keeps this process's writes from starving the checkpoint.
        let _turn = self.writer.acquire().await?;
        Ok(query("PRAGMA wal_checkpoint(TRUNCATE)").execute(scrubber).await.map(drop)?)
    }

    async fn backlog(&self) -> Result<Vec<Backlog>> {
        Ok(query_as(sql::BACKLOG).fetch_all(&self.readers).await?)
    }

    async fn stored_bytes(&self) -> Result<Vec<(String, i64)>> {
        Ok(query_as(sql::STORED_BYTES).fetch_all(&self.readers).await?)
    }
}
