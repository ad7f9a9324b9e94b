//! A copy of a data folder holds the seal key, and must not yield the witness of a job that has ended.

use std::collections::HashSet;

use proofmill_client::proto::JobSpec;
use proofmill_tests::{Deployment, eventually, within};
use sqlx::{Connection, query_scalar};

use crate::requests::tiny;

/// A sealed witness cannot be opened without its nonce.
const NONCE_BYTES: usize = 24;

fn nonces_in(deployment: &Deployment, nonces: &[Vec<u8>]) -> usize {
    let nonces: HashSet<_> = nonces.iter().map(Vec::as_slice).collect();
    let files = deployment.folder.read_all();
    // Most of a database is zeros, and skipping those keeps an unoptimised build quick.
    let starts = files.windows(NONCE_BYTES).filter(|bytes| bytes[..4] != [0; 4]);
    starts.filter(|bytes| nonces.contains(bytes)).collect::<HashSet<_>>().len()
}

async fn blobs(deployment: &Deployment, sql: &'static str) -> Vec<Vec<u8>> {
    let mut database = deployment.sqlite().await;
    let blobs = query_scalar(sql).fetch_all(&mut database).await.unwrap();
    database.close().await.unwrap();
    blobs
}

#[tokio::test]
async fn a_live_folder_forgets_each_witness_soon_after_its_job_ends() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0").await;
    let client = service.client().await;
    // Enough to fill more than one page of nonces.
    let specs: Vec<JobSpec> = (0..600).map(|number| tiny(vec![1; 1 + number % 50])).collect();
    let jobs = client.submit_batch(specs).await.unwrap();
    let nonces = blobs(&deployment, "SELECT nonce FROM nonces").await;
    assert_eq!(nonces_in(&deployment, &nonces), jobs.len());

    for job in &jobs[1..] {
        client.cancel(&job.id).await.unwrap();
    }
    eventually("erasure", async || (nonces_in(&deployment, &nonces) == 1).then_some(())).await;
    let next = client.submit(tiny("next")).await.unwrap();
    assert_eq!(deployment.count("SELECT count(*) FROM nonces").await, 600, "a slot is used again");
    let _worker = deployment.serve("").await;
    for id in [&jobs[0].id, &next.id] {
        assert!(within("a job", client.wait(id, |_| ())).await.unwrap().proof_bytes > 0);
    }
    eventually("erasure", async || (nonces_in(&deployment, &nonces) == 0).then_some(())).await;
}

#[tokio::test]
async fn a_folder_of_the_first_release_forgets_its_fingerprints_and_witnesses() {
    let deployment = Deployment::embedded().await;
    std::fs::create_dir(deployment.folder.path("proofmill-data")).unwrap();
    let database = include_bytes!("../../fixtures/0.1.0/proofmill.db");
    deployment.folder.write("proofmill-data/proofmill.db", database);
    deployment.folder.write("proofmill-data/seal.key", "07".repeat(32));
    let secrets = "SELECT substr(witness, 1, 24) FROM jobs WHERE witness IS NOT NULL
        UNION SELECT substr(fingerprint, 1, 24) FROM jobs WHERE fingerprint IS NOT NULL";
    let secrets = blobs(&deployment, secrets).await;
    assert!(secrets.len() > 1 && nonces_in(&deployment, &secrets) == secrets.len());

    let _service = deployment.serve("--workers 0 --queue-timeout 0.1 --lease 1").await;
    eventually("erasure", async || (nonces_in(&deployment, &secrets) == 0).then_some(())).await;
}
