//! What a client that has none of our code sees.

use proofmill_client::Client;
use proofmill_proto::{JOB_ID_METADATA, ProveRequest, ProveResponse};
use proofmill_tests::{Deployment, eventually, within};
use prost::Message;
use prost_types::FileDescriptorProto;
use tokio::net::{TcpListener, TcpStream};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use crate::requests::tiny;

#[tokio::test]
async fn health_answers_for_each_service() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let mut health = HealthClient::new(service.channel().await);
    for name in [
        "",
        "proofmill.v1.ProofService",
        "proofmill.v1.VerifyService",
        "proofmill.v1.CircuitService",
    ] {
        let reply = health.check(HealthCheckRequest { service: name.into() }).await.unwrap();
        assert_eq!(reply.get_ref().status(), ServingStatus::Serving);
    }
    assert!(health.check(HealthCheckRequest { service: "other".into() }).await.is_err());
}

#[tokio::test]
async fn reflection_describes_prove_as_the_unary_call_that_it_is() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let symbol = MessageRequest::FileContainingSymbol("proofmill.v1.ProofService".into());
    let ask = ServerReflectionRequest { host: String::new(), message_request: Some(symbol) };
    let mut reflection = ServerReflectionClient::new(service.channel().await);
    let replies =
        reflection.server_reflection_info(futures_util::stream::iter([ask])).await.unwrap();
    let reply = replies.into_inner().message().await.unwrap().unwrap().message_response;
    let Some(MessageResponse::FileDescriptorResponse(files)) = reply else { panic!("{reply:?}") };
    let file = FileDescriptorProto::decode(&files.file_descriptor_proto[0][..]).unwrap();
    let method = &file.service[0].method[0];
    assert_eq!((method.name(), method.server_streaming()), ("Prove", false));

    let mut grpc = tonic::client::Grpc::new(service.channel().await);
    grpc.ready().await.unwrap();
    let request = tonic::Request::new(ProveRequest { job: Some(tiny("a")), ..Default::default() });
    let path = "/proofmill.v1.ProofService/Prove".parse().unwrap();
    let reply: tonic::Response<ProveResponse> =
        grpc.unary(request, path, tonic_prost::ProstCodec::default()).await.unwrap();
    let job = reply.get_ref().job.as_ref().unwrap();
    assert_eq!(reply.metadata().get(JOB_ID_METADATA).unwrap(), &job.id);
    assert_eq!(reply.get_ref().proof.len() as u64, job.proof_bytes);
}

#[tokio::test]
async fn a_client_moves_on_from_an_old_connection_and_its_open_calls_go_on() {
    let deployment = Deployment::embedded().await;
    let replicas = [
        deployment.serve("--workers 0 --max-connection-age 1").await,
        deployment.serve("--workers 0 --max-connection-age 1").await,
    ];
    // Like a Kubernetes Service, the balancer picks a replica for each connection.
    let (balancer, addresses) = (
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
        replicas.each_ref().map(|each| each.address().to_owned()),
    );
    let url = balancer.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        for address in addresses.iter().cycle() {
            let (mut near, mut far) =
                (balancer.accept().await.unwrap().0, TcpStream::connect(address).await.unwrap());
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    let client = Client::connect(&url).await.unwrap();
    let waiting = client.start(tiny("a")).await.unwrap();
    let submitted = r#"proofmill_jobs_submitted_total{system="zkboo"}"#;
    let has_moved = async || {
        let steadily = async |_| {
            for _ in 0..20 {
                client.usage().await.unwrap();
            }
            client.submit(tiny("b")).await.unwrap();
        };
        futures_util::future::join_all((0..8).map(steadily)).await;
        (replicas[0].metric(submitted).await > 1.0 && replicas[1].metric(submitted).await > 0.0)
            .then_some(())
    };
    eventually("another replica", has_moved).await;
    let _worker = deployment.serve("").await;
    within("a proof", waiting.finish()).await.unwrap();
    let watched = r#"grpc_server_handling_seconds_count{grpc_method="WatchJob",grpc_service="proofmill.v1.ProofService",grpc_type="server_stream"}"#;
    assert_eq!(replicas[0].metric(watched).await + replicas[1].metric(watched).await, 0.0);
}
