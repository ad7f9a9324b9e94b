//! API keys, and what keeps tenants apart.

use futures_util::{StreamExt, TryStreamExt, stream};
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{
    JobSelection, JobSpec, JobState, ProofFormat, Reason, RegisterCircuitRequest, VerifyRequest,
};
use proofmill_client::{Client, Result, StatusCode};
use proofmill_tests::{Deployment, eventually, within};
use prost::Message;

use crate::circom::{add, add_as, fixture, job, request};
use crate::registry::{AND, XOR};
use crate::requests::{assert_healthy, endless, proved, refused, spec, tiny, until_running};
use crate::witness_uploads::small_file;

on_both_pairs![
    every_method_needs_a_key_and_shows_a_tenant_only_its_own,
    a_key_is_stored_hashed_and_stops_working_when_revoked,
    names_and_idempotency_keys_are_each_tenants_own,
    the_first_key_closes_the_service_to_callers_without_one,
    each_tenant_has_its_limits_and_sees_its_usage,
    a_single_job_starts_next_behind_another_tenants_ten_thousand,
    a_job_on_its_last_attempt_does_not_cost_its_tenant_its_turns,
];

/// The things that one tenant owns, which other tenants must not reach.
struct Things {
    owner: Client,
    /// The circuit's name, id or verifier hash.
    circuit: String,
    circuit_id: String,
    proved: String,
    queued: String,
    /// The token of an uploaded witness.
    witness: String,
}

/// Returns whether a call reached the owner's things. A call that names one of those things counts
/// as refused only if it fails with `NOT_FOUND`.
async fn reaches(method: &str, client: &Client, things: &Things) -> Result<bool> {
    fn found<T>(outcome: Result<T>) -> Result<bool> {
        outcome
            .map(|_| true)
            .or_else(|why| if why.status == StatusCode::NotFound { Ok(false) } else { Err(why) })
    }
    fn is_there<T>(outcome: Result<T>) -> Result<bool> {
        let is_lost = |why: &proofmill_client::Error| why.code.as_deref() == Some("UPLOAD_LOST");
        outcome.map(|_| true).or_else(|why| if is_lost(&why) { Ok(false) } else { Err(why) })
    }
    fn both(items: Vec<Result<proofmill_client::proto::VerifyResponse, Reason>>) -> bool {
        let codes: Vec<_> =
            items.into_iter().map(|item| item.err().unwrap_or_default().code).collect();
        assert!(codes == ["", ""] || codes == ["JOB_NOT_FOUND", "CIRCUIT_NOT_FOUND"], "{codes:?}");
        codes[0].is_empty()
    }
    let Things { owner, circuit, circuit_id, proved, queued, witness } = things;
    let by_id = |id: &String| JobSelection { ids: vec![id.clone()], filter: None };
    let spec = job(circuit, fixture("multiplier", "input.json"));
    let by_job = VerifyRequest {
        source: Some(Source::JobId(proved.clone())),
        any_statement: true,
        ..Default::default()
    };
    let items = vec![by_job, request(circuit, &["33"], Source::Proof("no proof".into()))];
    match method {
        "Prove" => found(client.start(spec).await),
        "SubmitJob" => found(client.submit(spec).await),
        "BatchSubmitJobs" => found(client.submit_batch(vec![spec]).await),
        "GetJob" => found(client.job(proved).await),
        "WatchJob" => found(client.wait(proved, |_| ()).await),
        "ListJobs" => Ok(!client.list_jobs(Default::default()).await?.jobs.is_empty()),
        "WatchEndedJobs" => {
            let mut feed = client.ended_jobs(Default::default()).await?;
            // The owner's looping job has the only slot, but the worker may lend one.
            let own = client.submit(tiny("a")).await?.id;
            client.cancel(&own).await.ok();
            let first = feed.next().await?.remove(0).job.unwrap().id;
            client.delete(&own).await.map(|()| first == *proved)
        }
        "BatchGetJobs" => Ok(client.get_jobs(by_id(proved)).await?.try_next().await?.is_some()),
        "BatchCancelJobs" => {
            let queued = owner.submit(endless(owner).await).await?.id;
            let count = client.cancel_jobs(by_id(&queued)).await;
            owner.cancel(&queued).await?;
            Ok(count? > 0)
        }
        "BatchDeleteJobs" => {
            let ended = owner.cancel(&owner.submit(endless(owner).await).await?.id).await?.id;
            Ok(client.delete_jobs(by_id(&ended)).await? > 0)
        }
        "CancelJob" => found(client.cancel(queued).await),
        "DeleteJob" => found(client.delete(proved).await),
        "DownloadProof" => found(client.download(proved).await),
        "ExportProof" => found(client.export(proved, ProofFormat::Snarkjs).await),
        "GetUsage" => Ok(client.usage().await?.stored_bytes > 0),
        "ListDailyUsage" => {
            let lines = client.list_daily_usage(Default::default()).await?.usage;
            Ok(lines.iter().any(|line| line.circuit_name != "sha256" && line.jobs_succeeded > 0))
        }
        "CreateWitnessUpload" => {
            let token = client.upload_witness(&small_file()).await?;
            let is_the_owners = is_there(owner.received_bytes(&token).await);
            client.delete_witness_upload(&token).await.and(is_the_owners)
        }
        "UploadWitness" => is_there(client.send_witness(witness, &small_file(), 0).await),
        "GetWitnessUpload" => is_there(client.received_bytes(witness).await),
        "DeleteWitnessUpload" => {
            client.delete_witness_upload(witness).await?;
            Ok(!is_there(owner.received_bytes(witness).await)?)
        }
        "Verify" => Ok(found(client.verify(items[0].clone()).await)?
            | found(client.verify(items[1].clone()).await)?),
        "BatchVerify" => Ok(both(client.verify_batch(items).await?)),
        "StreamVerify" => {
            Ok(both(client.verify_stream(stream::iter(items)).await?.try_collect().await?))
        }
        "RegisterCircuit" => {
            let by_id = RegisterCircuitRequest { id: circuit_id.clone(), ..Default::default() };
            found(client.register_circuit(by_id, stream::empty()).await)
        }
        "GetUpload" => {
            let (file, id) = crate::uploads::large_file();
            if owner.uploaded_bytes(&id).await? == 0 {
                crate::uploads::send(owner, &id, &file, 0..file.len() - 1).await.unwrap_err();
            }
            Ok(client.uploaded_bytes(&id).await? > 0)
        }
        "GetCircuit" => found(client.circuit(circuit).await),
        "ListCircuits" => Ok(!client.list_circuits(Default::default()).await?.circuits.is_empty()),
        "DownloadCircuit" => found(client.download_circuit(circuit).await),
        "DeleteCircuit" => found(client.delete_circuit(circuit).await),
        _ => panic!("{method} has no row: say here how it keeps tenants apart"),
    }
}

