use prometheus::{HistogramVec, IntGauge, IntGaugeVec, Registry, histogram_opts, opts};
use proofmill_jobs::{register, seconds_buckets};

use crate::{Config, DEVICE};

pub(crate) struct Metrics {
    pub(crate) prove_seconds: HistogramVec,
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
        for system in &config.systems {
            prove_seconds.with_label_values(&[system.name, DEVICE]);
        }
        Self {
            prove_seconds,
            busy_slots: gauge("proofmill_worker_slots_busy", "Threads that hold a job."),
        }
    }
}
