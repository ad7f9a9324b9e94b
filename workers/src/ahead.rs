//! Claiming ahead. While jobs are short, a worker keeps a few ready for its slots, so that one claim brings many.
//!
//! It keeps only what its slots should finish within [`HORIZON`]. So another tenant's job soon gets its turn, and the
//! worker holds little that an idle one could prove.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, MaybeDone, maybe_done};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::unconstrained;
use tokio::time::timeout;

use crate::threads::Turn;

const HORIZON: Duration = Duration::from_millis(40);
/// A job that has waited for this long was claimed on a wrong estimate, and goes back to the queue.
const MAX_WAIT: Duration = Duration::from_millis(100);
/// While jobs are ready, a finished proof waits this long for theirs, to share a commit. Under a backlog it waits for
/// [`HORIZON`]. Without one, its caller may be waiting for it before submitting the next job.
const LINGER: Duration = Duration::from_millis(10);
const MAX_JOBS: usize = 256;
/// The estimate of a worker that knows nothing, which is just too long for claiming ahead.
const UNKNOWN_TIME: Duration = Duration::from_millis(41);
/// The estimate covers about this much of the latest work. On a busy machine most jobs are quick, and a few wait long for
/// a core. An average over a number of jobs would forget those few, and the worker would claim too many.
const ESTIMATE_SPAN: Duration = Duration::from_millis(80);

#[derive(Clone, Copy)]
struct Pace {
    slots: usize,
    /// A moving average of how long a job holds its slot.
    job_time: Duration,
    /// How many jobs that average stands for.
    weight: f64,
    last_job_ended: Instant,
    /// A moving average of how long a claim takes. The worker claims again when twice that much work is left.
    claim_time: Duration,
    /// The jobs that wait for a slot.
    ready: usize,
    /// Whether the last claim got all that it asked for.
    has_backlog: bool,
}

impl Pace {
    fn jobs_within(self, time: Duration) -> usize {
        let each = (time.as_nanos() / self.job_time.as_nanos().max(1)).min(MAX_JOBS as u128);
        (self.slots * each as usize).min(MAX_JOBS)
    }

    /// How many more jobs to claim ahead now.
    fn room(self) -> usize {
        let wanted = self.jobs_within(HORIZON);
        let is_low = self.ready <= self.jobs_within(2 * self.claim_time).min(wanted / 2);
        if is_low { wanted.saturating_sub(self.ready) } else { 0 }
    }
}

/// Counts the jobs that a worker has claimed ahead, and estimates how many it should.
#[derive(Clone)]
pub(crate) struct Ahead(watch::Sender<Pace>);

impl Ahead {
    pub(crate) fn new(slots: usize) -> Self {
        Self(watch::Sender::new(Pace {
            slots,
            job_time: UNKNOWN_TIME,
            weight: 1.0,
            last_job_ended: Instant::now(),
            claim_time: Duration::ZERO,
            ready: 0,
            has_backlog: false,
        }))
    }

    pub(crate) fn room(&self) -> usize {
        self.0.borrow().room()
    }

    pub(crate) async fn wait_for_room(&self) {
        self.0.subscribe().wait_for(|pace| pace.room() > 0).await.ok();
    }

    /// How long a finished proof may wait for others.
    pub(crate) fn linger(&self) -> Duration {
        match *self.0.borrow() {
            Pace { ready: 0, .. } => Duration::ZERO,
            Pace { has_backlog: true, .. } => HORIZON,
            _ => LINGER,
        }
    }

    pub(crate) fn note_claim(&self, time: Duration, was_full: bool) {
        self.update(|pace| {
            pace.claim_time = (3 * pace.claim_time + time.min(HORIZON)) / 4;
            pace.has_backlog = was_full;
        });
    }

    pub(crate) fn record(&self, time: Duration) {
        self.update(|pace| {
            // Idle time ages the estimate too.
            let age =
                time.max(std::mem::replace(&mut pace.last_job_ended, Instant::now()).elapsed());
            let kept = pace.weight * (-age.div_duration_f64(ESTIMATE_SPAN)).exp();
            pace.weight = kept + 1.0;
            pace.job_time = (pace.job_time.mul_f64(kept) + time).div_f64(pace.weight).min(MAX_WAIT);
        });
    }

