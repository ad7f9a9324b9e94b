//! A job's circuit name and labels, the filters on them, and waiting with a time limit.

use proofmill_client::StatusCode;
use proofmill_client::proto::{JobFilter, JobSpec, ListJobsRequest};
use proofmill_tests::Deployment;
use serde_json::{Value, json};

use crate::circom::{add, job};
use crate::registry::AND;
use crate::requests::{refused, tiny};

on_both_pairs![jobs_are_listed_by_circuit_label_and_time, labels_are_bounded_counted_and_stay_text];

fn labelled(spec: JobSpec, labels: &[(&str, &str)]) -> JobSpec {
    JobSpec {
        labels: labels.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
        ..spec
    }
}

async fn jobs_are_listed_by_circuit_label_and_time(deployment: &Deployment) {
    let service = deployment.serve("--workers 0").await;
    let client = service.client().await;
    let circuit = add(&client, "gate", vec![AND.into()]).await.unwrap();
    let gate = |reference: &str| job(reference, r#"{"inputs": ["1", "1"]}"#);
    let rare = [
        labelled(gate("gate"), &[("team", "a"), ("order", "17")]),
        labelled(gate(&circuit.id), &[("team", "a")]),
    ];
    let rare = client.submit_batch(rare.into()).await.unwrap();
    assert!(rare.iter().all(|job| job.circuit_name == "gate"));
    // The rare jobs lie several pages deep.
    let common =
        client.submit_batch(vec![labelled(tiny("a"), &[("team", "b")]); 1200]).await.unwrap();
    let middle = common[0].create_time.unwrap();

    let run = async |line: &str| {
        deployment.folder.run(&format!("jobs {line} --server {}", service.url())).await
    };
    for (flags, count) in [
        ("--circuit gate".into(), 2),
        ("--circuit bristol".into(), 0),
        ("--label team=a --label order=17".into(), 1),
        ("--label team=b --limit 1100".into(), 1100),
        ("--label team=a --limit 1".into(), 1),
        ("--label team=a --state failed".into(), 0),
        ("--limit 0".into(), 0),
        ("--since 1h".into(), 1202),
        ("--until 1h".into(), 0),
        ("--since 2999-01-01".into(), 0),
        (format!("--since {middle}"), 1200),
        (format!("--until {middle}"), 2),
    ] {
        let flags: String = flags;
        assert_eq!(run(&format!("list {flags}")).await.ok().out.lines().count(), count, "{flags}");
    }
    run("list --since 2030").await.fails(2, "give a day such as");
    run("list --label team").await.fails(2, "KEY=VALUE");

    let filter = Some(JobFilter { circuit_name: "gate".into(), ..Default::default() });
    let request = ListJobsRequest { filter, page_size: 1, ..Default::default() };
    let first = client.list_jobs(request.clone()).await.unwrap();
    let second = client
        .list_jobs(ListJobsRequest { page_token: first.next_page_token, ..request })
        .await
        .unwrap();
    assert_eq!(
        (first.jobs, second.jobs, &second.next_page_token[..]),
        (rare[1..].into(), rare[..1].into(), "")
    );
    let page = service.http().get("/v1/jobs?circuit_name=gate&label=order%3D17").await.json(200);
    assert_eq!(page["jobs"][0]["labels"], json!({ "team": "a", "order": "17" }));

    run(&format!("wait {} --timeout 0.2", rare[0].id)).await.fails(124, "--timeout");
    run(&format!("wait {} {} --timeout 0.2", rare[0].id, rare[1].id)).await.fails(124, "--timeout");
    assert_eq!(run("cancel --label team=a").await.ok().out, "Jobs cancelled: 2\n");
    let selection = json!({ "filter": { "labels": { "order": "17" } } });
    assert_eq!(service.http().post("/v1/batch/delete", selection).await.json(200)["deleted"], 1);
}

async fn labels_are_bounded_counted_and_stay_text(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    let (long, keys) = ("x".repeat(1024), (0..17).map(|key| key.to_string()).collect::<Vec<_>>());
    let many: Vec<_> = keys.iter().map(|key| (&key[..], "")).collect();
    for labels in [&[("k", &long[..])][..], &[("", "v")], &[("a=b", "v")], &many] {
        let refusal = client.submit(labelled(tiny("a"), labels)).await;
        refused(refusal, StatusCode::InvalidArgument, "INVALID_FIELD");
    }

    let stored_with = async |labels| {
        let job = client.prove(labelled(tiny("a"), labels)).await.unwrap().job;
        let bytes = client.usage().await.unwrap().stored_bytes - job.proof_bytes;
        client.delete(&job.id).await.unwrap();
        bytes
    };
    let large = [("k", &long[1..])];
    assert_eq!(
        stored_with(&large).await - stored_with(&[]).await,
        1023 + r#"{"k":""}"#.len() as u64
    );
    assert_eq!(client.usage().await.unwrap().stored_bytes, 0);

    let hostile = "\0'\"\u{1b}]0;x\u{7}\n\u{202e}";
    let id = client.prove(labelled(tiny("a"), &[("k", hostile)])).await.unwrap().job.id;
    let with_server = deployment.folder.with("PROOFMILL_SERVER", &service.url());
    for line in ["jobs list".into(), format!("jobs get {id}")] {
        let shown = with_server.run(&line).await.ok().out;
        assert!(
            shown.contains("k=") && !shown.contains(['\0', '\u{1b}', '\u{7}', '\u{202e}']),
            "{shown}"
        );
        assert_eq!(with_server.json(&line).await["labels"]["k"], hostile);
    }

    deployment.folder.write("jobs.jsonl", r#"{"text": "a", "labels": {"line": "1"}}"#);
    let line = format!("prove sha1 --batch jobs.jsonl --label all=yes --server {}", service.url());
    let proved: Value = deployment.folder.json(&line).await;
    assert_eq!(proved["labels"], json!({ "all": "yes", "line": "1" }));
    assert!(proved["circuit_name"] == "sha1" && proved["cpu_seconds"].as_f64().unwrap() > 0.0);
}
