//! Stops submission while the accepted jobs still have room. Counts are cached briefly, so
//! replicas together can pass a limit by what they accept in that time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::store::Backend;
use crate::{Error, Jobs, Result, State, Store};

const GOOD_TO_ACCEPT: Duration = Duration::from_secs(1);
const GOOD_TO_REFUSE: Duration = Duration::from_millis(100);
/// Counting takes time in step with the queue. It gets at most one part in this many of the time.
const REST: u32 = 20;
const MAX_REST: Duration = Duration::from_secs(5);
/// A worker that cannot store its proof says so every second.
const DISK_STAYS_FULL: Duration = Duration::from_secs(3);

/// How much the service takes on from one tenant.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// The tenant's queued jobs.
    pub queued_jobs: u64,
    /// The tenant's stored and reserved bytes.
    pub tenant_bytes: u64,
    /// The same of all tenants together.
    pub stored_bytes: u64,
}

/// What one tenant has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Its jobs that wait for a worker.
    pub queued_jobs: u64,
    /// Its jobs that a worker holds.
    pub running_jobs: u64,
    /// Its proofs and circuits.
    pub stored_bytes: u64,
    /// Its unfinished jobs' witnesses, and the most that their proofs can take.
    pub reserved_bytes: u64,
}

#[derive(Default)]
pub(crate) struct Cache(Mutex<Cached>);

#[derive(Default)]
enum Cached {
    #[default]
    Nothing,
    Counts(Counts),
    Failure(Instant, String),
}

struct Counts {
    asked_at: Instant,
    read_at: Instant,
    tenants: HashMap<String, Usage>,
    bytes: u64,
}

impl Counts {
    async fn read(store: &dyn Backend) -> Result<Self> {
        let (asked_at, mut tenants) = (Instant::now(), HashMap::<_, Usage>::new());
        // In this order, a job that ends in between is counted twice rather than not at all.
        for group in store.backlog().await? {
            let usage = tenants.entry(group.tenant).or_default();
            usage.reserved_bytes += group.reserved_bytes;
            match group.state {
                State::Queued => usage.queued_jobs += group.jobs,
                _ => usage.running_jobs += group.jobs,
            }
        }
        for (tenant, bytes) in store.stored_bytes().await? {
            tenants.entry(tenant).or_default().stored_bytes = bytes.unsigned_abs();
        }
        let bytes = tenants.values().map(|usage| usage.stored_bytes + usage.reserved_bytes).sum();
        Ok(Self { asked_at, read_at: Instant::now(), tenants, bytes })
    }

    /// When they may next be read.
    fn rested_at(&self) -> Instant {
        self.read_at + MAX_REST.min(REST * (self.read_at - self.asked_at))
    }

    fn are_good_for(&self, period: Duration) -> bool {
        Instant::now() < self.rested_at().max(self.read_at + period)
    }

    fn of(&self, tenant: &str) -> Usage {
        self.tenants.get(tenant).copied().unwrap_or_default()
    }

    fn check(&self, quota: &Quota, tenant: &str, jobs: u64, bytes: u64) -> Result<()> {
        let alone = [
            (jobs, quota.queued_jobs, "queued jobs (--max-queued-jobs)"),
            (
                bytes,
                quota.tenant_bytes,
                "bytes (--max-tenant-bytes, or `tenants set --max-stored-bytes`)",
            ),
            (bytes, quota.stored_bytes, "bytes (--max-stored-bytes)"),
        ];
        if let Some((needed, limit, what)) =
            alone.into_iter().find(|(needed, limit, _)| needed > limit)
        {
            return Err(Error::NeverFits { needed, limit, what });
        }
        let usage = self.of(tenant);
        if jobs > 0 && usage.queued_jobs + jobs > quota.queued_jobs {
            return Err(Error::QueueFull(quota.queued_jobs));
        }
        if (usage.stored_bytes + usage.reserved_bytes).saturating_add(bytes) > quota.tenant_bytes {
            return Err(Error::TenantStorageFull(quota.tenant_bytes));
        }
        if self.bytes.saturating_add(bytes) > quota.stored_bytes {
            return Err(Error::StorageFull(quota.stored_bytes));
        }
        Ok(())
    }

    fn add(&mut self, quota: &Quota, tenant: &str, jobs: u64, bytes: u64) -> Result<()> {
        self.check(quota, tenant, jobs, bytes)?;
        let usage = self.tenants.entry(tenant.into()).or_default();
        usage.queued_jobs += jobs;
        usage.reserved_bytes += bytes;
        self.bytes += bytes;
        Ok(())
    }
}

impl Cached {
    async fn refresh(&mut self, store: &dyn Backend, asked_at: Instant) -> Result<&mut Counts> {
        // All who waited for a read share its failure, rather than each fail in turn.
        if let Self::Failure(at, cause) = self
            && *at >= asked_at
        {
            return Err(Error::Unreachable(cause.clone()));
        }
        let read = Counts::read(store).await;
        *self = Self::Counts(
            read.inspect_err(|why| *self = Self::Failure(Instant::now(), why.to_string()))?,
        );
        let Self::Counts(counts) = self else { unreachable!("they have just been set") };
        Ok(counts)
    }
}

impl Jobs {
    /// Counts new jobs in, if they fit.
    pub(crate) async fn admit(
        &self,
        quota: &Quota,
        tenant: &str,
        jobs: u64,
        bytes: u64,
    ) -> Result<()> {
        if self.events.disk_full.is_within(DISK_STAYS_FULL) {
            return Err(Error::DiskFull);
        }
        let (asked_at, mut cached) = (Instant::now(), self.counts.0.lock().await);
        if let Cached::Counts(counts) = &mut *cached
            && counts.are_good_for(GOOD_TO_ACCEPT)
        {
            let outcome = counts.add(quota, tenant, jobs, bytes);
            if outcome.is_ok() || counts.are_good_for(GOOD_TO_REFUSE) {
                return outcome;
            }
        }
        cached.refresh(&*self.store, asked_at).await?.add(quota, tenant, jobs, bytes)
    }

    /// Refuses at no cost, if it is already known that these jobs would not fit.
    pub fn check_room(&self, quota: &Quota, tenant: &str, jobs: u64) -> Result<()> {
        match self.counts.0.try_lock().as_deref() {
            Ok(Cached::Counts(counts)) if counts.are_good_for(GOOD_TO_REFUSE) => {
                counts.check(quota, tenant, jobs, 0)
            }
            _ => Ok(()),
        }
    }

    /// What a tenant has now. Callers who ask together share one count.
    pub async fn usage(&self, tenant: &str) -> Result<Usage> {
        let asked_at = Instant::now();
        loop {
            let mut cached = self.counts.0.lock().await;
            let rested_at = match &*cached {
                Cached::Counts(counts) if counts.asked_at >= asked_at => {
                    return Ok(counts.of(tenant));
                }
                Cached::Counts(counts) if counts.rested_at() > Instant::now() => counts.rested_at(),
                _ => return Ok(cached.refresh(&*self.store, asked_at).await?.of(tenant)),
            };
            drop(cached);
            tokio::time::sleep_until(rested_at.into()).await;
        }
    }
}

impl Store {
    /// What a tenant has.
    pub async fn usage(&self, tenant: &str) -> Result<Usage> {
        Ok(Counts::read(&*self.0).await?.of(tenant))
    }
}
