//! A caller's trace, as an OTLP collector gets it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::trace::v1::ResourceSpans;
use proofmill_proto::SubmitJobRequest;
use proofmill_proto::proof_service_client::ProofServiceClient;
use proofmill_tests::{Deployment, within};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::requests::{proved, tiny};

on_both_pairs![a_callers_trace_follows_its_job_to_another_process];

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "b7ad6b7169203331";

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<ResourceSpans>>>);

impl Collector {
    /// Returns a running collector and its address.
    fn start() -> (Self, String) {
        let (collector, incoming) =
            (Self::default(), TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap());
        let address = incoming.local_addr().unwrap().to_string();
        tokio::spawn(
            Server::builder()
                .serve_with_incoming(TraceServiceServer::new(collector.clone()), incoming),
        );
        (collector, address)
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.0.lock().unwrap().extend(request.into_inner().resource_spans);
        Ok(ExportTraceServiceResponse::default().into())
    }
}

async fn a_callers_trace_follows_its_job_to_another_process(deployment: &Deployment) {
    let (collector, address) = Collector::start();
    let flag = format!("--otlp-endpoint http://{address}");
    let api = deployment.serve(&format!("--workers 0 {flag}")).await;
    let mut request = Request::new(SubmitJobRequest { job: Some(tiny("my secret")) });
    request
        .metadata_mut()
        .insert("traceparent", format!("00-{TRACE}-{CALLER}-01").parse().unwrap());
    request.metadata_mut().insert("tracestate", "vendor=value".parse().unwrap());
    let id = ProofServiceClient::new(api.channel().await)
        .submit_job(request)
        .await
        .unwrap()
        .into_inner()
        .id;
    // A trace that is not sampled adds no spans, and a malformed trace is ignored.
    let (client, mut others) = (api.client().await, Vec::new());
    for parent in [&format!("00-{TRACE}-{CALLER}-00"), "nonsense"] {
        others.push(
            client.clone().with_traceparent(parent).unwrap().submit(tiny("a")).await.unwrap().id,
        );
    }

    let worker = match deployment.servers {
        Some(_) => deployment.worker(&flag).await,
        None => deployment.serve(&flag).await,
    };
    proved(&client, &id, &tiny("my secret")).await;
    for id in others {
        proved(&client, &id, &tiny("a")).await;
    }
    tokio::join!(api.stop(), worker.stop());

    let exported = collector.0.lock().unwrap().clone();
    let spans = exported.iter().flat_map(|each| &each.scope_spans).flat_map(|scope| &scope.spans);
    let spans: Vec<_> = spans.filter(|span| hex::encode(&span.trace_id) == TRACE).collect();
    let mut names: HashMap<_, _> =
        spans.iter().map(|span| (hex::encode(&span.span_id), &span.name[..])).collect();
    names.insert(CALLER.into(), "caller");
    let mut tree: Vec<_> = spans
        .iter()
        .map(|span| (&span.name[..], names[&hex::encode(&span.parent_span_id)]))
        .collect();
    tree.sort();
    let call = "proofmill.v1.ProofService/SubmitJob";
    assert_eq!(
        tree,
        [
            ("attempt", call),
            (call, "caller"),
            ("prove", "attempt"),
            ("store", "attempt"),
            ("wait", call)
        ]
    );
    assert!(spans.iter().all(|span| span.trace_state == "vendor=value"));
    let text = format!("{exported:?}");
    assert!(text.contains(&id) && text.contains("proofmill-api") && !text.contains("my secret"));
}

#[tokio::test]
async fn a_collector_that_does_not_answer_holds_up_nothing() {
    let (deployment, silent) =
        (Deployment::embedded().await, std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let service =
        deployment.serve(&format!("--otlp-endpoint http://{}", silent.local_addr().unwrap())).await;
    within("a proof", service.client().await.prove(tiny("a"))).await.unwrap();
    service.stop().await;
    deployment.folder.run("serve --otlp-endpoint ftp://127.0.0.1:1").await.fails(2, "OTLP");
}

#[tokio::test]
async fn the_standard_variables_are_obeyed_and_never_stop_the_service() {
    let (collector, address) = Collector::start();
    let cases = [
        (&address[..], "true", false),
        ("ftp://no such thing", "", false),
        (&address[..], "false", true),
    ];
    for (endpoint, is_disabled, expects_spans) in cases {
        let mut deployment = Deployment::embedded().await;
        deployment.folder.environment = vec![
            ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.into()),
            ("OTEL_SDK_DISABLED", is_disabled.into()),
        ];
        let service = deployment.serve("").await;
        within("a proof", service.client().await.prove(tiny("a"))).await.unwrap();
        service.stop().await;
        assert_eq!(
            !collector.0.lock().unwrap().is_empty(),
            expects_spans,
            "{endpoint}, {is_disabled}"
        );
    }
}

#[tokio::test]
async fn an_http_call_joins_its_callers_trace() {
    let (deployment, (collector, address)) = (Deployment::embedded().await, Collector::start());
    let service = deployment.serve(&format!("--otlp-endpoint http://{address}")).await;
    let http = service.http().with("traceparent", &format!("00-{TRACE}-{CALLER}-01"));
    http.post("/v1/jobs?wait=100", crate::http_routes::small("a")).await.json(200);
    service.stop().await;
    let exported = collector.0.lock().unwrap().clone();
    let spans = exported.iter().flat_map(|each| &each.scope_spans).flat_map(|scope| &scope.spans);
    let mut names: Vec<_> =
        spans.filter(|span| hex::encode(&span.trace_id) == TRACE).map(|span| &span.name).collect();
    names.sort();
    assert_eq!(names, ["attempt", "proofmill.v1.ProofService/SubmitJob", "prove", "store", "wait"]);
}
