//! Compares the service with its engine for small proofs, and measures what a job costs PostgreSQL.
//!
//! Run `cargo build --release && cargo bench --bench throughput`. Name `rates`, `costs`, `workers`, `http`, `turns`,
//! `collect` or `ledger` to run only that part. If `BASELINE` names another `proofmill` binary, `rates` and `ledger` compare with
//! that one too. The servers run natively with
//! their default durability. Their files are in the temporary folder, which should be on a real disk.
#![allow(clippy::unwrap_used, reason = "a benchmark reports by panicking")]

mod service;
mod table;
mod tenants;

use proofmill_client::proto::{Device, JobSpec};
use proofmill_tests::{Deployment, Http, milliseconds};

use self::service::{GATE, JOBS, Service, VOLE, gate};
use self::table::Table;

const ROUNDS: usize = 3;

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
    if is_wanted("turns") {
        tenants::turns().await;
    }
    if is_wanted("collect") {
        tenants::collect().await;
    }
    if is_wanted("ledger") {
        tenants::ledger().await;
    }
}
