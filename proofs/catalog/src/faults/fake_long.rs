//! A fake long job, for the tests of scheduling. It takes steps and leaves checkpoints as a recursive
//! proof does, but it uses no processor time. It never makes a proof, and it accepts none.

use std::sync::Arc;
use std::time::Duration;

use proofmill_core::{Code, Control, Error, Params, ProofFile, Result, Statement, Witness};
use proofmill_system::{
    Estimate, Level, Options, PreparedCircuit, ProofSystem, ProverInput, SystemCircuit, SystemInfo,
};

/// The name of both the system and its one circuit.
const NAME: &str = "fake-long";
/// Longer than a worker's wait between looks for a checkpoint, so that each one is stored.
const STEP_TIME: Duration = Duration::from_millis(500);
const STEPS: u64 = u32::MAX as u64;
const MEMORY_BYTES: u64 = 100 << 20;

pub(crate) struct FakeLong;

impl ProofSystem for FakeLong {
    fn info(&self) -> SystemInfo {
        SystemInfo { is_long: true, ..SystemInfo::new(NAME) }
    }

    fn own_circuits(&self) -> Vec<Arc<dyn SystemCircuit>> {
        vec![Arc::new(Self)]
    }
}

impl SystemCircuit for FakeLong {
    fn name(&self) -> &str {
        NAME
    }

    fn params(&self, _: &Params, _: Option<&Witness>) -> Result<Params> {
        Ok(Params::new())
    }

    fn public(&self, _: &Params, _: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn sample_witness(&self, _: &Params) -> Result<Witness> {
        Ok(Witness::new(Vec::new()))
    }

    fn prepare(self: Arc<Self>, _: &Params) -> Result<Box<dyn PreparedCircuit>> {
        Ok(Box::new(Self))
    }
}

impl PreparedCircuit for FakeLong {
    fn memory_bytes(&self) -> usize {
        0
    }

    fn estimate(&self, _: Option<u32>, _: &Options) -> Result<Estimate> {
        let level = Level::new(0);
        Ok(Estimate {
            encoded_options: Vec::new(),
            level,
            body_bytes: 0,
            memory_bytes: MEMORY_BYTES,
        })
    }

    fn read_witness(&self, _: Witness) -> Result<ProverInput> {
        Ok((Witness::new(Vec::new()), Vec::new()).into())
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
        Ok(Level::new(0))
    }

    fn verify(&self, _: &ProofFile, _: &Control) -> Result<()> {
        Err(Error::new(Code::FalseProof, "this system has no proofs"))
    }
}
