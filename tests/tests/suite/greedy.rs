//! One tenant takes all that it can, and another is served all the same.

use futures_util::{StreamExt, stream};
use proofmill_client::proto::{Device, JobSpec, JobState};
use proofmill_client::{Client, Error, StatusCode};
use proofmill_tests::{Daemon, Deployment, eventually, within};
use tonic::codegen::Bytes;
use tonic::transport::Channel;

use crate::circom::{add, add_as, job};
use crate::registry::AND;
use crate::requests::{
    BUSY, endless, proved, raw_call, refused, spec, tiny, until_metric, until_running,
};

on_both_pairs![
    jobs_that_no_worker_takes_leave_storage_for_others,
    the_rows_of_ended_jobs_and_of_names_count_until_they_are_deleted,
    looping_jobs_in_every_slot_do_not_keep_another_tenant_out,
    looping_jobs_that_fill_the_memory_give_way_and_lose_no_attempt,
    one_looping_job_that_fills_the_memory_leaves_room_for_small_ones,
    a_looping_job_gives_way_to_a_last_attempt,
    a_large_job_starts_while_small_ones_keep_coming,
];

/// Sends part of a batch of empty jobs, each of which is two bytes on the wire and a kilobyte in memory.
pub(crate) async fn unfinished_batch(channel: Channel, key: &str, jobs: usize) -> Error {
    let pieces = stream::iter([Bytes::from([0x0a, 0].repeat(jobs))]).chain(stream::pending());
    let headers = [("authorization", &format!("Bearer {key}")[..])];
    raw_call(channel, "ProofService/BatchSubmitJobs", &headers, 2 * jobs as u32 + 2, pieces).await
}

/// Submits jobs for a GPU, each with a proof of up to about 250 MB, until the tenant is refused.
pub(crate) async fn reserve_all_storage(client: &Client) -> Error {
    let params = [("max-length".into(), "24000".into())].into();
    let huge = JobSpec { params, device: Device::Gpu.into(), ..spec("a") };
    eventually("a refusal", async || client.submit(huge.clone()).await.err()).await
}

async fn two_tenants(deployment: &Deployment, flags: &str) -> (Daemon, Client, Client) {
    let service = deployment.serve(&format!("--auth keys {flags}")).await;
    let greedy = deployment.client_of(&service, "greedy").await;
    let other = deployment.client_of(&service, "other").await;
    (service, greedy, other)
}

#[tokio::test]
async fn an_unfinished_batch_takes_half_of_the_memory_at_most() {
    let deployment = Deployment::embedded().await;
    let (service, greedy, other) = two_tenants(&deployment, "--max-bytes-in-flight 128MiB").await;
    let key =
        deployment.operate("keys create --tenant greedy").await["key"].as_str().unwrap().to_owned();
    let error = unfinished_batch(service.channel().await, &key, 119 << 10).await;
    assert!(error.message.contains("exceeds a tenant's half"), "{error}");

    let meanwhile = async {
        eventually("a full share", async || greedy.list_jobs(Default::default()).await.err()).await;
        within("a proof", other.prove(spec("a"))).await.unwrap();
        other.submit_batch(vec![tiny("a"); 100]).await.unwrap();
        other.list_jobs(Default::default()).await.unwrap();
    };
    let holding = async {
        loop {
            unfinished_batch(service.channel().await, &key, 55 << 10).await;
        }
    };
    tokio::select! {
        () = meanwhile => {}
        () = holding => {}
    }
}

