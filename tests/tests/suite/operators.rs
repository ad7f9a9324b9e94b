//! What an operator does with tenants, keys and other tenants' jobs, and what the log tells of refusals.

use std::time::Duration;

use proofmill_client::proto::{JobSpec, JobState};
use proofmill_client::{Client, StatusCode};
use proofmill_tests::{Daemon, Deployment, eventually, within};
use serde_json::Value;

use crate::circom::{add, fixture, job};
use crate::requests::{endless, refused, spec, tiny, until_running};

on_both_pairs![
    only_creating_makes_a_tenant,
    removing_a_tenant_asks_first_and_keeps_only_its_ledger,
    a_key_has_a_label_an_expiry_and_a_last_use,
    an_operator_reaches_every_tenants_jobs,
    refusals_are_logged_with_their_tenant_and_add_up,
];

fn names(objects: Vec<Value>) -> Vec<String> {
    objects.iter().map(|object| object["tenant"].as_str().unwrap().into()).collect()
}

async fn listed(deployment: &Deployment, line: &str) -> Vec<Value> {
    deployment.run(&format!("{line} --json")).await.ok().objects()
}

async fn connect(service: &Daemon, key: &Value) -> Client {
    service.client().await.with_api_key(key["key"].as_str().unwrap()).unwrap()
}

async fn only_creating_makes_a_tenant(deployment: &Deployment) {
    assert_eq!(
        deployment.operate("tenants create acme --max-queued-jobs 7").await["max_queued_jobs"],
        7
    );
    deployment.operate("keys create --tenant zeta").await;
    deployment.operate("tenants set default --max-request-rate 9").await;
    deployment.run("tenants set acne --max-queued-jobs 1").await.fails(2, "there is no tenant");
    deployment.run("tenants remove acne --yes").await.fails(2, "there is no tenant");
    deployment.run("tenants create acme").await.fails(2, "already exists");
    deployment.run("tenants create '=a b'").await.fails(2, "a tenant's name");
    let tenants = listed(deployment, "tenants list").await;
    assert_eq!([&tenants[0]["live_keys"], &tenants[2]["live_keys"]], [0, 1]);
    assert_eq!(names(tenants), ["acme", "default", "zeta"]);
}

async fn removing_a_tenant_asks_first_and_keeps_only_its_ledger(deployment: &Deployment) {
    let service = deployment.serve("--auth auto").await;
    service.client().await.prove(tiny("of the default tenant")).await.unwrap();
    let client = deployment.client_of(&service, "acme --label private").await;
    client.prove(tiny("a")).await.unwrap();
    until_running(&client, &client.submit(endless(&client).await).await.unwrap().id).await;

    let remove = deployment.on_database("tenants remove acme");
    for answer in ["", "n\n"] {
        let ran = deployment.folder.pipe(answer.as_bytes(), &remove).await;
        assert!(
            ran.code == 2 && ran.err.contains("[y/N]") && ran.err.contains("nothing was removed"),
            "{ran:?}"
        );
    }
    assert_eq!(client.usage().await.unwrap().running_jobs, 1);
    let ran = deployment.folder.pipe(b"yes\r\n", &remove).await;
    assert!(ran.code == 0 && ran.out.contains("Jobs erased: 2. Circuits erased: 1."), "{ran:?}");

    for (sql, rows) in [
        ("SELECT count(*) FROM jobs", 1),
        ("SELECT count(DISTINCT job_id) FROM proof_chunks", 1),
        ("SELECT count(*) FROM circuit_names", 0),
        ("SELECT count(*) FROM circuit_chunks", 0),
        ("SELECT count(label) FROM key_details", 0),
        ("SELECT CAST(sum(bytes) AS bigint) FROM stored_bytes WHERE tenant = 'acme'", 0),
    ] {
        assert_eq!(deployment.count(sql).await, rows, "{sql}");
    }
    assert_eq!(names(listed(deployment, "tenants list").await), ["default"]);
    assert_eq!(names(listed(deployment, "tenants usage").await), ["acme", "default"]);
    assert_eq!(listed(deployment, "keys list").await.len(), 0);
    let usage = deployment.operate("tenants usage acme").await;
    assert_eq!([&usage["jobs_succeeded"], &usage["jobs_cancelled"]], [1, 1]);
    deployment.run("tenants set acme --max-queued-jobs 1").await.fails(2, "there is no tenant");

    // The last key is gone, and a new replica still asks for one.
    let service = deployment.serve("--auth auto").await;
    refused(service.client().await.usage().await, StatusCode::Unauthenticated, "BAD_API_KEY");
    let successor = deployment.client_of(&service, "acme").await;
    assert_eq!(successor.usage().await.unwrap().stored_bytes, 0);
    refused(client.usage().await, StatusCode::Unauthenticated, "BAD_API_KEY");
}

