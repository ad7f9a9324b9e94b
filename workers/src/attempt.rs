//! One attempt at one job: wait for slots, prove, and record the result.

use std::sync::Arc;
use std::time::Duration;

use proofmill_core::{Code, Control, Error, Witness};
use proofmill_jobs::{ClaimedJob, FinishedProof, Lane, SMALL_PROOF_BYTES, log_job};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Worker;
use crate::ahead::PlaceInLine;
use crate::gpu::GpuOutcome;
use crate::leases::Lease;
use crate::metering::AttemptMeter;
use crate::resources::Reservation;
use crate::threads::{Proved, ProverTask};
use crate::trace::AttemptSpans;

/// A worker stores up to 64 MiB of proofs at once, or one proof that is larger. A proof that is not small needs a connection
/// of its own, so it counts for an eighth of that at least.
pub(crate) const STORING_UNITS: usize = 512;
const BYTES_PER_STORING_UNIT: usize = 128 << 10;

pub(crate) fn storing_units(proof: &FinishedProof) -> u32 {
    let least = if proof.bytes() <= SMALL_PROOF_BYTES { 1 } else { STORING_UNITS / 8 };
    proof.bytes().div_ceil(BYTES_PER_STORING_UNIT).clamp(least, STORING_UNITS) as u32
}

const PROGRESS_EVERY: Duration = Duration::from_millis(200);
/// Storing a proof ends its lease too. So a lost lease stops the storing only after this time,
/// which lets the database's answer arrive.
const LAST_ANSWER_TIME: Duration = Duration::from_secs(2);

/// Where a job is when its attempt begins.
pub(crate) enum Start {
    /// The job has its slots, or waits for them with no time limit.
    OnSlots,
    /// The job was claimed before a slot was free, and waits briefly in the line for one.
    InLine(PlaceInLine),
    /// The job has been sent to the GPU, whose outcome arrives on this channel.
    OnGpu(oneshot::Receiver<GpuOutcome>),
}

/// Why an attempt ended without a stored proof.
pub(crate) enum AttemptError {
    /// The job is at fault, so no attempt would do better. It has an error code and a message.
    Failed(&'static str, String),
    /// The worker is at fault.
    Crashed(String),
    /// The worker is stopping, or needs the room, or seems to have lost the job.
    Interrupted,
    /// The database or the object store could not be reached. The attempt does not count.
    DatabaseUnavailable,
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        match error.code {
            Code::Internal => Self::Crashed(error.message),
            Code::DatabaseUnavailable => Self::DatabaseUnavailable,
            code => Self::Failed(code.as_str(), error.message),
        }
    }
}

