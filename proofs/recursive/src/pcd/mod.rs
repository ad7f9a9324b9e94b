//! Proof-carrying data (the paper's section 2.2). Each node of a computation receives a fixed
//! number of messages with their proofs, or none if the node starts the computation (the *base
//! case*). The node outputs a message and a proof that it and every node before it satisfied the
//! same [`Predicate`]. A proof is 190 bytes, however long its history.
//!
//! ```no_run
//! use proofmill_recursive::pcd::{self, Builder, Control, Predicate, ProvingKey, Value};
//!
//! /// A message counts the nodes so far.
//! struct Count;
//!
//! impl Predicate for Count {
//!     fn name(&self) -> String { "count".into() }
//!     fn arity(&self) -> usize { 1 }
//!     fn message_length(&self) -> usize { 1 }
//!     fn outgoing(&self, _: &mut Builder, incoming: &[Vec<Value>], _: &Value) -> Vec<Value> {
//!         vec![&incoming[0][0] + Value::from(1)]
//!     }
//! }
//!
//! let (mut file, control) = (std::io::Cursor::new(Vec::new()), Control::default());
//! let verifying_key = pcd::setup(&Count, &mut file, &control)?;
//! let key = ProvingKey::read(&mut file)?;
//! let first = key.prove(&Count, &[], &control)?;
//! let second = key.prove(&Count, &[first], &control)?;
//! verifying_key.verify(&second)?;
//! # Ok::<(), pcd::Error>(())
//! ```
//!
//! The `chain` example shows secret data, and the `tree` example shows how to merge two proofs.

mod circuits;
pub(crate) mod file;
mod prover;
#[cfg(test)]
mod tests;
mod verifier;

pub use proofmill_core::{Code, Control, Error};

pub use self::prover::{ProvingKey, setup};
pub use self::verifier::VerifyingKey;
pub use crate::Field;
pub use crate::r1cs::{Builder, Value};

/// The length of every proof, in bytes.
pub const PROOF_BYTES: usize = 190;

/// A compliance predicate: the rule that every node must satisfy. A value of this type also holds
/// one node's own data. All values that share keys must create the same wires and constraints,
/// whatever their data.
pub trait Predicate {
    /// A name that distinguishes this predicate from others. The name is stored in the keys.
    fn name(&self) -> String;

    /// How many messages a node receives, except in the base case.
    fn arity(&self) -> usize;

    /// How many elements a message has.
    fn message_length(&self) -> usize;

    /// Computes the node's outgoing message, and adds the constraints that enforce it.
    ///
    /// In the base case the bit `is_base` is 1, and the incoming messages are all zeros. Any prover
    /// can choose the base case. The verifier of a proof sees only the last message.
    fn outgoing(
        &self,
        builder: &mut Builder,
        incoming: &[Vec<Value>],
        is_base: &Value,
    ) -> Vec<Value>;
}

/// A message, with the proof of its history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Carried {
    /// The message.
    pub message: Vec<Field>,
    /// Three points on MNT6-298, compressed.
    pub proof: [u8; PROOF_BYTES],
}
