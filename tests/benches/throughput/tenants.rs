//! What a tenant waits for, what collecting many proofs takes, and what billing costs.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use proofmill_client::proto::job_spec::Effort;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{JobSpec, VerifyRequest};
use proofmill_tests::{Deployment, milliseconds};

use crate::service::{GATE, JOBS, Service, VOLE};
use crate::table::Table;

/// The function of migration 11, which has no ledger.
const POSTGRES_WITHOUT_LEDGER: &str = "
    CREATE OR REPLACE FUNCTION count_jobs() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM add_stored_bytes(tenant, sum(proof_bytes + row_bytes(changed::jobs))::bigint)
        FROM changed WHERE ended_at = now() GROUP BY tenant ORDER BY tenant;
        RETURN NULL;
    END $$";

/// SQLite's trigger for an ended job, without its entry in the ledger.
const SQLITE_WITHOUT_LEDGER: &str = "
    DROP TRIGGER count_job;
    CREATE TRIGGER count_job AFTER UPDATE OF ended_us ON jobs
    WHEN OLD.ended_us IS NULL AND NEW.ended_us IS NOT NULL
    BEGIN
        INSERT INTO stored_bytes VALUES (NEW.tenant, NEW.proof_bytes + NEW.row_bytes)
        ON CONFLICT (tenant) DO UPDATE SET bytes = bytes + excluded.bytes;
    END";

fn sha256(system: &str) -> JobSpec {
    JobSpec {
        circuit: "sha256".into(),
        system: system.into(),
        witness: "abc".into(),
        ..JobSpec::default()
    }
}

/// One tenant has a long queue of `vole` jobs, and another submits a tiny ZKBoo job. A job's row does not show when its slot
/// came, so this watches the worker's count of ZKBoo proofs. The time thus includes that proof and up to one scrape.
pub(crate) async fn turns() {
    const SAMPLES: usize = 200;
    let service = Service::on_postgres(None).await;
    let busy = service.deployment.client_of(&service.api, "busy").await;
    let other = service.deployment.client_of(&service.api, "other").await;
    for _ in 0..10 {
        busy.submit_batch(vec![sha256("vole"); 5000]).await.unwrap();
    }
    let (worker, mut waits) = (service.worker("").await, Vec::new());
    let proved = async || {
        worker.metric(r#"proofmill_prove_seconds_count{device="cpu",system="zkboo"}"#).await
    };
    for sample in 0..SAMPLES {
        tokio::time::sleep(Duration::from_millis(50 + sample as u64 % 40)).await;
        other
            .submit(JobSpec { effort: Some(Effort::Repetitions(1)), ..sha256("zkboo") })
            .await
            .unwrap();
        let submitted = Instant::now();
        while proved().await <= sample as f64 {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        waits.push(submitted.elapsed().as_secs_f64() * 1e3);
    }
    assert!(busy.usage().await.unwrap().queued_jobs > 0, "the queue ran dry");
    waits.sort_by(f64::total_cmp);
    println!("\nMilliseconds from another tenant's submission to its proof, behind a long queue");
    for (name, percent) in
        [("median", 50), ("90th percentile", 90), ("99th percentile", 99), ("longest", 100)]
    {
        println!("{name:<44}{:>10.1}", waits[SAMPLES * percent / 100 - 1]);
    }
}

/// `prove --batch` submits jobs of one gate, and writes each proof to a file.
pub(crate) async fn collect() {
    let service = Service::on_postgres(None).await;
    let (_worker, folder) = (service.worker("").await, &service.deployment.folder);
    let calls = async || {
        let metrics = service.api.get("/metrics").await.1;
        let counts = metrics.lines().filter(|line| line.starts_with("grpc_server_handled_total"));
        counts.map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap()).sum::<u64>()
    };
    println!("\nSubmitting jobs and collecting every proof");
    for jobs in [10_000, 100_000] {
        service.reset().await;
        folder.write("jobs.jsonl", "{\"input\": {\"inputs\": [\"1\", \"1\"]}}\n".repeat(jobs));
        let (before, started, mut peak_kib) = (calls().await, Instant::now(), 0);
        let line =
            format!("prove gate --batch jobs.jsonl -o {jobs} --server {}", service.api.url());
        let mut command = Command::new(&folder.binary);
        let mut child = command
            .args(line.split(' '))
            .current_dir(folder.path(""))
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        while child.try_wait().unwrap().is_none() {
            let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            let peak =
                status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
            peak_kib = peak.map_or(peak_kib, |kib| kib.trim().parse::<u64>().unwrap());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        assert!(child.wait().unwrap().success());
        // The folder also has the circuit.
        assert_eq!(folder.path(jobs.to_string()).read_dir().unwrap().count(), jobs + 1);
        let (seconds, calls) = (started.elapsed().as_secs(), calls().await - before);
        println!(
            "{jobs:>7} jobs: {seconds} s, {calls} calls, {} MiB in the command",
            peak_kib >> 10
        );
    }
}

/// The difference is smaller than this machine's noise, so there are many short rounds, in changing order.
pub(crate) async fn ledger() {
    const ROUNDS: usize = 21;
    let (with, without) = (Service::on_postgres(None).await, Service::on_postgres(None).await);
    without.deployment.postgres().execute(POSTGRES_WITHOUT_LEDGER).await;
    let mut services = vec![("with the ledger", with), ("without", without)];
    let sqlite = async || Service::start(Deployment::embedded().await, "").await;
    let (with, without) = (sqlite().await, sqlite().await);
    without.deployment.execute(SQLITE_WITHOUT_LEDGER.into()).await;
    services.extend([("SQLite", with), ("SQLite without", without)]);
    if let Ok(binary) = std::env::var("BASELINE") {
        services.push(("the baseline", Service::on_postgres(Some(&binary)).await));
        let mut embedded = Deployment::embedded().await;
        embedded.folder.binary = binary.into();
        services.push(("SQLite on the baseline", Service::start(embedded, "").await));
    }
    let mut workers = Vec::new();
    for (_, service) in services.iter().filter(|(_, service)| service.deployment.servers.is_some())
    {
        workers.push(service.worker("").await);
    }
    let against = |name| match name {
        "with the ledger" => ["without", "the baseline"].as_slice(),
        "SQLite" => &["SQLite without", "SQLite on the baseline"],
        _ => &[],
    };
    let loads = [
        ("vole proofs a second, in batches", Some((JOBS / 8, format!("{VOLE} --batch 256")))),
        ("vole proofs a second, by single calls", Some((JOBS / 8, VOLE.into()))),
        ("One-gate proofs a second, in batches", Some((JOBS / 2, format!("{GATE} --batch 256")))),
        ("vole verifications a second, by 32 callers", None),
    ];
    for (title, load) in loads {
        let mut table = Table::default();
        for _ in 0..ROUNDS {
            services.rotate_left(1);
            for (name, service) in &services {
                service.reset().await;
                let rate = match &load {
                    Some((jobs, flags)) => service.load(*jobs, flags).await,
                    None => verifications_a_second(service).await,
                };
                table.add_against_all(name, against(*name), rate);
            }
        }
        table.print(title);
    }
}

async fn verifications_a_second(service: &Service) -> f64 {
    const CALLS: usize = 1024;
    let source = Some(Source::Proof(service.client.prove(sha256("vole")).await.unwrap().file));
    let request = VerifyRequest { source, any_statement: true, ..Default::default() };
    let verify = async |_| assert!(service.client.verify(request.clone()).await.unwrap().valid);
    1e3 * CALLS as f64 / milliseconds(stream::iter(0..CALLS).for_each_concurrent(32, verify)).await
}
