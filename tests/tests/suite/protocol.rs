//! The job protocol, step by step, on each store and queue.

use std::time::Duration;

use prometheus::Registry;
use proofmill_jobs::{
    ClaimedJob, Error, Job, Jobs, Keyring, Lane, MAX_ATTEMPTS, Migrate, NewJob, Priority, Proved,
    Queue, Quota, State, Store, Submission, Upkeep,
};
use proofmill_tests::{Deployment, HANG, SEAL_KEY, eventually, within};

on_both_pairs![
    a_proof_of_any_size_comes_back_whole,
    claims_follow_priority_and_then_age,
    tenants_take_turns_and_the_least_busy_goes_first,
    a_list_of_large_statements_ends_early,
    each_job_goes_to_one_of_many_claimers,
    a_worker_claims_only_what_it_knows_and_can_open,
    the_jobs_of_one_claim_fit_the_memory_together,
    a_stale_claim_writes_nothing,
    a_job_gets_three_attempts_and_handing_back_costs_none,
    a_checkpoint_resets_the_attempts_and_ends_with_its_job,
    a_renewed_lease_is_not_swept,
    an_idempotency_key_finds_its_job_and_refuses_another_request,
    tenants_do_not_see_each_others_jobs,
    the_sweeper_times_out_the_queue_and_deletes_past_retention,
    a_ticket_goes_to_one_taker_and_an_end_to_every_follower,
];

const TENANT: &str = "tenant";
const ROOMY: Quota =
    Quota { queued_jobs: u64::MAX, tenant_bytes: u64::MAX, stored_bytes: u64::MAX };
const LENIENT: Upkeep =
    Upkeep { queue_timeout: HANG, oversize_timeout: HANG, retention: None, grace: Duration::ZERO };
/// Longer than a tick of either database's clock.
const TICK: Duration = Duration::from_millis(5);

async fn open_with(deployment: &Deployment, keys: &str) -> Jobs {
    let (store, queue) = match &deployment.servers {
        Some((postgres, redis)) => (
            Store::postgres(&postgres.url, Migrate::Apply, HANG).await,
            Queue::redis(&redis.url, Default::default()).await.unwrap(),
        ),
        None => (
            Store::sqlite(&deployment.folder.path("proofmill-data"), Migrate::Apply).await,
            Queue::memory(),
        ),
    };
    Jobs::new(store.unwrap(), queue, Keyring::parse(keys).unwrap(), &[], &Registry::new())
}

async fn open(deployment: &Deployment) -> Jobs {
    open_with(deployment, SEAL_KEY).await
}

fn request() -> Submission {
    Submission {
        any_device: false,
        lane: Lane::cpu("system"),
        kind: "kind".into(),
        circuit: "circuit".into(),
        circuit_key: None,
        priority: Priority::Normal,
        statement: b"statement".into(),
        is_open: false,
        options: b"options".into(),
        security_bits: 128,
        trusted_setup: false,
        max_proof_bytes: 1000,
        memory_bytes: 1000,
        idempotency_key: None,
        trace: Default::default(),
    }
}

/// Each such job has a witness of its own.
fn keyed(jobs: &Jobs, key: &str, statement: &[u8]) -> NewJob {
    let (idempotency_key, statement) = (Some(key.into()), statement.into());
    let witness = fastrand::u128(..).to_le_bytes();
    jobs.seal(Submission { idempotency_key, statement, ..request() }, &witness).unwrap()
}

async fn submit(jobs: &Jobs, request: Submission) -> Job {
    jobs.submit(TENANT, &ROOMY, &[jobs.seal(request, b"witness").unwrap()]).await.unwrap().remove(0)
}

async fn claim(jobs: &Jobs, lease: Duration) -> Option<ClaimedJob> {
    jobs.claim(&["kind".into()], &["cpu"], u64::MAX, 1, lease).await.unwrap().pop()
}

async fn sweep(jobs: &Jobs, upkeep: Upkeep) {
    tokio::time::sleep(TICK).await;
    jobs.sweep(&upkeep).await.unwrap();
}

fn proof(file: impl Into<Vec<u8>>) -> Proved {
    Proved::new(b"statement".into(), file.into(), Lane::CPU)
}

