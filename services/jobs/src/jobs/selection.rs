//! Reads, cancels or deletes many jobs, a page at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use backon::Retryable;

use super::PAGE_BYTES;
use crate::{Conflict, Error, Job, JobId, Jobs, LIST_BYTES, Labels, Result, Scope, State, backoff};

/// Deleting a proof costs as much as storing it, so one statement takes few jobs.
const PAGE_JOBS: usize = 200;
/// How far the clock of an API replica, which makes ids, may be from the database's.
const MAX_CLOCK_SKEW_MS: i64 = 600_000;

/// Selects the jobs that meet every condition that is set. Times are microseconds since 1970.
#[derive(Default)]
pub struct Filter {
    /// The jobs' state.
    pub state: Option<State>,
    /// The earliest time at which the jobs were accepted.
    pub created_since_us: Option<i64>,
    /// The time before which the jobs were accepted.
    pub created_before_us: Option<i64>,
    /// The jobs' circuit.
    pub circuit_name: Option<String>,
    /// Labels that the jobs must all have.
    pub labels: Labels,
}

impl Filter {
    /// The database checks the state, and narrows the times by the jobs' ids.
    fn accepts(&self, job: &Job) -> bool {
        self.created_since_us.is_none_or(|time| job.created_us >= time)
            && self.created_before_us.is_none_or(|time| job.created_us < time)
            && self.circuit_name.as_ref().is_none_or(|name| *name == job.circuit_name)
            && self.labels.iter().all(|(key, value)| job.labels.get(key) == Some(value))
    }
}

/// The first id that a replica makes at this time, if its clock is `skew_ms` ahead.
fn first_id_at(time_us: i64, skew_ms: i64) -> JobId {
    let ms = (time_us / 1000 + skew_ms).clamp(0, (1 << 48) - 1);
    uuid::Builder::from_unix_timestamp_millis(ms as u64, &[0; 10]).into_uuid()
}

/// Some jobs. A selection shrinks as its pages are taken, the newest first.
pub struct Selection {
    states: Vec<State>,
    source: Source,
}

enum Source {
    /// In rising order.
    Ids(Vec<JobId>),
    /// The jobs that pass the filter, among those with ids in a range.
    Filter(Filter, std::ops::Range<JobId>),
}

impl Selection {
    /// The jobs that have these ids.
    pub fn of_ids(mut ids: Vec<JobId>) -> Self {
        ids.sort();
        ids.dedup();
        Self { states: State::ALL.into(), source: Source::Ids(ids) }
    }

    /// The jobs that pass a filter, and are older than the job `before` if that is given.
    pub fn of_filter(filter: Filter, before: Option<JobId>) -> Self {
        let start = filter.created_since_us.map(|time| first_id_at(time, -MAX_CLOCK_SKEW_MS));
        let end = filter.created_before_us.map(|time| first_id_at(time, MAX_CLOCK_SKEW_MS));
        let ids =
            start.unwrap_or_default()..end.into_iter().chain(before).min().unwrap_or(JobId::max());
        let states = filter.state.map_or(State::ALL.into(), |state| vec![state]);
        Self { states, source: Source::Filter(filter, ids) }
    }

    fn state_names(&self) -> Vec<&'static str> {
        self.states.iter().map(|state| state.as_str()).collect()
    }
}

impl Jobs {
    /// The first `limit` jobs of a selection. The list ends early once its statements exceed [`LIST_BYTES`].
    pub async fn list(
        &self,
        scope: Scope<'_>,
        mut selection: Selection,
        limit: usize,
    ) -> Result<Vec<Job>> {
        let (mut jobs, mut bytes, mut wanted) = (Vec::new(), 0, limit);
        while jobs.len() < limit
            && let Some(room) = (LIST_BYTES as usize).checked_sub(bytes)
            && let Some(page) = self.take(scope, &mut selection, wanted, room as u32).await?
        {
            bytes += page.iter().map(|job| job.statement.len()).sum::<usize>();
            jobs.extend(page);
            wanted = limit.max(PAGE_JOBS);
        }
        jobs.truncate(limit);
        Ok(jobs)
    }

    /// Takes the next page of a selection, or returns `None` at its end. A page may be empty.
    pub async fn next_page(
        &self,
        scope: Scope<'_>,
        selection: &mut Selection,
    ) -> Result<Option<Vec<Job>>> {
        self.take(scope, selection, PAGE_JOBS, PAGE_BYTES).await
    }

