//! Timing and memory measurement for the benchmark.

use std::time::{Duration, Instant};

use proofmill_circuit::builtin::Hash;
use proofmill_circuit::word::Circuit;
use proofmill_core::Control;
use proofmill_zkboo::{Engine, Instance};

pub(crate) struct Case {
    pub(crate) message: Vec<u8>,
    circuit: Circuit,
    digest: Vec<u8>,
    repetitions: u32,
}

impl Case {
    pub(crate) fn new(hash: Hash, length: usize, repetitions: u32) -> Self {
        let (message, circuit) = (vec![b'x'; length], hash.circuit(length));
        let digest = circuit.trace(&message, &Control::default()).expect("not cancelled").output;
        Self { message, circuit, digest, repetitions }
    }

    fn instance(&self) -> Instance<'_> {
        Instance { circuit: &self.circuit, output: &self.digest, header: b"" }
    }

    /// A whole proof: entropy, allocation, encoding and wiping included.
    pub(crate) fn prove(&self, engine: &Engine) -> Vec<u8> {
        let mut entropy = [0; 32];
        getrandom::fill(&mut entropy).expect("system entropy");
        engine.prove(&self.instance(), &self.message, self.repetitions, &entropy).expect("a proof")
    }

    pub(crate) fn verify(&self, engine: &Engine, proof: &[u8]) {
        engine.verify(&self.instance(), proof).expect("a valid proof");
    }
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The milliseconds of each task, over 41 rounds. In each, a task warms up and then runs for at
/// least 5 ms. The first task's time is its median; the others' follow from the median of their
/// ratio to it within a round, which a machine's busy spells disturb least.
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
    let rounds: Vec<[f64; N]> = (0..41).map(|_| tasks.map(turn)).collect();
    let first = median(rounds.iter().map(|round| round[0]).collect());
    std::array::from_fn(|i| {
        first * median(rounds.iter().map(|round| round[i] / round[0]).collect())
    })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The most memory that this process has had resident, where the system says.
pub(crate) fn peak_resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(1024.0 * line.trim_end_matches("kB").trim().parse::<f64>().ok()?)
}
