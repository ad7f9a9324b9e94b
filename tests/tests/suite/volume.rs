//! Runs with many jobs: what the jobs leave behind, and how much the leftovers slow later jobs.

use proofmill_client::proto::{JobSpec, JobState, ListJobsRequest};
use proofmill_tests::{Daemon, Deployment, Setup, eventually};

use crate::requests::tiny;

/// Retention and the vacuum's period are both cut to a second, so that a minute stands for weeks.
#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn over_fifty_thousand_jobs_memory_redis_and_the_database_stop_growing() {
    const ROUNDS: usize = 50;
    let deployment = Deployment::servers_with(Setup {
        flags: "-c autovacuum_naptime=1 -c max_wal_size=128MB",
        ..Setup::default()
    })
    .await;
    let (api, worker) =
        (deployment.serve("--workers 0 --retention 1").await, deployment.worker("").await);
    let (client, mut sizes) = (api.client().await, Vec::new());
    for round in 0..ROUNDS {
        let specs = (0..1000).map(|number| JobSpec {
            idempotency_key: format!("{round} {number}"),
            ..tiny(number.to_string())
        });
        // A pooled connection keeps a buffer as large as its largest batch. With large batches, each
        // connection's first turn would look like a leak.
        let mut jobs = Vec::new();
        for batch in specs.collect::<Vec<_>>().chunks(50) {
            jobs = client.submit_batch(batch.into()).await.unwrap();
        }
        let last = jobs.pop().unwrap();
        // Retention may delete the job before this call looks for it.
        client.wait(&last.id, |_| ()).await.ok();
        let facts: String = deployment.redis().ask("INFO memory").await;
        let redis = facts
            .lines()
            .find_map(|line| line.strip_prefix("used_memory:"))
            .unwrap()
            .parse()
            .unwrap();
        let database = deployment.count("SELECT pg_database_size('postgres')").await as u64;
        let heap = async |daemon: &Daemon| daemon.metric("proofmill_debug_heap_bytes").await as u64;
        let (api_heap, worker_heap) = (heap(&api).await, heap(&worker).await);
        sizes.push([
            api_heap,
            worker_heap,
            api.memory_bytes(),
            worker.memory_bytes(),
            redis,
            database,
        ]);
    }
    let succeeded = r#"proofmill_jobs_finished_total{state="succeeded",system="zkboo"}"#;
    crate::requests::until_metric(&worker, succeeded, 1000.0 * ROUNDS as f64).await;

    // Compare one stretch of ten rounds with another, 25,000 jobs later. Taking the minimum of each
    // stretch leaves out short-lived data. A ticket takes 50 bytes, and a job's rows take 4,000.
    // Resident memory has a loose bound, because it moves by 10 MB and more as the allocator takes
    // and frees pages.
    let allowances = [
        ("the API's heap", 20),
        ("the worker's heap", 1000),
        ("the API's resident memory", 2000),
        ("the worker's resident memory", 2000),
        ("Redis", 10),
        ("the database", 400),
    ];
    for (column, (name, bytes_a_job)) in allowances.into_iter().enumerate() {
        let [early, late] = [&sizes[15..25], &sizes[40..]]
            .map(|rounds| rounds.iter().map(|row| row[column]).min().unwrap());
        println!("{name}: {early} bytes early, and {late} late");
        assert!(late < early + 25_000 * bytes_a_job, "{name}: {sizes:?}");
    }
    // The worker chooses its own batches, so its connections' buffers grow now and then. A leak grows in every round.
    let flat_rounds =
        sizes[20..].windows(2).filter(|pair| pair[1][1] < pair[0][1] + 20 * 1000).count();
    assert!(flat_rounds >= 10, "the worker's heap: {sizes:?}");
    let rows = "SELECT (SELECT count(*) FROM jobs) + (SELECT count(*) FROM proof_chunks) + (SELECT sum(bytes)::bigint FROM stored_bytes)";
    eventually("nothing to be left", async || (deployment.count(rows).await == 0).then_some(()))
        .await;
}

/// The benchmark `history` times the same operations with a million jobs.
#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn nothing_reads_through_the_finished_jobs() {
    const HISTORY: i64 = 100_000;
    let deployment = Deployment::servers().await;
    let service = deployment.serve("").await;
    service.client().await.prove(tiny("a")).await.unwrap();
    service.stop().await;
    deployment.add_history(HISTORY).await;
    // An index that is walked and filtered reads blocks, though it returns no rows.
    let read = async || {
        let others = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND datname = current_database() AND pid <> pg_backend_pid()";
        eventually("their statistics", async || {
            (deployment.count(others).await == 0).then_some(())
        })
        .await;
        deployment.count("SELECT heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit FROM pg_statio_user_tables WHERE relname = 'jobs'").await
    };
    deployment.postgres().execute("ALTER TABLE jobs SET (autovacuum_enabled = false)").await;
    let before = read().await;

    let service = deployment.serve("").await;
    let client = service.client().await;
    for round in 0..5 {
        client.prove(JobSpec { idempotency_key: round.to_string(), ..tiny("a") }).await.unwrap();
        for state in [JobState::Unspecified, JobState::Failed] {
            client
                .list_jobs(ListJobsRequest {
                    state: state.into(),
                    page_size: 10,
                    ..Default::default()
                })
                .await
                .unwrap();
        }
        client.usage().await.unwrap();
        service.get("/metrics").await;
        for line in ["jobs list --state failed --since 1h", "jobs list --limit 10", "status"] {
            deployment.run(line).await.ok();
        }
    }
    service.stop().await;
    let (blocks, index) = (
        read().await - before,
        deployment.count("SELECT pg_relation_size('jobs_listed') / 8192").await,
    );
    println!("{blocks} blocks were read; one walk of the index would be {index}");
    assert!(blocks < 5 * index, "{blocks}");
}
