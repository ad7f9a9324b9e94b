//! A zero-knowledge STARK for MiMC preimages, on Plonky3.
//!
//! `air` has the constraints, `config` what makes the proof hide the witness, and `params` the
//! parameters with the level that they give. `cancel` stops the prover early. The prover does not run
//! in constant time, and Plonky3 does not wipe its copies of the trace.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod air;
mod cancel;
mod config;
mod field;
mod params;
mod system;
#[cfg(test)]
mod tests;

pub use system::Stark;