async fn every_method_needs_a_key_and_shows_a_tenant_only_its_own(deployment: &Deployment) {
    const FOR_VERIFIERS: [&str; 5] =
        ["Verify", "BatchVerify", "StreamVerify", "GetCircuit", "DownloadCircuit"];
    let service = deployment.serve("--auth keys --wasm-timeout 1h --workers 1").await;
    assert_healthy(&service).await;
    let (owner, other) = (
        deployment.client_of(&service, "owner").await,
        deployment.client_of(&service, "other").await,
    );
    let verifier = deployment.client_of(&service, "owner --verify-only").await;
    let strangers =
        [service.client().await, service.client().await.with_api_key("pm_0_0").unwrap()];
    let circuit = add_as(&owner, "product", "multiplier").await;
    let proved =
        owner.prove(job("product", fixture("multiplier", "input.json"))).await.unwrap().job.id;
    let queued = owner.submit(endless(&owner).await).await.unwrap().id;
    let mut things = Things {
        owner: owner.clone(),
        circuit: String::new(),
        circuit_id: circuit.id.clone(),
        proved,
        queued,
        witness: owner.upload_witness(&small_file()).await.unwrap(),
    };
    let with_the_owners_upload =
        JobSpec { witness_upload: things.witness.clone(), ..job("sha256", "") };
    refused(other.submit(with_the_owners_upload).await, StatusCode::Aborted, "UPLOAD_LOST");

    let files = prost_types::FileDescriptorSet::decode(proofmill_proto::DESCRIPTORS).unwrap().file;
    let methods = files.iter().flat_map(|file| &file.service).flat_map(|service| &service.method);
    let mut methods: Vec<_> = methods.map(|method| method.name()).collect();
    methods.sort_by_key(|method| method.starts_with("Delete"));
    for method in methods {
        for reference in [&circuit.id, &circuit.verifier_hash, &circuit.name] {
            things.circuit.clone_from(reference);
            assert!(!reaches(method, &other, &things).await.unwrap(), "{method} of {reference}");
        }
        for stranger in &strangers {
            refused(
                reaches(method, stranger, &things).await,
                StatusCode::Unauthenticated,
                "BAD_API_KEY",
            );
        }
        match reaches(method, &verifier, &things).await {
            outcome if FOR_VERIFIERS.contains(&method) => assert!(outcome.unwrap(), "{method}"),
            outcome => _ = refused(outcome, StatusCode::PermissionDenied, "VERIFY_ONLY_KEY"),
        }
        assert!(reaches(method, &owner, &things).await.unwrap(), "{method}");
    }
}

