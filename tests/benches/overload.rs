//! Compares the service's throughput at ten times its capacity with its throughput at capacity.
//! Also measures how soon a cancellation and a key revocation take effect.
//!
//! Run `cargo build --release && cargo bench --bench overload`. PostgreSQL runs natively, in the
//! temporary folder. The callers share the machine with PostgreSQL, the API and the worker.
#![allow(clippy::unwrap_used, reason = "a benchmark reports by panicking")]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use proofmill_client::proto::JobSpec;
use proofmill_client::{Client, StatusCode};
use proofmill_tests::{Daemon, Deployment, eventually, median, milliseconds};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

const ROUNDS: usize = 5;
const CALLERS: usize = 32;
/// The time before measuring starts, which is long enough for the queue to fill.
const WARM_UP: Duration = Duration::from_secs(4);
const MEASURED: Duration = Duration::from_secs(8);
const SUCCEEDED: &str = r#"proofmill_jobs_finished_total{state="succeeded",system="zkboo"}"#;
const BUSY: &str = r#"proofmill_worker_slots_busy{device="cpu"}"#;

#[derive(Clone, Copy)]
enum Load {
    /// Each caller sends its next call when the previous call has been answered.
    Closed,
    /// Calls are sent at this rate per second, whether or not earlier calls have been answered.
    Prove(f64),
    Submit(f64),
}

#[derive(Default)]
struct Outcome {
    proofs_a_second: f64,
    shed_a_second: f64,
    slowest_health_ms: f64,
}

fn spec(bytes: usize) -> JobSpec {
    JobSpec { circuit: "sha256".into(), witness: vec![b'x'; bytes], ..JobSpec::default() }
}

async fn offer(client: Client, load: Load, shed: Arc<AtomicU64>) {
    let call = |client: Client, shed: Arc<AtomicU64>| async move {
        let outcome = match load {
            Load::Submit(_) => client.submit(spec(55)).await,
            _ => client.prove_and_keep(spec(55)).await,
        };
        if let Err(refusal) = outcome {
            assert_eq!(refusal.status, StatusCode::ResourceExhausted, "{refusal}");
            shed.fetch_add(1, Relaxed);
        }
    };
    let (mut calls, started, mut sent) = (JoinSet::new(), Instant::now(), 0);
    loop {
        let due = match load {
            Load::Closed => CALLERS - calls.len(),
            Load::Prove(rate) | Load::Submit(rate) => {
                (rate * started.elapsed().as_secs_f64()) as usize - sent
            }
        };
        for _ in 0..due {
            calls.spawn(call(client.clone(), shed.clone()));
        }
        sent += due;
        match load {
            Load::Closed => calls.join_next().await.unwrap().unwrap(),
            _ => sleep(Duration::from_millis(5)).await,
        }
        std::iter::from_fn(|| calls.try_join_next()).for_each(Result::unwrap);
    }
}

async fn run(deployment: &Deployment, load: Load) -> Outcome {
    let flags = if matches!(load, Load::Submit(_)) { "--max-queued-jobs 1000" } else { "" };
    let api = deployment.serve(&format!("--workers 0 {flags}")).await;
    deployment.postgres().execute("TRUNCATE jobs, proof_chunks, stored_bytes").await;
    deployment.postgres().execute("CHECKPOINT").await;
    let (worker, shed) = (deployment.worker("").await, Arc::<AtomicU64>::default());
    let offering = tokio::spawn(offer(api.client().await, load, shed.clone()));
    let (mut health, mut outcome) = (HealthClient::new(api.channel().await), Outcome::default());
    sleep(WARM_UP).await;
    let (proved_before, shed_before, started) =
        (worker.metric(SUCCEEDED).await, shed.load(Relaxed), Instant::now());
    while started.elapsed() < MEASURED {
        let checking = async { health.check(HealthCheckRequest::default()).await.unwrap() };
        outcome.slowest_health_ms = outcome.slowest_health_ms.max(milliseconds(checking).await);
        sleep(Duration::from_millis(100)).await;
    }
    outcome.proofs_a_second =
        (worker.metric(SUCCEEDED).await - proved_before) / started.elapsed().as_secs_f64();
    outcome.shed_a_second =
        (shed.load(Relaxed) - shed_before) as f64 / started.elapsed().as_secs_f64();
    offering.abort();
    assert!(offering.await.unwrap_err().is_cancelled());
    worker.stop().await;
    outcome
}

async fn until_busy(worker: &Daemon, is_busy: bool) {
    eventually("the worker", async || ((worker.metric(BUSY).await > 0.0) == is_busy).then_some(()))
        .await;
}

async fn obedience(deployment: &Deployment) {
    let api = deployment.serve("--workers 0 --auth keys").await;
    deployment.postgres().execute("TRUNCATE jobs, proof_chunks, stored_bytes").await;
    let (worker, client) =
        (deployment.worker("--threads 1").await, deployment.client_of(&api, "a").await);
    let (mut cancelling, mut revoking) = (0f64, 0f64);
    for _ in 0..ROUNDS {
        let id = client.submit(spec(25_000)).await.unwrap().id;
        until_busy(&worker, true).await;
        let cancel = async {
            client.cancel(&id).await.unwrap();
            until_busy(&worker, false).await;
        };
        cancelling = cancelling.max(milliseconds(cancel).await);

        let key = deployment.operate("keys create --tenant a").await;
        let doomed = client.clone().with_api_key(key["key"].as_str().unwrap()).unwrap();
        doomed.usage().await.unwrap();
        deployment.operate(&format!("keys revoke {}", key["id"].as_str().unwrap())).await;
        revoking = revoking
            .max(milliseconds(eventually("a refusal", async || doomed.usage().await.err())).await);
    }
    println!(
        "At the slowest, a cancelled job freed its slot in {cancelling:.0} ms, and a revoked key stopped working in {revoking:.0} ms."
    );
}

#[tokio::main]
async fn main() {
    let deployment = Deployment::on_disk().await;
    let mut ratios = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let capacity = run(&deployment, Load::Closed).await.proofs_a_second;
        println!("Capacity: {capacity:.0} proofs a second.");
        let loads =
            [("Prove", Load::Prove(10.0 * capacity)), ("SubmitJob", Load::Submit(10.0 * capacity))];
        for ((name, load), ratios) in loads.into_iter().zip(&mut ratios) {
            let Outcome { proofs_a_second, shed_a_second, slowest_health_ms } =
                run(&deployment, load).await;
            println!(
                "  Ten times that by {name}: {proofs_a_second:.0} proved, {shed_a_second:.0} shed; health within {slowest_health_ms:.0} ms."
            );
            ratios.push(proofs_a_second / capacity);
        }
    }
    let [prove, submit] = ratios.map(median);
    println!("Median ratios: {prove:.2} by Prove, {submit:.2} by SubmitJob. Target: at least 0.8.");
    obedience(&deployment).await;
}
