//! One fault at a time: of a job, a processor, a disk or a server.

use std::time::Duration;

use futures_util::TryStreamExt;
use proofmill_client::proto::job_spec::Effort;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{JobSpec, JobState, Priority};
use proofmill_client::{Client, StatusCode};
use proofmill_tests::{Daemon, Deployment, Setup, docker, eventually, within};

use crate::circom::{add, add_as, fixture, hostile_wasm, job};
use crate::registry::AND;
use crate::requests::{
    BUSY, endless, of, proved, refused, spec, tiny, until_metric, until_running,
};

on_both_pairs![
    a_damaged_proof_or_key_gives_a_checksum_error,
    adding_a_damaged_circuit_again_repairs_it
];

const RETRIED: &str = r#"proofmill_jobs_retried_total{system="zkboo"}"#;

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn no_lease_is_lost_while_every_core_proves() {
    let deployment = Deployment::servers().await;
    let (api, worker) = (
        deployment.serve("--workers 0").await,
        deployment.worker("--lease 4 --wasm-timeout 1h").await,
    );
    let (client, cores) = (api.client().await, std::thread::available_parallelism().unwrap().get());
    client.submit_batch(vec![endless(&client).await; cores]).await.unwrap();
    until_metric(&worker, BUSY, cores as f64).await;
    let lasted =
        "SELECT count(*) FROM jobs WHERE attempts > 1 OR now() > started_at + interval '13 s'";
    eventually("three leases", async || {
        (deployment.count(lasted).await == cores as i64).then_some(())
    })
    .await;
    let held = "SELECT count(*) FROM jobs WHERE attempts = 1 AND state = 'running' AND lease_until > now()";
    assert_eq!(deployment.count(held).await, cores as i64);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_flipped_bit_is_caught_retried_and_counted() {
    let mut deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    deployment.folder.environment.push(("PROOFMILL_FAULTY_PROOFS", "4".into()));
    let (client, worker) = (api.client().await, deployment.worker("").await);
    let error =
        refused(within("a job", client.prove(spec("a"))).await, StatusCode::Aborted, "INTERNAL");
    assert!(error.message.contains("self-check"), "{error}");
    assert_eq!(deployment.count("SELECT count(*) FROM proof_chunks").await, 0);

    let id = client.submit(spec("b")).await.unwrap().id;
    assert_eq!(proved(&client, &id, &spec("b")).await.attempts, 2);
    assert_eq!(
        worker.metric(r#"proofmill_self_check_failures_total{device="cpu",system="zkboo"}"#).await,
        4.0
    );
    until_metric(&worker, RETRIED, 3.0).await;
}

async fn a_damaged_proof_or_key_gives_a_checksum_error(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    // In the order of their ids: a changed byte, a lost first chunk, a lost last one, a lost
    // checksum, and no harm.
    let (large, mut ids) = (spec([7; 200]), Vec::new());
    for _ in 0..5 {
        ids.push(client.prove_and_keep(large.clone()).await.unwrap().id);
    }
    add_as(&client, "product", "multiplier").await;
    add(&client, "gate", vec![AND.into()]).await.unwrap();
    service.stop().await;

    macro_rules! of_job {
        ($place:literal) => {
            concat!("job_id = (SELECT id FROM jobs ORDER BY id LIMIT 1 OFFSET ", $place, ")")
        };
    }
    let changes = match deployment.servers {
        Some(_) => [
            concat!(
                "UPDATE proof_chunks SET data = set_bit(data, 4000, 1 - get_bit(data, 4000)) WHERE start = 0 AND ",
                of_job!(0),
                " RETURNING start"
            ),
            "UPDATE circuit_chunks SET data = set_byte(data, length(data) - 2, 32) RETURNING start",
        ],
        None => [
            concat!(
                "UPDATE proof_chunks SET data = unhex(hex(substr(data, 1, 500)) || iif(substr(data, 501, 1) = x'00', '01', '00') || hex(substr(data, 502))) WHERE start = 0 AND ",
                of_job!(0),
                " RETURNING start"
            ),
            "UPDATE circuit_chunks SET data = unhex(hex(substr(data, 1, length(data) - 2)) || '20' || hex(substr(data, -1))) RETURNING start",
        ],
    };
    let losses = [
        concat!("DELETE FROM proof_chunks WHERE start = 0 AND ", of_job!(1), " RETURNING start"),
        concat!(
            "DELETE FROM proof_chunks WHERE start > 2000000 AND ",
            of_job!(2),
            " RETURNING start"
        ),
        "UPDATE jobs SET proof_checksum = NULL
         WHERE id = (SELECT id FROM jobs ORDER BY id LIMIT 1 OFFSET 3) RETURNING proof_bytes",
    ];
    for damage in changes.into_iter().chain(losses) {
        deployment.count(damage).await;
    }

    let service = deployment.serve("").await;
    let client = service.client().await;
    for id in &ids[..4] {
        let download = async { client.download(id).await?.try_collect::<Vec<_>>().await };
        refused(download.await, StatusCode::DataLoss, "CHECKSUM_MISMATCH");
        refused(
            client.verify(of([7; 200], Source::JobId(id.clone()))).await,
            StatusCode::DataLoss,
            "CHECKSUM_MISMATCH",
        );
    }
    proved(&client, &ids[4], &large).await;
    let line = format!("jobs proof {} -o a.proof --server {}", ids[0], service.url());
    deployment.folder.run(&line).await.fails(3, "checksum");
    assert!(!deployment.folder.path("a.proof").exists());
    for (name, witness) in [
        ("product", fixture("multiplier", "input.json")),
        ("gate", r#"{"inputs": ["1", "1"]}"#.into()),
    ] {
        refused(client.prove(job(name, witness)).await, StatusCode::DataLoss, "CHECKSUM_MISMATCH");
        let download = async { client.download_circuit(name).await?.try_collect::<Vec<_>>().await };
        refused(download.await, StatusCode::DataLoss, "CHECKSUM_MISMATCH");
    }
}

async fn adding_a_damaged_circuit_again_repairs_it(deployment: &Deployment) {
    let (service, folder) = (deployment.serve("").await, &deployment.folder);
    let client = service.client().await;
    let file = [AND.as_bytes(), &[b'\n'; 3 << 20]].concat();
    folder.write("gate.txt", &file);
    let add_again = format!("circuits add gate gate.txt --server {}", service.url());
    folder.run(&add_again).await.ok();
    let stored_bytes = client.usage().await.unwrap().stored_bytes;
    deployment
        .execute("UPDATE circuit_chunks SET data = substr(data, 1, 9) WHERE start = 0".into())
        .await;
    deployment.execute("DELETE FROM circuit_chunks WHERE start > 2000000".into()).await;
    let gate = job("gate", r#"{"inputs": ["1", "1"]}"#);
    refused(client.prove(gate.clone()).await, StatusCode::DataLoss, "CHECKSUM_MISMATCH");

    folder.run(&add_again).await.ok();
    assert_eq!(client.usage().await.unwrap().stored_bytes, stored_bytes);
    within("a proof", client.prove(gate)).await.unwrap();
    let pieces =
        client.download_circuit("gate").await.unwrap().try_collect::<Vec<_>>().await.unwrap();
    assert!(pieces.concat() == file);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_worker_fails_a_job_whose_key_is_damaged_and_says_why() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let client = api.client().await;
    add_as(&client, "product", "multiplier").await;
    let accepted = client.start(job("product", fixture("multiplier", "input.json"))).await.unwrap();
    deployment
        .postgres()
        .execute("UPDATE circuit_chunks SET data = set_bit(data, 16000, 1 - get_bit(data, 16000))")
        .await;
    let _worker = deployment.worker("").await;
    refused(within("a job", accepted.finish()).await, StatusCode::DataLoss, "CHECKSUM_MISMATCH");
}

/// The leases are too long for a renewal to tell the worker of the cancellation. The second time,
/// Redis cannot tell the worker either.
#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn cancelling_stops_a_prover_before_it_would_end() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let worker = deployment.worker("--lease 1h --threads 1 --wasm-timeout 1h").await;
    let client = api.client().await;
    let long = JobSpec { effort: Some(Effort::Repetitions(1)), ..spec(vec![7; 4 << 20]) };
    for (spec, is_redis_up) in [(long, true), (endless(&client).await, false)] {
        if !is_redis_up {
            deployment.redis().crash().await;
        }
        let id = client.submit(spec).await.unwrap().id;
        until_metric(&worker, BUSY, 1.0).await;
        client.cancel(&id).await.unwrap();
        until_metric(&worker, BUSY, 0.0).await;
    }
    assert_eq!(
        worker.metric(r#"proofmill_prove_seconds_count{device="cpu",system="zkboo"}"#).await,
        0.0
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn nothing_spins_while_both_servers_are_away_and_no_attempt_is_spent() {
    const AWAY: Duration = Duration::from_secs(15);
    let deployment = Deployment::own_servers().await;
    let flags = "--lease 8 --log-level debug";
    let (api, worker) =
        (deployment.serve(&format!("--workers 0 {flags}")).await, deployment.worker(flags).await);
    let (client, postgres) = (api.client().await, deployment.postgres());
    let _held = postgres.execute("BEGIN; LOCK TABLE proof_chunks").await;
    let accepted = client.start(spec("a")).await.unwrap();
    until_metric(&worker, r#"proofmill_prove_seconds_count{device="cpu",system="zkboo"}"#, 1.0)
        .await;
    postgres.execute("CHECKPOINT").await;

    tokio::join!(postgres.crash(), deployment.redis().crash());
    let used =
        || [&api, &worker].map(|daemon| (daemon.processor_time(), daemon.log().lines().count()));
    let before = used();
    tokio::time::sleep(AWAY).await;
    for ((time, lines), (time_before, lines_before)) in used().into_iter().zip(before) {
        assert!(
            time - time_before < AWAY / 20 && lines - lines_before < 60,
            "{time:?}, {lines} lines"
        );
    }
    tokio::join!(postgres.resume(), deployment.redis().resume());
    assert_eq!(within("a proof", accepted.finish()).await.unwrap().job.attempts, 1);
    worker.logged("Redis is back").await;
}

/// Tests that use a container, either to run the binary or to limit the size of a disk.
mod contained {
    use super::*;

    const FILL: &str = "cat /dev/zero > filler || true";
    /// Takes what is free now, and so not the reserve that SQLite may give up meanwhile.
    const FILL_ONCE: &str = "head -c $(($(stat -f -c '%a * %S' .))) /dev/zero > filler || true";

    #[tokio::test]
    #[ignore = "needs Docker: run tests/run"]
    async fn a_job_that_kills_its_worker_fails_and_its_neighbours_succeed() {
        let deployment = Deployment::servers().await;
        let api = deployment.serve("--workers 0 --oversize-timeout 1h").await;
        let client = api.client().await;
        // The wasm stays within its own memory limit, and the worker is told that the container has
        // more memory than it really has.
        let body = "(drop (memory.grow (i32.const 2000))) (memory.fill (i32.const 0) (i32.const 1) (i32.const 130000000))";
        add(&client, "greedy", vec![fixture("multiplier", "circuit.zkey"), hostile_wasm(body)])
            .await
            .unwrap();
        let greedy = JobSpec { priority: Priority::High.into(), ..job("greedy", r#"{"a": 1}"#) };
        let jobs = client.submit_batch(vec![tiny("a"), greedy, tiny("a")]).await.unwrap();
        let start = async || {
            let line =
                "worker --threads 3 --lease 4 --memory-bytes 8GiB --metrics-listen 127.0.0.1:0";
            Daemon::start_contained(
                &deployment.folder,
                "--network host --memory 120m --memory-swap 120m",
                line,
            )
            .await
        };
        for attempt in 1..=3 {
            // The neighbouring jobs are still on the worker when it crashes, and their proofs are
            // never stored.
            let held = deployment.postgres().execute("BEGIN; LOCK TABLE proof_chunks").await;
            assert_eq!(start().await.ended().await.code(), Some(137), "attempt {attempt}");
            deployment.postgres().execute("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()").await;
            drop(held);
            let running = "SELECT count(*) FROM jobs WHERE state = 'running'";
            eventually("the sweeper", async || {
                (deployment.count(running).await == 0).then_some(())
            })
            .await;
        }
        let failed = client.job(&jobs[1].id).await.unwrap();
        let error = failed.error.clone().unwrap();
        assert_eq!(
            (failed.state(), failed.attempts, &error.code[..]),
            (JobState::Failed, 3, "WORKER_LOST")
        );
        let _worker = start().await;
        for neighbour in [&jobs[0], &jobs[2]] {
            assert_eq!(proved(&client, &neighbour.id, &tiny("a")).await.attempts, 3);
        }
    }

    /// Submits jobs until the service says that the disk is full, and keeps the disk full for three
    /// leases. Returns the jobs that the service accepted.
    async fn until_refused(client: &Client) -> Vec<String> {
        let mut accepted = Vec::new();
        let submit = async || client.submit(spec("a")).await.map(|job| accepted.push(job.id)).err();
        let error = eventually("a refusal", submit).await;
        assert!(error.message.contains("disk is full"), "{error}");
        for _ in 0..3 {
            tokio::time::sleep(Duration::from_secs(3)).await;
            match client.submit(tiny("a")).await {
                Ok(job) => _ = client.cancel(&job.id).await,
                refusal => _ = refused(refusal, StatusCode::ResourceExhausted, "DISK_FULL"),
            }
        }
        accepted
    }

    async fn all_succeed(client: &Client, accepted: Vec<String>) {
        assert!(!accepted.is_empty());
        for id in accepted {
            assert_eq!(proved(client, &id, &spec("a")).await.attempts, 1);
        }
        eventually("room", async || client.prove(spec("b")).await.ok()).await;
    }

    #[tokio::test]
    #[ignore = "needs Docker: run tests/run"]
    async fn a_full_disk_under_postgres_refuses_new_jobs_and_loses_none() {
        let deployment =
            Deployment::servers_with(Setup { disk_bytes: Some(200 << 20), ..Setup::default() })
                .await;
        let (api, host) =
            (deployment.serve("--workers 0 --lease 3").await, deployment.postgres().host());
        let client = api.client().await;
        let mut accepted: Vec<_> = client
            .submit_batch(vec![spec("a"); 20])
            .await
            .unwrap()
            .into_iter()
            .map(|job| job.id)
            .collect();
        host.run(FILL).await;
        let _worker = deployment.worker("--lease 3").await;
        accepted.extend(until_refused(&client).await);
        host.run("rm filler").await;
        all_succeed(&client, accepted).await;
    }

    #[tokio::test]
    #[ignore = "needs Docker: run tests/run"]
    async fn a_full_disk_under_sqlite_refuses_new_jobs_and_loses_none() {
        let deployment = Deployment::embedded().await;
        let service = deployment
            .serve_contained("--tmpfs /tmp:size=200m", "--workers 1 --lease 3 --wasm-timeout 1h")
            .await;
        let client = service.client().await;
        let holding = client.submit(endless(&client).await).await.unwrap().id;
        until_running(&client, &holding).await;
        let mut accepted: Vec<_> = client
            .submit_batch(vec![spec("a"); 20])
            .await
            .unwrap()
            .into_iter()
            .map(|job| job.id)
            .collect();
        let run = async |script| docker(&["exec", service.container(), "sh", "-c", script]).await;
        run(FILL_ONCE).await;
        client.cancel(&holding).await.unwrap();
        accepted.extend(until_refused(&client).await);
        run("rm filler").await;
        all_succeed(&client, accepted).await;
    }

    #[tokio::test]
    #[ignore = "needs Docker: run tests/run"]
    async fn sqlite_frees_a_full_disk_by_itself() {
        for is_filled_by_another in [false, true] {
            let deployment = Deployment::embedded().await;
            let service = deployment.serve_contained("--tmpfs /tmp:size=64m", "--workers 1").await;
            let client = service.client().await;
            let mut ids = Vec::new();
            for _ in 0..10 {
                ids.push(client.prove_and_keep(spec("a")).await.unwrap().id);
            }
            if is_filled_by_another {
                docker(&["exec", service.container(), "sh", "-c", FILL_ONCE]).await;
            }
            let submit = async || client.submit(spec("a")).await.map(|job| ids.push(job.id)).err();
            assert_eq!(eventually("a refusal", submit).await.code.unwrap(), "DISK_FULL");

            for id in ids.iter().rev() {
                if let Err(error) = client.cancel(id).await {
                    assert_eq!(error.code.as_deref(), Some("WRONG_JOB_STATE"), "{error}");
                }
                client.delete(id).await.unwrap();
            }
            eventually("room", async || client.prove(spec("b")).await.ok()).await;
        }
    }
}