async fn a_key_is_stored_hashed_and_stops_working_when_revoked(deployment: &Deployment) {
    let created = deployment.operate("keys create --tenant acme").await;
    let [id, key] = ["id", "key"].map(|field| created[field].as_str().unwrap());
    let service = deployment.serve("--auth keys --workers 0").await;
    let (folder, server) = (&deployment.folder, format!("--server {}", service.url()));
    folder.write("key", format!("{key}\n"));
    folder.run(&format!("jobs list {server}")).await.fails(3, "needs an API key");
    let job =
        folder.json(&format!("prove sha256 --text a --no-wait --api-key-file key {server}")).await;
    let list = format!("--api-key {key} jobs list {server}");
    assert_eq!(folder.json(&list).await["id"], job["id"]);

    folder.write("key", "");
    let stored = match &deployment.servers {
        Some((postgres, _)) => postgres.dump().await,
        None => {
            assert_eq!(
                folder.json(&format!("jobs list --data-dir proofmill-data --api-key {key}")).await
                    ["id"],
                job["id"]
            );
            assert_eq!(folder.run("jobs list --data-dir proofmill-data").await.ok().out, "");
            String::from_utf8_lossy(&folder.read_all()).into()
        }
    };
    let listed = deployment.operate("keys list").await;
    assert_eq!([&listed["id"], &listed["tenant"]], [id, "acme"]);
    let stored = stored + &listed.to_string();
    assert!(stored.contains(id) && !stored.contains(&key[20..]));

    // Calls that are already open end too.
    let client = service.client().await.with_api_key(key).unwrap();
    let waiting = client.start(tiny("a")).await.unwrap();
    let mut answers = client.verify_stream(stream::pending()).await.unwrap();
    let spare = deployment.client_of(&service, "acme").await;
    assert_eq!(deployment.operate(&format!("keys revoke {id}")).await["revoked"], true);
    refused(within("the end", waiting.finish()).await, StatusCode::Unauthenticated, "BAD_API_KEY");
    refused(
        within("the end", answers.next()).await.unwrap(),
        StatusCode::Unauthenticated,
        "BAD_API_KEY",
    );
    folder.run(&list).await.fails(3, "revoked");
    assert_eq!(spare.usage().await.unwrap().queued_jobs, 2);
    assert!(!service.stop().await.contains(&key[20..]));
}

