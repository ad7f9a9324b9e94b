//! The flags that limit what the service accepts.

use std::time::Duration;

use clap::{Args, Parser, value_parser};
use proofmill_jobs::{Quota, TenantBytes};
use proofmill_server::ValidationLimits;

use super::Work;
use super::values::{MIN_IN_FLIGHT, at_least_64_mib, positive_seconds, size};
use crate::failure::Result;
use proofmill_server::memory::available_bytes;

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct Limits {
    /// The maximum size of one proof, as estimated when its job is submitted
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_PROOF_BYTES", default_value = "256MiB", value_parser = size)]
    max_proof_bytes: u64,
    /// The maximum size of one request
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_REQUEST_BYTES", default_value = "272MiB", value_parser = size)]
    pub(crate) max_request_bytes: u64,
    /// The maximum size of one circuit's files
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_CIRCUIT_BYTES", default_value = "17GiB", value_parser = size)]
    pub(crate) max_circuit_bytes: u64,
    /// The maximum size of all stored circuits, jobs and proofs, including the space reserved for
    /// accepted jobs
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_STORED_BYTES", default_value = "40GiB", value_parser = size)]
    max_stored_bytes: u64,
    /// The maximum number of items in a batch
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_BATCH", default_value_t = 10_000)]
    max_batch: usize,
    /// The maximum number of queued jobs, for each tenant with no such limit of its own
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_QUEUED_JOBS", default_value_t = 100_000)]
    max_queued_jobs: u64,
    /// The maximum number of ZKBoo repetitions in one proof
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_REPETITIONS", default_value_t = 5000)]
    max_repetitions: u32,
    /// The maximum number of committed bits in one vole proof. Each bit takes 16 bytes of memory
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_COMMITTED_BITS", default_value_t = 1 << 25)]
    max_committed_bits: u64,
    /// The maximum number of steps in the proof of one TinyRAM program
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_STEPS", default_value_t = 8192, value_parser = value_parser!(u32).range(1..=1 << 20))]
    max_steps: u32,
}

/// The limits that keep callers from exhausting a replica. The service that a client command embeds
/// has no such limits.
#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct CallerLimits {
    /// The maximum stored bytes, for each tenant with no such limit of its own [default: with API keys,
    /// half of --max-stored-bytes at most]
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_TENANT_BYTES", value_parser = size)]
    max_tenant_bytes: Option<u64>,
    /// The maximum calls per second at this replica, for each tenant with no such limit of its own
    /// [default: no limit]
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_REQUEST_RATE")]
    max_request_rate: Option<u32>,
    /// The maximum number of concurrent calls, including calls that wait for a job
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_CALLS", default_value_t = 2048, value_parser = value_parser!(u32).range(1..))]
    max_calls: u32,
    /// The maximum number of open connections. At the limit, the connection that has been idle
    /// longest is closed
    #[arg(long, value_name = "N", env = "PROOFMILL_MAX_CONNECTIONS", default_value_t = 2048, value_parser = value_parser!(u32).range(1..))]
    max_connections: u32,
    /// The maximum size of the requests and replies held at once [default: an eighth of the memory,
    /// and at least two of the largest requests]
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_BYTES_IN_FLIGHT", value_parser = at_least_64_mib)]
    max_bytes_in_flight: Option<u64>,
    /// How long a caller may leave a request unfinished, or a reply unread
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_IDLE_TIMEOUT", default_value = "60", value_parser = positive_seconds)]
    idle_timeout: Duration,
    /// Ask each client to reconnect this often, so that the client finds new replicas. Open calls
    /// continue [default: never]
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_MAX_CONNECTION_AGE", value_parser = positive_seconds)]
    max_connection_age: Option<Duration>,
    /// The maximum memory for reading an uploaded circuit and compiling its wasm [default: a
    /// quarter of the memory]
    #[arg(long, value_name = "SIZE", env = "PROOFMILL_MAX_CIRCUIT_MEMORY_BYTES", value_parser = size)]
    max_circuit_memory_bytes: Option<u64>,
    /// The maximum time for reading an uploaded circuit and compiling its wasm
    #[arg(long, value_name = "DURATION", env = "PROOFMILL_CIRCUIT_TIMEOUT", default_value = "60", value_parser = positive_seconds)]
    circuit_timeout: Duration,
}

impl CallerLimits {
    pub(crate) fn api_limits(&self, settings: &Settings) -> proofmill_api::Limits {
        let unbounded = settings.api_limits();
        let largest = settings.limits.max_request_bytes.min(u32::MAX.into());
        let default_in_flight = || (available_bytes() / 8).max(2 * largest + MIN_IN_FLIGHT);
        proofmill_api::Limits {
            quota: Quota {
                tenant_bytes: self.max_tenant_bytes.map_or(TenantBytes::Share, TenantBytes::AtMost),
                ..unbounded.quota
            },
            request_rate: self.max_request_rate.map(u64::from),
            calls: Some(self.max_calls),
            connections: Some(self.max_connections as usize),
            bytes_in_flight: Some(self.max_bytes_in_flight.unwrap_or_else(default_in_flight)),
            idle_timeout: Some(self.idle_timeout),
            connection_age: self.max_connection_age,
            ..unbounded
        }
    }

    pub(crate) fn validation_limits(&self, work: &Work) -> ValidationLimits {
        ValidationLimits {
            memory_bytes: self.max_circuit_memory_bytes.unwrap_or_else(|| available_bytes() / 4),
            time: self.circuit_timeout,
            wasm_memory_bytes: work.wasm_memory_bytes,
        }
    }
}

/// The settings of `serve` that also apply to the service that a client command embeds.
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
            steps: self.limits.max_steps,
            proof_bytes: self.limits.max_proof_bytes,
            repetitions: self.limits.max_repetitions,
            committed_bits: self.limits.max_committed_bits,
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
                tenant_bytes: TenantBytes::Share,
                stored_bytes: limits.max_stored_bytes,
            },
            request_rate: None,
            calls: None,
            connections: None,
            bytes_in_flight: None,
            idle_timeout: None,
            connection_age: None,
        }
    }
}
