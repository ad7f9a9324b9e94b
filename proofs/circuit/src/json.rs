//! A witness in JSON. The parser's own errors repeat what they meet, so only their place is shown.

use std::collections::BTreeMap;

use proofmill_core::text::decode;
use proofmill_core::{Code, Error, Result, Witness};
use serde_json::value::RawValue;
use zeroize::Zeroizing;

/// Twice what the widest circuit's inputs take in hex.
const MAX_BYTES: usize = 8 << 20;

/// A fault in the witness.
pub fn invalid(message: impl Into<String>) -> Error {
    Error::invalid("witness", message)
}

/// The text of a witness that should be JSON.
pub fn text(witness: &Witness) -> Result<Zeroizing<String>> {
    let bytes = witness.expose();
    if bytes.len() > MAX_BYTES {
        let message = format!("an input of {} bytes passes the limit of {MAX_BYTES}", bytes.len());
        return Err(Error::new(Code::LimitExceeded, message).in_field("witness"));
    }
    Ok(decode(bytes))
}

/// The values of an object that has exactly these fields.
pub fn fields<'a>(text: &'a str, names: &[&str]) -> Result<Vec<&'a RawValue>> {
    fields_with(text, names, []).map(|(values, [])| values)
}

/// The values of an object that has the fields `names`, and may have the `optional` ones.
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

/// The items of a list.
pub fn list<'a>(value: &'a RawValue, what: &str) -> Result<Vec<&'a RawValue>> {
    serde_json::from_str(value.get()).map_err(|_| invalid(format!("{what} must be a list")))
}

/// The text of a string.
pub fn string(value: &RawValue) -> Option<Zeroizing<String>> {
    serde_json::from_str(value.get()).ok().map(Zeroizing::new)
}

/// The same, or a bare number's own digits, so that it stays exact.
pub fn digits(value: &RawValue) -> Zeroizing<String> {
    string(value).unwrap_or_else(|| value.get().to_owned().into())
}
