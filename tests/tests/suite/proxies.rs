//! Calls that go through nginx, are cancelled in bulk or run out of time.

use std::time::Duration;

use futures_util::future::join_all;
use proofmill_client::proto::JobState;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::{Client, StatusCode, Tls};
use proofmill_proto::proof_service_client::ProofServiceClient;
use proofmill_proto::{ProveRequest, WatchJobRequest};
use proofmill_tests::{Authority, Deployment, Program, free_port, within};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::circom::add;
use crate::registry::AND;
use crate::requests::{of, spec, tiny};

async fn nginx(port: u16, servers: &str) -> Program {
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|name| format!("{name}_temp_path .;"))
        .concat();
    let config = format!(
        "daemon off; master_process off; pid pid; error_log stderr; events {{}}\nhttp {{ access_log off; {folders}\n{servers}\n}}"
    );
    Program::start("nginx -p . -c config -e stderr", &config, port).await
}

/// The stubs neither ping nor resume, so only the service can keep these calls open.
#[tokio::test]
#[ignore = "needs nginx: run tests/run"]
async fn calls_that_wait_outlast_nginxs_default_timeout() {
    let (deployment, port) = (Deployment::embedded().await, free_port());
    let api = deployment.serve("--workers 0").await;
    let server = format!(
        "server {{ listen 127.0.0.1:{port} http2; location / {{ grpc_pass {}; }} }}",
        api.address()
    );
    let _nginx = nginx(port, &server).await;
    let mut stub = ProofServiceClient::connect(format!("http://127.0.0.1:{port}")).await.unwrap();
    let id = api.client().await.submit(tiny("a")).await.unwrap().id;
    let mut watch = stub.watch_job(WatchJobRequest { id }).await.unwrap().into_inner();
    let request = ProveRequest { job: Some(tiny("b")), ..Default::default() };
    let mut proving = stub.prove(request).await.unwrap().into_inner();
    let watching = async {
        for _ in 0..5 {
            assert_eq!(
                within("a repeat", watch.message()).await.unwrap().unwrap().state(),
                JobState::Queued
            );
        }
        tokio::time::sleep(Duration::from_secs(3)).await;
        deployment.serve("").await
    };
    let (proved, _worker) = tokio::join!(within("a proof", proving.message()), watching);
    assert!(!proved.unwrap().unwrap().proof.is_empty());
}

#[tokio::test]
#[ignore = "needs nginx and curl: run tests/run"]
async fn the_documented_configuration_carries_large_messages_many_calls_and_curl() {
    let (deployment, port, authority) =
        (Deployment::embedded().await, free_port(), Authority::default());
    let (service, [ca, cert, key]) = (deployment.serve("").await, authority.server_files());
    let config = include_str!("../../../deploy/nginx/proofmill.conf")
        .replace("127.0.0.1:50051", service.address())
        .replace("listen 443", &format!("listen 127.0.0.1:{port}"))
        .replace("/etc/proofmill/server.pem", &cert)
        .replace("/etc/proofmill/server.key", &key);
    let _nginx = nginx(port, &config).await;
    let tls = Tls::default().ca(std::fs::read(&ca).unwrap());
    let client = Client::connect_with_tls(&format!("127.0.0.1:{port}"), tls).await.unwrap();

    let proof = within("a proof", client.prove(spec([7; 500]))).await.unwrap();
    assert!(proof.file.len() > 4 << 20);
    assert!(client.verify(of([7; 500], Source::Proof(proof.file))).await.unwrap().valid);
    add(&client, "gate", vec![AND.into(), vec![b'\n'; 2 << 20]]).await.unwrap();
    for proved in join_all((0..200).map(|_| client.prove(tiny("a")))).await {
        proved.unwrap();
    }

    for version in ["1.1", "2"] {
        let curl = format!(
            "curl -sSf --noproxy '*' --http{version} --cacert {ca} https://127.0.0.1:{port}/v1"
        );
        let line = format!(r#"{curl}/prove --json '{{"circuit": "sha256", "text": "a"}}'"#);
        deployment.folder.write("claims", deployment.folder.bash(&line).await.ok().out.repeat(30));
        let answers =
            deployment.folder.bash(&format!("{curl}/stream/verify --json @claims")).await.ok();
        assert_eq!(answers.objects().iter().filter(|answer| answer["valid"] == true).count(), 30);
        let events =
            deployment.folder.bash(&format!("{curl}/events?from_now=true -N --max-time 2")).await;
        assert!(events.out.starts_with("id: "), "{events:?}");
    }
}

#[tokio::test]
async fn a_connection_survives_many_calls_that_are_cancelled_at_once() {
    const PING: &[u8] = b"\0\0\x08\x06\0\0\0\0\0survived";
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0").await;
    // A client library would spread these frames over time. In one write, every reset arrives before its call is seen.
    let mut frames = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0".to_vec();
    for stream in (1u32..1000).step_by(2).map(u32::to_be_bytes) {
        let (headers, reset) = (b"\0\0\x03\x01\x04", b"\0\0\x04\x03\0");
        frames.extend(
            [&headers[..], &stream, b"\x83\x86\x84", reset, &stream, b"\0\0\0\x08"].concat(),
        );
    }
    let mut socket = TcpStream::connect(service.address()).await.unwrap();
    socket.write_all(&[&frames, PING].concat()).await.unwrap();
    let mut received = Vec::new();
    while !received.windows(8).any(|window| window == b"survived") {
        assert!(within("the ping's answer", socket.read_buf(&mut received)).await.unwrap() > 0);
    }
}

#[tokio::test]
async fn a_deadline_that_passes_before_any_reply_is_reported_as_one() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0").await;
    // tonic's channel has a timer of its own, which would often fire first.
    let (mut sender, connection) =
        h2::client::handshake(TcpStream::connect(service.address()).await.unwrap()).await.unwrap();
    tokio::spawn(connection);
    for timeout in ["1n", "1m", "7m", "50m"] {
        let request = tonic::codegen::http::Request::post(format!(
            "{}/proofmill.v1.ProofService/SubmitJob",
            service.url()
        ));
        let request =
            request.header("content-type", "application/grpc").header("grpc-timeout", timeout);
        sender = sender.ready().await.unwrap();
        let (response, _unfinished_request) =
            sender.send_request(request.body(()).unwrap(), false).unwrap();
        let status =
            tonic::Status::from_header_map(within("a reply", response).await.unwrap().headers())
                .unwrap();
        assert_eq!(status.code(), StatusCode::DeadlineExceeded, "{timeout}");
    }
}