    /// Reads up to `count` jobs, and returns the selected ones among them.
    async fn take(
        &self,
        scope: Scope<'_>,
        selection: &mut Selection,
        count: usize,
        bytes: u32,
    ) -> Result<Option<Vec<Job>>> {
        let (store, states) = (&self.store, selection.state_names());
        match &mut selection.source {
            Source::Ids(ids) if ids.is_empty() => Ok(None),
            Source::Ids(ids) => {
                let some = &ids[ids.len().saturating_sub(count)..];
                let mut page = match scope {
                    Scope::Tenant(tenant) => store.get_all(tenant, some, bytes).await?,
                    Scope::AllTenants => store.reread(some).await?,
                };
                page.sort_by_key(|job| std::cmp::Reverse(job.id));
                let reached = page.last().map_or(some[0], |job| job.id);
                ids.truncate(ids.partition_point(|&id| id < reached));
                Ok(Some(page))
            }
            Source::Filter(_, ids) if ids.is_empty() => Ok(None),
            Source::Filter(filter, ids) => {
                let count = count as u32;
                let mut page = match scope {
                    Scope::Tenant(tenant) => {
                        store.list(tenant, &states, ids.end, count, bytes).await?
                    }
                    Scope::AllTenants => {
                        store.list_all_tenants(&states, ids.end, count, bytes).await?
                    }
                };
                let page_bytes: usize = page.iter().map(|job| job.statement.len()).sum();
                let is_full = page.len() == count as usize || page_bytes > bytes as usize;
                ids.end = page.last().filter(|_| is_full).map_or(ids.start, |oldest| oldest.id);
                page.retain(|job| filter.accepts(job));
                Ok(Some(page))
            }
        }
    }

    /// Cancels the selected jobs that have not ended, and returns how many.
    pub async fn cancel_all(&self, scope: Scope<'_>, mut selection: Selection) -> Result<u64> {
        selection.states.retain(|state| !state.has_ended());
        let (states, mut count) = (selection.state_names(), 0);
        while let Some(page) = self.next_ids(scope, &mut selection).await? {
            for (tenant, ids) in &page {
                let cancelled =
                    despite_deadlocks(|| self.store.cancel(tenant, ids, &states)).await?;
                self.notifier.announce(&cancelled);
                count += cancelled.len() as u64;
            }
        }
        Ok(count)
    }

    /// Deletes the selected jobs that have ended, with their proofs, and returns how many.
    pub async fn delete_all(&self, scope: Scope<'_>, mut selection: Selection) -> Result<u64> {
        selection.states.retain(|state| state.has_ended());
        let (states, mut count) = (selection.state_names(), 0);
        while let Some(page) = self.next_ids(scope, &mut selection).await? {
            for (tenant, ids) in &page {
                count += despite_deadlocks(|| self.store.delete(tenant, ids, &states)).await?;
            }
        }
        Ok(count)
    }

    /// The next ids, by tenant. They may include some that the tenant does not have.
    async fn next_ids(
        &self,
        scope: Scope<'_>,
        selection: &mut Selection,
    ) -> Result<Option<BTreeMap<String, Vec<JobId>>>> {
        if let (Scope::Tenant(tenant), Source::Ids(ids)) = (scope, &mut selection.source) {
            let page = ids.split_off(ids.len().saturating_sub(PAGE_JOBS));
            return Ok((!page.is_empty()).then(|| [(tenant.into(), page)].into()));
        }
        let Some(page) = self.next_page(scope, selection).await? else { return Ok(None) };
        let mut by_tenant = BTreeMap::<_, Vec<_>>::new();
        for job in page {
            by_tenant.entry(job.tenant).or_default().push(job.id);
        }
        Ok(Some(by_tenant))
    }
}

/// A statement on many jobs can deadlock with a worker's or the sweeper's, and PostgreSQL then ends one of them.
async fn despite_deadlocks<T, F: Future<Output = Result<T>>>(
    write: impl FnMut() -> F,
) -> Result<T> {
    let pauses = backoff().with_min_delay(Duration::from_millis(1)).with_max_times(3);
    write.retry(pauses).when(|error| matches!(error, Error::Conflict(Conflict::Deadlock))).await
}
