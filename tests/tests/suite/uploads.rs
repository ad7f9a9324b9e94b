//! Uploads that are interrupted and resumed.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::future::join_all;
use futures_util::{TryStreamExt, stream};
use proofmill_client::proto::{Circuit, RegisterCircuitRequest};
use proofmill_client::{Client, Result, StatusCode};
use proofmill_tests::{Daemon, Deployment, eventually};
use tokio::io::{AsyncReadExt, copy};
use tokio::net::{TcpListener, TcpStream};

use crate::circom::job;
use crate::registry::AND;
use crate::requests::refused;

on_both_pairs![
    an_upload_goes_on_at_another_replica,
    only_the_bytes_that_were_checked_become_a_circuit,
    an_unfinished_upload_counts_against_its_tenant_until_it_expires,
];

const PART: usize = 16 << 20;
pub(crate) const LEFT_OVER: &str = "
    SELECT (SELECT count(*) FROM uploads) + (SELECT count(*) FROM loose_files) + (SELECT count(*) FROM circuit_chunks)";

/// A circuit of one gate whose file has two parts, and the file's id.
pub(crate) fn large_file() -> (Vec<u8>, String) {
    let comments: String = (0..170_000).map(|line| format!("# {line:>97}\n")).collect();
    let file = Vec::from([&comments, AND].concat());
    let id = blake3::hash(&file).to_hex().to_string();
    (file, id)
}

pub(crate) async fn send(
    client: &Client,
    id: &str,
    file: &[u8],
    range: Range<usize>,
) -> Result<Circuit> {
    let (size_bytes, offset) = (file.len() as u64, range.start as u64);
    let first = RegisterCircuitRequest {
        name: "large".into(),
        id: id.into(),
        size_bytes,
        offset,
        ..Default::default()
    };
    let pieces: Vec<_> = file[range].chunks(1_000_000).map(|piece| piece.to_vec().into()).collect();
    client.register_circuit(first, stream::iter(pieces)).await
}

async fn assert_whole(client: &Client, file: &[u8]) {
    let stored =
        client.download_circuit("large").await.unwrap().try_collect::<Vec<_>>().await.unwrap();
    assert!(stored.concat() == file);
    assert_eq!(client.usage().await.unwrap().stored_bytes, file.len() as u64 + 1024);
}

