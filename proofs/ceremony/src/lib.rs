//! The second phase of a Groth16 ceremony (Bowe, Gabizon and Miers, "Scalable Multi-party Computation for zk-SNARK
//! Parameters in the Random Beacon Model", 2017), on snarkjs's files.
//!
//! [`setup`] derives an *initial key* from a circuit and the powers of tau. Its delta is 1, so anyone can forge its proofs.
//! Each [contribution](contribute) multiplies delta by a secret, divides the lists L and H by the same secret, and adds a
//! record that shows knowledge of it. [`verify`] derives the initial key again, and checks a key against it.
//!
//! An error's field names the file at fault: `r1cs`, `ptau`, or `circuit` for the `.zkey`.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod chain;
mod circuit_hash;
mod columns;
mod contributing;
mod initial;
mod overrun;
mod points;
mod ratio;
mod records;
mod seeded;
#[cfg(test)]
mod tests;
mod verifying;
mod writing;

pub use contributing::{Source, contribute};
pub use initial::setup;
pub use records::{Beacon, Ceremony, Contribution, Hash, has_only_beacons};
pub use verifying::verify;

/// How many points are in memory at a time, on their way from one file to another.
const PIECE_POINTS: usize = if cfg!(test) { 48 } else { 1 << 16 };

/// The error for a key that is well formed, and that no honest ceremony could have made.
fn false_key(message: impl Into<String>) -> proofmill_core::Error {
    proofmill_core::Error::new(proofmill_core::Code::FalseProof, message).in_field("circuit")
}