async fn stored_bytes(jobs: &Jobs) -> f64 {
    let families = jobs.census(&[]).await.unwrap().gather();
    let family = families.iter().find(|family| family.name() == "proofmill_stored_bytes").unwrap();
    family.get_metric()[0].get_gauge().get_value()
}

async fn a_proof_of_any_size_comes_back_whole(deployment: &Deployment) {
    let jobs = open(deployment).await;
    for size in [1, 8099, 8100, 8101, 1 << 20, (1 << 20) + 1, 4 << 20, (8 << 20) + 1] {
        let id = submit(&jobs, request()).await.id;
        let claimed = claim(&jobs, HANG).await.unwrap();
        assert_eq!(
            (&jobs.open(&claimed).unwrap()[..], &claimed.options[..]),
            (&b"witness"[..], &b"options"[..])
        );
        let proof: Vec<u8> = (0..size).map(|i| (i % 251) as u8).collect();
        assert!(jobs.succeed(claimed.claim, &self::proof(proof.clone())).await.unwrap());

        let job = jobs.get(TENANT, id).await.unwrap();
        assert_eq!((job.state, job.proof_bytes, job.attempts), (State::Succeeded, size, 1));
        assert!(jobs.read_proof(TENANT, &job).await.unwrap() == proof, "{size} bytes");
        assert_eq!(stored_bytes(&jobs).await, size as f64);
        jobs.delete(TENANT, id).await.unwrap();
        assert!(matches!(jobs.read_proof(TENANT, &job).await, Err(Error::NotFound(_))));
    }
    assert_eq!(stored_bytes(&jobs).await, 0.0);
}

async fn claims_follow_priority_and_then_age(deployment: &Deployment) {
    use Priority::*;
    let (jobs, mut ids) = (open(deployment).await, Vec::new());
    for priority in [Low, Normal, High, Normal, High, Low] {
        ids.push(submit(&jobs, Submission { priority, ..request() }).await.id);
    }
    for index in [2, 4, 1, 3, 0, 5] {
        assert_eq!(claim(&jobs, HANG).await.unwrap().job.id, ids[index]);
    }
    assert!(claim(&jobs, HANG).await.is_none());
}

async fn tenants_take_turns_and_the_least_busy_goes_first(deployment: &Deployment) {
    let jobs = open(deployment).await;
    for (tenant, count, priority) in
        [("a", 20, Priority::High), ("b", 20, Priority::Normal), ("c", 2, Priority::Low)]
    {
        let request = Submission { priority, options: tenant.into(), ..request() };
        let new: Vec<_> = (0..count).map(|_| jobs.seal(request.clone(), b"").unwrap()).collect();
        jobs.submit(tenant, &ROOMY, &new).await.unwrap();
    }
    let mut order = Vec::new();
    for _ in 0..9 {
        let claimed = claim(&jobs, HANG).await.unwrap();
        jobs.succeed(claimed.claim, &proof("proof")).await.unwrap();
        order.extend(claimed.options);
    }
    assert_eq!(order, b"abcabcaba");

    let mut running = jobs.claim(&["kind".into()], &["cpu"], u64::MAX, 6, HANG).await.unwrap();
    running.retain(|claimed| claimed.options == b"b");
    assert_eq!(running.len(), 3);
    for claimed in running {
        jobs.succeed(claimed.claim, &proof("proof")).await.unwrap();
    }
    for _ in 0..3 {
        assert_eq!(claim(&jobs, HANG).await.unwrap().options, b"b");
    }
}

async fn a_list_of_large_statements_ends_early(deployment: &Deployment) {
    let jobs = open(deployment).await;
    let mut newest_first = Vec::new();
    for _ in 0..12 {
        newest_first.insert(
            0,
            submit(&jobs, Submission { statement: vec![0; 1 << 20], ..request() }).await.id,
        );
    }
    let listed = jobs.list(TENANT, None, None, 100).await.unwrap();
    assert_eq!(listed.iter().map(|job| job.id).collect::<Vec<_>>(), newest_first[..9]);
}

