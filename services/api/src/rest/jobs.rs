//! The routes that submit, read and end one job, and list jobs.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query};
use axum::response::IntoResponse;
use http::header::LOCATION;
use http::{HeaderMap, StatusCode};
use proofmill_proto::proof_service_server::ProofService;
use proofmill_proto::{self as proto, JobSpec};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use super::filters::Filter;
use super::problem::Problem;
use super::reading::Checked;
use super::specs::{JobRequest, Spec};
use crate::convert::{given, job_id};
use crate::json::{Job, State};
use crate::{Call, Failure, Handlers};

const MAX_WAIT_SECONDS: f64 = 3600.0;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct JobId {
    /// The job's id.
    #[param(format = "uuid")]
    pub(super) id: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Wait {
    /// Wait for up to this many seconds for the job to end.
    #[param(minimum = 0, maximum = 3600, nullable = false)]
    wait: Option<f64>,
}

impl Wait {
    fn time(self) -> Result<Option<Duration>, Failure> {
        if self.wait.is_some_and(|seconds| !(0.0..=MAX_WAIT_SECONDS).contains(&seconds)) {
            let message = format!("wait must be from 0 to {MAX_WAIT_SECONDS} seconds");
            return Err(Failure::invalid("wait", message));
        }
        Ok(self.wait.map(Duration::from_secs_f64))
    }
}

impl Call {
    /// Reads what to prove from the body, and its idempotency key from the body or the headers.
    pub(super) async fn read_spec(
        &self,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<JobSpec, Problem> {
        let Spec { message: mut spec, has_input } = self.read(body, JobRequest::into_spec).await?;
        if has_input {
            self.check_takes_input(&spec.circuit).await?;
        }
        let invalid = |message| Failure::invalid("idempotency_key", message);
        for key in headers.get_all("idempotency-key") {
            let key = str::from_utf8(key.as_bytes())
                .map_err(|_| invalid("Idempotency-Key is not UTF-8"))?;
            if !spec.idempotency_key.is_empty() && spec.idempotency_key != key {
                return Err(invalid("the request has two different idempotency keys").into());
            }
            spec.idempotency_key = key.into();
        }
        Ok(spec)
    }
}

/// Submits a job.
///
/// The answer comes once the job is durably stored. With `wait`, it comes when the job ends or the time is up.
#[utoipa::path(
    post,
    path = "/v1/jobs",
    operation_id = "SubmitJob",
    params(Wait, ("Idempotency-Key" = Option<String>, Header, nullable = false, description = "A name for this request, so that a retry finds the first job.")),
    request_body = JobRequest,
    responses(
        (status = 200, description = "The job ended during `wait`. It may have failed, so read its `state`.", body = Job),
        (status = 202, description = "The job is stored.", body = Job),
    )
)]
pub(super) async fn submit(
    call: Call,
    Checked(Query(wait)): Checked<Query<Wait>>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let (wait, job) = (wait.time()?, Some(call.read_spec(&headers, body).await?));
    let job = match wait {
        None => {
            Handlers.submit_job(call.request(proto::SubmitJobRequest { job })).await?.into_inner()
        }
        Some(time) => {
            let mut follower = call.submit_and_follow(call.accept(job, None).await?).await?;
            call.release_request();
            // An outage or a shutdown only ends the wait, because the caller needs the job's id to go on.
            timeout(time, call.unless_closing(follower.ended(&call.jobs))).await.ok();
            call.job_message(&follower.job)
        }
    };
    let has_waited_it_out = wait.is_some() && job.state().has_ended();
    let status = if has_waited_it_out { StatusCode::OK } else { StatusCode::ACCEPTED };
    let location = [(LOCATION, format!("/v1/jobs/{}", job.id))];
    Ok((status, location, call.reply_in_any_case(&Job::from(job))).into_response())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct JobWanted {
    /// Wait for up to this many seconds for the job to end.
    #[param(minimum = 0, maximum = 3600, nullable = false)]
    wait: Option<f64>,
    /// If the job is queued, also say why. This reads the tenant's queue, so do not poll with it.
    #[param(nullable = false)]
    explain: Option<bool>,
}

/// Returns a job.
#[utoipa::path(
    get,
    path = "/v1/jobs/{id}",
    operation_id = "GetJob",
    params(JobId, JobWanted),
    responses((status = 200, description = "The job, whether or not it has ended.", body = Job))
)]
pub(super) async fn get(
    call: Call,
    Checked(Path(JobId { id })): Checked<Path<JobId>>,
    Checked(Query(JobWanted { wait, explain })): Checked<Query<JobWanted>>,
) -> Reply {
    let explain = explain.unwrap_or(false);
    let job = match (Wait { wait }).time()? {
        None => {
            Handlers.get_job(call.request(proto::GetJobRequest { id, explain })).await?.into_inner()
        }
        Some(time) => {
            let follower = call.jobs.follow(call.scope(), job_id("id", &id)?).await;
            let mut follower = follower.map_err(Failure::from)?;
            call.hold_statement(follower.job.statement.len())?;
            timeout(time, call.unless_closing(follower.ended(&call.jobs)))
                .await
                .unwrap_or(Ok(()))?;
            call.explained(&follower.job, explain).await?
        }
    };
    call.reply(Job::from(job)).await
}

