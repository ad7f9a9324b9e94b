use std::sync::Arc;

use ark_mnt6_298::MNT6_298;
use proofmill_core::{Code, Control, Error, ProofFile, Result, Statement, Witness};
use proofmill_snark::ProofWithInputs;
use proofmill_system::{Estimate, Level, Options, PreparedCircuit, ProverInput};

use super::keys::TinyramKeys;
use super::{SYSTEM, check_body_length, input, level, public};
use crate::pcd::{PROOF_BYTES, ProvingKey};
use crate::tinyram::run;

/// Proves and verifies programs under one pair of keys.
pub(super) struct PreparedTinyram {
    pub(super) keys: Arc<TinyramKeys>,
    /// `None` for a verifier.
    pub(super) proving: Option<ProvingKey>,
}

impl PreparedTinyram {
    fn read_proof(&self, proof: &ProofFile) -> Result<ProofWithInputs<MNT6_298>> {
        check_body_length(proof)?;
        let message = public::with_context(&proof.statement, self.keys.size.words)?.last_message();
        self.keys.head.key.claim(&message, proof.body)
    }
}

impl PreparedCircuit for PreparedTinyram {
    fn memory_bytes(&self) -> usize {
        let loaded = self.proving.as_ref().and(self.keys.head.circuits.as_ref());
        loaded.map_or(0, |circuits| circuits.key_bytes())
    }

    fn estimate(&self, security_bits: Option<u32>, _: &Options) -> Result<Estimate> {
        Ok(Estimate {
            encoded_options: Vec::new(),
            level: level().at_least(security_bits, SYSTEM)?,
            body_bytes: PROOF_BYTES as u64,
            memory_bytes: self.keys.proving_bytes(),
        })
    }

    fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        self.keys.read_witness(witness)
    }

    fn prove(
        &self,
        statement: &Statement,
        _: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let missing = || Error::new(Code::Internal, "no proving key is loaded");
        let (key, size) = (self.proving.as_ref().ok_or_else(missing)?, self.keys.size);
        let claim = public::with_context(statement, size.words)?;
        let body = run::prove(key, size, claim, &input::decode(witness)?, control)?;
        Ok([&ProofFile::header_of(statement)[..], &body].concat())
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        check_body_length(proof).map(|()| level())
    }

    fn verify(&self, proof: &ProofFile, _: &Control) -> Result<()> {
        self.keys.head.key.verifier.verify(&self.read_proof(proof)?)
    }

    fn verify_all(&self, proofs: &[ProofFile], control: &Control) -> Result<Vec<Result<()>>> {
        self.keys
            .head
            .key
            .verifier
            .verify_all(proofs.iter().map(|proof| self.read_proof(proof)), control)
    }
}
