//! The job protocol, step by step, on each store and queue.

use std::time::Duration;

use proofmill_jobs::{
    ClaimSize, ClaimedJob, Error, Lane, MAX_ATTEMPTS, Priority, Quota, Selection, State, Storage,
    Submission, SweepSettings,
};
use proofmill_tests::{Deployment, HANG, SEAL_KEY, eventually, within};

use crate::storage::{
    LENIENT, ROOMY, TENANT, TICK, claim, claim_with, fitting, keyed, open, open_with, request,
    submit, succeed, sweep,
};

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

async fn stored_bytes(storage: &Storage) -> f64 {
    let families = storage.database_gauges(&[]).await.unwrap().gather();
    let family = families.iter().find(|family| family.name() == "proofmill_stored_bytes").unwrap();
    family.get_metric()[0].get_gauge().get_value()
}

async fn a_proof_of_any_size_comes_back_whole(deployment: &Deployment) {
    let storage = open(deployment).await;
    for size in [1, 8099, 8100, 8101, 1 << 20, (1 << 20) + 1, 4 << 20, (8 << 20) + 1] {
        let id = submit(&storage, request()).await.id;
        let claimed = claim(&storage, HANG).await.unwrap();
        assert_eq!(
            (&storage.claims.open(&claimed).unwrap()[..], &claimed.options[..]),
            (&b"witness"[..], &b"options"[..])
        );
        let proof: Vec<u8> = (0..size).map(|i| (i % 251) as u8).collect();
        assert!(succeed(&storage, &claimed, proof.clone()).await);

        let job = storage.jobs.get(TENANT.into(), id).await.unwrap();
        assert_eq!((job.state, job.proof_bytes, job.attempts), (State::Succeeded, size, 1));
        assert!(
            storage.jobs.proof(&job).unwrap().read_all().await.unwrap() == proof,
            "{size} bytes"
        );
        let row_bytes = 512 + "statement".len() + "options".len();
        assert_eq!(stored_bytes(&storage).await, (size + row_bytes as u64) as f64);
        storage.jobs.delete(TENANT.into(), id).await.unwrap();
        assert!(matches!(
            storage.jobs.proof(&job).unwrap().read_all().await,
            Err(Error::NotFound(_))
        ));
    }
    assert_eq!(stored_bytes(&storage).await, 0.0);
}

async fn claims_follow_priority_and_then_age(deployment: &Deployment) {
    use Priority::*;
    let (storage, mut ids) = (open(deployment).await, Vec::new());
    for priority in [Low, Normal, High, Normal, High, Low] {
        ids.push(submit(&storage, Submission { priority, ..request() }).await.id);
    }
    for index in [2, 4, 1, 3, 0, 5] {
        assert_eq!(claim(&storage, HANG).await.unwrap().job.id, ids[index]);
    }
    assert!(claim(&storage, HANG).await.is_none());
}

async fn tenants_take_turns_and_the_least_busy_goes_first(deployment: &Deployment) {
    let storage = open(deployment).await;
    for (tenant, count, priority) in
        [("a", 20, Priority::High), ("b", 20, Priority::Normal), ("c", 2, Priority::Low)]
    {
        let request = Submission { priority, options: tenant.into(), ..request() };
        let new: Vec<_> =
            (0..count).map(|_| storage.jobs.seal(request.clone(), b"").unwrap()).collect();
        storage.jobs.submit(tenant, &ROOMY, &new).await.unwrap();
    }
    let mut order = Vec::new();
    for _ in 0..9 {
        let claimed = claim(&storage, HANG).await.unwrap();
        succeed(&storage, &claimed, "proof").await;
        order.extend(claimed.options);
    }
    assert_eq!(order, b"abcabcaba");

    let mut running =
        claim_with(&storage, fitting(u64::MAX), ClaimSize { at_once: 6, ahead: 0 }, HANG).await;
    running.retain(|claimed| claimed.options == b"b");
    assert_eq!(running.len(), 3);
    for claimed in running {
        succeed(&storage, &claimed, "proof").await;
    }
    for _ in 0..3 {
        assert_eq!(claim(&storage, HANG).await.unwrap().options, b"b");
    }
}

