//! Decides when running jobs must give way to a queued one. Like the scheduler, this only counts.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use proofmill_jobs::NextJob;
use tokio_util::sync::CancellationToken;

/// A job that holds part of a worker.
#[derive(Clone, Debug)]
pub(crate) struct Holder {
    pub(crate) tenant: String,
    pub(crate) memory_bytes: u64,
    /// When the worker first saw the job, whether queued or claimed. Of two jobs, the one seen first is the *senior*.
    pub(crate) seen: Instant,
    pub(crate) slots: Option<HeldSlots>,
    /// Makes the job hand itself back.
    pub(crate) interrupt: CancellationToken,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct HeldSlots {
    pub(crate) count: usize,
    pub(crate) since: Instant,
    pub(crate) is_lent: bool,
}

/// Whether the worker may lend a slot now. If so, returns the tenants that already have their share of its `slots`.
///
/// Each slot that one job has held for longer than `patience` stands for one lent slot. A lent slot that has been
/// held for that long no longer counts, so that a third tenant gets its turn too.
pub(crate) fn lending(
    holders: &[Holder],
    slots: usize,
    patience: Duration,
    now: Instant,
) -> Option<Vec<String>> {
    let (mut overdue, mut freshly_lent, mut held) = (0, 0, HashMap::<_, usize>::new());
    for holder in holders {
        let Some(HeldSlots { count, since, is_lent }) = holder.slots else { continue };
        *held.entry(&holder.tenant).or_default() += count;
        match (is_lent, now - since >= patience) {
            (false, true) => overdue += count,
            (true, false) => freshly_lent += count,
            _ => {}
        }
    }
    let share = slots / held.len().max(1);
    let have_their_share = held.into_iter().filter(|&(_, count)| count >= share);
    (overdue > freshly_lent).then(|| have_their_share.map(|(tenant, _)| tenant.clone()).collect())
}

/// Other tenants can always use a sixteenth of the memory, even if one job has more than the rest. If one has, this
/// returns its tenant, and what is left of that sixteenth.
pub(crate) fn overdraft(holders: &[Holder], capacity: u64) -> Option<(String, u64)> {
    let spare = capacity / 16;
    let tenant = &holders.iter().find(|holder| holder.memory_bytes > capacity - spare)?.tenant;
    let others = holders.iter().filter(|holder| holder.tenant != *tenant);
    Some((tenant.clone(), spare.saturating_sub(others.map(|holder| holder.memory_bytes).sum())))
}

/// The jobs to interrupt so that `job`, which was first seen at `seen`, fits in `capacity` bytes. `None` if it must
/// wait for a job that may not be interrupted.
///
/// A senior job is never interrupted for its own tenant. Another tenant keeps its most senior job, and as many further
/// senior jobs as fit in half of the memory. So some job always runs to its end.
pub(crate) fn to_interrupt<'a>(
    holders: &'a [Holder],
    job: &NextJob,
    seen: Instant,
    capacity: u64,
) -> Option<Vec<&'a Holder>> {
    let mut by_seniority: Vec<_> = holders.iter().collect();
    by_seniority.sort_by_key(|holder| holder.seen);
    let (mut held, mut candidates) = (HashMap::<_, u64>::new(), Vec::new());
    for holder in by_seniority {
        let is_first = !held.contains_key(&holder.tenant);
        let bytes = held.entry(&holder.tenant).or_default();
        *bytes += holder.memory_bytes;
        if holder.seen > seen
            || !(holder.tenant == job.tenant || is_first || *bytes <= capacity / 2)
        {
            candidates.push(holder);
        }
    }
    // The tenant with the most memory gives way first, and with its newest job, which has the least work to lose.
    candidates.sort_by_key(|holder| Reverse((held[&holder.tenant], holder.seen)));
    let mut lacking = (held.values().sum::<u64>() + job.memory_bytes).saturating_sub(capacity);
    candidates.retain(|holder| {
        let is_needed = lacking > 0;
        lacking = lacking.saturating_sub(holder.memory_bytes);
        is_needed
    });
    (lacking == 0).then_some(candidates)
}

