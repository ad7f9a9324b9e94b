//! Puts the service together: a store and a queue, with an API or a worker or both.

mod child;
pub(crate) mod embedded;
pub(crate) mod examiner;
pub(crate) mod gpu;
pub(crate) mod logging;
pub(crate) mod memory;
pub(crate) mod monitor;
pub(crate) mod public_values;
pub(crate) mod signals;
pub(crate) mod tls;
pub(crate) mod traces;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::Stream;
use prometheus::Registry;
use proofmill_api::{Api, Shutdown, Socket};
use proofmill_catalog::{Catalog, Limits, SYSTEMS, System};
use proofmill_jobs::{Directory, Jobs, Keyring, Lane, Migrate, Queue, Store, Upkeep};
use proofmill_workers::{Config, Worker};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;
use zeroize::Zeroizing;

use crate::args::{Servers, Work};
use crate::failure::{Failure, Result};
use crate::files::read_secret_line;

const SEAL_KEY: &str = "PROOFMILL_SEAL_KEY";
/// How long each step of closing may take, once the workers have stopped.
const GRACE: Duration = Duration::from_secs(1);

/// Where jobs are kept.
pub(crate) enum Place<'a> {
    Servers(&'a Servers),
    /// With the file of any seal keys that come before the folder's own.
    Folder(&'a Path, Option<&'a Path>),
    Nowhere,
}

/// What an API and a worker in one process share.
pub(crate) struct Service {
    jobs: Arc<Jobs>,
    catalog: Arc<Catalog>,
    registry: Registry,
    pub(crate) shutdown: Shutdown,
    _polling: Option<AbortOnDropHandle<()>>,
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn lanes() -> Vec<Lane> {
    proofmill_workers::lanes(&SYSTEMS.iter().collect::<Vec<_>>(), true)
}

/// The keys themselves are no flag, because other users of a machine can see a command line.
fn seal_keys(file: Option<&Path>) -> Result<Option<Keyring>> {
    let (text, source) = match (std::env::var_os(SEAL_KEY).filter(|text| !text.is_empty()), file) {
        (None, None) => return Ok(None),
        (Some(text), None) => (Zeroizing::new(text.into_string().unwrap_or_default()), SEAL_KEY),
        (None, Some(file)) => (read_secret_line("seal-key-file", file)?, "--seal-key-file"),
        (Some(_), Some(_)) => {
            return Err(Failure::input(format!("give {SEAL_KEY} or --seal-key-file, not both")));
        }
    };
    Keyring::parse(&text).map(Some).map_err(|why| Failure::from(why).about(source))
}

impl Service {
    pub(crate) async fn open(
        place: Place<'_>,
        migrate: Migrate,
        work: &Work,
        limits: Limits,
    ) -> Result<Self> {
        let (store, queue, keys) = match place {
            Place::Servers(servers) => {
                let (Some(database_url), Some(redis_url)) =
                    (&servers.database.database_url, &servers.redis_url)
                else {
                    return Err(Failure::input("give both --database-url and --redis-url"));
                };
                let redis_tls = tls::of_redis(servers)?;
                let keys = seal_keys(servers.seal_key_file.as_deref())?.ok_or_else(|| {
                    Failure::input(format!(
                        "--database-url needs {SEAL_KEY} or --seal-key-file: 64 hex digits (try \
                         `openssl rand -hex 32`), the same for every process"
                    ))
                })?;
                let store = Store::postgres(database_url, migrate, work.lease).await?;
                (store, Queue::redis(redis_url, redis_tls).await?, keys)
            }
            Place::Folder(folder, key_file) => {
                let given = seal_keys(key_file)?;
                let (store, own) =
                    (Store::sqlite(folder, migrate).await?, Keyring::in_folder(folder)?);
                let keys = match given {
                    Some(given) => given.then(own),
                    None => own,
                };
                (store, Queue::memory(), keys)
            }
            Place::Nowhere => (Store::temporary().await?, Queue::memory(), Keyring::random()?),
        };
        let registry = Registry::new();
        #[cfg(debug_assertions)]
        crate::allocator::export_heap_size(&registry);
        let jobs = Arc::new(Jobs::new(store, queue, keys, &lanes(), &registry));
        let polling = work.poll().map(|period| (jobs.clone(), period));
        let polling =
            polling.map(|(jobs, period)| tokio::spawn(async move { jobs.poll(period).await }));
        Ok(Self {
            jobs,
            _polling: polling.map(AbortOnDropHandle::new),
            catalog: Arc::new(Catalog::new(limits)),
            registry,
            shutdown: Shutdown::default(),
        })
    }

    /// Proves until the service drains. With no threads, only waits for that.
    pub(crate) fn worker(
        &self,
        threads: usize,
        gpu: gpu::Found,
        systems: Vec<&'static System>,
        work: &Work,
        drain: Duration,
    ) -> impl Future<Output = ()> + use<> {
        let config = Config {
            threads,
            memory_bytes: work.memory_bytes(),
            systems,
            lease: work.lease,
            poll: work.poll(),
            job_timeout: work.job_timeout,
            long_job_timeout: work.long_job_timeout,
        };
        let worker =
            Worker::new(self.jobs.clone(), self.catalog.clone(), config, gpu.ok(), &self.registry);
        let stop = self.shutdown.draining.clone();
        async move {
            match threads {
                0 => stop.cancelled().await,
                _ => worker.run(stop, drain).await,
            }
        }
    }

    /// Runs the API and the sweeper beside `worker` until that has drained. Calls that still wait
    /// for a job are then ended, as their callers can ask another replica. The others have `drain`.
    pub(crate) fn api<IO, C, W>(
        &self,
        connections: C,
        config: proofmill_api::Config,
        upkeep: Upkeep,
        worker: W,
        drain: Duration,
    ) -> impl Future<Output = Result<()>> + use<IO, C, W>
    where
        IO: Socket + 'static,
        C: Stream<Item = std::io::Result<IO>> + Send + 'static,
        W: Future<Output = ()> + Send + 'static,
    {
        let (jobs, shutdown) = (self.jobs.clone(), self.shutdown.clone());
        let api =
            Api::new(jobs.clone(), self.catalog.clone(), config, shutdown.clone(), &self.registry);
        async move {
            // If the API fails, the worker stops with it.
            let draining = shutdown.draining.clone().drop_guard();
            let mut serving = tokio::spawn(async move {
                let _draining = draining;
                api.serve(connections).await
            });
            let _sweeper =
                AbortOnDropHandle::new(tokio::spawn(async move { jobs.keep_up(upkeep).await }));
            let working = tokio::spawn(worker);
            shutdown.draining.cancelled().await;
            let drained = Instant::now() + drain;
            working.await?;
            let served = tokio::select! {
                served = &mut serving => served?,
                () = async {
                    sleep(GRACE).await;
                    shutdown.closing.cancel();
                    sleep_until(drained.max(Instant::now() + GRACE)).await;
                } => Ok(()),
            };
            served.map_err(|why| Failure::service(format!("the API stopped: {why}")))
        }
    }

    /// Whether an API key was ever made in this database.
    pub(crate) async fn has_api_keys(&self) -> Result<bool> {
        let directory = self.jobs.directory(&Directory::default()).await?;
        Ok(directory.is_some_and(|directory| directory.has_keys()))
    }

    pub(crate) async fn close(&self) {
        timeout(GRACE, self.jobs.close()).await.ok();
    }
}
