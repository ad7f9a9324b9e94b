use std::any::Any;

use proofmill_core::{Control, Result, Statement, Witness};

use crate::PreparedCircuit;

/// How many batches a worker gives one [`GpuProver`] at once, to keep its device busy.
pub const GPU_STREAMS: usize = 3;

/// Whether a system's [`GpuProver`] can prove a circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuPath {
    /// A GPU can prove the circuit.
    Present,
    /// No GPU can prove the circuit, and a job that asks for one is refused.
    Missing,
    /// No GPU can prove the circuit, and a job that asks for one is proved on the CPU.
    CpuInstead,
}

/// What a system needs of the device, which decides how a worker schedules the system's jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuNeeds {
    /// One proof leaves most of the device idle, and needs little of the CPU. So jobs wait for the device with no CPU
    /// slot, and go to it in batches.
    Batches {
        /// A waiting job takes one of the worker's *places* for this many bytes of its proof. That bounds the work
        /// that a new job finds ahead of it.
        proof_bytes_per_place: u64,
    },
    /// One proof fills the device, and has work for the CPU too. So each job runs alone on a CPU slot, and the prover
    /// makes the slots take turns on the device.
    WholeDevice,
}

/// One system's prover on one GPU adapter.
pub trait GpuProver: Any + Send + Sync {
    /// The names of the adapter and of its graphics API.
    fn adapter_name(&self) -> String;

    /// Whether the adapter is a software one, which runs on the CPU.
    fn is_software(&self) -> bool;

    /// What the system needs of the device.
    fn needs(&self) -> GpuNeeds;

    /// Opens the device and compiles the kernels now. Otherwise the first proof does so.
    fn open(&self) -> Result<()> {
        Ok(())
    }

    /// Whether [`open`](Self::open) takes no more than about a second, so that a starting worker can wait for it.
    fn opens_quickly(&self) -> bool {
        true
    }

    /// Forgets all that is on the device, because a proof from it was wrong.
    fn reset(&self) {}

    /// Makes what [`PreparedCircuit::prove`] would for every job, or fails for all of them. The time that the jobs had the device is
    /// [added to `control`](Control::add_gpu_time), unless the device had a fault.
    ///
    /// This prover's own system prepared `circuit`, with its proving key if it has one, so the prover can
    /// downcast it. A fault of the device is [`Code::NoGpu`](proofmill_core::Code::NoGpu). Any other error in the field `device`
    /// says that the device cannot take this job. A result that no sound device and honest key give is
    /// [`Code::FalseProof`](proofmill_core::Code::FalseProof).
    fn prove_batch(
        &self,
        circuit: &dyn PreparedCircuit,
        options: &[u8],
        jobs: &[(&Statement, &Witness)],
        control: &Control,
    ) -> Result<Vec<Vec<u8>>>;
}
