//! `proof.json` and `public.json`, to and from a proof file, and Solidity calldata.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::PrimeField;
use num_bigint::BigUint;
use proofmill_core::text::{decode, quoted};
use proofmill_core::{Error, KeyedCircuit, Params, ProofFile, Result, Snarkjs, Statement};
use proofmill_snark::{Curve as _, Proof};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use super::json::{self, point, point_json};
use super::key_json::{MAX_BYTES, curve_named};
use super::{CIRCUIT, Circom, check_value_count};
use crate::SYSTEM;
use crate::curve::Curve;

/// The length of a body on BN254, the one curve that has [`calldata`].
pub const CALLDATA_BODY_BYTES: usize = Bn254::PROOF_BYTES;

type Field = Option<Box<RawValue>>;

/// As in snarkjs, only the points count. The other fields explain why the points cannot be read.
#[derive(Deserialize)]
struct ProofJson {
    pi_a: Field,
    pi_b: Field,
    pi_c: Field,
    /// The proof, in the whole result of snarkjs's `fullProve()`. The public values beside it are the
    /// prover's word, so they are never read.
    proof: Field,
    protocol: Field,
    curve: Field,
    #[serde(rename = "Ar")]
    gnark_point: Field,
    #[serde(rename = "IC")]
    key_points: Field,
}

impl ProofJson {
    fn points<C: Curve>(&self) -> Result<Proof<C>, String> {
        Ok(Proof {
            a: point("pi_a", self.pi_a.as_deref())?,
            b: point("pi_b", self.pi_b.as_deref())?,
            c: point("pi_c", self.pi_c.as_deref())?,
        })
    }

    /// What the file is instead, if its fields show that it is no Groth16 proof on this curve.
    fn other_kind<C: Curve>(&self) -> Option<String> {
        if self.key_points.is_some() {
            return Some("has the fields of a verification key, not those of a proof".into());
        }
        if self.gnark_point.is_some() {
            return Some("is in gnark's layout; only snarkjs's layout can be read".into());
        }
        if let Some(other) = json::other_protocol(self.protocol.as_deref()) {
            return Some(format!("is for {other}; only Groth16 proofs can be checked"));
        }
        let curve = json::text_of(self.curve.as_deref()?);
        (curve_named(&curve) != Some(C::NAME))
            .then(|| format!("is on {}, and the key is on {}", quoted(&curve), C::SNARKJS_NAME))
    }
}

/// A file's text, without the zero bytes that older releases of rapidsnark pad it with. `None` if the
/// file exceeds the limit.
fn unpadded_text(file: &[u8]) -> Option<Zeroizing<String>> {
    let mut text = (file.len() as u64 <= MAX_BYTES).then(|| decode(file))?;
    let length = text.trim_end_matches('\0').len();
    text.truncate(length);
    Some(text)
}

fn read_proof<C: Curve>(file: &[u8]) -> Result<Proof<C>> {
    let bad = |why: String| Error::malformed(format!("the proof {why}")).in_field("proof");
    let text =
        unpadded_text(file).ok_or_else(|| bad(format!("has more than {MAX_BYTES} bytes")))?;
    let mut fields: ProofJson = json::object(&text).map_err(bad)?;
    if let (None, Some(inner)) = (&fields.pi_a, &fields.proof) {
        fields = json::object(inner.get())
            .map_err(|why| bad(format!("in the member \"proof\" {why}")))?;
    }
    fields.points().map_err(|why| bad(fields.other_kind::<C>().unwrap_or(why)))
}

fn read_public<C: Curve>(circuit: &Circom<C>, file: &[u8]) -> Result<Vec<String>> {
    let malformed = |message: String| Error::malformed(message).in_field("public_values");
    let text = unpadded_text(file)
        .ok_or_else(|| malformed(format!("the public values have more than {MAX_BYTES} bytes")))?;
    if text.trim_start().starts_with('{') {
        return Err(malformed("the public values are a JSON object, and should be a list".into()));
    }
    // rapidsnark writes an empty list as null.
    let values: Option<Vec<&RawValue>> = serde_json::from_str(&text).map_err(|why| {
        let complaint = json::complaint(&text, &why);
        malformed(format!("the public values are not a JSON list: {complaint}"))
    })?;
    let values = values.unwrap_or_default();
    check_value_count(&circuit.verifier, values.len())?;
    let values: Vec<_> = values.into_iter().map(json::number_text).collect();
    circuit
        .public(&values)
        .map_err(|why| if why.code.is_verdict() { why } else { malformed(why.message) })
}

/// Builds a proof file from snarkjs's files. An error's field is `proof` or `public_values`, to say
/// which of the two is at fault.
pub(super) fn import<C: Curve>(
    circuit: &Circom<C>,
    snarkjs: &Snarkjs,
    named: &[String],
) -> Result<Vec<u8>> {
    let public = match &snarkjs.public {
        Some(file) => read_public(circuit, file)?,
        None => circuit.public(named)?,
    };
    let proof = read_proof::<C>(&snarkjs.proof)?;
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
    #[derive(Serialize)]
    struct Written {
        pi_a: Value,
        pi_b: Value,
        pi_c: Value,
        protocol: &'static str,
        curve: &'static str,
    }
    let Proof::<C> { a, b, c } = Proof::decode(body)?;
    Ok(json::pretty(&Written {
        pi_a: point_json(&a),
        pi_b: point_json(&b),
        pi_c: point_json(&c),
        protocol: SYSTEM,
        curve: C::SNARKJS_NAME,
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
