use prometheus::{
    HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Registry, histogram_opts, opts,
};
use proofmill_jobs::{register, seconds_buckets};

use crate::{Config, DEVICE};

pub(crate) struct Metrics {
    pub(crate) prove_seconds: HistogramVec,
    pub(crate) self_check_failures: IntCounterVec,
    pub(crate) busy_slots: IntGauge,
}

impl Metrics {
    pub(crate) fn new(registry: &Registry, config: &Config) -> Self {
        let gauge = |name: &str, help: &str| {
            register(registry, IntGaugeVec::new(opts!(name, help), &["device"]))
                .with_label_values(&[DEVICE])
        };
        gauge("proofmill_worker_slots", "Threads that can prove.").set(config.threads as i64);
        let help = "Time to make a proof and check it.";
        let options = histogram_opts!("proofmill_prove_seconds", help, seconds_buckets());
        let prove_seconds = register(registry, HistogramVec::new(options, &["system", "device"]));
        let options =
            opts!("proofmill_self_check_failures_total", "New proofs that were found wrong.");
        let self_check_failures =
            register(registry, IntCounterVec::new(options, &["system", "device"]));
        for system in &config.systems {
            self_check_failures.with_label_values(&[system.name, DEVICE]);
            prove_seconds.with_label_values(&[system.name, DEVICE]);
        }
        Self {
            prove_seconds,
            self_check_failures,
            busy_slots: gauge("proofmill_worker_slots_busy", "Threads that hold a job."),
        }
    }
}