async fn each_job_goes_to_one_of_many_claimers(deployment: &Deployment) {
    let replicas = [open(deployment).await, open(deployment).await];
    let new: Vec<_> = (0..200).map(|_| replicas[0].seal(request(), b"").unwrap()).collect();
    let submitted = replicas[0].submit(TENANT, &ROOMY, &new).await.unwrap();
    let drain = async |jobs: &Jobs| {
        let mut ids = Vec::new();
        while let Some(claimed) = claim(jobs, HANG).await {
            ids.push(claimed.job.id);
        }
        ids
    };
    let mut claimed =
        futures_util::future::join_all(replicas.iter().cycle().take(8).map(drain)).await.concat();
    claimed.sort();
    assert_eq!(claimed, submitted.iter().map(|job| job.id).collect::<Vec<_>>());
}

async fn a_worker_claims_only_what_it_knows_and_can_open(deployment: &Deployment) {
    let (jobs, new_key) = (open(deployment).await, "f".repeat(64));
    submit(&jobs, Submission { kind: "newer kind".into(), ..request() }).await;
    submit(&jobs, Submission { lane: Lane::gpu("zkboo"), ..request() }).await;
    let id = submit(&jobs, request()).await.id;
    assert!(claim(&open_with(deployment, &new_key).await, HANG).await.is_none());

    let rotated = open_with(deployment, &format!("{new_key},{SEAL_KEY}")).await;
    let claimed = claim(&rotated, HANG).await.unwrap();
    assert_eq!((claimed.job.id, &rotated.open(&claimed).unwrap()[..]), (id, &b"witness"[..]));
    assert!(claim(&rotated, HANG).await.is_none());
}

async fn the_jobs_of_one_claim_fit_the_memory_together(deployment: &Deployment) {
    let jobs = open(deployment).await;
    for memory_bytes in [101, 60, 40, 1] {
        submit(&jobs, Submission { memory_bytes, ..request() }).await;
    }
    for (free, expected) in [(100, &[40, 60][..]), (0, &[]), (101, &[101]), (1, &[1])] {
        let claimed = jobs.claim(&["kind".into()], &["cpu"], free, 4, HANG).await.unwrap();
        let mut sizes: Vec<_> = claimed.iter().map(|job| job.memory_bytes).collect();
        sizes.sort();
        assert_eq!(sizes, expected);
    }
}

async fn a_stale_claim_writes_nothing(deployment: &Deployment) {
    let jobs = open(deployment).await;
    let id = submit(&jobs, request()).await.id;
    let writes_nothing = async |stale: &ClaimedJob| {
        let before = jobs.get(TENANT, id).await.unwrap();
        assert!(!jobs.succeed(stale.claim, &proof("small")).await.unwrap());
        assert!(!jobs.succeed(stale.claim, &proof(vec![0; 5 << 20])).await.unwrap());
        assert!(!jobs.fail(stale.claim, "CODE", "message").await.unwrap());
        assert!(!jobs.hand_back(stale.claim).await.unwrap());
        assert!(jobs.renew(&[stale.claim], HANG).await.unwrap().is_empty());
        assert_eq!(jobs.get(TENANT, id).await.unwrap(), before);
        assert_eq!(deployment.count("SELECT count(*) FROM proof_chunks").await, 0);
    };
    let first = claim(&jobs, Duration::ZERO).await.unwrap();
    sweep(&jobs, LENIENT).await;
    writes_nothing(&first).await;
    let second = claim(&jobs, HANG).await.unwrap();
    writes_nothing(&first).await;
    assert_eq!(jobs.cancel(TENANT, id).await.unwrap().state, State::Cancelled);
    writes_nothing(&second).await;
}

async fn a_job_gets_three_attempts_and_handing_back_costs_none(deployment: &Deployment) {
    let jobs = open(deployment).await;
    for (is_lost, code) in [(true, "WORKER_LOST"), (false, "INTERNAL")] {
        let id = submit(&jobs, request()).await.id;
        for attempt in 1..=MAX_ATTEMPTS {
            assert!(jobs.hand_back(claim(&jobs, HANG).await.unwrap().claim).await.unwrap());
            let claimed = claim(&jobs, Duration::ZERO).await.unwrap();
            assert_eq!(claimed.job.attempts, attempt);
            if is_lost {
                sweep(&jobs, LENIENT).await;
            } else {
                assert!(jobs.crash(&claimed, code, "it broke").await.unwrap());
            }
        }
        let job = jobs.get(TENANT, id).await.unwrap();
        assert_eq!(
            (job.state, job.error_code.as_deref(), job.attempts),
            (State::Failed, Some(code), 3)
        );
    }
}

