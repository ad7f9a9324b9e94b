//! When to claim, and how many.
//!
//! A ticket buys one claim. Once in each poll period a worker also claims without one, and goes on
//! for as long as that finds work. While it finds only jobs for its GPU, it claims more and more of
//! them at once, and hands back any others that it has no room for.

use std::sync::Arc;
use std::time::Duration;

use proofmill_core::Control;
use proofmill_jobs::{ClaimedJob, Lane, LastSeen, Result};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::Worker;
use crate::attempt::Start;
use crate::batches::places_for;
use crate::long::{Place, is_long};
use crate::memory::Memory;

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// The longest that one read of the queue lasts.
const MAX_READ: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_secs(5);
const SAY_EVERY: Duration = Duration::from_secs(60);
const MAX_TICKETS_PER_READ: usize = 256;

/// The claims that a worker has a reason to try.
struct Credit {
    lanes: Vec<Lane>,
    tickets: usize,
    next_poll: Option<Instant>,
    /// Claims without tickets leave tickets behind. While reads bring only those, they grow.
    stale_run: usize,
    last: Found,
}

/// What one claim started.
#[derive(Clone, Copy, Default)]
struct Found {
    jobs: usize,
    /// If all were for the GPU, the most places that one takes.
    places: Option<usize>,
}

impl Credit {
    fn polling(&self) -> bool {
        self.next_poll.is_some_and(|due| due <= Instant::now())
    }

    /// Waits for a free slot and a reason, and says how many jobs to claim.
    async fn wait(&mut self, worker: &Worker) -> usize {
        if let Some(batches) = &worker.batches {
            batches.places.wait_for_one().await;
        }
        worker.slots.wait_for_one().await;
        while self.tickets == 0 && !self.polling() {
            let wait = self.next_poll.map_or(MAX_READ, |due| due - Instant::now());
            let most = worker.slots.free().max(self.stale_run.clamp(1, MAX_TICKETS_PER_READ));
            self.tickets = worker.jobs.take_tickets(&self.lanes, most, wait.min(MAX_READ)).await;
            if self.tickets < most {
                self.stale_run = 0;
            }
        }
        let asked =
            worker.slots.free().clamp(1, if self.polling() { usize::MAX } else { self.tickets });
        match worker.batches.as_ref().zip(self.last.places) {
            Some((batches, each)) => {
                batches.places.free().div_ceil(each).clamp(1, asked + 4 * self.last.jobs)
            }
            None => asked,
        }
    }

    fn spend(&mut self, last: Found, poll: Option<Duration>) {
        self.last = last;
        let found = last.jobs;
        self.stale_run = if found == 0 { self.stale_run + self.tickets } else { 0 };
        if found > 0 {
            self.tickets = self.tickets.saturating_sub(found);
        } else {
            self.tickets = 0;
            self.next_poll = poll.map(|period| Instant::now() + period);
        }
    }
}

#[derive(Default)]
struct KeyCheck {
    looked: LastSeen,
    said: LastSeen,
}

impl Worker {
    /// Claims and starts jobs until `stop`. A claim under way is never dropped.
    pub(crate) async fn dispatch(self: &Arc<Self>, stop: &CancellationToken) {
        let [short_kinds, all_kinds] = [false, true].map(|with_long| {
            let systems = self.config.systems.iter().filter(|system| with_long || !system.is_long);
            systems.flat_map(|system| system.kinds()).collect::<Vec<_>>()
        });
        let next_poll = self.config.poll.map(|_| Instant::now());
        let mut credit = Credit {
            lanes: self.lanes(),
            tickets: 0,
            next_poll,
            stale_run: 0,
            last: Found::default(),
        };
        let (mut failing, key_check) = (false, KeyCheck::default());
        while let Some(asked) = stop.run_until_cancelled(credit.wait(self)).await {
            let kinds = if self.long_jobs.has_room() { &all_kinds } else { &short_kinds };
            let outcome = self.claim_and_start(kinds, asked, stop).await;
            match &outcome {
                Ok(found) => {
                    credit.spend(*found, self.config.poll);
                    if found.jobs == 0 {
                        self.check_keys(&key_check).await;
                    }
                }
                Err(error) => {
                    if !failing {
                        tracing::warn!(%error, "cannot claim jobs; trying again every second");
                    }
                    stop.run_until_cancelled(sleep(RETRY_AFTER)).await;
                }
            }
            failing = outcome.is_err();
        }
    }

