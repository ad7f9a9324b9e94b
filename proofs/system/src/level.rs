use std::collections::BTreeMap;

use proofmill_core::{Error, Result};

/// The prover's choices that are no part of the statement, such as how often a protocol repeats.
///
/// A user gives options among the parameters, and the catalog takes out those that the system
/// [names](crate::SystemInfo::options). A proof's body carries its options, and a verifier accepts any
/// that reach the minimum level.
pub type Options = BTreeMap<&'static str, String>;

/// How far a proof can be trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Level {
    /// Whole bits of soundness, from the proof's real parameters, capped by its primitives.
    pub security_bits: u32,
    /// Whether whoever made the circuit's keys could forge proofs.
    pub trusted_setup: bool,
    /// The higher level that a conjecture would give. This is only shown, and never enforced.
    pub conjectured_bits: Option<u32>,
    /// The options that give this level.
    pub options: Options,
}

impl Level {
    /// Creates the level of a proof that needs no setup and has no options.
    pub const fn new(security_bits: u32) -> Self {
        Self {
            security_bits,
            trusted_setup: false,
            conjectured_bits: None,
            options: Options::new(),
        }
    }

    /// Refuses a request for more bits than this level has. For systems that cannot raise their level.
    pub fn at_least(self, wanted_bits: Option<u32>, system: &str) -> Result<Self> {
        match wanted_bits {
            Some(wanted) if wanted > self.security_bits => {
                let bits = self.security_bits;
                let message = format!("this {system} proof gives {bits} bits, not {wanted}");
                Err(Error::invalid("security_bits", message))
            }
            _ => Ok(self),
        }
    }
}
