//! ZKBoo as the catalog sees it.

use std::sync::Arc;

use proofmill_circuit::{Definition, Gates, PublicWires, Relation};
use proofmill_core::{
    Code, Control, Error, Params, ProofFile, Reader, Result, Statement, Witness, entropy,
};
use proofmill_system::{
    Estimate, GpuPath, Level, Options, PreparedCircuit, ProofSystem, ProverInput, SystemInfo,
};

use crate::encoding::{Body, Layout, read_repetitions};
use crate::function::Decomposition;
use crate::{
    Backend, Engine, Function, Instance, MAX_SECURITY_BITS, repetitions_for, security_bits,
};

/// The one option: how many times the protocol repeats.
const REPETITIONS: &str = "repetitions";

/// The system `zkboo`, which proves any gates, with no setup and no keys.
pub struct Zkboo {
    /// The most repetitions in a proof that is made or verified.
    pub max_repetitions: u32,
}

impl ProofSystem for Zkboo {
    fn info(&self) -> SystemInfo {
        SystemInfo {
            default_security_bits: MAX_SECURITY_BITS,
            options: &[REPETITIONS],
            has_gpu_path: true,
            ..SystemInfo::new("zkboo")
        }
    }

    fn proves_gates(&self, _: &str) -> bool {
        true
    }

    fn prepare_gates(
        &self,
        circuit: &dyn Definition,
        params: &Params,
    ) -> Result<Box<dyn PreparedCircuit>> {
        Ok(Box::new(ZkbooCircuit::new(circuit.compile(params)?)))
    }

    fn check_limits(&self, level: &Level) -> Result<()> {
        let limit = self.max_repetitions;
        match chosen_repetitions(&level.options)? {
            Some(found) if found > limit => {
                let message =
                    format!("{found} repetitions exceed the limit of {limit} (--max-repetitions)");
                Err(Error::new(Code::LimitExceeded, message).in_field(REPETITIONS))
            }
            _ => Ok(()),
        }
    }

    fn claimed_level(&self, proof: &ProofFile) -> Result<Level> {
        read_repetitions(&mut Reader::new(proof.body)).map(level)
    }

    #[cfg(feature = "gpu")]
    fn find_gpu(&self, _: Option<u64>) -> Option<Result<Box<dyn proofmill_system::GpuProver>>> {
        Some(crate::gpu::Gpu::find().map(|gpu| Box::new(gpu) as _))
    }
}

/// One circuit under ZKBoo, on the fastest back end that this processor has.
pub(crate) struct ZkbooCircuit {
    pub(crate) relation: Arc<dyn Relation>,
    backend: Backend,
}

impl ZkbooCircuit {
    pub(crate) fn new(relation: Arc<dyn Relation>) -> Self {
        Self { relation, backend: Backend::best() }
    }

    fn circuit(&self) -> &dyn Decomposition {
        Function::new(self.relation.gates(), &[]).circuit
    }

    pub(crate) fn instance<'a>(&'a self, claim: &'a PublicWires, header: &'a [u8]) -> Instance<'a> {
        Instance {
            function: Function::new(self.relation.gates(), &claim.input),
            output: &claim.output,
            header,
        }
    }
}

fn chosen_repetitions(options: &Options) -> Result<Option<u32>> {
    let parse = |text: &String| text.parse().ok().filter(|&count| count > 0);
    let invalid = || Error::invalid(REPETITIONS, "a proof needs at least one repetition");
    options.get(REPETITIONS).map(|text| parse(text).ok_or_else(invalid)).transpose()
}

/// Reads the [`Estimate::encoded_options`].
pub(crate) fn decode_repetitions(options: &[u8]) -> Result<u32> {
    let repetitions = options.try_into().map(u32::from_le_bytes).ok().filter(|&count| count > 0);
    repetitions.ok_or_else(|| Error::new(Code::Internal, "the options are damaged"))
}

fn level(repetitions: u32) -> Level {
    let options = Options::from([(REPETITIONS, repetitions.to_string())]);
    Level { options, ..Level::new(security_bits(repetitions)) }
}

impl PreparedCircuit for ZkbooCircuit {
    fn memory_bytes(&self) -> usize {
        self.relation.memory_bytes()
    }

    fn estimate(&self, security_bits: Option<u32>, options: &Options) -> Result<Estimate> {
        let bits = security_bits.unwrap_or(MAX_SECURITY_BITS);
        let repetitions =
            chosen_repetitions(options)?.or(repetitions_for(bits)).ok_or_else(|| {
                let message = format!("zkboo gives 1 to {MAX_SECURITY_BITS} bits, not {bits}");
                Error::invalid("security_bits", message)
            })?;
        let body_bytes = Layout::new(self.circuit(), repetitions).max_body_bytes();
        Ok(Estimate {
            encoded_options: repetitions.to_le_bytes().to_vec(),
            level: level(repetitions),
            body_bytes,
            // The views take about twice the proof. The gates are held twice: as read, and compiled.
            memory_bytes: body_bytes
                .saturating_mul(3)
                .saturating_add(2 * self.memory_bytes() as u64),
        })
    }

    fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        self.relation.evaluate(&witness).map(Into::into)
    }

    fn gpu_path(&self) -> GpuPath {
        match self.relation.gates() {
            Gates::Field(_) => GpuPath::Missing,
            _ => GpuPath::Present,
        }
    }

    fn prove(
        &self,
        statement: &Statement,
        options: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        // This lets the compiler leave the prover out of the WebAssembly module.
        if cfg!(target_arch = "wasm32") {
            return Err(Error::new(
                Code::UnknownSystem,
                "this build only verifies ZKBoo proofs; prove with vole",
            ));
        }
        let repetitions = decode_repetitions(options)?;
        let (claim, header) =
            (self.relation.claim(&statement.public)?, ProofFile::header_of(statement));
        let engine = Engine::new(self.backend, control);
        engine.prove(&self.instance(&claim, &header), witness.expose(), repetitions, &*entropy()?)
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        Ok(level(Body::parse(proof.body, self.circuit())?.layout.repetitions))
    }

    fn verify(&self, proof: &ProofFile, control: &Control) -> Result<()> {
        let claim = self.relation.claim(&proof.statement.public)?;
        Engine::new(self.backend, control).verify(&self.instance(&claim, proof.header), proof.body)
    }
}
