//! A zero-knowledge STARK for MiMC preimages, on Plonky3.
//!
//! `air` has the constraints, `config` what makes the proof hide the witness, and `options` the
//! parameters with the level that they give. It does not run in constant time, and the library does
//! not wipe its copies of the trace.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod air;
mod config;
mod field;
mod options;
mod system;
#[cfg(test)]
mod tests;

pub use field::Mimc;
pub use options::{LEVEL_PARAMS, security_bits};
pub use system::{DEFAULT_SECURITY_BITS, SYSTEM};
