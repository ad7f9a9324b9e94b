//! Groth16 as the catalog sees it.

use std::io::{Read, Write};
use std::sync::Arc;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use proofmill_circom::{Kind, WasmLimits, task};
use proofmill_circuit::Definition;
use proofmill_core::{CircuitFile, Control, Error, Params, ProofFile, Result, Statement};
use proofmill_snark::Curve;
use proofmill_system::{
    Exported, FileKind, Format, KeySource, KeyedCircuit, KeyedCircuitInfo, Level, ProofSystem,
    SystemInfo,
};

use crate::setup::FixedCircuit;
use crate::{SYSTEM, circom, export, level, setup};

pub(crate) const CIRCUITS: &[KeyedCircuitInfo] = &[
    KeyedCircuitInfo {
        extension: "json",
        ..KeyedCircuitInfo::new(circom::CIRCUIT, KeySource::OtherTool)
    },
    KeyedCircuitInfo::new("keyed-aes128", KeySource::SetupFor("aes128")),
    KeyedCircuitInfo::new("keyed-blake3", KeySource::SetupFor("blake3")),
    KeyedCircuitInfo::new("keyed-bristol", KeySource::SetupFor("bristol")),
    KeyedCircuitInfo::new("keyed-lowmc", KeySource::SetupFor("lowmc")),
    KeyedCircuitInfo::new("keyed-mimc", KeySource::SetupFor("mimc")),
    KeyedCircuitInfo::new("keyed-sha1", KeySource::SetupFor("sha1")),
    KeyedCircuitInfo::new("keyed-sha256", KeySource::SetupFor("sha256")),
    KeyedCircuitInfo::new("keyed-zk", KeySource::SetupFor("zk")),
];

/// The system `groth16`.
pub struct Groth16 {
    /// What a circom circuit's wasm may take to compute one witness.
    pub wasm_limits: WasmLimits,
}

impl ProofSystem for Groth16 {
    fn info(&self) -> SystemInfo {
        SystemInfo {
            default_security_bits: Bn254::SECURITY_BITS,
            verifies_in_batches: true,
            has_gpu_path: true,
            keyed_circuits: CIRCUITS,
            ..SystemInfo::new(SYSTEM)
        }
    }

    fn max_security_bits(&self, _: &Params) -> u32 {
        Bls12_381::SECURITY_BITS
    }

    /// The body's length tells the curve.
    fn claimed_level(&self, proof: &ProofFile) -> Result<Level> {
        match proof.body.len() {
            Bls12_381::PROOF_BYTES => level::of_proof::<Bls12_381>(proof),
            _ => level::of_proof::<Bn254>(proof),
        }
    }

    fn file_kind(&self, start: &[u8]) -> Option<FileKind> {
        setup::file_kind(start).or_else(|| {
            Kind::of(start).map(|kind| match kind {
                Kind::Zkey => FileKind::ProvingKey { takes_a_witness_generator: true },
                Kind::Wasm => FileKind::WitnessGenerator,
                _ => FileKind::Other,
            })
        })
    }

    fn read_keys(&self, file: &mut dyn CircuitFile) -> Result<Arc<dyn KeyedCircuit>> {
        let mut start = Vec::new();
        file.rewind()
            .and_then(|()| file.take(8).read_to_end(&mut start))
            .map_err(Error::unreadable_circuit)?;
        match setup::file_kind(&start) {
            Some(_) => setup::read(file),
            None => circom::read(file, self.wasm_limits),
        }
    }

    fn setup(
        &self,
        circuit: Option<&dyn Definition>,
        params: &Params,
        proving_key: &mut dyn Write,
        control: &Control,
    ) -> Result<Vec<u8>> {
        if crate::ONLY_VERIFIES {
            return Err(crate::no_prover());
        }
        let circuit = circuit.ok_or_else(|| Error::invalid("circuit", "name a circuit"))?;
        setup::make_keys(circuit, params, proving_key, control)
    }

    fn body_bytes_after_setup(&self, circuit: &dyn Definition, params: &Params) -> Result<u64> {
        FixedCircuit::<Bls12_381>::new(circuit, params)?
            .check_size()
            .map(|()| Bls12_381::PROOF_BYTES as u64)
    }

    fn key_warning(&self, params: &Params) -> Option<String> {
        circom::lacks_a_contribution(params).then(|| circom::NO_CONTRIBUTION.into())
    }

    fn run_public_values_task(&self, task: &[u8]) -> Result<Vec<String>> {
        task::run(task, self.wasm_limits)
    }

    fn check_export(
        &self,
        format: Format,
        statement: &Statement,
        body_bytes: Option<u64>,
    ) -> Result<()> {
        match format {
            _ if body_bytes.is_none_or(|bytes| bytes == Bn254::PROOF_BYTES as u64) => Ok(()),
            _ if statement.circuit != circom::CIRCUIT => Err(setup::only_on_bn254("format")),
            Format::Calldata => {
                Err(Error::invalid("format", "only a proof on BN254 has Solidity calldata"))
            }
            Format::Snarkjs => Ok(()),
        }
    }

    fn export_needs_keys(&self, statement: &Statement) -> bool {
        statement.circuit != circom::CIRCUIT
    }

    fn export(&self, format: Format, body: &[u8], inputs: &[String]) -> Result<Exported> {
        export::proof(format, body, inputs)
    }

    #[cfg(feature = "gpu")]
    fn find_gpu(
        &self,
        memory_bytes: Option<u64>,
    ) -> Option<Result<Box<dyn proofmill_system::GpuProver>>> {
        let prover = proofmill_snark_gpu::Prover::find(memory_bytes);
        Some(prover.map(|prover| Box::new(crate::Gpu(prover)) as _))
    }
}
