//! The process's allocator is mimalloc. Proofs are large and short-lived. The system allocator
//! returns their pages to the kernel between jobs, and faulting the pages in again costs more than
//! proving does.

use mimalloc::MiMalloc;

#[cfg(not(debug_assertions))]
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

#[cfg(debug_assertions)]
#[global_allocator]
static ALLOCATOR: cap::Cap<MiMalloc> = cap::Cap::new(MiMalloc, usize::MAX);

/// Creates the registry for a server's metrics.
///
/// In a debug build, the registry also exports how many bytes are allocated, so that a test can
/// find a leak. Resident memory cannot tell a leak from the free pages that mimalloc keeps.
pub(crate) fn metrics_registry() -> prometheus::Registry {
    let registry = prometheus::Registry::new();
    #[cfg(debug_assertions)]
    {
        let (name, help) = ("proofmill_debug_heap_bytes", "Bytes allocated. Only in debug builds.");
        let gauge =
            prometheus::PullingGauge::new(name, help, Box::new(|| ALLOCATOR.allocated() as f64));
        proofmill_jobs::register(&registry, gauge);
    }
    registry
}
