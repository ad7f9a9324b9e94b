//! The metrics port.

use proofmill_client::proto::verify_request::Source;
use proofmill_tests::{Deployment, eventually};

use crate::requests::{of, spec, tiny};

on_both_pairs![metrics_start_at_zero_and_follow_the_jobs];

async fn metrics_start_at_zero_and_follow_the_jobs(deployment: &Deployment) {
    let idle = deployment.serve("--workers 0").await;
    let gauge =
        async |name| idle.metric(&format!(r#"{name}{{device="cpu",system="zkboo"}}"#)).await;
    assert_eq!(
        [gauge("proofmill_queue_depth").await, gauge("proofmill_jobs_running").await],
        [0.0; 2]
    );
    let job = idle.client().await.submit(tiny("a")).await.unwrap();
    assert_eq!(gauge("proofmill_queue_depth").await, 1.0);
    eventually("age", async || (gauge("proofmill_queue_oldest_seconds").await > 0.0).then_some(()))
        .await;
    idle.client().await.cancel(&job.id).await.unwrap();
    assert_eq!(
        idle.metric(r#"proofmill_jobs_finished_total{state="cancelled",system="zkboo"}"#).await,
        1.0
    );
    idle.stop().await;

    let service = deployment.serve("--workers 3").await;
    let prove = r#"grpc_method="Prove",grpc_service="proofmill.v1.ProofService",grpc_type="unary""#;
    let counts = [
        (r#"proofmill_jobs_submitted_total{system="zkboo"}"#, 1.0),
        (r#"proofmill_jobs_retried_total{system="zkboo"}"#, 0.0),
        (r#"proofmill_jobs_finished_total{state="succeeded",system="zkboo"}"#, 1.0),
        (r#"proofmill_job_wait_seconds_count{system="zkboo"}"#, 1.0),
        (r#"proofmill_job_seconds_bucket{system="zkboo",le="3600"}"#, 1.0),
        (r#"proofmill_job_seconds_bucket{system="zkboo",le="0.0001"}"#, 0.0),
        (r#"proofmill_proof_bytes_count{system="zkboo"}"#, 1.0),
        (r#"proofmill_prove_seconds_count{device="cpu",system="zkboo"}"#, 1.0),
        (r#"proofmill_verify_seconds_count{result="valid",system="zkboo"}"#, 1.0),
        (r#"proofmill_verify_seconds_count{result="invalid",system="zkboo"}"#, 2.0),
        (r#"proofmill_worker_slots_busy{device="cpu"}"#, 0.0),
        (&format!(r#"grpc_server_handled_total{{grpc_code="OK",{prove}}}"#), 1.0),
        (&format!(r#"grpc_server_handled_total{{grpc_code="InvalidArgument",{prove}}}"#), 1.0),
        (&format!("grpc_server_handling_seconds_count{{{prove}}}"), 2.0),
    ];
    for (series, _) in counts {
        assert_eq!(service.metric(series).await, 0.0, "{series}");
    }
    let client = service.client().await;
    let proof = client.prove(spec("a")).await.unwrap();
    client.prove(Default::default()).await.unwrap_err();
    for message in ["a", "b", "c"] {
        client.verify(of(message, Source::Proof(proof.file.clone()))).await.unwrap();
    }
    for (series, count) in counts {
        eventually(series, async || (service.metric(series).await == count).then_some(())).await;
    }
    assert_eq!(service.metric(r#"proofmill_worker_slots{device="cpu"}"#).await, 3.0);
    let for_the_row = service.metric("proofmill_stored_bytes").await - proof.file.len() as f64;
    assert!((1024.0..2048.0).contains(&for_the_row), "{for_the_row}");
    assert_eq!([service.get("/healthz").await.0, service.get("/readyz").await.0], [200; 2]);
}
