//! No bytes make the reader of a `.r1cs` panic, and the key that a setup makes from them verifies.
#![no_main]

use std::io::Cursor;

use proofmill_ceremony::{setup, verify};
use proofmill_circom::r1cs::R1cs;
use proofmill_core::Control;

const PTAU: &[u8] = include_bytes!("../../proofs/ceremony/fixtures/bls12-381/powers.ptau");
const WITNESS: &[u8] =
    include_bytes!("../../proofs/groth16/fixtures/multiplier-bls12-381/witness.wtns");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let ([r1cs, ptau], control) = (&mut [bytes, PTAU].map(Cursor::new), &Control::default());
    R1cs::open(r1cs).and_then(|circuit| circuit.check(r1cs, WITNESS, control)).ok();
    let mut key = Vec::new();
    if let Ok(ceremony) = setup(r1cs, ptau, &mut key, control) {
        assert_eq!(verify(r1cs, ptau, &mut Cursor::new(key), 10, control), Ok(ceremony));
    }
});
