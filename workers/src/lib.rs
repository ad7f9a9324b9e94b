//! Claims jobs, proves them and stores the proofs.
//!
//! A job goes through these modules in order:
//!
//! | module | what it does |
//! |---|---|
//! | `budget` | Waits for a ticket or a poll, and says how many jobs to claim. |
//! | `ahead` | Says how many short jobs to claim before their slots are free. |
//! | `dispatch` | Claims the jobs, and carries out what the `scheduler` decides. |
//! | `fairness` | Claims a job out of the usual way, if running jobs have kept it waiting for too long. |
//! | `resources` | Holds the job's slots, memory and GPU places. |
//! | `batches` | Gathers the job with others for the GPU, if its system needs batches there. |
//! | `gpu`, `gpu_faults`, `costs` | Proves the job on the GPU, if it is for the GPU. |
//! | `attempt`, `threads`, `proving` | Proves the job on its slots, and checks the proof. |
//! | `disk_cache` | Keeps the job's proving key on this machine. |
//! | `metering` | Measures the job's compute time. |
//! | `finish` | Stores the proof, records the failure or hands the job back. |
//!
//! A worker has one *slot* for each thread. A job frees its slots before its proof is stored, so
//! storing one proof overlaps making the next.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod ahead;
mod attempt;
mod batches;
mod budget;
mod costs;
mod disk_cache;
mod dispatch;
mod fairness;
mod finish;
mod gpu;
mod gpu_faults;
mod leases;
mod metering;
mod metrics;
mod proving;
mod resources;
mod scheduler;
mod threads;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::Registry;
use proofmill_catalog::{Catalog, Gpu, System};
use proofmill_jobs::{
    CircuitRegistry, Claims, HEARTBEAT_EVERY, Lane, LastSeen, Ledger, Objects, Storage,
    WorkerReport,
};
use tokio::sync::{Notify, Semaphore};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::batches::BATCH_JOBS;
pub use self::disk_cache::DiskCache;
pub use self::gpu::GpuJobs;
use crate::batches::GPU_PLACES;
use crate::gpu::WorkerGpu;
use crate::metrics::{GpuMetrics, Metrics};
use crate::resources::Resources;
use crate::scheduler::Capacity;

/// How long a worker tries to hand back unfinished jobs, once the drain is over.
const HAND_BACK_TIME: Duration = Duration::from_secs(4);

/// What a worker takes on.
#[derive(Clone, Debug)]
pub struct Config {
    /// How many threads prove. At least one.
    pub threads: usize,
    /// The memory for the jobs that are being proved.
    pub memory_bytes: u64,
    /// The systems whose jobs the worker claims.
    pub systems: Vec<System>,
    /// How long a lease lasts without renewal.
    pub lease: Duration,
    /// How often to try a claim without a ticket. `None` never does.
    pub poll: Option<Duration>,
    /// How long a job may run.
    pub job_timeout: Duration,
    /// How long a job may run if its system's proofs can take hours.
    pub long_job_timeout: Duration,
    /// How long running jobs may keep a queued job waiting, before the worker makes room for that job.
    pub patience: Duration,
    /// Where proving keys are kept on this machine. With `None`, each is read from the store into memory.
    pub disk_cache: Option<DiskCache>,
    /// How long a job may wait for a worker that holds its key, for each GiB of the key.
    pub key_wait: Duration,
}

/// One worker.
pub struct Worker {
    claims: Arc<Claims>,
    circuits: CircuitRegistry,
    ledger: Ledger,
    objects: Objects,
    catalog: Arc<Catalog>,
    config: Config,
    resources: Arc<Resources>,
    gpu: Option<Arc<WorkerGpu>>,
    /// Held from a claim until its jobs have started, so that two claims do not count on the same free memory.
    claiming: tokio::sync::Mutex<()>,
    /// Bounds the proofs that are being stored.
    storing: Arc<Semaphore>,
    leases: leases::Leases,
    metrics: Metrics,
    warned_of_retry: LastSeen,
    /// The attempts, GPU batches and hand-backs that are under way.
    tasks: TaskTracker,
    /// The threads that are proving. One can outlive its attempt, until the prover sees that it is cancelled.
    prover_threads: TaskTracker,
    /// Makes the running long jobs hand themselves back, so that another job can run alone.
    interrupt_long_jobs: Mutex<CancellationToken>,
    checkpoint_stored: Notify,
    /// Makes every unfinished job hand itself back.
    drain_is_over: CancellationToken,
    /// Ends the writes that are still being retried.
    has_stopped: CancellationToken,
}

