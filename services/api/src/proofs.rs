//! `ProofService`.

use proofmill_catalog::Format;
use proofmill_jobs::{Follower, Job};
use proofmill_proto::proof_service_server::ProofService;
use proofmill_proto::{
    self as proto, BatchSubmitJobsRequest, BatchSubmitJobsResponse, CancelJobRequest,
    DeleteJobRequest, DownloadProofRequest, DownloadProofResponse, ExportProofRequest,
    ExportedProof, GetJobRequest, JOB_ID_METADATA, ListJobsRequest, ListJobsResponse,
    MAX_REPLY_BYTES, Progress, ProveRequest, ProveResponse, SubmitJobRequest, WatchJobRequest,
};
use prost::Message;
use tonic::{Request, Response};

use crate::convert::{
    exported_message, given, job_id, job_message, page_size, proof_format, state_filter,
};
use crate::replies::{Replies, deadline};
use crate::{Api, Failure, Reply, Service, TENANT};

/// Room for the tag and length of a field, and for a page token.
const FRAMING_BYTES: usize = 64;

#[tonic::async_trait]
impl ProofService for Service {
    type ProveStream = Replies<ProveResponse>;
    type WatchJobStream = Replies<proto::Job>;
    type DownloadProofStream = Replies<DownloadProofResponse>;

    async fn prove(&self, request: Request<ProveRequest>) -> Reply<Self::ProveStream> {
        let (api, deadline) = (self.clone(), deadline(&request));
        let ProveRequest { job, omit_proof, format } = request.into_inner();
        let format = proof_format(format)?;
        let job = self.accept(job, format).await?;
        let submitted = self.jobs.submit_and_follow(TENANT, &self.limits.quota, job).await;
        let follower = submitted.map_err(Failure::from)?;
        let id = follower.job.id.to_string().parse().expect("a UUID is ASCII");
        let mut response = Response::new(Replies::new(deadline, async move |replies| {
            replies.send(api.proof_reply(follower, omit_proof, format).await?).await;
            Ok(())
        }));
        response.metadata_mut().insert(JOB_ID_METADATA, id);
        Ok(response)
    }

    async fn submit_job(&self, request: Request<SubmitJobRequest>) -> Reply<proto::Job> {
        let job = self.accept(request.into_inner().job, None).await?;
        let jobs =
            self.jobs.submit(TENANT, &self.limits.quota, &[job]).await.map_err(Failure::from)?;
        Ok(job_message(&jobs[0]).into())
    }

    async fn batch_submit_jobs(
        &self,
        request: Request<BatchSubmitJobsRequest>,
    ) -> Reply<BatchSubmitJobsResponse> {
        let jobs = self.accept_all(request.into_inner().jobs).await?;
        let jobs =
            self.jobs.submit(TENANT, &self.limits.quota, &jobs).await.map_err(Failure::from)?;
        Ok(BatchSubmitJobsResponse { jobs: jobs.iter().map(job_message).collect() }.into())
    }

    async fn get_job(&self, request: Request<GetJobRequest>) -> Reply<proto::Job> {
        let job = self.jobs.get(TENANT, job_id("id", &request.get_ref().id)?).await;
        Ok(job_message(&job.map_err(Failure::from)?).into())
    }