async fn a_list_of_large_statements_ends_early(deployment: &Deployment) {
    let storage = open(deployment).await;
    let mut newest_first = Vec::new();
    for _ in 0..12 {
        newest_first.insert(
            0,
            submit(&storage, Submission { statement: vec![0; 1 << 20], ..request() }).await.id,
        );
    }
    let listed = storage
        .jobs
        .list(TENANT.into(), Selection::of_filter(Default::default(), None), 100)
        .await
        .unwrap();
    assert_eq!(listed.iter().map(|job| job.id).collect::<Vec<_>>(), newest_first[..9]);
}

async fn each_job_goes_to_one_of_many_claimers(deployment: &Deployment) {
    let replicas = [open(deployment).await, open(deployment).await];
    let new: Vec<_> = (0..200).map(|_| replicas[0].jobs.seal(request(), b"").unwrap()).collect();
    let submitted = replicas[0].jobs.submit(TENANT, &ROOMY, &new).await.unwrap();
    let drain = async |storage: &Storage| {
        let mut ids = Vec::new();
        while let Some(claimed) = claim(storage, HANG).await {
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
    let (storage, new_key) = (open(deployment).await, "f".repeat(64));
    submit(&storage, Submission { kind: "newer kind".into(), ..request() }).await;
    submit(&storage, Submission { lane: Lane::gpu("zkboo"), ..request() }).await;
    let id = submit(&storage, request()).await.id;
    assert!(claim(&open_with(deployment, &new_key).await, HANG).await.is_none());

    let rotated = open_with(deployment, &format!("{new_key},{SEAL_KEY}")).await;
    let claimed = claim(&rotated, HANG).await.unwrap();
    assert_eq!(
        (claimed.job.id, &rotated.claims.open(&claimed).unwrap()[..]),
        (id, &b"witness"[..])
    );
    assert!(claim(&rotated, HANG).await.is_none());
}

async fn the_jobs_of_one_claim_fit_the_memory_together(deployment: &Deployment) {
    let storage = open(deployment).await;
    for memory_bytes in [101, 60, 40, 1] {
        submit(&storage, Submission { memory_bytes, ..request() }).await;
    }
    for (free, expected) in [(100, &[40, 60][..]), (0, &[]), (101, &[101]), (1, &[1])] {
        let claimed =
            claim_with(&storage, fitting(free), ClaimSize { at_once: 4, ahead: 0 }, HANG).await;
        let mut sizes: Vec<_> = claimed.iter().map(|job| job.memory_bytes).collect();
        sizes.sort();
        assert_eq!(sizes, expected);
    }
}

async fn a_stale_claim_writes_nothing(deployment: &Deployment) {
    let storage = open(deployment).await;
    let id = submit(&storage, request()).await.id;
    let writes_nothing = async |stale: &ClaimedJob| {
        let before = storage.jobs.get(TENANT.into(), id).await.unwrap();
        assert!(!succeed(&storage, stale, "small").await);
        assert!(!succeed(&storage, stale, vec![0; 5 << 20]).await);
        assert!(
            !storage.claims.fail(stale.token, "CODE", "message", Default::default()).await.unwrap()
        );
        assert!(!storage.claims.hand_back(stale.token).await.unwrap());
        assert!(storage.claims.renew(&[stale.token], HANG).await.unwrap().is_empty());
        assert_eq!(storage.jobs.get(TENANT.into(), id).await.unwrap(), before);
        assert_eq!(deployment.count("SELECT count(*) FROM proof_chunks").await, 0);
    };
    let first = claim(&storage, Duration::ZERO).await.unwrap();
    sweep(&storage, LENIENT).await;
    writes_nothing(&first).await;
    let second = claim(&storage, HANG).await.unwrap();
    writes_nothing(&first).await;
    assert_eq!(storage.jobs.cancel(TENANT.into(), id).await.unwrap().state, State::Cancelled);
    writes_nothing(&second).await;
}

async fn a_job_gets_three_attempts_and_handing_back_costs_none(deployment: &Deployment) {
    let storage = open(deployment).await;
    for (is_lost, code) in [(true, "WORKER_LOST"), (false, "INTERNAL")] {
        let id = submit(&storage, request()).await.id;
        for attempt in 1..=MAX_ATTEMPTS {
            assert!(
                storage.claims.hand_back(claim(&storage, HANG).await.unwrap().token).await.unwrap()
            );
            let claimed = claim(&storage, Duration::ZERO).await.unwrap();
            assert_eq!(claimed.job.attempts, attempt);
            if is_lost {
                sweep(&storage, LENIENT).await;
            } else {
                assert!(storage.claims.crash(&claimed, code, "it broke").await.unwrap());
            }
        }
        let job = storage.jobs.get(TENANT.into(), id).await.unwrap();
        assert_eq!(
            (job.state, job.error_code.as_deref(), job.attempts),
            (State::Failed, Some(code), 3)
        );
    }
}

async fn a_checkpoint_resets_the_attempts_and_ends_with_its_job(deployment: &Deployment) {
    const KEPT: &str = "SELECT count(checkpoint) FROM jobs";
    let storage = open(deployment).await;
    // A checkpoint is sealed under its job's key, so a worker without the newest key can open it.
    let newer = open_with(deployment, &format!("{},{SEAL_KEY}", "ab".repeat(32))).await;
    for ending in 0..4 {
        let (id, mut stale) = (submit(&storage, request()).await.id, None);
        for _ in 1..MAX_ATTEMPTS {
            stale = claim(&storage, Duration::ZERO).await;
            sweep(&storage, LENIENT).await;
        }
        let last = claim(&newer, HANG).await.unwrap();
        assert!(last.is_last_attempt() && newer.claims.open_checkpoint(&last).is_none());
        assert!(newer.claims.checkpoint(&last, b"so far", Default::default()).await.unwrap());
        assert!(
            !storage
                .claims
                .checkpoint(&stale.unwrap(), b"stale", Default::default())
                .await
                .unwrap()
        );
        assert!(newer.claims.crash(&last, "CODE", "a crash").await.unwrap());

        let next = claim(&storage, Duration::ZERO).await.unwrap();
        assert_eq!(
            (next.job.attempts, &storage.claims.open_checkpoint(&next).unwrap()[..]),
            (2, &b"so far"[..])
        );
        assert_eq!(deployment.count(KEPT).await, 1);
        match ending {
            0 => assert!(succeed(&storage, &next, *b"proof").await),
            1 => assert!(
                storage.claims.fail(next.token, "CODE", "why", Default::default()).await.unwrap()
            ),
            2 => drop(storage.jobs.cancel(TENANT.into(), id).await.unwrap()),
            _ => {
                sweep(&storage, LENIENT).await;
                claim(&storage, Duration::ZERO).await.unwrap();
                sweep(&storage, LENIENT).await;
            }
        }
        assert_eq!(deployment.count(KEPT).await, 0);
    }
}

async fn a_renewed_lease_is_not_swept(deployment: &Deployment) {
    let storage = open(deployment).await;
    submit(&storage, request()).await;
    submit(&storage, request()).await;
    let kept = claim(&storage, Duration::ZERO).await.unwrap().token;
    let lost = claim(&storage, Duration::ZERO).await.unwrap().token;
    assert_eq!(storage.claims.renew(&[kept], HANG).await.unwrap(), [kept]);
    sweep(&storage, LENIENT).await;
    assert_eq!(storage.claims.renew(&[kept, lost], HANG).await.unwrap(), [kept]);
}

async fn an_idempotency_key_finds_its_job_and_refuses_another_request(deployment: &Deployment) {
    let storage = open(deployment).await;
    let once = async |storage: &Storage, quota, key, statement| {
        storage
            .jobs
            .submit(TENANT, quota, &[keyed(storage, key, statement)])
            .await
            .map(|found| found[0].id)
    };
    let racing =
        futures_util::future::join_all((0..8).map(|_| once(&storage, &ROOMY, "a", b"1"))).await;
    let id = *racing[0].as_ref().unwrap();
    assert!(racing.into_iter().all(|found| found.unwrap() == id));
    assert!(matches!(once(&storage, &ROOMY, "a", b"2").await, Err(Error::KeyReused)));
    let full = Quota { queued_jobs: 0, ..ROOMY };
    assert_eq!(once(&storage, &full, "a", b"1").await.unwrap(), id);
    let rotated = open_with(deployment, &"f".repeat(64)).await;
    assert_eq!(once(&rotated, &ROOMY, "a", b"1").await.unwrap(), id);
    assert!(matches!(once(&rotated, &ROOMY, "a", b"2").await, Err(Error::KeyReused)));

    let first =
        || Submission { idempotency_key: Some("a".into()), statement: b"1".into(), ..request() };
    for other in [
        Submission { options: b"stronger".into(), ..first() },
        Submission { circuit: "other".into(), ..first() },
        Submission { lacks_public_values: true, ..first() },
    ] {
        let other = [storage.jobs.seal(other, b"witness").unwrap()];
        assert!(matches!(storage.jobs.submit(TENANT, &ROOMY, &other).await, Err(Error::KeyReused)));
    }

    let clashing =
        [keyed(&storage, "c", b"1"), keyed(&storage, "b", b"1"), keyed(&storage, "b", b"2")];
    assert!(matches!(storage.jobs.submit(TENANT, &ROOMY, &clashing).await, Err(Error::KeyReused)));
    let batch =
        [keyed(&storage, "b", b"1"), keyed(&storage, "a", b"1"), keyed(&storage, "b", b"1")];
    let found = storage.jobs.submit(TENANT, &ROOMY, &batch).await.unwrap();
    assert_eq!([found[1].id, found[2].id], [id, found[0].id]);
    assert_eq!(
        storage
            .jobs
            .list(TENANT.into(), Selection::of_filter(Default::default(), None), 10)
            .await
            .unwrap()
            .len(),
        2
    );
}

async fn tenants_do_not_see_each_others_jobs(deployment: &Deployment) {
    let storage = open(deployment).await;
    let id =
        storage.jobs.submit(TENANT, &ROOMY, &[keyed(&storage, "key", b"1")]).await.unwrap()[0].id;
    assert!(matches!(storage.jobs.get("other".into(), id).await, Err(Error::NotFound(_))));
    assert!(matches!(storage.jobs.cancel("other".into(), id).await, Err(Error::NotFound(_))));
    storage.jobs.cancel(TENANT.into(), id).await.unwrap();
    assert!(matches!(storage.jobs.delete("other".into(), id).await, Err(Error::NotFound(_))));
    assert!(
        storage
            .jobs
            .list("other".into(), Selection::of_filter(Default::default(), None), 10)
            .await
            .unwrap()
            .is_empty()
    );
    assert_ne!(
        storage.jobs.submit("other", &ROOMY, &[keyed(&storage, "key", b"2")]).await.unwrap()[0].id,
        id
    );
}

async fn the_sweeper_times_out_the_queue_and_deletes_past_retention(deployment: &Deployment) {
    let storage = open(deployment).await;
    for _ in 0..3 {
        submit(&storage, request()).await;
    }
    succeed(&storage, &claim(&storage, HANG).await.unwrap(), "proof").await;
    claim(&storage, HANG).await.unwrap();
    let list = async || {
        storage
            .jobs
            .list(TENANT.into(), Selection::of_filter(Default::default(), None), 10)
            .await
            .unwrap()
    };
    let states = async || list().await.iter().map(|job| job.state).collect::<Vec<_>>();

    sweep(&storage, SweepSettings { retention: Some(HANG), ..LENIENT }).await;
    assert_eq!(states().await, [State::Queued, State::Running, State::Succeeded]);
    sweep(&storage, SweepSettings { queue_timeout: Some(Duration::ZERO), ..LENIENT }).await;
    assert_eq!(states().await, [State::Failed, State::Running, State::Succeeded]);
    assert_eq!(list().await[0].error_code.as_deref(), Some("QUEUE_TIMEOUT"));
    sweep(&storage, SweepSettings { retention: Some(Duration::ZERO), ..LENIENT }).await;
    assert_eq!((states().await, stored_bytes(&storage).await), (vec![State::Running], 0.0));
}

async fn a_ticket_goes_to_one_taker_and_an_end_to_every_follower(deployment: &Deployment) {
    let storage = open(deployment).await;
    let id = submit(&storage, request()).await.id;
    let take = async |system| storage.claims.take_tickets(&[Lane::cpu(system)], 5, TICK).await;
    assert_eq!(take("another system").await, 0);
    assert_eq!(
        eventually("a ticket", async || Some(take("system").await).filter(|&n| n > 0)).await,
        1
    );
    assert_eq!(take("system").await, 0);

    let followers = [
        storage.jobs.follow(TENANT.into(), id).await.unwrap(),
        storage.jobs.follow(TENANT.into(), id).await.unwrap(),
    ];
    succeed(&storage, &claim(&storage, HANG).await.unwrap(), "proof").await;
    for mut follower in followers {
        within("the end", follower.ended(&storage.jobs)).await.unwrap();
        assert_eq!(follower.job.state, State::Succeeded);
    }
}
