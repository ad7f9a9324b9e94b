//! The prover and the verifier that the service runs.

use proofmill_core::{Control, Error, Result};
use proofmill_lanes::Backend;

use crate::encoding::Body;
use crate::lanes::{grind, prover, verifier};
use crate::setting::{Layout, Setting};
use crate::{Instance, transcript};

/// Proves and verifies on one back end.
#[derive(Clone, Copy, Debug)]
pub struct Engine<'a> {
    backend: Backend,
    control: &'a Control,
}

impl<'a> Engine<'a> {
    /// Creates an engine that takes its thread count and its cancellation from `control`.
    pub fn new(backend: Backend, control: &'a Control) -> Self {
        Self { backend, control }
    }

    /// Makes the proof file: the instance's header, then the body.
    pub fn prove(
        &self,
        instance: &Instance,
        input: &[u8],
        setting: Setting,
        entropy: &[u8; 32],
    ) -> Result<Vec<u8>> {
        let assignment = instance.constraints.assign(input, instance.public, self.control)?;
        // The answers for bits that fail a constraint would show something about those bits.
        if !assignment.is_satisfied() {
            return Err(Error::other_public_values());
        }
        self.prove_bits(instance, &assignment.bits, setting, entropy)
    }

    /// Makes the proof file for these committed bits, without checking them.
    pub(crate) fn prove_bits(
        &self,
        instance: &Instance,
        bits: &[u8],
        setting: Setting,
        entropy: &[u8; 32],
    ) -> Result<Vec<u8>> {
        let answered = self.answer(instance, bits, setting, entropy)?;
        let third = transcript::third(&answered.second, &answered.answers);
        let challenge = self.backend.run(grind::Grind { setting, third: &third });
        Ok(answered.open(instance.header, challenge))
    }

    /// Runs the prover up to the grinding.
    pub(crate) fn answer(
        &self,
        instance: &Instance,
        bits: &[u8],
        setting: Setting,
        entropy: &[u8; 32],
    ) -> Result<prover::Answered> {
        let layout = Layout::new(setting, instance.constraints);
        self.backend.run(prover::Answer { instance, layout, bits, entropy, control: self.control })
    }

    /// Succeeds only if `body` proves the instance.
    pub fn verify(&self, instance: &Instance, body: &[u8]) -> Result<()> {
        self.verify_parsed(instance, &Body::parse(body, instance.constraints)?)
    }

    pub(crate) fn verify_parsed(&self, instance: &Instance, body: &Body) -> Result<()> {
        self.backend.run(verifier::Verify { instance, body, control: self.control })
    }
}
