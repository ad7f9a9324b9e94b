//! How much memory this process has, and how much it has used.

use std::sync::LazyLock;

use procfs_core::FromRead;
use procfs_core::process::Status;
use sysinfo::{MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Stands in for the machine's memory on a system that does not report it.
const ASSUMED_BYTES: u64 = 8 << 30;

/// The most memory that this process has had resident. Only Linux reports it.
///
/// `getrusage` will not do, because a child's figure there starts at its parent's.
pub fn peak_bytes() -> Option<u64> {
    Some(Status::from_file("/proc/self/status").ok()?.vmhwm? << 10)
}

/// The machine's memory, or the limit of this process's control group if that is lower.
pub fn available_bytes() -> u64 {
    static BYTES: LazyLock<u64> = LazyLock::new(|| reported_bytes().unwrap_or(ASSUMED_BYTES));
    *BYTES
}

fn reported_bytes() -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(std::process::id()));
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
    let group = system.process(pid).and_then(|process| process.cgroup_limits());
    Some(group.map_or(system.total_memory(), |group| group.total_memory)).filter(|&bytes| bytes > 0)
}