    /// Stops claiming ahead, until a short job ends. Claims then grow with each further short job.
    pub(crate) fn forget(&self) {
        self.update(|pace| (pace.job_time, pace.weight) = (UNKNOWN_TIME, 1.0));
    }

    /// Takes a place in the line for `slots` at once, so that jobs start in the order of these calls.
    pub(crate) fn join_line(&self, slots: &Arc<Semaphore>, turn: Turn) -> PlaceInLine {
        self.update(|pace| pace.ready += 1);
        let mut slot = maybe_done(slots.clone().acquire_owned().map(Result::ok).boxed());
        unconstrained(&mut slot).now_or_never();
        PlaceInLine { ahead: self.clone(), slot, turn }
    }

    fn update(&self, change: impl FnOnce(&mut Pace)) {
        self.0.send_if_modified(|pace| {
            change(pace);
            pace.room() > 0
        });
    }
}

/// One job that was claimed ahead, until it has a slot or gives up.
pub(crate) struct PlaceInLine {
    ahead: Ahead,
    slot: MaybeDone<BoxFuture<'static, Option<OwnedSemaphorePermit>>>,
    pub(crate) turn: Turn,
}

impl PlaceInLine {
    /// Returns `None` if the job should go back to the queue.
    pub(crate) async fn wait(mut self) -> Option<OwnedSemaphorePermit> {
        if timeout(MAX_WAIT, &mut self.slot).await.is_err() {
            self.ahead.forget();
        }
        std::pin::Pin::new(&mut self.slot).take_output().flatten()
    }
}

impl Drop for PlaceInLine {
    fn drop(&mut self) {
        self.ahead.update(|pace| pace.ready -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_short_jobs_are_claimed_ahead_and_only_when_few_are_left() {
        let room = |micros, ready| {
            let [job_time, claim_time] = [micros, 1500].map(Duration::from_micros);
            Pace { job_time, claim_time, ready, ..*Ahead::new(2).0.borrow() }.room()
        };
        assert_eq!([room(41_000, 0), room(40_000, 0), room(40_000, 1)], [0, 2, 0]);
        assert_eq!([room(1000, 0), room(1000, 6), room(1000, 7)], [80, 74, 0]);
        assert_eq!(room(0, 0), MAX_JOBS);
    }

    #[test]
    fn the_few_jobs_that_waited_for_a_core_stay_in_the_estimate() {
        let ahead = Ahead::new(1);
        for _ in 0..20 {
            ahead.record(Duration::from_millis(30));
            (0..10).for_each(|_| ahead.record(Duration::from_millis(1)));
        }
        // Eleven jobs take 40 ms.
        assert!((9..=14).contains(&ahead.room()), "{}", ahead.room());
    }

    #[test]
    fn a_burst_of_short_jobs_is_forgotten_after_a_pause() {
        let ahead = Ahead::new(1);
        (0..1000).for_each(|_| ahead.record(Duration::from_micros(300)));
        ahead.update(|pace| pace.last_job_ended -= Duration::from_secs(1));
        ahead.record(Duration::from_millis(30));
        assert_eq!(ahead.room(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn jobs_start_in_order_and_one_that_waits_too_long_ends_claiming_ahead() {
        let (ahead, slots) = (Ahead::new(1), Arc::new(Semaphore::new(0)));
        assert_eq!(ahead.room(), 0);
        (0..300).for_each(|_| ahead.record(Duration::from_millis(1)));
        let [first, second] = [(); 2].map(|()| ahead.join_line(&slots, Turn::default()));
        ahead.note_claim(Duration::from_millis(8), false);
        assert!(ahead.room() > 30 && ahead.linger() == LINGER);
        slots.add_permits(1);
        let (second, first) = tokio::join!(second.wait(), first.wait());
        assert!(first.is_some() && second.is_none());
        assert_eq!((ahead.room(), ahead.linger()), (0, Duration::ZERO));
    }
}
