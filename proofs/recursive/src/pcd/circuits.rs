//! The two circuits of the recursion: the step circuit and the translation circuit. Each verifies
//! proofs of the other, because each circuit's field is the base field of the other circuit's
//! curve.
//!
//! Both have one public input: the hash of the translation circuit's key and a message. The step
//! circuit cannot contain that key as a constant, because the key is derived from the step
//! circuit's own key. So the step circuit takes the key as a witness, and uses it in the hashes of
//! both the incoming messages and the outgoing message. Verifying the last hash with the true key
//! therefore binds every earlier hash to that key.

use ark_ec::AffineRepr;
use ark_ff::{AdditiveGroup, PrimeField};
use ark_mnt4_298::MNT4_298;
use ark_mnt6_298::MNT6_298;
use proofmill_core::{Error, Result};
use proofmill_snark::{Proof, Verifier};

use super::Predicate;
use crate::Field;
use crate::pairing::Key;
use crate::poseidon::{Purpose, hash};
use crate::r1cs::{Builder, Value};

/// The translation circuit's field. This field is larger than [`Field`], so every [`Field`] element
/// fits in it as a number.
pub(super) type Outer = ark_mnt6_298::Fr;

pub(super) fn widened(input: Field) -> Outer {
    Outer::new(input.into_bigint())
}

pub(super) fn key_hash(builder: &mut Builder, key: &Key<MNT6_298>) -> Value {
    hash(builder, Purpose::Key, &key.values())
}

pub(super) fn input(builder: &mut Builder, key_hash: &Value, message: &[Value]) -> Value {
    hash(builder, Purpose::Message, &[std::slice::from_ref(key_hash), message].concat())
}

/// The messages and proofs that one node receives.
pub(super) struct Incoming {
    pub(super) is_base: bool,
    pub(super) messages: Vec<(Vec<Field>, Proof<MNT6_298>)>,
}

impl Incoming {
    pub(super) fn base(predicate: &dyn Predicate) -> Self {
        let (a, b) = (AffineRepr::generator(), AffineRepr::generator());
        let blank = (vec![Field::ZERO; predicate.message_length()], Proof { a, b, c: a });
        Self { is_base: true, messages: vec![blank; predicate.arity()] }
    }
}

/// The step circuit, on MNT4. Requires that the incoming proofs are valid or that this is the base
/// case. Returns the outgoing message that the predicate computes.
pub(super) fn step(
    builder: &mut Builder,
    predicate: &dyn Predicate,
    translation: &Verifier<MNT6_298>,
    incoming: &Incoming,
) -> Result<Vec<Field>> {
    let key = Key::new(translation, |value| builder.secret(value));
    let (key_hash, is_base) = (key_hash(builder, &key), builder.bit(incoming.is_base));
    let mut messages = Vec::new();
    for (message, proof) in &incoming.messages {
        let message: Vec<_> = message.iter().map(|&element| builder.secret(element)).collect();
        message.iter().for_each(|element| builder.equal_if(&is_base, element, &Value::from(0)));
        let input = input(builder, &key_hash, &message);
        let bits = builder.all_bits(&input);
        key.verify(builder, proof, &bits, &is_base.not());
        messages.push(message);
    }

    let outgoing = predicate.outgoing(builder, &messages, &is_base);
    if outgoing.len() != predicate.message_length() {
        let (found, wanted) = (outgoing.len(), predicate.message_length());
        let message = format!("the predicate gave a message of {found} elements, not {wanted}");
        return Err(Error::invalid("circuit", message));
    }
    let input = input(builder, &key_hash, &outgoing);
    let public = builder.public(input.get());
    builder.equal(&public, &input);
    Ok(outgoing.iter().map(Value::get).collect())
}

/// The translation circuit, on MNT6. Requires that a proof of the step circuit is valid for this
/// circuit's own public input.
pub(super) fn translation(
    builder: &mut Builder<Outer>,
    step: &Verifier<MNT4_298>,
    input: Field,
    proof: &Proof<MNT4_298>,
) {
    let public = builder.public(widened(input));
    let bits = builder.all_bits(&public);
    Key::new(step, Value::constant).verify(builder, proof, &bits, &Value::from(1));
}
