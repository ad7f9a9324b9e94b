//! Timing and memory measurement for the benchmarks.

mod timing;

use std::process::Command;

use proofmill_zkboo::{Engine, Instance};
pub(crate) use timing::medians;

/// The variable that tells a child process to measure one proof's memory. Its value is the size to
/// prove.
pub(crate) const MEASURE_MEMORY: &str = "PROOFMILL_BENCH_MEMORY";

/// Makes a whole proof, including entropy, allocation, encoding and wiping.
pub(crate) fn prove(
    engine: &Engine,
    instance: &Instance,
    input: &[u8],
    repetitions: u32,
) -> Vec<u8> {
    let mut entropy = [0; 32];
    getrandom::fill(&mut entropy).expect("system entropy");
    engine.prove(instance, input, repetitions, &entropy).expect("a proof")
}

/// This process's peak resident memory, if the operating system reports it.
fn peak_resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(1024.0 * line.trim_end_matches("kB").trim().parse::<f64>().ok()?)
}

pub(crate) fn print_peak() {
    print!("{}", peak_resident_bytes().unwrap_or(f64::NAN));
}

pub(crate) fn peak_of_a_new_process(size: usize) -> f64 {
    let program = std::env::current_exe().expect("this program's path");
    let child = Command::new(program).env(MEASURE_MEMORY, size.to_string()).output();
    String::from_utf8_lossy(&child.expect("a child process").stdout).parse().expect("a number")
}
