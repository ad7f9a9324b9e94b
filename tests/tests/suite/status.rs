//! `status`, `workers list`, `seal-keys` and the reason that a job waits, against a service that is broken in each way
//! that the runbook lists.

use proofmill_client::Client;
use proofmill_client::proto::{Device, JobSpec, Priority};
use proofmill_tests::{Daemon, Deployment, SEAL_KEY, eventually};
use serde_json::Value;

use crate::requests::{endless, spec, tiny, until_metric, until_running};

on_both_pairs![status_shows_storage_long_waits_and_failures];

const NEW_KEY: &str = "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff";

/// Waits until `status` reports exactly these problems, and checks its exit code.
async fn until_status(deployment: &Deployment, codes: &[&str]) -> Value {
    let look = async || {
        let ran = deployment.run("status --json").await;
        let status = ran.objects().remove(0);
        let problems = status["problems"].as_array().unwrap();
        assert_eq!(ran.code, if problems.is_empty() { 0 } else { 3 });
        assert_eq!(status["ok"], problems.is_empty());
        problems.iter().map(|problem| &problem["code"]).eq(codes).then_some(status)
    };
    eventually(&format!("{codes:?}"), look).await
}

async fn why(client: &Client, id: &str) -> String {
    client.explain_job(id).await.unwrap().wait_reason.unwrap().code
}

