//! Tenants, their limits and their API keys. The statements suit both databases.
//!
//! A key is `pm_`, its public id, `_` and 256 random bits. Only its hash is stored; with that many
//! bits, a fast hash leaves nothing to guess.

use std::collections::HashMap;
use std::time::SystemTime;

use zeroize::Zeroizing;

use crate::seal::random;
use crate::store::Argument::{Bytes, Flag, Number, NumberOrNull, Text};
use crate::store::{Access, Session, from_row};
use crate::{Error, Jobs, Result, Store, is_name};

/// Who owns everything where callers are not told apart.
pub const DEFAULT_TENANT: &str = "default";
const ID_BYTES: usize = 8;

const TOUCH: &str = "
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

/// A tenant's own limits. `None` is the service's default.
#[derive(Clone, Copy, Debug, Default)]
pub struct TenantLimits {
    /// Its queued jobs.
    pub queued_jobs: Option<u64>,
    /// Its stored and reserved bytes.
    pub stored_bytes: Option<u64>,
    /// Its calls a second, at each API replica.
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
    /// Its public name.
    pub id: String,
    /// Whom it stands for.
    pub tenant: String,
    /// It may only verify, and fetch what a verifier needs.
    pub verify_only: bool,
    /// When it was made.
    pub created_us: i64,
    /// When it was revoked.
    pub revoked_us: Option<i64>,
    hash: Vec<u8>,
}

from_row!(ApiKey, |row| { id, tenant, verify_only, created_us, revoked_us, hash });

/// The hash by which a key is found.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyHash([u8; 32]);

impl KeyHash {
    /// Of what a caller sent.
    pub fn of(key: &[u8]) -> Self {
        Self(blake3::derive_key("proofmill v1 api key", key))
    }
}

/// The live keys and the tenants' limits, as they stood at one revision.
#[derive(Default)]
pub struct Directory {
    revision: i64,
    has_keys: bool,
    keys: HashMap<KeyHash, ApiKey>,
    limits: HashMap<String, TenantLimits>,
}

impl Directory {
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

impl Jobs {
    /// The directory as it stands, if that is not `known`.
    pub async fn directory(&self, known: &Directory) -> Result<Option<Directory>> {
        let mut session = self.store.session(Access::Prompt).await?;
        // It is read first, so that a change in between is read again next time.
        let (revision,) = session.rows(REVISION, &[]).await?.decode()?.swap_remove(0);
        if revision == known.revision {
            return Ok(None);
        }
        let keys = session.rows(LIVE_KEYS, &[]).await?.decode::<ApiKey>()?.into_iter();
        let tenants = session.rows(TENANTS, &[]).await?.decode::<Tenant>()?.into_iter();
        Ok(Some(Directory {
            revision,
            has_keys: !session.rows(ANY_KEY, &[]).await?.decode::<(String,)>()?.is_empty(),
            keys: keys
                .filter_map(|key| Some((KeyHash(key.hash[..].try_into().ok()?), key)))
                .collect(),
            limits: tenants.map(|tenant| (tenant.name.clone(), tenant.limits())).collect(),
        }))
    }
}

fn now_us() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

impl Store {
    /// A transaction that has made or locked a tenant.
    async fn change_tenant(&self, tenant: &str) -> Result<Box<dyn Session + '_>> {
        if !is_name(tenant) {
            return Err(Error::Setting(
                "a tenant's name is up to 64 letters, digits, - and _".into(),
            ));
        }
        let mut session = self.0.session(Access::Write).await?;
        session.execute(TOUCH, &[Text(tenant)]).await?;
        Ok(session)
    }

    /// Makes a key, and its tenant if that is new. The key cannot be had again.
    pub async fn create_key(
        &self,
        tenant: &str,
        verify_only: bool,
    ) -> Result<(ApiKey, Zeroizing<String>)> {
        let id = hex::encode(*random::<ID_BYTES>()?);
        let digits = Zeroizing::new(hex::encode(&random::<32>()?[..]));
        let secret = Zeroizing::new(["pm", &id, &digits].join("_"));
        let KeyHash(hash) = KeyHash::of(secret.as_bytes());
        let row = [Text(&id), Text(tenant), Bytes(&hash), Flag(verify_only), Number(now_us())];
        let mut session = self.change_tenant(tenant).await?;
        let key = session.rows(INSERT_KEY, &row).await?.decode()?.swap_remove(0);
        session.commit().await.map(|()| (key, secret))
    }

    /// Every key, the revoked ones too.
    pub async fn keys(&self) -> Result<Vec<ApiKey>> {
        self.0.read(KEYS, &[]).await
    }

    /// Revokes a key for good. Revoking it again succeeds.
    pub async fn revoke_key(&self, id: &str) -> Result<ApiKey> {
        // What is no id may be a key, and is not repeated.
        if hex::decode_to_slice(id, &mut [0; ID_BYTES]).is_err() {
            return Err(Error::Setting(
                "a key's id is the 16 hex digits after its pm_; see `keys list`".into(),
            ));
        }
        let mut session = self.0.session(Access::Write).await?;
        let revoked = session.rows(REVOKE, &[Text(&id.to_lowercase()), Number(now_us())]).await?;
        let key: ApiKey = revoked
            .decode()?
            .pop()
            .ok_or_else(|| Error::Setting(format!("there is no key {id}")))?;
        session.execute(TOUCH, &[Text(&key.tenant)]).await?;
        session.commit().await.map(|()| key)
    }

    /// A tenant's own limits, if it has been made.
    pub async fn limits(&self, tenant: &str) -> Result<Option<TenantLimits>> {
        Ok(self.0.read::<Tenant>(TENANT, &[Text(tenant)]).await?.first().map(Tenant::limits))
    }

    /// Changes a tenant's limits, making the tenant if it is new, and returns them all.
    pub async fn set_limits(
        &self,
        tenant: &str,
        change: impl FnOnce(&mut TenantLimits),
    ) -> Result<TenantLimits> {
        let mut session = self.change_tenant(tenant).await?;
        let mut limits =
            session.rows(TENANT, &[Text(tenant)]).await?.decode::<Tenant>()?[0].limits();
        change(&mut limits);
        let [jobs, bytes, rate] =
            [limits.queued_jobs, limits.stored_bytes, limits.request_rate].map(NumberOrNull);
        session.execute(SET_LIMITS, &[Text(tenant), jobs, bytes, rate]).await?;
        session.commit().await.map(|()| limits)
    }
}
