//! The tenant directory: tenants, their limits and their API keys. The statements suit both databases.

mod keys;
mod removal;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use proofmill_core::text::quoted;

pub use self::keys::{ApiKey, KeyDetails, KeyHash, KeyState};
pub use self::removal::Erased;
use crate::database::{Database, Pool, Session, from_row, values};
use crate::{Error, Result, is_name};

/// The tenant of every caller who needs no API key. This tenant always exists.
pub const DEFAULT_TENANT: &str = "default";
/// How long an API replica may trust a [`Snapshot`]. Beyond that, it cannot know which keys have been revoked.
pub const MAX_SNAPSHOT_AGE: Duration = Duration::from_secs(5);

macro_rules! tenants {
    ($condition:literal) => {
        concat!(
            "SELECT name, max_queued_jobs, max_stored_bytes, max_request_rate,
                 name IN (SELECT name FROM removed_tenants) AS is_removed FROM tenants ",
            $condition
        )
    };
}

/// This also locks the tenant.
const RAISE_REVISION: &str = "UPDATE tenants SET revision = revision + 1 WHERE name = $1";
const ADD: &str = "INSERT INTO tenants (name, revision) VALUES ($1, 0) ON CONFLICT DO NOTHING";
const REVIVE: &str = "DELETE FROM removed_tenants WHERE name = $1";
const SET_LIMITS: &str = "
    UPDATE tenants SET max_queued_jobs = $2, max_stored_bytes = $3, max_request_rate = $4
    WHERE name = $1";
const TENANT: &str = tenants!("WHERE name = $1");
const TENANTS: &str = tenants!("");
const REVISION: &str = "SELECT CAST(coalesce(sum(revision), 0) AS bigint) FROM tenants";

/// A tenant's own limits. `None` means the service's default.
#[derive(Clone, Copy, Debug, Default)]
pub struct TenantLimits {
    /// The most queued jobs.
    pub queued_jobs: Option<u64>,
    /// The most stored and reserved bytes.
    pub stored_bytes: Option<u64>,
    /// The most calls per second, at each API replica.
    pub request_rate: Option<u64>,
}

from_row!(TenantLimits, |row| {
    queued_jobs = row.get::<Option<i64>>("max_queued_jobs")?.map(i64::unsigned_abs),
    stored_bytes = row.get::<Option<i64>>("max_stored_bytes")?.map(i64::unsigned_abs),
    request_rate = row.get::<Option<i64>>("max_request_rate")?.map(i64::unsigned_abs),
});

/// One user of the service.
#[derive(Clone, Debug)]
pub struct Tenant {
    /// The tenant's name.
    pub name: String,
    /// The tenant's own limits.
    pub limits: TenantLimits,
    /// Whether only the tenant's ledger is left.
    pub is_removed: bool,
}

from_row!(Tenant, |row| { name, limits = TenantLimits::from_row(row)?, is_removed });

impl Tenant {
    fn default_tenant() -> Self {
        Self { name: DEFAULT_TENANT.into(), limits: TenantLimits::default(), is_removed: false }
    }
}

/// The keys and the tenants' limits, as they stood at one revision.
#[derive(Default)]
pub struct Snapshot {
    revision: i64,
    keys: HashMap<KeyHash, ApiKey>,
    limits: HashMap<String, TenantLimits>,
}

impl Snapshot {
    /// Whether an API key was ever made. Revoking the last one must not open the service to everyone.
    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    /// The key with this hash, which may be revoked or expired.
    pub fn key(&self, hash: &KeyHash) -> Option<&ApiKey> {
        self.keys.get(hash)
    }

    /// A tenant's own limits.
    pub fn limits(&self, tenant: &str) -> TenantLimits {
        self.limits.get(tenant).copied().unwrap_or_default()
    }
}

fn no_such_tenant(name: &str) -> Error {
    Error::Setting(format!(
        "there is no tenant {}; `tenants list` shows them, and `tenants create` makes one",
        quoted(name)
    ))
}

/// The tenants in one database.
#[derive(Clone)]
pub struct TenantDirectory {
    database: Database,
}

