//! Step 5 of a job's life: what no worker or tenant will do. Any number of replicas may run it.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::TryFutureExt;
use tokio::time::{Instant, sleep};

use crate::events::Event;
use crate::{Jobs, MAX_ATTEMPTS, PRESENCE_EVERY, Result, State};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
const MAX_REST: Duration = Duration::from_secs(5);
/// Deleting a proof costs as much as storing it, so a transaction takes few.
const BATCH: u32 = 100;

/// How long jobs may wait, and are kept.
#[derive(Clone, Copy, Debug)]
pub struct Upkeep {
    /// No lease is swept for this long after the database was away or full: no worker could renew.
    pub grace: Duration,
    /// A job that no worker takes for this long fails.
    pub queue_timeout: Duration,
    /// So does one that for this long has fitted none of the workers that there are.
    pub oversize_timeout: Duration,
    /// A job is deleted this long after it ended. `None` deletes nothing.
    pub retention: Option<Duration>,
}

/// Takes a step again and again, at once if it says that there is more. A step that looks through a
/// long queue rests for longer.
async fn repeat<F: Future<Output = Result<bool>>>(what: &str, step: impl Fn() -> F) {
    let mut failing = false;
    loop {
        let (started, outcome) = (Instant::now(), step().await);
        if let (Err(error), false) = (&outcome, failing) {
            tracing::warn!(%error, "cannot {what}; trying again");
        }
        failing = outcome.is_err();
        match outcome {
            Ok(true) => {}
            Ok(false) => sleep((10 * started.elapsed()).clamp(SWEEP_EVERY, MAX_REST)).await,
            Err(_) => sleep(SWEEP_EVERY).await,
        }
    }
}

impl Jobs {
    /// Sweeps for ever. The parts go on apart, so that deleting can still make room on a full disk.
    pub async fn keep_up(&self, upkeep: Upkeep) {
        tokio::join!(
            repeat("sweep leases", || self.sweep_leases(&upkeep)),
            repeat("sweep the queue", || self.sweep_queue(&upkeep)),
            repeat("delete what is past retention", || self.purge(&upkeep)),
            repeat("erase old witnesses", || self.store.scrub().map_ok(|()| false)),
        );
    }

    /// Takes one batch of each: expired leases, jobs that no worker takes, jobs past retention, and
    /// removed circuits. Returns whether more may be waiting.
    pub async fn sweep(&self, upkeep: &Upkeep) -> Result<bool> {
        Ok(self.sweep_leases(upkeep).await?
            | self.sweep_queue(upkeep).await?
            | self.purge(upkeep).await?)
    }

    async fn sweep_leases(&self, upkeep: &Upkeep) -> Result<bool> {
        let outcome = if self.outage.is_within(upkeep.grace)
            || self.events.disk_full.is_within(upkeep.grace)
        {
            self.ping().await.map(|()| false)
        } else {
            self.expire_leases().await
        };
        outcome.inspect_err(|_| self.outage.mark())
    }

    async fn expire_leases(&self) -> Result<bool> {
        let message = format!("its worker died or stalled on each of {MAX_ATTEMPTS} attempts");
        let expired =
            self.store.expire_leases(MAX_ATTEMPTS, "WORKER_LOST", &message, BATCH).await?;
        for job in &expired {
            let (state, attempts) = (job.state.as_str(), job.attempts);
            tracing::warn!(job = %job.id, state, attempts, "a lease ran out");
            if job.state == State::Queued {
                self.metrics.retried.with_label_values(&[&job.lane.system]).inc();
            }
            self.announce(job);
        }
        Ok(expired.len() == BATCH as usize)
    }

    async fn sweep_queue(&self, upkeep: &Upkeep) -> Result<bool> {
        let timeout = upkeep.queue_timeout;
        let message = format!(
            "no worker took it within {} s (--queue-timeout): none is free, or none has its system, \
             its seal key and enough memory",
            timeout.as_secs_f64()
        );
        let mut unwanted =
            self.store.expire_queued(timeout, "QUEUE_TIMEOUT", &message, BATCH).await?;
        unwanted.extend(
            self.store.expire_oversized(upkeep.oversize_timeout, 3 * PRESENCE_EVERY, BATCH).await?,
        );
        unwanted.iter().for_each(|job| self.announce(job));
        Ok(unwanted.len() >= BATCH as usize)
    }

    async fn purge(&self, upkeep: &Upkeep) -> Result<bool> {
        let purged = match upkeep.retention {
            Some(retention) => self.store.purge(retention, BATCH).await?,
            None => 0,
        };
        let more_circuits = self.purge_circuit().await? | self.purge_loose_file().await?;
        Ok(more_circuits || purged == u64::from(BATCH))
    }

    /// Looks up the jobs that this process waits for or proves, for ever, in case events are lost.
    pub async fn poll(&self, period: Duration) {
        loop {
            sleep(period).await;
            if let Err(error) = self.poll_watched().await {
                tracing::debug!(%error, "cannot look up the watched jobs");
            }
        }
    }

    async fn poll_watched(&self) -> Result<()> {
        let watched = self.events.watched();
        if watched.is_empty() {
            return Ok(());
        }
        let running: HashMap<_, _> = self.store.unfinished(&watched).await?.into_iter().collect();
        for id in watched {
            let event = match running.get(&id) {
                Some(true) => Event::Running,
                Some(false) => Event::Queued,
                None => Event::Ended,
            };
            self.events.deliver(id, event);
        }
        Ok(())
    }
}
