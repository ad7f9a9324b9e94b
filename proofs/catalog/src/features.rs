//! Tells a user which cargo feature to turn on, when they ask for a system that this build lacks.

use proofmill_core::text::{decode, quoted};
use proofmill_core::{Code, Error, Result};
use proofmill_system::FileKind;

/// A proof system that a build may leave out, and the signs that a user wants it.
struct OptionalSystem {
    /// The name of the system, which is also the name of its cargo feature.
    name: &'static str,
    is_built: bool,
    /// The circuits that only this system proves. A final `*` stands for any ending.
    circuits: &'static [&'static str],
    /// How the system's files begin.
    files: &'static [(&'static [u8], FileKind)],
}

const PROVING_KEY: FileKind = FileKind::ProvingKey { takes_a_witness_generator: false };

const OPTIONAL_SYSTEMS: [OptionalSystem; 4] = [
    OptionalSystem {
        name: "bulletproofs",
        is_built: cfg!(feature = "bulletproofs"),
        circuits: &["range"],
        files: &[],
    },
    OptionalSystem {
        name: "groth16",
        is_built: cfg!(feature = "groth16"),
        circuits: &["circom", "keyed-*"],
        files: &[
            (b"zkey", FileKind::ProvingKey { takes_a_witness_generator: true }),
            (b"\0asm", FileKind::WitnessGenerator),
            (b"{", FileKind::Other),
            (b"\x89PMPROV\n", PROVING_KEY),
            (b"\x89PMVKEY\n", FileKind::Other),
        ],
    },
    OptionalSystem {
        name: "recursive",
        is_built: cfg!(feature = "recursive"),
        circuits: &["tinyram"],
        files: &[(b"\x89PMPCDP\n", PROVING_KEY), (b"\x89PMPCDV\n", FileKind::Other)],
    },
    OptionalSystem { name: "stark", is_built: cfg!(feature = "stark"), circuits: &[], files: &[] },
];

/// Says that `what` needs a cargo feature, and how to get it.
fn needs_feature(what: &str, feature: &str) -> String {
    format!(
        "{what} needs the cargo feature `{feature}`, which this build leaves out; build proofmill with \
         `--features {feature}`, or without `--no-default-features`"
    )
}

fn left_out() -> impl Iterator<Item = &'static OptionalSystem> {
    OPTIONAL_SYSTEMS.iter().filter(|system| !system.is_built)
}

/// The error of a build that has no GPU prover.
pub(crate) fn no_gpu() -> Error {
    Error::new(Code::NoGpu, needs_feature("there is no GPU: using one", "gpu")).in_field("device")
}

/// The error of a build that has no system that makes keys for gates.
pub(crate) fn no_setup() -> Error {
    Error::new(Code::UnknownSystem, needs_feature("making keys", "groth16")).in_field("system")
}

/// Whether an optional system has a circuit of this name. Every build keeps those names free.
pub(crate) fn is_reserved(name: &str) -> bool {
    OPTIONAL_SYSTEMS.iter().any(|system| system.circuits.contains(&name))
}

/// Refuses the name of a system that this build leaves out.
pub(crate) fn check_system(name: &str) -> Result<()> {
    let Some(system) = left_out().find(|system| system.name == name) else { return Ok(()) };
    let message = needs_feature(&format!("the system {name}"), system.name);
    Err(Error::new(Code::UnknownSystem, message).in_field("system"))
}

/// Refuses the name of a circuit whose only system this build leaves out.
pub(crate) fn check_circuit(name: &str) -> Result<()> {
    let matches = |pattern: &&str| {
        pattern.strip_suffix('*').map_or(name == *pattern, |prefix| name.starts_with(prefix))
    };
    let Some(system) = left_out().find(|it| it.circuits.iter().any(matches)) else { return Ok(()) };
    let message = needs_feature(&format!("the circuit {}", quoted(name)), system.name);
    Err(Error::new(Code::CircuitNotFound, message).in_field("circuit"))
}

/// Refuses a file that starts like a key of a system that this build leaves out.
pub(crate) fn check_file(start: &[u8]) -> Result<()> {
    let Some((feature, _)) = left_out_file(start) else { return Ok(()) };
    let message = needs_feature("this file looks like a key, and reading it", feature);
    Err(Error::invalid("circuit", message))
}

/// The kind of a file of a system that this build leaves out. Such a build can still send the file to
/// a server.
pub(crate) fn file_kind(start: &[u8]) -> Option<FileKind> {
    left_out_file(start).map(|(_, kind)| kind)
}

fn left_out_file(start: &[u8]) -> Option<(&'static str, FileKind)> {
    let text = decode(start);
    let matches =
        |prefix| start.starts_with(prefix) || text.trim_start().as_bytes().starts_with(prefix);
    left_out().find_map(|system| {
        system
            .files
            .iter()
            .find(|(prefix, _)| matches(*prefix))
            .map(|&(_, kind)| (system.name, kind))
    })
}

#[cfg(test)]
#[test]
fn the_table_agrees_with_the_systems_that_are_built() {
    for optional in OPTIONAL_SYSTEMS.iter().filter(|system| system.is_built) {
        let system = crate::Catalog::standard().system(optional.name).unwrap();
        for &(prefix, kind) in optional.files {
            assert_eq!(system.object().file_kind(prefix), Some(kind), "{prefix:?}");
        }
        for name in optional.circuits.iter().filter(|name| !name.ends_with('*')) {
            assert!(system.kinds().contains(&system.kind(name)), "{name}");
        }
    }
}
