//! API keys.
//!
//! A key is `pm_`, its public id, `_` and 256 random bits. Only the key's hash is stored. With that
//! many random bits, a fast hash is enough.

use zeroize::Zeroizing;

use super::{RAISE_REVISION, TenantDirectory};
use crate::database::{Pool, Session, from_row, values};
use crate::seal::random;
use crate::{Error, Result, now_us};

const ID_BYTES: usize = 8;
const MAX_LABEL_BYTES: usize = 256;

macro_rules! keys {
    ($rest:literal) => {
        concat!(
            "SELECT id, tenant, hash, verify_only, created_us, revoked_us, label, expires_us, used_us
             FROM api_keys LEFT JOIN key_details USING (id) ",
            $rest
        )
    };
}

pub(super) const ALL_KEYS: &str = keys!("");
const LISTED_KEYS: &str = keys!("WHERE is_erased IS NOT true ORDER BY tenant, created_us, id");
const KEY: &str = keys!("WHERE id = $1 AND is_erased IS NOT true");
const ANY_KEY: &str = "SELECT id FROM api_keys LIMIT 1";
const INSERT: &str = "INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5, NULL)";
const REVOKE: &str = "UPDATE api_keys SET revoked_us = coalesce(revoked_us, $2) WHERE id = $1";
const SET_DETAILS: &str = "
    INSERT INTO key_details (id, label, expires_us) VALUES ($1, $2, $3)
    ON CONFLICT (id) DO UPDATE SET label = $2, expires_us = $3";
const NOTE_USE: &str = "
    INSERT INTO key_details (id, used_us) VALUES ($1, $2)
    ON CONFLICT (id) DO UPDATE SET used_us = $2 WHERE coalesce(key_details.used_us, 0) < $2";

/// What an operator may say of a key.
#[derive(Clone, Debug, Default)]
pub struct KeyDetails {
    /// What the key is for.
    pub label: Option<String>,
    /// When the key stops working.
    pub expires_us: Option<i64>,
}

from_row!(KeyDetails, |row| { label, expires_us });

/// All that is known of an API key. Times are microseconds since 1970.
#[derive(Clone)]
pub struct ApiKey {
    /// The key's public name.
    pub id: String,
    /// The tenant that the key belongs to.
    pub tenant: String,
    /// Whether the key may only verify, and fetch what a verifier needs.
    pub verify_only: bool,
    /// The key's label and expiry.
    pub details: KeyDetails,
    /// When the key was made.
    pub created_us: i64,
    /// When the key was revoked.
    pub revoked_us: Option<i64>,
    /// When an API replica last accepted the key.
    pub used_us: Option<i64>,
    pub(super) hash: KeyHash,
}

from_row!(ApiKey, |row| {
    id,
    tenant,
    verify_only,
    details = KeyDetails::from_row(row)?,
    created_us,
    revoked_us,
    used_us,
    hash = KeyHash(row.get::<Vec<u8>>("hash")?.try_into().unwrap_or_default()),
});

/// Whether a key works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyState {
    /// The key works.
    Live,
    /// The key's time is over. A later expiry makes it live again.
    Expired,
    /// The key will never work again.
    Revoked,
}

impl ApiKey {
    /// The key's state, by this machine's clock.
    pub fn state(&self) -> KeyState {
        match (self.revoked_us, self.details.expires_us) {
            (Some(_), _) => KeyState::Revoked,
            (None, Some(time)) if time <= now_us() => KeyState::Expired,
            _ => KeyState::Live,
        }
    }
}

/// The hash by which a key is found.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyHash([u8; 32]);

impl KeyHash {
    /// Hashes the key that a caller sent.
    pub fn of(key: &[u8]) -> Self {
        Self(blake3::derive_key("proofmill v1 api key", key))
    }
}

async fn read_key(transaction: &mut Session<'_>, id: &str) -> Result<ApiKey> {
    let found = transaction.rows(KEY, &values![id]).await?.pop();
    found.ok_or_else(|| Error::Setting(format!("there is no key {id}")))
}

