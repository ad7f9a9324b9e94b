//! Bounds how long running jobs can keep a queued one waiting.
//!
//! Tenants take turns whenever a slot comes free. That is not enough in two cases:
//!
//! - No slot comes free, or one job has all the memory. The worker then *lends* an extra slot to another tenant.
//! - A slot comes free, but never enough memory. The worker then claims the job, starts nothing else until the job
//!   fits, and at last interrupts other jobs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use proofmill_jobs::{ClaimFilter, ClaimSize, Lane, LastSeen, NextJob, Result};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::Worker;
use crate::scheduler::holders::{lending, overdraft, to_interrupt};

const CHECK_EVERY: Duration = Duration::from_secs(1);

impl Worker {
    /// Runs until `stop`. It never abandons a claim that is under way.
    pub(crate) async fn keep_turns_fair(self: &Arc<Self>, stop: &CancellationToken) {
        let looked = LastSeen::new();
        let next_check = || timeout(CHECK_EVERY, self.resources.lent_slot_freed.notified());
        while stop.run_until_cancelled(next_check()).await.is_some() {
            let check = async {
                self.lend_slots(stop).await?;
                if looked.at_most_every(CHECK_EVERY) {
                    self.make_room(stop).await?;
                }
                Result::<()>::Ok(())
            };
            if let Err(error) = check.await {
                tracing::debug!(%error, "cannot look for jobs that have waited too long");
            }
        }
    }

    async fn lend_slots(self: &Arc<Self>, stop: &CancellationToken) -> Result<()> {
        // Short jobs can keep this busy for ever, and the memory needs checking too.
        let started = Instant::now();
        while started.elapsed() < CHECK_EVERY
            && (self.lend_a_slot(false, stop).await? | self.lend_a_slot(true, stop).await?)
        {
        }
        Ok(())
    }

    /// Returns whether there was a job to lend it to. Long jobs can fill their part of the slots while another slot is free.
    async fn lend_a_slot(
        self: &Arc<Self>,
        to_a_long_job: bool,
        stop: &CancellationToken,
    ) -> Result<bool> {
        let (resources, config) = (&self.resources, &self.config);
        let overdraft =
            || overdraft(&resources.holders(), config.memory_bytes).filter(|_| !to_a_long_job);
        let is_full = resources.free_slots() == 0
            || overdraft().is_some()
            || (to_a_long_job && !resources.scheduler.lock().wants_long_jobs());
        let excepted = is_full.then(|| {
            lending(&resources.holders(), config.threads, config.patience, Instant::now())
        });
        let (Some(mut except_tenants), Some(slot)) = (excepted.flatten(), resources.lend_slot())
        else {
            return Ok(false);
        };
        let Some(_turn) = stop.run_until_cancelled(self.claiming.lock()).await else {
            return Ok(false);
        };

        let kinds = self.kinds(|system| system.is_long == to_a_long_job);
        let memory_bytes = match overdraft() {
            Some((filling_tenant, left)) => {
                except_tenants.push(filling_tenant);
                left
            }
            None => resources.scheduler.lock().memory_bytes_for(to_a_long_job),
        };
        let mut filter =
            ClaimFilter { memory_bytes, except_tenants: &except_tenants, ..self.filter(&kinds) };
        if resources.scheduler.lock().free_gpu_places() == 0 {
            filter.devices = &[Lane::CPU];
        }
        let claimed = self.claims.claim(&filter, ClaimSize::ONE, config.lease).await?.jobs;
        let has_found_one = !claimed.is_empty();
        self.start_claimed(claimed, Some(slot), stop).await.map(|()| has_found_one)
    }

    /// Starts the most senior job that has waited too long for memory, if room can be made for it.
    async fn make_room(self: &Arc<Self>, stop: &CancellationToken) -> Result<()> {
        let (resources, capacity) = (&self.resources, self.config.memory_bytes);
        if resources.holders().is_empty() {
            return Ok(());
        }
        let wants_long_jobs = resources.scheduler.lock().wants_long_jobs();
        let kinds = self.kinds(|system| wants_long_jobs || !system.is_long);
        let next_jobs = self
            .claims
            .next_jobs(&ClaimFilter { memory_bytes: capacity, ..self.filter(&kinds) })
            .await?;
        let mut overdue = resources.note_waiting(next_jobs);
        overdue.retain(|(job, seen)| seen.elapsed() >= self.config.patience && !self.fits(job));
        if overdue.is_empty() {
            return Ok(());
        }

        let Some(_turn) = stop.run_until_cancelled(self.claiming.lock()).await else {
            return Ok(());
        };
        let holders = resources.holders();
        overdue.retain(|(job, seen)| to_interrupt(&holders, job, *seen, capacity).is_some());
        let Some((job, seen)) = overdue.into_iter().min_by_key(|(_, seen)| *seen) else {
            return Ok(());
        };
        // The claim comes first, so that only one worker makes room.
        let Some(claimed) = self.claims.claim_one(job.id, self.config.lease).await?.pop() else {
            return Ok(());
        };
        let lease = self.leases.hold(claimed.token);
        let has_room = tokio::select! {
            has_room = self.clear_memory_for(&job, seen) => has_room,
            () = lease.lost.cancelled() => false,
            () = stop.cancelled() => false,
        };
        if !has_room {
            self.tasks.spawn(self.clone().hand_back(lease));
            return Ok(());
        }
        drop(lease);
        let slot = resources.lend_slot().filter(|_| resources.free_slots() == 0);
        self.start_claimed(vec![claimed], slot, stop).await
    }

    /// Returns whether the job fits in the end. It does not if an interrupted prover hangs.
    async fn clear_memory_for(&self, job: &NextJob, seen: Instant) -> bool {
        let until_it_fits = || self.resources.wait_for_memory(job.memory_bytes);
        if timeout(self.config.patience, until_it_fits()).await.is_err() {
            let holders = self.resources.holders();
            let in_the_way =
                to_interrupt(&holders, job, seen, self.config.memory_bytes).unwrap_or_default();
            tracing::info!(job = %job.id, interrupted = in_the_way.len(), "making room for a job that waits for memory");
            in_the_way.iter().for_each(|holder| holder.interrupt.cancel());
        }
        timeout(self.config.lease, until_it_fits()).await.is_ok()
    }

    fn fits(&self, job: &NextJob) -> bool {
        job.memory_bytes <= self.resources.scheduler.lock().free_memory_bytes()
    }
}