async fn a_key_has_a_label_an_expiry_and_a_last_use(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let key = deployment
        .operate("keys create --tenant acme --label 'ci\u{1b}[2J' --expires 2999-01-31")
        .await;
    assert_eq!([&key["label"], &key["expire_time"]], ["ci\u{1b}[2J", "2999-02-01T00:00:00Z"]);
    assert!(deployment.operate("keys list").await["last_use_time"].is_null());
    let client = connect(&service, &key).await;
    let mut feed = client.ended_jobs(Default::default()).await.unwrap();
    eventually("the last use", async || {
        deployment.operate("keys list").await["last_use_time"].as_str().map(drop)
    })
    .await;
    let table = deployment.run("keys list").await.ok().out;
    assert!(table.contains("ci\\u{1b}[2J") && !table.contains('\u{1b}'), "{table}");

    let id = key["id"].as_str().unwrap();
    deployment.operate(&format!("keys set {id} --expires 2s")).await;
    let error = refused(
        within("the expiry", feed.next()).await,
        StatusCode::Unauthenticated,
        "BAD_API_KEY",
    );
    assert!(error.message.contains("expired"), "{error}");
    refused(client.usage().await, StatusCode::Unauthenticated, "BAD_API_KEY");
    assert_eq!(deployment.operate("keys list").await["expired"], true);
    let renewed = deployment.operate(&format!("keys set {id} --expires never")).await;
    assert!(renewed["expire_time"].is_null() && renewed["label"] == key["label"]);
    client.usage().await.unwrap();
    deployment.run("keys create --tenant acme --expires 2020-01-01").await.fails(2, "has passed");
    deployment
        .run(&format!("keys create --tenant new --label {}", "x".repeat(257)))
        .await
        .fails(2, "256 bytes");
    assert_eq!(names(listed(deployment, "tenants list").await), ["acme", "default"]);
}

