//! The facts that a system states about itself, which need no circuit and no key.

/// What the catalog, the service and the command line know about a system.
#[derive(Clone, Copy, Debug)]
pub struct SystemInfo {
    /// The system's name in statements, flags and metrics.
    pub name: &'static str,
    /// The lowest level that a verifier accepts, unless the verifier names another.
    pub default_security_bits: u32,
    /// The statement's parameters that only set the level, such as a STARK's `queries`. A verifier who
    /// omits one accepts any value, and still enforces the minimum level.
    pub level_params: &'static [&'static str],
    /// The names of the system's [`Options`](crate::Options).
    pub options: &'static [&'static str],
    /// Whether proofs are small, and [`verify_all`](crate::PreparedCircuit::verify_all) is faster than
    /// verifying them one by one.
    pub verifies_in_batches: bool,
    /// Whether the system can prove at least some circuits on a GPU.
    pub has_gpu_path: bool,
    /// Whether a proof can take hours. A long proof is made in steps, with a checkpoint after each.
    pub is_long: bool,
    /// The gate circuits that this system proves by default, ahead of earlier systems in the catalog.
    pub default_for: &'static [&'static str],
    /// The circuits that the system reads from key files.
    pub keyed_circuits: &'static [KeyedCircuitInfo],
}

impl SystemInfo {
    /// Describes a system with no keys, no options and no GPU path. Set other fields on top of this.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            default_security_bits: 100,
            level_params: &[],
            options: &[],
            verifies_in_batches: false,
            has_gpu_path: false,
            is_long: false,
            default_for: &[],
            keyed_circuits: &[],
        }
    }
}

/// A name that proofs give to circuits from key files. Verifier hashes tell those circuits apart.
#[derive(Clone, Copy, Debug)]
pub struct KeyedCircuitInfo {
    /// The circuit's name in statements.
    pub name: &'static str,
    /// What makes the keys.
    pub source: KeySource,
    /// What each public value means, if every circuit of this name has the same ones.
    pub public_labels: &'static [&'static str],
    /// The extension of a file that holds the verifying key.
    pub extension: &'static str,
}

impl KeyedCircuitInfo {
    /// Describes a circuit with unlabelled public values, whose verifying key is a `.key` file.
    pub const fn new(name: &'static str, source: KeySource) -> Self {
        Self { name, source, public_labels: &[], extension: "key" }
    }
}

/// What makes a circuit's keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeySource {
    /// [`setup`](crate::ProofSystem::setup), given the gate circuit of this name.
    SetupFor(&'static str),
    /// [`setup`](crate::ProofSystem::setup), given no circuit: this one exists only with its keys.
    SetupAlone,
    /// Another tool, such as snarkjs.
    OtherTool,
}

/// What the first bytes of a file say that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A proving key, which is too large to hand to a verifier.
    ProvingKey {
        /// Whether a witness generator may be appended to the key.
        takes_a_witness_generator: bool,
    },
    /// A program that computes a circuit's witness, such as circom's `.wasm`.
    WitnessGenerator,
    /// A verifying key, or a file that the system can explain is no circuit.
    Other,
}
