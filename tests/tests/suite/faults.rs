//! Separate processes on PostgreSQL and Redis, and what happens when one process fails.

use proofmill_client::proto::{Job, JobState};
use proofmill_tests::{Deployment, eventually, within};
use rustix::process::Signal;
use sqlx::PgConnection;

use crate::requests::{BUSY, proved, slow, spec, tiny, until_running};

const TICKETS: &str = "proofmill:tickets:zkboo:cpu";

/// Blocks the storing of proofs. No job can finish until the returned connection is dropped, so a
/// test can never be too late to interrupt a job.
async fn hold_up_storing(deployment: &Deployment) -> PgConnection {
    deployment.postgres().execute("BEGIN; LOCK TABLE proof_chunks").await
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn every_job_gets_one_proof_though_a_worker_is_killed_and_redis_emptied() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let client = api.client().await;
    let held = hold_up_storing(&deployment).await;
    let doomed = deployment.worker("--threads 1 --lease 2").await;
    let first = client.submit(slow()).await.unwrap();
    until_running(&client, &first.id).await;
    doomed.kill().await;
    drop(held);

    let specs: Vec<_> = (0..40).map(|i| spec(format!("message {i}"))).collect();
    let queued = client.submit_batch(specs.clone()).await.unwrap();
    let tickets = async || deployment.redis().ask::<u32>(&format!("XLEN {TICKETS}")).await;
    eventually("tickets", async || (tickets().await > 8).then_some(())).await;
    deployment.redis().ask::<()>("FLUSHALL").await;

    let _workers = [deployment.worker("").await, deployment.worker("").await];
    assert_eq!(proved(&client, &first.id, &slow()).await.attempts, 2);
    for (job, spec) in queued.iter().zip(&specs) {
        assert_eq!(proved(&client, &job.id, spec).await.attempts, 1);
    }
    let postgres = deployment.postgres();
    assert_eq!(postgres.count("SELECT count(*) FROM proof_chunks WHERE start = 0").await, 41);
    let stray = "SELECT (SELECT sum(length(data)) FROM proof_chunks) - sum(proof_bytes)::bigint + count(witness) FROM jobs";
    assert_eq!(postgres.count(stray).await, 0);
    assert_eq!(api.metric(r#"proofmill_jobs_retried_total{system="zkboo"}"#).await, 1.0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn with_polling_off_jobs_are_dispatched_through_redis_alone() {
    let deployment = Deployment::servers().await;
    let (api, redis) = (deployment.serve("--workers 0 --poll 0").await, deployment.redis());
    let client = api.client().await;
    let unticketed = client.submit(tiny("a")).await.unwrap().id;
    let has_ticket = async || redis.ask::<bool>(&format!("EXISTS {TICKETS}")).await.then_some(());
    eventually("a ticket", has_ticket).await;
    redis.ask::<()>("FLUSHALL").await;

    let worker = deployment.worker("--poll 0").await;
    let is_reading =
        async || redis.ask::<String>("CLIENT LIST").await.contains("cmd=xreadgroup").then_some(());
    eventually("the worker to wait", is_reading).await;
    assert_eq!(client.job(&unticketed).await.unwrap().state(), JobState::Queued);
    redis.ask::<String>(&format!("XADD {TICKETS} * job any")).await;
    proved(&client, &unticketed, &tiny("a")).await;

    // The consumer group is created again, and the end of each job is still announced through
    // Redis.
    redis.ask::<()>("FLUSHALL").await;
    for _ in 0..5 {
        within("a proof", client.prove(spec("b"))).await.unwrap();
    }
    assert_eq!(
        worker.metric(r#"proofmill_prove_seconds_count{device="cpu",system="zkboo"}"#).await,
        6.0
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn jobs_go_on_while_redis_does_not_answer() {
    let deployment = Deployment::servers().await;
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flag = format!("--redis-url redis://{}", silent.local_addr().unwrap());
    let api = deployment.serve(&format!("--workers 0 {flag}")).await;
    let worker = deployment.worker(&flag).await;
    within("a proof", api.client().await.prove(spec("a"))).await.unwrap();
    assert_eq!(api.get("/readyz").await.0, 200);
    worker.logged("Redis is away").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn sigterm_hands_back_or_finishes_a_job_and_costs_it_no_attempt() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let client = api.client().await;
    let held = hold_up_storing(&deployment).await;
    let id = client.submit(slow()).await.unwrap().id;
    let hasty = deployment.worker("--drain 0").await;
    until_running(&client, &id).await;
    hasty.stop().await;
    let job = client.job(&id).await.unwrap();
    assert_eq!((job.state(), job.attempts), (JobState::Queued, 0));

    let patient = deployment.worker("--drain 100").await;
    until_running(&client, &id).await;
    patient.signal(Signal::TERM);
    patient.logged("draining").await;
    assert_eq!(patient.get("/readyz").await.0, 503);
    drop(held);
    assert_eq!(proved(&client, &id, &slow()).await.attempts, 1);
    patient.logged("stopped").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_job_that_outlasts_its_lease_keeps_it_until_it_is_cancelled() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let (client, postgres) = (api.client().await, deployment.postgres());
    let _held = hold_up_storing(&deployment).await;
    let worker = deployment.worker("--lease 4 --threads 1 --drain 0").await;
    let id = client.submit(slow()).await.unwrap().id;
    let renewed = "SELECT count(*) FROM jobs WHERE attempts = 1 AND lease_until > started_at + interval '9 s'";
    eventually("renewals", async || (postgres.count(renewed).await == 1).then_some(())).await;

    assert_eq!(client.cancel(&id).await.unwrap().state(), JobState::Cancelled);
    eventually("a free slot", async || (worker.metric(BUSY).await == 0.0).then_some(())).await;
    assert_eq!(postgres.count("SELECT count(witness) FROM jobs").await, 0);
    assert!(!worker.stop().await.contains("did not take back"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_last_attempt_runs_with_no_job_beside_it() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let client = api.client().await;
    let submitted = client.submit_batch(vec![spec("a"); 30]).await.unwrap();
    let crashed_twice = "UPDATE jobs SET attempts = 2 WHERE id IN (SELECT id FROM jobs ORDER BY id OFFSET 10 LIMIT 2)";
    deployment.postgres().execute(crashed_twice).await;

    let _worker = deployment.worker("--threads 4").await;
    let mut jobs = Vec::new();
    for job in submitted {
        jobs.push(proved(&client, &job.id, &spec("a")).await);
    }
    let span =
        |job: &Job| [job.start_time, job.end_time].map(|time| time.map(|t| (t.seconds, t.nanos)));
    let beside = |a: &Job| {
        jobs.iter().filter(|b| span(a)[0] < span(b)[1] && span(b)[0] < span(a)[1]).count() - 1
    };
    assert_eq!([10, 11].map(|i| (jobs[i].attempts, beside(&jobs[i]))), [(3, 0); 2]);
    assert!(beside(&jobs[0]) > 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn readiness_follows_the_database_and_work_resumes_with_it() {
    let deployment = Deployment::own_servers().await;
    let service = deployment.serve("").await;
    let client = service.client().await;
    let cut = "ALTER ROLE postgres NOLOGIN";
    let mut admin = deployment.postgres().execute(cut).await;
    let end_all = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND datname = 'postgres'";
    sqlx::raw_sql(end_all).execute(&mut admin).await.unwrap();
    eventually("unreadiness", async || (service.get("/readyz").await.0 == 503).then_some(())).await;
    assert_eq!(service.get("/healthz").await.0, 200);
    crate::requests::refused(
        client.submit(tiny("a")).await,
        tonic::Code::Unavailable,
        "DATABASE_UNAVAILABLE",
    );

    sqlx::raw_sql("ALTER ROLE postgres LOGIN").execute(&mut admin).await.unwrap();
    eventually("a proof", async || client.prove(tiny("a")).await.ok()).await;
}