struct CancelOnDrop(Arc<Control>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Worker {
    /// Runs a job to its end.
    pub(crate) async fn attempt(
        self: Arc<Self>,
        reservation: Arc<Reservation>,
        start: Start,
        lease: Lease,
        interrupt: CancellationToken,
    ) {
        let claimed = reservation.claimed.clone();
        let (trace, meter) = (AttemptSpans::start(&claimed), AttemptMeter::default());
        let mut events = self.claims.subscribe(claimed.job.id);

        // The job keeps its slots until there is room to store its proof, so proofs cannot pile up.
        let prove = async {
            let (mut proof, mut room) =
                self.prove_in_time(&reservation, start, &trace, &meter).await?;
            proof.compute = claimed.job.compute + meter.so_far();
            if proof.device != Lane::GPU {
                proof.compute.gpu = Duration::ZERO;
            }
            if room.is_none() {
                room = self.storing.clone().acquire_many_owned(storing_units(&proof)).await.ok();
            }
            drop(reservation);
            Ok((proof, room))
        };
        let prove_and_store = async {
            let (proof, _room) = tokio::select! {
                proved = prove => proved,
                () = events.ended() => Err(AttemptError::Interrupted),
                () = lease.lost.cancelled() => Err(AttemptError::Interrupted),
                () = interrupt.cancelled() => Err(AttemptError::Interrupted),
            }?;
            let _span = trace.step("store");
            let lease_lost = async {
                lease.lost.cancelled().await;
                sleep(LAST_ANSWER_TIME).await;
            };
            tokio::select! {
                biased;
                stored = self.store(&claimed, &proof) => stored,
                () = lease_lost => Err(AttemptError::Interrupted),
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = prove_and_store => outcome,
            () = self.drain_is_over.cancelled() => Err(AttemptError::Interrupted),
        };

        if let Err(error) = outcome {
            trace.fail(match error {
                AttemptError::Failed(code, _) => code,
                AttemptError::Crashed(_) => Code::Internal.as_str(),
                AttemptError::Interrupted | AttemptError::DatabaseUnavailable => "INTERRUPTED",
            });
            self.record_failure(&claimed, error, lease, &meter).await;
        }
    }

    /// The job's timeout starts once it has slots, because other jobs cause the wait until then.
    async fn prove_in_time(
        self: &Arc<Self>,
        reservation: &Arc<Reservation>,
        start: Start,
        trace: &AttemptSpans,
        meter: &AttemptMeter,
    ) -> Result<Proved, AttemptError> {
        if self.objects.must_wait(&reservation.claimed) {
            return Err(AttemptError::DatabaseUnavailable);
        }
        let _span = trace.step("prove");
        let (place, gpu_outcome) = match start {
            Start::OnSlots => (None, None),
            Start::InLine(place) => (Some(place), None),
            Start::OnGpu(outcome) => (None, outcome.await.ok()),
        };
        if let Some(GpuOutcome::Proved { share, .. }) = gpu_outcome {
            meter.gpu.set(share).ok();
        }
        let wanted =
            Control::threads_for(reservation.claimed.job.max_proof_bytes, self.config.threads);
        let slots = if place.is_some() { 1 } else { reservation.wait_for_slots(wanted).await };

        let checkpoint = self.claims.open_checkpoint(&reservation.claimed).map(Witness::new);
        // The prover may also use free slots without taking them, so it keeps no other job waiting.
        let resources = self.resources.clone();
        let control = Control::with_threads(slots).borrowing(move || resources.free_slots());
        let control = CancelOnDrop(control.resuming(checkpoint).into());
        let ((started, has_started), (finished, outcome)) =
            (oneshot::channel(), oneshot::channel());
        let task = ProverTask {
            reservation: reservation.clone(),
            gpu_outcome,
            control: control.0.clone(),
            meter: (meter.cpu.clone(), meter.thread.token()),
            gpu_time: meter.gpu.clone(),
            started,
            finished,
        };
        match place {
            None => self.spawn_prover(task),
            Some(place) if reservation.claimed.must_commit_start() => {
                self.start_marked_job(place, task).await?
            }
            Some(place) => self.start_from_line(place, task, has_started).await?,
        }

        let (limit, flag) = match reservation.is_long() {
            true => (self.config.long_job_timeout, "--long-job-timeout"),
            false => (self.config.job_timeout, "--job-timeout"),
        };
        let proved =
            timeout(limit, self.follow_prover(&reservation.claimed, &control.0, meter, outcome));
        proved.await.map_err(|_| {
            let message = format!("the job ran for more than {} s ({flag})", limit.as_secs_f64());
            AttemptError::Failed("JOB_TIMEOUT", message)
        })?
    }

    /// Offers the job to the threads that are proving, and starts a thread for it if a slot comes free first.
    async fn start_from_line(
        self: &Arc<Self>,
        place: PlaceInLine,
        task: ProverTask,
        has_started: oneshot::Receiver<()>,
    ) -> Result<(), AttemptError> {
        let turn = place.turn.clone();
        *turn.lock() = Some(task);
        let slot = tokio::select! {
            biased;
            _ = has_started => None,
            slot = place.wait() => slot,
        };
        let Some(task) = turn.lock().take() else { return Ok(()) };
        task.reservation.take_slot(slot.ok_or(AttemptError::Interrupted)?);
        self.spawn_prover(task);
        Ok(())
    }

    async fn start_marked_job(
        self: &Arc<Self>,
        place: PlaceInLine,
        task: ProverTask,
    ) -> Result<(), AttemptError> {
        task.reservation.take_slot(place.wait().await.ok_or(AttemptError::Interrupted)?);
        match self.claims.commit_start(task.reservation.claimed.token).await {
            Ok(true) => self.spawn_prover(task),
            Ok(false) => return Err(AttemptError::Interrupted),
            Err(_) => return Err(AttemptError::DatabaseUnavailable),
        }
        Ok(())
    }

    async fn follow_prover(
        &self,
        claimed: &ClaimedJob,
        control: &Control,
        meter: &AttemptMeter,
        mut outcome: oneshot::Receiver<Result<Proved, Error>>,
    ) -> Result<Proved, AttemptError> {
        loop {
            match timeout(PROGRESS_EVERY, &mut outcome).await {
                Ok(Ok(proved)) => return Ok(proved?),
                Ok(Err(_)) => return Err(AttemptError::Crashed("the prover panicked".into())),
                Err(_) => self.report_progress(claimed, control, meter).await,
            }
        }
    }

    /// Stores the latest checkpoint first, so that a reported step is not lost. If the checkpoint
    /// cannot be stored, the next one makes up for it.
    async fn report_progress(&self, claimed: &ClaimedJob, control: &Control, meter: &AttemptMeter) {
        let (id, progress) = (claimed.job.id, control.progress());
        if let Some(checkpoint) = control.take_checkpoint() {
            let so_far = meter.so_far();
            match self
                .claims
                .checkpoint(claimed, checkpoint.expose(), claimed.job.compute + so_far)
                .await
            {
                Ok(true) => {
                    *meter.checkpointed.lock() = so_far.cpu;
                    self.checkpoint_stored.notify_waiters();
                }
                Ok(false) => {}
                Err(error) => log_job!(warn, id, claimed.job, %error, "cannot store a checkpoint"),
            }
        }
        self.claims.report_progress(id, progress);
    }
}
