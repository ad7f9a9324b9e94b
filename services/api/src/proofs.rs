//! `ProofService`.

use std::pin::pin;

use futures_util::{StreamExt, TryStreamExt};
use proofmill_catalog::Format;
use proofmill_jobs::{Follower, Job, LIST_BYTES, Obstacle, Selection, Wait};
use proofmill_proto::proof_service_server::ProofService;
use proofmill_proto::{
    self as proto, BatchCancelJobsRequest, BatchCancelJobsResponse, BatchDeleteJobsRequest,
    BatchDeleteJobsResponse, BatchGetJobsRequest, BatchGetJobsResponse, BatchSubmitJobsRequest,
    BatchSubmitJobsResponse, CancelJobRequest, CreateWitnessUploadRequest, DeleteJobRequest,
    DeleteWitnessUploadRequest, DownloadProofRequest, DownloadProofResponse, ExportProofRequest,
    ExportedProof, GetJobRequest, GetUsageRequest, GetWitnessUploadRequest, JOB_ID_METADATA,
    ListDailyUsageRequest, ListDailyUsageResponse, ListJobsRequest, ListJobsResponse,
    MAX_REPLY_BYTES, Progress, ProveRequest, ProveResponse, SubmitJobRequest, UploadWitnessRequest,
    WatchEndedJobsRequest, WatchEndedJobsResponse, WatchJobRequest, WitnessUpload,
};
use prost::Message;
use tokio::time::timeout;
use tonic::{Request, Response, Streaming};

use crate::circuits::{CircuitRef, not_found};
use crate::convert::{
    exported_message, filter, given, job_id, page_size, proof_format, state_filter,
};
use crate::replies::{FRAMING_BYTES, REPEAT_EVERY, Replies, deadline, download_bytes};
use crate::{Call, Failure, Handlers, Reply};

#[tonic::async_trait]
impl ProofService for Handlers {
    type ProveStream = Replies<ProveResponse>;
    type WatchJobStream = Replies<proto::Job>;
    type WatchEndedJobsStream = Replies<WatchEndedJobsResponse>;
    type BatchGetJobsStream = Replies<BatchGetJobsResponse>;
    type DownloadProofStream = Replies<DownloadProofResponse>;

    async fn prove(&self, request: Request<ProveRequest>) -> Reply<Self::ProveStream> {
        let (call, deadline) = (Call::of(&request)?, deadline(&request));
        let ProveRequest { job, omit_proof, format } = request.into_inner();
        let format = proof_format(format)?;
        let job = call.accept(job, format).await?;
        let follower = call.submit_and_follow(job).await?;
        let id = follower.job.id.to_string().parse().expect("a UUID is ASCII");
        let mut response = Response::new(Replies::new(deadline, async move |replies| {
            replies.send(call.proof_reply(follower, omit_proof, format).await?).await;
            Ok(())
        }));
        response.metadata_mut().insert(JOB_ID_METADATA, id);
        Ok(response)
    }

    async fn submit_job(&self, request: Request<SubmitJobRequest>) -> Reply<proto::Job> {
        let call = Call::of(&request)?;
        let job = call.accept(request.into_inner().job, None).await?;
        Ok(call.job_message(&call.submit(vec![job]).await?[0]).into())
    }

    async fn batch_submit_jobs(
        &self,
        request: Request<BatchSubmitJobsRequest>,
    ) -> Reply<BatchSubmitJobsResponse> {
        let call = Call::of(&request)?;
        let jobs = call.accept_all(request.into_inner().jobs).await?;
        let jobs = call.submit(jobs).await?;
        Ok(BatchSubmitJobsResponse { jobs: jobs.iter().map(|job| call.job_message(job)).collect() }
            .into())
    }

    async fn get_job(&self, request: Request<GetJobRequest>) -> Reply<proto::Job> {
        let (call, GetJobRequest { id, explain }) = (Call::of(&request)?, request.into_inner());
        let job = call.job("id", &id).await?;
        Ok(call.explained(&job, explain).await?.into())
    }

    async fn watch_job(&self, request: Request<WatchJobRequest>) -> Reply<Self::WatchJobStream> {
        let (call, id) = (Call::of(&request)?, job_id("id", &request.get_ref().id)?);
        let mut follower = call.jobs.follow(call.scope(), id).await.map_err(Failure::from)?;
        let replies = Replies::new(deadline(&request), async move |replies| {
            loop {
                call.hold_statement(follower.job.statement.len())?;
                let progress = follower.progress().map(|(done, total)| Progress { done, total });
                let job = proto::Job { progress, ..call.job_message(&follower.job) };
                if follower.job.state.has_ended() {
                    replies.send(job).await;
                    return Ok(());
                }
                let mut changed = pin!(call.unless_closing(follower.changed(&call.jobs)));
                loop {
                    replies.send(job.clone()).await;
                    if let Ok(changed) = timeout(REPEAT_EVERY, &mut changed).await {
                        break changed?;
                    }
                }
            }
        });
        Ok(replies.into())
    }

