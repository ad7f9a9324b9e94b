//! What a client that has none of our code sees.

use proofmill_proto::{JOB_ID_METADATA, ProveRequest, ProveResponse};
use proofmill_tests::Deployment;
use prost::Message;
use prost_types::FileDescriptorProto;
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
