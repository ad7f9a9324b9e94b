//! The client commands, as a user types them.

use proofmill_tests::{Deployment, Folder};
use serde_json::{Value, json};

use crate::requests::digest;

const STATEMENT_FIELDS: [&str; 8] = [
    "circuit",
    "verifier_hash",
    "system",
    "params",
    "public",
    "context",
    "security_bits",
    "trusted_setup",
];

#[track_caller]
fn assert_has(object: &Value, fields: &[&str]) {
    assert!(fields.iter().all(|field| object.get(field).is_some()), "{fields:?} in {object}");
}

/// Returns the arguments of the `verify` command at the end of the output of `prove`.
pub(crate) fn printed_command(out: &str) -> &str {
    out.lines().last().unwrap().strip_prefix("proofmill ").unwrap()
}

#[tokio::test]
async fn the_readmes_command_writes_a_proof_that_its_printed_command_accepts() {
    let folder = Folder::default();
    let proved = folder.run(r#"prove sha256 --text "my secret" -o secret.proof"#).await.ok();
    assert!(proved.out.contains(&digest("my secret")) && !proved.out.contains("my secret"));
    let verified = folder.run(printed_command(&proved.out)).await.ok();
    assert_eq!(verified.out, "secret.proof: valid (sha256, zkboo, 128 bits)\n");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1);

    let wrong = format!("verify secret.proof --circuit sha256 --public {}", digest("other"));
    folder.run(&wrong).await.fails(1, "other public values");
    let unnamed = folder.run("verify secret.proof").await;
    assert_eq!((unnamed.code, printed_command(&unnamed.out)), (2, printed_command(&proved.out)));
    assert!(
        folder
            .run("verify secret.proof --any-statement")
            .await
            .ok()
            .out
            .contains(&digest("my secret"))
    );
}

#[tokio::test]
async fn the_printed_command_survives_any_context_and_file_name() {
    let folder = Folder::default();
    for flags in [
        r#"--context "-it's \$(me)" -o "a b""#,
        "--context-hex 1b5b00 -o=-x --security 40",
        r"-o $'two\nlines\t\e[2J\x7f\xc2\x9b\xe2\x80\xae\n'",
        r"-o $'caf\xe9 \xe9 ~ * #' --context --json",
        "-o '~' --context ' '",
    ] {
        let prove = format!("proofmill prove sha1 --text '' {flags}");
        let outputs =
            [prove.clone(), prove + " --json"].map(async |line| folder.bash(&line).await.ok());
        let [text, json] = outputs;
        let (text, json) = (text.await, json.await);
        for ran in [&text, &json] {
            let is_unsafe = |c: char| c != '\n' && (c.is_control() || c == '\u{202e}');
            assert!(!ran.out.contains(is_unsafe), "{ran:?}");
        }
        let command = text.out.lines().last().unwrap();
        assert_eq!(json.objects()[0]["verify_command"], command);
        folder.bash(command).await.ok();
    }
}

#[tokio::test]
async fn a_command_that_lowers_the_minimum_says_so_to_the_prover_and_to_the_verifier() {
    let folder = Folder::default();
    let proved = folder.run("prove sha1 --text a --security 40 -o p").await.ok();
    assert!(proved.out.contains("lowers the verifier's minimum from 128"), "{proved:?}");
    let verified = folder.run(printed_command(&proved.out)).await.ok();
    assert!(verified.out.contains("below the default minimum of 128 bits"), "{verified:?}");
    assert!(
        folder.json("prove sha1 --text a --security 40 -o p").await["verify_warning"].is_string()
    );
    assert!(folder.json("prove sha1 --text a -o p").await["verify_warning"].is_null());
}

#[tokio::test]
async fn prove_says_when_a_variable_sends_the_witness_to_a_server() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let folder = Folder::default().with("PROOFMILL_SERVER", &service.url());
    let ran = folder.run("prove sha1 --text a").await;
    assert!(ran.code == 0 && ran.err.contains(&format!("witness to {}", service.url())), "{ran:?}");
    folder.run(&format!("prove sha1 --text a --server {}", service.url())).await.ok();
}

#[tokio::test]
async fn security_sets_the_repetitions_and_the_verifier_sets_the_bar() {
    let folder = Folder::default();
    for (bits, repetitions, most_bytes) in
        [(40, 69, 210_000), (128, 219, 670_000), (80, 137, 420_000)]
    {
        folder
            .json(&format!("prove sha256 --hex {} --security {bits} -o p", "ab".repeat(55)))
            .await;
        let claim = folder.json("inspect p").await;
        assert_eq!(
            (&claim["security_bits"], &claim["repetitions"]),
            (&json!(bits), &json!(repetitions))
        );
        assert!(folder.read("p").len() <= most_bytes);
    }
    folder
        .run("verify p --any-statement")
        .await
        .fails(1, "gives 80 bits of security; the minimum is 128");
    folder.run("verify p --any-statement --min-security 80").await.ok();
    let suggested = folder.run("inspect p").await.ok().out;
    folder.run(printed_command(&suggested)).await.fails(1, "the minimum is 128");
}

