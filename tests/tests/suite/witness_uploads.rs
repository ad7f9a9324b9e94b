//! Large witnesses, which are uploaded ahead of their jobs.

use std::io::Cursor;

use futures_util::future::join_all;
use proofmill_client::proto::{JobSpec, JobState};
use proofmill_client::{Client, StatusCode, UploadFile};
use proofmill_tests::{Daemon, Deployment, Http, SEAL_KEY, eventually, within};
use serde_json::json;

use crate::circom::{add_as, fixture, job};
use crate::objects::with_garage;
use crate::requests::refused;
use crate::secrecy::{MARK, at_rest, holds};
use crate::uploads::{LEFT_OVER, run_through_a_breaking_proxy};

on_both_pairs![
    an_upload_goes_on_at_another_replica_and_is_gone_when_its_job_ends,
    parts_of_two_files_never_become_a_witness,
    an_upload_serves_one_job_and_that_jobs_retries,
    an_upload_counts_against_its_tenant_and_expires_unless_a_job_has_it,
    a_damaged_upload_is_refused_or_fails_its_job,
];

/// How much of a witness one stored part holds: 16 chunks, each with room for a nonce and a tag.
const PART: usize = (16 << 20) - 16 * 40;
const SMALL: usize = 1 << 20;

/// A fixture's witness, made larger by a section that no prover reads. The values come last, so a proof needs the
/// file's first chunk and its last.
fn padded(circuit: &str, padding: usize) -> Vec<u8> {
    let mut file = fixture(circuit, "witness.wtns");
    file[8] += 1;
    let (header, values) = file.split_at(64);
    let filler = MARK.repeat(padding / MARK.len() + 1);
    let section = [&9_u32.to_le_bytes()[..], &(padding as u64).to_le_bytes()].concat();
    [header, &section, &filler.as_bytes()[..padding], values].concat()
}

fn in_memory(bytes: Vec<u8>) -> UploadFile {
    UploadFile::new(move || Ok(Cursor::new(bytes.clone())))
}

/// The smallest kind of upload: a witness of the circuit `multiplier`, in two chunks.
pub(crate) fn small_file() -> UploadFile {
    in_memory(padded("multiplier", SMALL))
}

fn job_of(token: &str) -> JobSpec {
    JobSpec { circuit: "product".into(), witness_upload: token.into(), ..Default::default() }
}

/// Starts a service that has the circuit `product`.
async fn serve(deployment: &Deployment, flags: &str) -> (Daemon, Client) {
    let service = deployment.serve(flags).await;
    let client = service.client().await;
    add_as(&client, "product", "multiplier").await;
    (service, client)
}

/// Begins the upload of this file, and returns its token.
async fn begin(service: &Daemon, file: &[u8]) -> String {
    let request = json!({"size_bytes": file.len(), "hash": blake3::hash(file).to_hex().as_str()});
    let upload = service.http().post("/v1/witness-upload", request).await.json(200);
    upload["token"].as_str().unwrap().into()
}

fn with_token(service: &Daemon, token: &str) -> Http {
    service.http().with("upload-token", token)
}

fn put(offset: usize) -> String {
    format!("PUT /v1/witness-upload?offset={offset}")
}

/// Waits until the database holds nothing of any upload. The circuit has one chunk.
async fn until_swept(deployment: &Deployment) {
    eventually("the sweeper", async || (deployment.count(LEFT_OVER).await == 1).then_some(()))
        .await;
}

