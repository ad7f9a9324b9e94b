//! Joins the API, a worker and their storage into one running service.
//!
//! Fill in a [`Config`] and call [`start`]. The `proofmill` command maps its flags onto that, and a
//! test can run the whole service in its own process. Logging and signals belong to the caller.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

pub mod child;
mod config;
mod error;
mod gpu;
mod listener;
pub mod memory;
mod monitor;
mod presence;
mod traces;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use prometheus::Registry;
use proofmill_api::{Api, Auth, Shutdown};
use proofmill_catalog::Catalog;
use proofmill_jobs::{Bucket, Database, Keyring, Lane, Migrate, Queue, Storage, SweepSettings};
use proofmill_workers::Worker;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::Channel;

pub use self::child::circuit_validator::ValidationLimits;
pub use self::config::{ApiConfig, Config, MonitorAddress, StorageLocation, WorkerConfig};
pub use self::error::Error;
pub use self::traces::Traces;
use crate::child::{circuit_validator, public_values};
use crate::listener::Dialer;
use crate::presence::Presence;

/// How long each step of closing may take, once the worker has stopped.
const GRACE: Duration = Duration::from_secs(1);
/// How much later than the API a worker may find that the database is back.
const RECONNECT_TIME: Duration = Duration::from_secs(2);

/// A running server. Dropping it starts the drain, and does not wait for the end.
pub struct Server {
    /// The address of the API, if it listens on one.
    pub address: Option<SocketAddr>,
    /// The address of `/metrics`, `/healthz` and `/readyz`, if they are served.
    pub monitor_address: Option<SocketAddr>,
    /// The process's name, as `workers list` and the log lines of its jobs give it.
    pub name: String,
    /// Whether callers needed API keys when the server started.
    pub needs_api_keys: bool,
    storage: Storage,
    dialer: Dialer,
    shutdown: Shutdown,
    drain: Duration,
    api: Option<AbortOnDropHandle<Result<(), Error>>>,
    worker: Option<JoinHandle<bool>>,
    reporting: Option<AbortOnDropHandle<()>>,
    /// The database's watcher, the sweeper, the poller and the monitor, which end when this is dropped.
    background: JoinSet<()>,
}

/// Opens the storage and the ports, and starts all that `config` asks for.
///
/// Every step that can fail comes before the first job is claimed or the first call is answered.
pub async fn start(config: Config) -> Result<Server, Error> {
    let Config { api, worker, lease, poll, drain, catalog_limits, registry, .. } = config;
    let (tcp, address) = match api.as_ref().and_then(|api| api.listen) {
        Some(address) => Some(listener::bind(address, "--listen").await?).unzip(),
        None => (None, None),
    };
    let (connections, dialer) = listener::accept(tcp);
    let gpu = gpu::find(worker.as_ref().and_then(|worker| worker.gpu_jobs), catalog_limits)
        .map_err(Error::Gpu)?;
    let mut presence = Presence::new();
    let is_a_visitor = matches!(config.storage, StorageLocation::DatabaseOnly { .. });
    let storage = open_storage(
        &presence.name,
        config.storage,
        config.bucket,
        config.migrate,
        lease,
        &registry,
    )
    .await?;
    if !is_a_visitor {
        storage.objects.check_at_start().await?;
    }
    let needs_api_keys = match &api {
        Some(api) => check_api_keys(api, &storage).await?,
        None => false,
    };
    let (monitor, monitor_address) = match config.monitor {
        Some(address) => Some(monitor::bind(address, api.is_some()).await?).unzip(),
        None => (None, None),
    };

    let catalog = Arc::new(Catalog::new(catalog_limits));
    let (shutdown, mut background) = (Shutdown::default(), JoinSet::new());
    let has_api = api.is_some();
    let database = storage.database.clone();
    background.spawn(async move { database.watch().await });
    let (objects, for_objects) = (storage.objects.clone(), registry.clone());
    background.spawn(async move { objects.watch(&for_objects).await });

    let api = api.map(|api| {
        let sweep = SweepSettings {
            queue_timeout: api.queue_timeout,
            oversize_timeout: api.oversize_timeout,
            retention: api.retention,
            grace: lease / 2 + RECONNECT_TIME,
        };
        let Storage { sweeper, verifications, .. } = storage.clone();
        if !is_a_visitor {
            background.spawn(async move { sweeper.run(sweep).await });
        }
        background.spawn(async move { verifications.keep_writing().await });
        presence.add_api(&api);

        let config = api_config(api, catalog_limits, &gpu);
        let api = Api::new(&storage, catalog.clone(), config, shutdown.clone(), &registry);
        // If the API fails, the worker stops with it.
        let drain_on_exit = shutdown.draining.clone().drop_guard();
        AbortOnDropHandle::new(tokio::spawn(async move {
            let _drain_on_exit = drain_on_exit;
            api.serve(connections).await.map_err(Error::Api)
        }))
    });

    let worker = worker.map(|worker| {
        gpu::log(&gpu);
        let config = proofmill_workers::Config {
            threads: worker.threads,
            memory_bytes: worker.memory_bytes,
            systems: worker.systems,
            lease,
            poll,
            job_timeout: worker.job_timeout,
            long_job_timeout: worker.long_job_timeout,
            patience: worker.patience,
            disk_cache: worker.disk_cache,
            key_wait: worker.key_wait,
        };
        let worker = Worker::new(&storage, catalog, config, gpu.ok(), &registry);
        presence.add_worker(worker.report());
        let (draining, drain_on_exit) =
            (shutdown.draining.clone(), shutdown.draining.clone().drop_guard());
        tokio::spawn(async move {
            let _drain_on_exit = drain_on_exit;
            worker.run(draining, drain).await
        })
    });

    let (name, mut reporting) = (presence.name.clone(), None);
    if presence.has_a_role() {
        timeout(GRACE, presence.report(&storage, false)).await.ok();
        let keep_reporting = presence.keep_reporting(storage.clone(), shutdown.draining.clone());
        reporting = Some(AbortOnDropHandle::new(tokio::spawn(keep_reporting)));
    }

    if let Some(period) = poll {
        let sweeper = storage.sweeper.clone();
        background.spawn(async move { sweeper.poll_watched_jobs(period).await });
    }
    if let Some(listener) = monitor {
        let (storage, draining) = (storage.clone(), shutdown.draining.clone());
        background.spawn(monitor::Monitor { storage, registry, draining, has_api }.serve(listener));
    }
    Ok(Server {
        address,
        monitor_address,
        name,
        needs_api_keys,
        storage,
        dialer,
        shutdown,
        drain,
        api,
        worker,
        reporting,
        background,
    })
}

