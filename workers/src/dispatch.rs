//! The worker's main loop: claim jobs, ask the scheduler what to do with them, and spawn that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::BackoffBuilder;
use proofmill_catalog::{GpuNeeds, System};
use proofmill_jobs::{
    Claim, ClaimFilter, ClaimSize, ClaimedJob, JobId, Lane, LastSeen, Result, backoff,
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Worker;
use crate::attempt::Start;
use crate::batches::{GPU_PLACES, GpuJob};
use crate::budget::{ClaimBudget, ClaimOutcome};
use crate::resources::{LentSlot, Reservation};
use crate::scheduler::{Decision, Demand};

const SEAL_KEY_CHECK_EVERY: Duration = Duration::from_secs(5);
const SEAL_KEY_ERROR_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
struct SealKeyCheck {
    checked: LastSeen,
    logged: LastSeen,
}

impl Worker {
    /// Claims and starts jobs until `stop`. It never abandons a claim that is under way.
    pub(crate) async fn dispatch(self: &Arc<Self>, stop: &CancellationToken) {
        let (short_kinds, all_kinds) = (self.kinds(|system| !system.is_long), self.kinds(|_| true));
        let mut budget = ClaimBudget::new(self.lanes(), self.config.poll);
        let seal_key_check = SealKeyCheck::default();
        // The pauses between failed claims. `None` while claims succeed.
        let mut pauses = None;
        while let Some(size) = stop.run_until_cancelled(budget.wait(self)).await {
            let Some(turn) = stop.run_until_cancelled(self.claiming.lock()).await else { break };
            let wants_long_jobs = self.resources.scheduler.lock().wants_long_jobs();
            let kinds = if wants_long_jobs { &all_kinds } else { &short_kinds };
            let outcome = self.claim_and_start(kinds, size, stop).await;
            drop(turn);
            match outcome {
                Ok(outcome) => {
                    pauses = None;
                    budget.note(outcome);
                    if outcome.jobs == 0 {
                        self.check_seal_keys(&seal_key_check).await;
                    }
                }
                Err(error) => {
                    let pauses = pauses.get_or_insert_with(|| {
                        tracing::warn!(%error, "cannot claim jobs; trying again");
                        backoff().build()
                    });
                    stop.run_until_cancelled(sleep(pauses.next().unwrap_or_default())).await;
                }
            }
        }
    }

    async fn claim_and_start(
        self: &Arc<Self>,
        kinds: &[String],
        size: ClaimSize,
        stop: &CancellationToken,
    ) -> Result<ClaimOutcome> {
        let (started, filter) = (Instant::now(), self.filter(kinds));
        let Claim { jobs: claimed, mut may_have_more, lacks_memory, try_again_in } =
            self.claims.claim(&filter, size, self.config.lease).await?;
        if lacks_memory {
            may_have_more |= self.resources.wake_with_more_memory_than(filter.memory_bytes);
        }
        self.resources.ahead.note_claim(started.elapsed(), claimed.len() == size.total());
        let gpu_places_each = self.gpu_places_each(&claimed);
        let mut outcome =
            ClaimOutcome { jobs: claimed.len(), may_have_more, gpu_places_each, try_again_in };
        outcome.gpu_places_each.take_if(|_| claimed.iter().any(ClaimedJob::is_last_attempt));
        self.start_claimed(claimed, None, stop).await.map(|()| outcome)
    }

    /// The kinds of job of those of this worker's systems that are `wanted`.
    pub(crate) fn kinds(&self, wanted: impl Fn(&System) -> bool) -> Vec<String> {
        self.config.systems.iter().filter(|system| wanted(system)).flat_map(System::kinds).collect()
    }

    /// The jobs of these kinds that this worker can start now.
    pub(crate) fn filter<'a>(&self, kinds: &'a [String]) -> ClaimFilter<'a> {
        let devices = if self.gpu.is_some() { &[Lane::CPU, Lane::GPU][..] } else { &[Lane::CPU] };
        let memory_bytes = self.resources.scheduler.lock().free_memory_bytes();
        ClaimFilter { kinds, devices, memory_bytes, except_tenants: &[] }
    }

    /// Starts the jobs of one claim. `lent_slot` is for a claim of one job. The caller holds `claiming`.
    pub(crate) async fn start_claimed(
        self: &Arc<Self>,
        claimed: Vec<ClaimedJob>,
        lent_slot: Option<LentSlot>,
        stop: &CancellationToken,
    ) -> Result<()> {
        if let Some(id) = self.start(claimed, lent_slot, stop).await {
            std::mem::take(&mut *self.interrupt_long_jobs.lock()).cancel();
            if stop.run_until_cancelled(self.idle_with_memory_freed()).await.is_some() {
                self.start(self.claims.claim_one(id, self.config.lease).await?, None, stop).await;
            }
        }
        Ok(())
    }

    /// Carries out the scheduler's decisions. Returns the job that must run alone later, if any.
    async fn start(
        self: &Arc<Self>,
        claimed: Vec<ClaimedJob>,
        mut lent_slot: Option<LentSlot>,
        stop: &CancellationToken,
    ) -> Option<JobId> {
        let demands: Vec<_> =
            claimed.iter().map(|claimed| self.demand_of(claimed, lent_slot.is_some())).collect();
        let (free_slots, is_idle) = (self.resources.free_slots(), self.tasks.is_empty());
        let decisions = self.resources.scheduler.lock().decide(&demands, free_slots, is_idle);

        let jobs = claimed.into_iter().zip(decisions);
        let held =
            jobs.map(|(claimed, decision)| (self.leases.hold(claimed.token), claimed, decision));
        let (alone, others): (Vec<_>, Vec<_>) =
            held.partition(|(.., decision)| *decision == Decision::RunAloneLater);
        // A last attempt goes back before any other job starts, in case that job kills the worker.
        let mut run_alone_later = None;
        for (lease, claimed, _) in alone {
            run_alone_later = Some(claimed.job.id);
            stop.run_until_cancelled(self.tasks.spawn(self.clone().hand_back(lease))).await;
        }

        let (checkpoint_stored, mut for_gpu) = (self.checkpoint_stored.notified(), Vec::new());
        for (lease, claimed, decision) in others {
            let grant = match decision {
                Decision::Start(grant, _)
                | Decision::WaitForSlot(grant)
                | Decision::KeepReady(grant)
                | Decision::SendToGpu(grant) => grant,
                Decision::HandBack | Decision::RunAloneLater => {
                    if claimed.is_ahead {
                        self.resources.ahead.forget();
                    }
                    self.tasks.spawn(self.clone().hand_back(lease));
                    continue;
                }
            };
            let interrupt = match grant.is_long {
                true => self.interrupt_long_jobs.lock().child_token(),
                false => CancellationToken::new(),
            };
            let reservation =
                Arc::new(Reservation::new(&self.resources, claimed, grant, interrupt.clone()));
            let mut start = Start::OnSlots;
            match (lent_slot.take(), decision) {
                (Some(slot), _) => reservation.borrow_slot(slot),
                (None, Decision::Start(_, slots)) => reservation.try_take_slots(slots),
                (None, Decision::KeepReady(_)) => {
                    start = Start::InLine(self.resources.join_line_for_slots())
                }
                _ => {}
            }
            // A statement that cannot be read goes to a slot, which reports the error.
            if let Decision::SendToGpu(_) = decision
                && let Ok((job, outcome)) = GpuJob::new(&reservation)
            {
                for_gpu.push(job);
                start = Start::OnGpu(outcome);
            }
            self.tasks.spawn(self.clone().attempt(reservation, start, lease, interrupt));
        }
        self.send_to_gpu(for_gpu);

        // Nothing more is claimed beside a last attempt, until it ends or stores a checkpoint.
        if run_alone_later.is_none() && demands.iter().any(|demand| demand.is_last_attempt) {
            tokio::select! {
                () = self.idle() => {}
                () = checkpoint_stored => {}
                () = stop.cancelled() => {}
            }
        }
        run_alone_later
    }

    fn demand_of(&self, claimed: &ClaimedJob, has_lent_slot: bool) -> Demand {
        let may_join_a_batch = !has_lent_slot || claimed.job.lane.device == Lane::GPU;
        Demand {
            memory_bytes: claimed.memory_bytes,
            proof_bytes: claimed.job.max_proof_bytes,
            is_long: self
                .catalog
                .system(&claimed.job.lane.system)
                .is_ok_and(|system| system.is_long),
            is_last_attempt: claimed.is_last_attempt(),
            gpu_places: self.gpu_places_of(claimed).filter(|_| may_join_a_batch).unwrap_or(0),
            has_lent_slot,
            is_ahead: claimed.is_ahead,
        }
    }

    /// The places that a job takes, if it is for a batch on the GPU.
    fn gpu_places_of(&self, claimed: &ClaimedJob) -> Option<usize> {
        let GpuNeeds::Batches { proof_bytes_per_place } = self.gpu.as_ref()?.needs_of(claimed)?
        else {
            return None;
        };
        let places = claimed.job.max_proof_bytes.div_ceil(proof_bytes_per_place);
        Some(places.clamp(1, GPU_PLACES as u64) as usize)
    }

    fn gpu_places_each(&self, claimed: &[ClaimedJob]) -> Option<usize> {
        let places = claimed.iter().map(|claimed| self.gpu_places_of(claimed));
        places.collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    /// Waits until no job is being proved, stored or handed back.
    pub(crate) async fn idle(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Nothing starts meanwhile, so this interrupts the jobs that outlast the worker's patience. It also waits for their
    /// threads, which hold memory until they stop. A thread that hangs delays the worker for one lease at most.
    async fn idle_with_memory_freed(&self) {
        if timeout(self.config.patience, self.idle()).await.is_err() {
            self.resources.holders().iter().for_each(|holder| holder.interrupt.cancel());
            self.idle().await;
        }
        self.prover_threads.close();
        timeout(self.config.lease, self.prover_threads.wait()).await.ok();
    }

    /// Logs an error if this worker has nothing to do while jobs wait whose witnesses it cannot open.
    async fn check_seal_keys(&self, SealKeyCheck { checked, logged }: &SealKeyCheck) {
        if !logged.is_within(SEAL_KEY_ERROR_EVERY)
            && checked.at_most_every(SEAL_KEY_CHECK_EVERY)
            && let Some((needed, ours)) = self.claims.missing_seal_key().await
        {
            logged.mark();
            tracing::error!(
                needed_key_id = needed,
                own_key_ids = ours.join(","),
                "queued jobs are sealed under a key that is not in this worker's PROOFMILL_SEAL_KEY; they are left to other workers"
            );
        }
    }
}
