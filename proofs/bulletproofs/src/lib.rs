//! Bulletproofs (Bünz, Bootle, Boneh, Poelstra, Wuille and Maxwell, 2018) on ristretto255, by the
//! `bulletproofs` crate: its constraint systems for `mimc`, and its range proofs for `range`.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod blindings;
mod constraints;
mod mimc;
mod protocol;
mod range;
#[cfg(test)]
mod tests;

pub use mimc::Mimc;
pub use protocol::{SECURITY_BITS, SYSTEM};
pub use range::Range;
