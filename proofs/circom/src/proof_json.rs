//! `proof.json` and `public.json`, and Solidity calldata.

use ark_bn254::Bn254;
use ark_ff::PrimeField;
use num_bigint::BigUint;
use proofmill_core::text::{decode, quoted, size};
use proofmill_core::{Error, Result};
use proofmill_snark::Proof;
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

/// Reads a `proof.json`. An error's field is `proof`.
pub fn read_proof<C: Curve>(file: &[u8]) -> Result<Proof<C>> {
    let bad = |why: String| Error::malformed(format!("the proof {why}")).in_field("proof");
    let text = unpadded_text(file)
        .ok_or_else(|| bad(format!("exceeds the limit of {}", size(MAX_BYTES))))?;
    let mut fields: ProofJson = json::object(&text).map_err(bad)?;
    if let (None, Some(inner)) = (&fields.pi_a, &fields.proof) {
        fields = json::object(inner.get())
            .map_err(|why| bad(format!("in the member \"proof\" {why}")))?;
    }
    fields.points().map_err(|why| bad(fields.other_kind::<C>().unwrap_or(why)))
}

/// Reads a `public.json` for a key that takes `count` values, and spells them canonically. An error's
/// field is `public_values`.
pub fn read_public<F: PrimeField>(file: &[u8], count: usize) -> Result<Vec<String>> {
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

/// Writes the arguments of `verifyProof` in snarkjs's Solidity verifier, as snarkjs prints them.
pub fn calldata(Proof { a, b, c }: &Proof<Bn254>, public: &[String]) -> Result<String> {
    let word = |number: BigUint| format!("\"0x{number:064x}\"");
    let pair = |pair: [ark_bn254::Fq; 2]| {
        format!("[{}]", pair.map(|part| word(part.into_bigint().into())).join(", "))
    };
    let public: Option<Vec<_>> = public.iter().map(|text| json::natural(text).map(word)).collect();
    let public =
        public.ok_or_else(|| Error::malformed("a public value is not a number"))?.join(",");
    let [a, bx, by, c] = [[a.x, a.y], [b.x.c1, b.x.c0], [b.y.c1, b.y.c0], [c.x, c.y]].map(pair);
    Ok(format!("{a},[{bx},{by}],{c},[{public}]"))
}
