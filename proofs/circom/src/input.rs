//! `input.json`, by snarkjs's conventions. No error shows a value.

use std::collections::HashSet;
use std::fmt;

use ark_ff::BigInteger;
use proofmill_core::text::{decode, quoted, size};
use proofmill_core::{Code, Error, Reader, Result, Witness};
use proofmill_snark::ScalarField;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::curve::VALUE_BYTES;
use crate::{bad_witness, json};

const MAX_DEPTH: usize = 64;
const MAX_NAME_BYTES: usize = 1024;
/// An input may have this many bytes, and [`BYTES_PER_VALUE`] more for each value that it must hold.
const SPARE_BYTES: usize = 8 << 20;
const BYTES_PER_VALUE: usize = 128;
const SPARE_VALUES: usize = 1 << 16;
/// The signals' full names may take [`SPARE_NAME_BYTES`], and this many bytes for each byte of the input.
const NAME_BYTES_PER_BYTE: usize = 8;
const SPARE_NAME_BYTES: usize = 1 << 20;
/// Tells packed signals from a `.wtns`.
const MAGIC: &[u8; 4] = b"sig1";

/// An input signal, with its values flattened, reduced and little-endian.
pub struct Signal {
    /// The signal's name. A bus's field is `bus.field`.
    pub name: String,
    pub(crate) values: Zeroizing<Vec<u8>>,
}

impl Signal {
    /// How many values the signal has.
    pub fn count(&self) -> usize {
        self.values.len() / VALUE_BYTES
    }
}

/// A circuit's input signals, sorted by name.
pub struct Signals(pub Vec<Signal>);

/// Calls `take` for each member of an object, or each item of a list, without storing any. A list's
/// items get an empty name.
struct ForEach<F> {
    take: F,
    refusal: Option<Error>,
}

impl<'de, F: FnMut(String, &'de RawValue) -> Result<()>> Visitor<'de> for &mut ForEach<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let (None, Some((name, value))) = (&self.refusal, map.next_entry()?) {
            self.refusal = (self.take)(name, value).err();
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let (None, Some(value)) = (&self.refusal, list.next_element()?) {
            self.refusal = (self.take)(String::new(), value).err();
        }
        Ok(())
    }
}

fn malformed(text: &str, why: &serde_json::Error) -> Error {
    let complaint = json::describe_error(text, why);
    bad_witness(format!("the input is not a .wtns file or a JSON object: {complaint}"))
}

fn each<'a>(
    value: &'a RawValue,
    take: impl FnMut(String, &'a RawValue) -> Result<()>,
) -> Result<()> {
    let mut each = ForEach { take, refusal: None };
    let read = value.deserialize_any(&mut each);
    each.refusal.map_or(read.map_err(|why| malformed(value.get(), &why)), Err)
}

fn descend(depth: usize) -> Result<usize> {
    let message = || format!("the input is nested more than {MAX_DEPTH} deep");
    (depth < MAX_DEPTH)
        .then_some(depth + 1)
        .ok_or_else(|| Error::new(Code::LimitExceeded, message()).in_field("witness"))
}

/// Each signal's name and its values' text. A bus becomes its fields: `bus.field`, `buses[0].field`.
struct Flattened<'a> {
    signals: Vec<(String, Vec<&'a str>)>,
    /// How many more signals and values to read. There is some slack, so that an error can give the count.
    room: usize,
    room_for_names: usize,
}

impl<'a> Flattened<'a> {
    fn spend(&mut self, name: &str) -> Result<()> {
        let full = || {
            bad_witness(format!(
                "the input has far more values than the circuit takes, at signal {}",
                quoted(name)
            ))
        };
        self.room = self.room.checked_sub(1).ok_or_else(full)?;
        Ok(())
    }

    fn add(&mut self, name: String, value: &'a RawValue, depth: usize) -> Result<()> {
        if name.len() > MAX_NAME_BYTES || name.matches(['.', '[']).count() > 2 * MAX_DEPTH {
            return Err(bad_witness(format!("the circuit has no input signal {}", quoted(&name))));
        }
        self.room_for_names = self.room_for_names.checked_sub(name.len()).ok_or_else(|| {
            let message = format!(
                "the signals' full names are far longer than the input, at signal {}; \
                 give each bus as one flat list of values",
                quoted(&name)
            );
            Error::new(Code::LimitExceeded, message).in_field("witness")
        })?;
        let text = value.get();
        if text.starts_with('{') {
            return each(value, |field, value| {
                self.add(format!("{name}.{field}"), value, descend(depth)?)
            });
        }
        if text.trim_start_matches(|c: char| c == '[' || c.is_whitespace()).starts_with('{') {
            let mut names = (0usize..).map(|at| format!("{name}[{at}]"));
            return each(value, |_, value| {
                self.add(names.next().unwrap_or_default(), value, descend(depth)?)
            });
        }
        let mut values = Vec::new();
        self.spend(&name)?;
        self.flatten(&name, value, depth, &mut values)?;
        self.signals.push((name, values));
        Ok(())
    }

    fn flatten(
        &mut self,
        name: &str,
        value: &'a RawValue,
        depth: usize,
        values: &mut Vec<&'a str>,
    ) -> Result<()> {
        if value.get().starts_with('[') {
            return each(value, |_, item| self.flatten(name, item, descend(depth)?, values));
        }
        values.push(value.get());
        self.spend(name)
    }
}

