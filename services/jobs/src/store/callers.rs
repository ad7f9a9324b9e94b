//! What tenants ask of the job store.

use std::collections::HashMap;

use uuid::Uuid;

use super::{JobStore, postgres, sqlite};
use crate::database::{Dialect, Pool, Session, SqlValue, values};
use crate::job::ChangedJob;
use crate::jobs::SealedWitness;
use crate::seal::NONCE_BYTES;
use crate::{EndedJob, FirstJob, Job, JobId, NewJob, Objects, Result, Uploads};

/// The columns of `INSERT`.
fn new_row<'a>(tenant: &'a str, job: &'a NewJob, witness: &'a [u8]) -> [SqlValue<'a>; 22] {
    let request = &job.request;
    values![
        tenant,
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
        request.retention.map(|time| time.as_millis() as u64),
        &request.circuit_name,
        job.labels.as_deref(),
    ]
}

/// This follows the insert, so that a retry which races with its first job meets the idempotency key, not a taken upload.
async fn take_uploads(transaction: &mut Session<'_>, jobs: &[(&str, &NewJob)]) -> Result<()> {
    for &(tenant, job) in jobs {
        if let Some(id) = &job.upload_id {
            Uploads::give_to_job(transaction, (tenant, id), job.id).await?;
        }
    }
    Ok(())
}

impl JobStore {
    /// Stores all of these jobs or none, each for its tenant, and returns the database's time. There must be at least one.
    /// `uploaded` has the objects of those witnesses that are in the object store.
    pub(crate) async fn insert(
        &self,
        jobs: &[(&str, &NewJob)],
        uploaded: &HashMap<JobId, Uuid>,
    ) -> Result<i64> {
        let is_postgres = self.database.dialect() == Dialect::Postgres;
        let takes_an_upload = jobs.iter().any(|(_, job)| job.upload_id.is_some());
        let needs_a_transaction = !is_postgres || !uploaded.is_empty() || takes_an_upload;
        let mut session = match needs_a_transaction {
            true => self.database.transaction(Pool::Callers).await?,
            false => self.database.writer(Pool::Callers).await?,
        };
        for &object in uploaded.values() {
            Objects::keep(&mut session, object).await?;
        }
        let with_witnesses =
            jobs.iter().map(|&(tenant, job)| match uploaded.contains_key(&job.id) {
                true => (tenant, job, &job.witness[..NONCE_BYTES]),
                false => (tenant, job, &job.witness[..]),
            });
        if is_postgres {
            let columns = SqlValue::columns(
                with_witnesses.map(|(tenant, job, witness)| new_row(tenant, job, witness)),
            );
            let (now,) = session.rows(postgres::INSERT, &columns).await?[0];
            if needs_a_transaction {
                take_uploads(&mut session, jobs).await?;
                session.commit().await?;
            }
            return Ok(now);
        }
        let (now,): (i64,) = session.rows(sqlite::NOW, &[]).await?[0];
        let rows = with_witnesses.map(|(tenant, job, witness)| {
            let (nonce, witness) = witness.split_at(NONCE_BYTES);
            new_row(tenant, job, witness).into_iter().chain(values![now, now, nonce]).collect()
        });
        session.execute_each(sqlite::INSERT, &rows.collect::<Vec<_>>()).await?;
        take_uploads(&mut session, jobs).await?;
        let largest_proof = jobs.iter().map(|(_, job)| job.request.max_proof_bytes).max();
        session.commit_if_room(largest_proof.unwrap_or(0)).await.map(|()| now)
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

    /// The tenant's jobs among `ids`, the newest first. The list ends early once its statements exceed `bytes`.
    pub(crate) async fn get_all(
        &self,
        tenant: &str,
        ids: &[JobId],
        bytes: u32,
    ) -> Result<Vec<Job>> {
        self.database.read(Pool::Callers, sql!(self, GET_ALL), &values![tenant, ids, bytes]).await
    }

    /// These jobs, whoever their tenants are.
    pub(crate) async fn reread(&self, ids: &[JobId]) -> Result<Vec<Job>> {
        self.database.read(Pool::Callers, sql!(self, REREAD), &values![ids]).await
    }

    /// The list ends early once its statements exceed `bytes`.
    pub(crate) async fn list(
        &self,
        tenant: &str,
        states: &[&str],
        before: JobId,
        limit: u32,
        bytes: u32,
    ) -> Result<Vec<Job>> {
        let values = values![tenant, states, before, limit, bytes];
        self.database.read(Pool::Callers, sql!(self, LIST), &values).await
    }

    /// Cancels the tenant's jobs among `ids` that are in one of `states`.
    pub(crate) async fn cancel(
        &self,
        tenant: &str,
        ids: &[JobId],
        states: &[&str],
    ) -> Result<Vec<ChangedJob>> {
        self.change(Pool::Callers, sql!(self, CANCEL), &values![tenant, ids, states]).await
    }

    /// Deletes the tenant's jobs among `ids` that are in one of `states`, and returns how many.
    pub(crate) async fn delete(&self, tenant: &str, ids: &[JobId], states: &[&str]) -> Result<u64> {
        let mut writer = self.database.writer(Pool::Callers).await?;
        writer.execute(sql!(self, DELETE), &values![tenant, ids, states]).await
    }

    /// The tenant's jobs that ended after `position`. The list ends early once its statements exceed `bytes`.
    pub(crate) async fn feed(
        &self,
        tenant: &str,
        position: u64,
        limit: u32,
        bytes: u32,
    ) -> Result<Vec<EndedJob>> {
        let values = values![tenant, position, limit, bytes];
        self.database.read(Pool::Callers, sql!(self, FEED), &values).await
    }

    /// Up to this position, a later statement sees every job that there will ever be.
    pub(crate) async fn feed_horizon(&self) -> Result<u64> {
        self.position(sql!(self, FEED_HORIZON), &[]).await
    }

    /// The last position that any job has been given.
    pub(crate) async fn feed_end(&self) -> Result<u64> {
        self.position("SELECT last_value FROM feed_positions", &[]).await
    }

    /// The position of the tenant's last job up to `horizon`, or 0.
    pub(crate) async fn last_position(&self, tenant: &str, horizon: u64) -> Result<u64> {
        let sql = "SELECT feed_position FROM jobs WHERE tenant = $1 AND feed_position <= $2
                   ORDER BY feed_position DESC LIMIT 1";
        self.position(sql, &values![tenant, horizon]).await
    }

    async fn position(&self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<u64> {
        let found: Vec<(i64,)> = self.database.read(Pool::Callers, sql, values).await?;
        Ok(found.first().map_or(0, |&(position,)| position as u64))
    }
}
