//! One attempt at one job: prove, check, store.

use std::sync::Arc;
use std::time::Duration;

use proofmill_catalog::Circuit;
use proofmill_core::{Code, Control, Error, Statement, Witness};
use proofmill_jobs::Claimed;
use tokio::time::{Instant, sleep, timeout};

use crate::leases::Lease;
use crate::memory::Memory;
use crate::slots::Held;
use crate::{DEVICE, Worker};

/// Up to eight proofs are being stored at once, or 64 MiB, or one that is larger.
pub(crate) const STORING_UNITS: u32 = 8;
const UNIT_BYTES: usize = 8 << 20;

const PROGRESS_EVERY: Duration = Duration::from_millis(200);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A proof that has passed its self-check.
struct Proved {
    statement: Statement,
    file: Vec<u8>,
}

/// How an attempt ends, if not with its proof stored.
enum Setback {
    /// The job's own fault: no attempt would do better.
    Failed(&'static str, String),
    /// The worker's fault.
    Crashed(String),
    /// The worker is stopping, or the job seems to be no longer its own.
    Interrupted,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error.code {
            Code::Internal => Self::Crashed(error.message),
            code => Self::Failed(code.as_str(), error.message),
        }
    }
}

impl Worker {
    pub(crate) async fn attempt(
        self: Arc<Self>,
        claimed: Arc<Claimed>,
        slots: Held,
        memory: Memory,
        lease: Lease,
    ) {
        let id = claimed.job.id;
        let control = Arc::new(Control::with_threads(slots.count()).borrowing(self.slots.idle()));
        let mut subscription = self.jobs.subscribe(id);
        let limit = self.config.job_timeout;

        let work = async {
            let proving = async {
                timeout(limit, self.prove_on_a_thread(&claimed, &control, slots, memory))
                    .await
                    .map_err(|_| {
                        let seconds = limit.as_secs_f64();
                        Setback::Failed(
                            "JOB_TIMEOUT",
                            format!("it ran for more than {seconds} s (--job-timeout)"),
                        )
                    })?
            };
            let (proof, slots) = tokio::select! {
                proved = proving => proved,
                () = subscription.ended() => Err(Setback::Interrupted),
                () = lease.lost.cancelled() => Err(Setback::Interrupted),
            }?;
            let units = proof.file.len().div_ceil(UNIT_BYTES).min(STORING_UNITS as usize);
            let _room = self.storing.acquire_many(units as u32).await;
            drop(slots);
            self.store(&claimed, &proof).await
        };
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            () = self.abandon.cancelled() => Err(Setback::Interrupted),
        };
        control.cancel();
        if let Err(setback) = outcome
            && let Err(error) = self.record(&claimed, setback).await
        {
            tracing::warn!(job = %id, %error, "cannot record a job's outcome; its lease will run out");
        }
    }

    /// The thread keeps the slots and the memory, so they are not free until it has really stopped.
    async fn prove_on_a_thread(
        self: &Arc<Self>,
        claimed: &Arc<Claimed>,
        control: &Arc<Control>,
        slots: Held,
        memory: Memory,
    ) -> Result<(Proved, Held), Setback> {
        let mut thread = tokio::task::spawn_blocking({
            let (worker, claimed, control) = (self.clone(), claimed.clone(), control.clone());
            move || {
                let _memory = memory;
                worker.prove(&claimed, &control).map(|proof| (proof, slots))
            }
        });
        loop {
            match timeout(PROGRESS_EVERY, &mut thread).await {
                Ok(Ok(proved)) => return Ok(proved?),
                Ok(Err(_)) => return Err(Setback::Crashed("the prover panicked".into())),
                Err(_) => self.jobs.report_progress(claimed.job.id, control.progress()),
            }
        }
    }

    fn prove(&self, claimed: &Claimed, control: &Control) -> Result<Proved, Error> {
        let (started, job) = (Instant::now(), &claimed.job);
        let witness =
            self.jobs.open(claimed).map_err(|why| Error::new(Code::Internal, why.to_string()))?;
        let statement = Statement::decode(&job.statement)?;
        let circuit = match claimed.circuit_key {
            Some(key) => self.catalog.load(key.as_u128(), self.jobs.circuit_file(key))?,
            None => Circuit::built_in(&statement.circuit)?,
        };
        let file = self.catalog.prove(
            &circuit,
            &statement,
            &claimed.options,
            &Witness::new(witness),
            control,
        )?;
        let statement =
            self.catalog.self_check(&circuit, &statement, job.security_bits, &file, control)?;
        let seconds = self.metrics.prove_seconds.with_label_values(&[&job.lane.system[..], DEVICE]);
        seconds.observe(started.elapsed().as_secs_f64());
        Ok(Proved { statement, file })
    }

    /// A proof in hand is worth a lease's time of trying.
    async fn store(&self, claimed: &Claimed, proof: &Proved) -> Result<(), Setback> {
        let (id, give_up) = (claimed.job.id, Instant::now() + self.config.lease);
        loop {
            match self.jobs.succeed(claimed.claim, &proof.statement.encode(), &proof.file).await {
                Ok(stored) => {
                    tracing::debug!(job = %id, bytes = proof.file.len(), stored, "proved");
                    return Ok(());
                }
                Err(error) if Instant::now() < give_up => {
                    tracing::warn!(job = %id, %error, "cannot store a proof; trying again");
                    sleep(RETRY_AFTER).await;
                }
                Err(error) => {
                    return Err(Setback::Crashed(format!("cannot store its proof: {error}")));
                }
            }
        }
    }

    async fn record(&self, claimed: &Claimed, setback: Setback) -> proofmill_jobs::Result<bool> {
        let (id, attempts) = (claimed.job.id, claimed.job.attempts);
        match setback {
            Setback::Failed(code, message) => {
                tracing::info!(job = %id, code, "a job failed");
                self.jobs.fail(claimed.claim, code, &message).await
            }
            Setback::Crashed(cause) => {
                tracing::error!(job = %id, attempts, cause, "an attempt crashed");
                self.jobs.crash(claimed, Code::Internal.as_str(), &cause).await
            }
            Setback::Interrupted => {
                let held = self.jobs.hand_back(claimed.claim).await?;
                if held {
                    tracing::info!(job = %id, "handed a job back");
                }
                Ok(held)
            }
        }
    }
}
