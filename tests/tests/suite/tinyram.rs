//! TinyRAM programs through the command line, and as long jobs.

use futures_util::FutureExt;
use proofmill_client::Client;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{ExpectedStatement, JobSpec, JobState, VerifyRequest};
use proofmill_tests::{Deployment, Folder, eventually, within};
use serde_json::json;
use tokio::sync::{OnceCell, oneshot};

use crate::circom::{add, job};
use crate::requests::{BUSY, proved, spec, until_metric, until_running};

on_both_pairs![a_job_whose_worker_dies_resumes_from_its_checkpoint];

const CHECKPOINTS: &str = "SELECT count(checkpoint) FROM jobs";
const RUNNING: &str = "SELECT count(*) FROM jobs WHERE state = 'running'";

fn example(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/tinyram");
    std::fs::read_to_string(format!("{folder}/{name}.s")).unwrap()
}

/// Puts keys for 16 instructions a step in `keys/`.
async fn with_keys(folder: &Folder) {
    static KEYS: OnceCell<Folder> = OnceCell::const_new();
    let make = async || {
        let folder = Folder::default();
        let made = folder.json("setup tinyram --param instructions-per-step=16 -o .").await;
        assert!(
            made["system"] == "recursive" && made["notes"].to_string().contains("under 80 bits")
        );
        folder
    };
    let made = KEYS.get_or_init(make).await;
    std::fs::create_dir(folder.path("keys")).unwrap();
    for name in ["proving.key", "verifying.key"] {
        folder.write(&format!("keys/{name}"), made.read(name));
    }
}

