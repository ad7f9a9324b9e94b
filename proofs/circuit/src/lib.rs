//! What is proved: circuit descriptions, their builders, and the built-in circuits.
//!
//! To make a circuit of your own, start at [`ring::Builder`], add [`gadgets`], and write it with
//! [`bristol::write`]. The modules `ring`, `gadgets` and `bristol` are promised. The hidden modules are internal to proofmill, and may change in any
//! release.
#![forbid(unsafe_code)]

pub mod bristol;
#[doc(hidden)]
pub mod builtin;
#[doc(hidden)]
pub mod constraints;
mod definition;
pub mod gadgets;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod mimc;
mod ports;
mod remarks;
pub mod ring;
#[doc(hidden)]
pub mod word;

#[doc(hidden)]
pub use definition::{
    BUILT_IN, Definition, Gates, Port, PortKind, PublicWires, Relation, ZK_FILE, built_in,
    built_in_hash, number_param, only_params,
};
pub use proofmill_core::{Code, Error, Result};
#[doc(hidden)]
pub use remarks::Remarks;
