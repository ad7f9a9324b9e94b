use std::time::Duration;

use proofmill_core::text::size;
use proofmill_core::{Code, Error, Result};

/// What one proof may cost, and what the cache may hold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The largest proof file that is made or verified. A proof counts as the most bytes it could have.
    pub proof_bytes: u64,
    /// The memory for compiled circuits, keys and their tables.
    pub cache_bytes: u64,
    /// How much of the cache one key's tables may take.
    pub table_bytes: u64,
    /// The memory that Groth16 may take on a GPU. With `None`, that depends on the kind of adapter.
    pub gpu_memory_bytes: Option<u64>,
    /// The most repetitions in a ZKBoo proof that is made or verified.
    pub repetitions: u32,
    /// The most committed bits in a `vole` proof that is made or verified.
    pub committed_bits: u64,
    /// The most steps that a TinyRAM program may take to be proved.
    pub steps: u32,
    /// How long a circom wasm may take to compute one witness.
    pub wasm_time: Duration,
    /// How much memory a circom wasm may have.
    pub wasm_memory_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            proof_bytes: 256 << 20,
            cache_bytes: 512 << 20,
            table_bytes: 512 << 20,
            gpu_memory_bytes: None,
            repetitions: 5000,
            committed_bits: 1 << 25,
            steps: 1 << 13,
            wasm_time: Duration::from_secs(15 * 60),
            wasm_memory_bytes: 4 << 30,
        }
    }
}

impl Limits {
    pub(crate) fn check_proof_size(&self, max_bytes: u64) -> Result<()> {
        if max_bytes > self.proof_bytes {
            let (found, limit) = (size(max_bytes), size(self.proof_bytes));
            let message = format!(
                "a proof of this statement takes up to {found}, which exceeds the limit of {limit} \
                 (--max-proof-bytes)"
            );
            return Err(Error::new(Code::LimitExceeded, message).in_field("witness"));
        }
        Ok(())
    }
}
