//! Large files in an object store.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::TryStreamExt;
use proofmill_client::proto::{JobSpec, JobState};
use proofmill_client::{Client, Result, StatusCode};
use proofmill_tests::{Daemon, Deployment, Folder, Garage, eventually, within};
use sqlx::Executor;

use crate::circom::{add, job};
use crate::requests::{proved, refused, spec, tiny, until_metric};
use crate::uploads::large_file;

on_both_pairs![
    large_files_go_to_a_folder_and_leave_it_with_their_owners,
    what_the_database_has_stays_readable_and_a_wrong_store_is_refused,
    a_damaged_object_is_found_and_a_circuit_is_repaired,
];

const IN_A_FOLDER: &str = "--blob-url file://blobs --device cpu";
const OBJECTS: &str = "SELECT count(*) FROM objects";
const UP: &str = "proofmill_object_store_up";

/// A job whose proof has about 2 MB.
fn with_large_proof() -> JobSpec {
    spec([7; 150])
}

/// A job whose witness is just over 1 MiB. Its proof is larger still.
fn with_large_witness() -> JobSpec {
    tiny(vec![7; (1 << 20) + 1])
}

fn gate() -> JobSpec {
    job("large", r#"{"inputs": ["1", "1"]}"#)
}

async fn add_large(client: &Client) -> Result<()> {
    add(client, "large", large_file().0.chunks(1 << 20).map(Vec::from).collect()).await.map(drop)
}

async fn download_large(client: &Client) -> Result<Vec<u8>> {
    Ok(client.download_circuit("large").await?.try_collect::<Vec<_>>().await?.concat())
}

/// The parts in the folder, the oldest first.
fn parts(folder: &Folder) -> Vec<PathBuf> {
    let files = fs::read_dir(folder.path("blobs")).unwrap().map(|entry| entry.unwrap().path());
    let mut parts: Vec<_> = files.filter(|path| path.extension().unwrap() != "marker").collect();
    parts.sort();
    parts
}

async fn until_count(deployment: &Deployment, sql: &'static str, count: i64) {
    eventually(sql, async || (deployment.count(sql).await == count).then_some(())).await;
}

async fn large_files_go_to_a_folder_and_leave_it_with_their_owners(deployment: &Deployment) {
    let api = deployment.serve(&format!("{IN_A_FOLDER} --workers 0")).await;
    let client = api.client().await;
    add_large(&client).await.unwrap();
    assert!(download_large(&client).await.unwrap() == large_file().0);
    let specs =
        [with_large_witness(), with_large_proof(), tiny("small"), gate(), with_large_witness()];
    let jobs = client.submit_batch(specs.to_vec()).await.unwrap();
    let in_database = "SELECT CAST((SELECT sum(length(witness)) FROM jobs) + (SELECT sum(length(data)) FROM circuit_chunks) AS bigint)";
    assert!(deployment.count(in_database).await < 1000);
    assert_eq!(parts(&deployment.folder).len(), 4);
    let in_clear =
        |part: &PathBuf| fs::read(part).unwrap().windows(16).any(|bytes| bytes == [7; 16]);
    assert!(!parts(&deployment.folder)[2..].iter().any(in_clear));
    let for_proofs =
        deployment.count("SELECT CAST(sum(max_proof_bytes) AS bigint) FROM jobs").await as u64;
    assert!(client.usage().await.unwrap().reserved_bytes > for_proofs + (2 << 20));
    client.cancel(&jobs[4].id).await.unwrap();
    api.stop().await;

    let service = deployment.serve(IN_A_FOLDER).await;
    let client = service.client().await;
    for (job, spec) in jobs.iter().zip(&specs).take(3) {
        proved(&client, &job.id, spec).await;
    }
    assert_eq!(client.wait(&jobs[3].id, |_| ()).await.unwrap().state(), JobState::Succeeded);
    assert_eq!(deployment.count("SELECT count(DISTINCT job_id) FROM proof_chunks").await, 2);
    until_count(deployment, OBJECTS, 3).await;
    for job in &jobs {
        client.delete(&job.id).await.unwrap();
    }
    // This is what a crash in the middle of a write leaves.
    fs::write(format!("{}#1", parts(&deployment.folder)[0].display()), "half").unwrap();
    client.delete_circuit("large").await.unwrap();
    until_count(deployment, OBJECTS, 0).await;
    assert_eq!(parts(&deployment.folder).len(), 0);
}

async fn what_the_database_has_stays_readable_and_a_wrong_store_is_refused(
    deployment: &Deployment,
) {
    let before = deployment.serve("").await;
    let old = before.client().await.prove(with_large_proof()).await.unwrap().job.id;
    add_large(&before.client().await).await.unwrap();
    before.stop().await;
    // A store that holds nothing yet may be changed.
    deployment.serve("--blob-url file://first").await.stop().await;

    let service = deployment.serve(IN_A_FOLDER).await;
    let serve = "serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0";
    deployment
        .folder
        .run(&format!("{serve} --blob-url file://typo"))
        .await
        .fails(2, "check --blob-url");
    let client = service.client().await;
    proved(&client, &old, &with_large_proof()).await;
    client.prove(gate()).await.unwrap();
    let new = client.prove(with_large_proof()).await.unwrap().job.id;
    assert_eq!(parts(&deployment.folder).len(), 1);

    for (flags, cause) in [
        ("", "give its --blob-url"),
        ("--blob-url file://first", "is not the object store that this database uses"),
        ("--blob-url blobs", "give s3://BUCKET/PREFIX or file://DIR"),
        ("--blob-url s3://id:hunter2@bucket", "no user, password"),
        ("--blob-url s3://bucket", "set AWS_ACCESS_KEY_ID"),
    ] {
        let ran = deployment.folder.run(&format!("{serve} {flags}")).await.fails(2, cause);
        assert!(!ran.err.contains("hunter2"));
    }
    let fetch = deployment.on_database(&format!("jobs proof {new} -o p --all-tenants"));
    assert!(deployment.folder.run(&fetch).await.err.contains("PROOFMILL_BLOB_URL"));
    deployment.folder.with("PROOFMILL_BLOB_URL", "file://blobs").run(&fetch).await.ok();

    // An unmounted folder is an outage, and not damage.
    fs::rename(deployment.folder.path("blobs"), deployment.folder.path("elsewhere")).unwrap();
    fs::create_dir(deployment.folder.path("blobs")).unwrap();
    let download = async { client.download(&new).await?.try_collect::<Vec<_>>().await };
    refused(download.await, StatusCode::Unavailable, "DATABASE_UNAVAILABLE");
    let waiting = client.submit(with_large_proof()).await.unwrap().id;
    service.logged("handed a job back").await;
    assert_eq!(parts(&deployment.folder).len(), 0);
    fs::rename(deployment.folder.path("elsewhere"), deployment.folder.path("blobs")).unwrap();
    assert_eq!(proved(&client, &waiting, &with_large_proof()).await.attempts, 1);
}

async fn a_damaged_object_is_found_and_a_circuit_is_repaired(deployment: &Deployment) {
    let service = deployment.serve(IN_A_FOLDER).await;
    let client = service.client().await;
    add_large(&client).await.unwrap();
    let id = client.prove(with_large_proof()).await.unwrap().job.id;
    let [_, of_circuit, of_proof] = &parts(&deployment.folder)[..] else { panic!() };
    let proof = fs::read(of_proof).unwrap();
    let flipped = |mut bytes: Vec<u8>| {
        bytes[100] ^= 1;
        Some(bytes)
    };
    let damages: [&dyn Fn(Vec<u8>) -> Option<Vec<u8>>; 4] =
        [&flipped, &|bytes| Some(bytes[..100].into()), &|_| Some(Vec::new()), &|_| None];
    for damage in damages {
        fs::write(of_proof, &proof).unwrap();
        for path in [of_circuit, of_proof] {
            match damage(fs::read(path).unwrap()) {
                Some(bytes) => fs::write(path, bytes).unwrap(),
                None => fs::remove_file(path).unwrap(),
            }
        }
        let download = async { client.download(&id).await?.try_collect::<Vec<_>>().await };
        refused(download.await, StatusCode::DataLoss, "CHECKSUM_MISMATCH");
        refused(download_large(&client).await, StatusCode::DataLoss, "CHECKSUM_MISMATCH");
        add_large(&client).await.unwrap();
    }
    assert!(download_large(&client).await.unwrap() == large_file().0);
}

pub(crate) async fn with_garage() -> (Deployment, Garage) {
    let (mut deployment, garage) = tokio::join!(Deployment::servers(), Garage::start());
    deployment.folder.environment.extend(garage.environment());
    (deployment, garage)
}

async fn worker(deployment: &Deployment) -> Daemon {
    deployment.worker("--threads 1 --device cpu --lease 2").await
}

#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and Garage: run tests/run"]
async fn an_outage_of_garage_delays_the_jobs_that_need_it_and_loses_none() {
    let (deployment, mut garage) = with_garage().await;
    let with_a_wrong_key = deployment.folder.with("AWS_SECRET_ACCESS_KEY", "wrong");
    let refusal =
        with_a_wrong_key.run("serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0").await;
    refusal.fails(3, "cannot use the object store");
    let api = deployment.serve("--workers 0 --lease 2").await;
    let client = api.client().await;
    add_large(&client).await.unwrap();
    let specs = [with_large_witness(), with_large_proof(), gate()];
    let jobs = client.submit_batch(specs.to_vec()).await.unwrap();

    garage.crash().await;
    let worker = worker(&deployment).await;
    for message in ["the object store is away", "cannot read a circuit", "handed a job back"] {
        worker.logged(message).await;
    }
    // These proofs together would take all the room that a worker has for storing.
    let more = client.submit_batch(vec![with_large_proof(); 12]).await.unwrap();
    within("a small job", client.prove(tiny("a"))).await.unwrap();
    let error = refused(
        client.submit(with_large_witness()).await,
        StatusCode::Unavailable,
        "DATABASE_UNAVAILABLE",
    );
    assert!(
        error.message.contains("object store") && !error.message.contains("127.0.0.1"),
        "{error}"
    );
    until_metric(&worker, UP, 0.0).await;
    until_metric(&api, UP, 0.0).await;
    let alerts = include_str!("../../../deploy/helm/proofmill/files/alerts.yml");
    assert!(alerts.contains(&format!("({UP}) == 0")));
    eventually("status", async || {
        deployment.run("status").await.out.contains("OBJECT_STORE_AWAY").then_some(())
    })
    .await;

    garage.resume().await;
    until_metric(&api, UP, 1.0).await;
    for (job, spec) in jobs.iter().zip(&specs).take(2) {
        assert_eq!(proved(&client, &job.id, spec).await.attempts, 1);
    }
    assert_eq!(
        within("the gate", client.wait(&jobs[2].id, |_| ())).await.unwrap().state(),
        JobState::Succeeded
    );
    assert_eq!(proved(&client, &more[11].id, &with_large_proof()).await.attempts, 1);
    until_metric(&worker, UP, 1.0).await;
    assert!(![api.log(), worker.log()].concat().contains(&garage.secret));
}

/// Each process is killed once its object is in the bucket, while a lock holds up the commit that would keep it.
#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and Garage: run tests/run"]
async fn what_a_crash_leaves_in_garage_is_swept() {
    let (deployment, garage) = with_garage().await;
    let until_files = async |count| {
        eventually("the bucket", async || (garage.files().await == count).then_some(())).await
    };
    let api = deployment.serve("--workers 0 --lease 2").await;
    let client = api.client().await;
    let id = client.submit(with_large_proof()).await.unwrap().id;
    let hold_every_keep = "
        CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
        CREATE TRIGGER hold BEFORE UPDATE ON objects FOR EACH ROW WHEN (NEW.state = 'kept') EXECUTE FUNCTION hold();
        SELECT pg_advisory_lock(1)";
    let mut lock = deployment.postgres().execute(hold_every_keep).await;
    let doomed = worker(&deployment).await;
    let (witness, circuit, ()) = tokio::join!(
        client.submit(with_large_witness()),
        add_large(&client),
        async {
            let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
            until_count(&deployment, waiting, 3).await;
            tokio::join!(doomed.kill(), api.kill());
        }
    );
    assert!(witness.is_err() && circuit.is_err());
    lock.execute("SELECT pg_advisory_unlock(1)").await.unwrap();
    // The marker, the proof, the witness and the circuit's two parts.
    until_files(5).await;

    let service = deployment.serve("--lease 2").await;
    let client = service.client().await;
    assert_eq!(proved(&client, &id, &with_large_proof()).await.attempts, 2);
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(deployment.count("SELECT count(*) FROM objects WHERE state = 'uploading'").await, 3);
    deployment.execute("UPDATE objects SET due_us = due_us - 3600000000".into()).await;
    until_count(&deployment, OBJECTS, 1).await;
    until_files(2).await;
    proved(&client, &id, &with_large_proof()).await;
}
