//! No bytes make the readers of a `.ptau` or of a key's contributions panic.
#![no_main]

use std::io::{Cursor, sink};

use proofmill_ceremony::{Source, contribute, setup, verify};
use proofmill_core::Control;

const R1CS: &[u8] = include_bytes!("../../proofs/ceremony/fixtures/bls12-381/circuit.r1cs");
const PTAU: &[u8] = include_bytes!("../../proofs/ceremony/fixtures/bls12-381/powers.ptau");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let ([file, r1cs, ptau], control) =
        (&mut [bytes, R1CS, PTAU].map(Cursor::new), &Control::default());
    setup(r1cs, file, &mut sink(), control).ok();
    verify(r1cs, ptau, file, 12, control).ok();
    contribute(file, &mut sink(), "", Source::Random(&[]), control).ok();
});
