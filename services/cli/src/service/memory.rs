use std::fs::read_to_string;
use std::path::Path;

/// For a system that does not say.
const ASSUMED_BYTES: u64 = 8 << 30;

/// The machine's memory, or less if a control group limits this process.
pub(crate) fn available_bytes() -> u64 {
    let physical = || {
        let facts = read_to_string("/proc/meminfo").ok()?;
        let total = facts.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
        total.trim_end_matches("kB").trim().parse::<u64>().ok().map(|kibibytes| kibibytes << 10)
    };
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let root = Path::new("/sys/fs/cgroup");
    let files = Path::new(own).ancestors().map(|group| root.join(group).join("memory.max"));
    let files = files.chain([root.join("memory/memory.limit_in_bytes")]);
    let limits = files.filter_map(|file| read_to_string(file).ok()?.trim().parse().ok());
    limits.fold(physical().unwrap_or(ASSUMED_BYTES), u64::min)
}
