//! Compares the service with its engine for small proofs, and measures what a job costs PostgreSQL.
//!
//! Run `cargo build --release && cargo bench --bench throughput`. Name `rates`, `costs`, `workers` or `http` to run only that
//! part. If `BASELINE` names another `proofmill` binary, `rates` compares with that one too. The servers run natively with
//! their default durability. Their files are in the temporary folder, which should be on a real disk.
#![allow(clippy::unwrap_used, reason = "a benchmark reports by panicking")]

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use proofmill_client::Client;
use proofmill_client::proto::{Device, JobSpec};
use proofmill_tests::{Daemon, Deployment, Http, Setup, median, milliseconds};
use rustix::process::Signal;

const ROUNDS: usize = 3;
const JOBS: usize = 8192;
const ONE_GATE: &str = "1 3\n2 1 1\n1 1\n\n2 1 0 1 2 AND\n";
const GATE_INPUT: &str = r#"{"inputs": ["1", "1"]}"#;
const VOLE: &str = "sha256 --system vole";
const GATE: &str = "gate --input gate.json";

/// An API, and a client of it.
struct Service {
    deployment: Deployment,
    api: Daemon,
    client: Client,
}

impl Service {
    async fn start(deployment: Deployment, flags: &str) -> Self {
        let api = deployment.serve(&format!("--device cpu --max-queued-jobs 100000 {flags}")).await;
        deployment.folder.write("gate.txt", ONE_GATE);
        deployment.folder.write("gate.json", GATE_INPUT);
        deployment.folder.json(&format!("circuits add gate gate.txt --server {}", api.url())).await;
        Self { client: api.client().await, api, deployment }
    }

    async fn on_postgres(binary: Option<&str>) -> Self {
        let setup = Setup { on_disk: true, flags: "-c max_connections=500", ..Setup::default() };
        let mut deployment = Deployment::servers_with(setup).await;
        deployment.folder.binary = binary.map(Into::into).unwrap_or(deployment.folder.binary);
        Self::start(deployment, "--workers 0").await
    }

    async fn worker(&self, flags: &str) -> Daemon {
        self.deployment.worker(&format!("--device cpu --metrics-listen 127.0.0.1:0 {flags}")).await
    }

    /// Empties the tables, so that no measurement pays for the rows of another.
    async fn reset(&self) {
        if let Some((postgres, _)) = &self.deployment.servers {
            postgres.execute("TRUNCATE jobs, proof_chunks, stored_bytes").await;
            postgres.execute("CHECKPOINT").await;
        }
    }

    /// Returns the proofs a second.
    async fn load(&self, jobs: usize, flags: &str) -> f64 {
        let line = format!("load {flags} --jobs {jobs} --server {}", self.api.url());
        self.deployment.folder.json(&line).await["proofs_per_second"].as_f64().unwrap()
    }

    async fn submit(&self, specs: impl Iterator<Item = JobSpec>) {
        for batch in specs.collect::<Vec<_>>().chunks(256) {
            self.client.submit_batch(batch.into()).await.unwrap();
        }
    }