#[cfg(test)]
mod tests {
    use proofmill_jobs::JobId;

    use super::*;

    const PATIENCE: u64 = 5;

    /// Each job is its tenant, its memory, and the second at which it started. A capital letter has a lent slot.
    fn holders(start: Instant, jobs: &[(&str, u64, u64)]) -> Vec<Holder> {
        let holder = |&(tenant, memory_bytes, second): &(&str, u64, u64)| {
            let (seen, is_lent) =
                (start + Duration::from_secs(second), tenant.to_lowercase() != tenant);
            let slots = Some(HeldSlots { count: 1, since: seen, is_lent });
            Holder {
                tenant: tenant.to_lowercase(),
                memory_bytes,
                seen,
                slots,
                interrupt: CancellationToken::new(),
            }
        };
        jobs.iter().map(holder).collect()
    }

    #[test]
    fn a_slot_is_lent_for_each_overdue_one_and_never_past_a_share() {
        let lend = |slots, jobs: &[_]| {
            let start = Instant::now();
            let now = start + Duration::from_secs(10);
            let mut excepted =
                lending(&holders(start, jobs), slots, Duration::from_secs(PATIENCE), now)?;
            excepted.sort();
            Some(excepted.concat())
        };
        assert_eq!(lend(2, &[("a", 0, 6), ("a", 0, 9)]), None);
        assert_eq!(lend(2, &[("a", 0, 5), ("a", 0, 9)]).unwrap(), "a");
        assert_eq!(lend(2, &[("a", 0, 5), ("a", 0, 9), ("B", 0, 9)]), None);
        assert_eq!(lend(1, &[("a", 0, 0), ("B", 0, 5)]).unwrap(), "ab");
        assert_eq!(lend(4, &[("a", 0, 0), ("a", 0, 0), ("a", 0, 0), ("b", 0, 0)]).unwrap(), "a");
    }

    #[test]
    fn a_job_that_fills_the_memory_leaves_a_sixteenth_to_other_tenants() {
        let left = |jobs: &[_]| overdraft(&holders(Instant::now(), jobs), 160);
        assert_eq!(left(&[("a", 150, 0), ("a", 10, 0)]), None);
        assert_eq!(left(&[("a", 151, 0), ("a", 9, 0)]), Some(("a".into(), 10)));
        assert_eq!(left(&[("a", 160, 0), ("B", 4, 0)]), Some(("a".into(), 6)));
    }

    #[test]
    fn only_junior_jobs_and_a_tenants_surplus_are_interrupted() {
        // The waiting job belongs to b, and was first seen at second 10.
        let interrupted = |memory_bytes, jobs: &[_]| {
            let (start, job) =
                (Instant::now(), NextJob { id: JobId::nil(), tenant: "b".into(), memory_bytes });
            let holders = holders(start, jobs);
            let found = to_interrupt(&holders, &job, start + Duration::from_secs(10), 100)?;
            Some(found.iter().map(|holder| (holder.seen - start).as_secs()).collect::<Vec<_>>())
        };
        let four = |tenant| [(tenant, 25, 1), (tenant, 25, 2), (tenant, 25, 3), (tenant, 25, 4)];
        assert_eq!(interrupted(10, &four("a")).unwrap(), [4]);
        assert_eq!(interrupted(50, &four("a")).unwrap(), [4, 3]);
        assert_eq!(interrupted(51, &four("a")), None);
        assert_eq!(interrupted(10, &four("b")), None);
        assert_eq!(interrupted(60, &[("a", 60, 10)]), None);
        assert_eq!(interrupted(100, &[("a", 60, 11), ("b", 1, 12)]).unwrap(), [11, 12]);
        assert_eq!(interrupted(40, &[("a", 60, 11)]).unwrap(), [0u64; 0]);
    }
}