#[tokio::test]
async fn text_hex_a_file_and_standard_input_are_the_same_message() {
    let folder = Folder::default();
    folder.write("message", "-a\r\n");
    for input in ["--text '-a\r\n'", "--hex 0x2D610D0A", "--input message", "--input -"] {
        let piped: &[u8] = if input == "--input -" { b"-a\r\n" } else { b"" };
        let proved = folder
            .pipe(piped, &format!("--json prove sha256 {input}"))
            .await
            .ok()
            .objects()
            .remove(0);
        assert_eq!(proved["public"], json!([digest("-a\r\n")]));
        assert_has(&proved, &STATEMENT_FIELDS);
        assert_has(&proved, &["id", "state", "attempts", "device", "error"]);
        let file = format!("{}.proof", proved["id"].as_str().unwrap());
        assert_eq!(proved["proof_bytes"], folder.read(&file).len());
    }
}

#[tokio::test]
async fn bad_input_gets_one_line_and_loses_nothing() {
    let folder = Folder::default();
    folder.json("prove sha256 --text hunter2 -o good").await;
    let good = folder.read("good");
    folder.write("cut", &good[..good.len() - 1]);
    folder.write("longer", [&good[..], b"\n"].concat());
    folder.write("foreign", "%PDF-1.7");
    folder.write("empty", "");
    folder.write("long", vec![0; 30_000]);
    let cases = [
        ("prove sha3 --text hunter2 -o good", 2, "no circuit is named \"sha3\""),
        ("prove '\x1b[2J' --text hunter2", 2, "\\u{1b}"),
        ("prove sha256 --hex hunter2 -o good", 2, "--hex: digit 1 is not a hex digit"),
        ("prove sha256 --text my hunter2", 2, "too many arguments"),
        ("prove sha256 --text a --hex 00", 2, "cannot be used with"),
        ("prove sha256", 2, "--text"),
        ("prove sha256 --input long -o good", 2, "--max-proof-bytes"),
        ("prove sha256 --input absent", 2, "cannot read absent"),
        ("prove sha256 --input good -o ./good", 2, "would overwrite good"),
        ("prove sha256 --text a -o absent/p", 2, "cannot write absent/p"),
        ("prove sha256 --text a --security 256", 2, "1 to 128 bits"),
        ("prove sha256 --text a --param length", 2, "KEY=VALUE"),
        ("prove sha256 --text a --no-wait", 2, "--server or --data-dir"),
        ("jobs list", 2, "--server or --data-dir"),
        ("jobs list --data-dir absent", 2, "no data folder"),
        ("verify cut --any-statement", 1, "truncated"),
        ("verify longer --any-statement", 1, "1 trailing bytes"),
        ("verify foreign --any-statement", 1, "not a proofmill proof"),
        ("verify empty", 1, "empty"),
        ("verify absent --any-statement", 2, "cannot read absent"),
        ("verify good --circuit sha256 --public 12", 2, "64 hex digits"),
        ("verify good --circuit sha3 --public 12", 2, "no circuit"),
        ("verify --batch empty", 2, "names no proof"),
        ("inspect cut", 1, "truncated"),
        ("load sha256 --repetitions 0", 2, "at least one repetition"),
    ];
    for (line, code, cause) in cases {
        let ran = folder.run(line).await.fails(code, cause);
        assert!(!ran.err.contains("hunter2") && !ran.err.contains('\x1b'), "{ran:?}");
    }
    assert!(folder.read("good") == good);
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 6);
}

