//! The arguments of the commands that run the service.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum, value_parser};
use proofmill_jobs::Bucket;
use proofmill_server::{WorkerConfig, cores};
use proofmill_workers::GpuJobs;

use super::values::{
    address, at_least_64_mib, at_least_a_second, host_name, origin, positive_seconds, seconds, size,
};
use super::{CallerLimits, Device, Servers, Settings};
use proofmill_server::memory::available_bytes;

#[derive(Args)]
pub(crate) struct Serve {
    /// The address to listen on for gRPC and HTTP
    #[arg(long, value_name = "ADDR", env = "PROOFMILL_LISTEN", default_value = "127.0.0.1:50051", value_parser = address)]
    pub(crate) listen: SocketAddr,
    /// Whether callers need API keys [default: auto. To listen beyond loopback while the database
    /// has no keys, you must give this flag]
    #[arg(long, env = "PROOFMILL_AUTH")]
    pub(crate) auth: Option<Auth>,
    /// Listen beyond loopback without TLS. Use this only behind a proxy that adds TLS, or on a
    /// private network
    #[arg(long, env = "PROOFMILL_PLAINTEXT", value_parser = BoolishValueParser::new())]
    pub(crate) plaintext: bool,
    /// Let web pages from these origins call the HTTP API, such as https://app.example.com.
    /// Separate them by commas [default: none]
    #[arg(long, value_name = "ORIGIN", env = "PROOFMILL_ALLOW_ORIGIN", value_delimiter = ',', value_parser = origin)]
    pub(crate) allow_origin: Vec<http::HeaderValue>,
    /// Without API keys or TLS, the HTTP API answers only to localhost, to IP addresses and to these
    /// names. Separate them by commas
    #[arg(long, value_name = "NAME", env = "PROOFMILL_ALLOW_HOST", value_delimiter = ',', value_parser = host_name)]
    pub(crate) allow_host: Vec<String>,
    /// The number of proving threads in this process; 0 serves only the API [default: one per core]
    #[arg(long, value_name = "N", env = "PROOFMILL_WORKERS", value_parser = value_parser!(u16).range(..=256))]
    pub(crate) workers: Option<u16>,

