//! Numbers and points in snarkjs's JSON. A number is exact, and below its modulus.

use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_ff::{AdditiveGroup, Field, PrimeField};
use num_bigint::BigUint;
use proofmill_core::text::quoted;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::error::Category;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// Longer than any number below a modulus, without leading zeros.
const MAX_DIGITS: usize = 120;
/// No point is written in more bytes, so a longer list is refused without being split.
const MAX_POINT_BYTES: usize = 1 << 16;

/// Says why `text` did not parse. The parser's words for a syntax error are fixed, but its words for a value
/// of the wrong type repeat that value, which may be a secret.
pub(crate) fn describe_error(text: &str, why: &serde_json::Error) -> String {
    let place = format!("line {}, column {}", why.line(), why.column());
    match why.classify() {
        _ if text.trim().is_empty() => "the file is empty".into(),
        Category::Eof if text.trim_start().starts_with(['{', '[']) => {
            format!("the file ends at {place}, with a bracket or a quote still open")
        }
        Category::Syntax => why.to_string(),
        _ => format!("see {place}"),
    }
}

/// Reads an object whose fields are all raw values. An error is the rest of a sentence about the file.
pub(crate) fn object<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // serde would take a list for the fields in their order.
    if text.trim_start().starts_with('[') {
        return Err("is a JSON list, and should be an object".into());
    }
    serde_json::from_str(text).map_err(|why| {
        let is_repeated = why.is_data() && text.trim_start().starts_with('{');
        let fault = if is_repeated { "has a field twice" } else { "is not a JSON object" };
        format!("{fault}: {}", describe_error(text, &why))
    })
}

/// A JSON number without its sign, as decimal digits and a count of zeros to follow them. `1.5e2` is
/// `015` and one zero. `None` if the number is not whole.
pub(crate) fn whole_number(text: &str) -> Option<(impl Iterator<Item = char>, u64)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let shift = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
    let all = whole.chars().chain(fraction.chars());
    let kept = (whole.len() + fraction.len()).saturating_sub(shift.min(0).unsigned_abs() as usize);
    let is_whole = all.clone().skip(kept).all(|digit| digit == '0');
    is_whole.then(|| ("0".chars().chain(all.take(kept)), shift.max(0) as u64))
}

/// Reads decimal, or hex after `0x`. A very long number is cut short, but still exceeds every modulus.
pub(crate) fn natural(text: &str) -> Option<BigUint> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return None;
    }
    let digits = digits.trim_start_matches('0');
    Some(
        BigUint::parse_bytes(&digits.as_bytes()[..digits.len().min(MAX_DIGITS)], radix)
            .unwrap_or_default(),
    )
}

pub(crate) fn element<F: PrimeField>(number: BigUint) -> Option<F> {
    F::from_bigint(number.try_into().ok()?)
}

/// A JSON string's contents, or the raw text of any other value.
pub(crate) fn text_of(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().into())
}

/// A number's text for [`natural`]. A bare number may be written `33.0` or `3.3e1`.
pub(crate) fn number_text(value: &RawValue) -> String {
    let bare = Some(value.get()).filter(|text| text.starts_with(|c: char| c.is_ascii_digit()));
    match bare.and_then(whole_number) {
        Some((digits, zeros)) => {
            digits.chain(std::iter::repeat_n('0', zeros.min(MAX_DIGITS as u64) as usize)).collect()
        }
        None => text_of(value),
    }
}

fn list(value: &RawValue) -> Option<Vec<&RawValue>> {
    let text = Some(value.get()).filter(|text| text.len() <= MAX_POINT_BYTES)?;
    serde_json::from_str(text).ok()
}

fn coordinate<F: Field>(value: &RawValue) -> Option<F> {
    let parts = match F::extension_degree() {
        1 => vec![value],
        degree => list(value).filter(|parts| parts.len() as u64 == degree)?,
    };
    let parts: Option<Vec<_>> =
        parts.into_iter().map(|part| element(natural(&number_text(part))?)).collect();
    F::from_base_prime_field_elems(parts?)
}

/// Reads a point, which must be on the curve. snarkjs writes `[x, y, 1]`, and `[0, 1, 0]` at infinity. It also reads
/// `[x, y]`, and any `[x, y, z]` as the Jacobian coordinates of `(x / z², y / z³)`.
pub(crate) fn point<G: SWCurveConfig>(
    name: &str,
    value: Option<&RawValue>,
) -> Result<Affine<G>, String> {
    let value = value.ok_or_else(|| format!("lacks {name}, which snarkjs's layout has"))?;
    let coordinates: Option<Vec<G::BaseField>> =
        list(value).and_then(|items| items.into_iter().map(coordinate).collect());
    let (x, y) = match coordinates.as_deref() {
        Some(&[x, y]) => (x, y),
        Some(&[x, y, z]) if z == G::BaseField::ONE => (x, y),
        Some(&[x, y, z]) => match z.inverse() {
            Some(inverse) => (x * inverse.square(), y * inverse.square() * inverse),
            None => return Ok(Affine::zero()),
        },
        _ => {
            return Err(format!(
                "has a point {name} that is not two or three coordinates, each below the modulus"
            ));
        }
    };
    // For snarkjs, (0, 0) is the point at infinity too.
    if x == G::BaseField::ZERO && y == G::BaseField::ZERO {
        return Ok(Affine::zero());
    }
    Some(Affine::new_unchecked(x, y))
        .filter(Affine::is_on_curve)
        .ok_or_else(|| format!("has a point {name} that is not on the curve"))
}

/// The name of another protocol than Groth16, if a file's `protocol` field gives one.
pub(crate) fn other_protocol(field: Option<&RawValue>) -> Option<String> {
    let name = text_of(field?);
    match &name.to_ascii_lowercase()[..] {
        "groth16" | "groth" => None,
        "plonk" | "fflonk" => Some(name.to_ascii_uppercase()),
        _ => Some(quoted(&name)),
    }
}

/// Writes a field element's coefficients in decimal.
pub fn decimals<F: Field>(element: &F) -> Vec<String> {
    element.to_base_prime_field_elements().map(|part| part.into_bigint().to_string()).collect()
}

/// Writes a point as snarkjs does.
pub fn point_json<G: SWCurveConfig>(point: &Affine<G>) -> Value {
    let (zero, one) = (G::BaseField::ZERO, G::BaseField::ONE);
    let coordinates = point.xy().map_or([zero, one, zero], |(x, y)| [x, y, one]);
    json!(coordinates.map(|coordinate| match &decimals(&coordinate)[..] {
        [only] => json!(only),
        parts => json!(parts),
    }))
}

/// Writes JSON, indented as snarkjs indents it.
pub(crate) fn pretty(value: &impl Serialize) -> String {
    let (mut text, format) = (Vec::new(), serde_json::ser::PrettyFormatter::with_indent(b" "));
    value
        .serialize(&mut serde_json::Serializer::with_formatter(&mut text, format))
        .expect("plain data");
    String::from_utf8(text).expect("JSON is UTF-8")
}
