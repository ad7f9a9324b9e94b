//! ZKBoo (Giacomelli, Madsen and Orlandi, 2016), with the compact proofs of ZKB++.
//!
//! [`interactive`] is the three-move protocol, and is promised. The hidden items are internal to
//! proofmill, and may change in any release. The `reference` module reads like the paper. Given the same
//! entropy, every back end makes the same bytes as the reference. `docs/format.md` specifies those bytes.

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
    /// The function, which the paper calls φ.
    pub function: Function<'a>,
    /// The function's claimed output, which the paper calls y.
    pub output: &'a [u8],
    /// The start of the proof file, which names the function. The challenge binds it.
    pub header: &'a [u8],
}

impl Instance<'_> {
    /// Stops a prover whose input gives another output than the claimed one.
    fn check_output(&self, output: &[u8]) -> proofmill_core::Result<()> {
        if output != self.output {
            return Err(proofmill_core::Error::other_public_values());
        }
        Ok(())
    }
}
