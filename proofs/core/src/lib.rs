//! What every proof system shares: the statement, the proof file, the witness and errors.
//!
//! Internal to proofmill: but for those that a promised crate exports, these items may change in any
//! release.
#![forbid(unsafe_code)]

mod control;
mod device;
mod error;
mod file;
mod keyed;
pub mod parallel;
mod reader;
mod statement;
mod system;
pub mod text;
mod wiped;
mod witness;

pub use control::Control;
pub use device::Device;
pub use error::{Code, Error, Result};
pub use file::{FORMAT_VERSION, ProofFile};
pub use keyed::{CircuitFile, KeyedCircuit, Sandbox, Snarkjs, position_after};
pub use reader::Reader;
pub use statement::{MAX_CONTEXT_BYTES, Params, Statement, VerifierHash};
pub use system::{Effort, Estimate, Level, ProofSystem};
pub use wiped::Wiped;
pub use witness::Witness;
