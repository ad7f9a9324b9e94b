//! The traits that a proof system implements to join the catalog.
//!
//! A system's crate exports one [`ProofSystem`]. The system gets its circuits in up to three ways:
//!
//! | the circuit | example | the system implements |
//! |---|---|---|
//! | is made of gates, which several systems can prove | `sha256` under ZKBoo | [`ProofSystem::prepare_gates`] |
//! | is written in the system's own terms | `range` under Bulletproofs | [`SystemCircuit`] |
//! | comes in a key file | a `.zkey` under Groth16 | [`KeyedCircuit`] |
//!
//! Each way leads to a [`PreparedCircuit`], which proves and verifies.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod circuit;
mod formats;
mod gpu;
mod info;
mod level;
mod prepared;
mod system;

pub use circuit::{KeyOptions, KeyedCircuit, LocalKey, SystemCircuit};
pub use formats::{Exported, Format, KeyFormat, SnarkjsFiles};
pub use gpu::{GPU_STREAMS, GpuNeeds, GpuPath, GpuProver};
pub use info::{FileKind, KeySource, KeyedCircuitInfo, SystemInfo};
pub use level::{Level, Options};
pub use prepared::{Estimate, PreparedCircuit, ProverInput, PublicValues};
pub use system::ProofSystem;
