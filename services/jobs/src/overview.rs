//! Answers an operator's questions about the whole service, and says why a job is still queued.

use std::collections::BTreeMap;
use std::time::Duration;

use proofmill_core::text::size;

use crate::claims::Line;
use crate::store::JobStore;
use crate::{
    Backlog, FailedJobs, Job, JobId, Lane, Process, Processes, Report, Result, RunningJob, State,
    WorkerReport,
};

/// How long a worker that vanished with jobs needs attention, and how far back failures are shown.
pub const RECENTLY: Duration = Duration::from_secs(15 * 60);

/// Why no live worker can take a job.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    /// A stable code.
    pub code: &'static str,
    /// One line for a person.
    pub message: String,
}

/// Why a job is still queued.
pub enum Wait {
    /// A worker can take the job. The tenant's next job has place 1.
    InQueue(u64),
    /// No live worker can take the job.
    Stuck(Obstacle),
}

/// Queued jobs of one tenant that no live worker can take.
pub struct StuckJobs {
    /// The jobs' tenant.
    pub tenant: String,
    /// One of the jobs.
    pub example: JobId,
    /// What they lack.
    pub obstacle: Obstacle,
}

/// A worker, with the jobs that it holds.
pub struct Worker {
    /// The worker's process.
    pub process: Process,
    /// What the worker can prove.
    pub abilities: WorkerReport,
    /// The jobs whose leases the worker still has.
    pub jobs: Vec<RunningJob>,
}

impl Worker {
    /// How many jobs the worker held when it vanished, if that was recently.
    pub fn stranded_jobs(&self) -> u64 {
        let has_vanished = !self.process.is_alive() && self.process.silence < RECENTLY;
        if has_vanished { self.process.lost_jobs + self.jobs.len() as u64 } else { 0 }
    }
}

/// Reads the state of the whole service.
#[derive(Clone)]
pub struct Overview {
    store: JobStore,
    processes: Processes,
}

impl Overview {
    pub(crate) fn new(store: &JobStore, processes: &Processes) -> Self {
        Self { store: store.clone(), processes: processes.clone() }
    }

    /// Returns `None` for a job that is not queued.
    pub async fn explain(&self, job: &Job) -> Result<Option<Wait>> {
        if job.state != State::Queued {
            return Ok(None);
        }
        let Some(line) = self.store.line_of(job.id).await? else { return Ok(None) };
        Ok(Some(match obstacle(&line, &self.processes.list().await?) {
            Some(obstacle) => Wait::Stuck(obstacle),
            None => Wait::InQueue(1 + self.store.jobs_ahead(job).await?),
        }))
    }

    /// One entry for each obstacle and tenant.
    pub async fn stuck_jobs(&self, processes: &[Process]) -> Result<Vec<StuckJobs>> {
        let lines = self.store.lines().await?.into_iter();
        let stuck: BTreeMap<_, _> = lines
            .filter_map(|line| Some(((obstacle(&line, processes)?, line.tenant), line.first_id)))
            .collect();
        let entry = |((obstacle, tenant), example)| StuckJobs { tenant, example, obstacle };
        Ok(stuck.into_iter().map(entry).collect())
    }

    /// The workers among `processes`.
    pub async fn workers(&self, processes: &[Process]) -> Result<Vec<Worker>> {
        let mut jobs_of = BTreeMap::<_, Vec<_>>::new();
        for job in self.store.all_running().await? {
            jobs_of.entry(job.worker.clone().unwrap_or_default()).or_default().push(job);
        }
        let workers = processes.iter().filter_map(|process| {
            let abilities = process.report.worker.clone()?;
            let jobs = jobs_of.remove(&process.name).unwrap_or_default();
            Some(Worker { process: process.clone(), abilities, jobs })
        });
        Ok(workers.collect())
    }

    /// The unfinished jobs.
    pub async fn backlog(&self) -> Result<Vec<Backlog>> {
        self.store.backlog().await
    }

    /// The jobs that failed [`RECENTLY`] and are still kept, the most common failure first.
    pub async fn recent_failures(&self) -> Result<Vec<FailedJobs>> {
        self.store.recent_failures(RECENTLY).await
    }

    /// How many unfinished jobs need each seal key, by the key's id.
    pub async fn jobs_by_seal_key(&self) -> Result<BTreeMap<String, u64>> {
        let counts = self.store.jobs_by_seal_key().await?.into_iter();
        Ok(counts.map(|(id, jobs)| (id, jobs as u64)).collect())
    }
}

/// Narrows the live workers down by each need of the job, and names the first need that none of them meets.
fn obstacle(job: &Line, processes: &[Process]) -> Option<Obstacle> {
    let taking_jobs = processes.iter().filter(|it| it.is_alive() && !it.report.is_draining);
    let mut workers: Vec<_> =
        taking_jobs.filter_map(|it| Some((&it.report, it.report.worker.as_ref()?))).collect();
    let mut need = |code, message: String, is_met: &dyn Fn(&Report, &WorkerReport) -> bool| {
        workers.retain(|(report, worker)| is_met(report, worker));
        if workers.is_empty() { Err(Obstacle { code, message }) } else { Ok(()) }
    };
    let (Lane { system, device }, kind, key) = (&job.lane, job.plain_kind(), &job.seal_key_id);
    let mut check = || {
        need("NO_WORKER", "no worker is running".into(), &|_, _| true)?;
        let message = format!("no live worker has the system {system}");
        need("NO_WORKER_WITH_SYSTEM", message, &|_, worker| worker.systems.contains(system))?;
        let message =
            format!("every live worker with the system {system} is too old to know {kind}");
        need("NO_WORKER_WITH_SYSTEM", message, &|_, worker| {
            worker.kinds.iter().any(|it| it == kind)
        })?;
        let message = format!(
            "no live worker with the system {system} has the device that the job asked for, a GPU"
        );
        need("NO_WORKER_WITH_DEVICE", message, &|_, worker| {
            device == Lane::CPU || worker.gpu.is_some()
        })?;
        let message =
            format!("no live worker with the system {system} has the job's seal key, {key}");
        need("NO_WORKER_WITH_SEAL_KEY", message, &|report, _| report.seal_key_ids.contains(key))?;
        let message = format!(
            "no live worker with the system {system} has the {} of memory that the job needs",
            size(job.memory_bytes)
        );
        need("NO_WORKER_WITH_MEMORY", message, &|_, worker| worker.memory_bytes >= job.memory_bytes)
    };
    check().err()
}
