//! Reads a prover's input, which is one JSON object. An error names a member, and never shows its value.

use std::collections::HashMap;
use std::fmt;

use proofmill_circuit::ring::Bit;
use proofmill_circuit::{PortKind, gadgets, json};
use proofmill_core::text::decode_hex;
use proofmill_core::{Result, Witness};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::error::Category;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use zeroize::Zeroizing;

use crate::compile::NamedPort;
use crate::types::Type;

pub(crate) type Bits = Zeroizing<Vec<Bit>>;

pub(crate) fn push_number(bits: &mut Vec<Bit>, number: u64, width: usize) {
    bits.extend((0..width).map(|k| Bit::from(number >> k & 1 == 1)));
}

fn push_bytes(bits: &mut Vec<Bit>, ty: &Type, bytes: &[u8]) -> Result<(), String> {
    match *ty {
        Type::Bytes(length) if bytes.len() != length => {
            return Err(format!("needs {length} bytes, got {}", bytes.len()));
        }
        // The length is a secret here.
        Type::BytesUpTo(capacity) if bytes.len() > capacity => {
            return Err(format!("is longer than {capacity} bytes"));
        }
        _ => bytes.iter().for_each(|&byte| push_number(bits, byte.into(), 8)),
    }
    if let Type::BytesUpTo(capacity) = *ty {
        (bytes.len()..capacity).for_each(|_| push_number(bits, 0, 8));
        push_number(bits, bytes.len() as u64, gadgets::width_for(capacity));
    }
    Ok(())
}

/// Reads a value that is not an array from its text. The error completes a sentence about the value.
pub(crate) fn push_text(bits: &mut Vec<Bit>, ty: &Type, text: &str) -> Result<(), String> {
    let text = text.trim();
    match *ty {
        Type::Bool => {
            bits.push(Bit::from(text.parse::<bool>().map_err(|_| "must be true or false")?))
        }
        Type::Number(width) => {
            let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
            let max = u64::MAX >> (64 - width);
            let number = u64::from_str_radix(digits, radix).ok().filter(|&number| number <= max);
            push_number(
                bits,
                number.ok_or_else(|| format!("must be a whole number from 0 to {max}"))?,
                width,
            );
        }
        _ => push_bytes(bits, ty, &decode_hex(text).map_err(|why| format!("must be hex: {why}"))?)?,
    }
    Ok(())
}

/// `path` names the value, and is left at the item that is wrong.
fn push_json(
    bits: &mut Vec<Bit>,
    ty: &Type,
    value: &RawValue,
    path: &mut String,
) -> Result<(), String> {
    let Type::Array(item, count) = ty else {
        if ty.capacity().is_none() {
            return push_text(bits, ty, &json::digits(value));
        }
        if let Some(digits) = json::string(value) {
            return push_text(bits, ty, &digits)
                .map_err(|why| why + r#"; for text, write {"text": "…"}"#);
        }
        let text = match &members(value.get()).unwrap_or_default()[..] {
            [(key, text)] if key == "text" => json::string(text),
            _ => None,
        };
        let text = text.ok_or(r#"must be a string of hex digits, or {"text": "…"}"#)?;
        if value.get().contains('\u{fffd}') {
            return Err("is not valid UTF-8; save the input as UTF-8".into());
        }
        return push_bytes(bits, ty, text.as_bytes());
    };
    let items = json::list(value, "").map_err(|_| format!("must be a list of {count} values"))?;
    if items.len() != *count {
        return Err(format!("needs {count} values, got {}", items.len()));
    }
    for (index, value) in items.into_iter().enumerate() {
        let outer = path.len();
        *path += &format!("[{index}]");
        push_json(bits, item, value, path)?;
        path.truncate(outer);
    }
    Ok(())
}

/// An object's members in order, with any repeats. A map would keep only the last of two members with one name.
fn members(text: &str) -> serde_json::Result<Vec<(String, &RawValue)>> {
    struct Members;

    impl<'a> Visitor<'a> for Members {
        type Value = Vec<(String, &'a RawValue)>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<Self::Value, M::Error> {
            std::iter::from_fn(|| object.next_entry().transpose()).collect()
        }
    }

    let mut parser = serde_json::Deserializer::from_str(text);
    let members = parser.deserialize_map(Members)?;
    parser.end().map(|()| members)
}

/// Returns the bits of each port. Only a computed value may be missing.
pub(crate) fn read(ports: &[NamedPort], witness: &Witness) -> Result<Vec<Option<Bits>>> {
    let text = json::text(witness)?;
    let members = members(&text).map_err(|why| {
        json::invalid(match why.classify() {
            _ if text.trim().is_empty() => "the input is empty".into(),
            // Only this kind of error could quote the input.
            Category::Data => "the input is not a JSON object".into(),
            _ => format!("the input is not valid JSON: {why}"),
        })
    })?;
    let places: HashMap<_, _> =
        ports.iter().enumerate().map(|(index, port)| (&port.name[..], index)).collect();
    let (mut values, mut stray) = (vec![None; ports.len()], None);
    for (position, (name, value)) in members.iter().enumerate() {
        let Some(&index) = places.get(&name[..]) else {
            stray = stray.or(Some(position + 1));
            continue;
        };
        let (ty, mut path) = (&ports[index].ty, name.clone());
        let mut bits = Zeroizing::new(Vec::with_capacity(ty.bits()));
        push_json(&mut bits, ty, value, &mut path)
            .map_err(|why| json::invalid(format!("\"{path}\" {why}")))?;
        if values[index].replace(bits).is_some() {
            return Err(json::invalid(format!("the input gives \"{name}\" twice")));
        }
    }
    if let Some((port, _)) = ports
        .iter()
        .zip(&values)
        .find(|(port, value)| port.kind != PortKind::Computed && value.is_none())
    {
        return Err(json::invalid(format!(
            "the input lacks \"{}\", which is a {}",
            port.name, port.ty
        )));
    }
    match stray {
        Some(position) => Err(json::invalid(format!(
            "member {position} of the input is not an input or a public value of the file; `proofmill circuits check` lists those"
        ))),
        None => Ok(values),
    }
}

/// Makes up an input in which every bit is zero.
pub(crate) fn all_zeros(ports: &[NamedPort]) -> Witness {
    fn zero(ty: &Type) -> Value {
        match ty {
            Type::Nothing | Type::Bool => json!(false),
            Type::Number(_) => json!(0),
            Type::Bytes(length) | Type::BytesUpTo(length) => json!("00".repeat(*length)),
            Type::Array(item, count) => json!(vec![zero(item); *count]),
        }
    }
    let inputs = ports.iter().filter(|port| port.kind != PortKind::Computed);
    Witness::new(
        inputs
            .map(|port| (&port.name[..], zero(&port.ty)))
            .collect::<Value>()
            .to_string()
            .into_bytes(),
    )
}
