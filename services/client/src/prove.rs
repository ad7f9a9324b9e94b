use std::time::Instant;

use backon::Retryable;
use bytes::Bytes;
use futures_util::TryStreamExt;
use proofmill_proto::{
    JOB_ID_METADATA, Job, JobSpec, JobState, ProofFormat, ProveRequest, ProveResponse, Reason,
};
use tonic::Streaming;

use crate::jobs::BACKOFF;
use crate::{Client, Error, Result, StatusCode, TIMEOUT};

/// A job that has succeeded, and its proof.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proof {
    /// The job, with the statement that was proved.
    pub job: Job,
    /// The proof file.
    pub file: Bytes,
}

/// A job that the service has stored. Dropping this value does not cancel the job.
#[derive(Debug)]
pub struct Accepted {
    client: Client,
    id: String,
    reply: Streaming<ProveResponse>,
}

impl Client {
    /// Submits a job, waits for it, and returns its proof, whatever its size.
    pub async fn prove(&self, spec: JobSpec) -> Result<Proof> {
        self.start(spec).await?.finish().await
    }

    /// Submits a job like [`prove`](Self::prove), but returns as soon as the job's id is known.
    /// Call [`Accepted::finish`] to get the proof.
    pub async fn start(&self, spec: JobSpec) -> Result<Accepted> {
        self.start_for(spec, ProofFormat::Unspecified).await
    }

    /// Submits a job like [`start`](Self::start). The service refuses the job at once unless its
    /// proof can be [exported](Self::export) in `format`.
    pub async fn start_for(&self, spec: JobSpec, format: ProofFormat) -> Result<Accepted> {
        self.call_prove(spec, ProveRequest { format: format.into(), ..Default::default() }).await
    }

    /// Submits a job, and waits until its proof is stored, without fetching it.
    pub async fn prove_and_keep(&self, spec: JobSpec) -> Result<Job> {
        let request = ProveRequest { omit_proof: true, ..Default::default() };
        Ok(self.call_prove(spec, request).await?.reply().await?.0)
    }

    /// Downloads the job's proof, unless `file` has it already.
    pub(crate) async fn completed(&self, job: Job, mut file: Bytes) -> Result<Proof> {
        if file.is_empty() {
            let started = Instant::now();
            let is_worth_retrying = |error: &Error| {
                error.status == StatusCode::Unavailable && started.elapsed() < TIMEOUT
            };
            file = (|| self.download_whole(&job.id)).retry(BACKOFF).when(is_worth_retrying).await?;
        }
        if file.len() as u64 != job.proof_bytes {
            return Err(Error::incomplete("a part of the proof"));
        }
        Ok(Proof { job, file })
    }

    async fn download_whole(&self, id: &str) -> Result<Bytes> {
        let (mut pieces, mut file) = (self.download(id).await?, Vec::new());
        while let Some(piece) = pieces.try_next().await? {
            file.extend_from_slice(&piece);
        }
        Ok(file.into())
    }

    async fn call_prove(&self, spec: JobSpec, request: ProveRequest) -> Result<Accepted> {
        let submit = |[spec]: [JobSpec; 1]| async {
            Ok(self.proofs().prove(ProveRequest { job: Some(spec), ..request }).await?)
        };
        let response = self.with_uploads([spec], submit).await?;
        let id = response.metadata().get(JOB_ID_METADATA).and_then(|id| id.to_str().ok());
        let id = id.ok_or_else(|| Error::incomplete("the job's id"))?.into();
        Ok(Accepted { client: self.clone(), id, reply: response.into_inner() })
    }
}

impl Accepted {
    /// The job's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Waits for the proof.
    pub async fn finish(mut self) -> Result<Proof> {
        let (job, file) = self.reply().await?;
        self.client.completed(job, file).await
    }

    /// Waits for the job to succeed. Returns the job and its proof, which is empty if the reply did
    /// not include it.
    async fn reply(&mut self) -> Result<(Job, Bytes)> {
        match self.reply.message().await.map_err(Error::from) {
            Ok(Some(ProveResponse { job: Some(job), proof, .. })) => {
                // Leaving the trailers unread would reset the stream, and count as a cancelled call.
                self.reply.trailers().await.ok();
                Ok((job, proof))
            }
            Ok(_) => Err(Error::incomplete("the job")),
            // The job survives the loss of the replica that accepted it, so keep waiting.
            Err(error) if error.may_pass() => {
                Ok((succeeded(self.client.wait(&self.id, |_| ()).await?)?, Bytes::new()))
            }
            Err(error) => Err(error),
        }
    }
}

/// Returns the job if it succeeded, and otherwise the error that `Prove` would give.
pub(crate) fn succeeded(job: Job) -> Result<Job> {
    let (code, message) = match (job.state(), &job.error) {
        (JobState::Succeeded, _) => return Ok(job),
        (_, Some(error)) => {
            (error.code.clone(), format!("job {} failed: {}", job.id, error.message))
        }
        (_, None) => ("JOB_CANCELLED".into(), format!("job {} was cancelled", job.id)),
    };
    let status = if proofmill_proto::is_input_error(&code) {
        StatusCode::InvalidArgument
    } else {
        StatusCode::Aborted
    };
    Err(Error::with_reason(status, Reason { code, message }))
}
