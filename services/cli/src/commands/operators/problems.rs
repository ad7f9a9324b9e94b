//! Reads the state of the whole service, and decides what in it needs attention.

use std::collections::BTreeMap;
use std::time::Duration;

use proofmill_core::text::size;
use proofmill_jobs::{
    Error, FailedJobs, Fill, Lane, NEARLY_FULL, Process, Quota, State, Storage, StuckJobs, Tenant,
    TenantBytes, Worker,
};

use crate::failure::Exit;
use crate::output::duration;

/// The alert `ProofmillBacklogGrowing` has the same threshold.
const LONG_WAIT: Duration = Duration::from_secs(300);

/// Something that needs attention. The runbook has a row for each code.
pub(super) struct Problem {
    pub(super) code: &'static str,
    pub(super) message: String,
}

/// The unfinished jobs of one lane.
#[derive(Default)]
pub(super) struct LaneQueue {
    pub(super) queued: u64,
    pub(super) running: u64,
    pub(super) oldest: Duration,
}

/// What the database says of the service.
pub(super) struct Service {
    processes: Vec<Process>,
    pub(super) workers: Vec<Worker>,
    pub(super) fill: Fill,
    /// By system and device.
    pub(super) queues: BTreeMap<(String, String), LaneQueue>,
    pub(super) failures: Vec<FailedJobs>,
    stuck: Vec<StuckJobs>,
    tenants: Vec<Tenant>,
    has_keys: bool,
}

impl Service {
    /// Fails if the database takes no writes, since the processes' reports are then out of date.
    pub(super) async fn read(storage: &Storage) -> Result<Self, Error> {
        storage.database.probe().await?;
        let (overview, processes) = (&storage.overview, storage.processes.list().await?);
        let mut queues = BTreeMap::<_, LaneQueue>::new();
        for group in overview.backlog().await? {
            let Lane { system, device } = group.lane;
            let queue = queues.entry((system, device)).or_default();
            if group.state == State::Running {
                queue.running += group.jobs;
            } else {
                queue.queued += group.jobs;
                queue.oldest =
                    queue.oldest.max(Duration::from_secs_f64(group.oldest_seconds.max(0.0)));
            }
        }
        Ok(Self {
            workers: overview.workers(&processes).await?,
            fill: storage.quotas.fill(Duration::ZERO).await?,
            queues,
            failures: overview.recent_failures().await?,
            stuck: overview.stuck_jobs(&processes).await?,
            tenants: storage.tenants.list().await?,
            has_keys: storage.tenants.has_keys().await?,
            processes,
        })
    }

    pub(super) fn live_processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|process| process.is_alive())
    }

    pub(super) fn replicas(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|process| process.report.api.is_some())
    }

    /// The storage limits of the strictest live replica, and whether it keeps tenants apart.
    pub(super) fn quota(&self) -> Option<(Quota, bool)> {
        let live = self.replicas().filter(|process| process.is_alive());
        let api = live
            .filter_map(|process| process.report.api.as_ref())
            .min_by_key(|api| api.max_stored_bytes)?;
        let tenant_bytes = api.max_tenant_bytes.map_or(TenantBytes::Share, TenantBytes::AtMost);
        let quota =
            Quota { queued_jobs: u64::MAX, tenant_bytes, stored_bytes: api.max_stored_bytes };
        Some((quota, self.has_keys && !api.ignores_keys))
    }

    /// The first live process that cannot use Redis, and why.
    pub(super) fn redis_error(&self) -> Option<String> {
        self.live_processes().find_map(|it| {
            Some(format!("{} cannot use Redis at {}", it.name, it.report.redis_error.as_ref()?))
        })
    }

    /// A data folder that only commands use needs no replica.
    pub(super) fn problems(&self, needs_a_replica: bool) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut add = |code, message| problems.push(Problem { code, message });
        let has_a_replica = self.replicas().any(Process::is_alive);
        if !has_a_replica
            && (needs_a_replica || self.replicas().any(|process| !process.is_replaced))
        {
            add("NO_API", "no API replica is running".into());
        }
        if let Some((name, error)) = self
            .live_processes()
            .find_map(|it| Some((&it.name, it.report.object_store_error.as_ref()?)))
        {
            add("OBJECT_STORE_AWAY", format!("{name}: {error}"));
        }
        for worker in self.workers.iter().filter(|worker| worker.stranded_jobs() > 0) {
            let (name, ago) = (&worker.process.name, duration(worker.process.silence));
            add(
                "WORKER_VANISHED",
                format!("{name} vanished {ago} ago; jobs that it held: {}", worker.stranded_jobs()),
            );
        }
        let workers = || self.workers.iter().map(|worker| &worker.process);
        if !workers().any(Process::is_alive)
            && workers().any(|it| !it.is_replaced)
            && self.stuck.is_empty()
        {
            add("NO_WORKER", "no worker is running, and one did not stop cleanly".into());
        }
        for alike in self.stuck.chunk_by(|one, next| one.obstacle == next.obstacle) {
            let StuckJobs { tenant, example, obstacle } = &alike[0];
            let others = if alike.len() > 1 { " and of other tenants" } else { "" };
            add(
                obstacle.code,
                format!(
                    "jobs of {tenant}{others} cannot start, such as {example}: {}",
                    obstacle.message
                ),
            );
        }
        for ((system, device), queue) in
            self.queues.iter().filter(|(_, queue)| queue.oldest > LONG_WAIT)
        {
            add(
                "LONG_WAIT",
                format!(
                    "a job in the queue {system}/{device} has waited for {}",
                    duration(queue.oldest)
                ),
            );
        }
        self.nearly_full().into_iter().for_each(|message| add("STORAGE_FILLING", message));
        for failed in
            self.failures.iter().filter(|it| Exit::of_code(&it.error_code) != Exit::BadInput)
        {
            let FailedJobs { tenant, error_code, newest_id, .. } = failed;
            add(
                "JOBS_FAILING",
                format!("jobs of {tenant} have failed with {error_code}, such as {newest_id}"),
            );
        }
        problems
    }

    fn nearly_full(&self) -> Vec<String> {
        let Some((quota, needs_keys)) = self.quota() else { return Vec::new() };
        let of_tenants = self.tenants.iter().map(|tenant| {
            let own = self.fill.of(&tenant.name).bytes();
            let allowance =
                quota.for_tenant(tenant.limits, needs_keys).allowance(self.fill.bytes - own);
            (format!("the tenant {}", tenant.name), own, allowance)
        });
        let all = [("the service".into(), self.fill.bytes, quota.stored_bytes)]
            .into_iter()
            .chain(of_tenants);
        all.filter(|&(_, bytes, limit)| bytes > 0 && bytes as f64 >= NEARLY_FULL * limit as f64)
            .map(|(who, bytes, limit)| format!("{who} has used {} of {}", size(bytes), size(limit)))
            .collect()
    }
}
