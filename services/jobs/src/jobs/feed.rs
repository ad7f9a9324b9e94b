//! A tenant's jobs, in the order in which they end.
//!
//! Each job gets a *position* when it ends. A reader goes only as far as the *horizon*, below which no transaction can
//! still add a job. So the last position that it has read is all that it needs to go on.

use std::collections::HashMap;
use std::time::Duration;

use backon::BackoffBuilder;
use tokio::time::sleep;

use crate::database::from_row;
use crate::{Job, JobId, Jobs, Result, Subscription, backoff};

const PAGE_JOBS: u32 = 500;
/// A page ends early once its statements exceed this many bytes in all.
pub(super) const PAGE_BYTES: u32 = 256 << 10;
/// No event says that another tenant's transaction has ended, so a reader that waits for one looks again.
const FIRST_PAUSE: Duration = Duration::from_millis(5);

/// A job in a [`Feed`].
pub struct EndedJob {
    /// The job.
    pub job: Job,
    /// A feed that starts from here goes on with the next job.
    pub position: u64,
}

from_row!(EndedJob, |row| { job = Job::from_row(row)?, position = row.convert::<i64, _>("feed_position")? });

/// Reads one tenant's ended jobs.
pub struct Feed {
    tenant: String,
    position: u64,
    subscription: Subscription,
    is_caught_up: bool,
}

impl Jobs {
    /// The tenant's feed, from after `position`, or else from now. Returns `None` for a position that no job has had.
    pub async fn feed(&self, tenant: &str, position: Option<u64>) -> Result<Option<Feed>> {
        let subscription = self.notifier.subscribe_to_feed(tenant);
        let position = match position {
            Some(position) if position > self.store.feed_end().await? => return Ok(None),
            Some(position) => position,
            // The horizon itself may be a position that a crash of the database gives out again.
            None => self.store.last_position(tenant, self.store.feed_horizon().await?).await?,
        };
        Ok(Some(Feed { tenant: tenant.into(), position, subscription, is_caught_up: false }))
    }

    /// The proofs of these jobs, which must be small. A proof that is gone or damaged is left out.
    pub async fn small_proofs(&self, jobs: &[&Job]) -> Result<HashMap<JobId, Vec<u8>>> {
        let ids: Vec<_> = jobs.iter().map(|job| job.id).collect();
        let mut found = self.blobs.read_proofs(&ids).await?;
        let whole = jobs.iter().filter_map(|job| {
            let (id, proof) = found.remove_entry(&job.id)?;
            (blake3::hash(&proof) == job.proof_checksum.as_ref()?[..]).then_some((id, proof))
        });
        Ok(whole.collect())
    }
}

impl Feed {
    /// The position of the last job that was returned, or at which the feed started.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Waits for the next jobs. Dropping the future loses none.
    pub async fn next(&mut self, jobs: &Jobs) -> Result<Vec<EndedJob>> {
        let mut pauses = backoff().with_min_delay(FIRST_PAUSE).build();
        loop {
            if std::mem::take(&mut self.is_caught_up) {
                self.subscription.ended().await;
            }
            let horizon = jobs.store.feed_horizon().await?;
            let mut page =
                jobs.store.feed(&self.tenant, self.position, PAGE_JOBS, PAGE_BYTES).await?;
            let bytes: usize = page.iter().map(|ended| ended.job.statement.len()).sum();
            let is_full = page.len() == PAGE_JOBS as usize || bytes > PAGE_BYTES as usize;
            let is_held_back = page.last().is_some_and(|last| last.position > horizon);
            self.is_caught_up = !is_full && !is_held_back;
            page.retain(|ended| ended.position <= horizon);
            if let Some(last) = page.last() {
                self.position = last.position;
                return Ok(page);
            }
            if is_held_back {
                sleep(pauses.next().unwrap_or_default()).await;
            }
        }
    }
}
