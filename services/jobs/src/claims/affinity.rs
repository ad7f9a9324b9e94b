//! Steers a job with a large proving key to a worker that already holds the key.
//!
//! Each key has a *wait*, which grows with its size, as the cost of fetching it does. To a worker that
//! lacks the key, a job counts as that much younger than it is. So the worker first takes slightly later
//! jobs whose keys it has. And while the job is younger than its wait, the worker leaves it to any other
//! worker that has the key. No job is overtaken by one that came more than its wait later.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use parking_lot::Mutex;

use super::Line;
use crate::database::from_row;
use crate::store::JobStore;
use crate::{CircuitKey, JobId, Processes, Result};

/// How many jobs at the head of a line a worker chooses from.
const WINDOW_JOBS: u32 = 64;
/// A key with a shorter wait costs too little to steer its jobs.
const MIN_WAIT: Duration = Duration::from_millis(100);
/// How many of its keys a worker tells the others of.
const MAX_REPORTED_KEYS: usize = 256;
/// The limit on each of the sets that only save work.
const MAX_REMEMBERED: usize = 4096;
const GIB: f64 = (1u64 << 30) as f64;

/// A queued job, with the key that it needs.
pub(crate) struct QueuedJob {
    id: JobId,
    circuit_key: Option<CircuitKey>,
    /// The size of the circuit's file. A Bristol file is no key, and counts as 0.
    key_bytes: u64,
    age_us: i64,
}

from_row!(QueuedJob, |row| { id, circuit_key, key_bytes as i64, age_us });

/// What a worker should do with a line.
#[derive(Debug, PartialEq)]
pub(super) enum Choice {
    InOrder,
    Take(JobId),
    /// Every job is for another worker, for this long. `is_new` is set if one of the jobs has not been left before.
    Leave {
        time: Duration,
        is_new: bool,
    },
}

/// The keys that this process holds, and how they sway its claims.
pub struct Affinity {
    store: JobStore,
    processes: Processes,
    worker: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The last used comes first.
    held: Vec<CircuitKey>,
    wait_per_gib: Duration,
    small_keys: HashSet<CircuitKey>,
    left_jobs: HashSet<JobId>,
}

/// Returns whether the id is new to the set.
fn remember(set: &mut HashSet<JobId>, id: JobId) -> bool {
    if set.len() >= MAX_REMEMBERED {
        set.clear();
    }
    set.insert(id)
}

impl Affinity {
    pub(super) fn new(worker: &str, store: &JobStore, processes: &Processes) -> Self {
        Self {
            store: store.clone(),
            processes: processes.clone(),
            worker: worker.into(),
            state: Mutex::default(),
        }
    }

    /// Records all the keys that this process holds, the last used first. Until then, claims ignore keys.
    pub fn hold_only(&self, keys: Vec<CircuitKey>, wait_per_gib: Duration) {
        let mut state = self.state.lock();
        (state.held, state.wait_per_gib) = (keys, wait_per_gib);
    }

    /// Records that this process holds one more key, or is fetching it.
    pub fn hold(&self, key: CircuitKey) {
        let held = &mut self.state.lock().held;
        held.retain(|other| *other != key);
        held.insert(0, key);
    }

    /// The keys for this process's [report](crate::WorkerReport::keys).
    pub fn keys_to_report(&self) -> Vec<String> {
        self.state.lock().held.iter().take(MAX_REPORTED_KEYS).map(CircuitKey::to_string).collect()
    }

    /// Chooses among the first jobs of a line that fit `memory_bytes`, unless a choice is still waiting to be claimed.
    pub(super) async fn choose(&self, line: &Line, memory_bytes: u64) -> Result<Choice> {
        let Some(first_key) =
            line.circuit_key.filter(|key| !line.is_steered && self.state.lock().may_be_large(key))
        else {
            return Ok(Choice::InOrder);
        };
        let jobs = self.store.first_of_line(line, memory_bytes, WINDOW_JOBS).await?;
        let Some(first) = jobs.first() else { return Ok(Choice::InOrder) };
        let lacks_the_first = {
            let mut state = self.state.lock();
            if first.circuit_key == Some(first_key) && state.wait_for(first).is_zero() {
                remember(&mut state.small_keys, first_key);
                return Ok(Choice::InOrder);
            }
            !state.delay_of(first).is_zero()
        };
        let elsewhere = if lacks_the_first { self.held_elsewhere().await } else { HashSet::new() };
        Ok(self.state.lock().choose(&jobs, &elsewhere))
    }

