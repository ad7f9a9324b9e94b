use std::io::Cursor;

use ark_ec::AffineRepr;
use ark_mnt6_298::MNT6_298;
use proofmill_core::{Code, Error, Result};
use proofmill_snark::{Proof, ProofWithInputs, Verifier};

use super::circuits::{input, key_hash, widened};
use super::file::Head;
use super::{Carried, Predicate};
use crate::Field;
use crate::pairing::Key;
use crate::r1cs::{Builder, Value};

/// Verifies the proofs of one predicate, under one setup.
pub struct VerifyingKey {
    pub(crate) name: String,
    pub(super) arity: usize,
    pub(super) message_length: usize,
    /// The verifier of the translation circuit.
    pub(crate) verifier: Verifier<MNT6_298>,
    hash: Field,
}

impl VerifyingKey {
    pub(super) fn new(
        name: String,
        [arity, message_length]: [usize; 2],
        verifier: Verifier<MNT6_298>,
    ) -> Self {
        let hash =
            key_hash(&mut Builder::solving(None), &Key::new(&verifier, Value::constant)).get();
        Self { name, arity, message_length, verifier, hash }
    }

    /// Encodes the key as a verifying key file.
    pub fn to_bytes(&self) -> Vec<u8> {
        Head::encode(self, None)
    }

    /// Reads the key from a verifying key file or a proving key file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Head::read(&mut Cursor::new(bytes)).map(|head| head.key)
    }

    /// Succeeds only if the message has a history in which every node satisfied the predicate.
    pub fn verify(&self, carried: &Carried) -> Result<()> {
        self.verifier.verify(&self.claim(&carried.message, &carried.proof)?)
    }

    pub(crate) fn claim(
        &self,
        message: &[Field],
        proof: &[u8],
    ) -> Result<ProofWithInputs<MNT6_298>> {
        if message.len() != self.message_length {
            let (found, wanted) = (message.len(), self.message_length);
            let message = format!("the message has {found} elements; the key takes {wanted}");
            return Err(Error::new(Code::StatementMismatch, message));
        }
        let proof = Proof::<MNT6_298>::decode(proof)?;
        // The circuits accept no point at infinity, and arkworks' pairing on this curve panics on
        // one.
        if proof.a.is_zero() || proof.b.is_zero() || proof.c.is_zero() {
            return Err(Error::malformed("a point of the proof is at infinity"));
        }
        Ok(ProofWithInputs { proof, public: vec![widened(self.input(message))] })
    }

    /// Computes the public input that both circuits have for this message.
    pub(super) fn input(&self, message: &[Field]) -> Field {
        let message: Vec<_> = message.iter().copied().map(Value::constant).collect();
        input(&mut Builder::solving(None), &Value::constant(self.hash), &message).get()
    }

    pub(super) fn is_for(&self, predicate: &dyn Predicate) -> bool {
        (&self.name, self.arity, self.message_length)
            == (&predicate.name(), predicate.arity(), predicate.message_length())
    }
}
