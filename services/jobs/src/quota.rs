//! Refuses new work while the accepted jobs still have room. Counts are cached briefly, so replicas
//! together can exceed a limit by what they accept in that time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use proofmill_core::text::size;
use tokio::sync::Mutex;

use crate::notifier::Notifier;
use crate::store::JobStore;
use crate::{Error, Result, State};

/// How old the counts may be when they accept work, and when they refuse it.
const MAX_AGE_TO_ACCEPT: Duration = Duration::from_secs(1);
const MAX_AGE_TO_REFUSE: Duration = Duration::from_millis(100);
/// Counting is slower for a longer queue. After a count, the next waits this many times as long.
const REST_FACTOR: u32 = 20;
const MAX_REST: Duration = Duration::from_secs(5);
/// How long the disk counts as full. A worker that cannot store its proof repeats the news sooner.
const DISK_STAYS_FULL: Duration = Duration::from_secs(3);

/// How much the service accepts from one tenant.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// The most queued jobs of the tenant.
    pub queued_jobs: u64,
    /// The most stored and reserved bytes of the tenant. `None` leaves only the next limit.
    pub tenant_bytes: Option<u64>,
    /// The most stored and reserved bytes of all tenants together.
    pub stored_bytes: u64,
}

/// What one tenant has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The jobs that wait for a worker.
    pub queued_jobs: u64,
    /// The jobs that a worker holds.
    pub running_jobs: u64,
    /// The size of the tenant's proofs and circuits.
    pub stored_bytes: u64,
    /// The unfinished jobs' witnesses, and the most that their proofs can take.
    pub reserved_bytes: u64,
}

/// Counts what each tenant has, and holds new work to a [`Quota`].
pub struct Quotas {
    store: JobStore,
    notifier: Arc<Notifier>,
    cached: Mutex<Cached>,
}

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
    async fn read(store: &JobStore) -> Result<Self> {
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

    /// The earliest time at which to count again.
    fn next_read_at(&self) -> Instant {
        self.read_at + MAX_REST.min(REST_FACTOR * (self.read_at - self.asked_at))
    }

    fn are_fresh_for(&self, period: Duration) -> bool {
        Instant::now() < self.next_read_at().max(self.read_at + period)
    }

    fn of(&self, tenant: &str) -> Usage {
        self.tenants.get(tenant).copied().unwrap_or_default()
    }

    fn check(&self, quota: &Quota, tenant: &str, jobs: u64, bytes: u64) -> Result<()> {
        let too_large =
            |needed: String, limit: String, flag| Error::NeverFits { needed, limit, flag };
        let tenant_bytes = quota.tenant_bytes.unwrap_or(u64::MAX);
        if jobs > quota.queued_jobs {
            let [needed, limit] =
                [jobs, quota.queued_jobs].map(|count| format!("{count} queued jobs"));
            return Err(too_large(needed, limit, "--max-queued-jobs"));
        }
        for (limit, flag) in [
            (tenant_bytes, "--max-tenant-bytes, or `tenants set --max-stored-bytes`"),
            (quota.stored_bytes, "--max-stored-bytes"),
        ] {
            if bytes > limit {
                return Err(too_large(size(bytes), size(limit), flag));
            }
        }
        let usage = self.of(tenant);
        if jobs > 0 && usage.queued_jobs + jobs > quota.queued_jobs {
            return Err(Error::QueueFull(quota.queued_jobs));
        }
        if (usage.stored_bytes + usage.reserved_bytes).saturating_add(bytes) > tenant_bytes {
            return Err(Error::TenantStorageFull(tenant_bytes));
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
    async fn refresh(&mut self, store: &JobStore, asked_at: Instant) -> Result<&mut Counts> {
        // Everyone who waited for a failed count shares its failure, and does not try again in turn.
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

impl Quotas {
    pub(crate) fn new(store: &JobStore, notifier: &Arc<Notifier>) -> Self {
        Self { store: store.clone(), notifier: notifier.clone(), cached: Mutex::default() }
    }

    /// Adds new jobs and bytes to the counts, or fails if they do not fit.
    pub(crate) async fn admit(
        &self,
        quota: &Quota,
        tenant: &str,
        jobs: u64,
        bytes: u64,
    ) -> Result<()> {
        if self.notifier.events.disk_full.is_within(DISK_STAYS_FULL) {
            return Err(Error::DiskFull);
        }
        let (asked_at, mut cached) = (Instant::now(), self.cached.lock().await);
        if let Cached::Counts(counts) = &mut *cached
            && counts.are_fresh_for(MAX_AGE_TO_ACCEPT)
        {
            let outcome = counts.add(quota, tenant, jobs, bytes);
            if outcome.is_ok() || counts.are_fresh_for(MAX_AGE_TO_REFUSE) {
                return outcome;
            }
        }
        cached.refresh(&self.store, asked_at).await?.add(quota, tenant, jobs, bytes)
    }

    /// Refuses these jobs if the cache already shows that they would not fit. This makes no query.
    pub fn check_room(&self, quota: &Quota, tenant: &str, jobs: u64) -> Result<()> {
        match self.cached.try_lock().as_deref() {
            Ok(Cached::Counts(counts)) if counts.are_fresh_for(MAX_AGE_TO_REFUSE) => {
                counts.check(quota, tenant, jobs, 0)
            }
            _ => Ok(()),
        }
    }

    /// What a tenant has now. Callers who ask together share one count.
    pub async fn usage(&self, tenant: &str) -> Result<Usage> {
        let asked_at = Instant::now();
        loop {
            let mut cached = self.cached.lock().await;
            let next_read_at = match &*cached {
                Cached::Counts(counts) if counts.asked_at >= asked_at => {
                    return Ok(counts.of(tenant));
                }
                Cached::Counts(counts) if counts.next_read_at() > Instant::now() => {
                    counts.next_read_at()
                }
                _ => return Ok(cached.refresh(&self.store, asked_at).await?.of(tenant)),
            };
            drop(cached);
            tokio::time::sleep_until(next_read_at.into()).await;
        }
    }
}

/// Counts what a tenant has, with no cache.
pub(crate) async fn count(store: &JobStore, tenant: &str) -> Result<Usage> {
    Ok(Counts::read(store).await?.of(tenant))
}
