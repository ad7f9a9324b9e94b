//! A program with its tapes: as a user gives it, and as a job keeps it.

use proofmill_circuit::json::{self, invalid};
use proofmill_core::{Code, Error, Reader, Result, Witness};
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::tinyram::assembler::assemble;
use crate::tinyram::{Input, MAX_PUBLIC_WORDS, Words};

const MIN_SECRET_WORDS: usize = 4096;

/// Reads a user's JSON. Returns the input, and the step bound if the JSON names one.
pub(super) fn parse(witness: &Witness, words: Words) -> Result<(Input, Option<u32>)> {
    let whole = json::text(witness)?;
    let (program, [public, secret, step_bound]) =
        json::fields_with(&whole, &["program"], ["public", "secret", "step-bound"])?;
    let text = json::string(program[0]).ok_or_else(|| invalid("\"program\" must be a string"))?;
    let input = Input {
        program: assemble(&text, words).map_err(invalid)?,
        public: public.map(|list| public_tape(list, words)).transpose()?.unwrap_or_default(),
        secret: secret
            .map(|list| tape(list, "the secret tape", words))
            .transpose()?
            .unwrap_or_default(),
    };
    let bound = |value| {
        let bound = json::digits(value).parse().ok().filter(|bound| *bound > 0);
        bound.ok_or_else(|| invalid("\"step-bound\" must be a whole number from 1 to 4294967295"))
    };
    Ok((input, step_bound.map(bound).transpose()?))
}

pub(super) fn public_tape(list: &RawValue, words: Words) -> Result<Zeroizing<Vec<u32>>> {
    let tape = tape(list, "the public tape", words)?;
    if tape.len() > MAX_PUBLIC_WORDS {
        let message =
            format!("the public tape has {} words; the limit is {MAX_PUBLIC_WORDS}", tape.len());
        return Err(Error::new(Code::LimitExceeded, message).in_field("witness"));
    }
    Ok(tape)
}

fn tape(list: &RawValue, what: &str, words: Words) -> Result<Zeroizing<Vec<u32>>> {
    let items = json::list(list, what)?;
    let mut tape = Zeroizing::new(Vec::with_capacity(items.len()));
    for (index, item) in items.into_iter().enumerate() {
        tape.push(word(&json::digits(item), words).ok_or_else(|| {
            invalid(format!(
                "item {index} of {what} is not a whole number that fits {} bits",
                words.bits()
            ))
        })?);
    }
    Ok(tape)
}

/// Reads a word, which may be unsigned, or negative in two's complement.
pub(super) fn word(digits: &str, words: Words) -> Option<u32> {
    let range = -(1i64 << (words.bits() - 1))..1 << words.bits();
    digits
        .parse()
        .ok()
        .filter(|number| range.contains(number))
        .map(|number| words.wrap(number as u64))
}

/// Packs an input for a job. To hide its length, the secret tape is padded to a power of two, and to at
/// least [`MIN_SECRET_WORDS`].
pub(super) fn encode(Input { program, public, secret }: &Input) -> Witness {
    let padded = secret.len().next_power_of_two().max(MIN_SECRET_WORDS);
    let length = 12 + 8 * program.len() + 4 * (public.len() + padded);
    let mut bytes = Zeroizing::new(Vec::with_capacity(length));
    bytes.extend((8 * program.len() as u32).to_le_bytes());
    bytes.extend(program.iter().flat_map(|double_word| double_word.to_le_bytes()));
    for tape in [public, secret] {
        bytes.extend((4 * tape.len() as u32).to_le_bytes());
        bytes.extend(tape.iter().flat_map(|word| word.to_le_bytes()));
    }
    bytes.resize(length, 0);
    Witness::new(bytes)
}

pub(super) fn decode(witness: &Witness) -> Result<Input> {
    fn numbers<const N: usize, T>(reader: &mut Reader, read: fn([u8; N]) -> T) -> Result<Vec<T>> {
        let damaged = |_| Error::new(Code::Internal, "the job's program is damaged");
        Ok(reader
            .sized("a list")
            .map_err(damaged)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(read)
            .collect())
    }
    let reader = &mut Reader::new(witness.expose());
    Ok(Input {
        program: numbers(reader, u64::from_le_bytes)?.into(),
        public: numbers(reader, u32::from_le_bytes)?.into(),
        secret: numbers(reader, u32::from_le_bytes)?.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_input_shows_only_the_size_class_of_its_secret() {
        let stored = |words: usize| {
            let input = Input { secret: vec![7; words].into(), ..Input::default() };
            let witness = encode(&input);
            assert_eq!(decode(&witness).unwrap().secret, input.secret);
            witness.expose().len()
        };
        assert_eq!([0, 1, 4096, 4097, 8192].map(stored), [16_396, 16_396, 16_396, 32_780, 32_780]);
    }
}
