//! The verifier and the prover, on circom's fixtures. `proofmill-circom` tests the formats and the wasm.

mod batch;
mod proving;
mod strict;

use crate::{Groth16, WasmLimits};

include!("support.rs");

impl Prover {
    fn without_wasm(name: &str, table_bytes: u64) -> Self {
        Self::with_wasm(name, &[], table_bytes)
    }
}
