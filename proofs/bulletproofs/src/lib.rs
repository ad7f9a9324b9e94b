//! Bulletproofs (Bünz, Bootle, Boneh, Poelstra, Wuille and Maxwell, 2018) on ristretto255, by the
//! `bulletproofs` crate: its constraint systems for `mimc`, and its range proofs for `range`. Only
//! the prover for `mimc` is our own.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod blindings;
mod constraints;
mod generators;
mod mimc;
mod protocol;
mod prover;
mod range;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use proofmill_system::{ProofSystem, SystemCircuit, SystemInfo};

/// The system `bulletproofs`.
pub struct Bulletproofs;

impl ProofSystem for Bulletproofs {
    fn info(&self) -> SystemInfo {
        SystemInfo::new(protocol::SYSTEM)
    }

    fn own_circuits(&self) -> Vec<Arc<dyn SystemCircuit>> {
        vec![Arc::new(mimc::Mimc), Arc::new(range::Range)]
    }
}