/// Cancels a queued or running job, and erases its witness.
#[utoipa::path(
    post,
    path = "/v1/jobs/{id}/cancel",
    operation_id = "CancelJob",
    params(JobId),
    responses((status = 200, description = "The cancelled job.", body = Job))
)]
pub(super) async fn cancel(call: Call, Checked(Path(JobId { id })): Checked<Path<JobId>>) -> Reply {
    let job = Handlers.cancel_job(call.request(proto::CancelJobRequest { id })).await?;
    call.reply(Job::from(job.into_inner())).await
}

/// Deletes a job that has ended, with its proof.
#[utoipa::path(
    delete,
    path = "/v1/jobs/{id}",
    operation_id = "DeleteJob",
    params(JobId),
    responses((status = 204, description = "The job is deleted."))
)]
pub(super) async fn delete(call: Call, Checked(Path(JobId { id })): Checked<Path<JobId>>) -> Reply {
    Handlers.delete_job(call.request(proto::DeleteJobRequest { id })).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct JobsWanted {
    /// Only jobs in this state.
    #[param(nullable = false, inline)]
    state: Option<State>,
    /// Only jobs that were accepted at this time or later.
    #[param(format = DateTime, nullable = false)]
    created_since: Option<String>,
    /// Only jobs that were accepted before this time.
    #[param(format = DateTime, nullable = false)]
    created_before: Option<String>,
    /// Only jobs with this `circuit_name`.
    #[param(min_length = 1, nullable = false)]
    circuit_name: Option<String>,
    /// Only jobs that have this label, written as `KEY=VALUE`. For several labels, use `/v1/batch/get`.
    #[param(pattern = "^[^=]+=", nullable = false)]
    label: Option<String>,
    /// The most jobs to return: 100 by default, and never more than 1,000.
    #[param(minimum = 0, nullable = false)]
    page_size: Option<i32>,
    /// The `next_page_token` of the page before.
    #[param(nullable = false)]
    page_token: Option<String>,
}

/// One page of jobs, the newest first.
#[derive(Serialize, ToSchema)]
struct JobPage {
    jobs: Vec<Job>,
    /// Fetches the next page. Null on the last.
    #[schema(required)]
    next_page_token: Option<String>,
}

/// Lists jobs.
#[utoipa::path(
    get,
    path = "/v1/jobs",
    operation_id = "ListJobs",
    params(JobsWanted),
    responses((status = 200, description = "One page.", body = JobPage))
)]
pub(super) async fn list(call: Call, Checked(Query(wanted)): Checked<Query<JobsWanted>>) -> Reply {
    let labels = wanted.label.map(|label| match label.split_once('=') {
        Some((key, value)) => Ok([(key.into(), value.into())].into()),
        None => Err(Failure::invalid("label", "label must be KEY=VALUE")),
    });
    let JobsWanted { state, created_since, created_before, circuit_name, .. } = wanted;
    let filter =
        Filter { state, created_since, created_before, circuit_name, labels: labels.transpose()? };
    let request = proto::ListJobsRequest {
        page_size: wanted.page_size.unwrap_or_default(),
        page_token: wanted.page_token.unwrap_or_default(),
        filter: Some(filter.into_message()?),
        ..proto::ListJobsRequest::default()
    };
    let page = Handlers.list_jobs(call.request(request)).await?.into_inner();
    let jobs = page.jobs.into_iter().map(Job::from).collect();
    call.reply(JobPage { jobs, next_page_token: given(page.next_page_token) }).await
}
