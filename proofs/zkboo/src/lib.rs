//! ZKBoo (Giacomelli, Madsen and Orlandi, 2016), with the compact proofs of ZKB++.
//!
//! [`interactive`] is the three-move protocol, and is promised. The hidden items are internal to
//! proofmill, and may change in any release. Among them, `reference` reads like the paper, and from
//! the same entropy every back end makes its bytes. `docs/format.md` specifies those.

mod encoding;
mod engine;
mod function;
#[cfg(feature = "gpu")]
#[doc(hidden)]
pub mod gpu;
pub mod interactive;
mod lanes;
mod party;
mod phases;
#[doc(hidden)]
pub mod reference;
mod security;
mod system;
mod tape;
#[cfg(test)]
mod tests;
mod transcript;

#[doc(hidden)]
pub use {
    engine::Engine,
    function::Function,
    lanes::Backend,
    phases::{Phase, Phases},
    security::{MAX_SECURITY_BITS, repetitions_for, security_bits},
    system::Zkboo,
};

/// The claim "I know an input on which `function` gives `output`".
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Instance<'a> {
    /// What the paper calls φ.
    pub function: Function<'a>,
    /// Its claimed value, y.
    pub output: &'a [u8],
    /// The start of the proof file, which names the function. The challenge binds it.
    pub header: &'a [u8],
}

impl Instance<'_> {
    /// A prover must stop here if it has no witness.
    fn check_output(&self, output: &[u8]) -> proofmill_core::Result<()> {
        if output != self.output {
            return Err(proofmill_core::Error::other_public_values());
        }
        Ok(())
    }
}
