//! What a server is to run. Wherever a limit is an `Option`, `None` means no limit.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use prometheus::Registry;
use proofmill_api::{Auth, ServerTls, WebAccess};
use proofmill_catalog::{Catalog, System};
use proofmill_jobs::{Bucket, CertificateSource, Keyring, Migrate, Quota, TenantBytes};
use proofmill_workers::{DiskCache, GpuJobs};

use crate::{ValidationLimits, cores, memory};

/// The settings of one server. The default runs an API and a worker that open no port and keep nothing.
pub struct Config {
    /// Where jobs are kept.
    pub storage: StorageLocation,
    /// Where large files are kept. With `None`, they are in the database.
    pub bucket: Option<Bucket>,
    /// What to do if the database's schema is old.
    pub migrate: Migrate,
    /// How long a worker may be silent before its jobs go to another.
    pub lease: Duration,
    /// How often to ask the database for what the queue may have lost. `None` never does.
    pub poll: Option<Duration>,
    /// How long running jobs and calls have to finish once the server drains.
    pub drain: Duration,
    /// The limits on proofs, on wasm and on the cache of circuits.
    pub catalog_limits: proofmill_catalog::Limits,
    /// `None` for a process that only proves.
    pub api: Option<ApiConfig>,
    /// `None` for a process that proves nothing.
    pub worker: Option<WorkerConfig>,
    /// Where to serve `/metrics`, `/healthz` and `/readyz`. `None` does not serve them.
    pub monitor: Option<MonitorAddress>,
    /// Where the server's metrics go.
    pub registry: Registry,
}

/// Where jobs are kept.
pub enum StorageLocation {
    /// PostgreSQL and Redis, which many processes can share.
    Servers {
        /// PostgreSQL's URL.
        database_url: String,
        /// Redis's URL.
        redis_url: String,
        /// The certificates for Redis.
        redis_tls: CertificateSource,
        /// The keys that seal witnesses.
        seal_keys: Keyring,
    },
    /// A running service's PostgreSQL, for an operator's command. This process has no Redis and no seal key, and leaves
    /// sweeping to the service's own replicas.
    DatabaseOnly {
        /// PostgreSQL's URL.
        database_url: String,
    },
    /// SQLite in a folder, with a queue in memory.
    Folder {
        /// The folder. It is created if it does not exist.
        path: PathBuf,
        /// Keys to use before the folder's own seal key.
        seal_keys: Option<Keyring>,
    },
    /// A database that is gone when the server stops.
    Temporary,
}

/// How a server takes calls.
pub struct ApiConfig {
    /// The address for gRPC and HTTP. With `None`, only [`Server::channel`](crate::Server::channel) reaches the API.
    pub listen: Option<SocketAddr>,
    /// `None` serves without TLS.
    pub tls: Option<ServerTls>,
    /// The web pages and host names that may use the HTTP API.
    pub web_access: WebAccess,
    /// Whether callers need API keys.
    pub auth: Auth,
    /// Whether to refuse to start if the database has no API key.
    pub must_have_api_keys: bool,
    /// What callers may ask for.
    pub limits: proofmill_api::Limits,
    /// If given, uploaded circuits and their wasm run in child processes, under these limits. The
    /// running program must then have the commands that [`child`](crate::child) describes.
    pub isolation: Option<ValidationLimits>,
    /// Whether to refuse at once a job that asks for a GPU, if this server's worker has none.
    pub refuses_gpu_jobs_without_gpu: bool,
    /// How long a job may wait for a worker.
    pub queue_timeout: Option<Duration>,
    /// How long a job that is too large for every worker may wait for a larger one.
    pub oversize_timeout: Duration,
    /// How long a job is kept after it ends.
    pub retention: Option<Duration>,
}

/// How a server proves.
pub struct WorkerConfig {
    /// How many threads prove. At least one.
    pub threads: usize,
    /// Which jobs go to a GPU. `None` does not look for one.
    pub gpu_jobs: Option<GpuJobs>,
    /// The systems whose jobs the worker claims.
    pub systems: Vec<System>,
    /// The memory for the jobs that are being proved.
    pub memory_bytes: u64,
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

/// Where to serve metrics and health.
#[derive(Clone, Copy, Debug)]
pub enum MonitorAddress {
    /// This address, or the server does not start.
    Exactly(SocketAddr),
    /// The first free port of 127.0.0.1: from 9464 with an API, and from 9465 without.
    FirstFreePort,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            storage: StorageLocation::Temporary,
            bucket: None,
            migrate: Migrate::Apply,
            lease: Duration::from_secs(30),
            poll: Some(Duration::from_secs(1)),
            drain: Duration::ZERO,
            catalog_limits: proofmill_catalog::Limits::default(),
            api: Some(ApiConfig::default()),
            worker: Some(WorkerConfig::default()),
            monitor: None,
            registry: Registry::new(),
        }
    }
}

impl Default for ApiConfig {
    fn default() -> Self {
        Self {
            listen: None,
            tls: None,
            web_access: WebAccess::default(),
            auth: Auth::Auto,
            must_have_api_keys: false,
            limits: proofmill_api::Limits {
                request_bytes: 272 << 20,
                circuit_bytes: 17 << 30,
                batch_items: 10_000,
                quota: Quota {
                    queued_jobs: 100_000,
                    tenant_bytes: TenantBytes::Share,
                    stored_bytes: 40 << 30,
                },
                request_rate: None,
                calls: None,
                connections: None,
                bytes_in_flight: None,
                idle_timeout: None,
                connection_age: None,
            },
            isolation: None,
            refuses_gpu_jobs_without_gpu: false,
            queue_timeout: None,
            oversize_timeout: Duration::ZERO,
            retention: None,
        }
    }
}

impl Default for WorkerConfig {
    fn default() -> Self {
        Self {
            threads: cores(),
            gpu_jobs: None,
            systems: Catalog::standard().systems().to_vec(),
            memory_bytes: memory::available_bytes() / 2,
            job_timeout: Duration::from_secs(3600),
            long_job_timeout: Duration::from_secs(24 * 3600),
            patience: Duration::from_secs(5),
            disk_cache: None,
            key_wait: Duration::ZERO,
        }
    }
}
