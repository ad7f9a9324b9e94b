//! Public values as text. A statement lists them in the order of the file, with arrays flattened.

use std::collections::HashMap;

use proofmill_circuit::ring::{Bit, Ring, pack};
use proofmill_core::text::quoted;
use proofmill_core::{Error, Params, Result};

use crate::compile::NamedPort;
use crate::input::push_text;
use crate::types::Type;

/// The parameter that names the public values, such as `cutoff,path[3]`. Here `path` has three values.
pub const NAMES_PARAM: &str = "public-names";

/// The most names that an error lists.
const MAX_LISTED_NAMES: usize = 8;

pub(crate) fn ports(ports: &[NamedPort]) -> impl Iterator<Item = &NamedPort> {
    ports.iter().filter(|port| port.is_public())
}

/// How many entries of the statement's list a port has.
fn entries(port: &NamedPort) -> usize {
    port.ty.bits() / port.ty.innermost().bits()
}

pub(crate) fn names_param(all: &[NamedPort]) -> String {
    let name = |port: &NamedPort| match port.ty {
        Type::Array(..) => format!("{}[{}]", port.name, entries(port)),
        _ => port.name.clone(),
    };
    ports(all).map(name).collect::<Vec<_>>().join(",")
}

/// Reads [`NAMES_PARAM`] from an untrusted statement. Returns each name with the number of its values, which is
/// `None` for a value that is not an array. There is no result unless the names fit the `count` values.
pub fn public_names(params: &Params, count: usize) -> Option<Vec<(&str, Option<usize>)>> {
    let read = |entry| match str::split_once(entry, '[') {
        Some((name, rest)) => {
            Some((name, Some(rest.strip_suffix(']')?.parse::<u32>().ok()? as usize)))
        }
        None => Some((entry, None)),
    };
    let names: Option<Vec<_>> =
        params.get(NAMES_PARAM).and_then(|list| list.split_terminator(',').map(read).collect());
    let fit = |names: &Vec<(&str, Option<usize>)>| {
        names.iter().all(|(name, _)| name.len() <= crate::lexer::MAX_NAME_BYTES)
            && names.iter().map(|(_, values)| values.unwrap_or(1) as u64).sum::<u64>()
                == count as u64
    };
    names.filter(fit)
}

/// Returns one name for each of `count` public values, such as `path[2]` for an array's item. `None` if the values
/// have no names.
pub fn name_of_each_value(params: &Params, count: usize) -> Option<Vec<String>> {
    let each = |(name, items): (&str, Option<usize>)| match items {
        Some(count) => (0..count).map(|index| format!("{name}[{index}]")).collect(),
        None => vec![name.to_owned()],
    };
    Some(public_names(params, count)?.into_iter().flat_map(each).collect())
}

fn invalid(message: String) -> Error {
    Error::invalid("public_values", message)
}

/// Reads `NAME=VALUE` in any order, or bare values in the file's order. Returns the bits of each public port.
pub(crate) fn read(all: &[NamedPort], given: &[String]) -> Result<Vec<Vec<Bit>>> {
    let known = || {
        let form = |port: &NamedPort| match port.ty {
            Type::Array(..) => format!("{}=V1,V2,…", port.name),
            _ => format!("{}=V", port.name),
        };
        let mut forms: Vec<_> = ports(all).take(MAX_LISTED_NAMES).map(form).collect();
        forms.extend(ports(all).nth(MAX_LISTED_NAMES).map(|_| "and more".into()));
        if forms.is_empty() { "none".into() } else { forms.join(" ") }
    };
    let named: Option<Vec<_>> = given.iter().map(|value| value.split_once('=')).collect();
    let texts: Vec<Vec<&str>> = match named.filter(|named| !named.is_empty()) {
        Some(named) => {
            let mut values: HashMap<_, _> = ports(all).map(|port| (&port.name[..], None)).collect();
            for (name, value) in named.into_iter().map(|(name, value)| (name.trim(), value)) {
                let unknown = || {
                    invalid(format!(
                        "there is no public value {}; the file has {}",
                        quoted(name),
                        known()
                    ))
                };
                if values.get_mut(name).ok_or_else(unknown)?.replace(value).is_some() {
                    return Err(invalid(format!("the public value {name} is given twice")));
                }
            }
            let lacking =
                |port: &NamedPort| invalid(format!("the public value {} is missing", port.name));
            let value = |port: &NamedPort| {
                Ok(values[&port.name[..]].ok_or_else(|| lacking(port))?.split(',').collect())
            };
            ports(all).map(value).collect::<Result<_>>()?
        }
        None if given.iter().any(|value| value.contains('=')) => {
            return Err(invalid("give every public value as NAME=VALUE, or none".into()));
        }
        None => {
            let mut values = given.iter().flat_map(|value| value.split(','));
            let (wanted, found) = (ports(all).map(entries).sum::<usize>(), values.clone().count());
            if found != wanted {
                return Err(invalid(format!(
                    "the file has {wanted} public values ({}); got {found}",
                    known()
                )));
            }
            ports(all).map(|port| values.by_ref().take(entries(port)).collect()).collect()
        }
    };
    ports(all).zip(texts).map(|(port, texts)| read_port(port, &texts)).collect()
}

fn read_port(port: &NamedPort, texts: &[&str]) -> Result<Vec<Bit>> {
    let about = |why| invalid(format!("the public value {} {why}", port.name));
    if texts.len() != entries(port) {
        return Err(about(format!("is a {}, but got {} values", port.ty, texts.len())));
    }
    let mut bits = Vec::new();
    texts
        .iter()
        .try_for_each(|text| push_text(&mut bits, port.ty.innermost(), text))
        .map_err(about)?;
    Ok(bits)
}

/// Spells the bits of each public port as a statement does.
pub(crate) fn write(all: &[NamedPort], values: &[Vec<Bit>]) -> Vec<String> {
    let spell = |ty: &Type, bits: &[Bit]| match ty {
        Type::Bool => (bits[0] == Bit::from(true)).to_string(),
        Type::Number(_) => {
            bits.iter().rfold(0, |number, bit| number << 1 | bit.to_bits()).to_string()
        }
        _ => hex::encode(pack(bits)),
    };
    let types = ports(all).map(|port| port.ty.innermost());
    types
        .zip(values)
        .flat_map(|(ty, bits)| bits.chunks(ty.bits()).map(move |bits| spell(ty, bits)))
        .collect()
}
