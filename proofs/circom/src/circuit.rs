//! A circom circuit's file: a `.zkey`, with its `.wasm` appended if it has one, or a
//! `verification_key.json` alone.

use std::io::{Read, SeekFrom};

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use proofmill_core::text::size;
use proofmill_core::{CircuitFile, Code, Error, Result};
use proofmill_snark::{Curve as _, VerifyingKey};

use crate::key_json::{self, KeyJson};
use crate::kind::{self, Kind};
use crate::sections::{Sections, read_range};
use crate::{Curve, Wasm, WasmLimits, Zkey, bad_file, zkey};

/// The size limit of a witness generator.
pub const MAX_WASM_BYTES: u64 = 128 << 20;

/// What a circuit's file holds.
pub struct Circuit<C: Curve> {
    /// The verifying key.
    pub key: VerifyingKey<C>,
    /// The proving key, whose points are still in the file.
    pub zkey: Option<Zkey<C>>,
    /// The witness generator.
    pub wasm: Option<Wasm>,
}

/// A [`Circuit`] on whichever curve its file names.
pub enum AnyCircuit {
    /// On BN254, which snarkjs calls `bn128`.
    Bn254(Box<Circuit<Bn254>>),
    /// On BLS12-381.
    Bls12_381(Box<Circuit<Bls12_381>>),
}

/// Reads the verifying key and the wasm. A proving key's points are left unread.
pub fn read(file: &mut dyn CircuitFile, limits: WasmLimits) -> Result<AnyCircuit> {
    let mut start = Vec::new();
    file.rewind()
        .and_then(|()| file.take(kind::START_BYTES).read_to_end(&mut start))
        .map_err(Error::unreadable_circuit)?;
    match Kind::of(&start) {
        Some(Kind::Zkey) => {
            let sections = zkey::index(file)?;
            match zkey::curve(file, &sections)? {
                Bn254::NAME => from_zkey(file, sections, limits).map(AnyCircuit::Bn254),
                _ => from_zkey(file, sections, limits).map(AnyCircuit::Bls12_381),
            }
        }
        Some(Kind::Wasm) => {
            Err(bad_file("a .wasm is no circuit without its .zkey, which comes first"))
        }
        Some(Kind::Source) => Err(bad_file(
            "this looks like circom source code; compile it with circom, make its key with `proofmill groth16 setup`, \
             and give the .zkey and the .wasm",
        )),
        Some(Kind::Other(extension)) => Err(bad_file(format!(
            "this is a .{extension} file; a circom circuit is a .zkey or a verification_key.json"
        ))),
        Some(Kind::Json) | None => {
            let text = read_rest(file, 0, key_json::MAX_BYTES, "a verification key")?;
            let json = KeyJson::parse(&text)?;
            match json.curve()? {
                Bn254::NAME => from_json(&json).map(AnyCircuit::Bn254),
                _ => from_json(&json).map(AnyCircuit::Bls12_381),
            }
        }
    }
}

fn from_json<C: Curve>(json: &KeyJson) -> Result<Box<Circuit<C>>> {
    Ok(Box::new(Circuit { key: json.key()?, zkey: None, wasm: None }))
}

fn from_zkey<C: Curve>(
    file: &mut dyn CircuitFile,
    sections: Sections,
    limits: WasmLimits,
) -> Result<Box<Circuit<C>>> {
    let end = sections.end;
    let (zkey, key) = Zkey::open(file, sections)?;
    let code = read_rest(file, end, MAX_WASM_BYTES, "a wasm")?;
    let wasm = (!code.is_empty()).then(|| Wasm::read(code, limits)).transpose()?;
    Ok(Box::new(Circuit { key, zkey: Some(zkey), wasm }))
}

/// Reads a file from `start` to its end. An error calls those bytes `what`.
fn read_rest(file: &mut dyn CircuitFile, start: u64, limit: u64, what: &str) -> Result<Vec<u8>> {
    let length = file.seek(SeekFrom::End(0)).map_err(Error::unreadable_circuit)? - start;
    if length > limit {
        let message = format!("{what} of {} exceeds the limit of {}", size(length), size(limit));
        return Err(Error::new(Code::LimitExceeded, message).in_field("circuit"));
    }
    read_range(file, start..start + length)
}