#[tokio::test]
async fn a_batch_file_answers_each_line_on_its_own() {
    let folder = Folder::default();
    let proved = folder.json("prove sha256 --text a --context nonce -o a").await;
    let line = |public| json!({ "file": "a", "circuit": "sha256", "public": [public], "params": { "length": 1 }, "context": hex::encode("nonce") });
    folder.write(
        "batch",
        format!("\u{feff}{proved}\r\n\r\n{}\r\n{}", line(digest("b")), line(digest("a"))),
    );
    let ran = folder.run("verify --batch batch --json").await;
    let answers = ran.objects();
    assert_eq!(
        answers.iter().map(|answer| &answer["valid"]).collect::<Vec<_>>(),
        [true, false, true]
    );
    assert_eq!((ran.code, &answers[1]["reason_code"]), (1, &json!("STATEMENT_MISMATCH")));
    assert_has(&answers[1], &[&STATEMENT_FIELDS[..], &["file", "reason"]].concat());

    folder.write("batch", format!("{{oops\n{proved}\n{{\"file\": \"a\"}}\n"));
    let ran = folder.run("verify --batch batch").await;
    assert_eq!((ran.code, ran.out.lines().count(), ran.err.lines().count()), (2, 1, 2), "{ran:?}");
    assert!(ran.err.contains("batch line 1"));
    folder.write("batch", r#"{"file": "a", "context_hex": "00"}"#);
    folder
        .run("verify --batch batch --any-statement")
        .await
        .fails(2, "there is no field \"context_hex\"");
    folder.write("batch", proved.to_string());
    folder
        .run(&format!("verify --batch batch --public 0x{}", digest("a").to_uppercase()))
        .await
        .ok();
    folder
        .run("verify --batch batch --context other")
        .await
        .fails(2, "differs from what the command line gives");
}

#[tokio::test]
async fn jobs_work_alike_in_a_data_folder_and_on_a_server() {
    let deployment = Deployment::embedded().await;
    let (service, folder) = (deployment.serve("").await, &deployment.folder);
    for place in ["--data-dir kept".to_owned(), format!("--server {}", service.url())] {
        let submit =
            format!("{place} prove sha256 --text a --no-wait --priority high --idempotency-key k");
        let job = folder.json(&submit).await;
        let id = job["id"].as_str().unwrap();
        assert_eq!((&job["state"], &job["priority"]), (&json!("queued"), &json!("high")));
        assert_eq!(folder.json(&submit).await["id"], id);
        folder.run(&submit.replace("--text a", "--text b")).await.fails(2, "another request");

        assert_eq!(folder.json(&format!("jobs wait {id} {place}")).await["state"], "succeeded");
        assert_eq!(folder.json(&format!("jobs {place} list --state succeeded")).await["id"], id);
        assert_eq!(folder.run(&format!("jobs list --state queued {place}")).await.ok().out, "");
        let fetched = folder.run(&format!("jobs proof {id} -o p {place}")).await.ok();
        folder.run(&format!("{} {place}", printed_command(&fetched.out))).await.ok();
        folder.run(&format!("jobs cancel {id} {place}")).await.fails(2, "has succeeded");
        folder.run(&format!("jobs delete {id} {place}")).await.ok();
        folder.run(&format!("jobs get {id} {place}")).await.fails(2, "there is no job");
    }
    let job = folder.json("prove sha1 --text a --no-wait --data-dir kept").await;
    let id = job["id"].as_str().unwrap();
    assert_eq!(
        folder.json(&format!("jobs cancel {id} --data-dir kept")).await["state"],
        "cancelled"
    );
    folder.run(&format!("jobs wait {id} --data-dir kept")).await.fails(3, "cancelled");
}

#[tokio::test]
async fn a_typed_place_outranks_the_environment() {
    let mut folder = Folder::default();
    folder.environment = vec![("PROOFMILL_SERVER", "not a URL".into())];
    let ran = folder.run("prove sha1 --text a").await;
    assert!(ran.code == 2 && ran.err.contains("the server's URL"), "{ran:?}");
    folder.run("prove sha1 --text a --data-dir kept").await.ok();
    folder.environment.push(("PROOFMILL_DATA_DIR", "kept".into()));
    folder.run("prove sha1 --text a").await.fails(2, "each has its PROOFMILL_ variable set");
}

#[tokio::test]
async fn a_key_that_goes_to_a_folder_in_place_of_postgres_comes_with_a_note() {
    let (mut folder, create) = (Folder::default(), "keys create --tenant a --data-dir kept");
    folder.run(create).await.ok();
    folder.environment = vec![("PROOFMILL_DATABASE_URL", "postgres://127.0.0.1:1/none".into())];
    let ran = folder.run(create).await;
    assert!(ran.code == 0 && ran.err.contains("not on the environment's PostgreSQL"), "{ran:#?}");
}

#[tokio::test]
async fn completions_offer_commands_and_flags_but_nothing_hidden() {
    let folder = Folder::default();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = folder.run(&format!("completions {shell}")).await.ok().out;
        assert!(script.contains("inspect") && script.contains("min-security"), "{shell}");
        assert!(!script.contains("validate-circuit"), "{shell}");
    }
}

#[tokio::test]
async fn commands_can_share_a_new_data_folder() {
    let folder = Folder::default();
    let proving = (0..6).map(|_| folder.json("prove sha256 --text a --data-dir kept"));
    futures_util::future::join_all(proving).await;
    assert_eq!(
        folder.run("jobs list --state succeeded --data-dir kept").await.ok().out.lines().count(),
        6
    );
}

#[tokio::test]
async fn bench_and_load_report_their_figures() {
    let folder = Folder::default();
    let bench = folder.json("bench sha256 --seconds 0.1 --threads 2").await;
    assert_eq!((&bench["circuit"], &bench["system"]), (&json!("sha256"), &json!("zkboo")));
    assert_eq!((&bench["device"], &bench["threads"]), (&json!("cpu"), &json!(2)));
    let load = folder.json("load --jobs 20 --concurrency 4 --data-dir kept").await;
    assert_eq!((&load["jobs"], &load["failed"]), (&json!(20), &json!(0)));
    let figures =
        ["proof_bytes", "prove_ms", "verify_ms", "proofs_per_second"].map(|field| &bench[field]);
    for figure in figures
        .into_iter()
        .chain(["proofs_per_second", "p50_ms", "p99_ms"].map(|field| &load[field]))
    {
        assert!(figure.as_f64().unwrap() > 0.0);
    }
    assert_eq!(
        folder.run("jobs list --state succeeded --data-dir kept").await.ok().out.lines().count(),
        20
    );
}
