//! The tenant directory: tenants, their limits and their API keys. The statements suit both databases.
//!
//! A key is `pm_`, its public id, `_` and 256 random bits. Only the key's hash is stored. With that
//! many random bits, a fast hash is enough.

use std::collections::HashMap;
use std::time::SystemTime;

use zeroize::Zeroizing;

use crate::database::{Database, Pool, Session, from_row, values};
use crate::seal::random;
use crate::store::JobStore;
use crate::{Error, Result, Usage, is_name, quota};

/// The tenant of every caller who needs no API key.
pub const DEFAULT_TENANT: &str = "default";
const ID_BYTES: usize = 8;

const RAISE_REVISION: &str = "
    INSERT INTO tenants (name, revision) VALUES ($1, 1)
    ON CONFLICT (name) DO UPDATE SET revision = tenants.revision + 1";
const SET_LIMITS: &str = "
    UPDATE tenants SET max_queued_jobs = $2, max_stored_bytes = $3, max_request_rate = $4
    WHERE name = $1";
const TENANT: &str = "SELECT * FROM tenants WHERE name = $1";
const TENANTS: &str = "SELECT * FROM tenants";
const REVISION: &str = "SELECT CAST(coalesce(sum(revision), 0) AS bigint) FROM tenants";
const INSERT_KEY: &str = "INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5, NULL) RETURNING *";
const REVOKE: &str =
    "UPDATE api_keys SET revoked_us = coalesce(revoked_us, $2) WHERE id = $1 RETURNING *";
const KEYS: &str = "SELECT * FROM api_keys ORDER BY tenant, created_us, id";
const LIVE_KEYS: &str = "SELECT * FROM api_keys WHERE revoked_us IS NULL";
const ANY_KEY: &str = "SELECT id FROM api_keys LIMIT 1";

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

struct Tenant {
    name: String,
    max_queued_jobs: Option<i64>,
    max_stored_bytes: Option<i64>,
    max_request_rate: Option<i64>,
}

from_row!(Tenant, |row| { name, max_queued_jobs, max_stored_bytes, max_request_rate });

impl Tenant {
    fn limits(&self) -> TenantLimits {
        TenantLimits {
            queued_jobs: self.max_queued_jobs.map(i64::unsigned_abs),
            stored_bytes: self.max_stored_bytes.map(i64::unsigned_abs),
            request_rate: self.max_request_rate.map(i64::unsigned_abs),
        }
    }
}

/// All that is known of an API key. Times are microseconds since 1970.
pub struct ApiKey {
    /// The key's public name.
    pub id: String,
    /// The tenant that the key belongs to.
    pub tenant: String,
    /// Whether the key may only verify, and fetch what a verifier needs.
    pub verify_only: bool,
    /// When the key was made.
    pub created_us: i64,
    /// When the key was revoked.
    pub revoked_us: Option<i64>,
    hash: Vec<u8>,
}

from_row!(ApiKey, |row| { id, tenant, verify_only, created_us, revoked_us, hash });

/// The hash by which a key is found.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyHash([u8; 32]);

impl KeyHash {
    /// Hashes the key that a caller sent.
    pub fn of(key: &[u8]) -> Self {
        Self(blake3::derive_key("proofmill v1 api key", key))
    }
}

/// The live keys and the tenants' limits, as they stood at one revision.
#[derive(Default)]
pub struct Snapshot {
    revision: i64,
    has_keys: bool,
    keys: HashMap<KeyHash, ApiKey>,
    limits: HashMap<String, TenantLimits>,
}

impl Snapshot {
    /// Whether an API key was ever made. Revoking the last one must not open the service to everyone.
    pub fn has_keys(&self) -> bool {
        self.has_keys
    }

    /// The key with this hash, unless it is revoked.
    pub fn key(&self, hash: &KeyHash) -> Option<&ApiKey> {
        self.keys.get(hash)
    }

    /// A tenant's own limits.
    pub fn limits(&self, tenant: &str) -> TenantLimits {
        self.limits.get(tenant).copied().unwrap_or_default()
    }
}

fn now_us() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

/// The tenants in one database.
#[derive(Clone)]
pub struct TenantDirectory {
    database: Database,
}

