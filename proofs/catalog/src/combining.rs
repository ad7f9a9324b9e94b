//! Proofs that have passed every rule, and wait to be checked together.

use std::sync::Arc;

use proofmill_core::{Control, ProofFile, Result, VerifierHash};

use crate::prepared::Prepared;
use crate::{ProofSummary, Verdict};

/// How far [`Catalog::begin`](crate::Catalog::begin) came with a proof.
pub enum Begun {
    /// To its answer.
    Done(Verdict),
    /// To the last step, which its system can share among proofs.
    Pending(Pending),
}

/// A proof that is valid if its system says so.
pub struct Pending {
    pub(crate) prepared: Arc<Prepared>,
    pub(crate) claim: ProofSummary,
    pub(crate) file: Vec<u8>,
}

impl Begun {
    /// The answer for this proof alone.
    pub fn finish(self, control: &Control) -> Result<Verdict> {
        match self {
            Self::Done(verdict) => Ok(verdict),
            Self::Pending(pending) => {
                Ok(Pending::finish_all(vec![pending], control)?.swap_remove(0))
            }
        }
    }
}

impl Pending {
    /// Proofs can be checked together if they have the same key.
    pub fn key(&self) -> VerifierHash {
        self.claim.statement.verifier_hash
    }

    /// The answers, in order, for proofs of one [`key`](Self::key).
    pub fn finish_all(all: Vec<Self>, control: &Control) -> Result<Vec<Verdict>> {
        let Some(first) = all.first() else { return Ok(Vec::new()) };
        assert!(all.iter().all(|pending| pending.key() == first.key()));
        let proofs = all
            .iter()
            .map(|pending| ProofFile::parse(&pending.file))
            .collect::<Result<Vec<_>>>()?;
        let answers = first.prepared.system.verify_all(&proofs, control)?;
        all.into_iter()
            .zip(answers)
            .map(|(pending, answer)| Verdict::of(Some(pending.claim), answer))
            .collect()
    }
}