async fn an_upload_goes_on_at_another_replica_and_is_gone_when_its_job_ends(
    deployment: &Deployment,
) {
    let (file, flags) = (padded("multiplier", PART + SMALL), "--blob-url file://blobs");
    let (first, _) = serve(deployment, flags).await;
    let token = begin(&first, &file).await;
    let cut_short = with_token(&first, &token).send(&put(0), file[..PART + 5].to_vec()).await;
    assert_eq!(cut_short.json(200), json!({"size_bytes": file.len(), "received_bytes": PART}));
    first.kill().await;

    // The seal key is rotated meanwhile.
    let folder = deployment.folder.with("PROOFMILL_SEAL_KEY", &SEAL_KEY.replace('0', "f"));
    let rotated = Deployment { folder, servers: None };
    let second = rotated.serve(flags).await;
    let (client, http) = (second.client().await, with_token(&second, &token));
    assert_eq!(http.get("/v1/witness-upload").await.json(200)["received_bytes"], PART);
    let early =
        refused(client.submit(job_of(&token)).await, StatusCode::InvalidArgument, "INVALID_FIELD");
    assert!(early.message.contains("unfinished"), "{early}");
    for offset in [5, 2 * PART, file.len()] {
        assert_eq!(
            http.send(&put(offset), "").await.problem(400, "INVALID_FIELD")["field"],
            "offset"
        );
    }
    let whole = http.send(&put(PART), file[PART..].to_vec()).await.json(200);
    assert_eq!(whole["received_bytes"], file.len());
    let files = || deployment.folder.path("blobs").read_dir().unwrap().count();
    assert_eq!(files(), 3, "the marker, and two parts");

    let request = json!({"circuit": "product", "witness_upload": token});
    let id = http.post("/v1/jobs", request).await.json(202)["id"].as_str().unwrap().to_owned();
    let job = within("the job", client.wait(&id, |_| ())).await.unwrap();
    assert_eq!(job.state(), JobState::Succeeded);
    assert_eq!(job.statement.unwrap().public_values, ["33"]);
    until_swept(deployment).await;
    eventually("only the marker", async || (files() == 1).then_some(())).await;
}

async fn parts_of_two_files_never_become_a_witness(deployment: &Deployment) {
    let (service, client) = serve(deployment, "").await;
    let file = padded("multiplier", PART);
    let mut other = file.clone();
    other[100] ^= 1;
    // The wrong first part is found by a call that resumes, and by one that sends the right part.
    for (offset, status, code) in [(PART, 400, "INVALID_FIELD"), (0, 409, "UPLOAD_LOST")] {
        let token = begin(&service, &file).await;
        let http = with_token(&service, &token);
        http.send(&put(0), other[..PART].to_vec()).await.json(200);
        http.send(&put(offset), file[offset..].to_vec()).await.problem(status, code);
        refused(client.submit(job_of(&token)).await, StatusCode::Aborted, "UPLOAD_LOST");
    }
    until_swept(deployment).await;
}

async fn an_upload_serves_one_job_and_that_jobs_retries(deployment: &Deployment) {
    let (_api, client) = serve(deployment, "--workers 0").await;
    let token = client.upload_witness(&small_file()).await.unwrap();
    let twice = client.submit_batch(vec![job_of(&token), job_of(&token.to_uppercase())]).await;
    let field = refused(twice, StatusCode::InvalidArgument, "INVALID_FIELD").field;
    assert_eq!(field.as_deref(), Some("jobs[1].witness_upload"));
    let keyed = |key: &str, spec| JobSpec { idempotency_key: key.into(), ..spec };
    let racing = join_all((0..4).map(|_| client.submit(keyed("key", job_of(&token))))).await;
    let id = racing[0].clone().unwrap().id;
    assert!(racing.into_iter().all(|job| job.unwrap().id == id));
    // Release 0.1.0 claims only the kinds that it knows.
    let marked = "SELECT count(*) FROM jobs WHERE kind LIKE 'groth16/circom uploaded%'";
    assert_eq!(deployment.count(marked).await, 1);
    client.delete_witness_upload(&token).await.unwrap();

    let _worker = deployment.serve("").await;
    assert!(within("the job", client.wait(&id, |_| ())).await.unwrap().proof_bytes > 0);
    until_swept(deployment).await;
    // The client uploads the last witness by itself, and deletes that upload again.
    let inline = |padding| job("product", padded("multiplier", padding));
    for retry in [job_of(&token), inline(0), inline(16 << 20)] {
        assert_eq!(client.submit(keyed("key", retry)).await.unwrap().id, id);
    }
    assert_eq!(deployment.count("SELECT count(*) FROM uploads").await, 0);
    for other in [keyed("other", job_of(&token)), keyed("key", job_of(&"0".repeat(64)))] {
        refused(client.submit(other).await, StatusCode::Aborted, "UPLOAD_LOST");
    }
}

