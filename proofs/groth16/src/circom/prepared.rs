//! Proving and verifying one circom circuit.

use std::sync::{Arc, Weak};

use proofmill_circom::{Curve, public};
use proofmill_core::{Code, Control, Error, ProofFile, Result, Statement, Witness};
use proofmill_snark::{Proof, ProofWithInputs, Verifier};
use proofmill_system::{Estimate, GpuPath, Level, Options, PreparedCircuit, ProverInput};

use super::keys::CircomKeys;
use crate::level;
use crate::proving::{Provable, ProveWires, gpu_path};
use crate::tables::WarmKey;

pub(crate) struct PreparedCircom<C: Curve> {
    verifier: Arc<Verifier<C>>,
    is_forgeable: bool,
    proving_bytes: u64,
    /// Weak, so that the many verifiers that wait for a batch do not each keep a wasm in memory. Whoever
    /// reads a witness still holds the circuit.
    keys: Weak<CircomKeys<C>>,
    /// `None` for a verifier.
    prover: Option<(Arc<CircomKeys<C>>, WarmKey<C>)>,
}

impl<C: Curve> PreparedCircom<C> {
    pub(super) fn new(keys: &Arc<CircomKeys<C>>, proving_key: Option<WarmKey<C>>) -> Self {
        Self {
            verifier: keys.verifier.clone(),
            is_forgeable: keys.flaw.is_some(),
            proving_bytes: keys.proving_bytes(),
            keys: Arc::downgrade(keys),
            prover: proving_key.map(|proving_key| (keys.clone(), proving_key)),
        }
    }

    fn read_proof(&self, file: &ProofFile) -> Result<ProofWithInputs<C>> {
        level::of_proof::<C>(file)?;
        Ok(ProofWithInputs {
            public: public::parse(&file.statement.public, self.verifier.public_count())?,
            proof: Proof::decode(file.body)?,
        })
    }
}

impl<C: Curve> Provable<C> for PreparedCircom<C> {
    fn prove_with(
        &self,
        statement: &Statement,
        secret: &Witness,
        control: &Control,
        prove: &mut ProveWires<C>,
    ) -> Result<Vec<u8>> {
        let missing = || Error::new(Code::Internal, "no proving key is loaded");
        let (keys, warm) = self.prover.as_ref().ok_or_else(missing)?;
        let wires = keys.wires(secret, control)?;
        let public = keys.public_values(&wires);
        if !statement.public.is_empty() && statement.public != public {
            return Err(Error::other_public_values());
        }
        let proof = prove(warm, &wires)?;
        let header = ProofFile::header_of(&Statement { public, ..statement.clone() });
        Ok([header, proof.encode()].concat())
    }
}

impl<C: Curve> PreparedCircuit for PreparedCircom<C> {
    fn memory_bytes(&self) -> usize {
        self.prover.as_ref().map_or(0, |(keys, warm)| keys.key_bytes() + warm.table_bytes())
    }

    fn estimate(&self, security_bits: Option<u32>, _: &Options) -> Result<Estimate> {
        level::estimate::<C>(self.is_forgeable, security_bits, self.proving_bytes)
    }

    fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        if crate::ONLY_VERIFIES {
            return Err(crate::no_prover());
        }
        let dropped = || Error::new(Code::Internal, "the circuit is no longer loaded");
        self.keys.upgrade().ok_or_else(dropped)?.read_witness(witness)
    }

    fn gpu_path(&self) -> GpuPath {
        gpu_path::<C>()
    }

    fn warm_up(&self) {
        self.prover.iter().for_each(|(_, warm)| warm.build_now());
    }

    fn prove(
        &self,
        statement: &Statement,
        _: &[u8],
        secret: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        if crate::ONLY_VERIFIES {
            return Err(crate::no_prover());
        }
        self.prove_with(statement, secret, control, &mut |warm, wires| warm.prove(wires, control))
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        level::of_proof::<C>(proof).map(|_| level::of_key::<C>(self.is_forgeable))
    }

    fn verify(&self, proof: &ProofFile, _: &Control) -> Result<()> {
        self.verifier.verify(&self.read_proof(proof)?)
    }

    fn verify_all(&self, proofs: &[ProofFile], control: &Control) -> Result<Vec<Result<()>>> {
        self.verifier.verify_all(proofs.iter().map(|proof| self.read_proof(proof)), control)
    }
}