impl Server {
    /// A channel to the API that goes through memory, and so needs no port. It does not speak TLS.
    pub fn channel(&self) -> Channel {
        self.dialer.channel()
    }

    /// Cancelling this token makes the server drain: it takes no new call and claims no new job.
    pub fn drain_token(&self) -> CancellationToken {
        self.shutdown.draining.clone()
    }

    /// Waits until the server has drained, and closes its storage.
    ///
    /// Once the worker has stopped, the calls that still wait for a job are ended, because their
    /// callers can ask another replica. Other calls have until the end of [`Config::drain`].
    pub async fn wait(mut self) -> Result<(), Error> {
        self.shutdown.draining.cancelled().await;
        let end_of_drain = Instant::now() + self.drain;
        let worked = match self.worker.take() {
            Some(worker) => worker.await,
            None => Ok(true),
        };
        let out_of_time = async {
            sleep(GRACE).await;
            self.shutdown.closing.cancel();
            sleep_until(end_of_drain.max(Instant::now() + GRACE)).await;
        };
        let served = match self.api.take() {
            Some(api) => tokio::select! {
                served = api => served,
                () = out_of_time => Ok(Ok(())),
            },
            None => Ok(Ok(())),
        };
        // A worker that still holds jobs stays listed, so that the operator sees it vanish.
        let leaves = self.reporting.take().is_some() && matches!(worked, Ok(true));
        let close = async {
            self.storage.verifications.flush().await;
            self.background.abort_all();
            if leaves {
                self.storage.processes.leave(&self.name).await.ok();
            }
            self.storage.close().await;
        };
        timeout(GRACE, close).await.ok();
        worked?;
        served?
    }

    /// Drains now, and at once ends the calls that wait for a job.
    pub async fn stop(self) -> Result<(), Error> {
        self.shutdown.draining.cancel();
        self.shutdown.closing.cancel();
        self.wait().await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shutdown.draining.cancel();
    }
}

/// How many threads this process can run at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Every lane that this build can fill.
fn all_lanes() -> Vec<Lane> {
    proofmill_workers::lanes(Catalog::standard().systems(), true)
}

async fn open_storage(
    name: &str,
    location: StorageLocation,
    bucket: Option<Bucket>,
    migrate: Migrate,
    lease: Duration,
    registry: &Registry,
) -> Result<Storage, Error> {
    let (database, queue, keys) = match location {
        StorageLocation::Servers { database_url, redis_url, redis_tls, seal_keys } => {
            let database = Database::postgres(&database_url, migrate, lease).await?;
            (database, Queue::redis(&redis_url, redis_tls).await?, seal_keys)
        }
        StorageLocation::DatabaseOnly { database_url } => (
            Database::postgres(&database_url, migrate, lease).await?,
            Queue::memory(),
            Keyring::empty(),
        ),
        StorageLocation::Folder { path, seal_keys } => {
            let database = Database::sqlite(&path, migrate).await?;
            let keys = Keyring::of_folder(&path, &database, seal_keys).await?;
            (database, Queue::memory(), keys)
        }
        StorageLocation::Temporary => {
            (Database::temporary().await?, Queue::memory(), Keyring::random()?)
        }
    };
    Ok(Storage::new(name, database, bucket, queue, keys, &all_lanes(), registry))
}

/// Returns whether callers need API keys now.
async fn check_api_keys(api: &ApiConfig, storage: &Storage) -> Result<bool, Error> {
    let has_keys = storage.tenants.has_keys().await?;
    if api.must_have_api_keys && !has_keys {
        return Err(Error::NoApiKeys);
    }
    Ok(api.auth == Auth::Keys || (api.auth == Auth::Auto && has_keys))
}

fn api_config(
    api: ApiConfig,
    catalog_limits: proofmill_catalog::Limits,
    gpu: &gpu::GpuOrReason,
) -> proofmill_api::Config {
    let (circuit_validator, public_values_runner) = match api.isolation {
        Some(limits) => {
            (circuit_validator::in_a_child(limits), public_values::in_a_child(catalog_limits))
        }
        None => (
            circuit_validator::in_this_process(catalog_limits),
            public_values::in_this_process(catalog_limits),
        ),
    };
    proofmill_api::Config {
        limits: api.limits,
        auth: api.auth,
        tls: api.tls,
        web_access: api.web_access,
        circuit_validator,
        public_values_runner,
        no_gpu: gpu.as_ref().err().filter(|_| api.refuses_gpu_jobs_without_gpu).cloned(),
    }
}
