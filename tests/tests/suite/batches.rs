//! The job path in batches: shared commits, claiming ahead, and costs that do not grow with the database.

use std::time::Duration;

use futures_util::future::{join, join_all};
use proofmill_client::proto::JobState;
use proofmill_jobs::{
    ClaimSize, ClaimedJob, Error, FinishedProof, Lane, MAX_ATTEMPTS, NewJob, Quota, Selection,
    State, Storage, Submission,
};
use proofmill_tests::{Deployment, HANG, eventually, within};

use crate::greedy::memory_of;
use crate::requests::{endless, tiny, until_running};
use crate::storage::{
    LENIENT, ROOMY, TENANT, claim, claim_with, fitting, keyed, open, request, submit, succeed,
    sweep,
};

on_both_pairs![
    submissions_that_share_a_commit_do_not_share_a_refusal,
    proofs_that_share_a_commit_each_need_their_own_lease,
    a_lost_worker_charges_only_the_jobs_that_had_started,
    a_job_that_is_always_claimed_ahead_still_runs_out_of_attempts,
    a_claim_takes_a_tenants_oldest_jobs_whatever_their_lines,
    a_job_in_a_new_line_is_found_at_once,
    jobs_claimed_ahead_of_a_slow_one_go_back_to_the_queue,
    small_jobs_that_fill_the_memory_need_no_poll,
];

const ONLY_AHEAD: ClaimSize = ClaimSize { at_once: 0, ahead: 1 };

async fn submissions_that_share_a_commit_do_not_share_a_refusal(deployment: &Deployment) {
    let storage = open(deployment).await;
    let full = Quota { queued_jobs: 0, ..ROOMY };
    let plain = || storage.jobs.seal(request(), b"").unwrap();
    let of_no_circuit = Submission { circuit_key: Some(Default::default()), ..request() };
    let requests: [(&str, &Quota, NewJob); 5] = [
        ("a", &ROOMY, plain()),
        ("b", &full, plain()),
        ("c", &ROOMY, storage.jobs.seal(of_no_circuit, b"").unwrap()),
        ("d", &ROOMY, plain()),
        ("d", &ROOMY, plain()),
    ];
    let submit = async |(tenant, quota, job): &(&str, &Quota, NewJob)| {
        let submitted = storage.jobs.submit(tenant, quota, std::slice::from_ref(job)).await?;
        assert_eq!(submitted[0], storage.jobs.get((*tenant).into(), submitted[0].id).await?);
        Ok(())
    };
    let outcomes = join_all(requests.iter().map(submit)).await;
    use Error::{CircuitGone, NeverFits};
    assert!(matches!(
        outcomes[..],
        [Ok(()), Err(NeverFits { .. }), Err(CircuitGone), Ok(()), Ok(())]
    ));

    let many: Vec<_> = (0..100).map(|_| ("e", &ROOMY, plain())).collect();
    assert!(join_all(many.iter().map(submit)).await.iter().all(Result::is_ok));
    if deployment.servers.is_some() {
        assert_eq!(
            deployment
                .count("SELECT count(DISTINCT xmin::text) FROM jobs WHERE tenant = 'e'")
                .await,
            1
        );
    }
}

async fn proofs_that_share_a_commit_each_need_their_own_lease(deployment: &Deployment) {
    let storage = open(deployment).await;
    submit(&storage, request()).await;
    let stale = claim(&storage, Duration::ZERO).await.unwrap();
    sweep(&storage, LENIENT).await;
    for _ in 0..3 {
        submit(&storage, request()).await;
    }
    let held =
        claim_with(&storage, fitting(u64::MAX), ClaimSize { at_once: 4, ahead: 0 }, HANG).await;
    storage.jobs.cancel(TENANT.into(), held[2].job.id).await.unwrap();

    let file = |at: usize| vec![at as u8; 9000 * (at + 1)];
    let claims = [&stale].into_iter().chain(&held).enumerate();
    let stored = join_all(claims.map(|(at, claimed)| succeed(&storage, claimed, file(at)))).await;
    assert_eq!(stored, [false, true, true, false, true]);
    for at in [0, 1, 3] {
        let job = storage.jobs.get(TENANT.into(), held[at].job.id).await.unwrap();
        assert!(storage.jobs.proof(&job).unwrap().read_all().await.unwrap() == file(at + 1));
    }
    let bytes = "SELECT CAST(sum(length(data)) AS bigint) FROM proof_chunks";
    assert_eq!(deployment.count(bytes).await, 9000 * (2 + 3 + 5));
    assert_eq!(
        storage.quotas.usage(TENANT).await.unwrap().stored_bytes,
        9000 * (2 + 3 + 5) + 4 * 528
    );
}

