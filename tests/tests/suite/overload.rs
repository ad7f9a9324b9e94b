//! Callers who ask for too much, or who send or read too slowly or not at all.

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use proofmill_client::StatusCode;
use proofmill_client::proto::JobSpec;
use proofmill_client::proto::verify_request::Source;
use proofmill_tests::{Deployment, eventually, within};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tonic::codegen::Bytes;

use crate::circom::{add, add_as, fixture};
use crate::requests::{assert_healthy, of, proved, raw_call, refused, spec, tiny};

on_both_pairs![a_flood_is_shed_and_what_is_accepted_is_proved];

const TIGHT: &str = "--max-bytes-in-flight 64MiB --log-level debug";
/// How much a replica's memory may grow under the tests' limit on bytes in flight. Each test offers
/// the replica gigabytes.
const MAX_GROWTH: u64 = 256 << 20;

async fn a_flood_is_shed_and_what_is_accepted_is_proved(deployment: &Deployment) {
    let service = deployment.serve("--max-calls 50 --max-queued-jobs 100 --workers 1").await;
    let client = service.client().await;
    let flood = async { join_all((0..2000).map(|_| client.submit(tiny("a")))).await };
    let (outcomes, ()) = tokio::join!(flood, assert_healthy(&service));
    let (accepted, shed): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
    assert!(!accepted.is_empty() && !shed.is_empty());
    for error in shed.into_iter().map(Result::unwrap_err) {
        assert!(
            error.status == StatusCode::ResourceExhausted && error.retry_after.is_some(),
            "{error:?}"
        );
    }
    assert_eq!(deployment.count("SELECT count(*) FROM jobs").await, accepted.len() as i64);
    for job in accepted {
        proved(&client, &job.unwrap().id, &tiny("a")).await;
    }
}

#[tokio::test]
async fn one_tenants_waiting_calls_leave_room_for_anothers_and_for_health() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--auth keys --max-calls 20 --workers 0").await;
    let (greedy, other) = (
        deployment.client_of(&service, "greedy").await,
        deployment.client_of(&service, "other").await,
    );
    let mut waiting = Vec::new();
    for _ in 0..10 {
        waiting.push(greedy.start(tiny("a")).await.unwrap());
    }
    let error = refused(greedy.start(tiny("a")).await, StatusCode::ResourceExhausted, "OVERLOADED");
    assert!(error.message.contains("--max-calls"));
    other.submit(tiny("a")).await.unwrap();
    assert_healthy(&service).await;
    waiting.pop();
    eventually("a place", async || greedy.usage().await.ok()).await;
}

#[tokio::test]
async fn waiting_calls_that_hold_all_the_memory_still_get_their_proofs() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve(&format!("{TIGHT} --workers 0 --max-calls 4000")).await;
    // One connection that is refused ten thousand times in seconds may be closed, with all its calls.
    let (clients, mut waiting) = (join_all((0..16).map(|_| service.client())).await, Vec::new());
    // Each call holds 32 KiB, and all wait for one job.
    let same = JobSpec { idempotency_key: "key".into(), ..spec("a") };
    while let Ok(accepted) = clients[waiting.len() % clients.len()].start(same.clone()).await {
        waiting.push(accepted);
    }
    let _worker = deployment.serve("").await;
    let finishing = waiting
        .into_iter()
        .map(async |accepted| accepted.finish().await.map(|proof| proof.file.len()));
    let ends = within("the replies", join_all(finishing)).await;
    assert!(ends.len() > 2000 && ends.iter().any(Result::is_ok));
    assert!(ends.iter().all(|end| {
        end.as_ref().err().is_none_or(|why| why.status == StatusCode::ResourceExhausted)
    }));
    eventually("room", async || clients[0].usage().await.ok()).await;
}

#[tokio::test]
async fn slow_readers_hold_little_and_are_cut_off() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let job = service.client().await.prove_and_keep(spec([7; 2000])).await.unwrap();
    service.stop().await;
    let service = deployment.serve(&format!("{TIGHT} --idle-timeout 5")).await;
    let before = service.peak_memory_bytes();
    let readers =
        join_all((0..200).map(async |_| service.client().await.download(&job.id).await)).await;
    let (mut stalled, shed): (Vec<_>, Vec<_>) = readers.into_iter().partition(Result::is_ok);
    assert!(!shed.is_empty() && service.peak_memory_bytes() - before < MAX_GROWTH);
    for refusal in shed {
        refused(refusal, StatusCode::ResourceExhausted, "OVERLOADED");
    }

    service.logged("leaves a reply unread").await;
    let download = async || {
        service.client().await.download(&job.id).await.ok()?.try_collect::<Vec<_>>().await.ok()
    };
    assert_eq!(eventually("room", download).await.concat().len() as u64, job.proof_bytes);
    assert!(stalled.swap_remove(0).unwrap().try_collect::<Vec<_>>().await.is_err());
}