impl TenantDirectory {
    pub(crate) fn new(database: &Database) -> Self {
        Self { database: database.clone() }
    }

    /// The current keys and limits, or `None` if they have not changed since `known`.
    pub async fn snapshot(&self, known: &Snapshot) -> Result<Option<Snapshot>> {
        let Self { database } = self;
        // The revision is read first, so a change during the other reads is read again next time.
        let (revision,) = database.read(Pool::ApiKeys, REVISION, &[]).await?.swap_remove(0);
        if revision == known.revision {
            return Ok(None);
        }
        let keys = database.read::<ApiKey>(Pool::ApiKeys, keys::ALL_KEYS, &[]).await?.into_iter();
        let tenants = database.read::<Tenant>(Pool::ApiKeys, TENANTS, &[]).await?.into_iter();
        Ok(Some(Snapshot {
            revision,
            keys: keys.map(|key| (key.hash, key)).collect(),
            limits: tenants.map(|tenant| (tenant.name, tenant.limits)).collect(),
        }))
    }

    /// Every tenant in order of name, including the removed ones.
    pub async fn list(&self) -> Result<Vec<Tenant>> {
        let stored = self.database.read::<Tenant>(Pool::Callers, TENANTS, &[]).await?;
        let all = [Tenant::default_tenant()].into_iter().chain(stored);
        Ok(BTreeMap::from_iter(all.map(|it| (it.name.clone(), it))).into_values().collect())
    }

    /// The tenant of this name, even if it is removed.
    pub async fn get(&self, name: &str) -> Result<Tenant> {
        let found = self.database.read(Pool::Callers, TENANT, &values![name]).await?.pop();
        let default = || (name == DEFAULT_TENANT).then(Tenant::default_tenant);
        found.or_else(default).ok_or_else(|| no_such_tenant(name))
    }

    /// Begins a transaction that has locked a tenant, and made it if necessary. Also returns whether the tenant is new.
    async fn make_or_lock(&self, name: &str) -> Result<(Session<'_>, bool)> {
        if !is_name(name) {
            return Err(Error::Setting(
                "a tenant's name is up to 64 letters, digits, - and _".into(),
            ));
        }
        let (mut transaction, name) =
            (self.database.transaction(Pool::Callers).await?, values![name]);
        let added = transaction.execute(ADD, &name).await?;
        transaction.execute(RAISE_REVISION, &name).await?;
        let revived = transaction.execute(REVIVE, &name).await?;
        Ok((transaction, added + revived > 0))
    }

    /// Begins a transaction that has locked a tenant, which must exist.
    async fn lock(&self, name: &str) -> Result<Session<'_>> {
        match self.make_or_lock(name).await? {
            (_, true) if name != DEFAULT_TENANT => Err(no_such_tenant(name)),
            (transaction, _) => Ok(transaction),
        }
    }

    /// Makes a tenant that has no keys yet.
    pub async fn create(
        &self,
        name: &str,
        change: impl FnOnce(&mut TenantLimits),
    ) -> Result<Tenant> {
        match self.make_or_lock(name).await? {
            (transaction, true) if name != DEFAULT_TENANT => {
                commit_limits(transaction, name, change).await
            }
            _ => Err(Error::Setting(format!("the tenant {name} already exists"))),
        }
    }

    /// Changes a tenant's limits.
    pub async fn set_limits(
        &self,
        name: &str,
        change: impl FnOnce(&mut TenantLimits),
    ) -> Result<Tenant> {
        commit_limits(self.lock(name).await?, name, change).await
    }
}

async fn commit_limits(
    mut transaction: Session<'_>,
    name: &str,
    change: impl FnOnce(&mut TenantLimits),
) -> Result<Tenant> {
    let mut tenant: Tenant = transaction.rows(TENANT, &values![name]).await?.swap_remove(0);
    change(&mut tenant.limits);
    let TenantLimits { queued_jobs, stored_bytes, request_rate } = tenant.limits;
    transaction
        .execute(SET_LIMITS, &values![name, queued_jobs, stored_bytes, request_rate])
        .await?;
    transaction.commit().await.map(|()| tenant)
}