async fn a_lost_worker_charges_only_the_jobs_that_had_started(deployment: &Deployment) {
    let storage = open(deployment).await;
    for _ in 0..3 {
        submit(&storage, request()).await;
    }
    let size = ClaimSize { at_once: 1, ahead: 2 };
    let claim_all = async || claim_with(&storage, fitting(u64::MAX), size, Duration::ZERO).await;
    let facts = |claimed: &[ClaimedJob]| {
        let facts = claimed.iter().map(|it| (it.is_ahead, it.must_commit_start(), it.job.attempts));
        facts.collect::<Vec<_>>()
    };
    assert_eq!(facts(&claim_all().await), [(false, false, 1), (true, false, 1), (true, false, 1)]);
    sweep(&storage, LENIENT).await;
    let second = claim_all().await;
    assert_eq!(facts(&second), [(false, false, 2), (true, true, 1), (true, true, 1)]);
    assert!(storage.claims.commit_start(second[1].token).await.unwrap());
    sweep(&storage, LENIENT).await;
    assert!(!storage.claims.commit_start(second[2].token).await.unwrap());
    assert_eq!(facts(&claim_all().await), [(false, false, 3), (true, true, 2), (true, true, 1)]);
}

async fn a_job_that_is_always_claimed_ahead_still_runs_out_of_attempts(deployment: &Deployment) {
    let storage = open(deployment).await;
    let (id, mut crashes) = (submit(&storage, request()).await.id, 0);
    while let Some(claimed) =
        claim_with(&storage, fitting(u64::MAX), ONLY_AHEAD, Duration::ZERO).await.pop()
    {
        if claimed.must_commit_start() {
            assert!(storage.claims.commit_start(claimed.token).await.unwrap());
        }
        sweep(&storage, LENIENT).await;
        crashes += 1;
        assert!(crashes <= MAX_ATTEMPTS + 1);
    }
    let job = storage.jobs.get(TENANT.into(), id).await.unwrap();
    assert_eq!((job.state, job.attempts, crashes), (State::Failed, MAX_ATTEMPTS, MAX_ATTEMPTS + 1));
}

async fn a_claim_takes_a_tenants_oldest_jobs_whatever_their_lines(deployment: &Deployment) {
    let (storage, mut ids) = (open(deployment).await, Vec::new());
    for gibibytes in [3, 1, 1, 2, 3, 1, 2] {
        ids.push(
            submit(&storage, Submission { memory_bytes: gibibytes << 30, ..request() }).await.id,
        );
    }
    let (filter, mut claimed) = (fitting(u64::MAX), Vec::new());
    for _ in 0..3 {
        let claim = storage.claims.claim(&filter, ClaimSize { at_once: 1, ahead: 2 }, HANG).await;
        claimed.extend(claim.unwrap().jobs.iter().map(|claimed| claimed.job.id));
    }
    assert_eq!(claimed, ids);
}

async fn a_job_in_a_new_line_is_found_at_once(deployment: &Deployment) {
    let storage = open(deployment).await;
    for step in 0..20 {
        let id = submit(&storage, Submission { memory_bytes: step << 26, ..request() }).await.id;
        let claim = storage.claims.claim(&fitting(u64::MAX), ClaimSize::ONE, HANG).await.unwrap();
        assert_eq!(claim.jobs[0].job.id, id);
    }
}

async fn jobs_claimed_ahead_of_a_slow_one_go_back_to_the_queue(deployment: &Deployment) {
    let service = deployment.serve("--workers 1 --wasm-timeout 1h").await;
    let client = service.client().await;
    let mut specs = vec![tiny("a"); 400];
    specs[300] = endless(&client).await;
    let jobs = client.submit_batch(specs).await.unwrap();
    until_running(&client, &jobs[300].id).await;
    let is_settled = async || {
        let usage = client.usage().await.unwrap();
        (usage.running_jobs == 1 && usage.queued_jobs >= 99).then_some(())
    };
    eventually("the jobs behind the slow one", is_settled).await;
    client.cancel(&jobs[300].id).await.unwrap();
    let last = within("the last job", client.wait(&jobs[399].id, |_| ())).await.unwrap();
    assert_eq!(last.state(), JobState::Succeeded);
    assert_eq!(deployment.count("SELECT count(*) FROM jobs WHERE attempts > 1").await, 0);
}

async fn small_jobs_that_fill_the_memory_need_no_poll(deployment: &Deployment) {
    let memory = 17 * memory_of(deployment, async |_| tiny("a")).await;
    let service = deployment.serve(&format!("--workers 20 --poll 0 --memory-bytes {memory}")).await;
    let client = service.client().await;
    let jobs = client.submit_batch(vec![tiny("a"); 200]).await.unwrap();
    within("the last job", client.wait(&jobs[199].id, |_| ())).await.unwrap();
}

/// A transaction that took its position first may commit last.
#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn the_feed_does_not_pass_a_job_whose_end_is_not_yet_committed() {
    let deployment = Deployment::servers().await;
    let storage = open(&deployment).await;
    let (first, second) = (submit(&storage, request()).await, submit(&storage, request()).await);
    let mut feed = storage.jobs.feed(TENANT, None).await.unwrap().unwrap();
    let end_the_first =
        "BEGIN; UPDATE jobs SET state = 'cancelled', witness = NULL, ended_at = now()
                         WHERE id = (SELECT id FROM jobs ORDER BY id LIMIT 1)";
    let mut open_transaction = deployment.postgres().execute(end_the_first).await;
    storage.jobs.cancel(TENANT.into(), second.id).await.unwrap();

    let commit = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        sqlx::raw_sql("COMMIT").execute(&mut open_transaction).await.unwrap();
    };
    let (page, ()) = within("the feed", join(feed.next(&storage.jobs), commit)).await;
    assert_eq!(
        page.unwrap().iter().map(|ended| ended.job.id).collect::<Vec<_>>(),
        [first.id, second.id]
    );
}

