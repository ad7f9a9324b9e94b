//! A service to measure.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use proofmill_client::Client;
use proofmill_client::proto::JobSpec;
use proofmill_tests::{Daemon, Deployment, Setup, median, milliseconds};
use rustix::process::Signal;

pub(crate) const JOBS: usize = 8192;
pub(crate) const ONE_GATE: &str = "1 3\n2 1 1\n1 1\n\n2 1 0 1 2 AND\n";
pub(crate) const GATE_INPUT: &str = r#"{"inputs": ["1", "1"]}"#;
pub(crate) const VOLE: &str = "sha256 --system vole";
pub(crate) const GATE: &str = "gate --input gate.json";

/// An API, and a client of it.
pub(crate) struct Service {
    pub(crate) deployment: Deployment,
    pub(crate) api: Daemon,
    pub(crate) client: Client,
}

impl Service {
    pub(crate) async fn start(deployment: Deployment, flags: &str) -> Self {
        let api = deployment.serve(&format!("--device cpu --max-queued-jobs 100000 {flags}")).await;
        deployment.folder.write("gate.txt", ONE_GATE);
        deployment.folder.write("gate.json", GATE_INPUT);
        deployment.folder.json(&format!("circuits add gate gate.txt --server {}", api.url())).await;
        Self { client: api.client().await, api, deployment }
    }

    pub(crate) async fn on_postgres(binary: Option<&str>) -> Self {
        let setup = Setup { on_disk: true, flags: "-c max_connections=500", ..Setup::default() };
        let mut deployment = Deployment::servers_with(setup).await;
        deployment.folder.binary = binary.map(Into::into).unwrap_or(deployment.folder.binary);
        Self::start(deployment, "--workers 0").await
    }

    pub(crate) async fn worker(&self, flags: &str) -> Daemon {
        self.deployment.worker(&format!("--device cpu --metrics-listen 127.0.0.1:0 {flags}")).await
    }

    /// Empties the tables, so that no measurement pays for the rows of another.
    pub(crate) async fn reset(&self) {
        if let Some((postgres, _)) = &self.deployment.servers {
            postgres.execute("TRUNCATE jobs, proof_chunks, stored_bytes").await;
            postgres.execute("CHECKPOINT").await;
        }
    }

    /// Returns the proofs a second.
    pub(crate) async fn load(&self, jobs: usize, flags: &str) -> f64 {
        let line = format!("load {flags} --jobs {jobs} --server {}", self.api.url());
        self.deployment.folder.json(&line).await["proofs_per_second"].as_f64().unwrap()
    }

    pub(crate) async fn submit(&self, specs: impl Iterator<Item = JobSpec>) {
        for batch in specs.collect::<Vec<_>>().chunks(256) {
            self.client.submit_batch(batch.into()).await.unwrap();
        }
    }

    pub(crate) async fn until_proved(&self) {
        let mut connection = self.deployment.postgres().connect().await;
        let left = "SELECT FROM jobs WHERE id = (SELECT id FROM jobs ORDER BY id DESC LIMIT 1) AND ended_at IS NULL
                    UNION ALL SELECT FROM jobs WHERE state = 'running' LIMIT 1";
        while sqlx::query(left).fetch_optional(&mut connection).await.unwrap().is_some() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// The median milliseconds of a `Prove` call that returns its proof, while nothing else runs.
    pub(crate) async fn idle_call(&self, system: &str) -> f64 {
        let spec = JobSpec {
            circuit: "sha256".into(),
            system: system.into(),
            witness: vec![b'x'; 55],
            ..JobSpec::default()
        };
        let mut times = Vec::new();
        for _ in 0..50 {
            tokio::time::sleep(Duration::from_millis(15)).await;
            times
                .push(milliseconds(async { self.client.prove(spec.clone()).await.unwrap() }).await);
        }
        median(times)
    }

    /// The CPU milliseconds that PostgreSQL takes during `work`, for each of `count`.
    pub(crate) async fn cost<T>(&self, count: usize, work: impl Future<Output = T>) -> f64 {
        let script = "cat /proc/[0-9]*/stat 2>/dev/null | awk -v p=$(head -1 data/postmaster.pid) -v hz=$(getconf CLK_TCK) \
                      '$1 == p || $4 == p { ticks += $14 + $15 + $16 + $17 } END { print 1000 * ticks / hz }'";
        let used = async || {
            self.deployment.postgres().host().run(script).await.trim().parse::<f64>().unwrap()
        };
        let before = used().await;
        work.await;
        (used().await - before) / count as f64
    }

    /// The CPU milliseconds that the API takes for each job, with 32 callers at once.
    pub(crate) async fn api_cost(&self, one_job: impl AsyncFn()) -> f64 {
        self.reset().await;
        let before = self.api.processor_time();
        stream::iter(0..JOBS / 2).for_each_concurrent(32, |_| one_job()).await;
        let used = self.api.processor_time() - before;
        self.until_proved().await;
        used.as_secs_f64() * 1e3 / (JOBS / 2) as f64
    }

    /// The cost of each job while a worker empties a queue that `change` has rearranged.
    pub(crate) async fn cost_to_drain(&self, change: &'static str) -> f64 {
        self.reset().await;
        self.submit((0..JOBS).map(|_| gate())).await;
        self.deployment.postgres().execute(change).await;
        self.deployment.postgres().execute("VACUUM jobs").await;
        let drain = async {
            let worker = self.worker("").await;
            self.until_proved().await;
            worker
        };
        self.cost(JOBS, drain).await
    }

    /// The cost of each job while workers of one thread empty a queue. The workers have already made their connections.
    pub(crate) async fn cost_with_workers(&self, workers: usize) -> f64 {
        let workers = join_all((0..workers).map(|_| self.worker("--threads 1"))).await;
        self.load(JOBS / 4, &format!("{GATE} --batch 256")).await;
        self.reset().await;
        workers.iter().for_each(|worker| worker.signal(Signal::STOP));
        self.submit((0..JOBS).map(|_| gate())).await;
        let drain = async {
            workers.iter().for_each(|worker| worker.signal(Signal::CONT));
            self.until_proved().await;
        };
        self.cost(JOBS, drain).await
    }
}

pub(crate) fn gate() -> JobSpec {
    JobSpec { circuit: "gate".into(), witness: GATE_INPUT.into(), ..JobSpec::default() }
}