async fn status_shows_storage_long_waits_and_failures(deployment: &Deployment) {
    let service = deployment.serve("--workers 1 --max-stored-bytes 100MB --wasm-timeout 1h").await;
    let client = deployment.client_of(&service, "acme").await;
    client.prove(spec("a")).await.unwrap();
    let status = until_status(deployment, &[]).await;
    assert_eq!([&status["database"], &status["workers"][0]["name"]], ["up", service.name()]);
    assert!(
        status["max_stored_bytes"] == 100_000_000
            && status["used_bytes"].as_u64().unwrap() > 600_000
    );
    assert!(deployment.run("status").await.ok().out.ends_with("Nothing needs attention.\n"));

    deployment.operate("tenants set acme --max-stored-bytes 700kB").await;
    let status = until_status(deployment, &["STORAGE_FILLING"]).await;
    assert!(status["problems"][0]["message"].as_str().unwrap().starts_with("the tenant acme"));
    deployment.operate("tenants set acme --max-stored-bytes default").await;

    let another = eventually("the new limit", async || client.submit(spec("b")).await.ok()).await;
    client.wait(&another.id, |_| ()).await.unwrap();
    until_running(&client, &client.submit(endless(&client).await).await.unwrap().id).await;
    let [low, normal, high] = [Priority::Low, Priority::Normal, Priority::High]
        .map(|priority| JobSpec { priority: priority.into(), ..tiny("a") });
    let queued = client.submit_batch(vec![low, normal.clone(), normal, high]).await.unwrap();
    let places = async || {
        let explained = queued
            .iter()
            .map(async |job| client.explain_job(&job.id).await.unwrap().queue_position);
        (futures_util::future::join_all(explained).await == [4, 2, 3, 1]).then_some(())
    };
    eventually("the places", places).await;
    assert!(client.job(&queued[0].id).await.unwrap().wait_reason.is_none());
    let shown = deployment.run(&format!("jobs get {} --tenant acme", queued[0].id)).await.ok().out;
    assert!(shown.contains("it has place 4 in its tenant's queue (IN_QUEUE)"), "{shown}");

    let age = |hours: u32| match deployment.servers {
        Some(_) => format!("UPDATE jobs SET queued_at = queued_at - interval '{hours} hours'"),
        None => format!("UPDATE jobs SET queued_us = queued_us - {hours} * 3600000000"),
    };
    deployment.execute(age(1)).await;
    assert_eq!(until_status(deployment, &["LONG_WAIT"]).await["queues"][1]["queued_jobs"], 4);
    deployment.execute(age(24)).await;
    let failed = until_status(deployment, &["JOBS_FAILING"]).await["recent_failures"][0].take();
    assert!(failed["error_code"] == "QUEUE_TIMEOUT" && failed["jobs"] == 4, "{failed}");
    deployment
        .operate(&format!("jobs get {} --all-tenants", failed["newest_id"].as_str().unwrap()))
        .await;
    service.logged("QUEUE_TIMEOUT").await;
    assert_eq!(service.entries("a job failed")[0]["tenant"], "acme");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_queued_job_says_what_no_worker_has() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0 --oversize-timeout 1h").await;
    let client = api.client().await;
    let id = client.submit(spec("a")).await.unwrap().id;
    let for_gpu =
        client.submit(JobSpec { device: Device::Gpu.into(), ..spec("a") }).await.unwrap().id;
    assert_eq!(why(&client, &id).await, "NO_WORKER");
    until_status(&deployment, &["NO_WORKER"]).await;

    let _other_system = deployment.worker("--systems vole --device cpu").await;
    assert_eq!(why(&client, &id).await, "NO_WORKER_WITH_SYSTEM");
    let with_new_key = deployment.folder.with("PROOFMILL_SEAL_KEY", NEW_KEY);
    let _other_key = Daemon::start(&with_new_key, "worker --device cpu").await;
    assert_eq!(
        [why(&client, &id).await, why(&client, &for_gpu).await],
        ["NO_WORKER_WITH_SEAL_KEY", "NO_WORKER_WITH_DEVICE"]
    );
    let _small = deployment.worker("--memory-bytes 1000 --device cpu").await;
    until_status(&deployment, &["NO_WORKER_WITH_DEVICE", "NO_WORKER_WITH_MEMORY"]).await;
    let shown = api.http().get(&format!("/v1/jobs/{id}?explain=true")).await.json(200);
    assert_eq!(shown["wait_reason_code"], "NO_WORKER_WITH_MEMORY");
    assert_eq!(
        deployment.operate(&format!("jobs get {id}")).await["wait_reason"],
        shown["wait_reason"]
    );

    client.cancel(&for_gpu).await.unwrap();
    let _able = deployment.worker("--device cpu").await;
    until_status(&deployment, &[]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_worker_that_vanishes_with_a_job_is_named_and_one_that_stops_is_not() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0 --lease 2").await;
    let client = api.client().await;
    let flags = "--threads 3 --systems groth16,vole --device cpu --lease 2 --drain 0";
    let (orderly, id) =
        (deployment.worker(flags).await, client.submit(endless(&client).await).await.unwrap().id);
    until_running(&client, &id).await;
    let listed = deployment.operate("workers list").await;
    let facts = ["name", "state", "version", "device"].map(|field| &listed[field]);
    assert_eq!(facts, [orderly.name(), "alive", env!("CARGO_PKG_VERSION"), "cpu"]);
    assert!(listed["slots"] == 3 && listed["systems"].as_array().unwrap().len() == 2, "{listed}");
    assert!(listed["jobs"][0]["id"] == id[..] && listed["last_seen_time"].is_string(), "{listed}");
    assert!(orderly.name().starts_with(listed["host"].as_str().unwrap()));
    assert!(deployment.run("workers list").await.ok().out.contains("1 default/loops"));
    orderly.stop().await;

    let doomed = deployment.worker(flags).await;
    let name = doomed.name().to_owned();
    until_running(&client, &id).await;
    assert_eq!(api.metric("proofmill_workers_alive").await, 1.0);
    assert_eq!(api.metric("proofmill_workers_vanished").await, 0.0);
    doomed.kill().await;
    until_metric(&api, "proofmill_workers_vanished", 1.0).await;
    api.logged("a lease ran out").await;
    let entry = &api.entries("a lease ran out")[0];
    assert_eq!(
        [&entry["worker"], &entry["tenant"], &entry["circuit"]],
        [&name, "default", "loops"]
    );
    let status = until_status(&deployment, &["WORKER_VANISHED", "NO_WORKER"]).await;
    assert!(status["problems"][0]["message"].as_str().unwrap().starts_with(&name));
    assert_eq!(deployment.operate("workers list").await["state"], "vanished");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn status_names_a_server_that_is_away_and_watching_outlasts_it() {
    let deployment = Deployment::own_servers().await;
    let (postgres, redis) = (deployment.postgres(), deployment.redis());
    deployment.operate("migrate").await;
    until_status(&deployment, &["NO_API"]).await;
    let _service = deployment.serve("").await;
    assert_eq!(until_status(&deployment, &[]).await["redis"], "up");

    redis.crash().await;
    assert_eq!(until_status(&deployment, &["REDIS_AWAY"]).await["redis"], "down");
    let without_redis_url = deployment.folder.with("PROOFMILL_REDIS_URL", "");
    let is_reported =
        async || without_redis_url.run("status").await.out.contains("REDIS_AWAY").then_some(());
    eventually("a replica's own report", is_reported).await;
    redis.resume().await;

    let lock = postgres.execute("BEGIN; LOCK TABLE jobs").await;
    assert!(deployment.run("status").await.out.contains("DATABASE_AWAY"));
    drop(lock);
    postgres.set_read_only(true).await;
    assert!(deployment.run("status").await.out.contains("read-only"));
    postgres.set_read_only(false).await;

    postgres.crash().await;
    let watch = r#"proofmill status --watch --json | tee watched | grep -m 1 '"ok":true'"#;
    let (watched, ()) = tokio::join!(deployment.folder.bash(watch), async {
        let has_looked = async || {
            std::fs::read_to_string(deployment.folder.path("watched"))
                .ok()
                .filter(|it| !it.is_empty())
        };
        let first = eventually("the first look", has_looked).await;
        assert!(
            first.contains("DATABASE_AWAY") && !first.contains(&postgres.host().password),
            "{first}"
        );
        postgres.resume().await;
    });
    watched.ok();
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn an_old_seal_key_is_needed_until_its_last_job_ends() {
    let deployment = Deployment::servers().await;
    let rotated = deployment.folder.with("PROOFMILL_SEAL_KEY", &format!("{NEW_KEY},{SEAL_KEY}"));
    let old_key = async || {
        let ran = rotated.run("seal-keys --json").await.ok();
        assert!(!ran.out.contains(SEAL_KEY) && ran.objects()[0]["needed"] == true);
        let old = ran.objects().remove(1);
        (old["needed"] == true, old["unfinished_jobs"].as_u64().unwrap())
    };
    let old_api = deployment.serve("--workers 0").await;
    assert_eq!(old_key().await, (true, 0));
    let id = old_api.client().await.submit(tiny("a")).await.unwrap().id;
    old_api.stop().await;
    assert_eq!(old_key().await, (true, 1));
    let _worker = Daemon::start(&rotated, "worker").await;
    deployment.run(&format!("jobs wait {id}")).await.ok();
    assert_eq!(old_key().await, (false, 0));
}

#[tokio::test]
async fn a_folder_needs_attention_from_a_crash_until_a_clean_stop() {
    let deployment = Deployment::embedded().await;
    deployment.folder.run("status --data-dir .").await.fails(2, "is not a data folder");
    assert!(deployment.folder.read_all().is_empty());
    deployment.serve("").await.kill().await;
    deployment.execute("UPDATE processes SET seen_us = seen_us - 60000000".into()).await;
    deployment.operate("prove sha256 --text a").await;
    until_status(&deployment, &["NO_API", "NO_WORKER"]).await;
    deployment.serve("").await.stop().await;
    deployment.run("status").await.ok();
}
