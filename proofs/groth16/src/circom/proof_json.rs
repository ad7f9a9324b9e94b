//! `proof.json` and `public.json`, to and from a proof file, and Solidity calldata.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::PrimeField;
use num_bigint::BigUint;
use proofmill_core::text::{quoted, without_bom};
use proofmill_core::{Error, KeyedCircuit, Params, ProofFile, Result, Snarkjs, Statement};
use proofmill_snark::{Curve as _, Proof};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::{self, point, point_json};
use super::key_json::{MAX_BYTES, curve_named};
use super::{CIRCUIT, Circom};
use crate::SYSTEM;
use crate::curve::Curve;

/// The length of a body on BN254, the one curve that has [`calldata`].
pub const CALLDATA_BODY_BYTES: usize = Bn254::PROOF_BYTES;

#[derive(Deserialize, Serialize)]
struct ProofJson<Point, Name> {
    pi_a: Option<Point>,
    pi_b: Option<Point>,
    pi_c: Option<Point>,
    protocol: Option<Name>,
    /// rapidsnark leaves it out.
    curve: Option<Name>,
}

fn read_proof<C: Curve>(text: &[u8]) -> Result<Proof<C>, String> {
    let proof: ProofJson<Box<RawValue>, Box<RawValue>> = json::object(text)?;
    if let Some(other) = proof.protocol.as_deref().map(json::text_of).filter(|name| name != SYSTEM)
    {
        return Err(format!("is a proof of {}, not of Groth16", quoted(&other)));
    }
    if let Some(other) =
        proof.curve.as_deref().map(json::text_of).filter(|name| curve_named(name) != Some(C::NAME))
    {
        return Err(format!("is on {}, and the key is on {}", quoted(&other), C::SNARKJS_NAME));
    }
    Ok(Proof {
        a: point("pi_a", proof.pi_a.as_deref())?,
        b: point("pi_b", proof.pi_b.as_deref())?,
        c: point("pi_c", proof.pi_c.as_deref())?,
    })
}

fn read_public(text: &[u8]) -> Result<Vec<String>, String> {
    // rapidsnark writes an empty list as null.
    let values: Option<Vec<&RawValue>> = serde_json::from_slice(without_bom(text))
        .map_err(|why| json::complaint(text, &why, "a JSON list"))?;
    Ok(values.into_iter().flatten().map(json::text_of).collect())
}

/// Older releases of rapidsnark pad their files with zero bytes.
fn unpadded(text: &[u8]) -> Result<&[u8], String> {
    if text.len() as u64 > MAX_BYTES {
        return Err(format!("has more than {MAX_BYTES} bytes"));
    }
    Ok(&text[..text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)])
}

pub(super) fn import<C: Curve>(
    circuit: &Circom<C>,
    snarkjs: &Snarkjs,
    named: &[String],
) -> Result<Vec<u8>> {
    let public = match &snarkjs.public {
        Some(text) => {
            let values = unpadded(text).and_then(read_public);
            let values = values.map_err(|why| Error::malformed(format!("public.json {why}")))?;
            circuit.public(&values).map_err(|why| {
                if why.code.is_verdict() { why } else { Error::malformed(why.message) }
            })?
        }
        None => circuit.public(named)?,
    };
    let proof = unpadded(&snarkjs.proof).and_then(read_proof::<C>);
    let proof = proof.map_err(|why| Error::malformed(format!("proof.json {why}")))?;
    let statement = Statement {
        circuit: CIRCUIT.into(),
        verifier_hash: circuit.hash,
        system: SYSTEM.into(),
        params: circuit.params(&Params::new())?,
        public,
        context: Vec::new(),
    };
    Ok([ProofFile::header_of(&statement), proof.encode()].concat())
}

fn write_proof<C: Curve>(body: &[u8]) -> Result<String> {
    let Proof::<C> { a, b, c } = Proof::decode(body)?;
    Ok(json::pretty(&ProofJson::<Value, &str> {
        pi_a: Some(point_json(&a)),
        pi_b: Some(point_json(&b)),
        pi_c: Some(point_json(&c)),
        protocol: Some(SYSTEM),
        curve: Some(C::SNARKJS_NAME),
    }))
}

/// A proof as snarkjs writes it.
pub fn snarkjs(file: &ProofFile) -> Result<Snarkjs> {
    let proof = match file.body.len() {
        Bls12_381::PROOF_BYTES => write_proof::<Bls12_381>(file.body),
        _ => write_proof::<Bn254>(file.body),
    };
    let public = json::pretty(&file.statement.public).replace("[]", "[\n]");
    Ok(Snarkjs { proof: proof?.into(), public: Some(public.into()) })
}

/// The arguments of `verifyProof` in snarkjs's Solidity verifier, as snarkjs prints them.
pub fn calldata(file: &ProofFile) -> Result<String> {
    let Proof::<Bn254> { a, b, c } = Proof::decode(file.body)?;
    let word = |number: BigUint| format!("\"0x{number:064x}\"");
    let pair = |pair: [ark_bn254::Fq; 2]| {
        format!("[{}]", pair.map(|part| word(part.into_bigint().into())).join(", "))
    };
    let public: Option<Vec<_>> =
        file.statement.public.iter().map(|text| json::natural(text).map(word)).collect();
    let public =
        public.ok_or_else(|| Error::malformed("a public value is not a number"))?.join(",");
    let [a, bx, by, c] = [[a.x, a.y], [b.x.c1, b.x.c0], [b.y.c1, b.y.c0], [c.x, c.y]].map(pair);
    Ok(format!("{a},[{bx},{by}],{c},[{public}]"))
}
