//! `ProofService`, through the client, on each store and queue.

use std::time::Duration;

use futures_util::StreamExt;
use proofmill_client::StatusCode;
use proofmill_client::proto::job_spec::Effort;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{JobSpec, JobState, ListJobsRequest, Priority};
use proofmill_proto::proof_service_client::ProofServiceClient;
use proofmill_proto::{JOB_ID_METADATA, ProveRequest};
use proofmill_tests::{Deployment, eventually, within};

use crate::requests::{digest, of, proved, refused, slow, spec, tiny};

on_both_pairs![
    proves_small_and_large_proofs_that_verify,
    a_job_outlives_its_deadline_and_a_killed_service,
    jobs_are_listed_cancelled_and_deleted,
    a_full_queue_or_store_refuses_with_a_retry_delay,
    a_job_fails_past_its_time_limit_and_goes_past_retention,
];

async fn proves_small_and_large_proofs_that_verify(deployment: &Deployment) {
    let service = deployment.serve("--poll 0").await;
    let client = service.client().await;
    // The last proof exceeds the 4 MiB limit of one reply.
    for length in [0, 55, 600] {
        let message = vec![b'm'; length];
        let proof = within("a proof", client.prove(spec(&message))).await.unwrap();
        let statement = proof.job.statement.as_ref().unwrap();
        assert_eq!(statement.public_values, [digest(&message)]);
        assert_eq!(
            (statement.security_bits, proof.job.attempts, proof.job.device()),
            (128, 1, proofmill_client::proto::Device::Cpu)
        );
        assert_eq!(proof.file.len() > 4 << 20, length == 600);
        assert!(client.verify(of(&message, Source::Proof(proof.file))).await.unwrap().valid);
    }
}

async fn a_job_outlives_its_deadline_and_a_killed_service(deployment: &Deployment) {
    let job = JobSpec { idempotency_key: "order 17".into(), ..spec("secret") };
    let idle = deployment.serve("--workers 0").await;
    let mut request =
        tonic::Request::new(ProveRequest { job: Some(job.clone()), ..Default::default() });
    request.set_timeout(Duration::from_secs(3));
    let response =
        ProofServiceClient::connect(idle.url()).await.unwrap().prove(request).await.unwrap();
    let id = response.metadata().get(JOB_ID_METADATA).unwrap().to_str().unwrap().to_owned();
    let status = within("the deadline", response.into_inner().message()).await.unwrap_err();
    assert_eq!(status.code(), StatusCode::DeadlineExceeded);
    idle.kill().await;

    let service = deployment.serve("").await;
    let client = service.client().await;
    proved(&client, &id, &job).await;
    assert_eq!(client.prove(job.clone()).await.unwrap().job.id, id);
    let other = JobSpec { witness: b"another".into(), ..job };
    refused(client.prove(other).await, StatusCode::AlreadyExists, "IDEMPOTENCY_KEY_REUSED");
}

async fn jobs_are_listed_cancelled_and_deleted(deployment: &Deployment) {
    let service = deployment.serve("--workers 0").await;
    let client = service.client().await;
    let high = JobSpec { priority: Priority::High.into(), ..tiny("a") };
    let mut jobs = client.submit_batch(vec![high; 6]).await.unwrap();
    assert_eq!(jobs[0].priority(), Priority::High);
    let waiting = client.start(tiny("b")).await.unwrap();
    let id = waiting.id().to_owned();

    refused(client.delete(&id).await, StatusCode::FailedPrecondition, "WRONG_JOB_STATE");
    refused(client.download(&id).await, StatusCode::FailedPrecondition, "WRONG_JOB_STATE");
    jobs.push(client.cancel(&id).await.unwrap());
    assert_eq!(client.cancel(&id).await.unwrap().state(), JobState::Cancelled);
    refused(within("the end", waiting.finish()).await, StatusCode::Aborted, "JOB_CANCELLED");

    let mut request = ListJobsRequest { page_size: 3, ..Default::default() };
    jobs.reverse();
    for expected in jobs.chunks(3) {
        let page = client.list_jobs(request.clone()).await.unwrap();
        assert_eq!(page.jobs, expected);
        request.page_token = page.next_page_token;
    }
    assert_eq!(request.page_token, "");
    request.set_state(JobState::Cancelled);
    assert_eq!(client.list_jobs(request).await.unwrap().jobs, jobs[..1]);

    client.delete(&id).await.unwrap();
    refused(client.job(&id).await, StatusCode::NotFound, "JOB_NOT_FOUND");
}

