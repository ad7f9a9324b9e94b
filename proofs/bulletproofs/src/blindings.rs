//! Reads the blindings of a range proof, and refuses those that would let a commitment show its value.
//!
//! No check can tell that a number was drawn at random. These catch what people type instead: zero,
//! small numbers, patterns, and one blinding used twice or counted upwards.

use curve25519_dalek_ng::scalar::Scalar;
use proofmill_circuit::json;
use proofmill_core::Result;
use proofmill_core::text::decode_hex;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

/// 32 random bytes have about 30 different values. They have fewer than 16 once in 2^50.
const MIN_DIFFERENT_BYTES: usize = 16;
const ADVICE: &str = "draw 32 random bytes for each value";

pub(crate) fn read(list: &[&RawValue]) -> Result<Zeroizing<Vec<Scalar>>> {
    let mut blindings = Zeroizing::new(Vec::<Scalar>::with_capacity(list.len()));
    for (index, item) in list.iter().enumerate() {
        let bytes = json::string(item).and_then(|text| decode_hex(&text).ok()?[..].try_into().ok());
        let bytes = bytes.ok_or_else(|| {
            json::invalid(format!("blinding {index} must be a string of 64 hex digits"))
        })?;
        let blinding = Scalar::from_bytes_mod_order(bytes);
        if has_a_pattern(&bytes) || is_guessable(blinding) {
            return Err(json::invalid(format!(
                "blinding {index} is not random, so its commitment would show the value; {ADVICE}"
            )));
        }
        let is_related = |other| is_guessable(blinding - other) || is_guessable(blinding + other);
        if let Some(earlier) = blindings.iter().copied().position(is_related) {
            return Err(json::invalid(format!(
                "blindings {earlier} and {index} are equal or nearly so, and their commitments would \
                 show how the values differ; {ADVICE}"
            )));
        }
        blindings.push(blinding);
    }
    Ok(blindings)
}

fn is_guessable(scalar: Scalar) -> bool {
    has_a_pattern(scalar.as_bytes()) || has_a_pattern((-scalar).as_bytes())
}

/// Whether the bytes repeat, as in `abab…`, or the steps between them do, as in `000102…`.
fn has_a_pattern(bytes: &[u8; 32]) -> bool {
    let steps = std::array::from_fn(|at| bytes[at].wrapping_sub(bytes[(at + 1) % 32]));
    different_values(bytes).min(different_values(&steps)) < MIN_DIFFERENT_BYTES
}

fn different_values(bytes: &[u8; 32]) -> usize {
    let mut seen = [false; 256];
    bytes.iter().filter(|&&byte| !std::mem::replace(&mut seen[usize::from(byte)], true)).count()
}
