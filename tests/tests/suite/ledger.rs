//! The usage ledger.

use std::time::Duration;

use futures_util::future::join_all;
use proofmill_client::StatusCode;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{JobSpec, ListDailyUsageRequest, VerifyRequest};
use proofmill_jobs::{Amounts, ComputeTime, Day, OTHER_CIRCUITS, Storage, Submission};
use proofmill_tests::{Deployment, HANG, eventually};
use serde_json::Value;

use crate::requests::{endless, of, refused, spec, tiny, until_running};
use crate::storage::{LENIENT, ROOMY, TENANT, claim, open, request, submit, succeed, sweep};

on_both_pairs![
    usage_outlives_its_jobs_and_is_the_same_by_every_road,
    a_job_that_times_out_or_is_cancelled_is_billed_for_its_time,
    a_verdict_is_in_the_ledger_before_it_is_given,
    only_the_attempt_that_ends_a_job_counts,
    folding_changes_no_total_and_bounds_a_days_rows,
    days_are_counted_from_since_to_until_and_names_stay_text,
];

const COUNTS: [&str; 5] =
    ["jobs_succeeded", "jobs_failed", "jobs_cancelled", "proof_bytes", "verifications"];

fn counts(usage: &Value) -> [u64; 5] {
    COUNTS.map(|field| usage[field].as_u64().unwrap())
}

async fn total(storage: &Storage) -> (usize, Amounts) {
    let lines = storage.ledger.read(TENANT, (Day::MIN, ""), Day::MAX, 10_000).await.unwrap();
    let mut total = Amounts::default();
    lines.iter().for_each(|line| total += line.amounts);
    (lines.len(), total)
}

async fn usage_outlives_its_jobs_and_is_the_same_by_every_road(deployment: &Deployment) {
    let service = deployment.serve("--device cpu").await;
    let key = deployment.operate("keys create --tenant acme").await["key"].take();
    let client = service.client().await.with_api_key(key.as_str().unwrap()).unwrap();
    let kept = client.prove(spec("a")).await.unwrap();
    let retention = Some(Duration::from_secs(1).try_into().unwrap());
    let brief =
        client.prove(JobSpec { circuit: "sha1".into(), retention, ..spec("b") }).await.unwrap();
    for message in ["a", "not a"] {
        client.verify(of(message, Source::Proof(kept.file.clone()))).await.unwrap();
    }
    client.verify(of("a", Source::JobId("no id".into()))).await.unwrap_err();
    client.delete(&kept.job.id).await.unwrap();
    eventually("retention", async || client.job(&brief.job.id).await.err()).await;

    let usage = deployment.operate("tenants usage acme").await;
    let expected = [2, 0, 0, (kept.file.len() + brief.file.len()) as u64, 2];
    assert_eq!((counts(&usage), &usage["stored_bytes"]), (expected, &0.into()));
    let cpu_seconds = kept.job.cpu_seconds + brief.job.cpu_seconds;
    assert!(
        cpu_seconds > 0.0 && (usage["cpu_seconds"].as_f64().unwrap() - cpu_seconds).abs() < 1e-7
    );
    assert_eq!(counts(&usage["circuits"][1]), [1, 0, 0, kept.file.len() as u64, 2]);

    let one = ListDailyUsageRequest { page_size: 1, ..Default::default() };
    let first = client.list_daily_usage(one.clone()).await.unwrap();
    let page_token = first.next_page_token;
    let second =
        client.list_daily_usage(ListDailyUsageRequest { page_token, ..one }).await.unwrap();
    let lines = [first.usage, second.usage].concat();
    let mut names: Vec<_> =
        lines.iter().map(|line| (&line.circuit_name[..], line.jobs_succeeded)).collect();
    names.sort();
    assert_eq!(names[..2], [("sha1", 1), ("sha256", 1)]);
    let http = service.http().with("authorization", &format!("Bearer {}", key.as_str().unwrap()));
    let page = http.get("/v1/usage/daily").await.json(200);
    let verified = page["usage"].as_array().unwrap().iter().map(|line| counts(line)[4]);
    assert_eq!(verified.sum::<u64>(), 2);
    http.get("/v1/usage/daily?since=yesterday").await.problem(400, "INVALID_FIELD");
    let bad_token =
        ListDailyUsageRequest { page_token: "2030-01-01.\0".into(), ..Default::default() };
    refused(client.list_daily_usage(bad_token).await, StatusCode::InvalidArgument, "INVALID_FIELD");
}

