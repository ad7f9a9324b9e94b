//! `verification_key.json`.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use proofmill_core::text::{decode, quoted};
use proofmill_core::{Error, Result};
use proofmill_snark::{Curve as _, Verifier, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::curve::Curve;
use crate::json::{self, point, point_json};
use crate::{PROTOCOL, bad_file, public};

/// Twice what snarkjs writes for the most public values.
pub(crate) const MAX_BYTES: u64 = 8 << 20;

type Field = Option<Box<RawValue>>;

/// A parsed key file. As in snarkjs, only the curve and the points count. `vk_alphabeta_12` is worked out afresh, and
/// `nPublic` follows from `IC`. The other fields explain why a file has no such points.
#[derive(Deserialize)]
pub struct KeyJson {
    protocol: Field,
    curve: Field,
    vk_alpha_1: Field,
    vk_beta_2: Field,
    vk_gamma_2: Field,
    vk_delta_2: Field,
    #[serde(rename = "IC")]
    ic: Field,
    #[serde(rename = "G1")]
    gnark_points: Field,
    pi_a: Field,
    proof: Field,
}

fn bad(what: impl AsRef<str>) -> Error {
    bad_file(format!("the verification key {}", what.as_ref()))
}

/// Our name of a curve, for any name that snarkjs takes.
pub fn curve_named(name: &str) -> Option<&'static str> {
    match &name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "")[..] {
        "bn128" | "bn254" | "altbn128" => Some(Bn254::NAME),
        "bls12381" => Some(Bls12_381::NAME),
        _ => None,
    }
}

impl KeyJson {
    /// Parses a file, and names what it is if it is not a Groth16 key in snarkjs's layout.
    pub fn parse(file: &[u8]) -> Result<Self> {
        let key: Self = json::object(&decode(file)).map_err(bad)?;
        if key.vk_alpha_1.is_some() && key.ic.is_some() {
            return Ok(key);
        }
        Err(if key.pi_a.is_some() || key.proof.is_some() {
            bad_file("this file is a proof, and a verification key was expected")
        } else if let Some(other) = json::other_protocol(key.protocol.as_deref()) {
            bad(format!("is for {other}; only Groth16 keys can be used"))
        } else if key.gnark_points.is_some() {
            bad("is in gnark's layout; only snarkjs's layout can be read")
        } else {
            let field = if key.ic.is_none() { "IC" } else { "vk_alpha_1" };
            bad(format!("lacks {field}, which snarkjs's layout has"))
        })
    }

    pub(crate) fn curve(&self) -> Result<&'static str> {
        let name =
            json::text_of(self.curve.as_deref().ok_or_else(|| {
                bad(r#"lacks curve: add "curve": "bn128" or "curve": "bls12381""#)
            })?);
        curve_named(&name)
            .ok_or_else(|| bad(format!("is on {}, not bn128 or bls12381", quoted(&name))))
    }

    /// Reads the points, which must be on the curve `C`.
    pub fn key<C: Curve>(&self) -> Result<VerifyingKey<C>> {
        let ic =
            self.ic.as_deref().and_then(|ic| serde_json::from_str::<Vec<&RawValue>>(ic.get()).ok());
        let ic = ic.filter(|ic| !ic.is_empty()).ok_or_else(|| bad("lacks IC, a list of points"))?;
        public::check_limit(ic.len() - 1)?;
        let read = || {
            Ok(VerifyingKey {
                alpha: point("vk_alpha_1", self.vk_alpha_1.as_deref())?,
                beta: point("vk_beta_2", self.vk_beta_2.as_deref())?,
                gamma: point("vk_gamma_2", self.vk_gamma_2.as_deref())?,
                delta: point("vk_delta_2", self.vk_delta_2.as_deref())?,
                ic: ic.iter().map(|&item| point("in IC", Some(item))).collect::<Result<_, _>>()?,
            })
        };
        read().map_err(|why: String| bad(why))
    }
}

/// Writes a key byte for byte as snarkjs does.
pub fn write<C: Curve>(verifier: &Verifier<C>) -> Vec<u8> {
    #[derive(Serialize)]
    struct Written {
        protocol: &'static str,
        curve: &'static str,
        #[serde(rename = "nPublic")]
        public_count: usize,
        vk_alpha_1: Value,
        vk_beta_2: Value,
        vk_gamma_2: Value,
        vk_delta_2: Value,
        vk_alphabeta_12: Value,
        #[serde(rename = "IC")]
        ic: Vec<Value>,
    }
    let (key, alpha_beta) = (&verifier.key, json::decimals(&verifier.alpha_beta.0));
    let written = Written {
        protocol: PROTOCOL,
        curve: C::SNARKJS_NAME,
        public_count: verifier.public_count(),
        vk_alpha_1: point_json(&key.alpha),
        vk_beta_2: point_json(&key.beta),
        vk_gamma_2: point_json(&key.gamma),
        vk_delta_2: point_json(&key.delta),
        vk_alphabeta_12: json!(alpha_beta.as_chunks::<2>().0.as_chunks::<3>().0),
        ic: key.ic.iter().map(point_json).collect(),
    };
    json::pretty(&written).into()
}
