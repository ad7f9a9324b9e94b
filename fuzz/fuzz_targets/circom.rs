//! No bytes make a reader of snarkjs's files panic, and a key that passes its checks loads.
#![no_main]

use std::io::Cursor;
use std::sync::{Arc, LazyLock};

use proofmill_core::{KeyedCircuit, Sandbox, Snarkjs, Witness};

const ZKEY: &[u8] = include_bytes!("../../proofs/groth16/fixtures/multiplier/circuit.zkey");
const WASM: &[u8] = include_bytes!("../../proofs/groth16/fixtures/multiplier/circuit.wasm");

static CIRCUIT: LazyLock<Arc<dyn KeyedCircuit>> = LazyLock::new(|| {
    proofmill_groth16::read(&mut Cursor::new([ZKEY, WASM].concat()), Sandbox::default()).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = &mut Cursor::new(bytes);
    if let Ok(circuit) = proofmill_groth16::read(file, Sandbox::default())
        && circuit.check_wasm().and_then(|()| circuit.check_key(file)).is_ok()
        && circuit.format() == "zkey"
    {
        circuit.prover(file, 0, 0).unwrap();
    }
    CIRCUIT.accept(Witness::new(bytes.to_vec())).ok();
    for public in [bytes, br#"["33"]"#] {
        CIRCUIT.import(&Snarkjs { proof: bytes.into(), public: Some(public.into()) }, &[]).ok();
    }
});
