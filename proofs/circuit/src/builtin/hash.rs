use std::sync::Arc;

use proofmill_core::text::{decode_hex, size};
use proofmill_core::{Code, Error, Params, Result, Witness};

use super::hidden;
use crate::constraints::Step;
use crate::definition::{number_param, only_params};
use crate::word::Circuit;
use crate::{Definition, Gates, PublicWires, Relation};

const LENGTH_PARAM: &str = "length";
const MAX_LENGTH_PARAM: &str = "max-length";
/// Keeps every size derived from a message length well within 32 bits. A service reaches its limit
/// on proof size much sooner.
pub(super) const MAX_LENGTH: usize = 1 << 24;
/// The longest message that SHA-1 and SHA-256 hash in one block.
const SAMPLE_LENGTH: usize = 55;

/// The statement "I know a message with this digest." The message has an exact length or a maximum
/// length.
#[derive(Clone, Copy)]
pub struct Hash {
    /// The circuit's name in statements.
    pub name: &'static str,
    pub(super) digest_bytes: usize,
    pub(super) digest: fn(&[u8]) -> Vec<u8>,
    pub(super) circuit: fn(usize) -> Circuit,
    pub(super) hidden_circuit: fn(usize) -> Circuit,
    pub(super) constraints: fn(usize) -> Circuit<Step>,
    pub(super) hidden_constraints: fn(usize) -> Circuit<Step>,
    pub(super) max_hidden_length: usize,
}

#[derive(Clone, Copy)]
enum Length {
    Exactly(usize),
    AtMost(usize),
}

impl Hash {
    /// Builds the circuit that hashes a message of `length` bytes.
    pub fn circuit(&self, length: usize) -> Circuit {
        (self.circuit)(length)
    }

    /// Builds the constraints for a message of `length` bytes.
    pub fn constraints(&self, length: usize) -> Circuit<Step> {
        (self.constraints)(length)
    }

    fn read_digest(&self, public: &[String]) -> Result<Vec<u8>> {
        let Self { name, digest_bytes, .. } = self;
        let invalid = |message| Error::invalid("public_values", message);
        let [digest] = public else {
            let count = public.len();
            return Err(invalid(format!("{name} has one public value, the digest; got {count}")));
        };
        let digest = decode_hex(digest).map_err(|why| invalid(format!("the digest: {why}")))?;
        if digest.len() != *digest_bytes {
            let (wanted, got) = (2 * digest_bytes, 2 * digest.len());
            return Err(invalid(format!("a {name} digest needs {wanted} hex digits, got {got}")));
        }
        Ok(digest.to_vec())
    }

    fn read_length(&self, params: &Params) -> Result<Option<Length>> {
        only_params(self.name, params, &[LENGTH_PARAM, MAX_LENGTH_PARAM])?;
        Ok(match (number_param(params, LENGTH_PARAM)?, number_param(params, MAX_LENGTH_PARAM)?) {
            (None, None) => None,
            (Some(length), None) => {
                Some(Length::Exactly(check_length(length, MAX_LENGTH, LENGTH_PARAM, "params")?))
            }
            (None, Some(max_length)) => Some(Length::AtMost(check_length(
                max_length,
                self.max_hidden_length,
                MAX_LENGTH_PARAM,
                "params",
            )?)),
            _ => return Err(Error::invalid("params", "give length or max-length, not both")),
        })
    }
}

fn check_length(length: usize, limit: usize, what: &str, field: &'static str) -> Result<usize> {
    if length > limit {
        let (length, limit) = (size(length as u64), size(limit as u64));
        let message = format!("a {what} of {length} exceeds the limit of {limit}");
        return Err(Error::new(Code::LimitExceeded, message).in_field(field));
    }
    Ok(length)
}

impl Definition for Hash {
    fn name(&self) -> &str {
        self.name
    }

    fn params(&self, given: &Params, witness: Option<&Witness>) -> Result<Params> {
        let (key, length) = match (self.read_length(given)?, witness) {
            (Some(Length::Exactly(length)), _) => (LENGTH_PARAM, length),
            (Some(Length::AtMost(max_length)), _) => (MAX_LENGTH_PARAM, max_length),
            (None, Some(message)) => (
                LENGTH_PARAM,
                check_length(message.expose().len(), MAX_LENGTH, "message", "witness")?,
            ),
            (None, None) => return Ok(Params::new()),
        };
        Ok(Params::from([(key.into(), length.to_string())]))
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        Ok(vec![hex::encode(self.read_digest(given)?)])
    }

    fn compile(&self, params: &Params) -> Result<Arc<dyn Relation>> {
        let length = self.read_length(params)?;
        let length = length.ok_or_else(|| Error::invalid("params", "length is missing"))?;
        let circuit = match length {
            Length::Exactly(length) => self.circuit(length),
            Length::AtMost(max_length) => (self.hidden_circuit)(max_length),
        };
        Ok(Arc::new(Preimage { hash: *self, length, circuit }))
    }

    fn sample_witness(&self, params: &Params) -> Result<Witness> {
        let length = match self.read_length(params)? {
            Some(Length::Exactly(length) | Length::AtMost(length)) => length,
            None => SAMPLE_LENGTH,
        };
        Ok(Witness::new(vec![b'x'; length]))
    }
}

