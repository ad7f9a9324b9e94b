//! The writes that end a worker's hold on a job: a proof, a failure, or handing the job back.
//!
//! The caller keeps the job's lease renewed while a write is retried. If the lease ran out instead,
//! the job would lose an attempt.

use std::sync::Arc;
use std::time::Duration;

use backon::Retryable;
use futures_util::FutureExt;
use proofmill_core::Code;
use proofmill_jobs::{
    ClaimedJob, ComputeTime, Error, FinishedProof, JobId, Result, backoff, log_job,
};
use tokio::time::{Instant, sleep};

use crate::Worker;
use crate::attempt::AttemptError;
use crate::leases::Lease;
use crate::metering::AttemptMeter;

const WARN_EVERY: Duration = Duration::from_secs(10);
/// Without this pause, a job whose circuit cannot be read now would be claimed again at once.
const PAUSE_AFTER_OUTAGE: Duration = Duration::from_secs(1);

impl Worker {
    pub(crate) async fn store(
        &self,
        claimed: &ClaimedJob,
        proof: &FinishedProof,
    ) -> Result<(), AttemptError> {
        let (job, token) = (&claimed.job, claimed.token);
        // Waiting for the object store would hold the room that other proofs need, and a large proof is soon made again.
        let write = || {
            self.claims.succeed(token, proof, self.resources.ahead.linger()).map(|stored| {
                match stored {
                    Err(error @ Error::ObjectStoreAway(_)) => Ok(Err(error)),
                    stored => stored.map(Ok),
                }
            })
        };
        match self.write_with_retries(token.id, "store a proof", write).await {
            Some(Err(error)) => {
                log_job!(warn, job.id, job, %error, "cannot store a proof; the job will be proved again");
                Err(AttemptError::DatabaseUnavailable)
            }
            Some(Ok(stored)) => {
                log_job!(debug, job.id, job, bytes = proof.bytes(), stored, "proved");
                Ok(())
            }
            None => Err(AttemptError::Crashed("the database refused the job's proof".into())),
        }
    }

    pub(crate) async fn record_failure(
        self: &Arc<Self>,
        claimed: &ClaimedJob,
        error: AttemptError,
        lease: Lease,
        meter: &AttemptMeter,
    ) {
        let job = &claimed.job;
        let (id, attempts, purpose) = (job.id, job.attempts, "record a failure");
        match error {
            AttemptError::Failed(code, message) => {
                log_job!(info, id, job, code, "a job failed");
                let compute = job.compute + meter.total().await;
                let write = || self.claims.fail(lease.token, code, &message, compute);
                self.write_with_retries(id, purpose, write).await;
            }
            AttemptError::Crashed(cause) => {
                log_job!(error, id, job, attempts, cause, "an attempt crashed");
                let write = || self.claims.crash(claimed, Code::Internal.as_str(), &cause);
                self.write_with_retries(id, purpose, write).await;
            }
            AttemptError::Interrupted | AttemptError::DatabaseUnavailable => {
                if matches!(error, AttemptError::DatabaseUnavailable) {
                    sleep(PAUSE_AFTER_OUTAGE).await;
                }
                if self.clone().hand_back(lease).await {
                    return log_job!(info, id, job, "handed a job back");
                }
                let compute = meter.since_checkpoint().await;
                if compute != ComputeTime::default() {
                    let write = || self.ledger.enter_cancelled_work(claimed, compute);
                    self.write_with_retries(id, "bill a cancelled job", write).await;
                }
            }
        }
    }

    /// Queues a job again without counting the attempt. Returns whether this worker still held it.
    pub(crate) async fn hand_back(self: Arc<Self>, lease: Lease) -> bool {
        let write = || self.claims.hand_back(lease.token);
        self.write_with_retries(lease.token.id, "hand a job back", write).await == Some(true)
    }

    /// Retries for as long as the database takes no writes, and for one lease after any other error.
    /// Returns `None` if the write never succeeded.
    async fn write_with_retries<T: Send, F: Future<Output = Result<T>> + Send>(
        &self,
        id: JobId,
        purpose: &str,
        write: impl FnMut() -> F + Send,
    ) -> Option<T> {
        let mut deadline = None;
        let written = write
            .retry(backoff())
            .when(|error| {
                if error.is_an_outage() {
                    deadline = None;
                    return true;
                }
                let now = Instant::now();
                now <= *deadline.get_or_insert(now + self.config.lease)
            })
            .notify(|error, _| {
                if self.warned_of_retry.at_most_every(WARN_EVERY) {
                    tracing::warn!(job = %id, %error, "cannot {purpose}; trying again");
                }
            })
            .boxed();
        let written = self.has_stopped.run_until_cancelled(written).await?;
        written.inspect_err(|error| tracing::warn!(job = %id, %error, "cannot {purpose}")).ok()
    }
}