/// Runs each statement of the job path once.
async fn one_of_everything(storage: &Storage, round: usize) {
    let (jobs, claims) = (&storage.jobs, &storage.claims);
    let mut feed = jobs.feed(TENANT, None).await.unwrap().unwrap();
    let key = format!("round {round}");
    let mut follower =
        jobs.submit_and_follow(TENANT, &ROOMY, &keyed(storage, &key, b"")).await.unwrap();
    let ids = vec![follower.job.id, submit(storage, request()).await.id];
    let size = ClaimSize { at_once: 1, ahead: 1 };
    let [first, second] = &claim_with(storage, fitting(1 << 20), size, HANG).await[..] else {
        panic!()
    };
    assert_eq!(claims.renew(&[first.token, second.token], HANG).await.unwrap().len(), 2);
    assert!(
        claims.commit_start(second.token).await.unwrap()
            && claims.hand_back(second.token).await.unwrap()
    );
    assert_eq!(claims.claim_one(ids[1], HANG).await.unwrap().len(), 1);
    let proof = FinishedProof::new(Vec::new(), vec![7; 100], Lane::CPU);
    assert!(claims.succeed(first.token, &proof, Duration::ZERO).await.unwrap());
    follower.ended(jobs).await.unwrap();
    assert_eq!(
        jobs.small_proofs(&[&feed.next(jobs).await.unwrap()[0].job]).await.unwrap().len(),
        1
    );
    jobs.cancel(TENANT.into(), ids[1]).await.unwrap();
    jobs.list(TENANT.into(), Selection::of_filter(Default::default(), None), 2).await.unwrap();
    jobs.next_page(TENANT.into(), &mut Selection::of_ids(ids.clone())).await.unwrap();
    assert_eq!(jobs.delete_all(TENANT.into(), Selection::of_ids(ids)).await.unwrap(), 2);
}

/// Ended jobs with idempotency keys, and queued jobs that the worker cannot run: for a GPU, or too large.
const FILL: &str = "
    INSERT INTO jobs (id, tenant, state, system, device, kind, priority, statement, options, security_bits,
        trusted_setup, max_proof_bytes, seal_key_id, memory_bytes, witness, idempotency_key, ended_at, feed_position)
    SELECT lpad(to_hex(n), 32, '0')::uuid, 'tenant', CASE WHEN n % 5 = 0 THEN 'queued' ELSE 'succeeded' END, 'system',
        CASE WHEN n % 10 = 0 THEN 'gpu' ELSE 'cpu' END, 'kind', 0, '', '', 0, false, 0, seal_key_id, 1 << 30,
        CASE WHEN n % 5 = 0 THEN ''::bytea END, 'key ' || n, CASE WHEN n % 5 > 0 THEN now() END,
        CASE WHEN n % 5 > 0 THEN nextval('feed_positions') END
    FROM generate_series(1, 50000) n, (SELECT seal_key_id FROM jobs LIMIT 1) model";

/// Each connection plans a statement once. The benchmark `throughput` measures the same cases in CPU time.
#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn no_statement_of_the_job_path_walks_an_index_whatever_its_plan_knew() {
    const ROUNDS: usize = 30;
    let blocks = "SELECT sum(idx_blks_read + idx_blks_hit)::bigint FROM pg_statio_user_tables WHERE relname = 'jobs'";
    let others = "SELECT count(*) FROM pg_stat_activity
                  WHERE backend_type = 'client backend' AND datname = current_database() AND pid <> pg_backend_pid()";
    // What the statistics say before the table is filled, and after.
    for (before, after) in [("", ""), ("VACUUM ANALYZE", ""), ("", "ANALYZE")] {
        let deployment = Deployment::servers().await;
        let (storage, postgres) = (open(&deployment).await, deployment.postgres());
        postgres.execute("ALTER TABLE jobs SET (autovacuum_enabled = false)").await;
        postgres.execute(before).await;
        one_of_everything(&storage, 0).await;
        storage.jobs.cancel(TENANT.into(), submit(&storage, request()).await.id).await.unwrap();
        postgres.execute(FILL).await;
        postgres.execute(after).await;
        let filled = "SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'jobs'";
        eventually("statistics", async || (postgres.count(filled).await >= 50_000).then_some(()))
            .await;

        let start = postgres.count(blocks).await;
        for round in 1..=ROUNDS {
            one_of_everything(&storage, round).await;
        }
        storage.close().await;
        eventually("statistics", async || (postgres.count(others).await == 0).then_some(())).await;
        let each = (postgres.count(blocks).await - start) / ROUNDS as i64;
        println!("{before:?} then {after:?}: {each} blocks of indexes in each round");
        assert!(each < 300, "{before:?} then {after:?}: {each}");
    }
}
