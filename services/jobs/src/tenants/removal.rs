//! Removes a tenant. Each step can be repeated, and the tenant stays listed until the last. So an operator can finish a
//! removal that was interrupted, by asking for it again.

use tokio::time::{Instant, sleep_until};

use super::{DEFAULT_TENANT, MAX_SNAPSHOT_AGE, TenantLimits, commit_limits};
use crate::database::{Session, values};
use crate::{Conflict, Error, Filter, Result, Selection, Storage, now_us};

const REVOKE_KEYS: &str =
    "UPDATE api_keys SET revoked_us = $2 WHERE tenant = $1 AND revoked_us IS NULL";
const LAST_REVOKED: &str = "SELECT coalesce(max(revoked_us), 0) FROM api_keys WHERE tenant = $1";
const ERASE_KEYS: &str = "
    INSERT INTO key_details (id, is_erased) SELECT id, true FROM api_keys WHERE tenant = $1
    ON CONFLICT (id) DO UPDATE SET is_erased = true, label = NULL, used_us = NULL";
const DELETE_NAMES: &str = "DELETE FROM circuit_names WHERE tenant = $1";
const DELETE_CIRCUITS: &str = "DELETE FROM circuits WHERE tenant = $1";
const MARK_REMOVED: &str = "INSERT INTO removed_tenants VALUES ($1)";

/// What a removal has erased.
#[derive(Clone, Copy, Default)]
pub struct Erased {
    /// The jobs, with their witnesses and proofs.
    pub jobs: u64,
    /// The registered circuits.
    pub circuits: u64,
}

impl Storage {
    /// Revokes a tenant's keys, and erases everything of the tenant's but its ledger.
    pub async fn remove_tenant(&self, name: &str) -> Result<Erased> {
        let mut transaction = self.lock_and_revoke(name).await?;
        let (revoked_us,): (i64,) = transaction.rows(LAST_REVOKED, &values![name]).await?[0];
        transaction.commit().await?;
        let is_recent = now_us() - revoked_us < MAX_SNAPSHOT_AGE.as_micros() as i64;
        let keys_are_dead = Instant::now() + MAX_SNAPSHOT_AGE * u32::from(is_recent);

        // An API replica may accept the keys for a moment longer, so the data is erased again after that.
        let mut erased = Erased::default();
        self.erase_jobs(name, &mut erased).await?;
        sleep_until(keys_are_dead).await;
        self.erase_jobs(name, &mut erased).await?;

        self.uploads.discard_all_of(name).await?;
        let (mut transaction, tenant) = (self.lock_and_revoke(name).await?, values![name]);
        transaction.execute(DELETE_NAMES, &tenant).await?;
        erased.circuits = match transaction.execute(DELETE_CIRCUITS, &tenant).await {
            Err(Error::Conflict(Conflict::MissingRow)) => {
                return Err(Error::Setting(format!(
                    "{name} is still submitting jobs; stop that, and remove it again"
                )));
            }
            deleted => deleted?,
        };
        transaction.execute(ERASE_KEYS, &tenant).await?;
        if name != DEFAULT_TENANT {
            transaction.execute(MARK_REMOVED, &tenant).await?;
        }
        commit_limits(transaction, name, |limits| *limits = TenantLimits::default()).await?;
        while self.blobs.purge_loose_file().await? {}
        self.database.scrub().await.map(|()| erased)
    }

    async fn lock_and_revoke(&self, name: &str) -> Result<Session<'_>> {
        let mut transaction = self.tenants.lock(name).await?;
        transaction.execute(REVOKE_KEYS, &values![name, now_us()]).await?;
        Ok(transaction)
    }

    /// Cancelling first enters each unfinished job in the ledger.
    async fn erase_jobs(&self, name: &str, erased: &mut Erased) -> Result<()> {
        let all = || Selection::of_filter(Filter::default(), None);
        self.jobs.cancel_all(name.into(), all()).await?;
        erased.jobs += self.jobs.delete_all(name.into(), all()).await?;
        Ok(())
    }
}