#[tokio::test]
async fn an_input_counts_as_the_values_that_it_becomes() {
    let deployment = Deployment::embedded().await;
    let (_service, greedy, _) = two_tenants(&deployment, "--max-bytes-in-flight 128MiB").await;
    add_as(&greedy, "product", "multiplier").await;
    let input = format!(r#"{{"a": [{}0]}}"#, "0,".repeat(1 << 20));
    let error = refused(
        greedy.submit(job("product", input)).await,
        StatusCode::InvalidArgument,
        "LIMIT_EXCEEDED",
    );
    assert!(error.message.contains("--max-bytes-in-flight"), "{error}");

    // Together these count for more than the tenant's half, but they are read one at a time.
    let input = format!(r#"{{"a": [{}3], "b": 5}}"#, "[],".repeat(20_000));
    greedy.submit_batch(vec![job("product", input); 40]).await.unwrap();
}

async fn jobs_that_no_worker_takes_leave_storage_for_others(deployment: &Deployment) {
    let (service, greedy, other) = two_tenants(deployment, "--workers 0").await;
    let error = refused::<()>(
        Err(reserve_all_storage(&greedy).await),
        StatusCode::ResourceExhausted,
        "STORAGE_FULL",
    );
    assert!(error.message.contains("its share"), "{error}");
    let usage = greedy.usage().await.unwrap();
    assert!(
        usage.max_stored_bytes == 20 << 30 && (19 << 30..=20 << 30).contains(&usage.reserved_bytes),
        "{usage:?}"
    );
    service.logged("storage is nearly full").await;
    assert!(service.log().contains(r#""tenant":"greedy""#));
    let fill = async |limit| {
        service.metric(&format!(r#"proofmill_storage_fill_ratio{{limit="{limit}"}}"#)).await
    };
    eventually("the gauges", async || {
        (fill("tenant").await > 0.9 && fill("service").await > 0.45).then_some(())
    })
    .await;

    // Two such tenants still leave room for a third.
    reserve_all_storage(&other).await;
    assert!(other.usage().await.unwrap().reserved_bytes > 14 << 30);
    deployment.client_of(&service, "third").await.submit_batch(vec![spec("a"); 100]).await.unwrap();
}

async fn the_rows_of_ended_jobs_and_of_names_count_until_they_are_deleted(deployment: &Deployment) {
    let (_service, greedy, _) =
        two_tenants(deployment, "--workers 0 --max-tenant-bytes 100kB").await;
    let (wordy, mut ids) = (JobSpec { context: vec![7; 1000], ..tiny("a") }, Vec::new());
    while let Ok(job) = greedy.submit(wordy.clone()).await {
        ids.push(greedy.cancel(&job.id).await.unwrap().id);
        // The count is cached, and this refreshes it.
        greedy.usage().await.unwrap();
        assert!(ids.len() < 100);
    }
    let statements =
        deployment.count("SELECT CAST(sum(length(statement)) AS bigint) FROM jobs").await as u64;
    assert!(
        (statements..=100_000).contains(&greedy.usage().await.unwrap().stored_bytes)
            && statements > 50_000
    );

    let mut names = Vec::new();
    while let Ok(circuit) = add(&greedy, &format!("name{}", names.len()), vec![AND.into()]).await {
        names.push(circuit.name);
        assert!(names.len() < 200);
    }
    assert!(!names.is_empty());
    for id in ids {
        greedy.delete(&id).await.unwrap();
    }
    for name in names {
        greedy.delete_circuit(&name).await.unwrap();
    }
    eventually("no bytes", async || {
        (greedy.usage().await.unwrap().stored_bytes == 0).then_some(())
    })
    .await;
    assert_eq!(deployment.count("SELECT CAST(sum(bytes) AS bigint) FROM stored_bytes").await, 0);
}

async fn looping_jobs_in_every_slot_do_not_keep_another_tenant_out(deployment: &Deployment) {
    let (service, greedy, other) =
        two_tenants(deployment, "--workers 1 --patience 1 --wasm-timeout 1h").await;
    let loops = greedy.submit_batch(vec![endless(&greedy).await; 3]).await.unwrap();
    until_running(&greedy, &loops[0].id).await;
    for job in other.submit_batch(vec![tiny("a"); 200]).await.unwrap() {
        proved(&other, &job.id, &tiny("a")).await;
    }
    until_metric(&service, BUSY, 1.0).await;
    let first = greedy.job(&loops[0].id).await.unwrap();
    assert_eq!((first.state(), first.attempts), (JobState::Running, 1));
    assert_eq!(greedy.usage().await.unwrap().queued_jobs, 2);
    assert!(!service.log().contains("handed a job back"), "jobs were claimed for a stuck slot");
}

/// The memory that the service expects a job to need.
pub(crate) async fn memory_of(
    deployment: &Deployment,
    spec: impl AsyncFn(&Client) -> JobSpec,
) -> i64 {
    let service = deployment.serve("--workers 0 --auth none").await;
    let client = service.client().await;
    let id = client.submit(spec(&client).await).await.unwrap().id;
    let bytes = deployment.count("SELECT memory_bytes FROM jobs").await;
    client.cancel(&id).await.unwrap();
    client.delete(&id).await.unwrap();
    bytes
}

async fn looping_jobs_that_fill_the_memory_give_way_and_lose_no_attempt(deployment: &Deployment) {
    let memory = 2 * memory_of(deployment, endless).await;
    let flags = format!("--workers 3 --patience 1 --wasm-timeout 1h --memory-bytes {memory}");
    let (service, greedy, other) = two_tenants(deployment, &flags).await;
    let loops = greedy.submit_batch(vec![endless(&greedy).await; 2]).await.unwrap();
    until_metric(&service, BUSY, 2.0).await;
    within("a proof", other.prove(tiny("a"))).await.unwrap();
    service.logged(r#""interrupted":1"#).await;
    for job in loops {
        until_running(&greedy, &job.id).await;
        assert_eq!(greedy.job(&job.id).await.unwrap().attempts, 1);
    }
}

async fn one_looping_job_that_fills_the_memory_leaves_room_for_small_ones(deployment: &Deployment) {
    let memory = memory_of(deployment, endless).await;
    let flags = format!("--workers 2 --patience 1 --wasm-timeout 1h --memory-bytes {memory}");
    let (_service, greedy, other) = two_tenants(deployment, &flags).await;
    let id = greedy.submit(endless(&greedy).await).await.unwrap().id;
    until_running(&greedy, &id).await;
    for job in other.submit_batch(vec![tiny("a"); 50]).await.unwrap() {
        proved(&other, &job.id, &tiny("a")).await;
    }
    assert_eq!(greedy.job(&id).await.unwrap().state(), JobState::Running);
}

async fn a_looping_job_gives_way_to_a_last_attempt(deployment: &Deployment) {
    let (_api, greedy, other) = two_tenants(deployment, "--workers 0").await;
    let looping = greedy.submit(endless(&greedy).await).await.unwrap().id;
    let suspect = other.submit(tiny("a")).await.unwrap().id;
    let age =
        "UPDATE jobs SET attempts = 2 WHERE tenant = 'other' RETURNING CAST(attempts AS bigint)";
    deployment.count(age).await;
    let _worker = deployment.serve("--workers 2 --patience 1 --wasm-timeout 1h").await;
    assert_eq!(proved(&other, &suspect, &tiny("a")).await.attempts, 3);
    until_running(&greedy, &looping).await;
    assert_eq!(greedy.job(&looping).await.unwrap().attempts, 1);
}

/// The large job needs all of the memory, and the small ones never leave the worker idle.
async fn a_large_job_starts_while_small_ones_keep_coming(deployment: &Deployment) {
    let large = spec([7; 2000]);
    let memory = memory_of(deployment, async |_| large.clone()).await;
    let flags = format!("--workers 2 --patience 1 --memory-bytes {memory}");
    let (_service, greedy, other) = two_tenants(deployment, &flags).await;
    let small = |number: usize| tiny(vec![7; 20_000 + 1000 * (number % 7)]);
    let flood =
        stream::iter(0..).map(|number| greedy.prove_and_keep(small(number))).buffer_unordered(16);
    let meanwhile = async {
        eventually("the flood", async || {
            (greedy.usage().await.unwrap().running_jobs >= 2).then_some(())
        })
        .await;
        within("the large job", other.prove_and_keep(large)).await.unwrap()
    };
    tokio::select! {
        job = meanwhile => assert_eq!(job.attempts, 1),
        () = flood.for_each(async |small| assert_eq!(small.unwrap().attempts, 1)) => {}
    }
}
