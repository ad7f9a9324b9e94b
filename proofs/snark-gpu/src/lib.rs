//! Groth16's prover on a GPU, for BN254. The device computes the transforms and the three multi-scalar multiplications
//! (MSMs). The host evaluates the constraints before that, and blinds the proof afterwards.
//!
//! | module | what it does |
//! |---|---|
//! | `prover` | Lets proofs take turns on the device, and adapts to the memory that the device has. |
//! | `plan` | Decides what fits in that memory. |
//! | `rows` | The host's work on a witness. |
//! | `session` | The device's work on a witness, and what the device keeps between proofs. |
//! | `transforms`, `msm` | The commands for the kernels in `kernels/`. |
//! | `field` | The numbers that those kernels work on. |
//! | `scratch`, `cache` | The buffers for a witness, and those for keys. |
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod cache;
mod field;
mod msm;
mod plan;
mod prover;
mod rows;
mod scratch;
mod session;
#[cfg(test)]
mod tests;
mod transforms;

pub use prover::{Outcome, Prover};

type Key = proofmill_snark::ProvingKey<ark_bn254::Bn254>;
