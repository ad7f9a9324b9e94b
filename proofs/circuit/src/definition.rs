use std::sync::Arc;

use proofmill_core::text::quoted;
use proofmill_core::{Error, Params, ProofSystem, Result, VerifierHash, Witness};

use crate::ring::{self, Bit, Fp};
use crate::word;

/// A circuit as users name it, before its parameters are chosen.
pub trait Definition: Send + Sync {
    /// The name that its proofs carry.
    fn name(&self) -> &str;

    /// Its identity. A built-in circuit's gates are fixed by its name, so that identifies it.
    fn verifier_hash(&self) -> VerifierHash {
        built_in_hash(self.name())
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

/// The verifier hash of the built-in circuit with this name.
pub fn built_in_hash(name: &str) -> VerifierHash {
    blake3::derive_key("proofmill v1 built-in circuit", name.as_bytes())
}

/// A built-in circuit in one system's own terms, which are not gates. The methods are those of a
/// [`Definition`] and its [`Relation`].
pub trait Native: Send + Sync {
    /// The name that its proofs carry.
    fn name(&self) -> &'static str;

    /// The circuit's parameters, with any of the system's.
    fn params(&self, given: &Params) -> Result<Params>;

    /// Checks the public values that a user gave, and spells them canonically.
    fn public(&self, given: &[String]) -> Result<Vec<String>>;

    /// The secret input for a witness as a user gives it, and the public values that it leads to.
    fn evaluate(&self, params: &Params, witness: &Witness) -> Result<(Witness, Vec<String>)>;

    /// The system, for a full set of canonical parameters.
    fn prepare(&self, params: &Params) -> Result<Box<dyn ProofSystem>>;

    /// A witness to benchmark with.
    fn sample_witness(&self) -> Witness;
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
    fn claim(&self, public: &[String]) -> Result<PublicWires>;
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
pub struct PublicWires {
    /// The public input.
    pub input: Vec<u8>,
    /// The output.
    pub output: Vec<u8>,
}

/// Refuses any parameter but `known`.
pub fn only_params(circuit: &str, given: &Params, known: &[&str]) -> Result<()> {
    let Some(key) = given.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
    let known = match known {
        [] => "none".into(),
        [only] => only.to_string(),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    };
    Err(Error::invalid(
        "params",
        format!("{circuit} has no parameter {}; it has {known}", quoted(key)),
    ))
}

/// A parameter that is a whole number, if it was given.
pub fn number_param(given: &Params, key: &str) -> Result<Option<usize>> {
    let number = |text: &String| {
        let message = format!("{key} must be a whole number, got {}", quoted(text));
        text.parse().map_err(|_| Error::invalid("params", message))
    };
    given.get(key).map(number).transpose()
}