#[tokio::test]
async fn the_examples_prove_and_a_verifier_pins_their_text() {
    let folder = Folder::default();
    with_keys(&folder).await;
    for (name, flags, bound, answer) in [
        ("factors", r#"--tape 3233 --text '{"secret": [53, 61], "step-bound": 100}'"#, "100", "0"),
        ("sort", r#"--text '{"secret": [9, "2", 5]}'"#, "4", "5"),
        ("fibonacci", "--tape 6 --context nonce", "4", "8"),
    ] {
        folder.write(&format!("{name}.s"), example(name));
        let made =
            folder.json(&format!("prove keys/proving.key --program {name}.s {flags} -o p")).await;
        assert_eq!(made["public"].as_array().unwrap()[2..], [bound, answer], "{name}");
        assert_eq!((&made["security_bits"], &made["trusted_setup"]), (&json!(77), &json!(true)));
        assert!(made["verify_command"].as_str().unwrap().contains("--program"));
        folder.run(&made["verify_command"].as_str().unwrap()["proofmill ".len()..]).await.ok();
    }

    let verify = async |program: &str, rest: &str| {
        let line = format!(
            "verify p --circuit keys/verifying.key --context nonce --program {program} {rest}"
        );
        folder.run(&line).await
    };
    let claim = "--public 4 --public 8 --min-security 77";
    verify("fibonacci.s", &format!("--tape 6 {claim}")).await.ok();
    for (program, rest, why) in [
        (
            "fibonacci.s",
            "--tape 6 --public 4 --public 8".into(),
            "77 bits of security; the minimum is 100",
        ),
        (
            "fibonacci.s",
            "--tape 6 --public 4 --public -9 --min-security 77".into(),
            "its answer differs",
        ),
        ("fibonacci.s", format!("--tape '6, 0' {claim}"), "its public tape hash differs"),
        ("sort.s", format!("--tape '' {claim}"), "its program hash differs"),
    ] {
        let refused = verify(program, &rest).await;
        assert!(refused.code == 1 && refused.out.contains(why), "{}", refused.out);
    }
    verify("fibonacci.s", "--tape 6").await.fails(2, "the step bound and the answer");
    let shown = folder.run("inspect p").await.ok().out;
    assert!(shown.contains("under 80 bits") && shown.contains("a trusted setup"), "{shown}");

    folder.json("setup tinyram --param instructions-per-step=1 -o other").await;
    let other =
        folder.run("verify p --circuit other/verifying.key --any-statement --min-security 0").await;
    assert!(other.code == 1 && other.out.contains("another circuit"));
}

#[tokio::test]
async fn a_bad_program_is_refused_before_any_proving() {
    let folder = Folder::default();
    with_keys(&folder).await;
    let service = proofmill_tests::Daemon::start(
        &folder,
        "serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 --workers 0 --max-steps 1000",
    )
    .await;
    let prove = format!("prove keys/proving.key --server {} --program it.s", service.url());
    for (program, flags, why) in [
        ("mov r0, 1\nmove r0, 2", "", "line 2 of the program"),
        ("mov r0, 1", "", "the program faults"),
        ("_a: jmp _a", "", "the limit of 1000 steps of up to 16 instructions (--max-steps)"),
        ("_a: jmp _a", r#"--text '{"step-bound": 3}'"#, "within its step bound"),
        ("answer 0", r#"--text '{"step-bound": 1001}'"#, "--max-steps"),
        ("answer 0", "--tape 1,65536", "item 1 of the public tape"),
        ("answer 0", r#"--text '{"secret": [1.5]}'"#, "item 0 of the secret tape"),
        ("answer 0", r#"--text '{"secrets": []}'"#, "a field other than"),
        ("answer 0", r#"--text '{"program": ""}'"#, "and so does --program"),
        ("answer 0", "--param word-bits=32", "these keys were made for"),
        ("answer 0", "--device gpu", "no GPU path"),
    ] {
        folder.write("it.s", program);
        folder.run(&format!("{prove} {flags}")).await.fails(2, why);
    }
    for (line, why) in [
        ("prove tinyram --program it.s", "proofmill setup tinyram"),
        ("prove sha256 --program it.s", "--program needs keys"),
        ("prove keys/verifying.key --program it.s", "only verifies"),
        ("prove sha256 --text a --system recursive", "cannot prove a sha256"),
        ("setup tinyram --param word-bits=8 -o k", "16 or 32"),
        ("setup tinyram --system groth16 -o k", "cannot prove"),
        ("setup mimc --system recursive -o k", "cannot prove"),
    ] {
        folder.run(line).await.fails(2, why);
    }
}

/// Registers the keys, and gives a job of about `3n / 8` steps.
async fn fibonacci(deployment: &Deployment, client: &Client, n: u32) -> JobSpec {
    with_keys(&deployment.folder).await;
    add(client, "machine", vec![deployment.folder.read("keys/proving.key")]).await.unwrap();
    job("machine", json!({ "program": example("fibonacci"), "public": [n] }).to_string())
}

/// The first report of progress that has at least this many steps done.
async fn progress(client: &Client, id: &str, least: u64) -> (u64, u64) {
    let (reached, report) = oneshot::channel();
    let mut reached = Some(reached);
    let watching = client.wait(id, |job| {
        if let Some(progress) =
            job.progress.filter(|progress| progress.total > 0 && progress.done >= least)
        {
            reached.take().map(|reached| reached.send((progress.done, progress.total)));
        }
    });
    tokio::select! {
        biased;
        report = within("steps", report) => report.unwrap(),
        ended = watching.boxed_local() => panic!("{ended:?}"),
    }
}

async fn a_job_whose_worker_dies_resumes_from_its_checkpoint(deployment: &Deployment) {
    let first = deployment.serve("--lease 2").await;
    let client = first.client().await;
    let id = client.submit(fibonacci(deployment, &client, 12).await).await.unwrap().id;
    assert_eq!(progress(&client, &id, 2).await.1, 5);
    first.kill().await;
    assert_eq!(deployment.count(CHECKPOINTS).await, 1);

    let second = deployment.serve("--lease 2").await;
    let client = second.client().await;
    assert!(progress(&client, &id, 0).await.0 >= 2);
    assert_eq!(
        within("a job", client.wait(&id, |_| ())).await.unwrap().state(),
        JobState::Succeeded
    );
    assert_eq!(deployment.count(CHECKPOINTS).await, 0);

    let request = |answer: &str| VerifyRequest {
        source: Some(Source::JobId(id.clone())),
        statement: Some(ExpectedStatement {
            circuit: "machine".into(),
            public_values: vec![example("fibonacci"), "[12]".into(), "8".into(), answer.into()],
            ..Default::default()
        }),
        min_security_bits: Some(77),
        ..Default::default()
    };
    let answers = client.verify_batch(["144", "145", "144"].map(request).into()).await.unwrap();
    assert_eq!(
        answers.iter().map(|answer| answer.as_ref().unwrap().valid).collect::<Vec<_>>(),
        [true, false, true]
    );
}

#[tokio::test]
async fn long_jobs_leave_a_slot_for_short_ones_and_stop_when_cancelled() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 2 --poll 0 --job-timeout 1").await;
    let client = service.client().await;
    let long =
        client.submit_batch(vec![fibonacci(&deployment, &client, 9000).await; 2]).await.unwrap();
    progress(&client, &long[0].id, 1).await;
    for message in ["a", "b", "c"] {
        proved(&client, &client.submit(spec(message)).await.unwrap().id, &spec(message)).await;
    }
    assert_eq!(client.job(&long[1].id).await.unwrap().state(), JobState::Queued);

    client.cancel(&long[0].id).await.unwrap();
    until_running(&client, &long[1].id).await;
    client.cancel(&long[1].id).await.unwrap();
    until_metric(&service, BUSY, 0.0).await;
    assert_eq!(deployment.count(CHECKPOINTS).await, 0);
}

#[tokio::test]
async fn long_jobs_leave_memory_for_short_ones() {
    let deployment = Deployment::embedded().await;
    let api = deployment.serve("--workers 0").await;
    let client = api.client().await;
    let long =
        client.submit_batch(vec![fibonacci(&deployment, &client, 9000).await; 2]).await.unwrap();
    let both = deployment.count("SELECT sum(memory_bytes) FROM jobs").await;
    api.stop().await;

    let service = deployment.serve(&format!("--workers 4 --memory-bytes {both}")).await;
    let client = service.client().await;
    progress(&client, &long[0].id, 1).await;
    proved(&client, &client.submit(spec("a")).await.unwrap().id, &spec("a")).await;
    assert_eq!(client.job(&long[1].id).await.unwrap().state(), JobState::Queued);
}

#[tokio::test]
async fn a_long_job_has_a_time_limit_of_its_own() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--long-job-timeout 1").await;
    let client = service.client().await;
    let id = client.submit(fibonacci(&deployment, &client, 9000).await).await.unwrap().id;
    let error = within("a job", client.wait(&id, |_| ())).await.unwrap().error.unwrap();
    assert!(error.code == "JOB_TIMEOUT" && error.message.contains("--long-job-timeout"));
}

/// A job on its last attempt runs alone, and no long job may turn that into hours of waiting.
#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_last_attempt_neither_waits_for_a_long_job_nor_outlasts_a_step() {
    const SUSPECT: &str = "UPDATE jobs SET attempts = 2, device = 'cpu' WHERE state = 'queued'";
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let client = api.client().await;
    let long = client.submit(fibonacci(&deployment, &client, 9000).await).await.unwrap().id;
    deployment.postgres().execute(SUSPECT).await;
    let _worker = deployment.worker("--threads 2 --device cpu").await;
    until_running(&client, &long).await;
    proved(&client, &client.submit(spec("a")).await.unwrap().id, &spec("a")).await;
    assert_eq!(client.job(&long).await.unwrap().attempts, 1);

    // It asks for a GPU, so that it stays queued until it has been made a suspect.
    let mut short = spec("b");
    short.set_device(proofmill_client::proto::Device::Gpu);
    let id = client.submit(short).await.unwrap().id;
    deployment.postgres().execute(SUSPECT).await;
    assert_eq!(proved(&client, &id, &spec("b")).await.attempts, 3);
    eventually("the long job", async || (deployment.count(RUNNING).await == 1).then_some(())).await;
    assert!(progress(&client, &long, 0).await.0 >= 1);
}
