use std::sync::Arc;

use proofmill_core::{Params, Result, VerifierHash, Witness};

use crate::word;

/// A circuit as users name it, before its parameters are chosen.
pub trait Definition: Send + Sync {
    /// The name that its proofs carry.
    fn name(&self) -> &str;

    /// Its identity.
    fn verifier_hash(&self) -> VerifierHash;

    /// Checks the parameters that a user gave, spells them canonically and adds the defaults.
    /// With no witness, those that follow from one stay out: a verifier may leave them open.
    fn params(&self, given: &Params, witness: Option<&Witness>) -> Result<Params>;

    /// Checks the public values that a user gave, and spells them canonically.
    fn public(&self, params: &Params, given: &[String]) -> Result<Vec<String>>;

    /// Builds the gates for a full set of canonical parameters.
    fn compile(&self, params: &Params) -> Result<Arc<dyn Relation>>;

    /// A witness to benchmark with.
    fn sample_witness(&self, params: &Params) -> Result<Witness>;
}

/// A circuit's gates, and how a witness and public values map onto its wires.
pub trait Relation: Send + Sync {
    /// The gates.
    fn circuit(&self) -> &word::Circuit;

    /// The public values that this witness gives.
    fn evaluate(&self, witness: &Witness) -> Result<Vec<String>>;

    /// The circuit's secret input.
    fn input(&self, witness: &Witness) -> Result<Witness>;

    /// The output that these canonical public values claim.
    fn output(&self, public: &[String]) -> Result<Vec<u8>>;
}
