//! The commands that run the service, and their settings.

use std::net::SocketAddr;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, Parser, ValueEnum, value_parser};
use proofmill_core::Sandbox;
use proofmill_jobs::Quota;

use crate::failure::Result;
use crate::service::memory::available_bytes;

/// Long enough to mean "never", and short enough for every clock and database to add.
pub(crate) const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

#[derive(Args)]
pub(crate) struct Serve {
    /// The address for gRPC
    #[arg(long, value_name = "ADDR", env = "PROOFMILL_LISTEN", default_value = "127.0.0.1:50051", value_parser = address)]
    pub(crate) listen: SocketAddr,
    /// How callers are told apart. Listening beyond loopback needs this to be given
    #[arg(long, env = "PROOFMILL_AUTH")]
    pub(crate) auth: Option<Auth>,
    /// Threads that prove in this process; 0 makes an API replica [default: one a core]
    #[arg(long, value_name = "N", env = "PROOFMILL_WORKERS", value_parser = value_parser!(u16).range(..=256))]
    pub(crate) workers: Option<u16>,
    /// PostgreSQL. It needs PROOFMILL_SEAL_KEY [default: SQLite, in --data-dir or ./proofmill-data]
    #[arg(long, value_name = "URL", env = "PROOFMILL_DATABASE_URL", hide_env_values = true)]
    pub(crate) database_url: Option<String>,
    /// Redis, which goes with --database-url
    #[arg(long, value_name = "URL", env = "PROOFMILL_REDIS_URL", hide_env_values = true)]
    pub(crate) redis_url: Option<String>,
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
    pub(crate) settings: Settings,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Auth {
    /// They are not: whoever can connect can read and change every job
    None,
}

#[derive(Args)]
pub(crate) struct Worker {
    /// PostgreSQL. It needs PROOFMILL_SEAL_KEY
    #[arg(long, value_name = "URL", env = "PROOFMILL_DATABASE_URL", hide_env_values = true)]
    pub(crate) database_url: String,
    /// Redis
    #[arg(long, value_name = "URL", env = "PROOFMILL_REDIS_URL", hide_env_values = true)]
    pub(crate) redis_url: String,
    /// Threads that prove [default: one a core]
    #[arg(long, value_name = "N", env = "PROOFMILL_THREADS", value_parser = value_parser!(u16).range(1..=256))]
    pub(crate) threads: Option<u16>,
    /// The proof systems to take, separated by commas [default: all]
    #[arg(long, value_name = "LIST", env = "PROOFMILL_SYSTEMS", value_delimiter = ',')]
    pub(crate) systems: Vec<String>,
    #[command(flatten)]
    pub(crate) process: Process,
    #[command(flatten)]
    pub(crate) work: Work,
}

#[derive(Args)]
pub(crate) struct Migrate {
    /// PostgreSQL
    #[arg(long, value_name = "URL", env = "PROOFMILL_DATABASE_URL", hide_env_values = true)]
    pub(crate) database_url: String,
}

/// What any long-running process has.
#[derive(Args)]
pub(crate) struct Process {
    /// The address for /metrics, /healthz and /readyz [default: the first free port of 127.0.0.1,
    /// from 9464 for serve and from 9465 for a worker]
    #[arg(long, value_name = "ADDR", env = "PROOFMILL_METRICS_LISTEN", value_parser = address)]
    pub(crate) metrics_listen: Option<SocketAddr>,
    /// How long running jobs and calls have to finish after SIGTERM. Jobs are then handed back
    #[arg(long, value_name = "SECONDS", env = "PROOFMILL_DRAIN", default_value = "20", value_parser = seconds)]
    pub(crate) drain: Duration,
    /// error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", env = "PROOFMILL_LOG_LEVEL", default_value = "info")]
    pub(crate) log_level: tracing::Level,
    /// How logs are written [default: text on a terminal, and json elsewhere]
    #[arg(long, value_name = "FORMAT", env = "PROOFMILL_LOG_FORMAT")]
    pub(crate) log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// How jobs are claimed and proved.
#[derive(Args)]
pub(crate) struct Work {
    /// How long a worker may be silent before its jobs go to another
    #[arg(long, value_name = "SECONDS", env = "PROOFMILL_LEASE", default_value = "30", value_parser = lease)]
    pub(crate) lease: Duration,
    /// How often to ask the database for what the queue may have lost; 0 never does
    #[arg(long, value_name = "SECONDS", env = "PROOFMILL_POLL", default_value = "1", value_parser = seconds)]
    poll: Duration,
    /// How long a job may run
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_JOB_TIMEOUT", default_value = "1h", value_parser = positive_seconds)]
    pub(crate) job_timeout: Duration,
    /// Memory for the jobs that are being proved, each counted with its key [default: half of the
    /// machine's or the container's]
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MEMORY_BYTES", value_parser = size)]
    memory_bytes: Option<u64>,
    /// Memory to keep circuits, keys and their tables warm [default: a quarter of the same]
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_CACHE_BYTES", value_parser = size)]
    cache_bytes: Option<u64>,
    /// How much of that the tables of one key may take; 0 builds none
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_TABLE_BYTES", default_value = "512MiB", value_parser = size)]
    table_bytes: u64,
    /// How long a circuit's wasm may take to compute one witness
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_WASM_TIMEOUT", default_value = "60", value_parser = positive_seconds)]
    wasm_timeout: Duration,
    /// The most memory that it may have
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_WASM_MEMORY_BYTES", default_value = "2GiB", value_parser = size)]
    wasm_memory_bytes: u64,
}

impl Work {
    pub(crate) fn memory_bytes(&self) -> u64 {
        self.memory_bytes.unwrap_or_else(|| available_bytes() / 2)
    }

