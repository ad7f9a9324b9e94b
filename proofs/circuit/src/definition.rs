use std::sync::{Arc, LazyLock};

use proofmill_core::text::quoted;
use proofmill_core::{Error, Params, Result, VerifierHash, Witness};

use crate::bristol::Bristol;
use crate::builtin::{AES128, BLAKE3, KECCAK256, LOWMC, Mimc, SHA1, SHA3_256, SHA256};
use crate::constraints::Step;
use crate::ring::{self, Bit, Fp};
use crate::word;

/// The name in statements of every `.zk` file. Verifier hashes tell the files apart.
pub const ZK_FILE: &str = "zk";

/// A circuit of gates as users name it, before its parameters are chosen.
pub trait Definition: Send + Sync {
    /// The circuit's name in statements.
    fn name(&self) -> &str;

    /// The circuit's identity. A built-in circuit's gates never change, so its name identifies it.
    fn verifier_hash(&self) -> VerifierHash {
        built_in_hash(self.name())
    }

    /// Checks the parameters that a user gave, spells them canonically and adds the defaults.
    /// Parameters that follow from the witness, such as a message's length, are left out if there is
    /// no witness: a verifier may leave them open.
    fn params(&self, given: &Params, witness: Option<&Witness>) -> Result<Params>;

    /// Checks the public values that a user gave, and spells them canonically.
    fn public(&self, params: &Params, given: &[String]) -> Result<Vec<String>>;

    /// Builds the gates for a full set of canonical parameters.
    fn compile(&self, params: &Params) -> Result<Arc<dyn Relation>>;

    /// Builds gates that may call [cores](crate::builtin::Core), for a system that has its own form of each.
    fn compile_with_cores(&self, params: &Params) -> Result<Arc<dyn Relation>> {
        self.compile(params)
    }

    /// Whether the circuit has any public values.
    fn has_public_values(&self) -> bool {
        true
    }

    /// The circuit's inputs and public values, if they have names.
    fn ports(&self) -> Vec<Port> {
        Vec::new()
    }

    /// What looks like an oversight in the circuit's file, but is allowed.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The circuit's text, if it was read from a `.zk` file.
    fn source(&self) -> Option<&str> {
        None
    }

    /// Makes up a witness to benchmark with.
    fn sample_witness(&self, params: &Params) -> Result<Witness>;

    /// Describes a circuit from a file in one line for a person. `None` for a built-in circuit.
    fn summary(&self) -> Option<String> {
        None
    }

    /// The memory that the definition holds.
    fn memory_bytes(&self) -> usize {
        0
    }

    /// The circuit's file, if it was read from a Bristol file.
    fn as_bristol(&self) -> Option<&Bristol> {
        None
    }
}

/// A named input or public value of a circuit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// The name in the input and in `--public`.
    pub name: String,
    /// The type, as the circuit's file writes it.
    pub type_name: String,
    /// Who knows the value, and where it comes from.
    pub kind: PortKind,
}

/// Who knows a [`Port`]'s value, and where it comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortKind {
    /// An input that only the prover knows.
    Secret,
    /// An input that the verifier names too.
    Public,
    /// A value that the circuit computes, and the verifier names.
    Computed,
}

/// The verifier hash of the built-in circuit with this name.
pub fn built_in_hash(name: &str) -> VerifierHash {
    blake3::derive_key("proofmill v1 built-in circuit", name.as_bytes())
}

/// Every built-in circuit that is made of gates.
pub static BUILT_IN: LazyLock<Vec<Arc<dyn Definition>>> = LazyLock::new(|| {
    vec![
        Arc::new(AES128),
        Arc::new(BLAKE3),
        Arc::new(KECCAK256),
        Arc::new(LOWMC),
        Arc::new(Mimc),
        Arc::new(SHA1),
        Arc::new(SHA256),
        Arc::new(SHA3_256),
    ]
});

/// Finds a circuit of [`BUILT_IN`] by its name.
pub fn built_in(name: &str) -> Option<Arc<dyn Definition>> {
    BUILT_IN.iter().find(|definition| definition.name() == name).cloned()
}

/// A circuit's gates, and how a witness and public values map onto its wires.
pub trait Relation: Send + Sync {
    /// The gates.
    fn gates(&self) -> Gates<'_>;

    /// Builds constraints that commit far fewer bits than the gates would, if the circuit has them. They take
    /// the same secret input, and their public words are the [output](PublicWires::output).
    fn word_constraints(&self) -> Option<word::Circuit<Step>> {
        None
    }

    /// The memory that the relation holds.
    fn memory_bytes(&self) -> usize {
        match self.gates() {
            Gates::Words(circuit) => circuit.memory_bytes(),
            Gates::Bits(circuit) => circuit.memory_bytes(),
            Gates::Field(circuit) => circuit.memory_bytes(),
        }
    }

    /// Checks a witness as a user gives it. Returns the circuit's secret input, and the public values
    /// that the input leads to. The input's length depends only on the parameters.
    fn evaluate(&self, witness: &Witness) -> Result<(Witness, Vec<String>)>;

    /// Maps public values onto the public input wires and the output wires.
    fn claim(&self, public: &[String]) -> Result<PublicWires>;
}

/// A circuit's gates, by the kind of value on their wires.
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