async fn an_upload_counts_against_its_tenant_and_expires_unless_a_job_has_it(
    deployment: &Deployment,
) {
    let (_api, client) = serve(deployment, "--workers 0 --max-stored-bytes 3MB").await;
    let stored = async || client.usage().await.unwrap().stored_bytes;
    let (before, file) = (stored().await, small_file());
    let [taken, abandoned] =
        [client.upload_witness(&file).await.unwrap(), client.upload_witness(&file).await.unwrap()];
    let id = client.submit(job_of(&taken)).await.unwrap().id;
    let each = padded("multiplier", SMALL).len() as u64 + 2 * 40;
    assert_eq!(stored().await, before + 2 * each);
    refused(client.upload_witness(&file).await, StatusCode::ResourceExhausted, "STORAGE_FULL");

    deployment.execute("UPDATE uploads SET touched_us = touched_us - 3600000000".into()).await;
    let only_the_taken_is_left = async || deployment.count(LEFT_OVER).await == 1 + 1 + 2;
    eventually("the sweeper", async || only_the_taken_is_left().await.then_some(())).await;
    assert_eq!(stored().await, before + each);
    refused(client.submit(job_of(&abandoned)).await, StatusCode::Aborted, "UPLOAD_LOST");

    client.cancel(&id).await.unwrap();
    client.delete(&id).await.unwrap();
    assert_eq!(stored().await, before);
    until_swept(deployment).await;
}

