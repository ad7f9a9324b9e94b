//! Predicts which device is quicker for a batch, from the times of earlier batches.
//!
//! A GPU takes about as long for one proof as for ten, so it is timed for each size of batch.

use std::collections::HashMap;
use std::time::Duration;

use proofmill_core::VerifierHash;
use proofmill_jobs::CircuitKey;

/// A first run also pays for compiling and allocating.
const RUNS_TO_TRUST: u32 = 2;
/// The slower device gets one batch in this many, in case its time was bad luck.
const RETRY_EVERY: u32 = 128;
/// Callers choose circuits and lengths, so the number of classes needs a bound.
const MAX_CLASSES: usize = 4096;

/// A circuit's hash, and its stored file if it has one. Anyone can upload a tiny proving key with another key's hash.
type CircuitId = (VerifierHash, Option<CircuitKey>);

/// Jobs with one circuit and the same options, whose proofs differ in size by less than twofold.
/// Within a class, time is proportional to size.
#[derive(Clone, Debug)]
pub(crate) struct JobClass {
    key: (CircuitId, Vec<u8>, u32),
    bytes: f64,
}

impl JobClass {
    pub(crate) fn new(circuit: CircuitId, options: &[u8], proof_bytes: u64) -> Self {
        let bytes = proof_bytes.max(1);
        Self { key: (circuit, options.into(), bytes.ilog2()), bytes: bytes as f64 }
    }
}

/// Seconds for each byte of proof.
#[derive(Default)]
struct TimePerByte {
    seconds: f64,
    runs: u32,
}

impl TimePerByte {
    /// Noise only ever adds time, so the estimate falls at once and rises slowly.
    fn observe(&mut self, seconds: f64) {
        self.seconds = if self.runs == 0 {
            seconds
        } else {
            seconds.min(0.75 * self.seconds + 0.25 * seconds)
        };
        self.runs = self.runs.saturating_add(1);
    }
}

#[derive(Default)]
struct Times {
    cpu: TimePerByte,
    /// Keyed by the log2 of the batch's size. The number counts the choices made at that size.
    gpu: HashMap<u32, (TimePerByte, u32)>,
}

#[derive(Default)]
pub(crate) struct Costs(HashMap<(CircuitId, Vec<u8>, u32), Times>);

impl Costs {
    fn times_of(&mut self, class: &JobClass) -> &mut Times {
        if self.0.len() >= MAX_CLASSES && !self.0.contains_key(&class.key) {
            self.0.clear();
        }
        self.0.entry(class.key.clone()).or_default()
    }

    pub(crate) fn cpu_took(&mut self, class: &JobClass, time: Duration) {
        self.times_of(class).cpu.observe(time.as_secs_f64() / class.bytes);
    }

    pub(crate) fn gpu_took(&mut self, class: &JobClass, jobs: usize, time: Duration) {
        let (per_byte, _) = self.times_of(class).gpu.entry(jobs.ilog2()).or_default();
        per_byte.observe(time.as_secs_f64() / class.bytes / jobs as f64);
    }

    /// A device that has not been timed yet is tried, the CPU first.
    pub(crate) fn prefer_gpu(&mut self, class: &JobClass, jobs: usize, threads: usize) -> bool {
        let Times { cpu, gpu } = self.times_of(class);
        let (gpu, choices) = gpu.entry(jobs.ilog2()).or_default();
        if cpu.runs < RUNS_TO_TRUST || gpu.runs < RUNS_TO_TRUST {
            return cpu.runs >= RUNS_TO_TRUST;
        }
        *choices = (*choices + 1) % RETRY_EVERY;
        let is_quicker = gpu.seconds * (jobs as f64) < cpu.seconds * jobs.div_ceil(threads) as f64;
        is_quicker != (*choices == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `rounds` batches go to a GPU that takes `gpu_us`, where a proof takes a core 1 ms.
    fn on_gpu(
        costs: &mut Costs,
        (jobs, threads): (usize, usize),
        gpu_us: u64,
        rounds: usize,
    ) -> usize {
        let class = JobClass::new(([1; 32], None), &[219], 650_000);
        let mut round = || {
            let on_gpu = costs.prefer_gpu(&class, jobs, threads);
            match on_gpu {
                true => costs.gpu_took(&class, jobs, Duration::from_micros(gpu_us)),
                false => costs.cpu_took(&class, Duration::from_millis(1)),
            }
            on_gpu
        };
        (0..rounds).filter(|_| round()).count()
    }

    #[test]
    fn a_small_batch_stays_on_the_cpu_and_a_large_one_goes_to_the_gpu() {
        let mut costs = Costs::default();
        assert_eq!(on_gpu(&mut costs, (1, 4), 1500, 100), RUNS_TO_TRUST as usize);
        assert_eq!(on_gpu(&mut costs, (32, 4), 3000, 100), 100);
        assert_eq!(on_gpu(&mut costs, (1, 4), 1500, 20), 0);
    }

    #[test]
    fn enough_threads_outrun_the_gpu() {
        assert_eq!(on_gpu(&mut Costs::default(), (32, 16), 3000, 100), RUNS_TO_TRUST as usize);
    }

    #[test]
    fn a_device_that_was_slow_once_gets_another_chance() {
        let mut costs = Costs::default();
        on_gpu(&mut costs, (32, 4), 900_000, 4);
        assert_eq!(on_gpu(&mut costs, (32, 4), 3000, RETRY_EVERY as usize + 10), 11);
    }

    #[test]
    fn what_is_kept_is_bounded() {
        let mut costs = Costs::default();
        for options in 0..3 * MAX_CLASSES {
            costs.cpu_took(
                &JobClass::new(([1; 32], None), &options.to_le_bytes(), 1),
                Duration::ZERO,
            );
            assert!(costs.0.len() <= MAX_CLASSES);
        }
    }
}
