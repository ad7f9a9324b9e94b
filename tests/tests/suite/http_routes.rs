//! What each route of the HTTP API does.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use proofmill_tests::{Deployment, Http};
use serde_json::{Value, json};

use crate::circom::fixture;
use crate::requests::digest;

pub(crate) fn small(text: &str) -> Value {
    json!({"circuit": "sha256", "system": "vole", "text": text})
}

pub(crate) fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

pub(crate) fn path(job: &Value, rest: &str) -> String {
    format!("/v1/jobs/{}{rest}", job["id"].as_str().unwrap())
}

#[tokio::test]
async fn a_proof_is_made_downloaded_and_verified_over_both_versions_of_http() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    for http in [false, true].map(|speaks_http2| Http::new(service.url(), speaks_http2)) {
        let request =
            with(small("caf\u{e9}"), json!({"context_text": "order 17", "params": {"length": 5}}));
        let accepted = http.post("/v1/jobs", request).await;
        assert_eq!(accepted.headers["location"], path(&accepted.json(202), ""));
        let job = http.get(&path(&accepted.json(202), "?wait=100")).await.json(200);
        let line = format!("jobs get {} --server {}", job["id"], service.url());
        assert_eq!(job, deployment.folder.json(&line).await);
        assert_eq!(
            (&job["state"], &job["public"]),
            (&json!("succeeded"), &json!([digest("caf\u{e9}")]))
        );

        let file = http.get(&path(&job, "/proof")).await.body;
        let claim = with(job.clone(), json!({"proof": BASE64_STANDARD.encode(file)}));
        assert_eq!(http.post("/v1/verify", &claim).await.json(200)["valid"], true);
        for other in
            [json!({"context": "00"}), json!({"public": [digest("b")]}), json!({"proof": "AAAA"})]
        {
            let verdict = http.post("/v1/verify", with(claim.clone(), other)).await.json(200);
            assert!(verdict["valid"] == false && verdict["reason_code"].is_string(), "{verdict}");
        }
        for field in ["contxt", "security_bits"] {
            let misspelt = json!({"circuit": "sha256", "job_id": job["id"], field: 256});
            assert_eq!(
                http.post("/v1/verify", misspelt).await.problem(400, "INVALID_FIELD")["field"],
                field
            );
        }

        let proved =
            http.post("/v1/prove", json!({"circuit": "sha256", "hex": "0x6162"})).await.json(200);
        assert_eq!(proved["public"][0], digest("ab"));
        assert_eq!(http.post("/v1/verify", &proved).await.json(200)["valid"], true);
        assert_eq!(http.send(&format!("DELETE {}", path(&job, "")), "").await.status, 204);
        http.get(&path(&job, "")).await.problem(404, "JOB_NOT_FOUND");
    }
}

#[tokio::test]
async fn a_wait_answers_200_only_for_a_job_that_has_ended_and_a_retry_finds_its_job() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0").await;
    let http = service.http().with("idempotency-key", "order 17");
    let job = http.post("/v1/jobs?wait=0.05", small("a")).await.json(202);
    assert_eq!(http.post("/v1/jobs", small("a")).await.json(202), job);
    http.post("/v1/jobs", small("b")).await.problem(409, "IDEMPOTENCY_KEY_REUSED");
    http.get(&path(&job, "/proof")).await.problem(409, "WRONG_JOB_STATE");

    let mut changes = http.events(&path(&job, "/events")).await;
    assert_eq!(changes.next().await.unwrap()["data"]["state"], "queued");
    let cancel = path(&job, "/cancel");
    let (waited, _) =
        tokio::join!(http.post("/v1/jobs?wait=100", small("a")), http.post(&cancel, ""));
    assert_eq!(waited.json(200)["state"], "cancelled");
    assert_eq!(changes.next().await.unwrap()["data"]["state"], "cancelled");
    assert_eq!(changes.next().await, None);

    // A shutdown must not hide the id of a job that was accepted.
    let other = service.http();
    let stop = async {
        let is_stored =
            async || (http.get("/v1/usage").await.json(200)["queued_jobs"] == 2).then_some(());
        proofmill_tests::eventually("a job", is_stored).await;
        service.stop().await;
    };
    let (waited, proved, ()) = tokio::join!(
        other.post("/v1/jobs?wait=100", small("c")),
        other.post("/v1/prove", small("d")),
        stop
    );
    assert_eq!(waited.json(202)["state"], "queued");
    assert_eq!(proved.problem(503, "SHUTTING_DOWN")["job_id"].as_str().unwrap().len(), 36);
}