async fn an_upload_goes_on_at_another_replica(deployment: &Deployment) {
    let (file, id) = large_file();
    let first = deployment.serve("--blob-url file://blobs").await;
    let cut_short = send(&first.client().await, &id, &file, 0..PART + 5).await;
    refused(cut_short, StatusCode::InvalidArgument, "INVALID_FIELD");
    first.kill().await;

    let second = deployment.serve("--blob-url file://blobs").await;
    let (client, http) = (second.client().await, second.http());
    assert_eq!(http.get(&format!("/v1/uploads/{id}")).await.json(200)["received_bytes"], PART);
    refused(
        send(&client, &id, &file, 5..file.len()).await,
        StatusCode::InvalidArgument,
        "INVALID_FIELD",
    );
    refused(
        send(&client, &id, &file, file.len()..file.len()).await,
        StatusCode::Aborted,
        "UPLOAD_LOST",
    );
    let route = format!("PUT /v1/circuits/large?id={id}&size_bytes={}&offset={PART}", file.len());
    assert_eq!(http.send(&route, file[PART..].to_vec()).await.json(200)["id"], id);
    assert_eq!(client.uploaded_bytes(&id).await.unwrap(), 0);
    assert_whole(&client, &file).await;
    client.prove(job("large", r#"{"inputs": ["1", "1"]}"#)).await.unwrap();
}

async fn only_the_bytes_that_were_checked_become_a_circuit(deployment: &Deployment) {
    let service = deployment.serve("--blob-url file://blobs").await;
    let (client, (file, id)) = (service.client().await, large_file());
    let mut other = file.clone();
    other[50] = b'x';
    // The wrong first part is found by a call that resumes, and by one that sends the right part.
    for (start, status, code) in [
        (PART, StatusCode::InvalidArgument, "INVALID_FIELD"),
        (0, StatusCode::Aborted, "UPLOAD_LOST"),
    ] {
        send(&client, &id, &other, 0..PART).await.unwrap_err();
        refused(send(&client, &id, &file, start..file.len()).await, status, code);
        assert_eq!(client.uploaded_bytes(&id).await.unwrap(), 0);
    }
    let no_circuit = vec![b'x'; PART + 1];
    let refusal =
        send(&client, &blake3::hash(&no_circuit).to_hex(), &no_circuit, 0..PART + 1).await;
    assert_eq!(refusal.unwrap_err().field.unwrap(), "data");
    eventually("the sweeper", async || (deployment.count(LEFT_OVER).await == 0).then_some(()))
        .await;
    let files = async || deployment.folder.path("blobs").read_dir().unwrap().count();
    eventually("only the marker", async || (files().await == 1).then_some(())).await;

    for outcome in join_all((0..3).map(|_| send(&client, &id, &file, 0..file.len()))).await {
        assert_eq!(outcome.unwrap().id, id);
    }
    assert_whole(&client, &file).await;
}

async fn an_unfinished_upload_counts_against_its_tenant_until_it_expires(deployment: &Deployment) {
    let service = deployment.serve("--max-stored-bytes 20MB").await;
    let (client, (file, id)) = (service.client().await, large_file());
    send(&client, &id, &file, 0..PART).await.unwrap_err();
    assert_eq!(client.usage().await.unwrap().stored_bytes, file.len() as u64);
    refused(
        send(&client, &"0".repeat(64), &file, 0..1).await,
        StatusCode::ResourceExhausted,
        "STORAGE_FULL",
    );
    deployment.execute("UPDATE uploads SET touched_us = touched_us - 3600000000".into()).await;
    eventually("the sweeper", async || (deployment.count(LEFT_OVER).await == 0).then_some(()))
        .await;
    assert_eq!(client.usage().await.unwrap().stored_bytes, 0);
    refused(send(&client, &id, &file, PART..file.len()).await, StatusCode::Aborted, "UPLOAD_LOST");
}

/// Runs a command whose connections to the service break, and returns what the command prints.
pub(crate) async fn run_through_a_breaking_proxy(
    deployment: &Deployment,
    service: &Daemon,
    line: &str,
) -> serde_json::Value {
    /// No connection carries this much, so a larger file arrives only if its upload is resumed.
    const CUT_AFTER: u64 = PART as u64 + (8 << 20);
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let line = format!("{line} --server {}", proxy.local_addr().unwrap());
    let (address, cuts) = (service.address().to_owned(), Arc::new(AtomicU64::new(0)));
    let forward = async {
        loop {
            let (mut caller, _) = proxy.accept().await.unwrap();
            let (mut api, cuts) = (TcpStream::connect(&address).await.unwrap(), cuts.clone());
            tokio::spawn(async move {
                let ((from_caller, mut to_caller), (mut from_api, mut to_api)) =
                    (caller.split(), api.split());
                let mut from_caller = from_caller.take(CUT_AFTER);
                tokio::select! {
                    sent = copy(&mut from_caller, &mut to_api) => cuts.fetch_add(u64::from(sent.ok() == Some(CUT_AFTER)), Relaxed),
                    _ = copy(&mut from_api, &mut to_caller) => 0,
                }
            });
        }
    };
    let printed = tokio::select! {
        printed = deployment.folder.json(&line) => printed,
        never = forward => never,
    };
    assert!(cuts.load(Relaxed) > 0);
    printed
}

#[tokio::test]
async fn the_command_resumes_when_its_connection_breaks() {
    let deployment = Deployment::embedded().await;
    let (service, (file, _)) = (deployment.serve("").await, large_file());
    let file = [&file[..file.len() - AND.len()], &file].concat();
    deployment.folder.write("large.txt", &file);
    run_through_a_breaking_proxy(&deployment, &service, "circuits add large large.txt").await;
    assert_whole(&service.client().await, &file).await;
}
