//! Requests and checks that several modules use.

use proofmill_client::proto::job_spec::Effort;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{ExpectedStatement, Job, JobSpec, JobState, VerifyRequest};
use proofmill_client::{Client, Error, StatusCode};
use proofmill_tests::{Daemon, eventually, within};
use sha2::{Digest, Sha256};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::circom::{add, fixture, hostile_wasm, job};

pub(crate) const BUSY: &str = r#"proofmill_worker_slots_busy{device="cpu"}"#;

/// Registers a circuit, and returns a job for it that keeps a core busy until the job is stopped.
pub(crate) async fn endless(client: &Client) -> JobSpec {
    add(client, "loops", vec![fixture("multiplier", "circuit.zkey"), hostile_wasm("(loop br 0)")])
        .await
        .unwrap();
    job("loops", r#"{"a": 1}"#)
}

pub(crate) async fn until_metric(daemon: &Daemon, series: &str, value: f64) {
    eventually(series, async || (daemon.metric(series).await == value).then_some(())).await;
}

pub(crate) async fn assert_healthy(service: &Daemon) {
    let mut health = HealthClient::new(service.channel().await);
    let reply = within("health", health.check(HealthCheckRequest::default())).await.unwrap();
    assert_eq!(reply.get_ref().status(), ServingStatus::Serving);
    assert_eq!([service.get("/healthz").await.0, service.get("/readyz").await.0], [200; 2]);
}

pub(crate) fn digest(message: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(message))
}

pub(crate) fn spec(message: impl AsRef<[u8]>) -> JobSpec {
    JobSpec { circuit: "sha256".into(), witness: message.as_ref().into(), ..JobSpec::default() }
}

/// Returns a job whose proof takes a few kilobytes and gives no bits of security.
pub(crate) fn tiny(message: impl AsRef<[u8]>) -> JobSpec {
    JobSpec { effort: Some(Effort::Repetitions(1)), ..spec(message) }
}

/// Returns a job that takes about a second. One repetition gives the smallest proof for that time.
pub(crate) fn slow() -> JobSpec {
    tiny(vec![7; 1 << 20])
}

/// Returns a request that asks whether `source` proves knowledge of `message`.
pub(crate) fn of(message: impl AsRef<[u8]>, source: Source) -> VerifyRequest {
    let statement = ExpectedStatement {
        circuit: "sha256".into(),
        public_values: vec![digest(message)],
        ..Default::default()
    };
    VerifyRequest { source: Some(source), statement: Some(statement), ..Default::default() }
}

/// Waits for a job, and asserts that the job has a proof of `spec`'s message.
pub(crate) async fn proved(client: &Client, id: &str, spec: &JobSpec) -> Job {
    let job = within("a job", client.wait(id, |_| ())).await.unwrap();
    assert_eq!(job.state(), JobState::Succeeded, "{job:?}");
    let min_security_bits = spec.effort.map(|_| 0);
    let request =
        VerifyRequest { min_security_bits, ..of(&spec.witness, Source::JobId(id.into())) };
    let answer = client.verify(request).await.unwrap();
    assert!(answer.valid, "{answer:?}");
    job
}

pub(crate) async fn until_running(client: &Client, id: &str) {
    let is_running =
        async || (client.job(id).await.unwrap().state() == JobState::Running).then_some(());
    eventually("a job to start", is_running).await;
}

#[track_caller]
pub(crate) fn refused<T>(outcome: Result<T, Error>, status: StatusCode, code: &str) -> Error {
    let error = outcome.err().expect("a refusal");
    assert_eq!((error.status, error.code.as_deref()), (status, Some(code)), "{error:?}");
    error
}