    /// Says so if this worker finds nothing to do while jobs wait that it cannot open.
    async fn check_keys(&self, KeyCheck { looked, said }: &KeyCheck) {
        if !said.is_within(SAY_EVERY)
            && looked.at_most_every(LOOK_EVERY)
            && let Ok(Some((needed, ours))) = self.jobs.missing_seal_key().await
        {
            said.mark();
            tracing::error!(
                needed_key_id = needed,
                own_key_ids = ours.join(","),
                "queued jobs are sealed under a key that is not in this worker's PROOFMILL_SEAL_KEY; they are left to other workers"
            );
        }
    }

    /// A job on its last attempt may be what killed two workers. It runs with nothing beside it,
    /// and is not held while others run: they might be what kills this one.
    async fn claim_and_start(
        self: &Arc<Self>,
        kinds: &[String],
        most: usize,
        stop: &CancellationToken,
    ) -> Result<Found> {
        let lease = self.config.lease;
        let devices =
            if self.batches.is_some() { &[Lane::CPU, Lane::GPU][..] } else { &[Lane::CPU] };
        let mut claimed =
            self.jobs.claim(kinds, devices, self.free_memory.bytes(), most, lease).await?;
        let found = claimed.len();
        if claimed.iter().any(ClaimedJob::is_last_attempt)
            && (found > 1 || !self.attempts.is_empty())
        {
            let mut suspects: Vec<_> =
                claimed.extract_if(.., |job| job.is_last_attempt()).collect();
            suspects.sort_by_key(|suspect| (-(suspect.job.priority as i32), suspect.job.id));
            self.start(claimed).await?;
            for suspect in &suspects {
                self.jobs.hand_back(suspect.claim).await?;
            }
            self.long_jobs.make_way();
            if stop.run_until_cancelled(self.idle()).await.is_none() {
                return Ok(Found { jobs: found, places: None });
            }
            claimed = self.jobs.claim_again(suspects[0].job.id, lease).await?;
        }
        let alone = claimed.iter().any(ClaimedJob::is_last_attempt);
        let for_the_gpu =
            |job: &ClaimedJob| self.batches.as_ref().is_some_and(|batches| batches.takes(job));
        let places =
            claimed.iter().map(places_for).max().filter(|_| claimed.iter().all(for_the_gpu));
        let advanced = self.long_jobs.advanced.notified();
        self.start(claimed).await?;
        if alone {
            tokio::select! {
                () = self.idle() => {}
                () = advanced => {}
            }
        }
        Ok(Found { jobs: found, places })
    }

    /// Waits until no job is being proved or stored.
    pub(crate) async fn idle(&self) {
        self.attempts.close();
        self.attempts.wait().await;
    }

    /// Each job that is not for the GPU gets a slot, and those large enough to gain by it share out
    /// the rest. Only jobs for a GPU, and long ones, can be more than there is room for.
    async fn start(self: &Arc<Self>, mut claimed: Vec<ClaimedJob>) -> Result<()> {
        claimed.sort_by_key(|claimed| (-(claimed.job.priority as i32), claimed.job.id));
        let threads = (self.slots.free() / claimed.len().max(1)).max(1);
        let (mut gathered, mut surplus, mut one_may_wait) = (Vec::new(), Vec::new(), true);
        for claimed in claimed.into_iter().map(Arc::new) {
            let place = is_long(&claimed).then(|| Place::take(self, &claimed));
            if matches!(place, Some(None)) {
                surplus.push(claimed.claim);
                continue;
            }
            let memory = Arc::new(Memory::take(self, &claimed));
            let batches = self.batches.as_ref().filter(|batches| batches.takes(&claimed));
            let start = if let Some((waiting, wait)) =
                batches.and_then(|batches| batches.admit(&claimed, &memory))
            {
                gathered.push(waiting);
                Some(Start::Gathered(wait))
            } else if batches.is_some_and(|batches| batches.places.free() == 0) {
                None
            } else {
                let slots =
                    self.slots.try_take(Control::threads_for(claimed.job.max_proof_bytes, threads));
                let may_wait = std::mem::take(&mut one_may_wait);
                slots.map(Start::Now).or(may_wait.then_some(Start::OnceASlotIsFree))
            };
            let Some(start) = start else {
                surplus.push(claimed.claim);
                continue;
            };
            let lease = self.leases.hold(claimed.claim);
            self.attempts.spawn(self.clone().attempt(
                claimed,
                start,
                memory,
                place.flatten(),
                lease,
            ));
        }
        self.line_up(gathered);
        for claim in surplus {
            self.jobs.hand_back(claim).await?;
        }
        Ok(())
    }
}
