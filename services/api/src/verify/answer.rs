//! Verifies items in two steps. The first step handles each item separately, and leaves some proofs
//! pending. The second step checks the pending proofs together.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use prometheus::{HistogramVec, Registry, histogram_opts};
use proofmill_catalog::{Catalog, Expected, PendingProof, Verdict, Verification};
use proofmill_core::Control;
use proofmill_jobs::{Commit, OTHER_CIRCUITS, register, seconds_buckets};
use proofmill_proto::VerifyResponse;

use super::item::{Item, Proof};
use crate::{Api, Call, Failure, verdict_message};

/// The maximum number of proofs that are checked together. A larger group would save little, and
/// would hold a thread for too long.
pub(super) const MAX_COMBINED: usize = 256;
/// The minimum number of proofs for one thread. Splitting smaller groups among the cores costs more
/// than it saves.
const MIN_PER_THREAD: usize = 8;
/// The label for a proof whose system cannot be read, or is not one of ours.
const UNKNOWN_SYSTEM: &str = "unknown";

pub(super) type Answer = Result<VerifyResponse, Failure>;

enum Outcome {
    Answered(Answer),
    Pending(PendingProof),
}

/// An item after the first step.
pub(super) struct Step {
    outcome: Outcome,
    /// The circuit that the verifier named.
    circuit_name: Option<String>,
}

impl From<Failure> for Step {
    fn from(failure: Failure) -> Self {
        Self { outcome: Outcome::Answered(Err(failure)), circuit_name: None }
    }
}

pub(crate) fn histogram(registry: &Registry, catalog: &Catalog) -> HistogramVec {
    let options =
        histogram_opts!("proofmill_verify_seconds", "Time to verify a proof.", seconds_buckets());
    let histogram = register(registry, HistogramVec::new(options, &["system", "result"]));
    histogram.with_label_values(&[UNKNOWN_SYSTEM, "invalid"]);
    for system in catalog.systems() {
        for result in ["valid", "invalid"] {
            histogram.with_label_values(&[system.name, result]);
        }
    }
    histogram
}