    async fn watch_job(&self, request: Request<WatchJobRequest>) -> Reply<Self::WatchJobStream> {
        let (api, id) = (self.clone(), job_id("id", &request.get_ref().id)?);
        let mut follower = self.jobs.follow(TENANT, id).await.map_err(Failure::from)?;
        let replies = Replies::new(deadline(&request), async move |replies| {
            loop {
                let progress = follower.progress().map(|(done, total)| Progress { done, total });
                replies.send(proto::Job { progress, ..job_message(&follower.job) }).await;
                if follower.job.state.has_ended() {
                    return Ok(());
                }
                api.unless_closing(follower.changed(&api.jobs)).await?;
            }
        });
        Ok(replies.into())
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Reply<ListJobsResponse> {
        Ok(self.page(request.into_inner()).await?.into())
    }

    async fn cancel_job(&self, request: Request<CancelJobRequest>) -> Reply<proto::Job> {
        let job = self.jobs.cancel(TENANT, job_id("id", &request.get_ref().id)?).await;
        Ok(job_message(&job.map_err(Failure::from)?).into())
    }

    async fn delete_job(&self, request: Request<DeleteJobRequest>) -> Reply<()> {
        let deleted = self.jobs.delete(TENANT, job_id("id", &request.get_ref().id)?).await;
        Ok(deleted.map_err(Failure::from)?.into())
    }

    async fn download_proof(
        &self,
        request: Request<DownloadProofRequest>,
    ) -> Reply<Self::DownloadProofStream> {
        let (jobs, job) = (self.jobs.clone(), self.proved_job("id", &request.get_ref().id).await?);
        let replies = Replies::new(deadline(&request), async move |replies| {
            let mut sent = 0;
            while sent < job.proof_bytes {
                let data = jobs.read_piece(&job, sent).await.map_err(Failure::from)?.concat();
                sent += data.len() as u64;
                replies.send(DownloadProofResponse { data: data.into() }).await;
            }
            Ok(())
        });
        Ok(replies.into())
    }

    async fn export_proof(&self, request: Request<ExportProofRequest>) -> Reply<ExportedProof> {
        let ExportProofRequest { id, format } = request.into_inner();
        let format = proof_format(format)?
            .ok_or_else(|| Failure::invalid("format", "format is required"))?;
        Ok(self.export(&self.proved_job("id", &id).await?, format).await?.into())
    }
}

impl Api {
    async fn export(&self, job: &Job, format: Format) -> Result<ExportedProof, Failure> {
        format.check_system(&job.lane.system)?;
        let file = self.jobs.read_proof(job).await?;
        self.gathering.run(move || Ok(exported_message(format.export(&file)?))).await
    }

    pub(crate) async fn proved_job(&self, field: &str, id: &str) -> Result<Job, Failure> {
        let job = self.jobs.get(TENANT, job_id(field, id)?).await?;
        job.check_proved()?;
        Ok(job)
    }

    async fn proof_reply(
        &self,
        mut follower: Follower,
        omit_proof: bool,
        format: Option<Format>,
    ) -> Result<ProveResponse, Failure> {
        self.unless_closing(follower.ended(&self.jobs)).await?;
        let job = &follower.job;
        if let Some(failure) = Failure::of_job(job) {
            return Err(failure);
        }
        let mut reply = ProveResponse { job: Some(job_message(job)), ..Default::default() };
        if let Some(format) = format {
            reply.exported = Some(self.export(job, format).await?);
        }
        let room = MAX_REPLY_BYTES.saturating_sub(reply.encoded_len() + FRAMING_BYTES);
        if !omit_proof && job.proof_bytes <= room as u64 {
            reply.proof = self.jobs.read_proof(job).await?.into();
        }
        Ok(reply)
    }

    async fn page(&self, request: ListJobsRequest) -> Result<ListJobsResponse, Failure> {
        let size = page_size(request.page_size)?;
        let before = given(request.page_token).map(|token| token.parse()).transpose();
        let before = before.map_err(|_| {
            Failure::invalid("page_token", "page_token is not one that ListJobs gave")
        })?;
        let found = self.jobs.list(TENANT, state_filter(request.state)?, before, size + 1).await?;

        let mut bytes = 0;
        let fits = |job: &proto::Job| {
            bytes += job.encoded_len() + FRAMING_BYTES;
            bytes <= MAX_REPLY_BYTES
        };
        let jobs: Vec<_> =
            found.iter().take(size as usize).map(job_message).take_while(fits).collect();
        let last = jobs.last().filter(|_| jobs.len() < found.len());
        Ok(ListJobsResponse {
            next_page_token: last.map(|job| job.id.clone()).unwrap_or_default(),
            jobs,
        })
    }
}
