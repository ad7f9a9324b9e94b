//! A fake long job, for the tests of scheduling. It takes steps and leaves checkpoints as a recursive
//! proof does, but it uses no processor time. It never makes a proof, and it accepts none.

use std::time::Duration;

use proofmill_circuit::Native;
use proofmill_core::{
    Code, Control, Effort, Error, Estimate, Level, Params, ProofFile, ProofSystem, Result,
    Statement, Witness,
};

use crate::System;
use crate::systems::Proves;

/// The name of both the system and its one circuit.
const NAME: &str = "fake-long";
/// Longer than a worker's wait between looks for a checkpoint, so that each one is stored.
const STEP_TIME: Duration = Duration::from_millis(500);
const STEPS: u64 = u32::MAX as u64;
const MEMORY_BYTES: u64 = 100 << 20;

pub(crate) const FAKE_LONG: System = System {
    name: NAME,
    default_security_bits: 100,
    level_params: &[],
    max_security_bits: |_| u32::MAX,
    combines: false,
    has_gpu_path: false,
    is_long: true,
    proves: Proves::Natives(&[&FakeLong]),
    claimed_level: None,
};

struct FakeLong;

impl Native for FakeLong {
    fn name(&self) -> &'static str {
        NAME
    }

    fn params(&self, _: &Params) -> Result<Params> {
        Ok(Params::new())
    }

    fn public(&self, _: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn evaluate(&self, _: &Params, _: &Witness) -> Result<(Witness, Vec<String>)> {
        Ok((self.sample_witness(), Vec::new()))
    }

    fn prepare(&self, _: &Params) -> Result<Box<dyn ProofSystem>> {
        Ok(Box::new(Self))
    }

    fn sample_witness(&self) -> Witness {
        Witness::new(Vec::new())
    }
}

impl ProofSystem for FakeLong {
    fn memory_bytes(&self) -> usize {
        0
    }

    fn check(&self, _: Effort) -> Result<Estimate> {
        let level = Level::single(0);
        Ok(Estimate { options: Vec::new(), level, body_bytes: 0, memory_bytes: MEMORY_BYTES })
    }

    fn prove(&self, _: &Statement, _: &[u8], _: &Witness, control: &Control) -> Result<Vec<u8>> {
        let checkpoint = control.resumed().and_then(|steps| steps.expose().try_into().ok());
        let mut done = checkpoint.map_or(0, u64::from_le_bytes);
        control.reach(done, STEPS, None);
        loop {
            std::thread::sleep(STEP_TIME);
            control.proceed()?;
            done += 1;
            control.reach(done, STEPS, Some(Witness::new(done.to_le_bytes().to_vec())));
        }
    }

    fn level(&self, _: &ProofFile) -> Result<Level> {
        Ok(Level::single(0))
    }

    fn verify(&self, _: &ProofFile, _: &Control) -> Result<()> {
        Err(Error::new(Code::FalseProof, "this system has no proofs"))
    }
}
