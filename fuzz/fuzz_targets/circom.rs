//! No bytes make a reader of snarkjs's files panic, and a key that passes its checks loads.
#![no_main]

use std::io::Cursor;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use proofmill_core::{Params, Witness};
use proofmill_groth16::{Groth16, WasmLimits};
use proofmill_system::{KeyOptions, KeyedCircuit, ProofSystem, SnarkjsFiles};

const GROTH16: Groth16 =
    Groth16 { wasm_limits: WasmLimits { time: Duration::from_secs(60), memory_bytes: 2 << 30 } };
const ZKEY: &[u8] = include_bytes!("../../proofs/groth16/fixtures/multiplier/circuit.zkey");
const WASM: &[u8] = include_bytes!("../../proofs/groth16/fixtures/multiplier/circuit.wasm");

static CIRCUIT: LazyLock<Arc<dyn KeyedCircuit>> =
    LazyLock::new(|| GROTH16.read_keys(&mut Cursor::new([ZKEY, WASM].concat())).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = &mut Cursor::new(bytes);
    if let Ok(circuit) = GROTH16.read_keys(file)
        && circuit.check_witness_generator().and_then(|()| circuit.check_key(file)).is_ok()
        && circuit.format() == "zkey"
    {
        circuit.load_prover(file, KeyOptions::default()).unwrap();
    }
    CIRCUIT
        .clone()
        .prepare(&Params::new())
        .unwrap()
        .read_witness(Witness::new(bytes.to_vec()))
        .ok();
    for public in [bytes, br#"["33"]"#] {
        CIRCUIT
            .import(&SnarkjsFiles { proof: bytes.into(), public: Some(public.into()) }, &[])
            .ok();
    }
});
