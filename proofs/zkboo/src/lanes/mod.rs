//! The fast path for Boolean circuits: one repetition in each 32-bit lane of a vector.
//!
//! A *group* is as many repetitions as there are lanes. Groups are independent, so threads share
//! them out. Within one, tapes are drawn and views hashed a block at a time as the gates run, so
//! all but the finished views stays in the cache. A circuit on words runs one group at a time; a
//! circuit on bits runs up to 32 together, as `sliced` describes.
//!
//! Nothing here branches on, or takes an address from, a witness, a seed or a share.

mod adder;
mod blake3;
mod group;
mod program;
pub(crate) mod prover;
mod rows;
mod scratch;
mod simd;
mod sliced;
pub(crate) mod verifier;

pub(crate) use self::program::Program;
pub use self::simd::Backend;
