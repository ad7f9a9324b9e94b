use std::sync::Arc;

use ark_mnt6_298::MNT6_298;
use proofmill_core::{
    Code, Control, Effort, Error, Estimate, Level, ProofFile, ProofSystem, Result, Statement,
    Witness,
};
use proofmill_snark::ProofWithInputs;

use super::keys::Keys;
use super::{LEVEL, SYSTEM, claimed_level, input, public};
use crate::pcd::{PROOF_BYTES, ProvingKey};
use crate::tinyram::run;

/// The system under one pair of keys.
pub(super) struct Recursive {
    pub(super) keys: Arc<Keys>,
    /// Only the prover's.
    pub(super) proving: Option<ProvingKey>,
}

impl Recursive {
    fn claim(&self, proof: &ProofFile) -> Result<ProofWithInputs<MNT6_298>> {
        claimed_level(proof)?;
        let message = public::claim(&proof.statement, self.keys.size.words)?.last_message();
        self.keys.head.key.claim(&message, proof.body)
    }
}

impl ProofSystem for Recursive {
    fn memory_bytes(&self) -> usize {
        let loaded = self.proving.as_ref().and(self.keys.head.circuits.as_ref());
        loaded.map_or(0, |circuits| circuits.key_bytes())
    }

    fn check(&self, effort: Effort) -> Result<Estimate> {
        Ok(Estimate {
            options: Vec::new(),
            level: LEVEL.meets(effort, SYSTEM)?,
            body_bytes: PROOF_BYTES as u64,
            memory_bytes: self.keys.proving_bytes(),
        })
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
        let claim = public::claim(statement, size.words)?;
        let body = run::prove(key, size, claim, &input::decode(witness)?, control)?;
        Ok([&ProofFile::header_of(statement)[..], &body].concat())
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        claimed_level(proof)
    }

    fn verify(&self, proof: &ProofFile, _: &Control) -> Result<()> {
        self.keys.head.key.verifier.verify(&self.claim(proof)?)
    }

    fn verify_all(&self, proofs: &[ProofFile], control: &Control) -> Result<Vec<Result<()>>> {
        self.keys
            .head
            .key
            .verifier
            .verify_all(proofs.iter().map(|proof| self.claim(proof)), control)
    }
}