/// Cancels a verification when its caller has disconnected.
struct CancelOnDrop(Arc<Control>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Call {
    pub(super) async fn begin(self, item: Result<Item, Failure>) -> Step {
        let begun = async {
            let item = item?;
            let circuit_name = item.circuit.as_ref().map(|circuit| circuit.name().into());
            Ok::<_, Failure>(Step { outcome: self.try_to_begin(item).await?, circuit_name })
        };
        begun.await.unwrap_or_else(Step::from)
    }

    async fn try_to_begin(&self, mut item: Item) -> Result<Outcome, Failure> {
        if let Proof::Stored(job) = &item.proof {
            item.charge = Some(self.charge_memory(job.proof_bytes).await?);
            item.proof = Proof::Given(self.jobs.proof(job)?.read_all().await?.into());
        }
        let file = if let Proof::Given(file) = &item.proof { &file[..] } else { &[] };
        let working_memory = self
            .verifying_memory
            .reserve(self.tenant(), self.catalog.verifying_memory_bytes(file))
            .await;
        let guard = CancelOnDrop(Arc::new(Control::with_threads(Control::threads_for(
            file.len() as u64,
            self.verifying.count,
        ))));
        let (call, control) = (self.clone(), guard.0.clone());
        let threads = if item.proof.is_verified_in_batches(&self.catalog) {
            &self.gathering
        } else {
            &self.verifying
        };
        let begin = move || {
            let _charges = (item.charge, working_memory);
            let circuit = item.circuit.map(|circuit| circuit.load(&call)).transpose()?;
            let (started, expected) = (Instant::now(), Expected { circuit, ..item.expected });
            let verification = match &item.proof {
                Proof::Given(file) => call.catalog.start_verifying(file, &expected, &control),
                Proof::Snarkjs(files) => {
                    call.catalog.start_verifying_snarkjs(files, &expected, &control)
                }
                Proof::Stored(_) => unreachable!("it has been read"),
            };
            Ok(match verification.map_err(in_statement)? {
                Verification::Done(verdict) => {
                    Outcome::Answered(Ok(call.response(verdict, started.elapsed())))
                }
                Verification::Pending(pending) => Outcome::Pending(pending),
            })
        };
        threads.run(self, begin).await
    }

    /// Checks the pending proofs, enters each verdict in the ledger, and returns the answers in the order of `steps`.
    pub(super) async fn finish(&self, steps: Vec<Step>) -> Vec<Answer> {
        let (outcomes, names): (_, Vec<_>) =
            steps.into_iter().map(|step| (step.outcome, step.circuit_name)).unzip();
        let answers = self.answer_all(outcomes).await;
        let verified = answers.iter().zip(names).filter_map(|(answer, name)| {
            let claimed = answer.as_ref().ok()?.statement.as_ref().map(|it| &it.circuit);
            let built_in = || claimed.filter(|name| self.catalog.built_in(name).is_ok()).cloned();
            Some(name.or_else(built_in).unwrap_or_else(|| OTHER_CIRCUITS.into()))
        });
        // While the tenant's threads have other proofs to verify, waiting to share a commit costs it no throughput.
        let commit =
            if self.verifying.are_all_busy_for(self) { Commit::Shared } else { Commit::AtOnce };
        self.verifications.count(self.tenant(), verified.collect(), commit).await;
        answers
    }

    async fn answer_all(&self, steps: Vec<Outcome>) -> Vec<Answer> {
        let (mut answers, mut by_key) =
            (Vec::with_capacity(steps.len()), HashMap::<_, Vec<_>>::new());
        for (place, step) in steps.into_iter().enumerate() {
            match step {
                Outcome::Answered(answer) => answers.push((place, answer)),
                Outcome::Pending(pending) => {
                    by_key.entry(pending.key()).or_default().push((place, pending))
                }
            }
        }
        let mut lots = Vec::new();
        for mut group in by_key.into_values() {
            let size =
                group.len().div_ceil(self.verifying.count).clamp(MIN_PER_THREAD, MAX_COMBINED);
            while !group.is_empty() {
                lots.push(group.split_off(group.len().saturating_sub(size)));
            }
        }
        // Run one group per core at a time, so that other calls get their turns.
        while !lots.is_empty() {
            let turn = lots.split_off(lots.len().saturating_sub(self.verifying.count));
            answers.extend(
                join_all(turn.into_iter().map(|lot| self.combine(lot))).await.into_iter().flatten(),
            );
        }
        answers.sort_unstable_by_key(|(place, _)| *place);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    async fn combine(&self, lot: Vec<(usize, PendingProof)>) -> Vec<(usize, Answer)> {
        let (places, pending): (Vec<_>, Vec<_>) = lot.into_iter().unzip();
        let guard = CancelOnDrop(Arc::default());
        let (call, control) = (self.clone(), guard.0.clone());
        let verify = move || {
            let started = Instant::now();
            let verdicts = PendingProof::finish_all(pending, &control)?;
            let each = started.elapsed() / verdicts.len() as u32;
            Ok(verdicts.into_iter().map(|verdict| Ok(call.response(verdict, each))).collect())
        };
        let answers = self
            .verifying
            .run(self, verify)
            .await
            .unwrap_or_else(|why| vec![Err(why); places.len()]);
        places.into_iter().zip(answers).collect()
    }
}

impl Api {
    fn response(&self, verdict: Verdict, time: Duration) -> VerifyResponse {
        let claimed = verdict.claim.as_ref().map(|claim| &claim.statement.system);
        let system = claimed.and_then(|name| self.catalog.system(name).ok());
        let result = if verdict.reason.is_none() { "valid" } else { "invalid" };
        let labels = [system.map_or(UNKNOWN_SYSTEM, |system| system.name), result];
        self.verify_seconds.with_label_values(&labels).observe(time.as_secs_f64());
        verdict_message(&self.catalog, verdict)
    }
}

fn in_statement(mut error: proofmill_core::Error) -> Failure {
    if error.field.take_if(|field| ["repetitions", "witness"].contains(field)).is_some() {
        return error.in_field("proof").into();
    }
    Failure::from(error).within("statement")
}