fn digits<F: ScalarField>(digits: impl Iterator<Item = char>, radix: u32) -> Option<F> {
    let (mut sum, mut piece, mut scale, mut any) = (F::ZERO, 0u64, 1u64, false);
    for digit in digits {
        if scale > u64::MAX / u64::from(radix) {
            (sum, piece, scale) = (sum * F::from(scale) + F::from(piece), 0, 1);
        }
        piece = piece * u64::from(radix) + u64::from(digit.to_digit(radix)?);
        (scale, any) = (scale * u64::from(radix), true);
    }
    any.then(|| sum * F::from(scale) + F::from(piece))
}

fn signed<F: ScalarField>(text: &str, magnitude: impl Fn(&str) -> Option<F>) -> Option<F> {
    match text.strip_prefix('-') {
        Some(rest) => magnitude(rest).map(|value| -value),
        None => magnitude(text.strip_prefix('+').unwrap_or(text)),
    }
}

fn in_a_string<F: ScalarField>(text: &str) -> Option<F> {
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => digits(text[2..].chars(), 16),
        [b'0', b'o' | b'O', ..] => digits(text[2..].chars(), 8),
        [b'0', b'b' | b'B', ..] => digits(text[2..].chars(), 2),
        _ => digits(text.chars(), 10),
    }
}

/// A JSON number, if it is whole: `1.5e1` is, and `1.5` is not.
fn bare<F: ScalarField>(text: &str) -> Option<F> {
    let (leading, zeros) = json::whole_number(text)?;
    let value: F = digits(leading, 10)?;
    Some(if zeros > 0 { value * F::from(10u64).pow([zeros]) } else { value })
}

/// Reads one JSON value as snarkjs does, reduced by the modulus. `None` if it is not a whole number.
pub fn number<F: ScalarField>(text: &str) -> Option<F> {
    match text.as_bytes().first()? {
        b't' => Some(F::ONE),
        b'f' => Some(F::ZERO),
        b'"' => {
            signed(Zeroizing::new(serde_json::from_str::<String>(text).ok()?).trim(), in_a_string)
        }
        b'-' | b'0'..=b'9' => signed(text, bare),
        _ => None,
    }
}

impl Signals {
    /// Reads an `input.json`. `expected` is the most values that the circuit takes, which bounds the input's size.
    pub fn parse<F: ScalarField>(file: &[u8], expected: usize) -> Result<Self> {
        let limit = SPARE_BYTES + BYTES_PER_VALUE * expected;
        if file.len() > limit {
            let (found, limit) = (size(file.len() as u64), size(limit as u64));
            let message = format!("an input of {found} exceeds this circuit's limit of {limit}");
            return Err(Error::new(Code::LimitExceeded, message).in_field("witness"));
        }
        let text = decode(file);
        let input: &RawValue = serde_json::from_str(&text).map_err(|why| malformed(&text, &why))?;
        if !input.get().starts_with('{') {
            return Err(bad_witness("the input is not a .wtns file or a JSON object"));
        }
        let mut flat = Flattened {
            signals: Vec::new(),
            room: 2 * expected + SPARE_VALUES,
            room_for_names: SPARE_NAME_BYTES + NAME_BYTES_PER_BYTE * file.len(),
        };
        each(input, |name, value| flat.add(name, value, 1))?;
        flat.signals.sort_by(|a, b| a.0.cmp(&b.0));

        // A wasm does not notice a field that is given both alone and within its bus.
        let mut seen = HashSet::new();
        for (name, _) in &flat.signals {
            let mut buses = name.match_indices(['.', '[']).map(|(end, _)| &name[..end]);
            if buses.any(|bus| seen.contains(bus)) || !seen.insert(&name[..]) {
                return Err(bad_witness(format!("signal {} is given twice", quoted(name))));
            }
        }
        let signal = |(name, texts): (String, Vec<&str>)| {
            let mut values = Zeroizing::new(Vec::with_capacity(texts.len() * VALUE_BYTES));
            for (at, text) in texts.into_iter().enumerate() {
                let bad = || {
                    bad_witness(format!(
                        "value {at} of signal {} is not a whole number",
                        quoted(&name)
                    ))
                };
                let value = number::<F>(text).ok_or_else(bad)?.into_bigint();
                values.extend_from_slice(&Zeroizing::new(value.to_bytes_le()));
            }
            Ok(Signal { name, values })
        };
        flat.signals.into_iter().map(signal).collect::<Result<_>>().map(Self)
    }

    /// Packs the signals for a queued job to store. The length does not depend on the values.
    pub fn pack(&self) -> Witness {
        let parts = || self.0.iter().flat_map(|signal| [signal.name.as_bytes(), &signal.values]);
        let mut bytes =
            Vec::with_capacity(MAGIC.len() + parts().map(|part| 4 + part.len()).sum::<usize>());
        bytes.extend(MAGIC);
        for part in parts() {
            bytes.extend(u32::try_from(part.len()).unwrap_or(u32::MAX).to_le_bytes());
            bytes.extend(part);
        }
        Witness::new(bytes)
    }

    /// Reads what [`pack`](Self::pack) wrote.
    pub fn unpack(packed: &[u8]) -> Result<Self> {
        let unpack = || {
            let (mut reader, mut signals) = (Reader::new(packed.strip_prefix(MAGIC)?), Vec::new());
            while !reader.rest().is_empty() {
                let name = String::from_utf8_lossy(reader.sized("a name").ok()?).into();
                signals.push(Signal { name, values: reader.sized("values").ok()?.to_vec().into() });
            }
            Some(Self(signals))
        };
        unpack().ok_or_else(|| Error::new(Code::Internal, "the stored signals are damaged"))
    }
}
