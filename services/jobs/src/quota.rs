//! Refuses new work while the accepted jobs still have room. Counts are cached briefly, so replicas
//! together can exceed a limit by what they accept in that time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use proofmill_core::text::size;
use tokio::sync::Mutex;

use crate::notifier::Notifier;
use crate::store::JobStore;
use crate::{Error, Result, State, TenantLimits};

/// How old the counts may be when they accept work, and when they refuse it.
const MAX_AGE_TO_ACCEPT: Duration = Duration::from_secs(1);
const MAX_AGE_TO_REFUSE: Duration = Duration::from_millis(100);
/// Counting is slower for a longer queue. After a count, the next waits this many times as long.
const REST_FACTOR: u32 = 20;
const MAX_REST: Duration = Duration::from_secs(5);
/// How long the disk counts as full. A worker that cannot store its proof repeats the news sooner.
const DISK_STAYS_FULL: Duration = Duration::from_secs(3);

/// What a row counts for, beside the values that its tenant chose. The schemas have the same number.
pub(crate) const ROW_BYTES: u64 = 512;

/// How much the service accepts from one tenant.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// The most queued jobs of the tenant.
    pub queued_jobs: u64,
    /// The most stored and reserved bytes of the tenant.
    pub tenant_bytes: TenantBytes,
    /// The most stored and reserved bytes of all tenants together.
    pub stored_bytes: u64,
}

/// How much of the service's storage one tenant may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TenantBytes {
    /// All of it. This is for a service that has only one tenant.
    All,
    /// Half of it, but no more than four fifths of what the other tenants leave. So there is always room for one more.
    Share,
    /// This many bytes.
    AtMost(u64),
}

impl Quota {
    /// Applies a tenant's own limits to the service's defaults. Without API keys there is only one tenant.
    pub fn for_tenant(self, own: TenantLimits, needs_keys: bool) -> Self {
        let tenant_bytes = match (own.stored_bytes, self.tenant_bytes) {
            (Some(limit), _) => TenantBytes::AtMost(limit),
            (None, TenantBytes::Share) if !needs_keys => TenantBytes::All,
            (None, default) => default,
        };
        Self { queued_jobs: own.queued_jobs.unwrap_or(self.queued_jobs), tenant_bytes, ..self }
    }

    /// The most bytes that the tenant may have while the other tenants have `others`.
    pub fn allowance(&self, others: u64) -> u64 {
        let left = self.stored_bytes.saturating_sub(others);
        match self.tenant_bytes {
            TenantBytes::All => left,
            TenantBytes::Share => (self.stored_bytes / 2).min(left / 5 * 4),
            TenantBytes::AtMost(limit) => limit.min(left),
        }
    }
}

/// From this share of a limit on, storage is nearly full. The alert `ProofmillStorageFilling` has the same threshold.
pub const NEARLY_FULL: f64 = 0.8;

/// How much of the storage is taken.
pub struct Fill {
    /// The stored and reserved bytes of all tenants.
    pub bytes: u64,
    /// What each tenant has. A tenant that has never stored anything is left out.
    pub tenants: HashMap<String, Usage>,
}

impl Fill {
    /// What one tenant has.
    pub fn of(&self, tenant: &str) -> Usage {
        self.tenants.get(tenant).copied().unwrap_or_default()
    }
}

/// What one tenant has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The jobs that wait for a worker.
    pub queued_jobs: u64,
    /// The jobs that a worker holds.
    pub running_jobs: u64,
    /// The size of the tenant's ended jobs, proofs and circuits.
    pub stored_bytes: u64,
    /// The unfinished jobs with their witnesses, and the most that their proofs can take.
    pub reserved_bytes: u64,
}

impl Usage {
    /// The bytes that count against the limits.
    pub fn bytes(&self) -> u64 {
        self.stored_bytes + self.reserved_bytes
    }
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
            tenants.entry(tenant).or_default().stored_bytes = bytes.try_into().unwrap_or(0);
        }
        let bytes = tenants.values().map(Usage::bytes).sum();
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
        if jobs > quota.queued_jobs {
            let [needed, limit] =
                [jobs, quota.queued_jobs].map(|count| format!("{count} queued jobs"));
            return Err(too_large(needed, limit, "--max-queued-jobs"));
        }
        if bytes > quota.allowance(0) {
            let flag = match quota.tenant_bytes {
                TenantBytes::Share => "half of --max-stored-bytes, or --max-tenant-bytes",
                TenantBytes::AtMost(limit) if bytes > limit => {
                    "--max-tenant-bytes, or `tenants set --max-stored-bytes`"
                }
                _ => "--max-stored-bytes",
            };
            return Err(too_large(size(bytes), size(quota.allowance(0)), flag));
        }
        let usage = self.of(tenant);
        if jobs > 0 && usage.queued_jobs + jobs > quota.queued_jobs {
            return Err(Error::QueueFull(quota.queued_jobs));
        }
        let (wanted, allowance) =
            (usage.bytes().saturating_add(bytes), quota.allowance(self.bytes - usage.bytes()));
        match quota.tenant_bytes {
            _ if wanted <= allowance => Ok(()),
            TenantBytes::AtMost(limit) if wanted > limit => Err(Error::TenantStorageFull(limit)),
            TenantBytes::Share if bytes <= allowance => Err(Error::ShareFull(allowance)),
            TenantBytes::All => Err(Error::StorageFull(quota.stored_bytes)),
            _ => Err(Error::TakenByOthers),
        }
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
        self.with_counts(|counts| counts.add(quota, tenant, jobs, bytes)).await
    }

    /// Fails as [`admit`](Self::admit) would, but adds nothing.
    pub(crate) async fn check(
        &self,
        quota: &Quota,
        tenant: &str,
        jobs: u64,
        bytes: u64,
    ) -> Result<()> {
        self.with_counts(|counts| counts.check(quota, tenant, jobs, bytes)).await
    }

    /// If the cached counts refuse and are not new, this asks again with new ones.
    async fn with_counts(&self, decide: impl Fn(&mut Counts) -> Result<()>) -> Result<()> {
        if self.notifier.events.disk_full.is_within(DISK_STAYS_FULL) {
            return Err(Error::DiskFull);
        }
        let (asked_at, mut cached) = (Instant::now(), self.cached.lock().await);
        if let Cached::Counts(counts) = &mut *cached
            && counts.are_fresh_for(MAX_AGE_TO_ACCEPT)
        {
            let outcome = decide(counts);
            if outcome.is_ok() || counts.are_fresh_for(MAX_AGE_TO_REFUSE) {
                return outcome;
            }
        }
        decide(cached.refresh(&self.store, asked_at).await?)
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

    /// How much is taken, as counted within the last `period`.
    pub async fn fill(&self, period: Duration) -> Result<Fill> {
        let (asked_at, mut cached) = (Instant::now(), self.cached.lock().await);
        let counts = match &*cached {
            Cached::Counts(counts) if counts.are_fresh_for(period) => counts,
            _ => cached.refresh(&self.store, asked_at).await?,
        };
        Ok(Fill { bytes: counts.bytes, tenants: counts.tenants.clone() })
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
