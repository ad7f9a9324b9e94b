//! An idempotency key compares statements, and tells a guesser nothing about a witness.

use proofmill_client::proto::{JobSpec, JobState};
use proofmill_client::{Client, StatusCode};
use proofmill_tests::{Deployment, within};

use crate::circom::{add, add_as, fixture, job};
use crate::registry::AND;
use crate::requests::refused;

on_both_pairs![
    every_witness_of_one_statement_gets_the_same_answer,
    a_circom_retry_is_compared_by_its_public_values_before_and_after_the_proof,
    a_circom_job_that_fails_is_found_by_its_retry,
];

fn keyed(spec: JobSpec) -> JobSpec {
    JobSpec { idempotency_key: "order-17".into(), ..spec }
}

fn age(value: u32, low: u32) -> JobSpec {
    keyed(job("age", format!(r#"{{"value": {value}, "low": {low}, "high": 130}}"#)))
}

async fn assert_refused(client: &Client, spec: JobSpec) {
    refused(client.submit(spec).await, StatusCode::AlreadyExists, "IDEMPOTENCY_KEY_REUSED");
}

async fn every_witness_of_one_statement_gets_the_same_answer(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    add(&client, "and", vec![AND.into()]).await.unwrap();
    let guess = |a, b| keyed(job("and", format!(r#"{{"inputs": ["{a}", "{b}"]}}"#)));
    let id = client.prove(guess(0, 1)).await.unwrap().job.id;
    for (a, b) in [(0, 0), (0, 1), (1, 0)] {
        assert_eq!(client.submit(guess(a, b)).await.unwrap().id, id);
    }
    assert_refused(&client, guess(1, 1)).await;
    assert_eq!(deployment.count("SELECT count(fingerprint) FROM jobs").await, 0);
}

async fn a_circom_retry_is_compared_by_its_public_values_before_and_after_the_proof(
    deployment: &Deployment,
) {
    let compare = async |client: &Client, id: &str| {
        let named =
            |low: &str| JobSpec { public_values: vec![low.into(), "130".into()], ..age(42, 18) };
        let from_wtns = keyed(job("age", fixture("range", "witness.wtns")));
        for retry in [age(42, 18), age(43, 18), named("18"), from_wtns] {
            assert_eq!(client.submit(retry).await.unwrap().id, id);
        }
        for other in [age(42, 19), age(17, 18), named("19")] {
            assert_refused(client, other).await;
        }
    };
    let idle = deployment.serve("--workers 0").await;
    let client = idle.client().await;
    add_as(&client, "age", "range").await;
    let twins = client.submit_batch(vec![age(42, 18); 2]).await.unwrap();
    let id = &twins[0].id;
    assert_eq!(twins[1].id, *id);
    let clashing = [18, 19].map(|low| JobSpec { idempotency_key: "new".into(), ..age(42, low) });
    let outcome = client.submit_batch(clashing.into()).await;
    refused(outcome, StatusCode::AlreadyExists, "IDEMPOTENCY_KEY_REUSED");
    compare(&client, id).await;

    let working = deployment.serve("").await;
    assert_eq!(working.client().await.prove(age(42, 18)).await.unwrap().job.id, *id);
    tokio::join!(idle.stop(), working.stop());
    std::fs::remove_file(deployment.folder.path("proofmill-data/seal.key")).ok();
    let new_key = deployment.folder.with("PROOFMILL_SEAL_KEY", &"f".repeat(64));
    let line = "serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0";
    let rotated = proofmill_tests::Daemon::start(&new_key, line).await;
    compare(&rotated.client().await, id).await;
}

async fn a_circom_job_that_fails_is_found_by_its_retry(deployment: &Deployment) {
    let idle = deployment.serve("--workers 0").await;
    let client = idle.client().await;
    add_as(&client, "age", "range").await;
    let id = client.submit(age(17, 18)).await.unwrap().id;
    assert_eq!(client.submit(age(17, 18)).await.unwrap().id, id);
    let _working = deployment.serve("").await;
    assert_eq!(within("a job", client.wait(&id, |_| ())).await.unwrap().state(), JobState::Failed);
    for guess in [16, 17, 42] {
        assert_eq!(client.submit(age(guess, 18)).await.unwrap().id, id);
    }
}