#[tokio::test]
async fn the_embedded_service_stores_and_logs_neither_a_witness_nor_its_token() {
    assert_no_secret_is_kept(&Deployment::embedded().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn the_servers_store_and_log_neither_a_witness_nor_its_token() {
    assert_no_secret_is_kept(&Deployment::own_servers().await).await;
}

async fn assert_no_secret_is_kept(deployment: &Deployment) {
    let (service, client) = serve(deployment, "--workers 0 --log-level trace").await;
    let token = client.upload_witness(&small_file()).await.unwrap();
    let mut seen = at_rest(deployment).await;
    let id = client.submit(job_of(&token)).await.unwrap().id;
    // From here on, only the job's sealed witness has the upload's key.
    assert_eq!(deployment.count("SELECT count(*) FROM uploads WHERE length(salt) = 0").await, 1);
    let worker = deployment.serve("--log-level trace").await;
    assert!(within("the job", client.wait(&id, |_| ())).await.unwrap().proof_bytes > 0);
    assert_eq!(deployment.count("SELECT count(witness) FROM jobs").await, 0);
    seen.extend(format!("{:?}", client.submit(job_of(&token)).await.unwrap_err()).bytes());
    seen.extend(service.get("/metrics").await.1.bytes());
    seen.extend((service.stop().await + &worker.stop().await).bytes());
    seen.extend(at_rest(deployment).await);

    assert!(holds(&seen, id.as_bytes()));
    let hash = blake3::hash(&padded("multiplier", SMALL));
    for secret in [MARK.as_bytes(), &hex::decode(token).unwrap(), hash.as_bytes()] {
        assert!(!holds(&seen, secret));
    }
}

async fn a_damaged_upload_is_refused_or_fails_its_job(deployment: &Deployment) {
    let (_api, client) = serve(deployment, "--workers 0").await;
    let file = small_file();
    let [first, second] =
        [client.upload_witness(&file).await.unwrap(), client.upload_witness(&file).await.unwrap()];
    let id = client.submit(job_of(&first)).await.unwrap().id;
    deployment.execute("DELETE FROM circuit_chunks WHERE start > 0".into()).await;
    refused(client.submit(job_of(&second)).await, StatusCode::Aborted, "UPLOAD_LOST");
    let _worker = deployment.serve("").await;
    let error = within("the job", client.wait(&id, |_| ())).await.unwrap().error.unwrap();
    assert!(error.code == "INTERNAL" && error.message.contains("damaged"), "{error:?}");
}

#[tokio::test]
async fn a_bad_upload_or_a_bad_witness_is_refused_by_name() {
    let deployment = Deployment::embedded().await;
    let (service, client) = serve(&deployment, "--max-circuit-bytes 2MiB").await;
    let (file, hash) = (padded("multiplier", SMALL), "0".repeat(64));
    for (size, hash, cause) in [
        (SMALL as u64, &hash[..], "must exceed 1 MiB"),
        (u64::MAX, &hash, "the witness exceeds the limit of 2 MiB"),
        (2 << 20, "abc", "BLAKE3"),
    ] {
        let request = json!({"size_bytes": size, "hash": hash});
        let problem = service.http().post("/v1/witness-upload", request).await.json(400);
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
    service.http().get("/v1/witness-upload").await.problem(400, "MALFORMED_REQUEST");
    with_token(&service, "abc").get("/v1/witness-upload").await.problem(400, "INVALID_FIELD");
    let http = with_token(&service, &begin(&service, &file).await);
    for (body, cause) in [([&file[..], b"x"].concat(), "longer"), (vec![0; file.len()], "hash")] {
        let problem = http.send(&put(0), body).await.problem(400, "INVALID_FIELD");
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }

    let changed = |from_the_end: usize| {
        let mut file = file.clone();
        let at = file.len() - from_the_end;
        file[at] = 0xff;
        file
    };
    for (witness, cause) in [
        (vec![b'{'; 2 * SMALL], "not a .wtns file"),
        (file[..file.len() - 1].to_vec(), "truncated"),
        ([&file[..], b"x"].concat(), "bytes follow"),
        (padded("range", SMALL), "and the circuit has 4 wires"),
        (padded("multiplier-bls12-381", SMALL), "another field"),
        (changed(4 * 32), "constant 1"),
        (changed(2 * 32 + 1), "value 1 of the witness is not below"),
    ] {
        let token = client.upload_witness(&in_memory(witness)).await.unwrap();
        let error = refused(
            client.submit(job_of(&token)).await,
            StatusCode::InvalidArgument,
            "INVALID_FIELD",
        );
        assert!(error.message.contains(cause), "{error}");
    }
    // Only the worker reads the last value.
    let token = client.upload_witness(&in_memory(changed(1))).await.unwrap();
    for (spec, cause) in [
        (JobSpec { circuit: "sha256".into(), ..job_of(&token) }, "only a circom circuit"),
        (JobSpec { witness: b"{}".into(), ..job_of(&token) }, "only one of"),
        (JobSpec { public_values: vec!["34".into()], ..job_of(&token) }, "the public values"),
        (job_of("abc"), "64 hex digits"),
        (job_of(&token), "failed: value 3 of the witness is not below"),
    ] {
        let error = within(cause, client.prove(spec)).await.unwrap_err();
        assert!(
            error.status == StatusCode::InvalidArgument && error.message.contains(cause),
            "{error}"
        );
    }
}

#[tokio::test]
async fn both_commands_resume_when_their_connection_breaks() {
    let deployment = Deployment::embedded().await;
    let (service, _) = serve(&deployment, "--max-request-bytes 2MiB").await;
    deployment.folder.write("large.wtns", padded("multiplier", 26 << 20));
    deployment.folder.write("circuit.zkey", fixture("multiplier", "circuit.zkey"));
    for line in ["prove product --input large.wtns", "groth16 prove circuit.zkey large.wtns"] {
        let proved = run_through_a_breaking_proxy(&deployment, &service, line).await;
        assert_eq!(proved["public"], json!(["33"]), "{proved}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn the_api_holds_no_copy_of_a_witness_and_the_worker_one() {
    const BYTES: u64 = 256 << 20;
    let deployment = Deployment::servers().await;
    let (api, client) = serve(&deployment, "--workers 0").await;
    let worker = deployment.worker("--threads 1 --device cpu").await;
    let prove = |padding| client.prove(job("product", padded("multiplier", padding)));
    // This sets the peaks that any upload reaches.
    within("a proof", prove(PART + SMALL)).await.unwrap();
    let before = [&api, &worker].map(Daemon::peak_memory_bytes);
    within("a proof", prove(BYTES as usize)).await.unwrap();
    let after = [&api, &worker].map(Daemon::peak_memory_bytes);
    println!("the peaks of the API and the worker rose from {before:?} to {after:?} bytes");
    assert!(after[0] - before[0] < BYTES / 2 && after[1] - before[1] < BYTES * 3 / 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and Garage: run tests/run"]
async fn an_outage_of_garage_delays_the_job_of_an_upload() {
    let (deployment, mut garage) = with_garage().await;
    let (_api, client) = serve(&deployment, "--workers 0").await;
    let token = client.upload_witness(&small_file()).await.unwrap();
    let id = client.submit(job_of(&token)).await.unwrap().id;
    let later = client.upload_witness(&small_file()).await.unwrap();
    garage.crash().await;
    refused(client.submit(job_of(&later)).await, StatusCode::Unavailable, "DATABASE_UNAVAILABLE");
    client.delete_witness_upload(&later).await.unwrap();
    let worker = deployment.worker("--threads 1 --device cpu").await;
    worker.logged("handed a job back").await;

    garage.resume().await;
    let job = within("the job", client.wait(&id, |_| ())).await.unwrap();
    assert_eq!((job.state(), job.attempts), (JobState::Succeeded, 1));
    eventually("only the marker", async || (garage.files().await == 1).then_some(())).await;
}
