//! The files and interfaces of earlier releases still work. `tests/fixtures/make` recorded the
//! fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use proofmill_tests::{Deployment, Folder};
use serde_json::Value;

on_both_pairs![
    a_database_opens_whole_and_its_unfinished_jobs_succeed,
    an_operators_command_upgrades_a_database_only_when_asked,
];

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/0.1.0");

fn stored(name: &str) -> PathBuf {
    Path::new(RELEASE).join(name)
}

fn text(name: &str) -> String {
    fs::read_to_string(stored(name)).unwrap()
}

/// Returns a folder that has a link to each of the release's files.
fn linked() -> Folder {
    let folder = Folder::default();
    for entry in fs::read_dir(RELEASE).unwrap().map(Result::unwrap) {
        std::os::unix::fs::symlink(entry.path(), folder.path(entry.file_name())).unwrap();
    }
    folder
}

#[tokio::test]
async fn a_proof_of_every_system_verifies_by_the_command_that_came_with_it() {
    let (folder, mut systems) = (linked(), Vec::new());
    for line in text("verify.txt").lines() {
        let mut line = line["proofmill ".len()..].to_owned();
        // The changelog's upgrade step: that release's STARK had 61 proven bits.
        if line.contains("--system stark") {
            folder.run(&line).await.fails(1, "gives 61 bits of security");
            line += " --min-security 61";
        }
        systems.push(folder.json(&line).await["system"].to_string());
    }
    systems.sort();
    systems.dedup();
    assert_eq!(systems.len(), 5);
    let pinned = "verify proofs/tinyram.proof --circuit tinyram/verifying.key --program factors.s --tape 3233";
    folder.run(&format!("{pinned} --public 2 --public 0 --min-security 77")).await.ok();
    let other_answer =
        folder.run(&format!("{pinned} --public 2 --public 1 --min-security 77")).await;
    assert_eq!(other_answer.code, 1);
}

#[tokio::test]
async fn a_key_from_setup_still_proves() {
    let folder = linked();
    let made =
        folder.json(r#"prove groth16/proving.key --text '{"left": "1", "right": "2"}' -o p"#).await;
    folder.run(&made["verify_command"].as_str().unwrap()["proofmill ".len()..]).await.ok();
}

#[tokio::test]
async fn every_flag_and_metric_is_still_there() {
    let (deployment, flags) = (Deployment::embedded().await, text("flags.txt"));
    let flags: Vec<_> = flags.lines().map(|line| line.rsplit_once(' ').unwrap()).collect();
    for of_one in flags.chunk_by(|a, b| a.0 == b.0) {
        let help = deployment.folder.run(&format!("{} --help", of_one[0].0)).await.ok().out;
        for (command, flag) in of_one {
            assert!(help.split_whitespace().any(|word| word == *flag), "{command} {flag}");
        }
    }
    let metrics = deployment.serve("").await.get("/metrics").await.1;
    for line in text("metrics.txt").lines() {
        assert!(metrics.contains(&format!("# TYPE {line}\n")), "{line}");
    }
}

/// Asserts that `new` keeps the fields of `old`. Later releases may add fields.
fn assert_kept(old: &Value, new: &Value, may_change: &[&str]) {
    for (field, value) in old.as_object().unwrap() {
        assert!(
            new.get(field).is_some_and(|new| new == value || may_change.contains(&&field[..])),
            "{field} of {new}"
        );
    }
}

/// Gives the deployment the release's database, and returns the name of that database's fixtures.
async fn restore(deployment: &Deployment) -> &'static str {
    match &deployment.servers {
        Some((postgres, _)) => {
            postgres.execute(text("postgres.sql").leak()).await;
            "postgres"
        }
        None => {
            fs::create_dir(deployment.folder.path("proofmill-data")).unwrap();
            for file in ["proofmill.db", "seal.key"] {
                deployment
                    .folder
                    .write(&format!("proofmill-data/{file}"), fs::read(stored(file)).unwrap());
            }
            "sqlite"
        }
    }
}

async fn an_operators_command_upgrades_a_database_only_when_asked(deployment: &Deployment) {
    restore(deployment).await;
    for line in
        ["keys create --tenant acme", "keys list", "tenants create new", "jobs list --all-tenants"]
    {
        deployment.run(line).await.fails(3, "run `proofmill migrate`");
    }
    assert_eq!(deployment.count("SELECT max(version) FROM _sqlx_migrations").await, 7);
    deployment.operate("migrate").await;
    deployment.operate("keys create --tenant acme").await;

    // The jobs that the release still had are named, and are in the ledger.
    let jobs = deployment.run("jobs list --all-tenants --json").await.ok().objects();
    for job in &jobs {
        assert_eq!(
            job["circuit_name"],
            if job["circuit"] == "circom" { "product" } else { job["circuit"].as_str().unwrap() }
        );
    }
    let usage = deployment.operate("tenants usage acme").await;
    for state in ["succeeded", "failed", "cancelled"] {
        let count = jobs.iter().filter(|job| job["state"] == state).count();
        assert!(count > 0 && usage[format!("jobs_{state}")] == count, "{state}: {usage}");
    }
}

async fn a_database_opens_whole_and_its_unfinished_jobs_succeed(deployment: &Deployment) {
    const SUMMARIES: [&str; 3] = ["summary", "notes", "error"];
    const PROGRESS: [&str; 7] =
        ["state", "public", "attempts", "proof_bytes", "start_time", "end_time", "notes"];
    let name = restore(deployment).await;
    let line = "serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 --auth keys --retention 100y --queue-timeout 100y --lease 2";
    let with_the_key = deployment.folder.with("PROOFMILL_SEAL_KEY", &text("seal.key"));
    let service = proofmill_tests::Daemon::start(&with_the_key, line).await;
    let (folder, key) = (Folder::default(), text(&format!("{name}.api-key")));
    let ask = async |line: &str| {
        folder.json(&format!("{line} --server {} --api-key {key}", service.url())).await
    };
    let recorded = |what: &str| {
        let lines = text(&format!("{name}.{what}.jsonl"));
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>()
    };

    assert_kept(&recorded("circuits")[0], &ask("circuits get product").await, &SUMMARIES);
    assert_eq!(deployment.operate("tenants usage acme").await["max_queued_jobs"], 77);
    let mut proofs = 0;
    for old in recorded("jobs") {
        let id = old["id"].as_str().unwrap();
        let has_ended = old["state"] != "queued" && old["state"] != "running";
        let new = ask(&format!("jobs {} {id}", if has_ended { "get" } else { "wait" })).await;
        assert_kept(&old, &new, if has_ended { &SUMMARIES } else { &PROGRESS });
        if new["state"] == "succeeded" {
            let command = ask(&format!("jobs proof {id} -o p")).await["verify_command"].take();
            folder.run(&command.as_str().unwrap()["proofmill ".len()..]).await.ok();
            proofs += 1;
        }
    }
    assert_eq!(proofs, 3);
    let again =
        ask("prove sha256 --text abc --repetitions 3 --idempotency-key once --no-wait").await;
    assert_eq!(again["id"], recorded("jobs").last().unwrap()["id"]);
    assert_eq!(deployment.count("SELECT count(fingerprint) FROM jobs").await, 0);

    // The migrations have counted exactly what deleting takes away.
    for table in ["jobs", "circuit_names", "circuits"] {
        deployment.execute(format!("DELETE FROM {table}")).await;
    }
    assert_eq!(deployment.count("SELECT CAST(sum(bytes) AS bigint) FROM stored_bytes").await, 0);
}
