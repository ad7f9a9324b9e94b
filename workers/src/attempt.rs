//! One attempt at one job: prove, check, store.

use std::sync::Arc;
use std::time::Duration;

use proofmill_core::{Code, Control, Error, Witness};
use proofmill_jobs::{ClaimedJob, Proved};
use tokio::time::{Instant, sleep, timeout};

use crate::Worker;
use crate::batches::{Gathered, Outcome};
use crate::leases::Lease;
use crate::long::Place;
use crate::memory::Memory;
use crate::slots::Held;
use crate::trace::Trace;

/// Up to eight proofs are being stored at once, or 64 MiB, or one that is larger.
pub(crate) const STORING_UNITS: u32 = 8;
const UNIT_BYTES: usize = 8 << 20;

const PROGRESS_EVERY: Duration = Duration::from_millis(200);
const RETRY_AFTER: Duration = Duration::from_secs(1);
const WARN_EVERY: Duration = Duration::from_secs(10);

/// How an attempt begins.
pub(crate) enum Start {
    Now(Held),
    /// The check of a GPU's proof took its slot.
    OnceASlotIsFree,
    Gathered(Gathered),
}

struct CancelOnDrop(Arc<Control>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// How an attempt ends, if not with its proof stored.
enum AttemptError {
    /// The job's own fault: no attempt would do better.
    Failed(&'static str, String),
    /// The worker's fault.
    Crashed(String),
    /// The worker is stopping, or the job seems to be no longer its own.
    Interrupted,
    /// The database is away, which is no reason to count an attempt.
    Delayed,
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        match error.code {
            Code::Internal => Self::Crashed(error.message),
            Code::DatabaseUnavailable => Self::Delayed,
            code => Self::Failed(code.as_str(), error.message),
        }
    }
}

impl Worker {
    pub(crate) async fn attempt(
        self: Arc<Self>,
        claimed: Arc<ClaimedJob>,
        start: Start,
        memory: Arc<Memory>,
        place: Option<Place>,
        lease: Lease,
    ) {
        let (id, trace) = (claimed.job.id, Trace::start(&claimed));
        let mut subscription = self.jobs.subscribe(id);
        let (limit, flag) = match place {
            Some(_) => (self.config.long_job_timeout, "--long-job-timeout"),
            None => (self.config.job_timeout, "--job-timeout"),
        };
        let make_way = place.as_ref().map(|place| place.make_way.clone()).unwrap_or_default();

        let work = async {
            let proving = async {
                let _span = trace.step("prove");
                let (on_gpu, slots) = self.wait_for_a_slot(&claimed, start).await;
                timeout(limit, self.prove_on_a_thread(&claimed, on_gpu, slots, memory))
                    .await
                    .map_err(|_| {
                        let seconds = limit.as_secs_f64();
                        AttemptError::Failed(
                            "JOB_TIMEOUT",
                            format!("it ran for more than {seconds} s ({flag})"),
                        )
                    })?
            };
            let in_hand = async {
                let (proof, _slots, _memory) = proving.await?;
                let units = proof.bytes().div_ceil(UNIT_BYTES).min(STORING_UNITS as usize);
                Ok((proof, self.storing.acquire_many(units as u32).await))
            };
            let (proof, _room) = tokio::select! {
                in_hand = in_hand => in_hand,
                () = subscription.ended() => Err(AttemptError::Interrupted),
                () = lease.lost.cancelled() => Err(AttemptError::Interrupted),
                () = make_way.cancelled() => Err(AttemptError::Interrupted),
            }?;
            let _span = trace.step("store");
            // Storing the proof ends the claim too, and then the answer is on its way.
            let void = async {
                lease.lost.cancelled().await;
                sleep(2 * RETRY_AFTER).await;
            };
            tokio::select! {
              biased;
              stored = self.store(&claimed, &proof) => stored,
              () = void => Err(AttemptError::Interrupted),
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            () = self.abandon.cancelled() => Err(AttemptError::Interrupted),
        };
        let Err(setback) = outcome else { return };
        trace.fail(match setback {
            AttemptError::Failed(code, _) => code,
            AttemptError::Crashed(_) => Code::Internal.as_str(),
            AttemptError::Interrupted | AttemptError::Delayed => "INTERRUPTED",
        });
        while let Err(error) = self.record(&claimed, &setback).await {
            if !error.is_an_outage() || self.abandon.is_cancelled() {
                return tracing::warn!(job = %id, %error, "cannot record a job's outcome; its lease will run out");
            }
            sleep(RETRY_AFTER).await;
        }
    }

    /// This is not the job's running time: other jobs take most of it.
    async fn wait_for_a_slot(&self, claimed: &ClaimedJob, start: Start) -> (Option<Outcome>, Held) {
        let threads = Control::threads_for(claimed.job.max_proof_bytes, self.config.threads);
        match start {
            Start::Now(slots) => (None, slots),
            Start::OnceASlotIsFree => (None, self.slots.take_up_to(threads).await),
            Start::Gathered(mut wait) => {
                ((&mut wait.outcome).await.ok(), self.slots.take_up_to(threads).await)
            }
        }
    }

    /// The thread keeps the slots and the memory, so they are not free until it has really stopped.
    async fn prove_on_a_thread(
        self: &Arc<Self>,
        claimed: &Arc<ClaimedJob>,
        on_gpu: Option<Outcome>,
        slots: Held,
        memory: Arc<Memory>,
    ) -> Result<(Proved, Held, Arc<Memory>), AttemptError> {
        let checkpoint = self.jobs.open_checkpoint(claimed).map(Witness::new);
        let control = Control::with_threads(slots.count()).borrowing(self.slots.idle());
        let control = CancelOnDrop(control.resuming(checkpoint).into());
        let mut thread = tokio::task::spawn_blocking({
            let (worker, claimed, control) = (self.clone(), claimed.clone(), control.0.clone());
            move || worker.prove(&claimed, on_gpu, &control).map(|proof| (proof, slots, memory))
        });
        loop {
            match timeout(PROGRESS_EVERY, &mut thread).await {
                Ok(Ok(proved)) => return Ok(proved?),
                Ok(Err(_)) => return Err(AttemptError::Crashed("the prover panicked".into())),
                Err(_) => self.report(claimed, &control.0).await,
            }
        }
    }

    /// A step is reported once it is stored. If it cannot be, the next checkpoint stands in for it.
    async fn report(&self, claimed: &ClaimedJob, control: &Control) {
        let (id, progress) = (claimed.job.id, control.progress());
        if let Some(checkpoint) = control.take_checkpoint() {
            match self.jobs.checkpoint(claimed, checkpoint.expose()).await {
                Ok(true) => self.long_jobs.advanced.notify_waiters(),
                Ok(false) => {}
                Err(error) => tracing::warn!(job = %id, %error, "cannot store a checkpoint"),
            }
        }
        self.jobs.report_progress(id, progress);
    }

    /// It waits out an outage or a full disk, however long. Any other failure gets a lease's time.
    async fn store(&self, claimed: &ClaimedJob, proof: &Proved) -> Result<(), AttemptError> {
        let (id, mut give_up) = (claimed.job.id, None);
        loop {
            let error = match self.jobs.succeed(claimed.claim, proof).await {
                Ok(stored) => {
                    tracing::debug!(job = %id, bytes = proof.bytes(), stored, "proved");
                    return Ok(());
                }
                Err(error) => error,
            };
            let now = Instant::now();
            if !error.is_an_outage() && now > *give_up.get_or_insert(now + self.config.lease) {
                tracing::warn!(job = %id, %error, "cannot store a proof");
                return Err(AttemptError::Crashed("the database refused its proof".into()));
            }
            if self.warned_of_storing.at_most_every(WARN_EVERY) {
                tracing::warn!(job = %id, %error, "cannot store a proof; trying again");
            }
            sleep(RETRY_AFTER).await;
        }
    }

    async fn record(
        &self,
        claimed: &ClaimedJob,
        setback: &AttemptError,
    ) -> proofmill_jobs::Result<bool> {
        let (id, attempts) = (claimed.job.id, claimed.job.attempts);
        match setback {
            AttemptError::Failed(code, message) => {
                tracing::info!(job = %id, code, "a job failed");
                self.jobs.fail(claimed.claim, code, message).await
            }
            AttemptError::Crashed(cause) => {
                tracing::error!(job = %id, attempts, cause, "an attempt crashed");
                self.jobs.crash(claimed, Code::Internal.as_str(), cause).await
            }
            AttemptError::Interrupted | AttemptError::Delayed => {
                if matches!(setback, AttemptError::Delayed) {
                    sleep(RETRY_AFTER).await;
                }

                let held = self.jobs.hand_back(claimed.claim).await?;
                if held {
                    tracing::info!(job = %id, "handed a job back");
                }
                Ok(held)
            }
        }
    }
}
