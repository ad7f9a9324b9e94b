//! Groth16 ("On the Size of Pairing-based Non-interactive Arguments", 2016, section 3.2), which the
//! `groth16` and `recursive` systems share. This crate knows nothing about circuits or statements.
//!
//! `verifier` and `batch` use only arkworks. `generator`, `prover` and `quotient` use the faster
//! arithmetic of `proofmill-msm`, and do not run in constant time.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod batch;
mod blinding;
mod curve;
mod frame;
mod generator;
mod matrices;
mod points;
mod proof;
mod prover;
mod quotient;
mod roots;
mod verifier;

pub use blinding::check_blinding;
pub use curve::{Curve, Plain, ScalarField};
pub use frame::{Frame, damaged, sized};
pub use generator::{Entry, generate};
pub use matrices::Matrices;
pub use points::{Points, Shape};
pub use proof::Proof;
pub use prover::{Blinding, ProvingKey, Sums, times};
pub use quotient::{Sides, max_rows, quotient};
pub use roots::{reversed_powers, root_of_unity};
pub use verifier::{ProofWithInputs, Verifier, VerifyingKey};
