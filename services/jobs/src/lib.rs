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
//! | [`Uploads`] | Large circuits and witnesses while they arrive. |
//! | [`TenantDirectory`] | Tenants, their limits and their API keys. |
//! | [`Ledger`] | What each tenant has used. |
//! | [`Processes`], [`Overview`] | Which replicas and workers are running, and how the service is doing. |
//! | `BlobStore` | The bytes of proofs and of circuit files. |
//! | [`Objects`] | The large ones among them, and large witnesses, if there is an object store. |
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
mod labels;
mod last_seen;
mod ledger;
mod metrics;
mod notifier;
mod objects;
mod overview;
mod processes;
mod proofs;
mod queue;
mod quota;
mod registry;
mod seal;
mod store;
mod sweeper;
mod tenants;
mod time;
mod trace;
mod turns;
mod uploads;
mod url;

use std::sync::Arc;
use std::time::Duration;

use backon::ExponentialBuilder;
use prometheus::Registry;

pub use self::certificates::{CertificateSource, Certificates, tls_provider};
pub use self::claims::{
    Affinity, Claim, ClaimFilter, ClaimSize, Claims, HEARTBEAT_EVERY, MAX_ATTEMPTS, NextJob,
};
pub use self::database::{Database, Health, Migrate};
pub use self::error::{Conflict, Error, Result};
pub use self::events::Subscription;
pub use self::job::{ClaimedJob, ComputeTime, Job, JobId, Lane, LeaseToken, Priority, State};
pub use self::jobs::{
    EndedJob, Feed, Filter, FirstJob, Follower, Jobs, NewJob, Scope, Selection, Submission,
};
pub use self::labels::{Labels, check_labels};
pub use self::last_seen::LastSeen;
pub use self::ledger::{Amounts, Commit, DailyUsage, Ledger, OTHER_CIRCUITS, Verifications};
pub use self::metrics::{register, seconds_buckets};
pub use self::objects::{Bucket, Objects, PART_BYTES};
pub use self::overview::{Obstacle, Overview, RECENTLY, StuckJobs, Wait, Worker};
pub use self::processes::{ALIVE_WITHIN, ApiReport, Process, Processes, Report, WorkerReport};
pub use self::proofs::{FinishedProof, ProofReader, SMALL_PROOF_BYTES};
pub use self::queue::Queue;
pub use self::quota::{Fill, NEARLY_FULL, Quota, Quotas, TenantBytes, Usage};
pub use self::registry::{
    CircuitKey, CircuitRegistry, RegisteredCircuit, StoredFile, is_hash, is_name,
};
pub use self::seal::Keyring;
pub use self::store::{Backlog, FailedJobs, LIST_BYTES, RunningJob};
pub use self::sweeper::{SweepSettings, Sweeper};
pub use self::tenants::{
    ApiKey, DEFAULT_TENANT, Erased, KeyDetails, KeyHash, KeyState, MAX_SNAPSHOT_AGE, Snapshot,
    Tenant, TenantDirectory, TenantLimits,
};
pub use self::time::{Day, micros_of, now_us, time_text};
pub use self::trace::trace_from_headers;
pub use self::turns::{Turn, Turns};
pub use self::uploads::{Upload, UploadToken, Uploads, WitnessUpload, WitnessWriter};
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
    /// The uploads that can be resumed.
    pub uploads: Uploads,
    /// The tenants and their API keys.
    pub tenants: TenantDirectory,
    /// What each tenant has stored and queued.
    pub quotas: Arc<Quotas>,
    /// What each tenant has used.
    pub ledger: Ledger,
    /// Enters verifications in the ledger.
    pub verifications: Arc<Verifications>,
    /// The running replicas and workers.
    pub processes: Processes,
    /// Shows how the service is doing.
    pub overview: Overview,
    /// The object store.
    pub objects: Objects,
    /// The database behind them all.
    pub database: Database,
    /// The ids of this process's seal keys, newest first.
    pub seal_key_ids: Vec<String>,
    blobs: BlobStore,
    notifier: Arc<Notifier>,
}

impl Storage {
    /// Joins the parts, and starts the metrics of each of `lanes` at zero. The jobs that this process claims get its `name`.
    pub fn new(
        name: &str,
        database: Database,
        bucket: Option<Bucket>,
        queue: Queue,
        keys: Keyring,
        lanes: &[Lane],
        registry: &Registry,
    ) -> Self {
        for gauge in queue.backend.up_gauge().into_iter().chain([database.health().gauge.clone()]) {
            register(registry, Ok(gauge));
        }
        let objects = Objects::new(&database, bucket);
        let (keys, blobs) = (Arc::new(keys), BlobStore::new(&database, &objects));
        let store = JobStore::new(&database);
        let notifier = Arc::new(Notifier::new(queue, metrics::Metrics::new(registry, lanes)));
        let quotas = Arc::new(Quotas::new(&store, &notifier));
        let circuits = CircuitRegistry::new(&database, &blobs, &quotas, &notifier);
        let uploads = Uploads::new(&database, &blobs, &quotas, &notifier);
        let processes = Processes::new(&database);
        Self {
            ledger: Ledger::new(&database),
            verifications: Verifications::new(&database).into(),
            overview: Overview::new(&store, &processes),
            seal_key_ids: keys.ids(),
            jobs: Jobs::new(&store, &blobs, &quotas, &keys, &notifier).into(),
            claims: Claims::new(name, &store, &blobs, &keys, &notifier, &processes).into(),
            sweeper: Sweeper::new(&store, &blobs, &circuits, &uploads, &notifier).into(),
            tenants: TenantDirectory::new(&database),
            circuits,
            uploads,
            quotas,
            processes,
            objects,
            database,
            blobs,
            notifier,
        }
    }

    /// The gauges that come from the database, as they stand now. Every replica reports the same values.
    pub async fn database_gauges(&self, lanes: &[Lane]) -> Result<Registry> {
        metrics::database_gauges(self, lanes).await
    }

    /// Why this process cannot use Redis.
    pub fn redis_error(&self) -> Option<String> {
        self.notifier.queue.error()
    }

    /// Sends the tickets and events that are still waiting, and closes the database.
    pub async fn close(&self) {
        self.notifier.queue.flush().await;
        self.database.close().await;
    }
}

/// Logs a line about a job, with its id, tenant, circuit and worker.
#[macro_export]
macro_rules! log_job {
    ($level:ident, $id:expr, $job:expr, $($rest:tt)*) => {
        tracing::$level!(job = %$id, tenant = $job.tenant, circuit = $job.circuit_name, worker = $job.worker, $($rest)*)
    };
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
