//! Requests and checks that several modules use.

use std::convert::Infallible;

use futures_util::{Stream, StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use proofmill_client::proto::job_spec::Effort;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{ExpectedStatement, Job, JobSpec, JobState, VerifyRequest};
use proofmill_client::{Client, Error, StatusCode};
use proofmill_tests::{Daemon, eventually, within};
use sha2::{Digest, Sha256};
use tonic::codegen::{Bytes, http};
use tonic::transport::Channel;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tower::ServiceExt;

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

/// Returns whether the service says that it is ready, over gRPC and over HTTP.
pub(crate) async fn readiness(service: &Daemon) -> [bool; 2] {
    let mut health = HealthClient::new(service.channel().await);
    let reply = within("health", health.check(HealthCheckRequest::default())).await.unwrap();
    [reply.get_ref().status() == ServingStatus::Serving, service.get("/readyz").await.0 == 200]
}

pub(crate) async fn assert_healthy(service: &Daemon) {
    assert_eq!(readiness(service).await, [true; 2]);
    assert_eq!(service.get("/healthz").await.0, 200);
}

/// Makes a call that announces a message of `length` bytes and then sends `pieces`. Returns the
/// call's error.
pub(crate) async fn raw_call(
    channel: Channel,
    method: &str,
    headers: &[(&str, &str)],
    length: u32,
    pieces: impl Stream<Item = Bytes> + Send + 'static,
) -> Error {
    let header = Bytes::from([&[0][..], &length.to_be_bytes()].concat());
    let frames =
        stream::iter([header]).chain(pieces).map(|data| Ok::<_, Infallible>(Frame::data(data)));
    let request = http::Request::post(format!("/proofmill.v1.{method}"))
        .header("content-type", "application/grpc");
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let request = request.body(tonic::body::Body::new(StreamBody::new(frames))).unwrap();
    let response = within(method, channel.oneshot(request)).await.unwrap();
    tonic::Status::from_header_map(response.headers()).unwrap().into()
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
