//! The prover and the verifier that the service runs. Boolean circuits use vector instructions.
//! Circuits over other rings use the reference implementation, spread over threads.

use proofmill_core::{Control, Result, parallel};

use crate::Instance;
use crate::encoding::{Body, Layout};
use crate::lanes::{self, Backend, Program};
use crate::party::Party;
use crate::phases::{Phase, Phases, Stopwatch};
use crate::reference::{self, protocol};
use crate::transcript::{self, Coins};

/// Proves and verifies on one back end.
#[derive(Clone, Copy, Debug)]
pub struct Engine<'a> {
    pub(crate) backend: Backend,
    pub(crate) control: &'a Control,
    pub(crate) phases: Option<&'a Phases>,
}

/// The prover after its first move. Answering a challenge consumes this value.
pub(crate) struct FirstMove {
    pub(crate) message: Vec<u8>,
    coins: Coins,
    views: Views,
}

enum Views {
    Lanes(lanes::prover::Committed),
    Scalar(Vec<protocol::Committed>),
}

impl FirstMove {
    /// Answers the challenge. Returns the instance's header, followed by the body.
    pub(crate) fn respond(self, instance: &Instance, challenge: &[Party]) -> Vec<u8> {
        match self.views {
            Views::Lanes(views) => views.respond(&self.coins, &self.message, challenge),
            Views::Scalar(views) => {
                reference::respond(instance, &self.coins.salt, &views, challenge)
            }
        }
    }
}

impl<'a> Engine<'a> {
    /// Creates an engine that takes its thread count and its cancellation from `control`.
    pub fn new(backend: Backend, control: &'a Control) -> Self {
        Self { backend, control, phases: None }
    }

    /// Makes the engine record the time of each phase, which slows it by about a tenth.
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
        let first = self.commit(instance, input, repetitions, entropy)?;
        clock.lap(Phase::Commit);
        let challenge =
            transcript::challenge(instance.header, repetitions, &first.coins.salt, &first.message);
        clock.lap(Phase::Challenge);
        let file = first.respond(instance, &challenge);
        clock.lap(Phase::Response);
        Ok(file)
    }

    /// Succeeds only if `body` proves the instance.
    pub fn verify(&self, instance: &Instance, body: &[u8]) -> Result<()> {
        let mut clock = Stopwatch::start(self.phases);
        let body = Body::parse(body, instance.function.circuit)?;
        let first_message = self.recompute_first_message(instance, &body)?;
        clock.lap(Phase::Commit);
        let verdict = transcript::check_challenge(instance.header, &body, &first_message);
        clock.lap(Phase::Challenge);
        verdict
    }

    pub(crate) fn commit(
        &self,
        instance: &Instance,
        input: &[u8],
        repetitions: u32,
        entropy: &[u8; 32],
    ) -> Result<FirstMove> {
        let function = instance.function;
        Layout::new(function.circuit, repetitions).check_input(input)?;
        let coins = Coins::derive(entropy, instance, input, repetitions);
        if let Some(program) = Program::of(function)? {
            let (message, views) = lanes::prover::commit(self, instance, &program, input, &coins)?;
            instance.check_output(views.output())?;
            return Ok(FirstMove { message, coins, views: Views::Lanes(views) });
        }
        instance.check_output(&function.circuit.output(function.public, input)?)?;
        self.control.begin(repetitions.into());
        let views = self.each_repetition(repetitions as usize, |r| {
            self.control.advance(1);
            protocol::commit(function, input, coins.identities(r))
        })?;
        let message = views.iter().flat_map(protocol::Committed::first_message).collect();
        Ok(FirstMove { message, coins, views: Views::Scalar(views) })
    }

    /// Returns the only first message for which every response is consistent and gives the claimed
    /// output.
    pub(crate) fn recompute_first_message(
        &self,
        instance: &Instance,
        body: &Body,
    ) -> Result<Vec<u8>> {
        if let Some(program) = Program::of(instance.function)? {
            return lanes::verifier::recompute_first_message(self, instance, &program, body);
        }
        let parts = self.each_repetition(body.responses.len(), |r| {
            let z = &body.responses[r];
            protocol::recompute_first_message(instance, z.opened(&body.salt, r), z)
        })?;
        Ok(parts.concat())
    }

    fn each_repetition<T: Send>(
        &self,
        count: usize,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut results: Vec<_> = (0..count).map(|_| None).collect();
        parallel::try_for_each(
            self.control.threads(),
            results.iter_mut().enumerate(),
            |(r, result)| {
                self.control.proceed()?;
                *result = Some(work(r)?);
                Ok(())
            },
        )?;
        Ok(results.into_iter().flatten().collect())
    }
}