impl Worker {
    /// Creates a worker that has not started, with its metrics at zero.
    pub fn new(
        storage: &Storage,
        catalog: Arc<Catalog>,
        config: Config,
        gpu: Option<(Gpu, GpuJobs)>,
        registry: &Registry,
    ) -> Self {
        let lanes = lanes(&config.systems, gpu.is_some());
        let metrics = Metrics::new(registry, &lanes);
        // A software adapter runs on the CPU, so its places add nothing to what the worker can do.
        let is_software = gpu.as_ref().is_some_and(|(gpu, _)| gpu.is_software());
        let shown_gpu_places = if is_software { 0 } else { GPU_PLACES };
        let gpu = gpu.map(|gpu| Arc::new(WorkerGpu::new(gpu, GpuMetrics::new(registry, &lanes))));
        let capacity = Capacity {
            slots: config.threads,
            memory_bytes: config.memory_bytes,
            gpu_places: if gpu.is_some() { GPU_PLACES } else { 0 },
        };
        let resources = Resources::new(
            capacity,
            metrics.slots(Lane::CPU, config.threads),
            gpu.as_ref().map(|_| metrics.slots(Lane::GPU, shown_gpu_places)),
            storage.claims.clone(),
        );
        if let Some(cache) = &config.disk_cache {
            storage.claims.affinity.hold_only(cache.tidy().unwrap_or_default(), config.key_wait);
        }
        Self {
            claims: storage.claims.clone(),
            circuits: storage.circuits.clone(),
            ledger: storage.ledger.clone(),
            objects: storage.objects.clone(),
            catalog,
            config,
            resources: resources.into(),
            gpu,
            claiming: tokio::sync::Mutex::default(),
            storing: Semaphore::new(attempt::STORING_UNITS).into(),
            leases: leases::Leases::default(),
            metrics,
            warned_of_retry: LastSeen::default(),
            tasks: TaskTracker::new(),
            prover_threads: TaskTracker::new(),
            interrupt_long_jobs: Mutex::default(),
            checkpoint_stored: Notify::new(),
            drain_is_over: CancellationToken::new(),
            has_stopped: CancellationToken::new(),
        }
    }

    /// What this worker can prove.
    pub fn report(&self) -> WorkerReport {
        let gpu = self.gpu.as_ref().map(|own| &own.gpu);
        WorkerReport {
            systems: self.config.systems.iter().map(|system| system.name.into()).collect(),
            kinds: self.kinds(|_| true),
            gpu: gpu.map(Gpu::name),
            gpu_is_software: gpu.is_some_and(Gpu::is_software),
            slots: self.config.threads,
            memory_bytes: self.config.memory_bytes,
            keys: Vec::new(),
        }
    }

    /// Works until `stop`. Running jobs then have `drain` to finish, and the rest are handed back. Returns
    /// whether the worker holds no job any more.
    pub async fn run(self, stop: CancellationToken, drain: Duration) -> bool {
        let _has_stopped = self.has_stopped.clone().drop_guard();
        let worker = Arc::new(self);
        let working = async {
            tokio::join!(worker.dispatch(&stop), worker.keep_turns_fair(&stop));
            worker.idle().await;
        };
        let out_of_time = async {
            stop.cancelled().await;
            sleep(drain).await;
            worker.drain_is_over.cancel();
            sleep(HAND_BACK_TIME).await;
            tracing::warn!("the database did not take back every job; their leases will run out");
        };
        tokio::select! {
            () = working => true,
            () = out_of_time => false,
            () = worker.send_heartbeats() => false,
            () = worker.keep_the_disk_cache_tidy() => false,
            () = worker.leases.keep_renewed(&worker.claims, worker.config.lease) => false,
        }
    }

    /// Tells the database this worker's size, so that a job that fits no worker can fail early.
    async fn send_heartbeats(&self) {
        loop {
            if let Err(error) = self.claims.heartbeat(&self.lanes(), self.config.memory_bytes).await
            {
                tracing::debug!(%error, "cannot record this worker's size");
            }
            sleep(HEARTBEAT_EVERY).await;
        }
    }

    /// Also tells the claims which keys are in the cache, which other processes may change.
    async fn keep_the_disk_cache_tidy(&self) {
        let Some(cache) = &self.config.disk_cache else { return std::future::pending().await };
        loop {
            sleep(HEARTBEAT_EVERY).await;
            let cache = cache.clone();
            if let Ok(Ok(keys)) = tokio::task::spawn_blocking(move || cache.tidy()).await {
                self.claims.affinity.hold_only(keys, self.config.key_wait);
            }
        }
    }

    fn lanes(&self) -> Vec<Lane> {
        lanes(&self.config.systems, self.gpu.is_some())
    }
}

/// The lanes from which a worker takes the jobs of these systems.
pub fn lanes(systems: &[System], has_gpu: bool) -> Vec<Lane> {
    let on_gpu = systems
        .iter()
        .filter(|system| has_gpu && system.has_gpu_path)
        .map(|system| Lane::gpu(system.name));
    systems.iter().map(|system| Lane::cpu(system.name)).chain(on_gpu).collect()
}
