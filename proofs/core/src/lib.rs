//! What every proof system shares: the statement, the proof file, the witness and errors.
//!
//! Internal to proofmill: these items may change in any release, unless a promised crate re-exports them.
#![forbid(unsafe_code)]

mod circuit_file;
mod control;
mod cpu_meter;
mod device;
mod entropy;
mod error;
mod file;
pub mod parallel;
mod reader;
mod statement;
pub mod text;
mod wiped;
mod witness;

pub use circuit_file::{CircuitFile, position_after};
pub use control::Control;
pub use cpu_meter::CpuMeter;
pub use device::Device;
pub use entropy::entropy;
pub use error::{Code, Error, Result};
pub use file::{FORMAT_VERSION, ProofFile};
pub use reader::Reader;
pub use statement::{MAX_CONTEXT_BYTES, Params, Statement, VerifierHash};
pub use wiped::Wiped;
pub use witness::Witness;
