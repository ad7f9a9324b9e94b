use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use proofmill_proto::{
    BatchSubmitJobsRequest, CancelJobRequest, DeleteJobRequest, DownloadProofRequest,
    ExportProofRequest, GetJobRequest, GetUsageRequest, Job, JobSpec, ListDailyUsageRequest,
    ListDailyUsageResponse, ListJobsRequest, ListJobsResponse, ProofFormat, SubmitJobRequest,
    Usage, WatchJobRequest, exported_proof,
};

use crate::{Client, Error, Result, StatusCode, TIMEOUT};

/// The delays between retries. Jitter keeps clients from all retrying at once.
pub(crate) const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_millis(400))
    .with_jitter()
    .without_max_times();

impl Client {
    /// Submits a job, and returns once it is durably stored.
    pub async fn submit(&self, spec: JobSpec) -> Result<Job> {
        let submit = |[spec]: [JobSpec; 1]| async {
            Ok(self.proofs().submit_job(SubmitJobRequest { job: Some(spec) }).await?.into_inner())
        };
        self.with_uploads([spec], submit).await
    }

    /// Submits all of these jobs, or none.
    pub async fn submit_batch(&self, jobs: Vec<JobSpec>) -> Result<Vec<Job>> {
        let submit = |jobs| async {
            let request = BatchSubmitJobsRequest { jobs };
            Ok(self.proofs().batch_submit_jobs(request).await?.into_inner().jobs)
        };
        self.with_uploads(jobs, submit).await
    }

    /// Returns a job's current state.
    pub async fn job(&self, id: &str) -> Result<Job> {
        Ok(self
            .proofs()
            .get_job(GetJobRequest { id: id.into(), explain: false })
            .await?
            .into_inner())
    }

    /// Returns a job's current state. If the job is queued, its `wait_reason` says why. This costs more than
    /// [`job`](Self::job), so do not poll with it.
    pub async fn explain_job(&self, id: &str) -> Result<Job> {
        Ok(self
            .proofs()
            .get_job(GetJobRequest { id: id.into(), explain: true })
            .await?
            .into_inner())
    }

    /// Lists one page of jobs, the newest first.
    pub async fn list_jobs(&self, request: ListJobsRequest) -> Result<ListJobsResponse> {
        Ok(self.proofs().list_jobs(request).await?.into_inner())
    }

    /// Returns the usage and the limits of the caller's tenant.
    pub async fn usage(&self) -> Result<Usage> {
        Ok(self.proofs().get_usage(GetUsageRequest {}).await?.into_inner())
    }

    /// Lists one page of what the caller's tenant has used, for each day and circuit.
    pub async fn list_daily_usage(
        &self,
        request: ListDailyUsageRequest,
    ) -> Result<ListDailyUsageResponse> {
        Ok(self.proofs().list_daily_usage(request).await?.into_inner())
    }

    /// Cancels a job that has not ended.
    pub async fn cancel(&self, id: &str) -> Result<Job> {
        Ok(self.proofs().cancel_job(CancelJobRequest { id: id.into() }).await?.into_inner())
    }

    /// Deletes a job that has ended, with its proof.
    pub async fn delete(&self, id: &str) -> Result<()> {
        self.proofs().delete_job(DeleteJobRequest { id: id.into() }).await?;
        Ok(())
    }

    /// Waits until a job has succeeded, failed or been cancelled. Calls `on_change` with each
    /// update.
    ///
    /// Retries while the service is unreachable or overloaded, for up to ten seconds in a row.
    pub async fn wait(&self, id: &str, mut on_change: impl FnMut(&Job)) -> Result<Job> {
        let mut pauses = BACKOFF.build();
        let mut failing_since = None;
        loop {
            let watching = async {
                let mut jobs =
                    self.proofs().watch_job(WatchJobRequest { id: id.into() }).await?.into_inner();
                while let Some(job) = jobs.message().await? {
                    (pauses, failing_since) = (BACKOFF.build(), None);
                    on_change(&job);
                    if job.state().has_ended() {
                        return Ok(job);
                    }
                }
                Err(Error::incomplete("the job's end"))
            };
            // This loop does not use `retry`, because each message restarts the ten seconds.
            match watching.await {
                Err(error)
                    if error.may_pass()
                        && failing_since.get_or_insert_with(Instant::now).elapsed() < TIMEOUT =>
                {
                    tokio::time::sleep(pauses.next().unwrap_or_default()).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Returns the Groth16 proof of a job that has succeeded, in another tool's format.
    pub async fn export(&self, id: &str, format: ProofFormat) -> Result<exported_proof::Proof> {
        let request = ExportProofRequest { id: id.into(), format: format.into() };
        self.proofs()
            .export_proof(request)
            .await?
            .into_inner()
            .proof
            .ok_or_else(|| Error::incomplete("the proof"))
    }

    /// Downloads the proof file of a job that has succeeded, as a stream of chunks.
    ///
    /// Retries for up to ten seconds while the service is overloaded.
    pub async fn download(
        &self,
        id: &str,
    ) -> Result<impl Stream<Item = Result<Bytes>> + Unpin + use<>> {
        let started = Instant::now();
        let call = || {
            let (mut proofs, request) = (self.proofs(), DownloadProofRequest { id: id.into() });
            async move { proofs.download_proof(request).await }
        };
        let pieces = call.retry(BACKOFF).when(|refusal| {
            refusal.code() == StatusCode::ResourceExhausted && started.elapsed() < TIMEOUT
        });
        Ok(pieces.await?.into_inner().map_ok(|piece| piece.data).err_into())
    }
}