    async fn watch_ended_jobs(
        &self,
        request: Request<WatchEndedJobsRequest>,
    ) -> Reply<Self::WatchEndedJobsStream> {
        let (call, deadline) = (Call::of(&request)?, deadline(&request));
        let WatchEndedJobsRequest { start, with_proofs } = request.into_inner();
        let feed = call.open_feed(start).await?;
        let send = async move |replies| Ok(call.send_feed(feed, with_proofs, &replies).await?);
        Ok(Replies::new(deadline, send).into())
    }

    async fn batch_get_jobs(
        &self,
        request: Request<BatchGetJobsRequest>,
    ) -> Reply<Self::BatchGetJobsStream> {
        let (call, deadline) = (Call::of(&request)?, deadline(&request));
        let selection = call.selection(request.into_inner().jobs)?;
        let send = async move |replies| Ok(call.send_selection(selection, &replies).await?);
        Ok(Replies::new(deadline, send).into())
    }

    async fn batch_cancel_jobs(
        &self,
        request: Request<BatchCancelJobsRequest>,
    ) -> Reply<BatchCancelJobsResponse> {
        let call = Call::of(&request)?;
        let selection = call.selection(request.into_inner().jobs)?;
        let cancelled =
            call.jobs.cancel_all(call.scope(), selection).await.map_err(Failure::from)?;
        Ok(BatchCancelJobsResponse { cancelled }.into())
    }

    async fn batch_delete_jobs(
        &self,
        request: Request<BatchDeleteJobsRequest>,
    ) -> Reply<BatchDeleteJobsResponse> {
        let call = Call::of(&request)?;
        let selection = call.selection(request.into_inner().jobs)?;
        let deleted = call.jobs.delete_all(call.scope(), selection).await.map_err(Failure::from)?;
        Ok(BatchDeleteJobsResponse { deleted }.into())
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Reply<ListJobsResponse> {
        Ok(Call::of(&request)?.page(request.into_inner()).await?.into())
    }

    async fn cancel_job(&self, request: Request<CancelJobRequest>) -> Reply<proto::Job> {
        let (call, id) = (Call::of(&request)?, job_id("id", &request.get_ref().id)?);
        let job = call.jobs.cancel(call.scope(), id).await.map_err(Failure::from)?;
        call.hold_statement(job.statement.len())?;
        Ok(call.job_message(&job).into())
    }

    async fn delete_job(&self, request: Request<DeleteJobRequest>) -> Reply<()> {
        let (call, id) = (Call::of(&request)?, job_id("id", &request.get_ref().id)?);
        Ok(call.jobs.delete(call.scope(), id).await.map_err(Failure::from)?.into())
    }

    async fn download_proof(
        &self,
        request: Request<DownloadProofRequest>,
    ) -> Reply<Self::DownloadProofStream> {
        let call = Call::of(&request)?;
        let job = call.proved_job("id", &request.get_ref().id).await?;
        call.reserve(download_bytes(job.proof_bytes)).await?;
        let replies = Replies::new(deadline(&request), async move |replies| {
            let mut reader = call.jobs.proof(&job).map_err(Failure::from)?;
            while let Some(data) = reader.next().await.map_err(Failure::from)? {
                replies.send(DownloadProofResponse { data: data.into() }).await;
            }
            Ok(())
        });
        Ok(replies.into())
    }

    async fn export_proof(&self, request: Request<ExportProofRequest>) -> Reply<ExportedProof> {
        let (call, ExportProofRequest { id, format }) = (Call::of(&request)?, request.into_inner());
        let format = proof_format(format)?
            .ok_or_else(|| Failure::invalid("format", "format is required"))?;
        Ok(call.export(&call.proved_job("id", &id).await?, format).await?.into())
    }

    async fn get_usage(&self, request: Request<GetUsageRequest>) -> Reply<proto::Usage> {
        Ok(Call::of(&request)?.usage().await?.into())
    }

    async fn list_daily_usage(
        &self,
        request: Request<ListDailyUsageRequest>,
    ) -> Reply<ListDailyUsageResponse> {
        Ok(Call::of(&request)?.daily_usage(request.into_inner()).await?.into())
    }

    async fn create_witness_upload(
        &self,
        request: Request<CreateWitnessUploadRequest>,
    ) -> Reply<WitnessUpload> {
        Ok(Call::of(&request)?.begin_witness(request.into_inner()).await?.into())
    }

    async fn upload_witness(
        &self,
        request: Request<Streaming<UploadWitnessRequest>>,
    ) -> Reply<WitnessUpload> {
        let (call, mut messages) = (Call::of(&request)?, request.into_inner());
        let first = messages.message().await?.unwrap_or_default();
        let rest = messages.map_ok(|message| message.data).boxed();
        Ok(call.receive_witness(first, rest).await?.into())
    }

    async fn get_witness_upload(
        &self,
        request: Request<GetWitnessUploadRequest>,
    ) -> Reply<WitnessUpload> {
        Ok(Call::of(&request)?.witness_progress(&request.get_ref().token).await?.into())
    }

    async fn delete_witness_upload(
        &self,
        request: Request<DeleteWitnessUploadRequest>,
    ) -> Reply<()> {
        Ok(Call::of(&request)?.discard_witness(&request.get_ref().token).await?.into())
    }
}

impl Call {
    async fn export(&self, job: &Job, format: Format) -> Result<ExportedProof, Failure> {
        let statement = proofmill_core::Statement::decode(&job.statement)?;
        self.catalog.check_export(format, &statement, None)?;
        let mut key = None;
        if self.catalog.export_needs_the_circuit(&statement) {
            // An operator's call may be about any tenant's job.
            let hash = hex::encode(statement.verifier_hash);
            let found = self.circuits.find(&job.tenant, &hash).await?;
            key = Some(CircuitRef::Stored(found.ok_or_else(|| not_found(&hash))?.key));
        }
        let (call, file) = (self.clone(), self.jobs.proof(job)?.read_all().await?);
        let export = move || {
            let circuit = key.map(|key| call.load(&key)).transpose()?;
            Ok(exported_message(call.catalog.export(format, &file, circuit.as_ref())?))
        };
        self.gathering.run(self, export).await
    }

