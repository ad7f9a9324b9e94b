//! Tells the database that this process is alive and what it can do, for `proofmill status` and `workers list`.

use std::time::Duration;

use proofmill_api::Auth;
use proofmill_jobs::{
    ApiReport, HEARTBEAT_EVERY, JobId, Report, Storage, TenantBytes, WorkerReport,
};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::ApiConfig;

const RETRY_AFTER: Duration = Duration::from_secs(1);
const NAME_DIGITS: usize = 6;

pub(crate) struct Presence {
    /// A container that restarts keeps its host name and its process id, so the name has a random ending.
    pub(crate) name: String,
    report: Report,
}

impl Presence {
    pub(crate) fn new() -> Self {
        let host = sysinfo::System::host_name().unwrap_or_else(|_| "unknown".into());
        let random = JobId::now_v7().simple().to_string();
        let name = format!("{host}-{}", &random[random.len() - NAME_DIGITS..]);
        let version = env!("CARGO_PKG_VERSION").into();
        Self {
            name,
            report: Report { host, pid: std::process::id(), version, ..Report::default() },
        }
    }

    /// A command's own API takes no calls from outside, so it is no replica.
    pub(crate) fn add_api(&mut self, api: &ApiConfig) {
        let quota = api.limits.quota;
        self.report.api = api.listen.map(|_| ApiReport {
            max_stored_bytes: quota.stored_bytes,
            max_tenant_bytes: match quota.tenant_bytes {
                TenantBytes::All => Some(quota.stored_bytes),
                TenantBytes::Share => None,
                TenantBytes::AtMost(limit) => Some(limit),
            },
            ignores_keys: api.auth == Auth::None,
        });
    }

    pub(crate) fn add_worker(&mut self, worker: WorkerReport) {
        self.report.worker = Some(worker);
    }

    pub(crate) fn has_a_role(&self) -> bool {
        self.report.api.is_some() || self.report.worker.is_some()
    }

    /// Returns whether the database took the report.
    pub(crate) async fn report(&self, storage: &Storage, is_draining: bool) -> bool {
        let report = Report {
            seal_key_ids: storage.seal_key_ids.clone(),
            redis_error: storage.redis_error(),
            object_store_error: storage.objects.error(),
            is_draining,
            worker: self.report.worker.clone().map(|worker| WorkerReport {
                keys: storage.claims.affinity.keys_to_report(),
                ..worker
            }),
            ..self.report.clone()
        };
        let reported = storage.processes.report(&self.name, &report).await;
        reported.inspect_err(|error| tracing::debug!(%error, "cannot report this process")).is_ok()
    }

    /// Reports for ever. The first report has already been tried.
    pub(crate) async fn keep_reporting(self, storage: Storage, draining: CancellationToken) {
        let mut pause = HEARTBEAT_EVERY;
        loop {
            match draining.is_cancelled() {
                true => sleep(pause).await,
                false => _ = draining.run_until_cancelled(sleep(pause)).await,
            }
            let has_reported = self.report(&storage, draining.is_cancelled()).await;
            pause = if has_reported { HEARTBEAT_EVERY } else { RETRY_AFTER };
        }
    }
}
