//! ZKBoo (Giacomelli, Madsen and Orlandi, 2016), with the compact proofs of ZKB++.
//!
//! [`reference`] reads like the paper, and is the oracle for every [`Backend`]: from the same
//! entropy they all make the same bytes. `docs/format.md` specifies those bytes.
//!
//! Internal to proofmill: these items may change in any release.

mod encoding;
mod lanes;
mod party;
mod phases;
pub mod reference;
mod security;
mod system;
mod tape;
#[cfg(test)]
mod tests;
mod transcript;

pub use lanes::{Backend, Engine};
pub use phases::{Phase, Phases};
use proofmill_circuit::word::Circuit;
pub use security::{MAX_SECURITY_BITS, repetitions_for, security_bits};
pub use system::Zkboo;

/// The claim "I know an input on which `circuit` gives `output`".
#[derive(Clone, Copy, Debug)]
pub struct Instance<'a> {
    /// The function, which the paper calls φ.
    pub circuit: &'a Circuit,
    /// Its claimed value, y.
    pub output: &'a [u8],
    /// The start of the proof file, which names the circuit. The challenge binds it.
    pub header: &'a [u8],
}

impl Instance<'_> {
    /// A prover must stop here if it has no witness.
    fn check_output(&self, output: &[u8]) -> proofmill_core::Result<()> {
        use proofmill_core::{Code, Error};
        if output != self.output {
            let message = "the witness does not give the public values";
            return Err(Error::new(Code::FalseWitness, message).in_field("witness"));
        }
        Ok(())
    }
}