    async fn job(&self, field: &str, id: &str) -> Result<Job, Failure> {
        let job = self.jobs.get(self.scope(), job_id(field, id)?).await?;
        self.hold_statement(job.statement.len()).map(|()| job)
    }

    /// With `explain`, a queued job's message also says why the job waits.
    pub(crate) async fn explained(&self, job: &Job, explain: bool) -> Result<proto::Job, Failure> {
        let mut message = self.job_message(job);
        let wait = if explain { self.overview.explain(job).await? } else { None };
        let (code, text) = match wait {
            None => return Ok(message),
            Some(Wait::Stuck(Obstacle { code, message })) => (code, message),
            Some(Wait::InQueue(place)) => {
                message.queue_position = place;
                ("IN_QUEUE", format!("it has place {place} in its tenant's queue"))
            }
        };
        Ok(proto::Job {
            wait_reason: Some(proto::Reason { code: code.into(), message: text }),
            ..message
        })
    }

    pub(crate) async fn proved_job(&self, field: &str, id: &str) -> Result<Job, Failure> {
        let job = self.job(field, id).await?;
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
        let mut reply = ProveResponse { job: Some(self.job_message(job)), ..Default::default() };
        if let Some(format) = format {
            reply.exported = Some(self.export(job, format).await?);
        }
        let room = MAX_REPLY_BYTES.saturating_sub(reply.encoded_len() + FRAMING_BYTES);
        // If there is no memory for the proof, the caller gets only the job and downloads the proof
        // separately. Waiting for ever would hold the memory that other such calls are waiting for.
        if !omit_proof
            && job.proof_bytes <= room as u64
            && self.reserve(2 * job.proof_bytes).await.is_ok()
        {
            reply.proof = self.jobs.proof(job)?.read_all().await?.into();
        }
        Ok(reply)
    }

    async fn page(&self, request: ListJobsRequest) -> Result<ListJobsResponse, Failure> {
        let size = page_size(request.page_size)?;
        let before = given(request.page_token).map(|token| token.parse()).transpose();
        let before = before.map_err(|_| {
            Failure::invalid("page_token", "page_token is not one that ListJobs gave")
        })?;
        let mut wanted = filter(request.filter.unwrap_or_default())
            .map_err(|failure| failure.within("filter"))?;
        match (state_filter(request.state)?, wanted.state) {
            (Some(one), Some(other)) if one != other => {
                return Err(Failure::invalid("state", "state and filter.state differ"));
            }
            (state, in_filter) => wanted.state = state.or(in_filter),
        }
        self.reserve((LIST_BYTES as usize + 2 * MAX_REPLY_BYTES) as u64).await?;
        let found = self
            .jobs
            .list(self.scope(), Selection::of_filter(wanted, before), size as usize + 1)
            .await?;

        let mut bytes = 0;
        let fits = |job: &proto::Job| {
            bytes += job.encoded_len() + FRAMING_BYTES;
            bytes <= MAX_REPLY_BYTES
        };
        let jobs: Vec<_> = found
            .iter()
            .take(size as usize)
            .map(|job| self.job_message(job))
            .take_while(fits)
            .collect();
        let last = jobs.last().filter(|_| jobs.len() < found.len());
        Ok(ListJobsResponse {
            next_page_token: last.map(|job| job.id.clone()).unwrap_or_default(),
            jobs,
        })
    }
}
