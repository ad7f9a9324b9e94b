//! Timing and memory measurement for the benchmarks.

use std::process::Command;
use std::time::{Duration, Instant};

use proofmill_zkboo::{Engine, Instance};

/// The allocator that the `proofmill` binary uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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

/// Returns each task's time in milliseconds, measured over up to 41 rounds. In each round, a task
/// warms up and then runs for at least 5 ms. The first task's time is its median. Every other
/// task's time comes from the median of its ratio to the first task within a round, because other
/// load on the machine disturbs that ratio least.
pub(crate) fn medians<const N: usize>(tasks: [&dyn Fn(); N]) -> [f64; N] {
    let turn = |task: &dyn Fn()| {
        task();
        let (started, mut times) = (Instant::now(), Vec::new());
        while started.elapsed() < Duration::from_millis(5) {
            let start = Instant::now();
            task();
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        median(times)
    };
    let started = Instant::now();
    let rounds = (0..41).take_while(|&round| round < 7 || started.elapsed().as_secs() < 15);
    let rounds: Vec<[f64; N]> = rounds.map(|_| tasks.map(turn)).collect();
    let first = median(rounds.iter().map(|round| round[0]).collect());
    std::array::from_fn(|i| {
        first * median(rounds.iter().map(|round| round[i] / round[0]).collect())
    })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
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
