//! The formats and the wasm, read and then used by the Groth16 prover and verifier.
#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod calculate;
mod compiled;
mod declared;
mod files;
mod input;
mod layouts;
mod releases;
mod sandbox;
mod snarkjs;
mod strict;

use proofmill_groth16::{Groth16, WasmLimits};

include!("../../../groth16/src/tests/support.rs");

impl Prover {
    fn new(name: &str, table_bytes: u64) -> Self {
        Self::with_wasm(name, &fixture(name, "circuit.wasm"), table_bytes)
    }
}

fn read_witness(circuit: &Arc<dyn KeyedCircuit>, witness: Witness) -> Result<Witness> {
    verifier(circuit).read_witness(witness).map(|input| input.secret)
}

fn is_key(start: &[u8]) -> bool {
    GROTH16.file_kind(start).is_some()
}
