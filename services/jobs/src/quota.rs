//! Stops submission while the accepted jobs still have room. Counts are cached briefly, so
//! replicas together can pass a limit by what they accept in a second.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::store::Backend;
use crate::{Error, Result, State};

const GOOD_TO_ACCEPT: Duration = Duration::from_secs(1);
const GOOD_TO_REFUSE: Duration = Duration::from_millis(100);

/// How much the service takes on.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// Queued jobs, for each tenant.
    pub queued_jobs: u64,
    /// The stored proofs and circuits, with the most that unfinished jobs can add.
    pub stored_bytes: u64,
}

#[derive(Default)]
pub(crate) struct Usage(Mutex<Cached>);

#[derive(Default)]
enum Cached {
    #[default]
    Nothing,
    Counts(Counts),
    Failure(Instant, String),
}

struct Counts {
    read_at: Instant,
    queued: HashMap<String, u64>,
    bytes: u64,
}

impl Counts {
    async fn read(store: &dyn Backend) -> Result<Self> {
        // In this order, a job that ends in between is counted twice rather than not at all.
        let backlog = store.backlog().await?;
        let mut bytes = store.stored_bytes().await?.unsigned_abs();
        let mut queued = HashMap::new();
        for group in backlog {
            bytes += group.max_proof_bytes;
            if group.state == State::Queued {
                *queued.entry(group.tenant).or_default() += group.jobs;
            }
        }
        Ok(Self { read_at: Instant::now(), queued, bytes })
    }

    fn add(&mut self, quota: &Quota, tenant: &str, jobs: u64, bytes: u64) -> Result<()> {
        let queued = self.queued.entry(tenant.into()).or_default();
        if jobs > 0 && *queued + jobs > quota.queued_jobs {
            return Err(Error::QueueFull(quota.queued_jobs));
        }
        if self.bytes.saturating_add(bytes) > quota.stored_bytes {
            return Err(Error::StorageFull(quota.stored_bytes));
        }
        *queued += jobs;
        self.bytes += bytes;
        Ok(())
    }
}

impl Usage {
    /// Counts new jobs in, if they fit.
    pub(crate) async fn admit(
        &self,
        store: &dyn Backend,
        quota: &Quota,
        tenant: &str,
        jobs: u64,
        bytes: u64,
    ) -> Result<()> {
        let (asked_at, mut cached) = (Instant::now(), self.0.lock().await);
        match &mut *cached {
            Cached::Counts(counts) if counts.read_at.elapsed() < GOOD_TO_ACCEPT => {
                let outcome = counts.add(quota, tenant, jobs, bytes);
                if outcome.is_ok() || counts.read_at.elapsed() < GOOD_TO_REFUSE {
                    return outcome;
                }
            }
            // All who waited for a read share its failure, rather than each fail in turn.
            Cached::Failure(at, cause) if *at >= asked_at => {
                return Err(Error::Unreachable(cause.clone()));
            }
            _ => {}
        }
        let read = Counts::read(store).await;
        let mut counts =
            read.inspect_err(|why| *cached = Cached::Failure(Instant::now(), why.to_string()))?;
        let outcome = counts.add(quota, tenant, jobs, bytes);
        *cached = Cached::Counts(counts);
        outcome
    }
}
