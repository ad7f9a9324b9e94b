//! Recursive SNARKs, after "Scalable Zero Knowledge via Cycles of Elliptic Curves" (Ben-Sasson,
//! Chiesa, Tromer and Virza, 2014), with Groth16 on MNT4-298 and MNT6-298.
//!
//! [`pcd`] is proof-carrying data, for predicates of your own. The `recursive` system is built on it,
//! and proves vnTinyRAM programs of any length.
//!
//! **The curves give under 80 bits of security, and the setup is trusted.**
#![forbid(unsafe_code)]

mod pairing;
pub mod pcd;
mod poseidon;
mod r1cs;
#[doc(hidden)]
pub mod system;
mod tinyram;

/// The field of messages and of predicates: the 298-bit scalar field of MNT4-298.
pub type Field = ark_mnt4_298::Fr;