async fn an_operator_reaches_every_tenants_jobs(deployment: &Deployment) {
    let service = deployment.serve("--workers 1 --wasm-timeout 1h").await;
    let (acme, zeta) = (
        deployment.client_of(&service, "acme").await,
        deployment.client_of(&service, "zeta").await,
    );
    let files = vec![fixture("multiplier", "circuit.zkey"), fixture("multiplier", "circuit.wasm")];
    add(&acme, "product", files).await.unwrap();
    let proved = acme.prove(job("product", fixture("multiplier", "input.json"))).await.unwrap().job;
    assert_eq!([&proved.tenant, &proved.worker], ["", ""]);
    let wrong = JobSpec {
        public_values: vec!["1".into()],
        ..job("product", fixture("multiplier", "input.json"))
    };
    let failed = acme.wait(&acme.submit(wrong).await.unwrap().id, |_| ()).await.unwrap().id;
    let running = zeta.submit(endless(&zeta).await).await.unwrap().id;
    until_running(&zeta, &running).await;
    // A suspended tenant does not stop its operator.
    deployment.operate("tenants set acme --max-request-rate 0").await;

    let entry = &service.entries("a job failed")[0];
    let facts = ["job", "tenant", "circuit", "worker"].map(|field| &entry[field]);
    assert_eq!(facts, [&failed, "acme", "product", service.name()]);
    let all = if deployment.servers.is_some() { "jobs" } else { "jobs --all-tenants" };
    let shown = deployment.operate(&format!("{all} get {failed}")).await;
    let facts = ["tenant", "circuit_name", "worker", "error_code"].map(|field| &shown[field]);
    assert_eq!(facts, ["acme", "product", service.name(), "FALSE_WITNESS"]);
    assert_eq!(names(listed(deployment, &format!("{all} list")).await), ["zeta", "acme", "acme"]);
    assert_eq!(names(listed(deployment, &format!("{all} list --state running")).await), ["zeta"]);
    assert_eq!(names(listed(deployment, "jobs list --tenant acme").await), ["acme", "acme"]);
    deployment.run(&format!("jobs get {running} --tenant acme")).await.fails(2, "there is no job");
    deployment.run("jobs list --tenant acne").await.fails(2, "there is no tenant");
    let written = deployment.operate(&format!("{all} proof {} -o p", proved.id)).await;
    deployment
        .folder
        .run(&written["verify_command"].as_str().unwrap()["proofmill ".len()..])
        .await
        .ok();

    let waiting = async { deployment.run(&format!("{all} wait {} {running}", proved.id)).await };
    let cancelling = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        deployment.operate(&format!("{all} cancel {running}")).await
    };
    let (waited, _) = tokio::join!(waiting, cancelling);
    assert!(waited.code == 3 && waited.out.lines().count() == 2, "{waited:?}");
    assert_eq!(
        within("the slot", zeta.prove(tiny("a"))).await.unwrap().job.state(),
        JobState::Succeeded
    );

    if deployment.servers.is_some() {
        deployment.run("jobs delete --all").await.fails(2, "--all-tenants");
        let as_a_tenant = deployment.folder.with("PROOFMILL_SERVER", &service.url());
        as_a_tenant.run("jobs delete --all --tenant zeta").await.fails(2, "not on a server");
        deployment
            .folder
            .with("PROOFMILL_API_KEY", "pm_")
            .run("jobs list")
            .await
            .fails(2, "needs --server");
        as_a_tenant.run("jobs list").await.fails(3, "needs an API key");
        as_a_tenant
            .run(&format!("jobs list --database-url {}", deployment.postgres().url))
            .await
            .ok();
    }
    assert_eq!(
        deployment.operate("jobs delete --state failed --tenant zeta").await["deleted_jobs"],
        0
    );
    assert_eq!(deployment.operate("jobs delete --all --all-tenants").await["deleted_jobs"], 4);
}

async fn refusals_are_logged_with_their_tenant_and_add_up(deployment: &Deployment) {
    const SECRET: &str = "hunter2";
    let mut service = deployment.serve("--workers 0 --max-queued-jobs 1").await;
    let key = deployment.operate("keys create --tenant acme").await;
    let client = connect(&service, &key).await;
    client.submit(spec("a")).await.unwrap();
    for _ in 0..200 {
        refused(client.submit(spec(SECRET)).await, StatusCode::ResourceExhausted, "QUEUE_FULL");
    }
    client.job(SECRET).await.unwrap_err();
    deployment.operate(&format!("keys revoke {}", key["id"].as_str().unwrap())).await;
    eventually("the revocation", async || client.usage().await.err()).await;
    service.http().get("/v1/usage").await.problem(401, "BAD_API_KEY");
    service.signal(rustix::process::Signal::TERM);
    service.ended().await;

    let entries = service.entries("refused calls");
    let with_code = |code| entries.iter().filter(move |entry| entry["code"] == code);
    let full: Vec<_> = with_code("QUEUE_FULL").collect();
    assert!(full.len() < 20 && full.iter().all(|entry| entry["tenant"] == "acme"), "{full:?}");
    assert_eq!(full.iter().map(|entry| entry["calls"].as_u64().unwrap()).sum::<u64>(), 200);
    assert_eq!(with_code("INVALID_FIELD").count(), 1);
    let [revoked, keyless] = with_code("BAD_API_KEY").collect::<Vec<_>>()[..] else {
        panic!("{entries:?}")
    };
    assert_eq!([&revoked["tenant"], &revoked["key"]], [&key["tenant"], &key["id"]]);
    assert_eq!(revoked["cause"], "the API key has been revoked");
    assert!(keyless["tenant"].is_null() && keyless["method"] == "GetUsage");
    assert!(
        !service.log().contains(SECRET) && !service.log().contains(key["key"].as_str().unwrap())
    );
}