#[tokio::test]
async fn a_circom_circuit_is_uploaded_and_its_large_numbers_stay_exact() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let (http, file) = (service.http(), |name| fixture("multiplier", name));
    let upload = [file("circuit.zkey"), file("circuit.wasm")].concat();
    let circuit = http.send("PUT /v1/circuits/product", upload).await.json(200);
    assert_eq!(http.get("/v1/circuits").await.json(200)["circuits"], json!([circuit]));
    assert_eq!(http.get("/v1/circuits/product").await.json(200), circuit);
    let key = http.get("/v1/circuits/product/file").await.body;
    http.send("PUT /v1/circuits/product", key.clone()).await.problem(409, "CIRCUIT_NAME_TAKEN");
    http.send("PUT /v1/circuits/key", key).await.json(200);

    let request =
        r#"{"circuit": "product", "input": {"a": 123456789012345678901234567891, "b": 3}}"#;
    let job = http.post("/v1/jobs?wait=100", request).await.json(200);
    let snarkjs = http.get(&path(&job, "/proof?format=snarkjs")).await.json(200);
    assert_eq!(snarkjs["publicSignals"], json!(["370370367037037036703703703673"]));
    let calldata = http.get(&path(&job, "/proof?format=calldata")).await.body;
    assert!(calldata.starts_with(b"[\"0x"));
    for (public, is_valid) in [(&snarkjs["publicSignals"], true), (&json!(["33"]), false)] {
        let claim = json!({"circuit": "key", "public": public, "proof": snarkjs["proof"]});
        assert_eq!(http.post("/v1/verify", claim).await.json(200)["valid"], is_valid);
    }
    let spread = with(snarkjs.clone(), json!({"circuit": "key"}));
    assert_eq!(http.post("/v1/verify", spread).await.json(200)["valid"], true);
    // The prover wrote what is inside `proof`, so values in there do not name the statement.
    let nested = json!({"circuit": "key", "proof": snarkjs});
    assert_eq!(
        http.post("/v1/verify", nested).await.problem(400, "INVALID_FIELD")["field"],
        "public"
    );

    assert_eq!(http.send("DELETE /v1/circuits/product", "").await.status, 204);
    http.post("/v1/jobs", request).await.problem(404, "CIRCUIT_NOT_FOUND");
}

#[tokio::test]
async fn the_feed_resumes_after_any_one_job_and_ends_with_a_problem() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let (http, jobs) = (service.http(), ["a", "b", "c"].map(small));
    for job in http.post("/v1/batch/submit", json!({"jobs": jobs})).await.json(202)["jobs"]
        .as_array()
        .unwrap()
    {
        http.get(&path(job, "?wait=100")).await.json(200);
    }
    let (mut feed, mut ended) = (http.events("/v1/events?with_proofs=true").await, Vec::new());
    assert_eq!(feed.next().await.unwrap()["data"], Value::Null);
    for _ in 0..3 {
        ended.push(feed.next().await.unwrap());
    }
    let requests: Vec<_> = ended.iter().map(|event| &event["data"]).collect();
    let results = http.post("/v1/batch/verify", json!({"requests": requests})).await.json(200);
    assert_eq!([0, 1, 2].map(|at| &results["results"][at]["valid"]), [true; 3]);

    // A browser reconnects to the same URL, so the header must come before `from_now`.
    let again = http.with("last-event-id", ended[0]["id"].as_str().unwrap());
    let mut resumed = again.events("/v1/events?from_now=true&with_proofs=true").await;
    assert_eq!(resumed.next().await.unwrap(), json!({"id": ended[0]["id"]}));
    assert_eq!([resumed.next().await.unwrap(), resumed.next().await.unwrap()], ended[1..]);
    http.with("last-event-id", "nonsense").get("/v1/events").await.problem(400, "INVALID_FIELD");

    service.stop().await;
    let last = feed.next().await.unwrap();
    assert!(last["event"] == "problem" && last["data"]["code"] == "SHUTTING_DOWN", "{last}");
    assert_eq!(feed.next().await, None);
}

#[tokio::test]
async fn many_jobs_are_listed_read_cancelled_and_deleted() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0").await;
    let http = service.http();
    let bad = json!({"jobs": [small("a"), {"circuit": "sha256"}]});
    assert_eq!(
        http.post("/v1/batch/submit", bad).await.problem(400, "INVALID_FIELD")["field"],
        "jobs[1].witness"
    );
    let jobs = http
        .post("/v1/batch/submit", json!({"jobs": (["a", "b", "c"].map(small))}))
        .await
        .json(202);
    let jobs = jobs["jobs"].as_array().unwrap();

    let page = http.get("/v1/jobs?page_size=2&state=queued").await.json(200);
    assert_eq!(page["jobs"], json!([jobs[2], jobs[1]]));
    let rest = http
        .get(&format!("/v1/jobs?page_token={}", page["next_page_token"].as_str().unwrap()))
        .await;
    assert_eq!(rest.json(200), json!({"jobs": [jobs[0]], "next_page_token": null}));
    let ids = json!({"ids": [jobs[0]["id"]]});
    assert_eq!(http.post("/v1/batch/get", &ids).await.lines(), jobs[..1]);

    for unclear in
        [json!({}), json!({"ids": []}), json!({"ids": [], "filter": {}}), json!({"filter": []})]
    {
        http.post("/v1/batch/cancel", unclear).await.problem(400, "INVALID_FIELD");
    }
    assert_eq!(http.post("/v1/batch/cancel", &ids).await.json(200)["cancelled"], 1);
    for (time, deleted) in [("2001-01-01T00:00:00+02:00", 0), ("2999-01-01T00:00:00Z", 1)] {
        let filter = json!({"filter": {"state": "cancelled", "created_before": time}});
        assert_eq!(http.post("/v1/batch/delete", filter).await.json(200)["deleted"], deleted);
    }
}

