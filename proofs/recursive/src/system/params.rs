use proofmill_core::text::quoted;
use proofmill_core::{Error, Params, Result};

use crate::tinyram::{Size, Words};

const WORD_BITS: &str = "word-bits";
const INSTRUCTIONS: &str = "instructions-per-step";
const MAX_INSTRUCTIONS: usize = 1024;

pub(super) const DEFAULT: Size = Size { words: Words::Short, instructions: 128 };

/// Reads the parameters. An omitted one keeps its value from `size`.
pub(super) fn read(given: &Params, mut size: Size) -> Result<Size> {
    for (key, value) in given {
        let bad = |wanted: String| {
            Error::invalid("params", format!("{key} must be {wanted}, not {}", quoted(value)))
        };
        match (&key[..], value.trim().parse()) {
            (WORD_BITS, Ok(16)) => size.words = Words::Short,
            (WORD_BITS, Ok(32)) => size.words = Words::Long,
            (WORD_BITS, _) => return Err(bad("16 or 32".into())),
            (INSTRUCTIONS, Ok(count @ 1..=MAX_INSTRUCTIONS)) => size.instructions = count,
            (INSTRUCTIONS, _) => return Err(bad(format!("from 1 to {MAX_INSTRUCTIONS}"))),
            _ => {
                let key = quoted(key);
                let message = format!(
                    "tinyram has no parameter {key}; it has {WORD_BITS} and {INSTRUCTIONS}"
                );
                return Err(Error::invalid("params", message));
            }
        }
    }
    Ok(size)
}

pub(super) fn spell(size: Size) -> Params {
    let values = [(WORD_BITS, size.words.bits()), (INSTRUCTIONS, size.instructions)];
    values.into_iter().map(|(key, value)| (key.into(), value.to_string())).collect()
}

/// Parses what [`Size::name`] writes.
pub(super) fn from_name(name: &str) -> Option<Size> {
    let given = [WORD_BITS, INSTRUCTIONS].into_iter().zip(name.split(' ').skip(1));
    let given = given.map(|(key, value)| (key.into(), value.into())).collect();
    read(&given, DEFAULT).ok().filter(|size| size.name() == name)
}
