//! The life of a job. The [`Store`] holds the truth; the [`Queue`] only says when to look, and
//! may lose anything. Statements and proofs are opaque bytes here.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod error;
mod events;
mod files;
mod idempotency;
mod job;
mod last_seen;
mod metrics;
mod proofs;
mod query;
mod queue;
mod quota;
mod registry;
mod seal;
mod store;
mod submit;
mod sweep;
mod tenants;
mod trace;
mod url;
mod work;

use std::sync::Arc;

pub use error::{Error, Result};
pub use events::Subscription;
pub use files::StoredFile;
pub use idempotency::FirstJob;
pub use job::{ClaimedJob, Job, JobId, Lane, LeaseToken, Priority, State};
pub use last_seen::LastSeen;
pub use metrics::{register, seconds_buckets};
use parking_lot::Mutex;
use prometheus::Registry;
pub use proofs::{ProofReader, Proved};
pub use query::Follower;
pub use queue::{Queue, RedisTls};
pub use quota::{Quota, Usage};
pub use registry::{CircuitKey, Registered, is_hash, is_name};
pub use seal::Keyring;
pub use store::{LIST_BYTES, Migrate, Store};
pub use submit::{NewJob, Submission};
pub use sweep::Upkeep;
pub use tenants::{ApiKey, DEFAULT_TENANT, Directory, KeyHash, TenantLimits};
use tokio::sync::Semaphore;
pub use trace::trace_from_headers;
pub use work::{MAX_ATTEMPTS, PRESENCE_EVERY};

/// The job protocol, for the API and for workers.
pub struct Jobs {
    store: Box<dyn store::Backend>,
    queue: Box<dyn queue::Backend>,
    events: Arc<events::Events>,
    keys: Keyring,
    counts: quota::Cache,
    inserting: Semaphore,
    inserted: LastSeen,
    /// The tenant whose job this process claimed last.
    last_tenant: Mutex<String>,
    /// When the sweeper last found the database away.
    outage: LastSeen,
    metrics: metrics::Metrics,
}

impl Jobs {
    /// Joins a store and a queue, and starts the metrics of each of `lanes` at zero.
    pub fn new(
        store: Store,
        queue: Queue,
        keys: Keyring,
        lanes: &[Lane],
        registry: &Registry,
    ) -> Self {
        Self {
            inserting: Semaphore::new(store.0.inserters()),
            store: store.0,
            queue: queue.backend,
            events: queue.events,
            keys,
            counts: quota::Cache::default(),
            inserted: LastSeen::default(),
            last_tenant: Mutex::default(),
            outage: LastSeen::default(),
            metrics: metrics::Metrics::new(registry, lanes),
        }
    }

    /// Succeeds if the database answers.
    pub async fn ping(&self) -> Result<()> {
        self.store
            .session(store::Access::Prompt)
            .await?
            .rows("SELECT 1 FROM tenants LIMIT 1", &[])
            .await
            .map(drop)
    }

    /// Sends the tickets and events still in hand, and closes the database.
    pub async fn close(&self) {
        self.queue.flush().await;
        self.store.close().await;
    }

    /// Tells every replica if a write found the disk full. A job's row may still fit where its proof
    /// does not, so they could not all find out for themselves.
    fn noting<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Err(Error::DiskFull) = outcome {
            self.queue.publish(JobId::nil(), events::Event::DiskFull);
        }
        outcome
    }

    /// Tells whoever should know that this process has just queued a job again, or ended it.
    fn announce(&self, job: &Job) {
        if job.state == State::Queued {
            self.queue.enqueue(&job.lane, job.id);
        } else {
            self.metrics.ended(job);
            self.queue.publish(job.id, events::Event::Ended);
        }
    }
}
