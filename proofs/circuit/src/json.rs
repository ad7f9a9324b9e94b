//! Reads a witness written in JSON. The parser's error messages quote the input, which is secret,
//! so errors here give only the line and column.

use std::collections::BTreeMap;

use proofmill_core::text::{decode, size};
use proofmill_core::{Code, Error, Result, Witness};
use serde_json::value::RawValue;
use zeroize::Zeroizing;

/// Twice the size of the largest circuit input, written in hex.
const MAX_BYTES: usize = 8 << 20;

/// Creates the error for an invalid witness.
pub fn invalid(message: impl Into<String>) -> Error {
    Error::invalid("witness", message)
}

/// Checks the size of a JSON witness and decodes it to text.
pub fn text(witness: &Witness) -> Result<Zeroizing<String>> {
    let bytes = witness.expose();
    if bytes.len() > MAX_BYTES {
        let (found, limit) = (size(bytes.len() as u64), size(MAX_BYTES as u64));
        let message = format!("an input of {found} exceeds the limit of {limit}");
        return Err(Error::new(Code::LimitExceeded, message).in_field("witness"));
    }
    Ok(decode(bytes))
}

/// Parses an object that has exactly the fields `names`, and returns their values in that order.
pub fn fields<'a>(text: &'a str, names: &[&str]) -> Result<Vec<&'a RawValue>> {
    fields_with(text, names, []).map(|(values, [])| values)
}

/// Parses an object that must have the fields `names` and may have the `optional` fields.
pub fn fields_with<'a, const N: usize>(
    text: &'a str,
    names: &[&str],
    optional: [&str; N],
) -> Result<(Vec<&'a RawValue>, [Option<&'a RawValue>; N])> {
    let listed = |names: &[&str]| {
        names.iter().map(|name| format!("\"{name}\"")).collect::<Vec<_>>().join(" and ")
    };
    let (wanted, known) = (listed(names), listed(&[names, &optional].concat()));
    let mut object: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(|why| {
        let (line, column) = (why.line(), why.column());
        invalid(format!(
            "the input is not a JSON object with {wanted}: see line {line}, column {column}"
        ))
    })?;
    let take = |name: &&str| {
        object.remove(*name).ok_or_else(|| invalid(format!("the input lacks \"{name}\"")))
    };
    let values = names.iter().map(take).collect::<Result<_>>()?;
    let others = optional.map(|name| object.remove(name));
    if !object.is_empty() {
        return Err(invalid(format!("the input has a field other than {known}")));
    }
    Ok((values, others))
}

/// Parses a JSON list. `what` names the value in the error.
pub fn list<'a>(value: &'a RawValue, what: &str) -> Result<Vec<&'a RawValue>> {
    serde_json::from_str(value.get()).map_err(|_| invalid(format!("{what} must be a list")))
}

/// Returns the text of a JSON string, or `None` for any other value.
pub fn string(value: &RawValue) -> Option<Zeroizing<String>> {
    serde_json::from_str(value.get()).ok().map(Zeroizing::new)
}

/// Returns the text of a JSON string, or a bare number as it was written, so that no precision is
/// lost.
pub fn digits(value: &RawValue) -> Zeroizing<String> {
    string(value).unwrap_or_else(|| value.get().to_owned().into())
}
