//! Provers that go wrong on purpose. Only the end-to-end tests turn on the feature `faults`.

mod fake_long;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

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

/// Injects `PROOFMILL_GPU_FAULTS`, a list of `allocation` and `lost`, into a GPU's first dispatches.
#[cfg(feature = "gpu")]
pub(crate) fn inject(prover: &dyn proofmill_system::GpuProver) {
    use proofmill_zkboo::gpu::{Fault, Gpu};
    let Some(gpu) = (prover as &dyn std::any::Any).downcast_ref::<Gpu>() else { return };
    for name in std::env::var("PROOFMILL_GPU_FAULTS").unwrap_or_default().split_terminator(',') {
        gpu.inject(if name == "lost" { Fault::LostDevice } else { Fault::Allocation });
    }
}
