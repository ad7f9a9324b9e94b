use prometheus::core::Collector;
use prometheus::{GaugeVec, HistogramVec, IntCounterVec, IntGauge, Registry, histogram_opts, opts};

use crate::job::ChangedJob;
use crate::store::{Backlog, JobStore};
use crate::{Job, Lane, Result, State, Storage, Worker};

/// Registers a new metric with `registry`, and returns the metric.
pub fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> M {
    let metric = metric.expect("a valid name and labels");
    registry.register(Box::new(metric.clone())).expect("a name that is registered once");
    metric
}

/// A gauge of whether something works, which starts at 1.
pub(crate) fn up_gauge(name: &str, help: &str) -> IntGauge {
    let gauge = IntGauge::new(name, help).expect("a valid name");
    gauge.set(1);
    gauge
}

/// Histogram buckets from 100 µs to an hour.
pub fn seconds_buckets() -> Vec<f64> {
    let tenths_of_a_millisecond =
        (0..6).flat_map(|power| [1.0, 2.5, 5.0].map(|m| m * 10f64.powi(power)));
    tenths_of_a_millisecond
        .map(|tenths| tenths / 1e4)
        .chain([120.0, 300.0, 900.0, 3600.0])
        .collect()
}

pub(crate) struct Metrics {
    pub(crate) submitted: IntCounterVec,
    pub(crate) retried: IntCounterVec,
    finished: IntCounterVec,
    wait_seconds: HistogramVec,
    job_seconds: HistogramVec,
    proof_bytes: HistogramVec,
}

impl Metrics {
    pub(crate) fn new(registry: &Registry, lanes: &[Lane]) -> Self {
        let counter = |name: &str, help: &str, labels: &[&str]| {
            register(registry, IntCounterVec::new(opts!(name, help), labels))
        };
        let histogram = |name: &str, help: &str, buckets| {
            register(registry, HistogramVec::new(histogram_opts!(name, help, buckets), &["system"]))
        };
        let sizes = (4..=15).map(|power| 4f64.powi(power)).collect();
        let metrics = Self {
            submitted: counter("proofmill_jobs_submitted_total", "Jobs accepted.", &["system"]),
            retried: counter(
                "proofmill_jobs_retried_total",
                "Jobs queued again after a crash.",
                &["system"],
            ),
            finished: counter("proofmill_jobs_finished_total", "Jobs ended.", &["system", "state"]),
            wait_seconds: histogram(
                "proofmill_job_wait_seconds",
                "From acceptance to a claim.",
                seconds_buckets(),
            ),
            job_seconds: histogram(
                "proofmill_job_seconds",
                "From acceptance to the end.",
                seconds_buckets(),
            ),
            proof_bytes: histogram("proofmill_proof_bytes", "Sizes of stored proofs.", sizes),
        };
        for Lane { system, .. } in lanes {
            metrics.submitted.with_label_values(&[system]);
            metrics.retried.with_label_values(&[system]);
            for state in State::ALL.into_iter().filter(|state| state.has_ended()) {
                metrics.finished.with_label_values(&[system, state.as_str()]);
            }
            for histogram in [&metrics.wait_seconds, &metrics.job_seconds, &metrics.proof_bytes] {
                histogram.with_label_values(&[system]);
            }
        }
        metrics
    }

    pub(crate) fn claimed(&self, job: &Job) {
        let waited = job.started_us.map_or(0, |us| us - job.created_us).max(0) as f64 / 1e6;
        self.wait_seconds.with_label_values(&[&job.lane.system]).observe(waited);
    }

    pub(crate) fn ended(&self, job: &ChangedJob) {
        let system = job.lane.system.as_str();
        self.finished.with_label_values(&[system, job.state.as_str()]).inc();
        self.job_seconds.with_label_values(&[system]).observe(job.seconds.max(0.0));
        if job.state == State::Succeeded {
            self.proof_bytes.with_label_values(&[system]).observe(job.proof_bytes as f64);
        }
    }
}

fn register_workers(registry: &Registry, workers: &[Worker]) {
    let count = |is_counted: fn(&&Worker) -> bool| workers.iter().filter(is_counted).count() as i64;
    for (name, help, count) in [
        (
            "proofmill_workers_alive",
            "Workers that have reported lately.",
            count(|it| it.process.is_alive()),
        ),
        (
            "proofmill_workers_vanished",
            "Workers that vanished with jobs in the last 15 minutes.",
            count(|it| it.stranded_jobs() > 0),
        ),
    ] {
        register(registry, IntGauge::new(name, help)).set(count);
    }
}

pub(crate) async fn database_gauges(storage: &Storage, lanes: &[Lane]) -> Result<Registry> {
    let store = JobStore::new(&storage.database);
    let (backlog, stored_bytes) = tokio::try_join!(store.backlog(), store.stored_bytes())?;
    let registry = Registry::new();
    register_workers(&registry, &storage.overview.workers(&storage.processes.list().await?).await?);
    let [depth, oldest, running] = [
        ("proofmill_queue_depth", "Queued jobs."),
        ("proofmill_queue_oldest_seconds", "How long the oldest queued job has waited."),
        ("proofmill_jobs_running", "Running jobs."),
    ]
    .map(|(name, help)| {
        register(&registry, GaugeVec::new(opts!(name, help), &["system", "device"]))
    });
    let series =
        |gauge: &GaugeVec, lane: &Lane| gauge.with_label_values(&[&lane.system, &lane.device]);
    for lane in lanes {
        for gauge in [&depth, &oldest, &running] {
            series(gauge, lane);
        }
    }
    for Backlog { lane, state, jobs, oldest_seconds, .. } in backlog {
        if state == State::Running {
            series(&running, &lane).add(jobs as f64);
        } else {
            series(&depth, &lane).add(jobs as f64);
            let oldest = series(&oldest, &lane);
            oldest.set(oldest.get().max(oldest_seconds));
        }
    }
    let stored =
        IntGauge::new("proofmill_stored_bytes", "Bytes of stored proofs, ended jobs and circuits.");
    register(&registry, stored).set(stored_bytes.iter().map(|(_, bytes)| bytes).sum());
    Ok(registry)
}
