//! An independent meaning for a `.zk` file, to test the gates against.
//!
//! The interpreter runs the syntax tree on ordinary numbers, with library hashes, and skips the code that a run does
//! not reach. It shares only the parser with the compiler.
#![allow(clippy::unwrap_used, reason = "this is for tests, and takes only files without mistakes")]

mod functions;
mod interpreter;
mod random;

pub use interpreter::interpret;
pub use random::{random_input, random_program};
