//! Compares the service on PostgreSQL and Redis with bare inserts into the same PostgreSQL.
//!
//! Run `cargo build --release && cargo bench --bench service`. The benchmark starts both servers
//! natively with their default durability. Their files are in the temporary folder, which should be
//! on a real disk.
#![allow(clippy::unwrap_used, reason = "a benchmark reports by panicking")]

use proofmill_client::proto::JobSpec;
use proofmill_tests::{Deployment, Postgres, median, milliseconds};
use sqlx::PgConnection;

const ROUNDS: usize = 9;
const PROOFS_A_ROUND: usize = 1000;
const CALLS_A_ROUND: usize = 50;
const CLIENTS: usize = 8;

const BARE_TABLE: &str = "
    CREATE TABLE bare (id bigserial PRIMARY KEY, proof bytea NOT NULL);
    ALTER TABLE bare ALTER proof SET STORAGE EXTERNAL";
/// Empties the tables, so that neither measurement pays for the rows that the other wrote.
const RESET: &str = "TRUNCATE bare, jobs, proof_chunks, stored_bytes";

#[tokio::main]
async fn main() {
    let deployment = Deployment::on_disk().await;
    let (api, _worker) = (deployment.serve("--workers 0").await, deployment.worker("").await);
    let (client, postgres) = (api.client().await, deployment.postgres());
    let spec = JobSpec { circuit: "sha256".into(), witness: vec![b'x'; 55], ..JobSpec::default() };
    let proof: &[u8] = client.prove(spec.clone()).await.unwrap().file.to_vec().leak();
    let mut connection = postgres.execute(BARE_TABLE).await;
    let reset = async || {
        postgres.execute(RESET).await;
        postgres.execute("CHECKPOINT").await;
    };

    let (mut bare, mut loaded) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        reset().await;
        bare.push(bare_rate(postgres, proof).await);
        reset().await;
        let load = deployment
            .folder
            .json(&format!("load --jobs {PROOFS_A_ROUND} --server {}", api.url()))
            .await;
        loaded.push(load["proofs_per_second"].as_f64().unwrap());
    }
    println!("Rounds of bare inserts: {bare:.0?}\nRounds of load: {loaded:.0?}");
    let (bare, loaded) = (median(bare), median(loaded));
    println!(
        "Proofs of {} bytes, a second: {bare:.0} inserted by {CLIENTS} clients, {loaded:.0} by load.",
        proof.len()
    );
    println!("Ratio: {:.2}. Target: at least 0.7.\n", loaded / bare);

    reset().await;
    let (mut inserts, mut calls) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        for _ in 0..CALLS_A_ROUND {
            inserts.push(milliseconds(insert(&mut connection, proof)).await);
        }
        for _ in 0..CALLS_A_ROUND {
            calls.push(milliseconds(async { client.prove(spec.clone()).await.unwrap() }).await);
        }
    }
    let (insert, call) = (median(inserts), median(calls));
    println!(
        "Idle: one insert takes {insert:.2} ms, and a Prove call that returns its proof {call:.2} ms."
    );
    println!("Ratio: {:.2}. Target: at most 4.", call / insert);
}

async fn insert(connection: &mut PgConnection, proof: &[u8]) {
    sqlx::query("INSERT INTO bare (proof) VALUES ($1)")
        .bind(proof)
        .execute(connection)
        .await
        .unwrap();
}

async fn bare_rate(postgres: &Postgres, proof: &'static [u8]) -> f64 {
    let connections =
        futures_util::future::join_all((0..CLIENTS).map(|_| postgres.connect())).await;
    let inserting = connections.into_iter().map(|mut connection| async move {
        for _ in 0..PROOFS_A_ROUND / CLIENTS {
            insert(&mut connection, proof).await;
        }
    });
    let time =
        milliseconds(async { inserting.collect::<tokio::task::JoinSet<()>>().join_all().await })
            .await;
    1e3 * PROOFS_A_ROUND as f64 / time
}
