//! The routes that stream server-sent events.

use axum::extract::{Path, Query};
use futures_util::TryStreamExt;
use http::HeaderMap;
use proofmill_proto::proof_service_server::ProofService;
use proofmill_proto::watch_ended_jobs_request::Start;
use proofmill_proto::{self as proto, WatchEndedJobsResponse};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::Reply;
use super::jobs::JobId;
use super::reading::Checked;
use super::writing::{EVENTS, base64, each_item, to_json, unbuffered};
use crate::convert::given;
use crate::json::Job;
use crate::{Call, Handlers};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct FeedWanted {
    /// Start after the event with this id. The header `Last-Event-ID` comes before this.
    #[param(nullable = false)]
    cursor: Option<String>,
    /// Without a cursor, start with the jobs that end from now on, and not with the oldest that is kept.
    #[serde(default)]
    from_now: bool,
    /// Add each proof of up to 1 MiB to its job, as `proof` in base64.
    #[serde(default)]
    with_proofs: bool,
}

#[derive(Serialize)]
struct EndedJob {
    #[serde(flatten)]
    job: Job,
    #[serde(skip_serializing_if = "Option::is_none")]
    proof: Option<String>,
}

/// A reply without jobs becomes an event without data. That moves a reader's cursor, and keeps proxies from timing out.
fn events_of(reply: WatchEndedJobsResponse) -> impl Iterator<Item = String> {
    let only_cursor = reply.jobs.is_empty().then(|| format!("id: {}\n\n", reply.cursor));
    let jobs = reply.jobs.into_iter().map(|proto::EndedJob { job, proof, cursor }| {
        let ended = EndedJob { job: job.unwrap_or_default().into(), proof: base64(&proof) };
        format!("id: {cursor}\ndata: {}\n\n", to_json(&ended))
    });
    jobs.chain(only_cursor)
}

/// Streams the tenant's jobs as they end.
///
/// Each event's data is one job, and its id resumes the stream after that job, at any replica. An event with only an id
/// comes first, and after every 15 seconds of silence. If the stream fails, its last event is named `problem`.
#[utoipa::path(
    get,
    path = "/v1/events",
    operation_id = "WatchEndedJobs",
    params(FeedWanted, ("Last-Event-ID" = Option<String>, Header, nullable = false, description = "Start after the event with this id.")),
    responses((status = 200, description = "Events, for as long as the caller reads.", content_type = "text/event-stream"))
)]
pub(super) async fn ended_jobs(
    call: Call,
    Checked(Query(wanted)): Checked<Query<FeedWanted>>,
    headers: HeaderMap,
) -> Reply {
    let last = headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into());
    let cursor = last.and_then(given).or(wanted.cursor.and_then(given));
    let start = Some(cursor.map_or(Start::FromNow(wanted.from_now), Start::Cursor));
    let request = proto::WatchEndedJobsRequest { start, with_proofs: wanted.with_proofs };
    let replies = Handlers.watch_ended_jobs(call.request(request)).await?.into_inner();
    Ok(unbuffered(EVENTS, each_item(replies, events_of)))
}

#[derive(Serialize)]
struct WatchedJob {
    #[serde(flatten)]
    job: Job,
    progress: Option<Progress>,
}

#[derive(Serialize)]
struct Progress {
    done: u64,
    total: u64,
}

/// Streams one job's changes, until the job has ended.
///
/// Each event's data is the job, with a `progress` that is null or has `done` and `total`. An unchanged job is sent again
/// every 15 seconds. If the stream fails, its last event is named `problem`.
#[utoipa::path(
    get,
    path = "/v1/jobs/{id}/events",
    operation_id = "WatchJob",
    params(JobId),
    responses((status = 200, description = "Events.", content_type = "text/event-stream"))
)]
pub(super) async fn one_job(
    call: Call,
    Checked(Path(JobId { id })): Checked<Path<JobId>>,
) -> Reply {
    let jobs = Handlers.watch_job(call.request(proto::WatchJobRequest { id })).await?.into_inner();
    let event = |job: proto::Job| {
        let progress = job.progress.map(|proto::Progress { done, total }| Progress { done, total });
        format!("data: {}\n\n", to_json(&WatchedJob { job: job.into(), progress }))
    };
    Ok(unbuffered(EVENTS, jobs.map_ok(event)))
}
