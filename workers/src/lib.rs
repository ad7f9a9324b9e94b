//! Claims jobs, proves them and stores the proofs.
//!
//! A worker has one *slot* for each thread. A job holds a slot while it is proved and checked, and
//! gives it up once there is room to store its proof, so storing overlaps the next proof.
//! It claims only jobs that fit the memory that its running jobs leave free. With a GPU, it makes
//! some proofs there in batches, and its slots check them.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod attempt;
mod batches;
mod costs;
mod dispatch;
mod leases;
mod long;
mod memory;
mod metrics;
mod proving;
mod slots;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use prometheus::Registry;
use proofmill_catalog::{Catalog, Gpu, System};
use proofmill_jobs::{Jobs, Lane, LastSeen};
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::batches::{BATCH_JOBS, GpuJobs};

/// How long the database has, after the drain, to take back what is unfinished.
const HAND_BACK_TIME: Duration = Duration::from_secs(4);

/// What a worker takes on.
#[derive(Clone, Debug)]
pub struct Config {
    /// How many threads prove. At least one.
    pub threads: usize,
    /// The memory for the jobs that are being proved.
    pub memory_bytes: u64,
    /// The systems that it proves.
    pub systems: Vec<&'static System>,
    /// How long a claim lasts without renewal.
    pub lease: Duration,
    /// How often to try a claim without a ticket.
    pub poll: Option<Duration>,
    /// How long a job may run.
    pub job_timeout: Duration,
    /// The same for a job of a system whose proofs can take hours.
    pub long_job_timeout: Duration,
}

/// One worker.
pub struct Worker {
    jobs: Arc<Jobs>,
    catalog: Arc<Catalog>,
    config: Config,
    slots: slots::Slots,
    long_jobs: long::LongJobs,
    batches: Option<Arc<batches::Batches>>,
    free_memory: memory::Free,
    storing: Semaphore,
    warned_of_storing: LastSeen,
    leases: leases::Leases,
    metrics: metrics::Metrics,
    attempts: TaskTracker,
    /// The drain is over: hand back what is unfinished.
    abandon: CancellationToken,
}

impl Worker {
    /// A worker that has not started, with its metrics at zero.
    pub fn new(
        jobs: Arc<Jobs>,
        catalog: Arc<Catalog>,
        config: Config,
        gpu: Option<(Gpu, GpuJobs)>,
        registry: &Registry,
    ) -> Self {
        let metrics = metrics::Metrics::new(registry, &lanes(&config.systems, gpu.is_some()));
        let batches = gpu.map(|gpu| {
            batches::Batches::new(gpu, metrics::GpuMetrics::new(registry, &metrics)).into()
        });
        Self {
            jobs,
            catalog,
            slots: slots::Slots::new(config.threads, metrics.slots(Lane::CPU, config.threads)),
            long_jobs: long::LongJobs::default(),
            batches,
            free_memory: memory::Free::new(config.memory_bytes),
            storing: Semaphore::new(attempt::STORING_UNITS as usize),
            warned_of_storing: LastSeen::default(),
            leases: leases::Leases::default(),
            metrics,
            config,
            attempts: TaskTracker::new(),
            abandon: CancellationToken::new(),
        }
    }

    /// Works until `stop`. Running jobs then have `drain` to finish, and the rest are handed back.
    pub async fn run(self, stop: CancellationToken, drain: Duration) {
        let worker = Arc::new(self);
        let working = async {
            worker.dispatch(&stop).await;
            worker.idle().await;
        };
        let out_of_time = async {
            stop.cancelled().await;
            sleep(drain).await;
            worker.abandon.cancel();
            sleep(HAND_BACK_TIME).await;
            tracing::warn!("the database did not take back every job; their leases will run out");
        };
        tokio::select! {
            () = working => {}
            () = out_of_time => {}
            () = worker.stay_present() => {}
            () = worker.leases.keep(&worker.jobs, worker.config.lease) => {}
        }
    }

    fn lanes(&self) -> Vec<Lane> {
        lanes(&self.config.systems, self.batches.is_some())
    }
}

/// Where the jobs of these systems wait, for a worker with a GPU or one without.
pub fn lanes(systems: &[&System], has_gpu: bool) -> Vec<Lane> {
    let on_gpu = systems
        .iter()
        .filter(|system| has_gpu && system.has_gpu_path)
        .map(|system| Lane::gpu(system.name));
    systems.iter().map(|system| Lane::cpu(system.name)).chain(on_gpu).collect()
}
