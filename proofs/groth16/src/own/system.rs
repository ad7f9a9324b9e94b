use std::sync::Arc;

use ark_bls12_381::Bls12_381;
use ark_ff::PrimeField;
use proofmill_core::{
    Code, Control, Effort, Error, Estimate, Level, ProofFile, ProofSystem, Result, Statement,
    Wiped, Witness,
};
use proofmill_snark::{Proof, ProofWithInputs};

use super::keys::Keys;
use crate::curve::Value;
use crate::system::{estimate, level, level_on};
use crate::tables::WarmKey;

/// Groth16 under one pair of keys from `setup`.
pub(super) struct Own {
    pub(super) keys: Arc<Keys>,
    /// Only the prover's.
    pub(super) warm: Option<WarmKey<Bls12_381>>,
}

impl Own {
    fn claim(&self, file: &ProofFile) -> Result<ProofWithInputs<Bls12_381>> {
        self.level(file)?;
        Ok(ProofWithInputs {
            public: self.keys.subject.public_inputs(&file.statement)?,
            proof: Proof::decode(file.body)?,
        })
    }
}

impl ProofSystem for Own {
    fn memory_bytes(&self) -> usize {
        self.warm.as_ref().map_or(0, |warm| self.keys.key_bytes() + warm.table_bytes())
    }

    fn check(&self, effort: Effort) -> Result<Estimate> {
        estimate::<Bls12_381>(level::<Bls12_381>(false), effort, self.keys.proving_bytes())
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
        let warm = self
            .warm
            .as_ref()
            .ok_or_else(|| Error::new(Code::Internal, "no proving key is loaded"))?;
        let count = self.keys.body()?.shape.wires;
        let solved = self.keys.subject.solve(statement, witness, count, control)?;
        let mut wires = Wiped::new(count, Value::zero());
        wires
            .iter_mut()
            .zip(solved.values.iter().flat_map(|values| values.iter()))
            .for_each(|(wire, value)| *wire = value.into_bigint());
        drop(solved);
        let proof = warm.prove(&wires, control)?;
        Ok([ProofFile::header_of(statement), proof.encode()].concat())
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        level_on::<Bls12_381>(proof)
    }

    fn verify(&self, proof: &ProofFile, _: &Control) -> Result<()> {
        self.keys.verifier.verify(&self.claim(proof)?)
    }

    fn verify_all(&self, proofs: &[ProofFile], control: &Control) -> Result<Vec<Result<()>>> {
        self.keys.verifier.verify_all(proofs.iter().map(|proof| self.claim(proof)), control)
    }
}
