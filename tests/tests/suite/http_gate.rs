//! HTTP calls meet the same keys and limits as gRPC calls, and web pages are kept out.

use proofmill_client::StatusCode;
use proofmill_tests::{Authority, Daemon, Deployment, Http, eventually, within};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::http_routes::{path, small};
use crate::registry::AND;
use crate::requests::{refused, tiny, until_metric};

async fn with_key(
    deployment: &Deployment,
    service: &Daemon,
    tenant: &str,
) -> (Http, serde_json::Value) {
    let key = deployment.operate(&format!("keys create --tenant {tenant}")).await;
    (service.http().with("authorization", &format!("Bearer {}", key["key"].as_str().unwrap())), key)
}

/// Starts a request, and leaves the connection open.
async fn raw(service: &Daemon, route: &str, rest: &str) -> TcpStream {
    let mut socket = TcpStream::connect(service.address()).await.unwrap();
    socket
        .write_all(format!("{route} HTTP/1.1\r\nhost: localhost\r\n{rest}").as_bytes())
        .await
        .unwrap();
    socket
}

async fn status_of(mut socket: TcpStream) -> String {
    let mut line = [0; 12];
    within("a status", socket.read_exact(&mut line)).await.unwrap();
    String::from_utf8_lossy(&line[9..]).into()
}

#[tokio::test]
async fn every_route_needs_a_key_and_a_key_reaches_only_what_it_may() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0 --auth keys").await;
    let ((ours, key), (theirs, _)) =
        (with_key(&deployment, &service, "a").await, with_key(&deployment, &service, "b").await);
    let (verifier, _) = with_key(&deployment, &service, "a --verify-only").await;
    let document = service.http().get("/v1/openapi.json").await.json(200);
    let mut allowed = Vec::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (verb, operation) in operations.as_object().unwrap() {
            let route = format!("{} {}", verb.to_uppercase(), path.replace(['{', '}'], ""));
            let refusal = service.http().send(&route, "").await;
            refusal.problem(401, "BAD_API_KEY");
            assert_eq!(refusal.headers["www-authenticate"], "Bearer");
            if verifier.send(&route, "").await.status != 403 {
                allowed.push(operation["operationId"].as_str().unwrap());
            }
        }
    }
    allowed.sort();
    assert_eq!(allowed, ["BatchVerify", "DownloadCircuit", "GetCircuit", "StreamVerify", "Verify"]);
    assert_eq!(service.http().send("HEAD /v1/usage", "").await.status, 401);

    let job = ours.post("/v1/jobs", small("a")).await.json(202);
    for rest in ["", "?wait=1", "/proof", "/events"] {
        theirs.get(&path(&job, rest)).await.problem(404, "JOB_NOT_FOUND");
    }
    // With keys, any name may point at the service.
    let mut feed = ours.with("host", "prover.example").events("/v1/events").await;
    feed.next().await.unwrap();
    let (waiting, revoke) = (path(&job, "?wait=100"), format!("keys revoke {}", key["id"]));
    tokio::join!(ours.get(&waiting), deployment.operate(&revoke)).0.problem(401, "BAD_API_KEY");
    assert_eq!(feed.next().await.unwrap()["data"]["code"], "BAD_API_KEY");
}

#[tokio::test]
async fn both_protocols_share_one_limit_and_one_metric() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0 --max-queued-jobs 2 --max-calls 1").await;
    let (http, client) = (service.http(), service.client().await);
    let handled = |code| {
        format!(
            r#"grpc_server_handled_total{{grpc_code="{code}",grpc_method="SubmitJob",grpc_service="proofmill.v1.ProofService",grpc_type="unary"}}"#
        )
    };
    client.submit(tiny("a")).await.unwrap();
    until_metric(&service, &handled("OK"), 1.0).await;
    http.post("/v1/jobs", small("a")).await.json(202);
    until_metric(&service, &handled("OK"), 2.0).await;
    let full = http.post("/v1/jobs", small("a")).await;
    full.problem(429, "QUEUE_FULL");
    assert_eq!(full.headers["retry-after"], "1");
    until_metric(&service, &handled("ResourceExhausted"), 1.0).await;

    let feed = http.events("/v1/events").await;
    refused(client.submit(tiny("a")).await, StatusCode::ResourceExhausted, "OVERLOADED");
    drop(feed);
    eventually("a free call", async || (http.get("/v1/usage").await.status == 200).then_some(()))
        .await;
}

#[tokio::test]
async fn a_body_counts_before_it_is_parsed() {
    let deployment = Deployment::embedded().await;
    let flags = "--max-request-bytes 62MiB --max-circuit-bytes 1MiB --max-bytes-in-flight 64MiB";
    let service = deployment.serve(&format!("--workers 0 {flags}")).await;
    let (http, announcing) =
        (service.http(), |bytes: u64| format!("content-length: {bytes}\r\n\r\n{{"));
    for (route, bytes) in [("POST /v1/jobs", 63 << 20), ("PUT /v1/circuits/large", 2 << 20)] {
        assert_eq!(status_of(raw(&service, route, &announcing(bytes)).await).await, "413");
    }
    // This is not JSON, so only a count that comes before parsing can call it too large.
    let items = Http::new(service.url(), true).post("/v1/batch/submit", "{},".repeat(70_000)).await;
    assert!(items.problem(413, "LIMIT_EXCEEDED").to_string().contains("--max-bytes-in-flight"));

    let batch = async || http.post("/v1/batch/submit", json!({"jobs": []})).await.status;
    // If the batch is charged first, the unfinished request is the one that is refused.
    let fill_the_budget = async || {
        let unfinished = raw(&service, "POST /v1/jobs", &announcing(60 << 20)).await;
        http.get("/v1/usage").await;
        (batch().await == 429).then_some(unfinished)
    };
    drop(eventually("a full budget", fill_the_budget).await);
    eventually("room", async || (batch().await == 202).then_some(())).await;
}

