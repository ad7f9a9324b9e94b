//! Reads, cancels or deletes many of a tenant's jobs, a page at a time.

use std::time::Duration;

use backon::Retryable;

use super::PAGE_BYTES;
use crate::{Conflict, Error, Job, JobId, Jobs, Result, State, backoff};

/// Deleting a proof costs as much as storing it, so one statement takes few jobs.
const PAGE_JOBS: usize = 200;
/// How far the clock of an API replica, which makes ids, may be ahead of the database's.
const MAX_CLOCK_LEAD_MS: u64 = 600_000;

/// Some of a tenant's jobs. A selection shrinks as its pages are taken, the newest first.
pub struct Selection {
    states: Vec<State>,
    source: Source,
}

enum Source {
    /// In rising order.
    Ids(Vec<JobId>),
    Filter {
        before: JobId,
        created_before_us: i64,
    },
}

impl Selection {
    /// The jobs that have these ids.
    pub fn of_ids(mut ids: Vec<JobId>) -> Self {
        ids.sort();
        ids.dedup();
        Self { states: State::ALL.into(), source: Source::Ids(ids) }
    }

    /// The jobs in this state that were accepted before this time, in microseconds since 1970.
    pub fn of_filter(state: Option<State>, created_before_us: Option<i64>) -> Self {
        let before = created_before_us.map_or(JobId::max(), |us| {
            let ms = (u64::try_from(us / 1000).unwrap_or(0) + MAX_CLOCK_LEAD_MS).min((1 << 48) - 1);
            uuid::Builder::from_unix_timestamp_millis(ms, &[0; 10]).into_uuid()
        });
        let created_before_us = created_before_us.unwrap_or(i64::MAX);
        let states = state.map_or(State::ALL.into(), |state| vec![state]);
        Self { states, source: Source::Filter { before, created_before_us } }
    }

    fn state_names(&self) -> Vec<&'static str> {
        self.states.iter().map(|state| state.as_str()).collect()
    }
}

impl Jobs {
    /// Takes the next page of a selection, or returns `None` at its end. A page may be empty.
    pub async fn next_page(
        &self,
        tenant: &str,
        selection: &mut Selection,
    ) -> Result<Option<Vec<Job>>> {
        let states = selection.state_names();
        match &mut selection.source {
            Source::Ids(ids) if ids.is_empty() => Ok(None),
            Source::Ids(ids) => {
                let first = ids.len().saturating_sub(PAGE_JOBS);
                let page = self.store.get_all(tenant, &ids[first..], PAGE_BYTES).await?;
                let reached = page.last().map_or(ids[first], |job| job.id);
                ids.truncate(ids.partition_point(|&id| id < reached));
                Ok(Some(page))
            }
            Source::Filter { before, created_before_us } => {
                let mut page =
                    self.store.list(tenant, &states, *before, PAGE_JOBS as u32, PAGE_BYTES).await?;
                let Some(oldest) = page.last() else { return Ok(None) };
                *before = oldest.id;
                page.retain(|job| job.created_us < *created_before_us);
                Ok(Some(page))
            }
        }
    }

    /// Cancels the selected jobs that have not ended, and returns how many.
    pub async fn cancel_all(&self, tenant: &str, mut selection: Selection) -> Result<u64> {
        selection.states.retain(|state| !state.has_ended());
        let (states, mut count) = (selection.state_names(), 0);
        while let Some(ids) = self.next_ids(tenant, &mut selection).await? {
            let cancelled = despite_deadlocks(|| self.store.cancel(tenant, &ids, &states)).await?;
            self.notifier.announce(&cancelled);
            count += cancelled.len() as u64;
        }
        Ok(count)
    }

    /// Deletes the selected jobs that have ended, with their proofs, and returns how many.
    pub async fn delete_all(&self, tenant: &str, mut selection: Selection) -> Result<u64> {
        selection.states.retain(|state| state.has_ended());
        let (states, mut count) = (selection.state_names(), 0);
        while let Some(ids) = self.next_ids(tenant, &mut selection).await? {
            count += despite_deadlocks(|| self.store.delete(tenant, &ids, &states)).await?;
        }
        Ok(count)
    }

    /// The ids may include some that the tenant does not have.
    async fn next_ids(
        &self,
        tenant: &str,
        selection: &mut Selection,
    ) -> Result<Option<Vec<JobId>>> {
        if let Source::Ids(ids) = &mut selection.source {
            let page = ids.split_off(ids.len().saturating_sub(PAGE_JOBS));
            return Ok((!page.is_empty()).then_some(page));
        }
        let page = self.next_page(tenant, selection).await?;
        Ok(page.map(|jobs| jobs.iter().map(|job| job.id).collect()))
    }
}

/// A statement on many jobs can deadlock with a worker's or the sweeper's, and PostgreSQL then ends one of them.
async fn despite_deadlocks<T, F: Future<Output = Result<T>>>(
    write: impl FnMut() -> F,
) -> Result<T> {
    let pauses = backoff().with_min_delay(Duration::from_millis(1)).with_max_times(3);
    write.retry(pauses).when(|error| matches!(error, Error::Conflict(Conflict::Deadlock))).await
}
