//! The one place that lists circuits and proof systems, and the rules that hold for all of them.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod circuits;
mod combining;
#[cfg(feature = "faults")]
mod faults;
mod features;
mod formats;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
mod gpu;
mod prepared;
mod proving;
mod sources;
mod systems;
mod verifying;

pub use circuits::{Circuit, Remarks};
pub use combining::{Begun, Pending};
pub use formats::{Exported, Format};
pub use gpu::Gpu;
pub use proving::{Plan, Request};
pub use systems::{SYSTEMS, System};
pub use verifying::{Expected, ProofSummary, Verdict};

use proofmill_core::{Code, Error, Level, Result, Sandbox};

/// What one proof may cost.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The largest proof file that is made or checked, by the most bytes that it could have.
    pub proof_bytes: u64,
    /// The most repetitions that are made or checked.
    pub repetitions: u32,
    /// The memory for compiled circuits, keys and their tables.
    pub cache_bytes: u64,
    /// How much of that one key's tables may take.
    pub table_bytes: u64,
    /// What computing one witness may take.
    pub sandbox: Sandbox,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            proof_bytes: 256 << 20,
            repetitions: 5000,
            cache_bytes: 512 << 20,
            table_bytes: 512 << 20,
            sandbox: Sandbox::default(),
        }
    }
}

impl Limits {
    fn check_size(&self, most_bytes: u64) -> Result<()> {
        if most_bytes > self.proof_bytes {
            let message = format!(
                "such a proof has up to {most_bytes} bytes, past the limit of {} (--max-proof-bytes)",
                self.proof_bytes
            );
            return Err(Error::new(Code::LimitExceeded, message).in_field("witness"));
        }
        Ok(())
    }

    fn check_repetitions(&self, level: &Level) -> Result<()> {
        if level.repetitions > self.repetitions {
            let (found, limit) = (level.repetitions, self.repetitions);
            let message =
                format!("{found} repetitions pass the limit of {limit} (--max-repetitions)");
            return Err(Error::new(Code::LimitExceeded, message).in_field("repetitions"));
        }
        Ok(())
    }
}

/// Plans, proves and verifies, and keeps the circuits that it compiles.
pub struct Catalog {
    limits: Limits,
    cache: prepared::Cache,
}

impl Catalog {
    /// A catalog that has compiled nothing yet.
    pub fn new(limits: Limits) -> Self {
        Self { limits, cache: prepared::Cache::new(limits.cache_bytes) }
    }
}
