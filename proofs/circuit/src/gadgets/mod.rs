//! Ready-made parts for Boolean circuits: logic, numbers, byte strings, hashes and AES.
//!
//! These are the parts that `.zk` files are made of. Each one adds gates to a [`Builder<Bit>`](crate::ring::Builder),
//! and computes at once whatever follows from constants. A number is a slice of wires with the lowest bit first.
//!
//! ```
//! use proofmill_circuit::gadgets::{self, Bytes};
//! use proofmill_circuit::ring::Builder;
//!
//! // Outputs the hash of a salt and a date, and whether that date is after a cutoff.
//! let mut gates = Builder::new();
//! let (salt, born, cutoff) = (gates.input(128), gates.input(32), gates.input(32));
//! let message = Bytes::from_big_endian(&salt).concat(&mut gates, &Bytes::from_big_endian(&born));
//! let digest = gadgets::sha256(&mut gates, &message);
//! let is_too_young = gadgets::less_than(&mut gates, &cutoff, &born);
//! gates.output(&digest.to_big_endian());
//! gates.output(&[is_too_young]);
//!
//! let mut file = Vec::new();
//! proofmill_circuit::bristol::write(&gates.finish(), &mut file)?;
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A gadget panics if its operands have widths that it does not allow. The gates that a gadget makes are part of the
//! proof format of `.zk` files, so they never change.

mod bytes;
mod cipher;
mod hashes;
mod logic;
mod numbers;

pub use self::bytes::Bytes;
pub use self::cipher::{aes128, aes128_ctr};
pub use self::hashes::{blake3, hmac_sha256, keccak256, merkle_root, sha1, sha3_256, sha256};
pub use self::logic::{and, any, equal, not, or, select, window, xor, xor_each};
pub use self::numbers::{
    add, constant, less_than, multiply, resize, subtract, to_constant, width_for, wrapping_add,
};
use crate::ring::{Bit, Wire};

/// The wires of a number, with the lowest bit first.
pub type Bits = Vec<Wire<Bit>>;
