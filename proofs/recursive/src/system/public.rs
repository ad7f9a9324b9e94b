//! A statement's four public values: the program's hash, the public tape's hash, the step bound and the answer.

use ark_ff::{AdditiveGroup, PrimeField};
use proofmill_core::text::quoted;
use proofmill_core::{Code, Error, Result, Statement};

use super::input;
use crate::Field;
use crate::tinyram::assembler::assemble;
use crate::tinyram::run::{program_hash, tape_hash};
use crate::tinyram::{RunStatement, Words};

/// The digits of the largest element.
const MAX_DIGITS: usize = 90;

/// Spells the public values canonically.
pub(super) fn spell(claim: &RunStatement) -> Vec<String> {
    let RunStatement { program, tape, step_bound, answer, .. } = claim;
    vec![program.to_string(), tape.to_string(), step_bound.to_string(), answer.to_string()]
}

/// Reads the public values as a verifier gives them. The program's text may stand in for its hash, and a
/// JSON list for the tape's hash. The result has no context.
pub(super) fn read(given: &[String], words: Words) -> Result<RunStatement> {
    let [program, tape, step_bound, answer] = given else {
        let message = format!(
            "tinyram takes 4 public values, not {}: the program, the public tape, the step bound and the answer",
            given.len()
        );
        return Err(Error::invalid("public_values", message));
    };
    let invalid = |message| Error::invalid("public_values", message);
    let program = match hash(program, "the program's hash") {
        Some(hash) => hash?,
        None => program_hash(words, &assemble(program, words).map_err(invalid)?),
    };
    let tape = match hash(tape, "the public tape's hash") {
        Some(hash) => hash?,
        None => {
            let list = serde_json::from_str(tape).map_err(|_| {
                invalid("the public tape must be a hash, or a JSON list of numbers".into())
            })?;
            tape_hash(
                words,
                &input::public_tape(list, words).map_err(|why| why.in_field("public_values"))?,
            )
        }
    };
    let not_a = |what: &str, text: &str, bits: usize| {
        invalid(format!("{what} is not a whole number that fits {bits} bits: {}", quoted(text)))
    };
    Ok(RunStatement {
        program,
        tape,
        step_bound: step_bound
            .trim()
            .parse()
            .map_err(|_| not_a("the step bound", step_bound, 32))?,
        answer: input::word(answer.trim(), words)
            .ok_or_else(|| not_a("the answer", answer, words.bits()))?,
        context: Field::ZERO,
    })
}

/// Reads a statement's public values, and adds the hash of its context.
pub(super) fn with_context(statement: &Statement, words: Words) -> Result<RunStatement> {
    let context = blake3::derive_key("proofmill v1 tinyram context", &statement.context);
    Ok(RunStatement {
        context: Field::from_le_bytes_mod_order(&context),
        ..read(&statement.public, words)?
    })
}

/// Reads a hash in decimal. `None` if the text is not a number.
fn hash(text: &str, what: &str) -> Option<Result<Field>> {
    let text = text.trim();
    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| {
        let number =
            Some(text).filter(|text| text.len() <= MAX_DIGITS).and_then(|text| text.parse().ok());
        number
            .and_then(Field::from_bigint)
            .ok_or_else(|| mismatch(format!("{what} is not below the modulus")))
    })
}

fn mismatch(message: String) -> Error {
    Error::new(Code::StatementMismatch, message).in_field("public_values")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_values_that_no_proof_has() {
        let code = |given: &[&str]| {
            let given: Vec<_> = given.iter().map(|&value| value.into()).collect();
            read(&given, Words::Short).err().map(|error| error.code)
        };
        let (most, modulus) = ((-Field::from(1)).to_string(), Field::MODULUS.to_string());
        assert_eq!(code(&[&most, &most, "4294967295", "65535"]), None);
        for given in [[&modulus, "1", "1", "1"], ["1", &modulus, "1", "1"]] {
            assert_eq!(code(&given), Some(Code::StatementMismatch));
        }
        assert_eq!([code(&["1"; 3]), code(&["1"; 5])], [Some(Code::InvalidField); 2]);
        for given in [
            ["1", "1", "4294967296", "1"],
            ["1", "1", "1", "65536"],
            ["1", "[", "1", "1"],
            ["", "1", "1", "1"],
        ] {
            assert_eq!(code(&given), Some(Code::InvalidField));
        }
    }
}
