//! The places where a witness must never appear, and the keys that seal a witness.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use futures_util::StreamExt;
use proofmill_client::proto::{JobSpec, JobState};
use proofmill_client::{Client, StatusCode};
use proofmill_tests::{Deployment, SEAL_KEY, eventually, within};
use rustix::process::Signal;

use crate::circom::{add_as, job};
use crate::requests::{digest, endless, proved, refused, spec, tiny, until_running};

/// The secret that the tests search for. The secret is all digits, so that it is valid both as a
/// message for a hash and as a signal for circom.
pub(crate) const MARK: &str = "1414213562373095048801688724209698";
/// A public value that the tests also search for, to show that the search works.
const CONTEXT: &str = "a marked context";

/// Returns the encodings in which a program might write these bytes.
fn spellings(bytes: &[u8]) -> Vec<Vec<u8>> {
    let list = format!("{bytes:?}");
    let list = &list[1..list.len() - 1];
    let mut texts =
        vec![hex::encode(bytes), hex::encode_upper(bytes), list.into(), list.replace(' ', "")];
    texts.extend((0..3).map(|skip| BASE64_STANDARD_NO_PAD.encode(&bytes[skip..skip + 12])));
    texts.into_iter().map(String::into_bytes).chain([bytes.into()]).collect()
}

pub(crate) fn holds(haystack: &[u8], needle: &[u8]) -> bool {
    // Search as text, so that the standard library's substring search does the work.
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let haystack = text(haystack);
    spellings(needle).iter().any(|spelling| haystack.contains(&text(spelling)))
}

/// Returns everything that is stored: the folder with its temporary files, a database dump, and
/// PostgreSQL's own files.
pub(crate) async fn at_rest(deployment: &Deployment) -> Vec<u8> {
    let mut seen = deployment.folder.read_all();
    if let Some((postgres, _)) = &deployment.servers {
        let grep = format!(
            "psql -qc CHECKPOINT; grep -raoF -e {MARK} -e '{CONTEXT}' data || true; pg_dump"
        );
        seen.extend(postgres.host().run(&grep).await.bytes());
    }
    seen
}

