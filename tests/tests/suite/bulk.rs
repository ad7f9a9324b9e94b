//! Many jobs at once: the feed, the batch calls, a job's own retention, and the commands that use them.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use futures_util::TryStreamExt;
use proofmill_client::proto::watch_ended_jobs_request::Start;
use proofmill_client::proto::{
    EndedJob, Job, JobFilter, JobSelection, JobSpec, JobState, WatchEndedJobsRequest,
};
use proofmill_client::{BatchOptions, Client, EndedJobs, StatusCode};
use proofmill_tests::{Deployment, Folder, eventually, within};
use serde_json::json;

use crate::requests::{refused, spec, tiny};

on_both_pairs![
    the_feed_resumes_from_a_cursor_and_carries_small_proofs,
    jobs_are_read_cancelled_and_deleted_by_ids_or_by_a_filter,
    a_job_can_ask_to_be_deleted_sooner,
    many_jobs_are_proved_through_a_short_queue_and_bad_ones_fail_alone,
];

fn ids_of<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> Vec<String> {
    jobs.into_iter().map(|job| job.id.clone()).collect()
}

async fn open(client: &Client, start: Option<Start>) -> EndedJobs {
    client.ended_jobs(WatchEndedJobsRequest { start, with_proofs: true }).await.unwrap()
}

/// Leaves out the jobs' cursors, so that the jobs can be compared.
async fn read(feed: &mut EndedJobs, count: usize) -> Vec<EndedJob> {
    let mut ended = Vec::new();
    while ended.len() < count {
        let page = within("the feed", feed.next()).await.unwrap();
        ended.extend(page.into_iter().map(|job| EndedJob { cursor: String::new(), ..job }));
    }
    ended
}

