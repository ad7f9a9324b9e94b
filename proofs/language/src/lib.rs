//! The circuit language, which `docs/language.md` describes. A `.zk` file says in a few lines what a proof shows.
//!
//! Reading a file takes three steps. The `lexer` cuts the text into tokens, and the `parser` builds a syntax tree.
//! `compile` then walks that tree, unrolls its loops and calls, checks its types, and adds [gadgets] to a circuit.
//!
//! How a file becomes gates is part of the proof format. `tests/pinned.rs` and stored proofs pin it, and any
//! change to it needs a new version of the language.
//!
//! Internal to proofmill: these items may change in any release.
//!
//! [gadgets]: proofmill_circuit::gadgets
#![forbid(unsafe_code)]

mod characters;
mod compile;
mod file;
mod input;
mod lexer;
mod mistake;
#[cfg(feature = "oracle")]
pub mod oracle;
mod parser;
mod public;
mod relation;
mod syntax;
#[cfg(test)]
mod tests;
mod types;

pub use file::{MAX_FILE_BYTES, ZkFile, looks_like_zk};
pub use mistake::Mistake;
pub use public::{NAMES_PARAM, name_of_each_value, public_names};
pub use relation::Run;