    async fn until_proved(&self) {
        let mut connection = self.deployment.postgres().connect().await;
        let left = "SELECT FROM jobs WHERE id = (SELECT id FROM jobs ORDER BY id DESC LIMIT 1) AND ended_at IS NULL
                    UNION ALL SELECT FROM jobs WHERE state = 'running' LIMIT 1";
        while sqlx::query(left).fetch_optional(&mut connection).await.unwrap().is_some() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// The median milliseconds of a `Prove` call that returns its proof, while nothing else runs.
    async fn idle_call(&self, system: &str) -> f64 {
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
    async fn cost<T>(&self, count: usize, work: impl Future<Output = T>) -> f64 {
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
    async fn api_cost(&self, one_job: impl AsyncFn()) -> f64 {
        self.reset().await;
        let before = self.api.processor_time();
        stream::iter(0..JOBS / 2).for_each_concurrent(32, |_| one_job()).await;
        let used = self.api.processor_time() - before;
        self.until_proved().await;
        used.as_secs_f64() * 1e3 / (JOBS / 2) as f64
    }

    /// The cost of each job while a worker empties a queue that `change` has rearranged.
    async fn cost_to_drain(&self, change: &'static str) -> f64 {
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
    async fn cost_with_workers(&self, workers: usize) -> f64 {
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

fn gate() -> JobSpec {
    JobSpec { circuit: "gate".into(), witness: GATE_INPUT.into(), ..JobSpec::default() }
}

/// Each row has one figure for each round. Prints the medians, and the median ratio to an earlier row.
#[derive(Default)]
struct Table(Vec<(&'static str, Option<&'static str>, Vec<f64>)>);

impl Table {
    fn add(&mut self, name: &'static str, against: Option<&'static str>, figure: f64) {
        match self.0.iter_mut().find(|row| row.0 == name) {
            Some(row) => row.2.push(figure),
            None => self.0.push((name, against, vec![figure])),
        }
    }

    fn print(&self, title: &str) {
        println!("\n{title}");
        for (name, against, figures) in &self.0 {
            let other = self.0.iter().find(|row| Some(row.0) == *against);
            let ratio = other.map(|(other, _, theirs)| {
                let ratios = figures.iter().zip(theirs).map(|(ours, theirs)| ours / theirs);
                format!("{:.2} times {other}", median(ratios.collect()))
            });
            println!("{name:<44}{:>10.3}  {}", median(figures.clone()), ratio.unwrap_or_default());
        }
    }
}

async fn rates() {
    let (service, embedded) =
        (Service::on_postgres(None).await, Service::start(Deployment::embedded().await, "").await);
    let mut baseline = None;
    if let Ok(binary) = std::env::var("BASELINE") {
        let service = Service::on_postgres(Some(&binary)).await;
        baseline = Some((service.worker("").await, service));
    }
    let (_worker, cores) =
        (service.worker("").await, std::thread::available_parallelism().unwrap());
    let mut table = Table::default();
    for _ in 0..ROUNDS {
        let engine = service
            .deployment
            .folder
            .json(&format!("bench {VOLE} --threads {cores} --seconds 4"))
            .await;
        table.add("the engine", None, engine["checked_proofs_per_second"].as_f64().unwrap());
        for (name, on_sqlite, against, flags, jobs) in [
            ("batches", "batches on SQLite", "the engine", format!("{VOLE} --batch 256"), JOBS / 2),
            ("single calls", "single calls on SQLite", "the engine", VOLE.into(), JOBS / 2),
            (
                "one gate",
                "one gate on SQLite",
                "one gate on the baseline",
                format!("{GATE} --batch 256"),
                JOBS,
            ),
        ] {
            service.reset().await;
            table.add(name, Some(against), service.load(jobs, &flags).await);
            table.add(on_sqlite, Some(name), embedded.load(jobs, &flags).await);
        }
        let old_call = "ms of an idle ZKBoo call on the baseline";
        table.add("ms of an idle vole call", Some(old_call), service.idle_call("vole").await);
        table.add("ms of an idle ZKBoo call", Some(old_call), service.idle_call("zkboo").await);
        if let Some((_, old)) = &baseline {
            old.reset().await;
            let proving = async {
                old.submit((0..JOBS / 2).map(|_| gate())).await;
                old.until_proved().await;
            };
            table.add(
                "one gate on the baseline",
                None,
                1e3 * (JOBS / 2) as f64 / milliseconds(proving).await,
            );
            table.add(old_call, None, old.idle_call("zkboo").await);
        }
    }
    table.print("Proofs a second");
}

async fn costs() {
    let (service, mut table) = (Service::on_postgres(None).await, Table::default());
    let postgres = service.deployment.postgres();
    let many_tenants = "UPDATE jobs SET tenant = 'tenant ' || abs(hashtext(id::text) % 1000)";
    for _ in 0..ROUNDS {
        let worker = service.worker("").await;
        for (base, with_others, with_snapshot, flags) in [
            (
                "batches",
                "  beside 20,000 jobs for a GPU",
                "  under a snapshot",
                format!("{GATE} --batch 256"),
            ),
            ("single calls", "  beside 20,000 jobs for a GPU ", "  under a snapshot ", GATE.into()),
        ] {
            service.reset().await;
            table.add(base, None, service.cost(JOBS, service.load(JOBS, &flags)).await);
            service.reset().await;
            service
                .submit((0..20_000).map(|_| JobSpec { device: Device::Gpu.into(), ..gate() }))
                .await;
            table.add(
                with_others,
                Some(base),
                service.cost(JOBS, service.load(JOBS, &flags)).await,
            );
            service.reset().await;
            let _backup = postgres
                .execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM tenants")
                .await;
            table.add(
                with_snapshot,
                Some(base),
                service.cost(JOBS, service.load(JOBS, &flags)).await,
            );
        }
        worker.stop().await;
        table.add("a full queue", None, service.cost_to_drain("").await);
        table.add(
            "  of 1,000 tenants",
            Some("a full queue"),
            service.cost_to_drain(many_tenants).await,
        );

        service.reset().await;
        postgres.execute("ALTER TABLE jobs SET (autovacuum_enabled = false); ANALYZE jobs").await;
        let keyed = |number: usize| JobSpec { idempotency_key: number.to_string(), ..gate() };
        let one_by_one = async |first| {
            for number in first..first + 1000 {
                service.client.submit(keyed(number)).await.unwrap();
            }
        };
        table.add("a keyed submission", None, service.cost(1000, one_by_one(0)).await);
        service.submit((1000..20_000).map(keyed)).await;
        table.add(
            "  after 20,000 keys",
            Some("a keyed submission"),
            service.cost(1000, one_by_one(20_000)).await,
        );
        service.reset().await;
        postgres.execute("ALTER TABLE jobs RESET (autovacuum_enabled)").await;
    }
    table.print("PostgreSQL's CPU milliseconds for each job of one gate");
}

async fn workers() {
    let (service, mut table) = (Service::on_postgres(None).await, Table::default());
    for _ in 0..ROUNDS {
        for (name, count) in [("1 worker", 1), ("4 workers", 4), ("16 workers", 16)] {
            table.add(name, Some("1 worker"), service.cost_with_workers(count).await);
        }
    }
    table.print("PostgreSQL's CPU milliseconds for each job of one gate, from a full queue");
}

async fn http() {
    let (service, mut table) = (Service::on_postgres(None).await, Table::default());
    let (_worker, client) = (service.worker("").await, &service.client);
    let spec = JobSpec {
        circuit: "sha256".into(),
        system: "vole".into(),
        witness: "abc".into(),
        ..JobSpec::default()
    };
    let body = r#"{"circuit": "sha256", "system": "vole", "text": "abc"}"#;
    let [http1, http2] = [false, true].map(|is_http2| Http::new(service.api.url(), is_http2));
    for _ in 0..ROUNDS {
        let submit = async || drop(client.submit(spec.clone()).await.unwrap());
        table.add("SubmitJob", None, service.api_cost(submit).await);
        for (name, http) in [("POST /v1/jobs, HTTP/1.1", &http1), ("POST /v1/jobs, HTTP/2", &http2)]
        {
            let submit = async || assert_eq!(http.post("/v1/jobs", body).await.status, 202);
            table.add(name, Some("SubmitJob"), service.api_cost(submit).await);
        }
        let prove = async || drop(client.prove(spec.clone()).await.unwrap());
        table.add("Prove", None, service.api_cost(prove).await);
        let prove = async || assert_eq!(http1.post("/v1/prove", body).await.status, 200);
        table.add("POST /v1/prove", Some("Prove"), service.api_cost(prove).await);
        let wait_and_download = async || {
            let job = http1.post("/v1/jobs?wait=60", body).await.json(200);
            assert_eq!(
                http1.get(&format!("/v1/jobs/{}/proof", job["id"].as_str().unwrap())).await.status,
                200
            );
        };
        table.add(
            "POST /v1/jobs?wait, then its proof",
            Some("Prove"),
            service.api_cost(wait_and_download).await,
        );
    }
    table.print("The API's CPU milliseconds for each job");
}

#[tokio::main]
async fn main() {
    let parts: Vec<_> = std::env::args().skip(1).filter(|part| !part.starts_with('-')).collect();
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|asked| asked == part);
    if is_wanted("rates") {
        rates().await;
    }
    if is_wanted("costs") {
        costs().await;
    }
    if is_wanted("workers") {
        workers().await;
    }
    if is_wanted("http") {
        http().await;
    }
}
