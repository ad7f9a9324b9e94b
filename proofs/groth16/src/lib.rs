//! Groth16 ("On the Size of Pairing-based Non-interactive Arguments", 2016, section 3.2) on BN254
//! and BLS12-381, for circuits from circom with keys from snarkjs.
//!
//! `verifier` and `batch` use arkworks alone. `prover` and `quotient` use the tuned arithmetic, and
//! do not run in constant time. `circom` reads and writes the files of those tools.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod batch;
mod circom;
mod curve;
mod proof;
mod prover;
mod quotient;
mod system;
mod tables;
#[cfg(test)]
mod tests;
mod verifier;

pub use circom::{CALLDATA_BODY_BYTES, CIRCUIT, calldata, is_key, read, snarkjs, weakness};
pub use system::{DEFAULT_SECURITY_BITS, SYSTEM, claimed_level};
