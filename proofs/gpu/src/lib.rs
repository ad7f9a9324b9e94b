//! What the GPU provers share, on top of wgpu. This crate knows nothing about proofs.
//!
//! | module | what it does |
//! |---|---|
//! | `adapter`, `drivers` | Chooses an adapter, or says why there is none. |
//! | `streams` | Opens the device, and opens it again after a fault. |
//! | `context`, `kernels` | Makes buffers and compiles kernels, with errors as values. |
//! | `commands`, `clock` | Runs kernels in short submissions, and times them. |
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod adapter;
mod clock;
mod commands;
mod context;
mod drivers;
mod kernels;
mod streams;
#[cfg(test)]
mod tests;

pub use adapter::{Candidate, Limits, survey};
pub use clock::Profile;
pub use commands::{Commands, Launch, WORKGROUP};
pub use context::{Context, fault};
pub use drivers::missed_card;
pub use kernels::{Access, Kernels};
pub use streams::{Fault, Gpu, Stream};