async fn a_job_that_times_out_or_is_cancelled_is_billed_for_its_time(deployment: &Deployment) {
    let service = deployment.serve("--job-timeout 3").await;
    let client = service.client().await;
    let looping = endless(&client).await;
    let failed =
        client.wait(&client.submit(looping.clone()).await.unwrap().id, |_| ()).await.unwrap();
    assert!(failed.error.unwrap().code == "JOB_TIMEOUT" && failed.cpu_seconds > 0.05);

    let id = client.submit(looping).await.unwrap().id;
    until_running(&client, &id).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    client.cancel(&id).await.unwrap();
    let has_both = async || {
        let usage = deployment.operate("tenants usage default").await;
        (usage["cpu_seconds"].as_f64().unwrap() > failed.cpu_seconds + 1e-4).then_some(usage)
    };
    assert_eq!(counts(&eventually("the cancelled job's time", has_both).await), [0, 1, 1, 0, 0]);
}

async fn a_verdict_is_in_the_ledger_before_it_is_given(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    let file = client.prove(tiny("a")).await.unwrap().file;
    let request = VerifyRequest { min_security_bits: Some(0), ..of("a", Source::Proof(file)) };
    let garbage = VerifyRequest {
        source: Some(Source::Proof("x".into())),
        any_statement: true,
        ..Default::default()
    };
    client.verify_batch(vec![request.clone(), garbage]).await.unwrap();
    assert!(
        join_all((0..50).map(|_| client.verify(request.clone()))).await.iter().all(Result::is_ok)
    );
    service.kill().await;
    let usage = deployment.operate("tenants usage default").await;
    assert_eq!(
        (&usage["verifications"], &usage["circuits"][0]["circuit_name"]),
        (&52.into(), &OTHER_CIRCUITS.into())
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn verifying_goes_on_while_the_database_takes_no_writes_and_is_counted_later() {
    let deployment = Deployment::own_servers().await;
    let service = deployment.serve("").await;
    let client = service.client().await;
    let request = of("a", Source::Proof(client.prove(spec("a")).await.unwrap().file));
    deployment.postgres().set_read_only(true).await;
    service.logged("takes no writes").await;
    for _ in 0..3 {
        assert!(client.verify(request.clone()).await.unwrap().valid);
    }
    deployment.postgres().set_read_only(false).await;
    let verifications =
        async || deployment.operate("tenants usage default").await["verifications"].as_u64();
    let count =
        eventually("the entries", async || verifications().await.filter(|&count| count >= 3)).await;
    assert_eq!(count, 3);
}

async fn only_the_attempt_that_ends_a_job_counts(deployment: &Deployment) {
    let storage = open(deployment).await;
    let second = ComputeTime { cpu: Duration::from_secs(1), gpu: Duration::ZERO };
    submit(&storage, request()).await;
    let stale = claim(&storage, Duration::ZERO).await.unwrap();
    sweep(&storage, LENIENT).await;
    let held = claim(&storage, HANG).await.unwrap();
    assert!(!storage.claims.fail(stale.token, "CODE", "", second).await.unwrap());
    assert!(succeed(&storage, &held, "proof").await && !succeed(&storage, &held, "proof").await);
    assert!(!storage.ledger.enter_cancelled_work(&held, second).await.unwrap());

    submit(&storage, request()).await;
    let cancelled = claim(&storage, HANG).await.unwrap();
    for is_first in [true, false] {
        storage.jobs.cancel(TENANT.into(), cancelled.job.id).await.unwrap();
        assert_eq!(
            storage.ledger.enter_cancelled_work(&cancelled, second).await.unwrap(),
            is_first
        );
    }
    let expected = Amounts {
        jobs_succeeded: 1,
        jobs_cancelled: 1,
        compute: second,
        proof_bytes: 5,
        ..Amounts::default()
    };
    assert_eq!(total(&storage).await.1, expected);
}

async fn folding_changes_no_total_and_bounds_a_days_rows(deployment: &Deployment) {
    let storage = open(deployment).await;
    for round in 1..=2 {
        let named = |number: u32| Submission { circuit_name: format!("c{number}"), ..request() };
        let jobs: Vec<_> =
            (0..1010).map(|number| storage.jobs.seal(named(number), b"").unwrap()).collect();
        let ids = storage
            .jobs
            .submit(TENANT, &ROOMY, &jobs)
            .await
            .unwrap()
            .iter()
            .map(|job| job.id)
            .collect();
        storage
            .jobs
            .cancel_all(TENANT.into(), proofmill_jobs::Selection::of_ids(ids))
            .await
            .unwrap();
        assert!(!storage.ledger.fold(HANG).await.unwrap());
        let before = total(&storage).await.1;
        assert_eq!(before.jobs_cancelled, 1010 * round);
        let fold = async || while storage.ledger.fold(Duration::ZERO).await.unwrap() {};
        tokio::join!(fold(), fold());
        assert_eq!(total(&storage).await.1, before);
        assert_eq!(deployment.count("SELECT count(*) FROM ledger_entries").await, 0);
    }
    let largest_day = "SELECT count(*) FROM ledger GROUP BY day ORDER BY 1 DESC LIMIT 1";
    assert_eq!(deployment.count(largest_day).await, 1001);
}

async fn days_are_counted_from_since_to_until_and_names_stay_text(deployment: &Deployment) {
    deployment.operate("tenants create acme").await;
    // The days are 2030-01-31, 2030-02-01 and 2030-02-02.
    deployment.execute(
        "INSERT INTO ledger (tenant, day, circuit_name, jobs_succeeded, cpu_us) VALUES
         ('acme', 21945, 'a', 1, 1), ('acme', 21946, '=1+1,\"\u{1b}[2J', 10, 0), ('acme', 21947, 'a', 100, 0)".into(),
    ).await;
    for (days, jobs) in [
        ("", 111),
        ("--since 2030-02-01", 110),
        ("--until 2030-02-01", 11),
        ("--since 2030-02-01 --until 2030-02-01", 10),
        ("--since 2030-02-03", 0),
    ] {
        assert_eq!(
            deployment.operate(&format!("tenants usage acme {days}")).await["jobs_succeeded"],
            jobs
        );
    }
    let csv = deployment.run("tenants usage --until 2030-02-01 --csv").await.ok().out;
    assert_eq!(
        csv.lines().collect::<Vec<_>>(),
        [
            "tenant,day,circuit_name,jobs_succeeded,jobs_failed,jobs_cancelled,cpu_seconds,gpu_seconds,proof_bytes,verifications",
            "acme,2030-01-31,a,1,0,0,0.000001,0.000000,0,0",
            r#"acme,2030-02-01,"'=1+1,""\u{1b}[2J",10,0,0,0.000000,0.000000,0,0"#,
        ]
    );
    let table = deployment.run("tenants usage acme").await.ok().out;
    assert!(table.contains("111") && !table.contains('\u{1b}'), "{table}");
    deployment.run("tenants usage acme --since 2030-02-30").await.fails(2, "give a day such as");
    deployment
        .run("tenants usage acme --since 2030-02-02 --until 2030-02-01")
        .await
        .fails(2, "before --since");
}
