//! TinyRAM programs through the command line, and as a job that resumes.

use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{ExpectedStatement, JobState, VerifyRequest};
use proofmill_tests::{Deployment, Folder, within};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::circom::{add, job};
use crate::long_jobs::{CHECKPOINTS, progress};
use crate::requests::{BUSY, until_metric};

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
        ("sort", r#"--text '{"secret": [9, "2", 5]}'"#, "4294967295", "5"),
        ("fibonacci", "--tape 6 --context nonce", "4294967295", "8"),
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
    let claim = "--public 4294967295 --public 8 --min-security 77";
    verify("fibonacci.s", &format!("--tape 6 {claim}")).await.ok();
    for (program, rest, why) in [
        (
            "fibonacci.s",
            "--tape 6 --public 4294967295 --public 8".into(),
            "77 bits of security; the minimum is 100",
        ),
        (
            "fibonacci.s",
            "--tape 6 --public 4294967295 --public -9 --min-security 77".into(),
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

    folder.write("other.key", include_bytes!("../../fixtures/0.1.0/tinyram/verifying.key"));
    let other = folder.run("verify p --circuit other.key --any-statement --min-security 0").await;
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

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_program_resumes_when_its_worker_dies_and_stops_when_cancelled() {
    let deployment = Deployment::servers().await;
    with_keys(&deployment.folder).await;
    let first = deployment.serve("--lease 2").await;
    let client = first.client().await;
    add(&client, "machine", vec![deployment.folder.read("keys/proving.key")]).await.unwrap();
    let input = json!({ "program": example("fibonacci"), "public": [12] });
    let id = client.submit(job("machine", input.to_string())).await.unwrap().id;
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
            public_values: vec![
                example("fibonacci"),
                "[12]".into(),
                u32::MAX.to_string(),
                answer.into(),
            ],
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

    let hours = json!({ "program": example("fibonacci"), "public": [9000] });
    let id = client.submit(job("machine", hours.to_string())).await.unwrap().id;
    progress(&client, &id, 0).await;
    client.cancel(&id).await.unwrap();
    until_metric(&second, BUSY, 0.0).await;
}
