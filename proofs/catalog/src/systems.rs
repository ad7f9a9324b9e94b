use std::sync::Arc;

use proofmill_circuit::Relation;
use proofmill_core::text::quoted;
use proofmill_core::{Code, Error, Level, ProofFile, ProofSystem, Result};
use proofmill_zkboo::{MAX_SECURITY_BITS, Zkboo};

/// A way to prove.
#[derive(Debug)]
pub struct System {
    /// Its name in statements, flags and metrics.
    pub name: &'static str,
    /// The level that a verifier asks for unless it says otherwise.
    pub default_security_bits: u32,
    pub(crate) prepare: fn(Arc<dyn Relation>) -> Box<dyn ProofSystem>,
    pub(crate) claimed_level: fn(&ProofFile) -> Result<Level>,
}

pub(crate) const ZKBOO: System = System {
    name: "zkboo",
    default_security_bits: MAX_SECURITY_BITS,
    prepare: |relation| Box::new(Zkboo::prepare(relation)),
    claimed_level: Zkboo::claimed_level,
};

/// Every system in this build.
pub const SYSTEMS: &[System] = &[ZKBOO];

impl System {
    /// The system of this name.
    pub fn named(name: &str) -> Result<&'static Self> {
        SYSTEMS.iter().find(|system| system.name == name).ok_or_else(|| {
            let known = SYSTEMS.iter().map(|system| system.name).collect::<Vec<_>>().join(", ");
            let message = format!("no proof system is named {}; there is {known}", quoted(name));
            Error::new(Code::UnknownSystem, message).in_field("system")
        })
    }
}