    /// Ask each client for a certificate signed by this certificate authority, in PEM
    #[arg(long, value_name = "FILE", env = "PROOFMILL_TLS_CLIENT_CA")]
    pub(crate) tls_client_ca: Option<PathBuf>,
    /// Do not migrate the database at start
    #[arg(long, env = "PROOFMILL_NO_MIGRATE", value_parser = BoolishValueParser::new())]
    pub(crate) no_migrate: bool,
    /// How long a job is kept after it ends
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_RETENTION", default_value = "7d", value_parser = positive_seconds)]
    pub(crate) retention: Duration,
    /// How long a job may wait for a worker
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_QUEUE_TIMEOUT", default_value = "24h", value_parser = positive_seconds)]
    pub(crate) queue_timeout: Duration,
    /// How long a job that is too large for every worker may wait for a larger one
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_OVERSIZE_TIMEOUT", default_value = "10", value_parser = seconds)]
    pub(crate) oversize_timeout: Duration,
    #[command(flatten)]
    pub(crate) process: Process,
    #[command(flatten)]
    pub(crate) servers: Servers,
    #[command(flatten)]
    pub(crate) settings: Settings,
    #[command(flatten)]
    pub(crate) callers: CallerLimits,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Auth {
    /// Every caller needs a key from `proofmill keys`
    Keys,
    /// Every caller needs a key once the first key has been made
    Auto,
    /// Nobody needs a key: whoever can connect can read and change every job of the tenant `default`
    None,
}

impl From<Auth> for proofmill_api::Auth {
    fn from(auth: Auth) -> Self {
        match auth {
            Auth::Keys => Self::Keys,
            Auth::Auto => Self::Auto,
            Auth::None => Self::None,
        }
    }
}

#[derive(Args)]
pub(crate) struct Worker {
    /// The number of proving threads [default: one per core]
    #[arg(long, value_name = "N", env = "PROOFMILL_THREADS", value_parser = value_parser!(u16).range(1..=256))]
    pub(crate) threads: Option<u16>,
    /// The proof systems whose jobs this worker takes, separated by commas [default: all, or with
    /// --device gpu the systems that have a GPU path]
    #[arg(long, value_name = "LIST", env = "PROOFMILL_SYSTEMS", value_delimiter = ',')]
    pub(crate) systems: Vec<String>,
    #[command(flatten)]
    pub(crate) process: Process,
    #[command(flatten)]
    pub(crate) work: Work,
    #[command(flatten)]
    pub(crate) servers: Servers,
}

#[derive(Args)]
pub(crate) struct ValidationFlags {
    pub(crate) memory_bytes: u64,
    #[arg(value_parser = seconds)]
    pub(crate) time: Duration,
    pub(crate) wasm_memory_bytes: u64,
}

#[derive(Args)]
pub(crate) struct WasmLimits {
    #[arg(value_parser = seconds)]
    pub(crate) time: Duration,
    pub(crate) memory_bytes: u64,
}

/// The settings that `serve` and `worker` share as long-running processes.
#[derive(Args)]
pub(crate) struct Process {
    /// The address for /metrics, /healthz and /readyz [default: the first free port of 127.0.0.1,
    /// from 9464 for serve and from 9465 for a worker]
    #[arg(long, value_name = "ADDR", env = "PROOFMILL_METRICS_LISTEN", value_parser = address)]
    pub(crate) metrics_listen: Option<SocketAddr>,
    /// How long running jobs and calls have to finish after SIGTERM. Unfinished jobs then return to
    /// the queue
    #[arg(long, value_name = "SECONDS", env = "PROOFMILL_DRAIN", default_value = "20", value_parser = seconds)]
    pub(crate) drain: Duration,
    /// Where this process keeps copies of proving keys, and compiled wasm [default: cache in the data
    /// folder, or with PostgreSQL ~/.cache/proofmill]
    #[arg(long, value_name = "DIR", env = "PROOFMILL_DISK_CACHE_DIR")]
    pub(crate) disk_cache_dir: Option<PathBuf>,
    /// The maximum size of that disk cache; 0 keeps nothing on disk
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_DISK_CACHE_BYTES", default_value = "32GiB", value_parser = size)]
    pub(crate) disk_cache_bytes: u64,
    /// How long a job may wait for a worker that has its key on disk, for each GiB of the key; 0 takes
    /// jobs strictly in order
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_KEY_WAIT", default_value = "10", value_parser = seconds)]
    pub(crate) key_wait: Duration,
    /// The log level: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", env = "PROOFMILL_LOG_LEVEL", default_value = "info")]
    pub(crate) log_level: tracing::Level,
    /// How logs are written [default: text on a terminal, and json elsewhere]
    #[arg(long, value_name = "FORMAT", env = "PROOFMILL_LOG_FORMAT")]
    pub(crate) log_format: Option<LogFormat>,
    /// Send traces to this OTLP collector, over gRPC [default: OTEL_EXPORTER_OTLP_ENDPOINT, or none]
    #[arg(long, value_name = "URL", env = "PROOFMILL_OTLP_ENDPOINT", hide_env_values = true)]
    pub(crate) otlp_endpoint: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// How jobs are claimed and proved, and where their large files are.
#[derive(Args)]
pub(crate) struct Work {
    /// The device for jobs that do not name one. With auto or gpu, the worker also takes jobs that
    /// ask for a GPU
    #[arg(long, env = "PROOFMILL_DEVICE", default_value = "auto")]
    pub(crate) device: Device,
    /// Keep keys, proofs and witnesses of over 1 MiB in an object store: s3://BUCKET/PREFIX or file://DIR. S3's endpoint,
    /// region and key come from the AWS_ variables [default: in the database]
    #[arg(long, value_name = "URL", env = "PROOFMILL_BLOB_URL", hide_env_values = true)]
    blob_url: Option<String>,
    /// Without AWS_ACCESS_KEY_ID, ask the machine's or the pod's cloud for a key to S3
    #[arg(long, env = "PROOFMILL_BLOB_CLOUD_IDENTITY", value_parser = BoolishValueParser::new())]
    blob_cloud_identity: bool,
    /// How long a worker may be silent before its jobs go to another worker
    #[arg(long, value_name = "SECONDS", env = "PROOFMILL_LEASE", default_value = "30", value_parser = at_least_a_second)]
    pub(crate) lease: Duration,
    /// How often to poll the database for anything that the queue may have lost; 0 turns polling
    /// off
    #[arg(long, value_name = "SECONDS", env = "PROOFMILL_POLL", default_value = "1", value_parser = seconds)]
    poll: Duration,
    /// How long a job may run
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_JOB_TIMEOUT", default_value = "1h", value_parser = positive_seconds)]
    pub(crate) job_timeout: Duration,
    /// How long a job of the recursive system may run
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_LONG_JOB_TIMEOUT", default_value = "24h", value_parser = positive_seconds)]
    pub(crate) long_job_timeout: Duration,
    /// How long running jobs may keep a queued job waiting, before the worker lends it a slot or makes
    /// room for it in memory
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_PATIENCE", default_value = "5", value_parser = positive_seconds)]
    patience: Duration,
    /// Memory for the jobs that are being proved, counting each job's key [default: half of the
    /// machine's or the container's memory]
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MEMORY_BYTES", value_parser = size)]
    memory_bytes: Option<u64>,
    /// Memory for caching circuits, keys and their tables [default: a quarter of the machine's or
    /// the container's memory]
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_CACHE_BYTES", value_parser = size)]
    cache_bytes: Option<u64>,
    /// How much of the cache the tables of one key may take; 0 builds no tables
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_TABLE_BYTES", default_value = "512MiB", value_parser = size)]
    table_bytes: u64,
    /// The memory that Groth16 may take on a GPU, with the keys that stay there [default: 8GiB on a
    /// discrete card, and 1GiB on any other adapter]
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_GPU_MEMORY_BYTES", value_parser = at_least_64_mib)]
    gpu_memory_bytes: Option<u64>,
    /// How long a circuit's wasm may take to compute one witness
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_WASM_TIMEOUT", default_value = "15m", value_parser = positive_seconds)]
    wasm_timeout: Duration,
    /// The maximum memory that a circuit's wasm may use
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_WASM_MEMORY_BYTES", default_value = "4GiB", value_parser = size)]
    pub(crate) wasm_memory_bytes: u64,
}

impl Device {
    /// Which jobs a worker with this setting sends to a GPU.
    pub(crate) fn gpu_jobs(self) -> Option<GpuJobs> {
        match self {
            Self::Cpu => None,
            Self::Auto => Some(GpuJobs::Quicker),
            Self::Gpu => Some(GpuJobs::All),
        }
    }
}

impl Work {
    /// Returns the configuration of a worker for all systems. The default is one thread per core.
    pub(crate) fn worker(&self, threads: Option<u16>) -> WorkerConfig {
        WorkerConfig {
            threads: threads.map_or_else(cores, usize::from),
            gpu_jobs: self.device.gpu_jobs(),
            memory_bytes: self.memory_bytes.unwrap_or_else(|| available_bytes() / 2),
            job_timeout: self.job_timeout,
            long_job_timeout: self.long_job_timeout,
            patience: self.patience,
            ..WorkerConfig::default()
        }
    }

    /// Returns the catalog's limits. The limits on proofs keep their defaults, because only the API
    /// applies those limits.
    pub(crate) fn catalog_limits(&self) -> proofmill_catalog::Limits {
        proofmill_catalog::Limits {
            cache_bytes: self.cache_bytes.unwrap_or_else(|| available_bytes() / 4),
            table_bytes: self.table_bytes,
            gpu_memory_bytes: self.gpu_memory_bytes,
            wasm_time: self.wasm_timeout,
            wasm_memory_bytes: self.wasm_memory_bytes,
            ..Default::default()
        }
    }

    pub(crate) fn bucket(&self) -> proofmill_jobs::Result<Option<Bucket>> {
        let url = self.blob_url.as_deref().filter(|url| !url.is_empty());
        url.map(|url| Bucket::open(url, self.blob_cloud_identity)).transpose()
    }

    pub(crate) fn poll(&self) -> Option<Duration> {
        Some(self.poll).filter(|period| !period.is_zero())
    }
}
