use std::sync::Arc;

use ark_ff::PrimeField;
use proofmill_circom::Value;
use proofmill_core::{Code, Control, Error, ProofFile, Result, Statement, Wiped, Witness};
use proofmill_snark::{Proof, ProofWithInputs};
use proofmill_system::{Estimate, GpuPath, Level, Options, PreparedCircuit, ProverInput};

use super::curve::SetupCurve;
use super::keys::SetupKeys;
use crate::level;
use crate::proving::{Provable, ProveWires, gpu_path};
use crate::tables::WarmKey;

/// Groth16 under one pair of keys from `setup`.
pub(crate) struct PreparedKeys<C: SetupCurve> {
    pub(super) keys: Arc<SetupKeys<C>>,
    /// `None` for a verifier.
    pub(super) warm: Option<WarmKey<C>>,
}

impl<C: SetupCurve> PreparedKeys<C> {
    fn read_proof(&self, file: &ProofFile) -> Result<ProofWithInputs<C>> {
        self.level(file)?;
        Ok(ProofWithInputs {
            public: self.keys.circuit.public_inputs(&file.statement)?,
            proof: Proof::decode(file.body)?,
        })
    }
}

impl<C: SetupCurve> Provable<C> for PreparedKeys<C> {
    fn prove_with(
        &self,
        statement: &Statement,
        witness: &Witness,
        control: &Control,
        prove: &mut ProveWires<C>,
    ) -> Result<Vec<u8>> {
        let warm = self
            .warm
            .as_ref()
            .ok_or_else(|| Error::new(Code::Internal, "no proving key is loaded"))?;
        let count = self.keys.body()?.shape.wires;
        let solved = self.keys.circuit.solve(statement, witness, count, control)?;
        let mut wires = Wiped::new(count, Value::zero());
        wires
            .iter_mut()
            .zip(solved.values.iter().flat_map(|values| values.iter()))
            .for_each(|(wire, value)| *wire = value.into_bigint());
        drop(solved);
        let proof = prove(warm, &wires)?;
        Ok([ProofFile::header_of(statement), proof.encode()].concat())
    }
}

impl<C: SetupCurve> PreparedCircuit for PreparedKeys<C> {
    fn memory_bytes(&self) -> usize {
        self.warm.as_ref().map_or(0, |warm| self.keys.key_bytes() + warm.table_bytes())
    }

    fn estimate(&self, security_bits: Option<u32>, _: &Options) -> Result<Estimate> {
        level::estimate::<C>(false, security_bits, self.keys.proving_bytes())
    }

    fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        self.keys.body()?;
        self.keys.circuit.evaluate(&witness).map(Into::into)
    }

    fn gpu_path(&self) -> GpuPath {
        gpu_path::<C>()
    }

    fn warm_up(&self) {
        self.warm.iter().for_each(WarmKey::build_now);
    }

    fn prove(
        &self,
        statement: &Statement,
        _: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        if crate::ONLY_VERIFIES {
            return Err(crate::no_prover());
        }
        self.prove_with(statement, witness, control, &mut |warm, wires| warm.prove(wires, control))
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        level::of_proof::<C>(proof)
    }

    fn verify(&self, proof: &ProofFile, _: &Control) -> Result<()> {
        self.keys.verifier.verify(&self.read_proof(proof)?)
    }

    fn verify_all(&self, proofs: &[ProofFile], control: &Control) -> Result<Vec<Result<()>>> {
        self.keys.verifier.verify_all(proofs.iter().map(|proof| self.read_proof(proof)), control)
    }
}
