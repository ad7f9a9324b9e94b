//! What is proved: circuit descriptions, their builder, and the built-in circuits.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

pub mod builtin;
mod definition;
pub mod word;

pub use definition::{Definition, Relation};
