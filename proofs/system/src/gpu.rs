use std::any::Any;

use proofmill_core::{Result, Statement, Witness};

use crate::PreparedCircuit;

/// How many threads call one [`GpuProver`] at once, to keep its device busy.
pub const GPU_STREAMS: usize = 3;

/// One system's prover on one GPU adapter.
pub trait GpuProver: Any + Send + Sync {
    /// The names of the adapter and of its graphics API.
    fn adapter_name(&self) -> String;

    /// Whether the adapter is a software one, which runs on the CPU.
    fn is_software(&self) -> bool;

    /// Opens the device now, instead of for the first batch. Opening takes up to about a second.
    fn open(&self) -> Result<()>;

    /// Makes what [`PreparedCircuit::prove`] would for every job, in order, or fails for all of them.
    ///
    /// This prover's own system prepared `circuit`, with its proving key if it has one, so the prover can
    /// downcast it. A fault of the device is [`Code::NoGpu`](proofmill_core::Code::NoGpu).
    fn prove_batch(
        &self,
        circuit: &dyn PreparedCircuit,
        options: &[u8],
        jobs: &[(&Statement, &Witness)],
    ) -> Result<Vec<Vec<u8>>>;
}