async fn failures(client: &Client) -> String {
    add_as(client, "age", "range").await;
    let refusals = [
        JobSpec { public_values: vec![digest("other")], ..spec(MARK) },
        spec(MARK.repeat(5000)),
        job("aes128", format!(r#"{{"key": "{MARK}zz", "plaintext": {MARK}}}"#)),
        job("age", format!(r#"{{"value": "{MARK}x", "low": 18, "high": 130}}"#)),
        job("age", format!("{MARK} is no JSON")),
        // This job fails on a worker.
        job("age", format!(r#"{{"value": "{MARK}", "low": 18, "high": 130}}"#)),
    ];
    let mut seen = String::new();
    for bad in refusals {
        let error = within("a failure", client.prove(bad)).await.unwrap_err();
        assert_eq!(error.status, StatusCode::InvalidArgument);
        seen += &format!("{error:?}");
    }
    assert!(seen.contains("an assert failed"), "{seen}");
    seen
}

async fn a_marked_witness_is_found_nowhere(mut deployment: Deployment) {
    let temporary = deployment.folder.path("tmp");
    std::fs::create_dir(&temporary).unwrap();
    deployment.folder.environment.push(("TMPDIR", temporary.display().to_string()));
    let mut commands = None;
    if let Some((_, redis)) = &deployment.servers {
        commands =
            Some(redis::Client::open(&redis.url[..]).unwrap().get_async_monitor().await.unwrap());
    }
    let flags = "--log-level trace --lease 2 --workers 2 --wasm-timeout 1h";
    let marked = JobSpec { context: CONTEXT.into(), ..spec(MARK) };

    let mut service = deployment.serve(flags).await;
    let client = service.client().await;
    let proof =
        client.prove(JobSpec { idempotency_key: "key".into(), ..marked.clone() }).await.unwrap();
    let mut seen = [&proof.file[..], failures(&client).await.as_bytes()].concat();
    let looping =
        JobSpec { witness: format!(r#"{{"a": "{MARK}"}}"#).into(), ..endless(&client).await };
    let running = client.submit_batch(vec![looping; 2]).await.unwrap();
    for job in &running {
        until_running(&client, &job.id).await;
    }
    let queued = client.submit_batch(vec![marked; 2]).await.unwrap();
    seen.extend(at_rest(&deployment).await);
    client.cancel(&queued[0].id).await.unwrap();
    client.cancel(&running[0].id).await.unwrap();
    assert_eq!(client.wait(&queued[1].id, |_| ()).await.unwrap().state(), JobState::Succeeded);
    seen.extend(service.get("/metrics").await.1.bytes());

    let limits = service.proc_file("limits");
    let core = limits.lines().find(|line| line.contains("core file")).unwrap();
    assert!(!core.contains("unlimited"), "{core}");
    service.signal(Signal::ABORT);
    assert!(!std::os::unix::process::ExitStatusExt::core_dumped(&service.ended().await));
    seen.extend(at_rest(&deployment).await);

    let restarted = deployment.serve(&format!("{flags} --job-timeout 0.2")).await;
    let client = restarted.client().await;
    let crashed = within("a job", client.wait(&running[1].id, |_| ())).await.unwrap();
    assert_eq!((crashed.attempts, &crashed.error.unwrap().code[..]), (2, "JOB_TIMEOUT"));
    seen.extend(format!("{:?}", client.list_jobs(Default::default()).await).bytes());
    assert_eq!(deployment.count("SELECT count(witness) FROM jobs").await, 0);
    let log = service.log() + &restarted.stop().await;
    let entries: Vec<serde_json::Value> =
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        entries
            .iter()
            .any(|entry| entry["message"] == "proved" && entry["job"] == proof.job.id[..])
    );
    assert!(!log.contains("password"));
    seen.extend(log.bytes());

    let kept = at_rest(&deployment).await;
    assert!(holds(&kept, CONTEXT.as_bytes()));
    seen.extend(kept);
    if let Some(commands) = commands {
        deployment.redis().ask::<()>("ECHO enough").await;
        let commands = commands
            .into_on_message::<String>()
            .take_while(|line| std::future::ready(!line.contains("enough")));
        let commands: String = within("Redis", commands.collect()).await;
        assert!(
            commands.contains(&proof.job.id) && !holds(commands.as_bytes(), CONTEXT.as_bytes())
        );
        seen.extend(commands.bytes());
    }
    let number = MARK.parse::<u128>().unwrap();
    for secret in [
        MARK.as_bytes(),
        &number.to_le_bytes()[..14],
        &number.to_be_bytes()[2..],
        SEAL_KEY.as_bytes(),
    ] {
        assert!(!holds(&seen, secret), "{secret:?}");
    }
}

#[tokio::test]
async fn a_marked_witness_is_not_in_the_embedded_service() {
    a_marked_witness_is_found_nowhere(Deployment::embedded().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_marked_witness_is_not_in_the_service_or_its_servers() {
    a_marked_witness_is_found_nowhere(Deployment::own_servers().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_worker_with_the_wrong_key_says_so_and_rotation_loses_no_job() {
    let (mut deployment, new) = (Deployment::servers().await, "f".repeat(64));
    let rotate = |deployment: &mut Deployment, keys: String| {
        deployment.folder.environment.push(("PROOFMILL_SEAL_KEY", keys))
    };
    let retried = JobSpec { idempotency_key: "key".into(), ..tiny("old") };
    let before = deployment.serve("--workers 0").await;
    let old_job = before.client().await.submit(retried.clone()).await.unwrap().id;
    before.stop().await;

    rotate(&mut deployment, format!("{new},{SEAL_KEY}"));
    let api = deployment.serve("--workers 0").await;
    let client = api.client().await;
    assert_eq!(client.submit(retried.clone()).await.unwrap().id, old_job);
    let clash = JobSpec { witness: "other".into(), ..retried.clone() };
    refused(client.submit(clash).await, StatusCode::AlreadyExists, "IDEMPOTENCY_KEY_REUSED");
    let new_job = client.submit(tiny("new")).await.unwrap().id;

    rotate(&mut deployment, new.clone());
    let hasty = deployment.worker("").await;
    proved(&client, &new_job, &tiny("new")).await;
    hasty.logged("sealed under a key that is not in this worker's PROOFMILL_SEAL_KEY").await;
    let waiting = client.job(&old_job).await.unwrap();
    assert_eq!((waiting.state(), waiting.attempts), (JobState::Queued, 0));
    assert!(!hasty.log().contains(&new));

    rotate(&mut deployment, format!("{new},{SEAL_KEY}"));
    let _worker = deployment.worker("").await;
    assert_eq!(proved(&client, &old_job, &retried).await.attempts, 1);
    eventually("no witness", async || {
        (deployment.count("SELECT count(witness) FROM jobs").await == 0).then_some(())
    })
    .await;
}
