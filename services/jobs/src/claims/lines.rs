//! Decides whose jobs a claim takes.
//!
//! Queued jobs stand in *lines*, which the schema explains. A *survey* reads the head of every line. That costs more
//! with many tenants, or while a backup keeps dead rows alive. So a worker reuses its survey for a moment, and
//! remembers how far it has come in each line. A claim then reads only the jobs that it takes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use super::ClaimFilter;
use crate::database::from_row;
use crate::store::JobStore;
use crate::{CircuitKey, ClaimedJob, JobId, Lane, Result};

/// The jobs of one line need the same memory, give or take this. The schemas have the same number.
const MEMORY_STEP_BYTES: u64 = 1 << 26;
/// A survey serves for this long, or for [`AGE_FACTOR`] times as long as it takes.
const MIN_AGE: Duration = Duration::from_millis(10);
const AGE_FACTOR: u32 = 20;
/// Even a worker with nothing to do rests for this many times as long as a survey takes.
const REST_FACTOR: u32 = 4;
/// A busy machine delays some surveys, so the quickest of the last few says what one takes.
const TIMES_KEPT: usize = 4;

/// The queued jobs that differ only in their age, and a little in their memory.
pub(crate) struct Line {
    pub(crate) kind: String,
    pub(crate) lane: Lane,
    pub(crate) seal_key_id: String,
    pub(crate) memory_step: u64,
    pub(crate) tenant: String,
    pub(crate) priority: i64,
    /// No job of the line is older than this, as far as the worker knows.
    pub(crate) first_id: JobId,
    /// What the first job needed when the line was surveyed.
    pub(crate) memory_bytes: u64,
    /// The first job's stored circuit.
    pub(super) circuit_key: Option<CircuitKey>,
    /// Whether a claim has found nothing more in the line to take.
    pub(super) is_dry: bool,
    /// Whether `first_id` is a job that was chosen for its key. A claim then takes only that job from the line.
    pub(crate) is_steered: bool,
}

from_row!(Line, |row| {
    kind,
    lane = Lane::from_row(row)?,
    seal_key_id,
    memory_step as i64,
    tenant,
    priority as i32,
    first_id = row.get("id")?,
    memory_bytes as i64,
    circuit_key,
    is_dry = false,
    is_steered = false,
});

impl Line {
    /// The kind as workers know it. SQLite's migration 9 and PostgreSQL's migration 15 explain the endings.
    pub(crate) fn plain_kind(&self) -> &str {
        self.kind.trim_end_matches(" split").trim_end_matches(crate::uploads::UPLOADED)
    }

    fn suits(&self, filter: &ClaimFilter, seal_key_ids: &[String]) -> bool {
        self.memory_step <= filter.memory_bytes / MEMORY_STEP_BYTES
            && filter.devices.contains(&&*self.lane.device)
            && filter.kinds.iter().any(|known| known == self.plain_kind())
            && seal_key_ids.contains(&self.seal_key_id)
            && !filter.except_tenants.contains(&self.tenant)
    }

    fn has_held(&self, claimed: &ClaimedJob) -> bool {
        (&self.kind, &self.lane.device, &self.seal_key_id)
            == (&claimed.kind, &claimed.job.lane.device, &claimed.seal_key_id)
            && self.memory_step == claimed.memory_bytes / MEMORY_STEP_BYTES
            && self.priority == claimed.job.priority as i64
    }
}

/// What one claim asks of one tenant.
pub(crate) struct Share {
    tenant: String,
    /// Positions in the survey.
    pub(crate) lines: Vec<usize>,
    pub(crate) jobs: usize,
}

/// The queue, as this process last saw it.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) lines: Vec<Line>,
    /// The running jobs of each tenant, which matter only if several have lines.
    running: HashMap<String, i64>,
    ended_at: Option<Instant>,
    times: VecDeque<Duration>,
    /// The tenant whose turn was last.
    last_tenant: String,
}

impl Survey {
    pub(super) async fn repeat(&mut self, store: &JobStore) -> Result<()> {
        let started = Instant::now();
        self.lines = store.lines().await?;
        self.running.clear();
        if self.lines.iter().any(|line| line.tenant != self.lines[0].tenant) {
            self.running.extend(store.running_jobs().await?);
        }
        self.times.push_front(started.elapsed());
        self.times.truncate(TIMES_KEPT);
        self.ended_at = Some(Instant::now());
        Ok(())
    }

    fn time(&self) -> Duration {
        self.times.iter().copied().min().unwrap_or_default()
    }

    pub(super) fn is_stale(&self) -> bool {
        self.ended_at.is_none_or(|at| at.elapsed() >= MIN_AGE.max(AGE_FACTOR * self.time()))
    }

    /// How long to wait before the next survey, at least.
    pub(super) fn rest_left(&self) -> Duration {
        self.ended_at
            .map_or(Duration::ZERO, |at| (REST_FACTOR * self.time()).saturating_sub(at.elapsed()))
    }

    /// The positions of the lines from which this worker can take jobs.
    pub(super) fn suiting(&self, filter: &ClaimFilter, seal_key_ids: &[String]) -> Vec<usize> {
        (0..self.lines.len()).filter(|&at| self.lines[at].suits(filter, seal_key_ids)).collect()
    }