#[tokio::test]
async fn keys_and_tenants_name_what_is_wrong_and_repeat_no_key() {
    let deployment = Deployment::embedded().await;
    let key =
        deployment.operate("keys create --tenant acme").await["key"].as_str().unwrap().to_owned();
    let cases = [
        ("keys list".into(), "--data-dir"),
        ("keys list --data-dir typo".into(), "there is no data folder typo"),
        ("keys list --server 127.0.0.1:1".into(), "does not take --server"),
        ("keys create --tenant 'a b' --data-dir proofmill-data".into(), "a tenant's name"),
        (format!("keys revoke {key} --data-dir proofmill-data"), "16 hex digits"),
        ("keys revoke 0123456789abcdef --data-dir proofmill-data".into(), "there is no key"),
        ("tenants usage typo --data-dir proofmill-data".into(), "there is no tenant"),
        (
            "tenants set acme --max-queued-jobs many --data-dir proofmill-data".into(),
            "whole number",
        ),
        (format!("jobs list --data-dir proofmill-data --api-key-file {key}"), "--api-key-file"),
        (format!("keys {key}"), "unrecognized subcommand"),
    ];
    for (line, cause) in cases {
        assert!(!deployment.folder.run(&line).await.fails(2, cause).err.contains(&key[20..]));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_replica_that_cannot_hear_of_revocations_takes_no_key() {
    let deployment = Deployment::own_servers().await;
    let service = deployment.serve("--auth keys --workers 0").await;
    let client = deployment.client_of(&service, "acme").await;
    let verify =
        async || client.verify(crate::requests::of("a", Source::Proof("no proof".into()))).await;
    verify().await.unwrap();
    deployment.postgres().crash().await;
    let error = eventually("a refusal", async || verify().await.err()).await;
    assert_eq!(error.code.as_deref(), Some("DATABASE_UNAVAILABLE"));
    deployment.postgres().resume().await;
    eventually("an answer", async || verify().await.ok()).await;
}

async fn the_first_key_closes_the_service_to_callers_without_one(deployment: &Deployment) {
    let running = deployment.serve("--workers 0").await;
    let stranger = running.client().await;
    assert_eq!(stranger.usage().await.unwrap().tenant, "default");
    let created = deployment.operate("keys create --tenant acme").await;
    let owner = stranger.clone().with_api_key(created["key"].as_str().unwrap()).unwrap();
    assert_eq!(owner.usage().await.unwrap().tenant, "acme");
    refused(stranger.usage().await, StatusCode::Unauthenticated, "BAD_API_KEY");

    deployment.operate(&format!("keys revoke {}", created["id"])).await;
    let restarted = deployment.serve("--workers 0").await;
    refused(restarted.client().await.usage().await, StatusCode::Unauthenticated, "BAD_API_KEY");
    let open = deployment.serve("--workers 0 --auth none").await;
    assert_eq!(open.client().await.usage().await.unwrap().tenant, "default");
}

async fn names_and_idempotency_keys_are_each_tenants_own(deployment: &Deployment) {
    let service = deployment.serve("--auth keys").await;
    let mut ids = Vec::new();
    for (tenant, file) in [("a", AND), ("b", XOR), ("c", XOR)] {
        let client = deployment.client_of(&service, tenant).await;
        let circuit = add(&client, "gate", vec![file.into()]).await.unwrap();
        let spec =
            JobSpec { idempotency_key: "key".into(), ..job("gate", r#"{"inputs": ["1", "1"]}"#) };
        let job = client.prove(spec.clone()).await.unwrap().job;
        assert_eq!(job.statement.unwrap().verifier_hash, circuit.verifier_hash);
        assert_eq!(client.submit(spec).await.unwrap().id, job.id);
        assert!(!ids.contains(&job.id));
        ids.push(job.id);
    }
}

async fn each_tenant_has_its_limits_and_sees_its_usage(deployment: &Deployment) {
    deployment.operate("tenants create small --max-queued-jobs 2 --max-stored-bytes 1MB").await;
    let service = deployment
        .serve("--auth keys --workers 0 --max-queued-jobs 5 --max-tenant-bytes 3MB")
        .await;
    let (small, usual) = (
        deployment.client_of(&service, "small").await,
        deployment.client_of(&service, "usual").await,
    );
    let never = refused(
        small.submit_batch(vec![tiny("a"); 3]).await,
        StatusCode::ResourceExhausted,
        "LIMIT_EXCEEDED",
    );
    assert!(never.retry_after.is_none() && never.message.contains("--max-queued-jobs"));
    let first = small.submit(spec("a")).await.unwrap().id;
    refused(small.submit(spec("b")).await, StatusCode::ResourceExhausted, "STORAGE_FULL");
    let padded = [AND.as_bytes(), &[b'\n'; 500_000]].concat();
    refused(add(&small, "gate", vec![padded]).await, StatusCode::ResourceExhausted, "STORAGE_FULL");
    small.submit(tiny("b")).await.unwrap();
    refused(small.submit(tiny("c")).await, StatusCode::ResourceExhausted, "QUEUE_FULL");
    usual.submit_batch(vec![spec("a"); 4]).await.unwrap();
    refused(usual.submit(spec("a")).await, StatusCode::ResourceExhausted, "STORAGE_FULL");
    usual.submit(tiny("a")).await.unwrap();
    refused(usual.submit(tiny("a")).await, StatusCode::ResourceExhausted, "QUEUE_FULL");

    let usage = small.usage().await.unwrap();
    assert_eq!((&usage.tenant[..], usage.queued_jobs, usage.stored_bytes), ("small", 2, 0));
    assert_eq!(
        (usage.max_queued_jobs, usage.max_stored_bytes, usage.max_request_rate),
        (2, 1_000_000, None)
    );
    let shown = deployment.operate("tenants usage small").await;
    assert_eq!(
        [&shown["queued_jobs"], &shown["reserved_bytes"], &shown["max_queued_jobs"]],
        [2, usage.reserved_bytes, 2]
    );

    // A change reaches a running replica, and leaves the other limits alone.
    let set = deployment
        .operate("tenants set small --max-queued-jobs default --max-request-rate 3")
        .await;
    assert!(set["max_queued_jobs"].is_null() && set["max_stored_bytes"] == 1_000_000);
    let error = eventually("a refusal", async || small.job(&first).await.err()).await;
    assert!(error.code.as_deref() == Some("RATE_LIMITED") && error.retry_after.is_some());
    let started = std::time::Instant::now();
    let calls = futures_util::future::join_all((0..100).map(|_| small.job(&first))).await;
    assert!(calls.iter().flatten().count() as f64 <= 10.0 + 3.0 * started.elapsed().as_secs_f64());
    assert!(
        futures_util::future::join_all((0..100).map(|_| usual.usage()))
            .await
            .iter()
            .all(Result::is_ok)
    );
    let third = eventually("its turn", async || small.submit(tiny("c")).await.ok()).await;

    deployment.operate("tenants set small --max-request-rate default").await;
    service.stop().await;
    let service = deployment.serve("--auth keys --workers 1").await;
    let small = deployment.client_of(&service, "small").await;
    proved(&small, &third.id, &tiny("c")).await;
    let usage = eventually("the end", async || {
        small.usage().await.ok().filter(|usage| usage.reserved_bytes == 0)
    })
    .await;
    let jobs = small.list_jobs(Default::default()).await.unwrap().jobs;
    let row_bytes = usage.stored_bytes - jobs.iter().map(|job| job.proof_bytes).sum::<u64>();
    assert!((512..1024).contains(&(row_bytes / jobs.len() as u64)), "{row_bytes}");
}

async fn a_single_job_starts_next_behind_another_tenants_ten_thousand(deployment: &Deployment) {
    let service = deployment.serve("--auth keys --workers 1 --wasm-timeout 1h --drain 0").await;
    let (busy, quiet) = (
        deployment.client_of(&service, "busy").await,
        deployment.client_of(&service, "quiet").await,
    );
    let holding = busy.submit(endless(&busy).await).await.unwrap().id;
    until_running(&busy, &holding).await;
    let urgent = JobSpec { priority: proofmill_client::proto::Priority::High.into(), ..tiny("a") };
    let first = busy.submit_batch(vec![urgent; 10_000]).await.unwrap().swap_remove(0).id;
    let single = quiet.submit(tiny("b")).await.unwrap().id;
    assert_eq!(quiet.job(&single).await.unwrap().state(), JobState::Queued);

    busy.cancel(&holding).await.unwrap();
    let jobs = [proved(&quiet, &single, &tiny("b")).await, proved(&busy, &first, &tiny("a")).await];
    let [single, first] = jobs.map(|job| job.start_time.map(|time| (time.seconds, time.nanos)));
    assert!(single <= first);
}

#[tokio::test]
async fn one_command_fits_the_lowest_rate() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--max-request-rate 1").await;
    deployment.folder.write("and.txt", AND);
    let line =
        format!(r#"prove ./and.txt --text '{{"inputs": ["1", "1"]}}' --server {}"#, service.url());
    assert_eq!(deployment.folder.json(&line).await["state"], "succeeded");
}

async fn a_job_on_its_last_attempt_does_not_cost_its_tenant_its_turns(deployment: &Deployment) {
    let api = deployment.serve("--auth keys --workers 0").await;
    let (unlucky, busy) =
        (deployment.client_of(&api, "a").await, deployment.client_of(&api, "b").await);
    let last = unlucky.submit_batch(vec![spec("a"); 3]).await.unwrap().pop().unwrap().id;
    busy.submit_batch(vec![spec("b"); 60]).await.unwrap();
    deployment.count("UPDATE jobs SET attempts = 2 WHERE id = (SELECT id FROM jobs ORDER BY id LIMIT 1 OFFSET 1) RETURNING claim").await;
    let _worker = deployment.serve("--workers 2").await;
    let started =
        |job: &proofmill_client::proto::Job| job.start_time.map(|time| (time.seconds, time.nanos));
    let last = started(&proved(&unlucky, &last, &spec("a")).await);
    let others = busy.list_jobs(Default::default()).await.unwrap().jobs;
    assert!(
        others.iter().filter(|job| started(job).is_some_and(|time| Some(time) < last)).count() < 20
    );
}
