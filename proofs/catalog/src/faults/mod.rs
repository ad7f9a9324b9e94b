//! Provers that go wrong on purpose. Only the end-to-end tests turn on the feature `faults`.

mod fake_long;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proofmill_core::{Code, Error, Result};

pub(crate) use self::fake_long::FakeLong;

/// Flips one bit in each of this process's first `PROOFMILL_FAULTY_PROOFS` proofs.
pub(crate) fn flip_a_bit(mut file: Vec<u8>) -> Vec<u8> {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let faulty = std::env::var("PROOFMILL_FAULTY_PROOFS").ok().and_then(|count| count.parse().ok());
    if MADE.fetch_add(1, Relaxed) < faulty.unwrap_or(0) {
        let middle = file.len() / 2;
        file[middle] ^= 1;
    }
    file
}

/// With `PROOFMILL_GPU_POSES_AS_HARDWARE`, an `auto` worker times a software adapter as it would a card.
pub(crate) fn hides_a_software_adapter() -> bool {
    std::env::var_os("PROOFMILL_GPU_POSES_AS_HARDWARE").is_some()
}

/// Fails for the system that `PROOFMILL_GPU_DOES_NOT_SUIT` names, as Groth16 does on an adapter without 64-bit integers.
pub(crate) fn check_adapter_suits(system: &str) -> Result<()> {
    match std::env::var("PROOFMILL_GPU_DOES_NOT_SUIT").is_ok_and(|named| named == system) {
        true => Err(Error::new(Code::NoGpu, "the adapter does not suit it").in_field("device")),
        false => Ok(()),
    }
}

/// Injects `PROOFMILL_GPU_FAULTS`, a list of `allocation`, `lost` and `damaged-key`, into a prover's first dispatches.
#[cfg(feature = "gpu")]
pub(crate) fn inject(prover: &dyn proofmill_system::GpuProver) {
    use proofmill_gpu::Fault;
    let prover: &dyn std::any::Any = prover;
    for name in std::env::var("PROOFMILL_GPU_FAULTS").unwrap_or_default().split_terminator(',') {
        let fault = match name {
            "lost" => Fault::LostDevice,
            "damaged-key" => Fault::DamagedKey,
            _ => Fault::Allocation,
        };
        prover.downcast_ref::<proofmill_zkboo::gpu::Gpu>().inspect(|gpu| gpu.inject(fault));
        #[cfg(feature = "groth16")]
        prover.downcast_ref::<proofmill_groth16::Gpu>().inspect(|gpu| gpu.0.inject(fault));
    }
}