struct Preimage {
    hash: Hash,
    length: Length,
    circuit: Circuit,
}

impl Relation for Preimage {
    fn gates(&self) -> Gates<'_> {
        Gates::Words(&self.circuit)
    }

    fn word_constraints(&self) -> Option<Circuit<Step>> {
        Some(match self.length {
            Length::Exactly(length) => self.hash.constraints(length),
            Length::AtMost(max_length) => (self.hash.hidden_constraints)(max_length),
        })
    }

    fn evaluate(&self, witness: &Witness) -> Result<(Witness, Vec<String>)> {
        let (message, invalid) =
            (witness.expose(), |message| Err(Error::invalid("params", message)));
        let input = match self.length {
            Length::Exactly(length) if message.len() == length => witness.clone(),
            Length::AtMost(max_length) if message.len() <= max_length => {
                hidden::input(message, self.circuit.input_bytes())
            }
            Length::Exactly(length) => {
                return invalid(format!(
                    "length is {length}, but the message has {} bytes",
                    message.len()
                ));
            }
            Length::AtMost(max_length) => {
                return invalid(format!("max-length is {max_length}, but the message is longer"));
            }
        };
        Ok((input, vec![hex::encode((self.hash.digest)(message))]))
    }

    fn claim(&self, public: &[String]) -> Result<PublicWires> {
        Ok(PublicWires { input: Vec::new(), output: self.hash.read_digest(public)? })
    }
}

#[cfg(test)]
mod tests {
    use proofmill_core::Control;

    use super::*;
    use crate::builtin::{BLAKE3, KECCAK256, SHA1, SHA3_256, SHA256};
    use crate::constraints::{Constraints, PlainBits};

    const HASHES: [Hash; 5] = [SHA1, SHA256, BLAKE3, KECCAK256, SHA3_256];

    fn message(length: usize) -> Vec<u8> {
        (0..length).map(|i| (i * 151 + length) as u8).collect()
    }

    fn run(circuit: &Circuit, input: &[u8]) -> Vec<u8> {
        circuit.trace(input, &Control::default()).unwrap().output
    }

    /// Whether the constraints accept the input with this digest, and refuse it with another.
    fn accepts_only(constraints: &Constraints, input: &[u8], digest: &[u8]) -> bool {
        let holds = |output: Vec<u8>| {
            let public = PublicWires { input: Vec::new(), output };
            let assignment = constraints.assign(input, &public, &Control::default()).unwrap();
            // The verifier's own run is slower, so it checks a sample.
            if input.first().is_some_and(|byte| byte % 16 == 0) {
                let mut plain = PlainBits { committed: &assignment.bits, equations: Vec::new() };
                constraints.evaluate(&public, &mut plain).unwrap();
                assert_eq!(
                    plain.equations.iter().all(|&word| word == 0),
                    assignment.is_satisfied()
                );
            }
            assignment.is_satisfied()
        };
        let mut other = digest.to_vec();
        other[input.len() % digest.len()] ^= 4;
        holds(digest.to_vec()) && !holds(other)
    }

    #[test]
    fn circuits_agree_with_the_libraries_across_block_and_chunk_boundaries() {
        for hash in HASHES {
            for length in
                (0..=260).chain((1..=9).flat_map(|chunks| 1024 * chunks - 1..=1024 * chunks + 1))
            {
                let message = message(length);
                assert_eq!(
                    run(&hash.circuit(length), &message),
                    (hash.digest)(&message),
                    "{} of {length}",
                    hash.name
                );
                let constraints = Constraints::of_words(hash.constraints(length)).unwrap();
                let digest = (hash.digest)(&message);
                assert!(accepts_only(&constraints, &message, &digest), "{} of {length}", hash.name);
            }
        }
    }

    /// The input past the message is noise, and a length that exceeds the limit counts as 0.
    /// Neither helps a prover to cheat.
    #[test]
    fn with_a_hidden_length_every_input_hashes_a_message_within_the_limit() {
        for hash in HASHES {
            for max_length in [0, 1, 55, 56, 63, 64, 65, 119, 120, 135, 136, 200, 1024] {
                let circuit = (hash.hidden_circuit)(max_length);
                let constraints =
                    Constraints::of_words((hash.hidden_constraints)(max_length)).unwrap();
                let mut input = message(circuit.input_bytes());
                for claimed in (0..max_length as u32 + 70).chain([1 << 24, (1 << 25) - 1, u32::MAX])
                {
                    input[..4].copy_from_slice(&claimed.to_le_bytes());
                    let length = if claimed as usize <= max_length { claimed as usize } else { 0 };
                    let digest = (hash.digest)(&input[4..][..length]);
                    assert_eq!(
                        run(&circuit, &input),
                        digest,
                        "{}: {claimed} of {max_length}",
                        hash.name
                    );
                    assert!(
                        accepts_only(&constraints, &input, &digest),
                        "{}: {claimed}",
                        hash.name
                    );
                }
            }
        }
    }

    #[test]
    fn the_description_stays_small_whatever_the_length() {
        for circuit in [
            SHA256.circuit(MAX_LENGTH),
            (SHA256.hidden_circuit)(MAX_LENGTH),
            BLAKE3.circuit(MAX_LENGTH),
        ] {
            assert!(circuit.memory_bytes() < 8 << 20);
        }
    }
}
