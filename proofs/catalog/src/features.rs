//! Tells a user which cargo feature to turn on, when they ask for a system that this build lacks.

use proofmill_core::text::{decode, quoted};
use proofmill_core::{Code, Error, Result};

/// A proof system that a build may leave out, and the signs that a user wants it.
struct OptionalSystem {
    /// The name of the system, which is also the name of its cargo feature.
    name: &'static str,
    is_built: bool,
    /// Whether a circuit's name is one that only this system proves.
    is_own_circuit: fn(&str) -> bool,
    /// How the files of this system's keys begin.
    file_prefixes: &'static [&'static [u8]],
}

const OPTIONAL_SYSTEMS: [OptionalSystem; 4] = [
    OptionalSystem {
        name: "bulletproofs",
        is_built: cfg!(feature = "bulletproofs"),
        is_own_circuit: |name| name == "range",
        file_prefixes: &[],
    },
    OptionalSystem {
        name: "groth16",
        is_built: cfg!(feature = "groth16"),
        is_own_circuit: |name| name == "circom" || name.starts_with("keyed-"),
        file_prefixes: &[b"zkey", b"\0asm", b"{", b"\x89PMPROV\n", b"\x89PMVKEY\n"],
    },
    OptionalSystem {
        name: "recursive",
        is_built: cfg!(feature = "recursive"),
        is_own_circuit: |name| name == "tinyram",
        file_prefixes: &[b"\x89PMPCDP\n", b"\x89PMPCDV\n"],
    },
    OptionalSystem {
        name: "stark",
        is_built: cfg!(feature = "stark"),
        is_own_circuit: |_| false,
        file_prefixes: &[],
    },
];

/// Says that `what` needs a cargo feature, and how to get it.
pub(crate) fn needs_feature(what: &str, feature: &str) -> String {
    format!(
        "{what} needs the cargo feature `{feature}`, which this build leaves out; build proofmill with \
         `--features {feature}`, or without `--no-default-features`"
    )
}

fn left_out(is_wanted: impl Fn(&OptionalSystem) -> bool) -> Option<&'static str> {
    let mut systems = OPTIONAL_SYSTEMS.iter();
    systems.find(|system| !system.is_built && is_wanted(system)).map(|system| system.name)
}

/// Refuses the name of a system that this build leaves out.
pub(crate) fn check_system(name: &str) -> Result<()> {
    let Some(feature) = left_out(|system| system.name == name) else { return Ok(()) };
    let message = needs_feature(&format!("the system {name}"), feature);
    Err(Error::new(Code::UnknownSystem, message).in_field("system"))
}

/// Refuses the name of a circuit whose only system this build leaves out.
pub(crate) fn check_circuit(name: &str) -> Result<()> {
    let Some(feature) = left_out(|system| (system.is_own_circuit)(name)) else { return Ok(()) };
    let message = needs_feature(&format!("the circuit {}", quoted(name)), feature);
    Err(Error::new(Code::CircuitNotFound, message).in_field("circuit"))
}

/// Refuses a file that starts like a key of a system that this build leaves out.
pub(crate) fn check_file(start: &[u8]) -> Result<()> {
    let text = decode(start);
    let starts_with = |prefix: &&[u8]| {
        start.starts_with(prefix) || text.trim_start().as_bytes().starts_with(prefix)
    };
    let reads_it = |system: &OptionalSystem| system.file_prefixes.iter().any(starts_with);
    let Some(feature) = left_out(reads_it) else { return Ok(()) };
    Err(Error::invalid(
        "circuit",
        needs_feature("this file looks like a key, and reading it", feature),
    ))
}
