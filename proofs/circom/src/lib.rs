//! The files of circom and snarkjs, and a sandbox for the wasm that computes a circom witness.
//!
//! [`read`] reads a circuit's keys. Running a wasm needs the cargo feature `wasm`, which brings in
//! Wasmtime. Verifying, and proving from a `.wtns`, need no feature.
//!
//! Internal to proofmill: these items may change in any release.
#![cfg_attr(not(feature = "wasm"), forbid(unsafe_code))]

#[cfg(feature = "wasm")]
pub mod calculate;
mod circuit;
mod curve;
pub mod input;
pub mod json;
pub mod key_json;
mod kind;
pub mod proof_json;
pub mod ptau;
pub mod public;
pub mod r1cs;
pub mod sections;
pub mod sym;
pub mod task;
#[cfg_attr(not(feature = "wasm"), path = "no_wasm.rs")]
mod wasm;
pub mod wtns;
pub mod zkey;

use std::time::Duration;

pub use circuit::{AnyCircuit, Circuit, MAX_WASM_BYTES, read};
pub use curve::{Curve, VALUE_BYTES, Value, limbs};
pub use kind::Kind;
use proofmill_core::Error;
pub use wasm::Wasm;
pub use zkey::Zkey;

/// The protocol's name in snarkjs's JSON.
const PROTOCOL: &str = "groth16";

/// What a wasm may take to compute one witness.
#[derive(Clone, Copy, Debug)]
pub struct WasmLimits {
    /// The wall-clock time.
    pub time: Duration,
    /// The size of the wasm's whole memory.
    pub memory_bytes: u64,
}

fn bad_file(message: impl Into<String>) -> Error {
    Error::invalid("circuit", message)
}

fn bad_witness(message: impl Into<String>) -> Error {
    Error::invalid("witness", message)
}
