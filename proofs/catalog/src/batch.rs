//! Proofs that have passed every rule of the catalog, and wait for their system to verify them together.

use std::sync::Arc;

use proofmill_core::{Control, Params, ProofFile, Result, Statement, VerifierHash};
use proofmill_system::PreparedCircuit;

use crate::{ProofSummary, Verdict};

/// The result of [`Catalog::start_verifying`](crate::Catalog::start_verifying).
pub enum Verification {
    /// The verdict is known.
    Done(Verdict),
    /// Only the system's own check is left, and a batch of proofs can share that work.
    Pending(PendingProof),
}

/// A proof that is valid if its system's own check passes.
pub struct PendingProof {
    pub(crate) prepared: Arc<dyn PreparedCircuit>,
    pub(crate) claim: ProofSummary,
    pub(crate) file: Vec<u8>,
}

/// What the proofs in one batch must share: their circuit, their system and their parameters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BatchKey(VerifierHash, String, Params);

impl Verification {
    /// Finishes verifying this proof alone.
    pub fn finish(self, control: &Control) -> Result<Verdict> {
        match self {
            Self::Done(verdict) => Ok(verdict),
            Self::Pending(pending) => {
                Ok(PendingProof::finish_all(vec![pending], control)?.swap_remove(0))
            }
        }
    }
}

impl PendingProof {
    /// Proofs with equal keys can be verified in one batch.
    pub fn key(&self) -> BatchKey {
        let Statement { verifier_hash, system, params, .. } = &self.claim.statement;
        BatchKey(*verifier_hash, system.clone(), params.clone())
    }

    /// Returns the verdicts, in order, for proofs that all have one [`key`](Self::key).
    pub fn finish_all(batch: Vec<Self>, control: &Control) -> Result<Vec<Verdict>> {
        let Some((first, others)) = batch.split_first() else { return Ok(Vec::new()) };
        let key = first.key();
        assert!(others.iter().all(|pending| pending.key() == key));
        let proofs = batch.iter().map(|pending| ProofFile::parse(&pending.file));
        let outcomes = first.prepared.verify_all(&proofs.collect::<Result<Vec<_>>>()?, control)?;
        let verdict = |(pending, outcome): (Self, _)| Verdict::new(Some(pending.claim), outcome);
        batch.into_iter().zip(outcomes).map(verdict).collect()
    }
}
