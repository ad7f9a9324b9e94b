//! A circom circuit's public values, which are a list of numbers.

use ark_ff::PrimeField;
use proofmill_core::text::quoted;
use proofmill_core::{Code, Error, Result};

use crate::json;

/// This many values always fit in a statement.
const MAX_PUBLIC_VALUES: usize = 12_000;

/// Reads the values for a key that takes `count` of them.
///
/// A wrong count, or a number that is not below the modulus, is a verdict: no proof has such values.
/// Text that is not a number is the caller's mistake.
pub fn parse<F: PrimeField>(given: &[String], count: usize) -> Result<Vec<F>> {
    check_count(given.len(), count)?;
    let value = |(index, text): (usize, &String)| {
        let not_a_number =
            || format!("public value {index} is not a whole number: {}", quoted(text));
        let number =
            json::natural(text).ok_or_else(|| Error::invalid("public_values", not_a_number()))?;
        json::element(number)
            .ok_or_else(|| mismatch(format!("public value {index} is not below the modulus")))
    };
    given.iter().enumerate().map(value).collect()
}

/// Checks the values as [`parse`] does, and spells them canonically, in decimal.
pub fn spell<F: PrimeField>(given: &[String], count: usize) -> Result<Vec<String>> {
    Ok(parse::<F>(given, count)?.iter().map(|value| value.into_bigint().to_string()).collect())
}

pub(crate) fn check_count(found: usize, wanted: usize) -> Result<()> {
    if found != wanted {
        return Err(mismatch(format!("the key takes {wanted} public values, not {found}")));
    }
    Ok(())
}

/// Refuses a circuit with more public values than a statement can hold.
pub fn check_limit(count: usize) -> Result<()> {
    if count > MAX_PUBLIC_VALUES {
        let message = format!("{count} public values exceed the limit of {MAX_PUBLIC_VALUES}");
        return Err(Error::new(Code::LimitExceeded, message).in_field("circuit"));
    }
    Ok(())
}

fn mismatch(message: String) -> Error {
    Error::new(Code::StatementMismatch, message).in_field("public_values")
}
