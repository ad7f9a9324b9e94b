//! The fast path: one repetition in each 32-bit lane of a vector.
//!
//! A *group* is as many repetitions as there are lanes. Groups are independent, so threads share
//! them out. Within one, tapes are drawn and views hashed a block at a time as the gates run, so
//! all but the finished views stays in the first-level cache.
//!
//! Nothing here branches on, or takes an address from, a witness, a seed or a share.

mod adder;
mod blake3;
mod group;
mod parallel;
pub(crate) mod prover;
mod rows;
mod scratch;
mod simd;
mod verifier;

use proofmill_core::{Control, Result};

pub use self::simd::Backend;
use crate::Instance;
use crate::encoding::Body;
use crate::phases::{Phase, Phases, Stopwatch};
use crate::transcript::{self, Coins};

/// Proves and verifies on one back end.
#[derive(Clone, Copy, Debug)]
pub struct Engine<'a> {
    backend: Backend,
    control: &'a Control,
    phases: Option<&'a Phases>,
}

impl<'a> Engine<'a> {
    /// An engine that takes its threads and its cancellation from `control`.
    pub fn new(backend: Backend, control: &'a Control) -> Self {
        Self { backend, control, phases: None }
    }

    /// Also times each phase, which costs about a tenth more.
    #[must_use]
    pub fn timed(self, phases: &'a Phases) -> Self {
        Self { phases: Some(phases), ..self }
    }

    /// Makes the proof file: the instance's header, then the body.
    pub fn prove(
        &self,
        instance: &Instance,
        input: &[u8],
        repetitions: u32,
        entropy: &[u8; 32],
    ) -> Result<Vec<u8>> {
        let mut clock = Stopwatch::start(self.phases);
        let trace = instance.circuit.trace(input, self.control)?;
        instance.check_output(&trace.output)?;
        let coins = Coins::derive(entropy, instance, input, repetitions);
        let committed = prover::commit(self, instance, input, &coins, repetitions)?;
        clock.lap(Phase::Commit);
        let challenge = transcript::challenge(
            instance.header,
            repetitions,
            &coins.salt,
            &committed.first_message,
        );
        clock.lap(Phase::Challenge);
        let file = committed.respond(&challenge, &trace);
        clock.lap(Phase::Response);
        Ok(file)
    }

    /// Succeeds only if `body` proves the instance.
    pub fn verify(&self, instance: &Instance, body: &[u8]) -> Result<()> {
        let mut clock = Stopwatch::start(self.phases);
        let body = Body::parse(body, instance.circuit)?;
        let first_message = verifier::recompute_first_message(self, instance, &body)?;
        clock.lap(Phase::Commit);
        let verdict = transcript::check_challenge(instance.header, &body, &first_message);
        clock.lap(Phase::Challenge);
        verdict
    }
}
