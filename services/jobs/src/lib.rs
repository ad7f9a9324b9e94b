//! Everything that the service keeps: jobs, registered circuits, tenants and the bytes of proofs.
//!
//! The [`Database`] holds the truth. The [`Queue`] only says when to look, and may lose anything.
//! Statements, proofs and circuit files are opaque bytes here.
//!
//! | part | what it is for |
//! |---|---|
//! | [`Jobs`] | What tenants do with jobs: submit, read, cancel and delete. |
//! | [`Claims`] | What workers do with jobs: claim, renew and finish. |
//! | [`Sweeper`] | What nobody else does: expire leases, time jobs out and delete old ones. |
//! | `JobStore` | The statements behind those three, in both SQL dialects. |
//! | [`CircuitRegistry`] | Circuits by name and by hash. |
//! | [`TenantDirectory`] | Tenants, their limits and their API keys. |
//! | `BlobStore` | The bytes of proofs and of circuit files. |
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod batcher;
mod blobs;
mod certificates;
mod claims;
mod database;
mod error;
mod events;
mod job;
mod jobs;
mod last_seen;
mod metrics;
mod notifier;
mod proofs;
mod queue;
mod quota;
mod registry;
mod seal;
mod store;
mod sweeper;
mod tenants;
mod trace;
mod turns;
mod url;

use std::sync::Arc;
use std::time::Duration;

use backon::ExponentialBuilder;
use prometheus::Registry;

pub use self::certificates::{CertificateSource, Certificates, tls_provider};
pub use self::claims::{
    Claim, ClaimFilter, ClaimSize, Claims, HEARTBEAT_EVERY, MAX_ATTEMPTS, NextJob,
};
pub use self::database::{Database, Health, Migrate};
pub use self::error::{Conflict, Error, Result};
pub use self::events::Subscription;
pub use self::job::{ClaimedJob, Job, JobId, Lane, LeaseToken, Priority, State};
pub use self::jobs::{EndedJob, Feed, FirstJob, Follower, Jobs, NewJob, Selection, Submission};
pub use self::last_seen::LastSeen;
pub use self::metrics::{register, seconds_buckets};
pub use self::proofs::{FinishedProof, ProofReader, SMALL_PROOF_BYTES};
pub use self::queue::Queue;
pub use self::quota::{Fill, Quota, Quotas, TenantBytes, Usage};
pub use self::registry::{
    CircuitKey, CircuitRegistry, RegisteredCircuit, StoredFile, is_hash, is_name,
};
pub use self::seal::Keyring;
pub use self::store::LIST_BYTES;
pub use self::sweeper::{SweepSettings, Sweeper};
pub use self::tenants::{ApiKey, DEFAULT_TENANT, KeyHash, Snapshot, TenantDirectory, TenantLimits};
pub use self::trace::trace_from_headers;
pub use self::turns::{Turn, Turns};
use crate::blobs::BlobStore;
use crate::notifier::Notifier;
use crate::store::JobStore;

/// All the parts, joined to one database and one queue. Clones share them.
#[derive(Clone)]
pub struct Storage {
    /// What tenants do with jobs.
    pub jobs: Arc<Jobs>,
    /// What workers do with jobs.
    pub claims: Arc<Claims>,
    /// Ends and deletes the jobs that nobody else will.
    pub sweeper: Arc<Sweeper>,
    /// The registered circuits.
    pub circuits: CircuitRegistry,
    /// The tenants and their API keys.
    pub tenants: TenantDirectory,
    /// What each tenant has stored and queued.
    pub quotas: Arc<Quotas>,
    /// The database behind them all.
    pub database: Database,
    notifier: Arc<Notifier>,
}

impl Storage {
    /// Joins the parts, and starts the metrics of each of `lanes` at zero.
    pub fn new(
        database: Database,
        queue: Queue,
        keys: Keyring,
        lanes: &[Lane],
        registry: &Registry,
    ) -> Self {
        for gauge in queue.backend.up_gauge().into_iter().chain([database.health().gauge.clone()]) {
            register(registry, Ok(gauge));
        }
        let (keys, blobs) = (Arc::new(keys), BlobStore::new(&database));
        let store = JobStore::new(&database);
        let notifier = Arc::new(Notifier::new(queue, metrics::Metrics::new(registry, lanes)));
        let quotas = Arc::new(Quotas::new(&store, &notifier));
        let circuits = CircuitRegistry::new(&database, &blobs, &quotas, &notifier);
        Self {
            jobs: Jobs::new(&store, &blobs, &quotas, &keys, &notifier).into(),
            claims: Claims::new(&store, &blobs, &keys, &notifier).into(),
            sweeper: Sweeper::new(&store, &blobs, &circuits, &notifier).into(),
            tenants: TenantDirectory::new(&database),
            circuits,
            quotas,
            database,
            notifier,
        }
    }

    /// The gauges that come from the database, as they stand now. Every replica reports the same values.
    pub async fn database_gauges(&self, lanes: &[Lane]) -> Result<Registry> {
        metrics::database_gauges(&JobStore::new(&self.database), lanes).await
    }

    /// Sends the tickets and events that are still waiting, and closes the database.
    pub async fn close(&self) {
        self.notifier.queue.flush().await;
        self.database.close().await;
    }
}

/// The pauses between tries of a step that needs the database or Redis. They grow to about a second,
/// have jitter so that processes do not retry in step, and never run out.
pub fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(Duration::from_millis(600))
        .with_jitter()
        .without_max_times()
}
