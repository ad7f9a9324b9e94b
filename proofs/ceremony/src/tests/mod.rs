//! snarkjs is the oracle, through the files in `fixtures/`. In tests, pieces are so small that those files have many.

mod cheats;
mod large;
mod mistakes;
mod snarkjs;

use std::io::Cursor;
use std::ops::Range;

use proofmill_circom::zkey;
use proofmill_core::{Control, Result};

use crate::{Ceremony, Source};

const CURVES: [&str; 2] = ["bn254", "bls12-381"];

fn fixture(curve: &str, file: &str) -> Vec<u8> {
    std::fs::read(format!("{}/fixtures/{curve}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn setup(r1cs: &[u8], ptau: &[u8]) -> Result<(Vec<u8>, Ceremony)> {
    let (mut key, control) = (Vec::new(), Control::with_threads(2));
    let ceremony =
        crate::setup(&mut Cursor::new(r1cs), &mut Cursor::new(ptau), &mut key, &control)?;
    Ok((key, ceremony))
}

fn contribute(old: &[u8], name: &str, source: Source) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    crate::contribute(&mut Cursor::new(old), &mut key, name, source, &Control::with_threads(2))
        .map(|_| key)
}

fn verify_with(r1cs: &[u8], ptau: &[u8], key: &[u8]) -> Result<Ceremony> {
    let [r1cs, ptau, key] = &mut [r1cs, ptau, key].map(Cursor::new);
    crate::verify(r1cs, ptau, key, 12, &Control::with_threads(2))
}

fn verify(curve: &str, key: &[u8]) -> Result<Ceremony> {
    verify_with(&fixture(curve, "circuit.r1cs"), &fixture(curve, "powers.ptau"), key)
}

fn section(key: &[u8], id: u32) -> Range<usize> {
    let range = zkey::index(&mut Cursor::new(key)).unwrap().range(id).unwrap();
    range.start as usize..range.end as usize
}

#[track_caller]
fn refused<T>(outcome: Result<T>, field: &str, cause: &str) {
    let error = outcome.err().unwrap_or_else(|| panic!("no refusal for {cause}"));
    assert!(
        error.field == Some(field) && error.message.contains(cause),
        "{error:?}, not {field}: {cause}"
    );
}