impl TenantDirectory {
    /// The directory needs no queue and no seal key, so an operator's command can use it alone.
    pub fn new(database: &Database) -> Self {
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
        let keys = database.read::<ApiKey>(Pool::ApiKeys, LIVE_KEYS, &[]).await?.into_iter();
        let tenants = database.read::<Tenant>(Pool::ApiKeys, TENANTS, &[]).await?.into_iter();
        Ok(Some(Snapshot {
            revision,
            has_keys: self.has_keys().await?,
            keys: keys
                .filter_map(|key| Some((KeyHash(key.hash[..].try_into().ok()?), key)))
                .collect(),
            limits: tenants.map(|tenant| (tenant.name.clone(), tenant.limits())).collect(),
        }))
    }

    /// Whether an API key was ever made.
    pub async fn has_keys(&self) -> Result<bool> {
        Ok(!self.database.read::<()>(Pool::ApiKeys, ANY_KEY, &[]).await?.is_empty())
    }

    /// Begins a transaction that has created or locked a tenant.
    async fn change_tenant(&self, tenant: &str) -> Result<Session<'_>> {
        if !is_name(tenant) {
            return Err(Error::Setting(
                "a tenant's name is up to 64 letters, digits, - and _".into(),
            ));
        }
        let mut transaction = self.database.transaction(Pool::Callers).await?;
        transaction.execute(RAISE_REVISION, &values![tenant]).await?;
        Ok(transaction)
    }

    /// Makes a key, and its tenant if that is new. The key itself is returned only this once.
    pub async fn create_key(
        &self,
        tenant: &str,
        verify_only: bool,
    ) -> Result<(ApiKey, Zeroizing<String>)> {
        let id = hex::encode(*random::<ID_BYTES>()?);
        let digits = Zeroizing::new(hex::encode(&random::<32>()?[..]));
        let secret = Zeroizing::new(["pm", &id, &digits].join("_"));
        let KeyHash(hash) = KeyHash::of(secret.as_bytes());
        let row = values![&id, tenant, &hash[..], verify_only, now_us()];
        let mut transaction = self.change_tenant(tenant).await?;
        let key = transaction.rows(INSERT_KEY, &row).await?.swap_remove(0);
        transaction.commit().await.map(|()| (key, secret))
    }

    /// Every key, including the revoked ones.
    pub async fn keys(&self) -> Result<Vec<ApiKey>> {
        self.database.read(Pool::Callers, KEYS, &[]).await
    }

    /// Revokes a key for good. Revoking it again succeeds.
    pub async fn revoke_key(&self, id: &str) -> Result<ApiKey> {
        // Text that is not an id may be a whole key, so the error does not repeat it.
        if hex::decode_to_slice(id, &mut [0; ID_BYTES]).is_err() {
            return Err(Error::Setting(
                "a key's id is the 16 hex digits after its pm_; see `keys list`".into(),
            ));
        }
        let mut transaction = self.database.transaction(Pool::Callers).await?;
        let mut revoked = transaction.rows(REVOKE, &values![&id.to_lowercase(), now_us()]).await?;
        let key: ApiKey =
            revoked.pop().ok_or_else(|| Error::Setting(format!("there is no key {id}")))?;
        transaction.execute(RAISE_REVISION, &values![&key.tenant]).await?;
        transaction.commit().await.map(|()| key)
    }

    /// A tenant's own limits, or `None` if there is no such tenant.
    pub async fn limits(&self, tenant: &str) -> Result<Option<TenantLimits>> {
        let found = self.database.read::<Tenant>(Pool::Callers, TENANT, &values![tenant]).await?;
        Ok(found.first().map(Tenant::limits))
    }

    /// Changes a tenant's limits, and returns them all. A new tenant is created.
    pub async fn set_limits(
        &self,
        tenant: &str,
        change: impl FnOnce(&mut TenantLimits),
    ) -> Result<TenantLimits> {
        let mut transaction = self.change_tenant(tenant).await?;
        let mut limits = transaction.rows::<Tenant>(TENANT, &values![tenant]).await?[0].limits();
        change(&mut limits);
        let values = values![tenant, limits.queued_jobs, limits.stored_bytes, limits.request_rate];
        transaction.execute(SET_LIMITS, &values).await?;
        transaction.commit().await.map(|()| limits)
    }

    /// Counts what a tenant has now. A server uses the cache in [`Quotas`](crate::Quotas) instead.
    pub async fn usage(&self, tenant: &str) -> Result<Usage> {
        quota::count(&JobStore::new(&self.database), tenant).await
    }
}