    /// A list of processes that cannot be read must not stop a claim.
    async fn held_elsewhere(&self) -> HashSet<CircuitKey> {
        let mut others = self.processes.list().await.unwrap_or_default();
        others.retain(|other| {
            other.is_alive() && !other.report.is_draining && other.name != self.worker
        });
        let workers = others.into_iter().filter_map(|other| other.report.worker);
        workers.flat_map(|worker| worker.keys).filter_map(|key| key.parse().ok()).collect()
    }
}

impl State {
    fn may_be_large(&self, key: &CircuitKey) -> bool {
        !self.wait_per_gib.is_zero() && !self.small_keys.contains(key)
    }

    fn wait_for(&self, job: &QueuedJob) -> Duration {
        let wait = self.wait_per_gib.mul_f64(job.key_bytes as f64 / GIB);
        if wait < MIN_WAIT { Duration::ZERO } else { wait }
    }

    /// How much younger a job counts to this worker than it is.
    fn delay_of(&self, job: &QueuedJob) -> Duration {
        if job.circuit_key.is_some_and(|key| self.held.contains(&key)) {
            Duration::ZERO
        } else {
            self.wait_for(job)
        }
    }

    /// There must be a job.
    fn choose(&mut self, jobs: &[QueuedJob], elsewhere: &HashSet<CircuitKey>) -> Choice {
        // If the database's clock has gone back, a job's age can be below zero.
        let counted_age_us = |job: &QueuedJob| {
            i128::from(job.age_us.max(0)) - self.delay_of(job).as_micros() as i128
        };
        let is_for_another = |job: &QueuedJob| {
            counted_age_us(job) < 0 && job.circuit_key.is_some_and(|key| elsewhere.contains(&key))
        };
        // A line is in the order of its ids, which that of the ages can contradict by a moment.
        if self.delay_of(&jobs[0]).is_zero() {
            return Choice::Take(jobs[0].id);
        }
        if let Some(job) = jobs
            .iter()
            .filter(|job| !is_for_another(job))
            .min_by_key(|job| Reverse(counted_age_us(job)))
        {
            return Choice::Take(job.id);
        }
        let soonest_us = jobs.iter().map(|job| -counted_age_us(job)).min().unwrap_or_default();
        let new_jobs = jobs.iter().filter(|job| remember(&mut self.left_jobs, job.id)).count();
        Choice::Leave { time: Duration::from_micros(soonest_us as u64), is_new: new_jobs > 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HERE: u128 = 1;
    const ELSEWHERE: u128 = 2;
    const NOWHERE: u128 = 3;

    /// Each job has a key of 1 GiB and an age in seconds. Its id is its place in the line.
    fn choose(state: &mut State, jobs: &[(u128, i64)]) -> Choice {
        let job = |(&(key, age), id): (&(u128, i64), u128)| QueuedJob {
            id: JobId::from_u128(id),
            circuit_key: Some(CircuitKey::from_u128(key)),
            key_bytes: 1 << 30,
            age_us: age * 1_000_000,
        };
        let jobs: Vec<_> = jobs.iter().zip(0..).map(job).collect();
        state.choose(&jobs, &[CircuitKey::from_u128(ELSEWHERE)].into())
    }

    fn state() -> State {
        State {
            held: vec![CircuitKey::from_u128(HERE)],
            wait_per_gib: Duration::from_secs(10),
            ..State::default()
        }
    }

    fn take(place: u128) -> Choice {
        Choice::Take(JobId::from_u128(place))
    }

    #[test]
    fn a_job_is_overtaken_only_by_one_that_came_within_its_wait() {
        for key in [ELSEWHERE, NOWHERE] {
            assert_eq!(
                choose(&mut state(), &[(key, 500), (key, 495), (HERE, 491), (HERE, 490)]),
                take(2)
            );
            assert_eq!(choose(&mut state(), &[(key, 500), (HERE, 489)]), take(0));
            assert_eq!(choose(&mut state(), &[(HERE, 1), (key, 0)]), take(0));
        }
    }

    #[test]
    fn a_job_is_left_only_to_a_worker_that_has_its_key_and_only_for_its_wait() {
        let state = &mut state();
        for is_new in [true, false] {
            let time = Duration::from_secs(3);
            assert_eq!(
                choose(state, &[(ELSEWHERE, 7), (ELSEWHERE, 2)]),
                Choice::Leave { time, is_new }
            );
        }
        assert!(matches!(choose(state, &[(ELSEWHERE, 7); 3]), Choice::Leave { is_new: true, .. }));
        assert_eq!(choose(state, &[(ELSEWHERE, 10)]), take(0));
        assert_eq!(choose(state, &[(ELSEWHERE, 7), (NOWHERE, 0)]), take(1));
    }
}
