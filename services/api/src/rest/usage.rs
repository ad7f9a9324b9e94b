//! The routes that show what a tenant has now, and what it has used.

use axum::extract::Query;
use proofmill_proto as proto;
use proofmill_proto::proof_service_server::ProofService;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use super::reading::Checked;
use crate::convert::given;
use crate::{Call, Failure, Handlers};

/// A tenant's usage and limits.
#[derive(Serialize, ToSchema)]
struct Usage {
    tenant: String,
    queued_jobs: u64,
    running_jobs: u64,
    /// The size of the tenant's ended jobs, proofs and circuits.
    stored_bytes: u64,
    /// The size of the unfinished jobs, with the largest proofs that they can have.
    reserved_bytes: u64,
    max_queued_jobs: u64,
    /// The limit on `stored_bytes` plus `reserved_bytes`.
    max_stored_bytes: u64,
    /// The limit on calls per second at each API replica, if there is one.
    #[schema(required)]
    max_request_rate: Option<u64>,
}

/// Returns the usage and the limits of the caller's tenant.
#[utoipa::path(
    get,
    path = "/v1/usage",
    operation_id = "GetUsage",
    responses((status = 200, description = "The usage.", body = Usage))
)]
pub(super) async fn present(call: Call) -> Reply {
    let usage = Handlers.get_usage(call.request(proto::GetUsageRequest {})).await?.into_inner();
    call.reply(Usage {
        tenant: usage.tenant,
        queued_jobs: usage.queued_jobs,
        running_jobs: usage.running_jobs,
        stored_bytes: usage.stored_bytes,
        reserved_bytes: usage.reserved_bytes,
        max_queued_jobs: usage.max_queued_jobs,
        max_stored_bytes: usage.max_stored_bytes,
        max_request_rate: usage.max_request_rate,
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DaysWanted {
    /// The first day to list, in UTC.
    #[param(format = Date, nullable = false)]
    since: Option<String>,
    /// The last day to list, in UTC.
    #[param(format = Date, nullable = false)]
    until: Option<String>,
    /// The most lines to return: 100 by default, and never more than 1,000.
    #[param(minimum = 0, nullable = false)]
    page_size: Option<i32>,
    /// The `next_page_token` of the page before.
    #[param(nullable = false)]
    page_token: Option<String>,
}

/// What a tenant used of one circuit on one day. A job counts on the day when it ends.
#[derive(Serialize, ToSchema)]
struct DailyUsage {
    /// The day in UTC.
    #[schema(format = Date)]
    day: String,
    /// The circuit. `(other)` stands for those past the day's first 1,000, and for an unknown one.
    circuit_name: String,
    jobs_succeeded: u64,
    jobs_failed: u64,
    jobs_cancelled: u64,
    cpu_seconds: f64,
    gpu_seconds: f64,
    /// The size of the proofs that were made.
    proof_bytes: u64,
    /// The proofs that the service checked, whether valid or not.
    verifications: u64,
}

impl From<proto::DailyUsage> for DailyUsage {
    fn from(line: proto::DailyUsage) -> Self {
        Self {
            day: line.day,
            circuit_name: line.circuit_name,
            jobs_succeeded: line.jobs_succeeded,
            jobs_failed: line.jobs_failed,
            jobs_cancelled: line.jobs_cancelled,
            cpu_seconds: line.cpu_seconds,
            gpu_seconds: line.gpu_seconds,
            proof_bytes: line.proof_bytes,
            verifications: line.verifications,
        }
    }
}

/// One page of the ledger, in the order of the days.
#[derive(Serialize, ToSchema)]
struct UsagePage {
    usage: Vec<DailyUsage>,
    /// Fetches the next page. Null on the last.
    #[schema(required)]
    next_page_token: Option<String>,
}

/// Lists what the caller's tenant has used, for each day and circuit.
///
/// Deleting jobs does not change these figures.
#[utoipa::path(
    get,
    path = "/v1/usage/daily",
    operation_id = "ListDailyUsage",
    params(DaysWanted),
    responses((status = 200, description = "One page.", body = UsagePage))
)]
pub(super) async fn daily(call: Call, Checked(Query(wanted)): Checked<Query<DaysWanted>>) -> Reply {
    // To gRPC, an empty day would mean no limit.
    for (field, day) in [("since", &wanted.since), ("until", &wanted.until)] {
        if day.as_deref() == Some("") {
            return Err(Failure::invalid(field, format!("{field} is empty")).into());
        }
    }
    let request = proto::ListDailyUsageRequest {
        since: wanted.since.unwrap_or_default(),
        until: wanted.until.unwrap_or_default(),
        page_size: wanted.page_size.unwrap_or_default(),
        page_token: wanted.page_token.unwrap_or_default(),
    };
    let page = Handlers.list_daily_usage(call.request(request)).await?.into_inner();
    let usage = page.usage.into_iter().map(DailyUsage::from).collect();
    call.reply(UsagePage { usage, next_page_token: given(page.next_page_token) }).await
}
