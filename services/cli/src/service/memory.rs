use std::fs::read_to_string;
use std::path::Path;

/// For a system that does not say.
const ASSUMED_BYTES: u64 = 8 << 30;

fn bytes_in(file: &str, label: &str) -> Option<u64> {
    let facts = read_to_string(file).ok()?;
    let value = facts.lines().find_map(|line| line.strip_prefix(label))?;
    value.trim_end_matches("kB").trim().parse::<u64>().ok().map(|kibibytes| kibibytes << 10)
}

/// The most that this process has had resident, on a system that says.
pub(crate) fn peak_bytes() -> Option<u64> {
    bytes_in("/proc/self/status", "VmHWM:")
}

/// The machine's memory, or less if a control group limits this process.
pub(crate) fn available_bytes() -> u64 {
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let root = Path::new("/sys/fs/cgroup");
    let files = Path::new(own).ancestors().map(|group| root.join(group).join("memory.max"));
    let files = files.chain([root.join("memory/memory.limit_in_bytes")]);
    let limits = files.filter_map(|file| read_to_string(file).ok()?.trim().parse().ok());
    limits.fold(bytes_in("/proc/meminfo", "MemTotal:").unwrap_or(ASSUMED_BYTES), u64::min)
}