#[tokio::test]
async fn a_stream_answers_each_line_until_one_cannot_be_read() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--max-request-bytes 30KiB").await;
    let http = service.http();
    let good = http.post("/v1/prove", small("a")).await.json(200);
    let [other, unknown] =
        [json!({"context": "00"}), json!({"circuit": "nope"})].map(|it| with(good.clone(), it));
    for (last, code) in
        [("[".into(), "MALFORMED_REQUEST"), (" ".repeat(200 << 10), "LIMIT_EXCEEDED")]
    {
        let body = format!("{good}\r\n\n{other}\n{unknown}\n{good}\n{last}");
        // Over HTTP/1.1, a refusal resets a connection on which the client is still sending.
        let lines = Http::new(service.url(), true).post("/v1/stream/verify", body).await.lines();
        let answers: Vec<_> =
            lines.iter().map(|line| json!([line["valid"], line["checked"]])).collect();
        assert_eq!(
            answers[..3],
            [json!([true, true]), json!([false, true]), json!([false, false])]
        );
        assert_eq!(lines.last().unwrap()["problem"]["code"], code);
    }
    assert_eq!(http.post("/v1/stream/verify", format!("{good}\n{good}")).await.lines().len(), 2);
}

#[tokio::test]
async fn a_bad_request_is_told_its_cause_and_never_its_secret() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0 --log-level trace").await;
    let (http, invalid, malformed) = (service.http(), "INVALID_FIELD", "MALFORMED_REQUEST");
    for (body, code, cause) in [
        (r#"{"circuit": "sha256", "text": 7654321}"#, invalid, r#""text" must be a string"#),
        (r#"{"circuit": "sha256", "hex": "7654321z"}"#, invalid, "digit 8 is not a hex digit"),
        (r#"{"circuit": "sha256", "input": "7654321"}"#, invalid, r#""input" must be an object"#),
        (r#"{"circuit": "sha256", "text": "7654321", "hex": "00"}"#, invalid, "exactly one of"),
        (
            r#"{"circuit": "sha256", "text": "a", "text": "7654321"}"#,
            invalid,
            "duplicate field `text`",
        ),
        (r#"{"circuit": "sha256", "txt": "7654321"}"#, invalid, "unknown field `txt`"),
        (
            r#"{"circuit": "sha256", "text": "a", "priority": "7654321, expected "}"#,
            invalid,
            "`low`",
        ),
        (r#"{"circuit": "sha256", "text": "a", "context": "order"}"#, invalid, "context_text"),
        (r#"{"circuit": "keccak256", "input": {"a": 7654321}}"#, invalid, "hashes a message"),
        (r#"{"circuit": "sha256", "text": "a", "public": "7654321"}"#, invalid, "must be a list"),
        (r#"{"text": "7654321"}"#, invalid, "missing field `circuit`"),
        (r#""7654321""#, malformed, "the body must be an object"),
        (r#"{"circuit": "sha256", "text": "7654321"#, malformed, "line 1 column 38"),
        (r#"{"circuit": "sha256", "text": "a"} 7654321"#, malformed, "trailing characters"),
    ] {
        let problem = http.post("/v1/jobs", body).await.problem(400, code);
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
        assert!(!problem.to_string().contains("7654321"), "{problem}");
    }
    // Replacing the bad byte would prove another message.
    let latin1 = &b"{\"circuit\": \"sha256\", \"text\": \"caf\xe9\"}"[..];
    assert!(
        http.send("POST /v1/jobs", latin1)
            .await
            .problem(400, malformed)
            .to_string()
            .contains("not UTF-8")
    );
    http.post("/v1/jobs", format!("\u{feff}{}\r\n", small("7654321"))).await.json(202);

    for (query, code) in [
        ("wait=-1", invalid),
        ("wait=NaN", invalid),
        ("wait=soon", malformed),
        ("wiat=1", malformed),
    ] {
        http.post(&format!("/v1/jobs?{query}"), small("a")).await.problem(400, code);
    }
    http.get("/v1/jobs/%ff").await.problem(400, malformed);
    http.get("/").await.problem(404, "ROUTE_NOT_FOUND");
    let wrong_method = http.get("/v1/verify").await;
    wrong_method.problem(405, "METHOD_NOT_ALLOWED");
    assert_eq!(wrong_method.headers["allow"], "POST");
    assert!(!service.stop().await.contains("7654321"));
}

#[tokio::test]
async fn a_hashs_key_takes_no_input_object() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    deployment.folder.run("setup blake3 --param length=7 -o keys --json").await;
    deployment
        .folder
        .json(&format!("circuits add seven keys/proving.key --server {}", service.url()))
        .await;
    let problem =
        service.http().post("/v1/jobs", r#"{"circuit": "seven", "input": {"a":1}}"#).await;
    assert!(
        problem.problem(400, "INVALID_FIELD")["detail"]
            .as_str()
            .unwrap()
            .contains("hashes a message")
    );
}
