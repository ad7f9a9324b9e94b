//! Step 5 of a job's life: what no worker or tenant will do. Any number of replicas may run it.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::sleep;

use crate::events::Event;
use crate::{Jobs, MAX_ATTEMPTS, PRESENCE_EVERY, Result, State};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// Deleting a proof costs as much as storing it, so a transaction takes few.
const BATCH: u32 = 100;

/// How long jobs may wait, and are kept.
#[derive(Clone, Copy, Debug)]
pub struct Upkeep {
    /// A job that no worker takes for this long fails.
    pub queue_timeout: Duration,
    /// So does one that for this long has fitted none of the workers that there are.
    pub oversize_timeout: Duration,
    /// A job is deleted this long after it ended. `None` deletes nothing.
    pub retention: Option<Duration>,
    /// How often to look up the jobs that are waited for, in case their events were lost.
    pub poll: Option<Duration>,
}

impl Jobs {
    /// Sweeps and polls, for ever.
    pub async fn keep_up(&self, upkeep: Upkeep) {
        let sweeping = async {
            let mut failing = false;
            loop {
                let outcome = self.sweep(&upkeep).await;
                if let (Err(error), false) = (&outcome, failing) {
                    tracing::warn!(%error, "cannot sweep; trying again every second");
                }
                failing = outcome.is_err();
                if !outcome.unwrap_or(false) {
                    sleep(SWEEP_EVERY).await;
                }
            }
        };
        let polling = async {
            let Some(period) = upkeep.poll else { return };
            loop {
                sleep(period).await;
                if let Err(error) = self.poll_watched().await {
                    tracing::debug!(%error, "cannot look up the watched jobs");
                }
            }
        };
        tokio::join!(sweeping, polling);
    }

    /// Takes one batch of each: expired leases, jobs that no worker takes, jobs past retention, and
    /// removed circuits. Returns whether more may be waiting.
    pub async fn sweep(&self, upkeep: &Upkeep) -> Result<bool> {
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

        let purged = match upkeep.retention {
            Some(retention) => self.store.purge(retention, BATCH).await?,
            None => 0,
        };
        let more_circuits = self.purge_circuit().await? | self.purge_loose_file().await?;
        Ok(more_circuits
            || [expired.len() as u64, unwanted.len() as u64, purged]
                .iter()
                .any(|&count| count >= BATCH.into()))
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