#[tokio::test]
async fn a_caller_that_stalls_is_cut_off() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0 --idle-timeout 1 --max-calls 1").await;
    for route in ["POST /v1/jobs", "PUT /v1/circuits/gate", "POST /v1/stream/verify"] {
        assert_eq!(
            status_of(raw(&service, route, "content-length: 9\r\n\r\n{").await).await,
            "408"
        );
    }
    let mut headless = raw(&service, "GET /v1/usage", "").await;
    within("the end", headless.read_to_end(&mut Vec::new())).await.ok();

    let (http, file) = (service.http(), [AND.as_bytes(), &vec![b'\n'; 16 << 20]].concat());
    let patient = deployment.serve("--workers 0").await;
    patient.http().send("PUT /v1/circuits/gate", file).await.json(200);
    let mut unread = raw(&service, "GET /v1/circuits/gate/file", "\r\n").await;
    unread.read_u8().await.unwrap();
    eventually("a free call", async || (http.get("/v1/usage").await.status == 200).then_some(()))
        .await;
    let mut received = Vec::new();
    within("the end", unread.read_to_end(&mut received)).await.ok();
    assert!(received.len() < 16 << 20);
}

#[tokio::test]
async fn a_web_page_cannot_use_a_service_that_has_no_keys() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0").await;
    let (http, job) = (service.http(), small("a").to_string());
    for (header, value, status, code) in [
        ("origin", "https://page.example", 403, "ORIGIN_NOT_ALLOWED"),
        ("origin", "null", 403, "ORIGIN_NOT_ALLOWED"),
        ("origin", &service.url(), 403, "ORIGIN_NOT_ALLOWED"),
        ("sec-fetch-site", "cross-site", 403, "ORIGIN_NOT_ALLOWED"),
        ("sec-fetch-site", "same-site", 403, "ORIGIN_NOT_ALLOWED"),
        ("host", "page.example:50051", 403, "HOST_NOT_ALLOWED"),
        ("host", "127.0.0.1.page.example", 403, "HOST_NOT_ALLOWED"),
        ("content-type", "text/plain;application/json", 415, "UNSUPPORTED_MEDIA_TYPE"),
        ("content-type", "application/x-www-form-urlencoded", 415, "UNSUPPORTED_MEDIA_TYPE"),
        ("content-type", "multipart/form-data; boundary=a", 415, "UNSUPPORTED_MEDIA_TYPE"),
    ] {
        let refusal = http.with(header, value).send("POST /v1/jobs", job.clone()).await;
        refusal.problem(status, code);
        assert!(!refusal.headers.contains_key("access-control-allow-origin"));
    }
    // After DNS rebinding, a page can send any content type, but only over HTTP/1.1.
    for kind in ["application/grpc", "text/plain"] {
        let disguised = http.with("content-type", kind);
        let answer = disguised.send("POST /proofmill.v1.ProofService/GetUsage", &[0; 5][..]).await;
        answer.problem(404, "ROUTE_NOT_FOUND");
    }
    for host in ["LocalHost:1", "[::1]:50051", "10.0.0.7"] {
        assert_eq!(http.with("host", host).get("/v1/usage").await.json(200)["queued_jobs"], 0);
    }
}

#[tokio::test]
async fn only_the_listed_origins_and_hosts_are_let_in() {
    let deployment = Deployment::embedded().await;
    let flags = "--allow-origin https://App.example:443/,http://localhost:5173 --allow-host Prover";
    let service = deployment.serve(&format!("--workers 0 {flags}")).await;
    for (origin, is_listed) in [("https://app.example", true), ("http://app.example", false)] {
        let page = service.http().with("origin", origin).with("sec-fetch-site", "cross-site");
        let preflight =
            page.with("access-control-request-method", "POST").send("OPTIONS /v1/jobs", "").await;
        let answer = page.with("host", "prover:50051").post("/v1/jobs", "{}").await;
        assert_eq!(answer.status, if is_listed { 400 } else { 403 });
        for headers in [preflight.headers, answer.headers] {
            assert_eq!(
                headers.get("access-control-allow-origin").is_some_and(|it| it == origin),
                is_listed
            );
        }
    }
    for flag in
        ["--allow-origin *", "--allow-origin app.example", "--allow-origin https://a.example/page"]
    {
        deployment
            .folder
            .run(&format!("serve {flag}"))
            .await
            .fails(2, "such as https://app.example.com");
    }
    deployment
        .folder
        .run("serve --allow-host prover:50051")
        .await
        .fails(2, "no scheme, port or wildcard");
}

#[tokio::test]
#[ignore = "needs curl: run tests/run"]
async fn curl_gets_either_version_of_http_over_tls() {
    let (deployment, authority) = (Deployment::embedded().await, Authority::default());
    let [ca, cert, key] = authority.server_files();
    let service = deployment.serve(&format!("--workers 0 --tls-cert {cert} --tls-key {key}")).await;
    for version in ["1.1", "2"] {
        let url = format!("https://{}/v1/usage", service.address());
        let line = format!(
            "curl -sSf --noproxy '*' --http{version} --cacert {ca} -w '%{{http_version}}' {url}"
        );
        assert!(deployment.folder.bash(&line).await.ok().out.ends_with(&format!("}}\n{version}")));
    }
}