#[tokio::test]
async fn idle_streams_are_few_and_are_ended() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve(&format!("{TIGHT} --idle-timeout 5")).await;
    let client = service.client().await;
    let verifying = (0..500).map(async |_| {
        client.verify_stream(stream::pending()).await?.next().await.unwrap().map(drop)
    });
    let mut codes: Vec<_> = within("the streams", join_all(verifying))
        .await
        .into_iter()
        .map(|end| end.unwrap_err().code.unwrap())
        .collect();
    codes.sort();
    assert!(codes[0] == "CALLER_IDLE" && codes[100..].iter().all(|code| code == "OVERLOADED"));
    let upload = client.register_circuit(Default::default(), stream::pending());
    refused(within("an upload", upload).await, StatusCode::DeadlineExceeded, "CALLER_IDLE");

    // A caller that keeps sending may take as long as it likes.
    let slowly = stream::iter(0..8).then(async |_| {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        of("a", Source::Proof("no proof".into()))
    });
    assert_eq!(
        client.verify_stream(slowly).await.unwrap().try_collect::<Vec<_>>().await.unwrap().len(),
        8
    );
}

#[tokio::test]
async fn many_large_requests_at_once_are_not_all_taken_in() {
    const LENGTH: u32 = 30 << 20;
    let deployment = Deployment::embedded().await;
    let service = deployment.serve(&format!("{TIGHT} --idle-timeout 5")).await;
    let before = service.peak_memory_bytes();
    // A `proof` of 29 MiB, and then silence.
    let most = [Bytes::from_static(&[0x0a, 0x80, 0x80, 0xc0, 0x0e]), vec![1; 29 << 20].into()];
    let unfinished = || stream::iter(most.clone()).chain(stream::pending());
    let errors = join_all((0..100).map(async |_| {
        raw_call(service.channel().await, "VerifyService/Verify", &[], LENGTH, unfinished()).await
    }))
    .await;
    let count = |code| errors.iter().filter(|error| error.code.as_deref() == Some(code)).count();
    assert!(
        count("CALLER_IDLE") >= 2 && count("CALLER_IDLE") + count("OVERLOADED") == 100,
        "{errors:?}"
    );
    assert!(service.peak_memory_bytes() - before < MAX_GROWTH);
    let whole = of("a", Source::Proof(vec![1; LENGTH as usize].into()));
    assert!(!service.client().await.verify(whole).await.unwrap().valid);
}

#[tokio::test]
async fn a_small_request_that_would_decode_to_gigabytes_is_refused() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve(TIGHT).await;
    let before = service.peak_memory_bytes();
    let empty_items = Bytes::from([0x0a, 0].repeat(10 << 20));
    for method in ["VerifyService/BatchVerify", "ProofService/BatchSubmitJobs"] {
        let error = raw_call(
            service.channel().await,
            method,
            &[],
            empty_items.len() as u32,
            stream::iter([empty_items.clone()]),
        )
        .await;
        assert!(error.message.contains("--max-bytes-in-flight"), "{error}");
    }
    assert!(service.peak_memory_bytes() - before < MAX_GROWTH);
    let error = raw_call(
        service.channel().await,
        "ProofService/GetJob",
        &[],
        2,
        stream::iter([Bytes::from_static(&[0x0a, 9])]),
    )
    .await;
    assert_eq!(error.code.as_deref(), Some("MALFORMED_REQUEST"));
}

#[tokio::test]
async fn idle_connections_make_way_and_busy_ones_stay() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--max-connections 4 --workers 0").await;
    let waiting =
        join_all((0..4).map(async |_| service.client().await.start(tiny("a")).await.unwrap()))
            .await;
    assert_healthy(&service).await;
    let mut idle = Vec::new();
    for _ in 0..20 {
        idle.push(TcpStream::connect(service.address()).await.unwrap());
    }
    assert_healthy(&service).await;
    for connection in &mut idle[..16] {
        within("its end", connection.read_to_end(&mut Vec::new())).await.ok();
    }
    let cancelled = r#"grpc_server_handled_total{grpc_code="Canceled",grpc_method="Prove",grpc_service="proofmill.v1.ProofService",grpc_type="unary"}"#;
    assert_eq!(service.metric(cancelled).await, 0.0);
    drop(waiting);
    crate::requests::until_metric(&service, cancelled, 4.0).await;
}

#[tokio::test]
async fn a_circuit_that_is_costly_to_read_is_stopped_outside_the_service() {
    let deployment = Deployment::embedded().await;
    for flag in ["--max-circuit-memory-bytes 1MB", "--circuit-timeout 0.001"] {
        let service = deployment.serve(flag).await;
        let files = ["circuit.zkey", "circuit.wasm"].map(|file| fixture("merkle", file));
        let error = refused(
            add(&service.client().await, "tree", files.into()).await,
            StatusCode::InvalidArgument,
            "LIMIT_EXCEEDED",
        );
        assert!(error.message.contains(flag.split(' ').next().unwrap()), "{error}");
        service.stop().await;
    }
    let service = deployment.serve("").await;
    add_as(&service.client().await, "tree", "merkle").await;
}