async fn a_checkpoint_resets_the_attempts_and_ends_with_its_job(deployment: &Deployment) {
    const KEPT: &str = "SELECT count(checkpoint) FROM jobs";
    let jobs = open(deployment).await;
    // It is sealed under its job's key, which a worker that lacks the newest can open.
    let newer = open_with(deployment, &format!("{},{SEAL_KEY}", "ab".repeat(32))).await;
    for ending in 0..4 {
        let (id, mut stale) = (submit(&jobs, request()).await.id, None);
        for _ in 1..MAX_ATTEMPTS {
            stale = claim(&jobs, Duration::ZERO).await;
            sweep(&jobs, LENIENT).await;
        }
        let last = claim(&newer, HANG).await.unwrap();
        assert!(last.is_last_attempt() && newer.open_checkpoint(&last).is_none());
        assert!(newer.checkpoint(&last, b"so far").await.unwrap());
        assert!(!jobs.checkpoint(&stale.unwrap(), b"stale").await.unwrap());
        assert!(newer.crash(&last, "CODE", "a crash").await.unwrap());

        let next = claim(&jobs, Duration::ZERO).await.unwrap();
        assert_eq!(
            (next.job.attempts, &jobs.open_checkpoint(&next).unwrap()[..]),
            (2, &b"so far"[..])
        );
        assert_eq!(deployment.count(KEPT).await, 1);
        match ending {
            0 => assert!(jobs.succeed(next.claim, &proof(*b"proof")).await.unwrap()),
            1 => assert!(jobs.fail(next.claim, "CODE", "why").await.unwrap()),
            2 => drop(jobs.cancel(TENANT, id).await.unwrap()),
            _ => {
                sweep(&jobs, LENIENT).await;
                claim(&jobs, Duration::ZERO).await.unwrap();
                sweep(&jobs, LENIENT).await;
            }
        }
        assert_eq!(deployment.count(KEPT).await, 0);
    }
}

async fn a_renewed_lease_is_not_swept(deployment: &Deployment) {
    let jobs = open(deployment).await;
    submit(&jobs, request()).await;
    submit(&jobs, request()).await;
    let kept = claim(&jobs, Duration::ZERO).await.unwrap().claim;
    let lost = claim(&jobs, Duration::ZERO).await.unwrap().claim;
    assert_eq!(jobs.renew(&[kept], HANG).await.unwrap(), [kept]);
    sweep(&jobs, LENIENT).await;
    assert_eq!(jobs.renew(&[kept, lost], HANG).await.unwrap(), [kept]);
}

async fn an_idempotency_key_finds_its_job_and_refuses_another_request(deployment: &Deployment) {
    let jobs = open(deployment).await;
    let once = async |jobs: &Jobs, quota, key, statement| {
        jobs.submit(TENANT, quota, &[keyed(jobs, key, statement)]).await.map(|found| found[0].id)
    };
    let racing =
        futures_util::future::join_all((0..8).map(|_| once(&jobs, &ROOMY, "a", b"1"))).await;
    let id = *racing[0].as_ref().unwrap();
    assert!(racing.into_iter().all(|found| found.unwrap() == id));
    assert!(matches!(once(&jobs, &ROOMY, "a", b"2").await, Err(Error::KeyReused)));
    let full = Quota { queued_jobs: 0, ..ROOMY };
    assert_eq!(once(&jobs, &full, "a", b"1").await.unwrap(), id);
    let rotated = open_with(deployment, &"f".repeat(64)).await;
    assert_eq!(once(&rotated, &ROOMY, "a", b"1").await.unwrap(), id);
    assert!(matches!(once(&rotated, &ROOMY, "a", b"2").await, Err(Error::KeyReused)));

    let first =
        || Submission { idempotency_key: Some("a".into()), statement: b"1".into(), ..request() };
    for other in [
        Submission { options: b"stronger".into(), ..first() },
        Submission { circuit: "other".into(), ..first() },
        Submission { is_open: true, ..first() },
    ] {
        let other = [jobs.seal(other, b"witness").unwrap()];
        assert!(matches!(jobs.submit(TENANT, &ROOMY, &other).await, Err(Error::KeyReused)));
    }

    let clashing = [keyed(&jobs, "c", b"1"), keyed(&jobs, "b", b"1"), keyed(&jobs, "b", b"2")];
    assert!(matches!(jobs.submit(TENANT, &ROOMY, &clashing).await, Err(Error::KeyReused)));
    let batch = [keyed(&jobs, "b", b"1"), keyed(&jobs, "a", b"1"), keyed(&jobs, "b", b"1")];
    let found = jobs.submit(TENANT, &ROOMY, &batch).await.unwrap();
    assert_eq!([found[1].id, found[2].id], [id, found[0].id]);
    assert_eq!(jobs.list(TENANT, None, None, 10).await.unwrap().len(), 2);
}

