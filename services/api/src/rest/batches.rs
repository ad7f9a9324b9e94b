//! The routes that work on many jobs at once.

use std::collections::HashSet;

use axum::body::Body;
use axum::response::IntoResponse;
use http::{HeaderMap, StatusCode};
use proofmill_proto as proto;
use proofmill_proto::proof_service_server::ProofService;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Reply;
use super::filters::Filter;
use super::reading::Object;
use super::specs::{JobRequest, Spec};
use super::writing::{each_item, lines};
use crate::json::Job;
use crate::{Call, Failure, Handlers};

/// What to prove: by default, up to 10,000 jobs.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"jobs": [{"circuit": "keccak256", "text": "my secret"}]})))]
struct JobRequests {
    #[schema(value_type = Vec<JobRequest>)]
    jobs: Vec<Object<JobRequest>>,
}

impl JobRequests {
    fn into_specs(self) -> Result<Vec<Spec>, Failure> {
        let specs = self.jobs.into_iter().enumerate().map(|(index, Object(job))| {
            job.into_spec().map_err(|failure| failure.in_item("jobs", index))
        });
        specs.collect()
    }
}

/// The jobs, in the order of the request.
#[derive(Serialize, ToSchema)]
struct Jobs {
    jobs: Vec<Job>,
}

/// Submits all of these jobs, or none.
#[utoipa::path(
    post,
    path = "/v1/batch/submit",
    operation_id = "BatchSubmitJobs",
    request_body = JobRequests,
    responses((status = 202, description = "The jobs are stored.", body = Jobs))
)]
pub(super) async fn submit(call: Call, headers: HeaderMap, body: Body) -> Reply {
    if headers.contains_key("idempotency-key") {
        let message = "a batch takes no Idempotency-Key; give each job its own \"idempotency_key\"";
        return Err(Failure::invalid("idempotency_key", message).into());
    }
    let (specs, mut checked) = (call.read(body, JobRequests::into_specs).await?, HashSet::new());
    call.check_batch("jobs", specs.len())?;
    for (index, Spec { message, has_input }) in specs.iter().enumerate() {
        if *has_input && checked.insert(&message.circuit) {
            call.check_takes_input(&message.circuit)
                .await
                .map_err(|failure| failure.in_item("jobs", index))?;
        }
    }
    let request = proto::BatchSubmitJobsRequest {
        jobs: specs.into_iter().map(|spec| spec.message).collect(),
    };
    let jobs = Handlers.batch_submit_jobs(call.request(request)).await?.into_inner().jobs;
    let jobs = Jobs { jobs: jobs.into_iter().map(Job::from).collect() };
    Ok((StatusCode::ACCEPTED, call.reply_in_any_case(&jobs)).into_response())
}

/// Some of the tenant's jobs. Give either `ids` or `filter`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"filter": {"state": "failed"}})))]
struct Selection {
    /// The jobs' ids: by default, up to 10,000. Unknown ids are passed over.
    ids: Option<Vec<String>>,
    #[schema(value_type = Option<Filter>)]
    filter: Option<Object<Filter>>,
}

impl Selection {
    fn into_message(self) -> Result<Option<proto::JobSelection>, Failure> {
        let filter = |Object(filter): Object<Filter>| {
            filter.into_message().map_err(|failure| failure.within("filter"))
        };
        if self.ids.is_some() == self.filter.is_some() {
            return Err(Failure::invalid("ids", "give either ids or a filter"));
        }
        if self.ids.as_ref().is_some_and(Vec::is_empty) {
            return Err(Failure::invalid("ids", "the list of ids is empty"));
        }
        let filter = self.filter.map(filter).transpose()?;
        Ok(Some(proto::JobSelection { ids: self.ids.unwrap_or_default(), filter }))
    }
}

/// Streams the selected jobs, the newest first.
///
/// Each line is one job. If the stream fails, its last line is an object with a `problem`.
#[utoipa::path(
    post,
    path = "/v1/batch/get",
    operation_id = "BatchGetJobs",
    request_body = Selection,
    responses((status = 200, description = "One job on each line.", content_type = "application/x-ndjson"))
)]
pub(super) async fn get(call: Call, body: Body) -> Reply {
    let jobs = call.read(body, Selection::into_message).await?;
    let replies =
        Handlers.batch_get_jobs(call.request(proto::BatchGetJobsRequest { jobs })).await?;
    Ok(lines(each_item(replies.into_inner(), |reply| reply.jobs.into_iter().map(Job::from))))
}

#[derive(Serialize, ToSchema)]
struct Cancelled {
    /// How many jobs this call cancelled.
    cancelled: u64,
}

/// Cancels those of the selected jobs that have not ended.
#[utoipa::path(
    post,
    path = "/v1/batch/cancel",
    operation_id = "BatchCancelJobs",
    request_body = Selection,
    responses((status = 200, description = "The count.", body = Cancelled))
)]
pub(super) async fn cancel(call: Call, body: Body) -> Reply {
    let jobs = call.read(body, Selection::into_message).await?;
    let reply =
        Handlers.batch_cancel_jobs(call.request(proto::BatchCancelJobsRequest { jobs })).await?;
    call.reply(Cancelled { cancelled: reply.get_ref().cancelled }).await
}

#[derive(Serialize, ToSchema)]
struct Deleted {
    /// How many jobs this call deleted.
    deleted: u64,
}

/// Deletes those of the selected jobs that have ended, with their proofs.
#[utoipa::path(
    post,
    path = "/v1/batch/delete",
    operation_id = "BatchDeleteJobs",
    request_body = Selection,
    responses((status = 200, description = "The count.", body = Deleted))
)]
pub(super) async fn delete(call: Call, body: Body) -> Reply {
    let jobs = call.read(body, Selection::into_message).await?;
    let reply =
        Handlers.batch_delete_jobs(call.request(proto::BatchDeleteJobsRequest { jobs })).await?;
    call.reply(Deleted { deleted: reply.get_ref().deleted }).await
}
