//! `proof.json` and `public.json`, and Solidity calldata.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::{Field as _, PrimeField};
use num_bigint::BigUint;
use proofmill_core::text::{decode, quoted, size};
use proofmill_core::{Error, Result};
use proofmill_snark::{Curve as _, Proof};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::json::{self, point, point_json};
use crate::key_json::{MAX_BYTES, curve_named};
use crate::{Curve, PROTOCOL, public};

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

fn bad_proof(why: String) -> Error {
    Error::malformed(format!("the proof {why}")).in_field("proof")
}

fn read_fields(file: &[u8]) -> Result<ProofJson> {
    let text = unpadded_text(file)
        .ok_or_else(|| bad_proof(format!("exceeds the limit of {}", size(MAX_BYTES))))?;
    let fields: ProofJson = json::object(&text).map_err(bad_proof)?;
    match (&fields.pi_a, &fields.proof) {
        (None, Some(inner)) => json::object(inner.get())
            .map_err(|why| bad_proof(format!("in the member \"proof\" {why}"))),
        _ => Ok(fields),
    }
}

/// Reads a `proof.json`. An error's field is `proof`.
pub fn read_proof<C: Curve>(file: &[u8]) -> Result<Proof<C>> {
    let fields = read_fields(file)?;
    fields.points().map_err(|why| bad_proof(fields.other_kind::<C>().unwrap_or(why)))
}

/// Reads a `public.json`, and spells its values canonically. `count` is how many values the key takes, if there is a
/// key. An error's field is `public_values`.
pub fn read_public<F: PrimeField>(file: &[u8], count: Option<usize>) -> Result<Vec<String>> {
    let malformed = |message: String| Error::malformed(message).in_field("public_values");
    let text = unpadded_text(file).ok_or_else(|| {
        malformed(format!("the public values exceed the limit of {}", size(MAX_BYTES)))
    })?;
    if text.trim_start().starts_with('{') {
        return Err(malformed("the public values are a JSON object, and should be a list".into()));
    }
    // rapidsnark writes an empty list as null.
    let values: Option<Vec<&RawValue>> = serde_json::from_str(&text).map_err(|why| {
        let complaint = json::describe_error(&text, &why);
        malformed(format!("the public values are not a JSON list: {complaint}"))
    })?;
    let values = values.unwrap_or_default();
    let count = count.unwrap_or(values.len());
    public::check_count(values.len(), count)?;
    let values: Vec<_> = values.into_iter().map(json::number_text).collect();
    public::spell::<F>(&values, count)
        .map_err(|why| if why.code.is_verdict() { why } else { malformed(why.message) })
}

/// Writes a `proof.json` byte for byte as snarkjs does.
pub fn write_proof<C: Curve>(Proof { a, b, c }: &Proof<C>) -> String {
    #[derive(Serialize)]
    struct Written {
        pi_a: Value,
        pi_b: Value,
        pi_c: Value,
        protocol: &'static str,
        curve: &'static str,
    }
    json::pretty(&Written {
        pi_a: point_json(a),
        pi_b: point_json(b),
        pi_c: point_json(c),
        protocol: PROTOCOL,
        curve: C::SNARKJS_NAME,
    })
}

/// Writes a `public.json` byte for byte as snarkjs does.
pub fn write_public(values: &[String]) -> String {
    json::pretty(&values).replace("[]", "[\n]")
}

/// Writes the arguments of a Solidity verifier's `verifyProof`, as snarkjs prints them.
pub fn calldata<C: Curve>(Proof { a, b, c }: &Proof<C>, public: &[String]) -> Result<String> {
    fn word(number: BigUint) -> String {
        format!("\"0x{number:064x}\"")
    }
    fn pair<F: PrimeField>(parts: impl IntoIterator<Item = F>) -> String {
        let words: Vec<_> = parts.into_iter().map(|part| word(part.into())).collect();
        format!("[{}]", words.join(", "))
    }
    let public: Option<Vec<_>> = public.iter().map(|text| json::natural(text).map(word)).collect();
    let public =
        public.ok_or_else(|| Error::malformed("a public value is not a number"))?.join(",");
    let [a, c] = [a, c].map(|point| {
        pair([point.x, point.y].iter().flat_map(|it| it.to_base_prime_field_elements()))
    });
    let [bx, by] = [b.x, b.y]
        .map(|it| pair(Vec::from_iter(it.to_base_prime_field_elements()).into_iter().rev()));
    Ok(format!("{a},[{bx},{by}],{c},[{public}]"))
}

/// Turns a `public.json` and a `proof.json` into [`calldata`], with no key. Also returns the name of the proof's curve.
pub fn calldata_of(public: &[u8], proof: &[u8]) -> Result<(String, &'static str)> {
    fn on<C: Curve>(public: &[u8], proof: &[u8]) -> Result<(String, &'static str)> {
        let (proof, public) =
            (read_proof::<C>(proof)?, read_public::<C::ScalarField>(public, None)?);
        Ok((calldata(&proof, &public)?, C::NAME))
    }
    match read_fields(proof)?.curve.and_then(|name| curve_named(&json::text_of(&name))) {
        Some(Bls12_381::NAME) => on::<Bls12_381>(public, proof),
        _ => on::<Bn254>(public, proof),
    }
}
