//! Groth16 on BN254 and BLS12-381, for circuits from circom with keys from snarkjs, and for our own
//! circuits with keys from `setup`. The scheme itself is in `proofmill-snark`.
//!
//! The module `circom` has the first kind of circuit, whose files `proofmill-circom` reads. The module
//! `setup` has the second kind, with its constraints and its key files.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod circom;
mod contract;
mod export;
#[cfg(feature = "gpu")]
mod gpu;
mod level;
mod proving;
mod setup;
mod system;
mod tables;
#[cfg(test)]
mod tests;

#[cfg(feature = "gpu")]
pub use gpu::Gpu;
pub use proofmill_circom::WasmLimits;
pub use system::Groth16;

const SYSTEM: &str = "groth16";

/// The WebAssembly module only verifies Groth16 proofs. Testing this lets the compiler leave the prover out of it.
const ONLY_VERIFIES: bool = cfg!(target_arch = "wasm32");

fn no_prover() -> proofmill_core::Error {
    let message = "this build only verifies Groth16 proofs, and cannot make them";
    proofmill_core::Error::new(proofmill_core::Code::UnknownSystem, message)
}