    /// Those of `lines` that may still have jobs.
    pub(super) fn open<'a>(&'a self, lines: &'a [usize]) -> impl Iterator<Item = &'a Line> {
        lines.iter().map(|&at| &self.lines[at]).filter(|line| !line.is_dry)
    }

    /// If these lines are all dry, opens them again. New jobs most often join a line that had some just now.
    pub(super) fn reopen_if_all_dry(&mut self, lines: &[usize]) {
        if self.open(lines).next().is_none() {
            lines.iter().for_each(|&at| self.lines[at].is_dry = false);
        }
    }

    /// Shares out `jobs` among the tenants of `lines`, and returns them in the order of their turns. Each job goes to the
    /// tenant that then has the fewest running. Equal tenants take turns, starting after the one that was served last.
    pub(super) fn share_out(&self, lines: &[usize], jobs: usize) -> Vec<Share> {
        let mut lines_of = HashMap::<&str, Vec<_>>::new();
        for &at in lines.iter().filter(|&&at| !self.lines[at].is_dry) {
            lines_of.entry(&self.lines[at].tenant).or_default().push(at);
        }
        let place_of = |tenant| {
            let running = self.running.get(tenant).copied().unwrap_or(0);
            Reverse((running, tenant <= &*self.last_tenant, tenant, None))
        };
        let mut next: BinaryHeap<_> = lines_of.keys().copied().map(place_of).collect();
        let mut shares = Vec::<Share>::new();
        for _ in 0..jobs {
            let Some(mut first) = next.peek_mut() else { break };
            let Reverse((running, _, tenant, turn)) = &mut *first;
            let turn = *turn.get_or_insert_with(|| {
                let lines = lines_of.remove(tenant).unwrap_or_default();
                shares.push(Share { tenant: tenant.to_string(), lines, jobs: 0 });
                shares.len() - 1
            });
            shares[turn].jobs += 1;
            *running += 1;
        }
        shares
    }

    /// Learns from a claim of `shares`, which was cut off at `limit` jobs and at `memory_bytes`. Returns its jobs in the
    /// order in which they should start: each tenant's first, then each tenant's second, and so on.
    pub(super) fn note(
        &mut self,
        shares: &[Share],
        mut claimed: Vec<ClaimedJob>,
        (limit, memory_bytes): (usize, u64),
    ) -> Vec<ClaimedJob> {
        let (count, used) = (claimed.len(), claimed.iter().map(|job| job.memory_bytes).sum());
        let steps_left = memory_bytes.saturating_sub(used) / MEMORY_STEP_BYTES;
        claimed.sort_by_key(|claimed| (Reverse(claimed.job.priority as i32), claimed.job.id));
        let mut jobs_of = HashMap::<_, Vec<_>>::new();
        for job in claimed {
            jobs_of.entry(job.job.tenant.clone()).or_default().push(job);
        }
        let rotation = jobs_of.keys().max_by_key(|&tenant| (*tenant <= self.last_tenant, tenant));
        if let Some(last) = rotation {
            self.last_tenant.clone_from(last);
        }

        let mut ranked = Vec::with_capacity(count);
        for share in shares {
            let jobs = jobs_of.remove(&share.tenant).unwrap_or_default();
            let fell_short = count < limit && jobs.len() < share.jobs;
            for &at in &share.lines {
                let line = &mut self.lines[at];
                let newest = jobs.iter().rfind(|job| line.has_held(job));
                let is_too_large = newest.is_none() && line.memory_bytes > memory_bytes;
                line.is_dry =
                    count == 0 || is_too_large || (fell_short && line.memory_step < steps_left);
                if let Some(newest) = newest {
                    (line.first_id, line.is_steered) = (newest.job.id, false);
                }
            }
            *self.running.entry(share.tenant.clone()).or_default() += jobs.len() as i64;
            ranked.extend(jobs.into_iter().enumerate());
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, job)| job).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(tenant: &str) -> Line {
        Line {
            kind: "kind".into(),
            lane: Lane::cpu("system"),
            seal_key_id: "key".into(),
            memory_step: 0,
            tenant: tenant.into(),
            priority: 0,
            first_id: JobId::nil(),
            memory_bytes: 0,
            circuit_key: None,
            is_dry: false,
            is_steered: false,
        }
    }

    #[test]
    fn a_claim_evens_out_the_running_jobs() {
        let shares = |running: &[(&str, i64)], last_tenant: &str, jobs| {
            let survey = Survey {
                lines: ["a", "b", "b", "c"].map(line).into(),
                running: running.iter().map(|&(tenant, jobs)| (tenant.into(), jobs)).collect(),
                last_tenant: last_tenant.into(),
                ..Survey::default()
            };
            let shares = survey.share_out(&[0, 1, 2, 3], jobs);
            shares
                .iter()
                .map(|share| format!("{}{} ", share.tenant, share.jobs))
                .collect::<String>()
        };
        assert_eq!(shares(&[], "", 1), "a1 ");
        assert_eq!(shares(&[], "a", 2), "b1 c1 ");
        assert_eq!(shares(&[], "b", 7), "c3 a2 b2 ");
        assert_eq!(shares(&[("a", 5), ("b", 1)], "", 5), "c3 b2 ");
    }
}
