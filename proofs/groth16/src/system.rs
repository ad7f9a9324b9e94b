use std::sync::Arc;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use proofmill_core::{
    Code, Control, Effort, Error, Estimate, Level, ProofFile, ProofSystem, Result, Statement,
    Witness,
};
use proofmill_snark::{Curve as _, Proof, ProofWithInputs, Verifier};

use crate::circom::{CIRCUIT, Circom, public_values, weakness};
use crate::curve::Curve;
use crate::tables::WarmKey;

/// Its name in statements.
pub const SYSTEM: &str = "groth16";
/// The level that a verifier asks for unless it says otherwise.
pub const DEFAULT_SECURITY_BITS: u32 = Bn254::SECURITY_BITS;
/// The level of the stronger curve.
pub const MAX_SECURITY_BITS: u32 = Bls12_381::SECURITY_BITS;

/// Groth16 for one circom circuit.
pub(crate) struct Groth16<C: Curve> {
    verifier: Arc<Verifier<C>>,
    is_forgeable: bool,
    proving_bytes: u64,
    /// A verifier has neither: many of them may wait for a batch.
    prover: Option<(Arc<Circom<C>>, WarmKey<C>)>,
}

pub(crate) fn level<C: Curve>(is_forgeable: bool) -> Level {
    let security_bits = if is_forgeable { 0 } else { C::SECURITY_BITS };
    Level { trusted_setup: true, ..Level::single(security_bits) }
}

pub(crate) fn level_on<C: Curve>(ProofFile { statement, body, .. }: &ProofFile) -> Result<Level> {
    if body.len() != C::PROOF_BYTES {
        let (found, wanted, curve) = (body.len(), C::PROOF_BYTES, C::NAME);
        return Err(Error::malformed(format!(
            "the proof's body has {found} bytes; on {curve} it has {wanted}"
        )));
    }
    if !statement.context.is_empty() && statement.circuit == CIRCUIT {
        return Err(Error::malformed(
            "the proof has a context, which a circom circuit cannot bind",
        ));
    }
    Ok(level::<C>(weakness(&statement.params).is_some()))
}

/// The level that a proof has if it verifies. Its length tells its curve.
pub fn claimed_level(proof: &ProofFile) -> Result<Level> {
    match proof.body.len() {
        Bls12_381::PROOF_BYTES => level_on::<Bls12_381>(proof),
        _ => level_on::<Bn254>(proof),
    }
}

impl<C: Curve> Groth16<C> {
    pub(crate) fn new(circuit: &Arc<Circom<C>>, key: Option<WarmKey<C>>) -> Self {
        let prover = key.map(|key| (circuit.clone(), key));
        Self {
            verifier: circuit.verifier.clone(),
            is_forgeable: circuit.flaw.is_some(),
            proving_bytes: circuit.proving_bytes(),
            prover,
        }
    }

    fn own_level(&self) -> Level {
        level::<C>(self.is_forgeable)
    }

    fn claim(&self, file: &ProofFile) -> Result<ProofWithInputs<C>> {
        level_on::<C>(file)?;
        Ok(ProofWithInputs {
            public: public_values(&self.verifier, &file.statement.public)?,
            proof: Proof::decode(file.body)?,
        })
    }
}

impl<C: Curve> ProofSystem for Groth16<C> {
    fn memory_bytes(&self) -> usize {
        self.prover.as_ref().map_or(0, |(circuit, warm)| circuit.key_bytes() + warm.table_bytes())
    }

    fn check(&self, effort: Effort) -> Result<Estimate> {
        estimate::<C>(self.own_level(), effort, self.proving_bytes)
    }

    fn warm_up(&self) {
        self.prover.iter().for_each(|(_, warm)| warm.build_now());
    }

    fn prove(
        &self,
        statement: &Statement,
        _: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let (circuit, warm) = self
            .prover
            .as_ref()
            .ok_or_else(|| Error::new(Code::Internal, "no proving key is loaded"))?;
        let wires = circuit.wires(witness, control)?;
        let public = circuit.public_of(&wires);
        if !statement.public.is_empty() && statement.public != public {
            return Err(Error::other_public_values());
        }
        let proof = warm.prove(&wires, control)?;
        Ok([ProofFile::header_of(&Statement { public, ..statement.clone() }), proof.encode()]
            .concat())
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        level_on::<C>(proof).map(|_| self.own_level())
    }

    fn verify(&self, proof: &ProofFile, _: &Control) -> Result<()> {
        self.verifier.verify(&self.claim(proof)?)
    }

    fn verify_all(&self, proofs: &[ProofFile], control: &Control) -> Result<Vec<Result<()>>> {
        self.verifier.verify_all(proofs.iter().map(|proof| self.claim(proof)), control)
    }
}

pub(crate) fn estimate<C: Curve>(
    level: Level,
    effort: Effort,
    memory_bytes: u64,
) -> Result<Estimate> {
    let level = level.meets(effort, SYSTEM)?;
    Ok(Estimate { options: Vec::new(), level, body_bytes: C::PROOF_BYTES as u64, memory_bytes })
}
