//! Numbers and points in snarkjs's JSON. A number is exact, and below its modulus.

use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_ff::{AdditiveGroup, Field, PrimeField};
use num_bigint::BigUint;
use proofmill_core::text::without_bom;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// Longer than any number below a modulus, without leading zeros.
const MOST_DIGITS: usize = 120;
/// No list of a key or a proof is longer, so one that is need not be split.
const MOST_POINT_BYTES: usize = 1 << 16;

fn is_utf16(text: &[u8]) -> bool {
    [b"\xff\xfe", b"\xfe\xff", b"{\0", b"[\0", b"\0{", b"\0["]
        .iter()
        .any(|start| text.starts_with(*start))
}

pub(super) fn is_object(start: &[u8]) -> bool {
    without_bom(start).trim_ascii_start().starts_with(b"{") || is_utf16(start)
}

/// Why `text` did not parse. The parser's own words repeat what it met, which may be a secret.
pub(super) fn complaint(text: &[u8], why: &serde_json::Error, wanted: &str) -> String {
    let place = format!("line {}, column {}", why.line(), why.column());
    match why.classify() {
        _ if is_utf16(text) => "is UTF-16; save it as UTF-8".into(),
        _ if text.trim_ascii().is_empty() => "is empty".into(),
        serde_json::error::Category::Eof => format!("is truncated at {place}"),
        _ => format!("is not {wanted}: see {place}"),
    }
}

/// Reads an object, never the list that serde would take for one.
pub(super) fn object<T: DeserializeOwned>(text: &[u8]) -> Result<T, String> {
    const WANTED: &str = "a JSON object with each field once";
    let parsed =
        serde_json::from_slice(without_bom(text)).map_err(|why| complaint(text, &why, WANTED))?;
    if is_object(text) { Ok(parsed) } else { Err(format!("is not {WANTED}")) }
}

/// Decimal, or hex after `0x`. A number of very many digits comes out as one past every modulus.
pub(super) fn natural(text: &str) -> Option<BigUint> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return None;
    }
    let digits = digits.trim_start_matches('0');
    Some(
        BigUint::parse_bytes(&digits.as_bytes()[..digits.len().min(MOST_DIGITS)], radix)
            .unwrap_or_default(),
    )
}

pub(super) fn element<F: PrimeField>(number: BigUint) -> Option<F> {
    F::from_bigint(number.try_into().ok()?)
}

/// What a string holds, or the text of anything else.
pub(super) fn text_of(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().into())
}

fn list(value: &RawValue, length: usize) -> Option<Vec<&RawValue>> {
    let text = Some(value.get()).filter(|text| text.len() <= MOST_POINT_BYTES)?;
    serde_json::from_str::<Vec<_>>(text).ok().filter(|items| items.len() == length)
}

fn coordinate<F: Field>(value: &RawValue) -> Option<F> {
    let parts = match F::extension_degree() {
        1 => vec![value],
        degree => list(value, degree as usize)?,
    };
    let parts: Option<Vec<_>> =
        parts.into_iter().map(|part| element(natural(&text_of(part))?)).collect();
    F::from_base_prime_field_elems(parts?)
}

/// `[x, y, 1]` on the curve, or `[0, 1, 0]` at infinity.
pub(super) fn point<G: SWCurveConfig>(
    name: &str,
    value: Option<&RawValue>,
) -> Result<Affine<G>, String> {
    let value = value.ok_or_else(|| format!("lacks {name}"))?;
    let coordinates = list(value, 3)
        .and_then(|items| items.into_iter().map(coordinate).collect::<Option<Vec<_>>>());
    let (zero, one) = (G::BaseField::ZERO, G::BaseField::ONE);
    match coordinates.as_deref() {
        Some(all) if all == [zero, one, zero] => Ok(Affine::zero()),
        // arkworks would take (0, 0) for the point at infinity.
        Some(&[x, y, z]) if z == one => Some(Affine::new_unchecked(x, y))
            .filter(|point| !point.is_zero() && point.is_on_curve())
            .ok_or_else(|| format!("has a point {name} that is not on the curve")),
        Some(_) => Err(format!("has a point {name} whose third coordinate is not 1")),
        None => {
            Err(format!("has a point {name} that is not three coordinates, each below the modulus"))
        }
    }
}

pub(super) fn decimals<F: Field>(element: &F) -> Vec<String> {
    element.to_base_prime_field_elements().map(|part| part.into_bigint().to_string()).collect()
}

pub(crate) fn point_json<G: SWCurveConfig>(point: &Affine<G>) -> Value {
    let (zero, one) = (G::BaseField::ZERO, G::BaseField::ONE);
    let coordinates = point.xy().map_or([zero, one, zero], |(x, y)| [x, y, one]);
    json!(coordinates.map(|coordinate| match &decimals(&coordinate)[..] {
        [only] => json!(only),
        parts => json!(parts),
    }))
}

/// Indented as snarkjs does it.
pub(super) fn pretty(value: &impl Serialize) -> String {
    let (mut text, format) = (Vec::new(), serde_json::ser::PrettyFormatter::with_indent(b" "));
    value
        .serialize(&mut serde_json::Serializer::with_formatter(&mut text, format))
        .expect("plain data");
    String::from_utf8(text).expect("JSON is UTF-8")
}