async fn a_full_queue_or_store_refuses_with_a_retry_delay(deployment: &Deployment) {
    let service = deployment.serve("--workers 0 --max-queued-jobs 3 --max-stored-bytes 1MB").await;
    let client = service.client().await;
    let large = client.submit(spec("a")).await.unwrap();
    refused(client.submit(spec("b")).await, StatusCode::ResourceExhausted, "STORAGE_FULL");
    refused(
        client.submit_batch(vec![tiny("c"); 3]).await,
        StatusCode::ResourceExhausted,
        "QUEUE_FULL",
    );
    client.submit_batch(vec![tiny("c"); 2]).await.unwrap();
    let error =
        refused(client.submit(tiny("d")).await, StatusCode::ResourceExhausted, "QUEUE_FULL");
    assert!(error.retry_after.is_some() && error.message.contains("--max-queued-jobs"));

    client.cancel(&large.id).await.unwrap();
    eventually("room", async || client.submit(spec("b")).await.ok()).await;
}

async fn a_job_fails_past_its_time_limit_and_goes_past_retention(deployment: &Deployment) {
    let service = deployment.serve("--job-timeout 0.001 --retention 3").await;
    let client = service.client().await;
    let accepted = client.start(slow()).await.unwrap();
    let id = accepted.id().to_owned();
    refused(within("the end", accepted.finish()).await, StatusCode::Aborted, "JOB_TIMEOUT");
    let gone = eventually("retention", async || client.job(&id).await.err()).await;
    assert_eq!(gone.status, StatusCode::NotFound);
}

#[tokio::test]
async fn a_bad_request_is_refused_with_its_field_and_nothing_is_stored() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0 --max-batch 1000 --max-request-bytes 2MB").await;
    let client = service.client().await;
    let good = || spec("secret");
    let cases = [
        (JobSpec { circuit: "md5".into(), ..good() }, "CIRCUIT_NOT_FOUND", "circuit"),
        (JobSpec { system: "plonk".into(), ..good() }, "UNKNOWN_SYSTEM", "system"),
        (JobSpec { public_values: vec!["xyz".into()], ..good() }, "INVALID_FIELD", "public_values"),
        (JobSpec { public_values: vec![digest("other")], ..good() }, "FALSE_WITNESS", "witness"),
        (
            JobSpec { effort: Some(Effort::Repetitions(u32::MAX)), ..good() },
            "LIMIT_EXCEEDED",
            "repetitions",
        ),
        (JobSpec { priority: 9, ..good() }, "INVALID_FIELD", "priority"),
        (JobSpec { idempotency_key: "a\0".into(), ..good() }, "INVALID_FIELD", "idempotency_key"),
        (spec(b"secret".repeat(5000)), "LIMIT_EXCEEDED", "witness"),
    ];
    for (bad, code, field) in cases {
        let status = if code == "CIRCUIT_NOT_FOUND" {
            StatusCode::NotFound
        } else {
            StatusCode::InvalidArgument
        };
        let error = refused(client.prove(bad.clone()).await, status, code);
        assert_eq!(error.field.unwrap(), format!("job.{field}"));
        assert!(!error.message.contains("secret"));
        let error = refused(client.submit_batch(vec![good(), bad]).await, status, code);
        assert_eq!(error.field.unwrap(), format!("jobs[1].{field}"));
    }
    refused(
        client.submit_batch(vec![tiny(""); 1001]).await,
        StatusCode::InvalidArgument,
        "LIMIT_EXCEEDED",
    );
    assert_eq!(
        client.submit(tiny(vec![0; 2_000_000])).await.unwrap_err().status,
        StatusCode::OutOfRange
    );
    refused(client.job("'; DROP TABLE jobs").await, StatusCode::InvalidArgument, "INVALID_FIELD");
    assert_eq!(client.list_jobs(Default::default()).await.unwrap().jobs, []);
    assert_eq!(client.submit_batch(vec![tiny(""); 1000]).await.unwrap().len(), 1000);
}

#[tokio::test]
async fn a_batch_whose_reply_would_not_fit_is_refused_beforehand() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0").await;
    let client = service.client().await;
    let wordy = JobSpec { context: vec![1; 1024], ..tiny("") };
    refused(
        client.submit_batch(vec![wordy; 4000]).await,
        StatusCode::InvalidArgument,
        "LIMIT_EXCEEDED",
    );
    assert_eq!(client.submit_batch(vec![tiny(""); 10_000]).await.unwrap().len(), 10_000);
}

#[tokio::test]
async fn a_long_job_reports_its_progress_and_downloads_in_pieces() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let (client, mut reports) = (service.client().await, Vec::new());
    let id = client.submit(tiny(vec![7; 2 << 20])).await.unwrap().id;
    let job =
        within("the end", client.wait(&id, |job| reports.extend(job.progress))).await.unwrap();
    assert!(
        reports.iter().any(|report| 0 < report.done && report.done <= report.total),
        "{reports:?}"
    );
    let sizes: Vec<_> = client
        .download(&id)
        .await
        .unwrap()
        .map(|piece| piece.unwrap().len() as u64)
        .collect()
        .await;
    assert_eq!(sizes.iter().sum::<u64>(), job.proof_bytes);
}
