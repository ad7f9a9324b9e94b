//! The fast path for Boolean circuits: one repetition per 32-bit lane of a vector.
//!
//! A *group* is as many repetitions as there are lanes. Groups are independent, so they are divided
//! among threads. Within a group, tapes are drawn and views are hashed one block at a time as the
//! gates run, so everything except the finished views stays in the cache. A circuit on words runs
//! one group at a time. A circuit on bits runs up to 31 groups together, as `sliced` describes.
//!
//! No branch or address here depends on a witness, a seed or a share.

mod adder;
mod group;
mod program;
pub(crate) mod prover;
mod scratch;
mod sliced;
pub(crate) mod verifier;

pub(crate) use self::program::Program;
pub use proofmill_lanes::Backend;