async fn the_feed_resumes_from_a_cursor_and_carries_small_proofs(deployment: &Deployment) {
    let service = deployment.serve("--poll 0").await;
    let client = service.client().await;
    let first = client.prove(tiny("first")).await.unwrap();
    let mut from_now = open(&client, Some(Start::FromNow(true))).await;
    let large = client.prove(spec([7; 100])).await.unwrap();
    assert!(large.file.len() > 1 << 20);
    let only_the_job = EndedJob { job: Some(large.job), ..EndedJob::default() };
    assert_eq!(read(&mut from_now, 1).await, std::slice::from_ref(&only_the_job));
    let cursor = from_now.cursor().to_owned();
    let medium =
        futures_util::future::try_join_all((0..8).map(|_| client.prove(spec("a")))).await.unwrap();
    service.stop().await;

    let service = deployment.serve("--workers 0").await;
    let client = service.client().await;
    let all = read(&mut open(&client, None).await, 10).await;
    assert_eq!(
        all[..2],
        [EndedJob { job: Some(first.job), proof: first.file, ..EndedJob::default() }, only_the_job]
    );
    assert!(medium.into_iter().all(|it| all.contains(&EndedJob {
        job: Some(it.job),
        proof: it.file,
        ..EndedJob::default()
    })));
    assert!(read(&mut open(&client, Some(Start::Cursor(cursor))).await, 8).await == all[2..]);
    for cursor in ["", "nonsense", "00000000ffffffff", "ffffffffffffffff"] {
        let request =
            WatchEndedJobsRequest { start: Some(Start::Cursor(cursor.into())), with_proofs: false };
        refused(client.ended_jobs(request).await, StatusCode::InvalidArgument, "INVALID_FIELD");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn the_feed_misses_nothing_across_replicas_and_a_lost_redis() {
    const JOBS: usize = 3000;
    let deployment = Deployment::servers().await;
    let replicas = [deployment.serve("--workers 1").await, deployment.serve("--workers 1").await];
    let clients = [replicas[0].client().await, replicas[1].client().await];
    let mut cursor = open(&clients[0], Some(Start::FromNow(true))).await.cursor().to_owned();
    let submitted = clients[0].submit_batch(vec![tiny("a"); JOBS]).await.unwrap();
    let mut seen = Vec::new();
    for client in clients.iter().cycle() {
        let mut feed = open(client, Some(Start::Cursor(cursor))).await;
        deployment.redis().ask::<()>("FLUSHALL").await;
        deployment.redis().ask::<u32>("CLIENT KILL TYPE pubsub").await;
        seen.extend(ids_of(read(&mut feed, 1).await.iter().flat_map(|ended| &ended.job)));
        cursor = feed.cursor().into();
        if seen.len() >= JOBS {
            break;
        }
    }
    seen.sort();
    assert!(seen == ids_of(&submitted));
}

async fn jobs_are_read_cancelled_and_deleted_by_ids_or_by_a_filter(deployment: &Deployment) {
    let service = deployment.serve("--workers 0").await;
    let client = service.client().await;
    let wordy = JobSpec {
        context: vec![7; 1024],
        params: [("length".into(), "1".into())].into(),
        ..tiny("a")
    };
    let old = ids_of(&client.submit_batch(vec![wordy; 450]).await.unwrap());
    tokio::time::sleep(Duration::from_millis(5)).await;
    let young = client.submit_batch(vec![tiny("a"); 50]).await.unwrap();
    let by_ids = |ids: &[String]| JobSelection { ids: ids.into(), filter: None };
    let by_filter = |state: JobState, created_before| JobSelection {
        ids: Vec::new(),
        filter: Some(JobFilter { state: state.into(), created_before, ..Default::default() }),
    };
    let get = async |jobs| {
        ids_of(&client.get_jobs(jobs).await.unwrap().try_collect::<Vec<_>>().await.unwrap())
    };

    let newest_first: Vec<_> = old.iter().rev().cloned().collect();
    let unknown = "01900000-0000-7000-8000-000000000000".to_owned();
    assert!(get(by_ids(&[&old[..], &old[..9], &[unknown]].concat())).await == newest_first);
    assert!(get(by_filter(JobState::Queued, young[0].create_time)).await == newest_first);
    assert!(
        get(by_filter(JobState::Unspecified, Some(SystemTime::UNIX_EPOCH.into()))).await.is_empty()
    );

    let everything = || by_filter(JobState::Unspecified, None);
    assert_eq!(client.delete_jobs(everything()).await.unwrap(), 0);
    assert_eq!(client.cancel_jobs(by_ids(&old[..10])).await.unwrap(), 10);
    assert_eq!(client.cancel_jobs(by_filter(JobState::Running, None)).await.unwrap(), 0);
    assert_eq!(
        client.cancel_jobs(by_filter(JobState::Queued, young[0].create_time)).await.unwrap(),
        440
    );
    assert_eq!(
        client.delete_jobs(by_ids(&[old[0].clone(), young[0].id.clone()])).await.unwrap(),
        1
    );
    assert_eq!(client.delete_jobs(by_filter(JobState::Failed, None)).await.unwrap(), 0);
    assert_eq!(client.delete_jobs(everything()).await.unwrap(), 449);
    assert_eq!(get(everything()).await.len(), 50);
    assert_eq!(client.usage().await.unwrap().stored_bytes, 0);

    for bad in [by_ids(&[]), by_ids(&["1".into()]), JobSelection { ids: old, ..everything() }] {
        refused(client.cancel_jobs(bad).await, StatusCode::InvalidArgument, "INVALID_FIELD");
    }
}

async fn a_job_can_ask_to_be_deleted_sooner(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    let kept_for =
        |millis| JobSpec { retention: Duration::from_millis(millis).try_into().ok(), ..tiny("a") };
    refused(client.submit(kept_for(999)).await, StatusCode::InvalidArgument, "INVALID_FIELD");
    let long = client.prove(kept_for(u64::MAX / 2)).await.unwrap().job.id;
    let short = client.prove(kept_for(2000)).await.unwrap().job.id;
    eventually("its deletion", async || client.job(&short).await.err()).await;
    client.job(&long).await.unwrap();

    let mut awaited = client.wait_all([short, long]).await.unwrap();
    let mut found = HashSet::new();
    while let Some((index, job)) = awaited.next().await.unwrap() {
        found.insert((index, job.is_ok()));
    }
    assert_eq!(found, [(0, false), (1, true)].into());
}

async fn many_jobs_are_proved_through_a_short_queue_and_bad_ones_fail_alone(
    deployment: &Deployment,
) {
    let service = deployment.serve("--max-queued-jobs 100 --max-batch 50").await;
    let client = service.client().await;
    let spec_of = |index: usize| match index {
        7 => JobSpec { circuit: "nothing".into(), ..tiny("a") },
        8 => spec([7; 100]),
        9 | 10 | 399 => JobSpec { idempotency_key: "once".into(), context: vec![1], ..tiny("a") },
        _ => JobSpec { context: index.to_string().into(), ..tiny("a") },
    };
    let mut proofs =
        client.prove_all((0..400).map(spec_of), BatchOptions::default()).await.unwrap();
    let (mut indexes, mut ids) = (Vec::new(), HashSet::new());
    while let Some((index, outcome)) = within("a proof", proofs.next()).await.unwrap() {
        indexes.push(index);
        match outcome {
            Err(error) => assert_eq!((index, error.field.as_deref()), (7, Some("job.circuit"))),
            Ok(proof) => {
                assert_eq!(proof.file.len() as u64, proof.job.proof_bytes);
                assert_eq!(proof.job.statement.unwrap().context, spec_of(index).context);
                ids.insert(proof.job.id);
            }
        }
    }
    indexes.sort();
    assert!(indexes.into_iter().eq(0..400) && ids.len() == 397);
}

#[tokio::test]
async fn prove_batch_writes_a_proof_for_each_good_line_and_names_each_bad_one() {
    let folder = Folder::default();
    folder.write("message", "abc");
    let lines = [
        r#"{"text": "abc", "context_text": "a nonce"}"#,
        "",
        r#"{"hex": "616263", "params": {"max-length": 8}}"#,
        r#"{"input_file": "message", "context_hex": "00ff"}"#,
        r#"{"text": 777}"#,
        r#""777""#,
        r#"{"text": "777", "hex": "00"}"#,
        r#"{"txet": "777"}"#,
        r#"{"text": "777", "params": {"length": 1}}"#,
    ];
    folder.write("jobs.jsonl", format!("\u{feff}{}", lines.join("\r\n")));
    let ran = folder.run("prove sha256 --system vole --batch jobs.jsonl -o out --json").await;
    let named = (5..=9).all(|number| ran.err.contains(&format!("jobs.jsonl line {number}: ")));
    assert!(
        ran.code == 2 && named && ran.err.lines().count() == 5 && !ran.err.contains("777"),
        "{ran:#?}"
    );
    let mut written: Vec<_> = ran
        .objects()
        .iter()
        .map(|it| json!([it["line"], it["file"], it["context"]]).to_string())
        .collect();
    written.sort();
    assert_eq!(
        written,
        [
            r#"[1,"out/1.proof","61206e6f6e6365"]"#,
            r#"[3,"out/3.proof",""]"#,
            r#"[4,"out/4.proof","00ff"]"#
        ]
    );
    folder.pipe(ran.out.as_bytes(), "verify --batch -").await.ok();

    let ran = folder.pipe(lines[0].as_bytes(), "prove sha256 --repetitions 1 --batch -").await.ok();
    assert!(ran.out.contains("proofs") && folder.path("proofs/1.proof").exists());
    folder.run("prove sha256 --batch jobs.jsonl").await.fails(2, "is not empty");
    folder.pipe(b"\n", "prove sha256 --batch - -o out").await.fails(2, "has no job");
}

#[tokio::test]
async fn the_jobs_commands_and_load_take_many_jobs() {
    let folder =
        Folder::default().with("PROOFMILL_DATA_DIR", "data").with("PROOFMILL_MAX_BATCH", "2");
    let mut ids = Vec::new();
    for _ in 0..4 {
        let job =
            folder.json("prove sha256 --text a --repetitions 1 --no-wait --retention 1h").await;
        ids.push(job["id"].as_str().unwrap().to_owned());
    }
    assert_eq!(
        folder.json(&format!("jobs cancel {} {}", ids[0], ids[1])).await["cancelled_jobs"],
        2
    );
    let ran =
        folder.run(&format!("jobs wait --json {} nonsense {} {}", ids[3], ids[0], ids[2])).await;
    let states: Vec<_> = ran.objects().iter().map(|job| json!([job["id"], job["state"]])).collect();
    assert_eq!(
        json!(states),
        json!([[ids[3], "succeeded"], [ids[0], "cancelled"], [ids[2], "succeeded"]])
    );
    assert!(ran.code == 3 && ran.err.contains("\"nonsense\" is not a job id"), "{ran:#?}");

    assert_eq!(folder.json("load --jobs 50 --batch 8 --repetitions 1").await["failed"], 0);
    for (flags, count) in [("--older-than 1h", 0), ("--state cancelled", 2), ("--all", 52)] {
        assert_eq!(folder.json(&format!("jobs delete {flags}")).await["deleted_jobs"], count);
    }
    assert_eq!(folder.run("jobs delete").await.code, 2);
}