async fn tenants_do_not_see_each_others_jobs(deployment: &Deployment) {
    let jobs = open(deployment).await;
    let id = jobs.submit(TENANT, &ROOMY, &[keyed(&jobs, "key", b"1")]).await.unwrap()[0].id;
    assert!(matches!(jobs.get("other", id).await, Err(Error::NotFound(_))));
    assert!(matches!(jobs.cancel("other", id).await, Err(Error::NotFound(_))));
    jobs.cancel(TENANT, id).await.unwrap();
    assert!(matches!(jobs.delete("other", id).await, Err(Error::NotFound(_))));
    assert!(jobs.list("other", None, None, 10).await.unwrap().is_empty());
    assert_ne!(jobs.submit("other", &ROOMY, &[keyed(&jobs, "key", b"2")]).await.unwrap()[0].id, id);
}

async fn the_sweeper_times_out_the_queue_and_deletes_past_retention(deployment: &Deployment) {
    let jobs = open(deployment).await;
    for _ in 0..3 {
        submit(&jobs, request()).await;
    }
    jobs.succeed(claim(&jobs, HANG).await.unwrap().claim, &proof("proof")).await.unwrap();
    claim(&jobs, HANG).await.unwrap();
    let list = async || jobs.list(TENANT, None, None, 10).await.unwrap();
    let states = async || list().await.iter().map(|job| job.state).collect::<Vec<_>>();

    sweep(&jobs, Upkeep { retention: Some(HANG), ..LENIENT }).await;
    assert_eq!(states().await, [State::Queued, State::Running, State::Succeeded]);
    sweep(&jobs, Upkeep { queue_timeout: Duration::ZERO, ..LENIENT }).await;
    assert_eq!(states().await, [State::Failed, State::Running, State::Succeeded]);
    assert_eq!(list().await[0].error_code.as_deref(), Some("QUEUE_TIMEOUT"));
    sweep(&jobs, Upkeep { retention: Some(Duration::ZERO), ..LENIENT }).await;
    assert_eq!((states().await, stored_bytes(&jobs).await), (vec![State::Running], 0.0));
}

async fn a_ticket_goes_to_one_taker_and_an_end_to_every_follower(deployment: &Deployment) {
    let jobs = open(deployment).await;
    let id = submit(&jobs, request()).await.id;
    let take = async |system| jobs.take_tickets(&[Lane::cpu(system)], 5, TICK).await;
    assert_eq!(take("another system").await, 0);
    assert_eq!(
        eventually("a ticket", async || Some(take("system").await).filter(|&n| n > 0)).await,
        1
    );
    assert_eq!(take("system").await, 0);

    let followers =
        [jobs.follow(TENANT, id).await.unwrap(), jobs.follow(TENANT, id).await.unwrap()];
    jobs.succeed(claim(&jobs, HANG).await.unwrap().claim, &proof("proof")).await.unwrap();
    for mut follower in followers {
        within("the end", follower.ended(&jobs)).await.unwrap();
        assert_eq!(follower.job.state, State::Succeeded);
    }
}
