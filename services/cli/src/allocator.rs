//! The process's allocator is mimalloc. Proofs are large and short-lived. The system's allocator returns
//! their pages between jobs, and faulting them in again costs more than proving does.

use mimalloc::MiMalloc;

#[cfg(not(debug_assertions))]
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

#[cfg(debug_assertions)]
#[global_allocator]
static ALLOCATOR: cap::Cap<MiMalloc> = cap::Cap::new(MiMalloc, usize::MAX);

/// Exports how many bytes are allocated and not yet freed, so that a test can find a leak. Resident
/// memory cannot tell a leak from the free pages that mimalloc keeps.
#[cfg(debug_assertions)]
pub(crate) fn export_heap_size(registry: &prometheus::Registry) {
    let (name, help) = ("proofmill_debug_heap_bytes", "Bytes allocated. Only in debug builds.");
    let gauge =
        prometheus::PullingGauge::new(name, help, Box::new(|| ALLOCATOR.allocated() as f64));
    proofmill_jobs::register(registry, gauge);
}
