//! Tests each limit just below and just above its value, with the service in a container that has 2
//! GiB. Limits are at their defaults unless a test says otherwise.

mod contained {
    use proofmill_client::proto::job_spec::Effort;
    use proofmill_client::proto::verify_request::Source;
    use proofmill_client::proto::{JobSpec, JobState, VerifyRequest};
    use proofmill_client::{Result, StatusCode};
    use proofmill_tests::{Daemon, Deployment, eventually, within};
    use prost::Message;

    use crate::circom::{add, add_as, job};
    use crate::registry::AND;
    use crate::requests::{endless, of, proved, refused, spec, tiny};

    /// The longest SHA-256 message whose proof fits 256 MiB.
    const LONGEST: usize = 26_304;

    async fn capped(deployment: &Deployment, flags: &str) -> Daemon {
        deployment.serve_contained("--memory 2g --memory-swap 2g", flags).await
    }

    #[track_caller]
    fn past<T>(outcome: Result<T>, status: StatusCode, code: &str, flag: &str) {
        let error = refused(outcome, status, code);
        assert!(error.message.contains(flag), "{error}");
    }

    #[track_caller]
    fn too_large<T>(outcome: Result<T>, flag: &str) {
        past(outcome, StatusCode::InvalidArgument, "LIMIT_EXCEEDED", flag);
    }

    #[tokio::test]
    #[ignore = "needs Docker: run tests/run"]
    async fn of_a_proof_a_request_and_a_batch() {
        let deployment = Deployment::servers().await;
        let service = capped(&deployment, "--workers 2").await;
        let client = service.client().await;
        too_large(client.submit(spec([7; LONGEST + 1])).await, "--max-proof-bytes");
        too_large(client.submit(spec(vec![7; 271 << 20])).await, "limit");
        let proof = within("a proof", client.prove(spec([7; LONGEST]))).await.unwrap();
        assert!(client.verify(of([7; LONGEST], Source::Proof(proof.file))).await.unwrap().valid);

        let sized = |bytes: usize| {
            let with = |proof: usize| of("a", Source::Proof(vec![1; proof].into()));
            with(bytes - (with(bytes).encoded_len() - bytes))
        };
        assert!(!client.verify(sized(272 << 20)).await.unwrap().valid);
        past(
            client.verify(sized((272 << 20) + 1)).await,
            StatusCode::OutOfRange,
            "LIMIT_EXCEEDED",
            "--max-request-bytes",
        );

        let repeated = |count| JobSpec { effort: Some(Effort::Repetitions(count)), ..spec("a") };
        too_large(client.submit(repeated(5001)).await, "--max-repetitions");
        proved(&client, &client.submit(repeated(5000)).await.unwrap().id, &repeated(5000)).await;

        too_large(client.verify_batch(vec![VerifyRequest::default(); 10_001]).await, "--max-batch");
        assert_eq!(
            client.verify_batch(vec![VerifyRequest::default(); 10_000]).await.unwrap().len(),
            10_000
        );

        add_as(&client, "product", "multiplier").await;
        let nested = |depth: usize| {
            job(
                "product",
                format!(r#"{{"a": {}3{}, "b": 11}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1)),
            )
        };
        within("a proof", client.prove(nested(64))).await.unwrap();
        for depth in [65, 1_000_000] {
            assert!(client.prove(nested(depth)).await.unwrap_err().message.contains("64"));
        }
    }

    #[tokio::test]
    #[ignore = "needs Docker: run tests/run"]
    async fn of_stored_bytes_and_queued_jobs() {
        let deployment = Deployment::servers().await;
        let service = capped(&deployment, "--workers 0").await;
        let client = service.client().await;
        let largest = client.submit_batch(vec![spec([7; LONGEST]); 160]).await.unwrap();
        past(
            client.submit(spec([7; LONGEST])).await,
            StatusCode::ResourceExhausted,
            "STORAGE_FULL",
            "--max-stored-bytes",
        );
        for job in largest {
            client.cancel(&job.id).await.unwrap();
        }

        too_large(client.submit_batch(vec![tiny("a"); 10_001]).await, "--max-batch");
        for _ in 0..10 {
            client.usage().await.unwrap();
            client.submit_batch(vec![tiny("a"); 10_000]).await.unwrap();
        }
        past(
            client.submit(tiny("a")).await,
            StatusCode::ResourceExhausted,
            "QUEUE_FULL",
            "--max-queued-jobs",
        );
    }

    /// A file of 4 GiB would not fit the test's database, which is in memory.
    #[tokio::test]
    #[ignore = "needs Docker: run tests/run"]
    async fn of_a_circuits_files_set_to_64_mebibytes() {
        let deployment = Deployment::servers().await;
        let service = capped(&deployment, "--max-circuit-bytes 64MiB").await;
        let client = service.client().await;
        let padded = |bytes: usize| {
            let spaces = [&[b' '; 1023][..], b"\n"].concat().repeat(bytes / 1024 + 1);
            [AND.as_bytes(), &spaces].concat()[..bytes].chunks(1 << 20).map(Vec::from).collect()
        };
        too_large(add(&client, "gate", padded((64 << 20) + 1)).await, "--max-circuit-bytes");
        add(&client, "gate", padded(64 << 20)).await.unwrap();
        within("a proof", client.prove(job("gate", r#"{"inputs": ["1", "1"]}"#))).await.unwrap();
    }

    /// The test backdates rows instead of waiting a week. The limit on running time is set to five
    /// seconds.
    #[tokio::test]
    #[ignore = "needs Docker: run tests/run"]
    async fn of_time_in_the_queue_running_time_and_retention() {
        let deployment = Deployment::servers().await;
        let service = capped(&deployment, "--workers 0").await;
        let (client, postgres) = (service.client().await, deployment.postgres());
        let jobs = client.submit_batch(vec![tiny("a"); 2]).await.unwrap();
        let [older, younger] = [&jobs[0].id, &jobs[1].id];
        postgres.execute("UPDATE jobs SET queued_at = now() - CASE WHEN id = (SELECT id FROM jobs ORDER BY id LIMIT 1) THEN interval '24 h' ELSE interval '23 h 55 min' END").await;
        let error = within("a job", client.wait(older, |_| ())).await.unwrap().error.unwrap();
        assert!(error.code == "QUEUE_TIMEOUT" && error.message.contains("--queue-timeout"));
        assert_eq!(client.job(younger).await.unwrap().state(), JobState::Queued);

        let _worker = capped(&deployment, "--job-timeout 5").await;
        proved(&client, younger, &tiny("a")).await;
        postgres.execute("UPDATE jobs SET ended_at = now() - CASE WHEN state = 'failed' THEN interval '168 h' ELSE interval '167 h 55 min' END").await;
        refused(
            Err::<(), _>(eventually("retention", async || client.job(older).await.err()).await),
            StatusCode::NotFound,
            "JOB_NOT_FOUND",
        );
        proved(&client, younger, &tiny("a")).await;
        past(
            within("a job", client.prove(endless(&client).await)).await,
            StatusCode::Aborted,
            "JOB_TIMEOUT",
            "--job-timeout",
        );
    }
}
