//! When a worker claims, and how many jobs it asks for.
//!
//! A ticket wakes the worker, and so does each poll period. It then claims whenever it has room, until the queue has
//! nothing more for it. While it finds only jobs for its GPU, it asks for more and more of them at once.

use std::time::Duration;

use proofmill_jobs::{ClaimSize, Lane};
use tokio::time::Instant;

use crate::Worker;

/// The longest that one read of the queue lasts.
const MAX_READ_TIME: Duration = Duration::from_secs(5);
/// One claim answers every ticket that came before it.
const MAX_TICKETS_PER_READ: usize = 256;

/// What one claim brought.
#[derive(Clone, Copy, Default)]
pub(crate) struct ClaimOutcome {
    pub(crate) jobs: usize,
    pub(crate) may_have_more: bool,
    /// The most GPU places that one of the jobs takes. `None` unless all were for the GPU.
    pub(crate) gpu_places_each: Option<usize>,
    /// When to claim again, even with no ticket.
    pub(crate) try_again_in: Option<Duration>,
}

/// Whether a worker has a reason to claim.
pub(crate) struct ClaimBudget {
    lanes: Vec<Lane>,
    poll_period: Option<Duration>,
    next_poll: Option<Instant>,
    has_a_reason: bool,
    last_claim: ClaimOutcome,
}

impl ClaimBudget {
    pub(crate) fn new(lanes: Vec<Lane>, poll_period: Option<Duration>) -> Self {
        Self {
            lanes,
            poll_period,
            next_poll: poll_period.map(|_| Instant::now()),
            has_a_reason: false,
            last_claim: ClaimOutcome::default(),
        }
    }

    /// Waits until the worker has room and a reason to claim. Returns how many jobs to ask for.
    pub(crate) async fn wait(&mut self, worker: &Worker) -> ClaimSize {
        let resources = &worker.resources;
        resources.wait_for_room().await;
        while !self.has_a_reason && self.next_poll.is_none_or(|due| due > Instant::now()) {
            let until_poll = self.next_poll.map_or(MAX_READ_TIME, |due| due - Instant::now());
            let wait = until_poll.min(MAX_READ_TIME);
            self.has_a_reason =
                worker.claims.take_tickets(&self.lanes, MAX_TICKETS_PER_READ, wait).await > 0;
        }
        resources.wait_for_room().await;
        let (for_slots, ahead) = (resources.free_slots(), resources.ahead.room());
        match self.last_claim.gpu_places_each {
            Some(places_each) => {
                let for_gpu = resources.scheduler.lock().free_gpu_places().div_ceil(places_each);
                let at_once = for_gpu.clamp(1, for_slots.max(1) + 4 * self.last_claim.jobs);
                ClaimSize { at_once, ahead: 0 }
            }
            None if for_slots + ahead == 0 => ClaimSize::ONE,
            None => ClaimSize { at_once: for_slots, ahead },
        }
    }

    pub(crate) fn note(&mut self, claim: ClaimOutcome) {
        (self.last_claim, self.has_a_reason) = (claim, claim.may_have_more);
        let pause = self.poll_period.into_iter().chain(claim.try_again_in).min();
        self.next_poll = pause.map(|pause| Instant::now() + pause);
    }
}