    /// With the default limits on proofs, which only an API applies.
    pub(crate) fn catalog_limits(&self) -> proofmill_catalog::Limits {
        proofmill_catalog::Limits {
            cache_bytes: self.cache_bytes.unwrap_or_else(|| available_bytes() / 4),
            table_bytes: self.table_bytes,
            sandbox: Sandbox { time: self.wasm_timeout, memory_bytes: self.wasm_memory_bytes },
            ..Default::default()
        }
    }

    pub(crate) fn poll(&self) -> Option<Duration> {
        Some(self.poll).filter(|period| !period.is_zero())
    }
}

/// What the service accepts.
#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct Limits {
    /// The size of one proof, as estimated at submission
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_PROOF_BYTES", default_value = "256MiB", value_parser = size)]
    max_proof_bytes: u64,
    /// The size of one request
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_REQUEST_BYTES", default_value = "272MiB", value_parser = size)]
    pub(crate) max_request_bytes: u64,
    /// The size of a circuit's files
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_CIRCUIT_BYTES", default_value = "4GiB", value_parser = size)]
    max_circuit_bytes: u64,
    /// All stored circuits and proofs, with those of the accepted jobs
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_STORED_BYTES", default_value = "20GiB", value_parser = size)]
    max_stored_bytes: u64,
    /// Items in a batch
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_BATCH", default_value_t = 10_000)]
    max_batch: usize,
    /// Queued jobs
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_QUEUED_JOBS", default_value_t = 100_000)]
    max_queued_jobs: u64,
    /// ZKBoo repetitions in one proof
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_REPETITIONS", default_value_t = 5000)]
    max_repetitions: u32,
}

/// The settings of `serve` that a command's own service has too.
#[derive(Parser)]
pub(crate) struct Settings {
    #[command(flatten)]
    pub(crate) work: Work,
    #[command(flatten)]
    pub(crate) limits: Limits,
}

impl Settings {
    pub(crate) fn from_environment() -> Result<Self> {
        Self::try_parse_from(["proofmill"]).map_err(super::one_line)
    }

    pub(crate) fn catalog_limits(&self) -> proofmill_catalog::Limits {
        proofmill_catalog::Limits {
            proof_bytes: self.limits.max_proof_bytes,
            repetitions: self.limits.max_repetitions,
            ..self.work.catalog_limits()
        }
    }

    pub(crate) fn api_limits(&self) -> proofmill_api::Limits {
        let limits = &self.limits;
        proofmill_api::Limits {
            request_bytes: limits.max_request_bytes.try_into().unwrap_or(usize::MAX),
            circuit_bytes: limits.max_circuit_bytes,
            batch_items: limits.max_batch,
            quota: Quota {
                queued_jobs: limits.max_queued_jobs,
                stored_bytes: limits.max_stored_bytes,
            },
        }
    }
}

/// A number of seconds, or a duration such as `90m`.
fn seconds(text: &str) -> Result<Duration, String> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    duration
        .map(|time| time.min(CENTURY))
        .ok_or_else(|| "give seconds, or a duration such as 90m or 7d".into())
}

pub(super) fn positive_seconds(text: &str) -> Result<Duration, String> {
    Some(seconds(text)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "it must be more than 0".into())
}

fn lease(text: &str) -> Result<Duration, String> {
    Some(seconds(text)?)
        .filter(|time| time.as_secs() >= 1)
        .ok_or_else(|| "it must be at least 1 second".into())
}

fn size(text: &str) -> Result<u64, String> {
    let bytes = parse_size::parse_size(text).map_err(|_| "give bytes, or a size such as 256MiB")?;
    Ok(bytes.min(i64::MAX as u64))
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let mut found = std::net::ToSocketAddrs::to_socket_addrs(text).into_iter().flatten();
    found.next().ok_or_else(|| "give HOST:PORT, such as 127.0.0.1:50051".into())
}
