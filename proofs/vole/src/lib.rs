//! VOLE-in-the-head (Baum et al., 2023), with QuickSilver's polynomial check. The construction follows FAEST
//! v2, with the changes that `docs/security.md` lists. Nobody outside this project has reviewed it.
//!
//! The prover commits to bits `w`, each with a secret *tag* `v`. The last challenge, Δ, shows the verifier
//! `q = v + w·Δ` for each bit, and nothing more. Both sides then run the circuit's constraints on those values.
//!
//! `reference/` reads like the protocol, and `lanes/` is the fast path. Given the same entropy, every back end
//! makes the same bytes as the reference. `docs/format-vole.md` specifies those bytes.
//!
//! Internal to proofmill: these items may change in any release.

mod encoding;
mod engine;
mod lanes;
#[cfg(test)]
mod reference;
mod setting;
mod system;
#[cfg(test)]
mod tests;
mod transcript;

use proofmill_circuit::PublicWires;
use proofmill_circuit::constraints::Constraints;
pub use proofmill_lanes::Backend;

pub use crate::engine::Engine;
pub use crate::setting::Setting;
pub use crate::system::Vole;

/// The claim "I know bits that satisfy `constraints`, with these public values".
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    /// The circuit's constraints.
    pub constraints: &'a Constraints,
    /// The circuit's public inputs and claimed outputs.
    pub public: &'a PublicWires,
    /// The start of the proof file. It must identify the other two fields, because the challenges bind only it.
    pub header: &'a [u8],
}
