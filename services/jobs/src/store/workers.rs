//! What workers ask of the job store.

use std::time::Duration;

use super::{JobStore, postgres, sqlite};
use crate::blobs::{BlobStore, POSTGRES_ROW_BYTES};
use crate::claims::{Line, QueuedJob, Share};
use crate::database::{Dialect, Pool, Session, SqlValue, values};
use crate::job::ChangedJob;
use crate::{ClaimSize, ClaimedJob, ComputeTime, FinishedProof, JobId, Lane, LeaseToken, Result};

/// Whether an attempt counts against a job that is queued again.
pub(crate) enum Attempt {
    Charged,
    Refunded,
}

fn success_row(token: LeaseToken, proof: &FinishedProof) -> [SqlValue<'_>; 8] {
    let FinishedProof { statement, file, checksum, device, compute } = proof;
    let [cpu, gpu] = compute.micros();
    values![token.id, token.number, file.len(), statement, &checksum[..], *device, cpu, gpu]
}

impl JobStore {
    pub(crate) async fn heartbeat(&self, lane: &Lane, memory_bytes: u64) -> Result<()> {
        let values = values![&lane.system, &lane.device, memory_bytes];
        let mut writer = self.database.writer(Pool::Work).await?;
        writer.execute(sql!(self, HEARTBEAT), &values).await.map(drop)
    }

    /// Every line of queued jobs.
    pub(crate) async fn lines(&self) -> Result<Vec<Line>> {
        self.database.read(Pool::Work, sql!(self, LINES), &[]).await
    }

    /// The first jobs of a line that fit `memory_bytes`.
    pub(crate) async fn first_of_line(
        &self,
        line: &Line,
        memory_bytes: u64,
        limit: u32,
    ) -> Result<Vec<QueuedJob>> {
        let Line { kind, lane, seal_key_id, memory_step, tenant, priority, first_id, .. } = line;
        let values = values![
            kind,
            &lane.device,
            seal_key_id,
            *memory_step,
            tenant,
            *priority,
            *first_id,
            memory_bytes,
            limit
        ];
        self.database.read(Pool::Work, sql!(self, FIRST_OF_LINE), &values).await
    }

    /// How many jobs each tenant has running.
    pub(crate) async fn running_jobs(&self) -> Result<Vec<(String, i64)>> {
        self.database.read(Pool::Work, sql!(self, RUNNING_JOBS), &[]).await
    }

    /// Claims each tenant's share from its lines, as far as `size` and `memory_bytes` allow. There must be a share.
    pub(crate) async fn claim(
        &self,
        (lines, shares): (&[Line], &[Share]),
        size: ClaimSize,
        memory_bytes: u64,
        (worker, lease): (&str, Duration),
    ) -> Result<Vec<ClaimedJob>> {
        let mut rows = Vec::new();
        for (turn, share) in shares.iter().enumerate() {
            rows.extend(share.lines.iter().map(|&at| {
                let Line {
                    kind, lane, seal_key_id, memory_step, tenant, priority, first_id, ..
                } = &lines[at];
                values![
                    kind,
                    &lane.device,
                    seal_key_id,
                    *memory_step,
                    tenant,
                    *priority,
                    *first_id,
                    if lines[at].is_steered { 1 } else { share.jobs },
                    turn
                ]
            }));
        }
        let limits = values![memory_bytes, size.total(), size.at_once, lease, worker];
        let mut session = self.database.hasty_writer(Pool::Work).await?;
        self.database.run_on_rows(&mut session, sql!(self, CLAIM), limits.into(), rows).await
    }

    /// Claims this one job, if it is queued.
    pub(crate) async fn claim_one(
        &self,
        id: JobId,
        (worker, lease): (&str, Duration),
    ) -> Result<Vec<ClaimedJob>> {
        let mut writer = self.database.writer(Pool::Work).await?;
        writer.rows(sql!(self, CLAIM_ONE), &values![id, lease, worker]).await
    }

    /// Returns whether the lease was still held.
    pub(crate) async fn commit_start(&self, token: LeaseToken) -> Result<bool> {
        let sql =
            "UPDATE jobs SET is_ahead = false WHERE id = $1 AND claim = $2 AND state = 'running'";
        let mut writer = self.database.writer(Pool::Work).await?;
        Ok(writer.execute(sql, &values![token.id, token.number]).await? > 0)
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
    pub(crate) async fn checkpoint(
        &self,
        token: LeaseToken,
        sealed: &[u8],
        compute: ComputeTime,
    ) -> Result<bool> {
        let [cpu, gpu] = compute.micros();
        let mut writer = self.database.writer(Pool::Work).await?;
        Ok(writer
            .execute(sql!(self, CHECKPOINT), &values![token.id, token.number, sealed, cpu, gpu])
            .await?
            > 0)
    }

    /// Records the proof's size and checksum. The caller stores its bytes in the same transaction.
    pub(crate) async fn succeed(
        &self,
        transaction: &mut Session<'_>,
        token: LeaseToken,
        proof: &FinishedProof,
    ) -> Result<Vec<ChangedJob>> {
        self.database
            .run_on_rows(
                transaction,
                sql!(self, SUCCEED),
                Vec::new(),
                vec![success_row(token, proof)],
            )
            .await
    }

    /// Ends the jobs whose leases are still held and stores their proofs, in one commit. There must be at least one.
    pub(crate) async fn succeed_all(
        &self,
        blobs: &BlobStore,
        proofs: &[&(LeaseToken, FinishedProof)],
    ) -> Result<Vec<ChangedJob>> {
        let rows: Vec<_> = proofs.iter().map(|(token, proof)| success_row(*token, proof)).collect();
        if self.database.dialect() == Dialect::Postgres {
            let mut chunks = Vec::new();
            for (token, proof) in proofs {
                let rows = proof
                    .file
                    .chunks(POSTGRES_ROW_BYTES)
                    .zip((0usize..).step_by(POSTGRES_ROW_BYTES));
                chunks
                    .extend(rows.map(|(data, start)| values![token.id, token.number, start, data]));
            }
            let values: Vec<_> = SqlValue::columns(rows.into_iter())
                .into_iter()
                .chain(SqlValue::columns(chunks.into_iter()))
                .collect();
            return self.change(Pool::Work, postgres::SUCCEED_WITH_PROOFS, &values).await;
        }
        let mut transaction = self.database.transaction(Pool::Work).await?;
        let ended: Vec<ChangedJob> =
            self.database.run_on_rows(&mut transaction, sqlite::SUCCEED, Vec::new(), rows).await?;
        let held = proofs.iter().filter(|(token, _)| ended.iter().any(|job| job.token == *token));
        let files: Vec<_> = held.map(|(token, proof)| (token.id, &proof.file[..])).collect();
        blobs.append_proofs(&mut transaction, &files).await?;
        transaction.commit_if_room(0).await.map(|()| ended)
    }

    pub(crate) async fn fail(
        &self,
        token: LeaseToken,
        code: &str,
        message: &str,
        compute: ComputeTime,
    ) -> Result<Vec<ChangedJob>> {
        let [cpu, gpu] = compute.micros();
        let values = values![token.id, token.number, code, message, cpu, gpu];
        self.change(Pool::Work, sql!(self, FAIL), &values).await
    }

    /// Queues the job again.
    pub(crate) async fn requeue(
        &self,
        token: LeaseToken,
        attempt: Attempt,
    ) -> Result<Vec<ChangedJob>> {
        let refund = u32::from(matches!(attempt, Attempt::Refunded));
        self.change(Pool::Work, sql!(self, REQUEUE), &values![token.id, token.number, refund]).await
    }
}
