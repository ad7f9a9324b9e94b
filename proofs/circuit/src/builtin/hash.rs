use std::sync::Arc;

use proofmill_core::text::{decode_hex, quoted};
use proofmill_core::{Code, Error, Params, Result, VerifierHash, Witness};

use crate::word::Circuit;
use crate::{Definition, Relation};

const LENGTH: &str = "length";
/// Keeps every size that follows from a length far inside 32 bits. A service's limit on the size
/// of a proof is met much sooner.
const MAX_LENGTH: usize = 1 << 24;
/// The longest message that SHA-1 and SHA-256 hash in one block.
const SAMPLE_LENGTH: usize = 55;

/// "I know a message of this length that has this digest."
#[derive(Clone, Copy)]
pub struct Hash {
    pub(super) name: &'static str,
    pub(super) digest_bytes: usize,
    pub(super) digest: fn(&[u8]) -> Vec<u8>,
    pub(super) circuit: fn(usize) -> Circuit,
}

impl Hash {
    /// The gates that hash a message of `length` bytes.
    pub fn circuit(&self, length: usize) -> Circuit {
        (self.circuit)(length)
    }

    fn read_digest(&self, public: &[String]) -> Result<Vec<u8>> {
        let Self { name, digest_bytes, .. } = self;
        let invalid = |message| Error::invalid("public", message);
        let [digest] = public else {
            let count = public.len();
            return Err(invalid(format!("{name} has one public value, the digest; got {count}")));
        };
        let digest = decode_hex(digest).map_err(|why| invalid(format!("the digest: {why}")))?;
        if digest.len() != *digest_bytes {
            let (wanted, got) = (2 * digest_bytes, 2 * digest.len());
            return Err(invalid(format!("a {name} digest has {wanted} hex digits, got {got}")));
        }
        Ok(digest.to_vec())
    }

    fn read_length(&self, params: &Params) -> Result<Option<usize>> {
        if let Some(key) = params.keys().find(|key| *key != LENGTH) {
            let message = format!("{} has no parameter {}; it has length", self.name, quoted(key));
            return Err(Error::invalid("params", message));
        }
        let Some(text) = params.get(LENGTH) else { return Ok(None) };
        let length = text.parse().map_err(|_| {
            Error::invalid("params", format!("length must be a whole number, got {}", quoted(text)))
        })?;
        within_limit(length, "params").map(Some)
    }
}

fn within_limit(length: usize, field: &'static str) -> Result<usize> {
    if length > MAX_LENGTH {
        let message = format!("a message of {length} bytes passes the limit of {MAX_LENGTH} bytes");
        return Err(Error::new(Code::LimitExceeded, message).in_field(field));
    }
    Ok(length)
}

fn same_length(message: &Witness, length: usize) -> Result<()> {
    let found = message.expose().len();
    if found != length {
        let message = format!("length is {length}, but the message has {found} bytes");
        return Err(Error::invalid("params", message));
    }
    Ok(())
}

impl Definition for Hash {
    fn name(&self) -> &str {
        self.name
    }

    fn verifier_hash(&self) -> VerifierHash {
        super::verifier_hash(self.name)
    }

    fn params(&self, given: &Params, witness: Option<&Witness>) -> Result<Params> {
        let length = match (self.read_length(given)?, witness) {
            (None, Some(message)) => Some(within_limit(message.expose().len(), "witness")?),
            (length, _) => length,
        };
        Ok(length.map(|length| (LENGTH.to_owned(), length.to_string())).into_iter().collect())
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        Ok(vec![hex::encode(self.read_digest(given)?)])
    }

    fn compile(&self, params: &Params) -> Result<Arc<dyn Relation>> {
        let length = self.read_length(params)?;
        let length = length.ok_or_else(|| Error::invalid("params", "length is missing"))?;
        Ok(Arc::new(Preimage { hash: *self, circuit: self.circuit(length) }))
    }

    fn sample_witness(&self, params: &Params) -> Result<Witness> {
        Ok(Witness::new(vec![b'x'; self.read_length(params)?.unwrap_or(SAMPLE_LENGTH)]))
    }
}

struct Preimage {
    hash: Hash,
    circuit: Circuit,
}

impl Relation for Preimage {
    fn circuit(&self) -> &Circuit {
        &self.circuit
    }

    fn evaluate(&self, message: &Witness) -> Result<Vec<String>> {
        same_length(message, self.circuit.input_bytes())?;
        Ok(vec![hex::encode((self.hash.digest)(message.expose()))])
    }

    fn input(&self, message: &Witness) -> Result<Witness> {
        same_length(message, self.circuit.input_bytes())?;
        Ok(message.clone())
    }

    fn output(&self, public: &[String]) -> Result<Vec<u8>> {
        self.hash.read_digest(public)
    }
}

#[cfg(test)]
mod tests {
    use proofmill_core::Control;

    use crate::builtin::{SHA1, SHA256};

    #[test]
    fn circuits_agree_with_the_libraries_across_block_boundaries() {
        for hash in [SHA1, SHA256] {
            for length in (0..=260).chain([1000]) {
                let message: Vec<u8> = (0..length).map(|i| (i * 151 + length) as u8).collect();
                let trace = hash.circuit(length).trace(&message, &Control::default()).unwrap();
                assert_eq!(trace.output, (hash.digest)(&message), "{} of {length}", hash.name);
            }
        }
    }

    #[test]
    fn the_description_does_not_grow_with_the_message() {
        let bytes = |length| SHA256.circuit(length).memory_bytes();
        assert_eq!(bytes(1 << 24), bytes(1 << 10));
    }
}
