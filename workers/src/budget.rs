//! When a worker claims, and how many jobs it asks for.
//!
//! A ticket pays for one job. Once in each poll period a worker also claims without a ticket, and
//! it goes on for as long as that finds work. While it finds only jobs for its GPU, it asks for
//! more and more of them at once.

use std::time::Duration;

use proofmill_jobs::Lane;
use tokio::time::Instant;

use crate::Worker;

/// The longest that one read of the queue lasts.
const MAX_READ_TIME: Duration = Duration::from_secs(5);
const MAX_TICKETS_PER_READ: usize = 256;

/// What one claim brought.
#[derive(Clone, Copy, Default)]
pub(crate) struct ClaimOutcome {
    pub(crate) jobs: usize,
    /// The most GPU places that one of the jobs takes. `None` unless all were for the GPU.
    pub(crate) gpu_places_each: Option<usize>,
}

/// The claims that a worker has a reason to try.
pub(crate) struct ClaimBudget {
    lanes: Vec<Lane>,
    poll_period: Option<Duration>,
    next_poll: Option<Instant>,
    tickets: usize,
    /// How many tickets in a row found no job. Polling leaves such tickets behind, so each read
    /// takes this many, to clear them quickly.
    stale_tickets: usize,
    last_claim: ClaimOutcome,
}

impl ClaimBudget {
    pub(crate) fn new(lanes: Vec<Lane>, poll_period: Option<Duration>) -> Self {
        Self {
            lanes,
            poll_period,
            next_poll: poll_period.map(|_| Instant::now()),
            tickets: 0,
            stale_tickets: 0,
            last_claim: ClaimOutcome::default(),
        }
    }

    /// Waits until the worker has room and a reason to claim. Returns how many jobs to ask for.
    pub(crate) async fn wait(&mut self, worker: &Worker) -> usize {
        let resources = &worker.resources;
        resources.wait_for_room().await;
        while self.tickets == 0 && !self.is_poll_due() {
            let until_poll = self.next_poll.map_or(MAX_READ_TIME, |due| due - Instant::now());
            let limit =
                resources.free_slots().max(self.stale_tickets.clamp(1, MAX_TICKETS_PER_READ));
            self.tickets =
                worker.claims.take_tickets(&self.lanes, limit, until_poll.min(MAX_READ_TIME)).await;
            if self.tickets < limit {
                self.stale_tickets = 0;
            }
        }
        let paid_for = if self.is_poll_due() { usize::MAX } else { self.tickets };
        let for_slots = resources.free_slots().clamp(1, paid_for.max(1));
        match self.last_claim.gpu_places_each {
            Some(places_each) => {
                let for_gpu = resources.scheduler.lock().free_gpu_places().div_ceil(places_each);
                for_gpu.clamp(1, for_slots + 4 * self.last_claim.jobs)
            }
            None => for_slots,
        }
    }

    /// Takes the tickets that a claim has used.
    pub(crate) fn spend(&mut self, claim: ClaimOutcome) {
        self.last_claim = claim;
        if claim.jobs > 0 {
            self.stale_tickets = 0;
            self.tickets = self.tickets.saturating_sub(claim.jobs);
        } else {
            self.stale_tickets += std::mem::take(&mut self.tickets);
            self.next_poll = self.poll_period.map(|period| Instant::now() + period);
        }
    }

    fn is_poll_due(&self) -> bool {
        self.next_poll.is_some_and(|due| due <= Instant::now())
    }
}
