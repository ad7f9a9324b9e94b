use std::sync::Arc;

use proofmill_core::text::quoted;
use proofmill_core::{Error, Params, Result, VerifierHash, Witness};

use crate::ring::{self, Bit, Fp};
use crate::word;

/// A circuit as users name it, before its parameters are chosen.
pub trait Definition: Send + Sync {
    /// The name that its proofs carry.
    fn name(&self) -> &str;

    /// Its identity. A built-in circuit's gates are fixed by its name, so that identifies it.
    fn verifier_hash(&self) -> VerifierHash {
        blake3::derive_key("proofmill v1 built-in circuit", self.name().as_bytes())
    }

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
    fn gates(&self) -> Gates<'_>;

    /// The memory that it holds.
    fn memory_bytes(&self) -> usize {
        match self.gates() {
            Gates::Words(circuit) => circuit.memory_bytes(),
            Gates::Bits(circuit) => circuit.memory_bytes(),
            Gates::Field(circuit) => circuit.memory_bytes(),
        }
    }

    /// The circuit's secret input for a witness as a user gives it, and the public values that it
    /// leads to. The input's length follows from the parameters, whatever the witness.
    fn evaluate(&self, witness: &Witness) -> Result<(Witness, Vec<String>)>;

    /// What these public values put on the wires.
    fn claim(&self, public: &[String]) -> Result<Claim>;
}

/// A circuit, of whichever kind.
#[derive(Clone, Copy, Debug)]
pub enum Gates<'a> {
    /// Boolean, 32 wires at a time.
    Words(&'a word::Circuit),
    /// Boolean.
    Bits(&'a ring::Circuit<Bit>),
    /// Over a prime field.
    Field(&'a ring::Circuit<Fp>),
}

/// The public wires of a circuit, packed.
#[derive(Debug)]
pub struct Claim {
    /// The public input.
    pub input: Vec<u8>,
    /// The output.
    pub output: Vec<u8>,
}

/// Refuses any parameter but `known`.
pub(crate) fn only_params(circuit: &str, given: &Params, known: &[&str]) -> Result<()> {
    let Some(key) = given.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
    let known = if known.is_empty() { "none".into() } else { known.join(" and ") };
    Err(Error::invalid(
        "params",
        format!("{circuit} has no parameter {}; it has {known}", quoted(key)),
    ))
}

/// A parameter that is a whole number, if it was given.
pub(crate) fn number_param(given: &Params, key: &str) -> Result<Option<usize>> {
    let number = |text: &String| {
        let message = format!("{key} must be a whole number, got {}", quoted(text));
        text.parse().map_err(|_| Error::invalid("params", message))
    };
    given.get(key).map(number).transpose()
}