async fn commit_details(
    mut transaction: Session<'_>,
    id: &str,
    details: &KeyDetails,
) -> Result<ApiKey> {
    let label = details.label.as_deref();
    if label.is_some_and(|label| label.len() > MAX_LABEL_BYTES) {
        return Err(Error::Setting(format!("a key's label has at most {MAX_LABEL_BYTES} bytes")));
    }
    let expires_us = details.expires_us.map(i64::unsigned_abs);
    transaction.execute(SET_DETAILS, &values![id, label, expires_us]).await?;
    let key = read_key(&mut transaction, id).await?;
    transaction.commit().await.map(|()| key)
}

impl TenantDirectory {
    /// Whether an API key was ever made.
    pub async fn has_keys(&self) -> Result<bool> {
        Ok(!self.database.read::<()>(Pool::ApiKeys, ANY_KEY, &[]).await?.is_empty())
    }

    /// Makes a key, and its tenant if that is new. The key itself is returned only this once.
    pub async fn create_key(
        &self,
        tenant: &str,
        verify_only: bool,
        details: &KeyDetails,
    ) -> Result<(ApiKey, Zeroizing<String>)> {
        let id = hex::encode(*random::<ID_BYTES>()?);
        let digits = Zeroizing::new(hex::encode(&random::<32>()?[..]));
        let secret = Zeroizing::new(["pm", &id, &digits].join("_"));
        let KeyHash(hash) = KeyHash::of(secret.as_bytes());
        let (mut transaction, _) = self.make_or_lock(tenant).await?;
        transaction
            .execute(INSERT, &values![&id, tenant, &hash[..], verify_only, now_us()])
            .await?;
        Ok((commit_details(transaction, &id, details).await?, secret))
    }

    /// The keys of the tenants that exist, including the revoked and the expired ones.
    pub async fn keys(&self) -> Result<Vec<ApiKey>> {
        self.database.read(Pool::Callers, LISTED_KEYS, &[]).await
    }

    /// Begins a transaction that has locked a key's tenant.
    async fn lock_key(&self, id: &str) -> Result<(Session<'_>, ApiKey)> {
        // Text that is not an id may be a whole key, so the error does not repeat it.
        if hex::decode_to_slice(id, &mut [0; ID_BYTES]).is_err() {
            return Err(Error::Setting(
                "a key's id is the 16 hex digits after its pm_; see `keys list`".into(),
            ));
        }
        let mut transaction = self.database.transaction(Pool::Callers).await?;
        let ApiKey { id, tenant, .. } = read_key(&mut transaction, &id.to_lowercase()).await?;
        transaction.execute(RAISE_REVISION, &values![&tenant]).await?;
        let key = read_key(&mut transaction, &id).await?;
        Ok((transaction, key))
    }

    /// Changes a key's label or expiry.
    pub async fn change_key(
        &self,
        id: &str,
        change: impl FnOnce(&mut KeyDetails),
    ) -> Result<ApiKey> {
        let (transaction, mut key) = self.lock_key(id).await?;
        change(&mut key.details);
        commit_details(transaction, &key.id, &key.details).await
    }

    /// Revokes a key for good. Revoking it again succeeds.
    pub async fn revoke_key(&self, id: &str) -> Result<ApiKey> {
        let (mut transaction, key) = self.lock_key(id).await?;
        transaction.execute(REVOKE, &values![&key.id, now_us()]).await?;
        let key = read_key(&mut transaction, &key.id).await?;
        transaction.commit().await.map(|()| key)
    }

    /// Records that a key was accepted at this time.
    pub async fn note_use(&self, id: &str, used_us: i64) -> Result<()> {
        let mut writer = self.database.hasty_writer(Pool::Work).await?;
        writer.execute(NOTE_USE, &values![id, used_us]).await.map(drop)
    }
}
