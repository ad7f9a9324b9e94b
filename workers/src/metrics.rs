use prometheus::{
    CounterVec, Histogram, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Registry,
    histogram_opts, opts,
};
use proofmill_jobs::{Lane, register, seconds_buckets};

use crate::batches::BATCH_JOBS;

/// The label of each [`KeySource`](crate::disk_cache::KeySource).
pub(crate) const KEY_SOURCES: [&str; 4] = ["disk", "fetched", "repaired", "not_kept"];

pub(crate) struct Metrics {
    pub(crate) prove_seconds: HistogramVec,
    pub(crate) self_check_failures: IntCounterVec,
    pub(crate) key_loads: IntCounterVec,
    slots: IntGaugeVec,
    busy_slots: IntGaugeVec,
}

impl Metrics {
    pub(crate) fn new(registry: &Registry, lanes: &[Lane]) -> Self {
        let gauge = |name: &str, help: &str| {
            register(registry, IntGaugeVec::new(opts!(name, help), &["device"]))
        };
        let help = "Time to make a proof and check it.";
        let options = histogram_opts!("proofmill_prove_seconds", help, seconds_buckets());
        let prove_seconds = register(registry, HistogramVec::new(options, &["system", "device"]));
        let options =
            opts!("proofmill_self_check_failures_total", "New proofs that were found wrong.");
        let self_check_failures =
            register(registry, IntCounterVec::new(options, &["system", "device"]));
        for Lane { system, device } in lanes {
            self_check_failures.with_label_values(&[system, device]);
            prove_seconds.with_label_values(&[system, device]);
        }
        let options =
            opts!("proofmill_key_loads_total", "Proving keys that were loaded into memory.");
        let key_loads = register(registry, IntCounterVec::new(options, &["source"]));
        for source in KEY_SOURCES {
            key_loads.with_label_values(&[source]);
        }
        Self {
            prove_seconds,
            key_loads,
            self_check_failures,
            slots: gauge(
                "proofmill_worker_slots",
                "Threads that can prove, or places for jobs on the GPU.",
            ),
            busy_slots: gauge(
                "proofmill_worker_slots_busy",
                "Slots or GPU places that a job holds.",
            ),
        }
    }

    /// Sets the number of a device's slots, and returns the gauge of its busy slots.
    pub(crate) fn slots(&self, device: &str, count: usize) -> IntGauge {
        self.slots.with_label_values(&[device]).set(count as i64);
        self.busy_slots.with_label_values(&[device])
    }
}

/// Why a job that was meant for the GPU went to the CPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fallback {
    Fault,
    TooLarge,
    WrongProof,
    /// Some job of its batch could not be read. The CPU finds out which.
    Job,
    /// The job's system cannot use this adapter, or its key is no honest one.
    Unsupported,
}

const FALLBACKS: [&str; 5] = ["fault", "too_large", "wrong_proof", "job", "unsupported"];

pub(crate) struct GpuMetrics {
    pub(crate) batch_jobs: Histogram,
    pub(crate) seconds: CounterVec,
    fallbacks: IntCounterVec,
}

impl GpuMetrics {
    pub(crate) fn new(registry: &Registry, lanes: &[Lane]) -> Self {
        let sizes = (0..=BATCH_JOBS.ilog2()).map(|power| f64::from(1 << power)).collect();
        let batch_jobs = histogram_opts!(
            "proofmill_gpu_batch_jobs",
            "Jobs in each batch that the GPU proved.",
            sizes
        );
        let options = opts!("proofmill_gpu_seconds_total", "Time that proofs had the GPU.");
        let seconds = register(registry, CounterVec::new(options, &["system"]));
        for lane in lanes.iter().filter(|lane| lane.device == Lane::GPU) {
            seconds.with_label_values(&[&lane.system]);
        }
        let options =
            opts!("proofmill_gpu_fallbacks_total", "Jobs for the GPU that went to the CPU.");
        let fallbacks = register(registry, IntCounterVec::new(options, &["cause"]));
        for cause in FALLBACKS {
            fallbacks.with_label_values(&[cause]);
        }
        Self {
            batch_jobs: register(registry, Histogram::with_opts(batch_jobs)),
            seconds,
            fallbacks,
        }
    }

    pub(crate) fn fell_back(&self, cause: Fallback, jobs: usize) {
        self.fallbacks.with_label_values(&[FALLBACKS[cause as usize]]).inc_by(jobs as u64);
    }
}
