//! circom circuits through the API, on each store.

use std::path::PathBuf;

use futures_util::{StreamExt, TryStreamExt, stream};
use proofmill_client::proto::exported_proof::Proof;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{
    Circuit, ExpectedStatement, JobSpec, JobState, ProofFormat, RegisterCircuitRequest,
    SnarkjsProof, VerifyRequest,
};
use proofmill_client::{Client, Result, StatusCode};
use proofmill_proto::proof_service_client::ProofServiceClient;
use proofmill_tests::{Deployment, eventually, within};

use crate::requests::{of, proved, refused, spec, until_running};

on_both_pairs![
    a_job_gets_its_public_values_from_the_wasm_and_its_proof_in_every_format,
    a_false_witness_fails_once_and_yields_no_proof,
    a_wasm_that_loops_or_grows_fails_its_own_job_alone,
    the_api_stays_small_whichever_function_of_a_wasm_fills_its_memory,
    a_wrong_signal_is_refused_at_submission_or_else_by_the_worker,
    a_mixed_batch_and_a_stream_answer_as_single_verification_does,
    a_worker_takes_only_what_fits_and_a_job_that_fits_none_says_so,
    a_key_of_a_gibibyte_is_stored_in_bounded_memory_and_deleted_again,
];

pub(crate) fn fixtures() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../proofs/groth16/fixtures")
}

pub(crate) fn fixture(circuit: &str, file: &str) -> Vec<u8> {
    std::fs::read(fixtures().join(circuit).join(file)).unwrap()
}

pub(crate) async fn add(client: &Client, name: &str, files: Vec<Vec<u8>>) -> Result<Circuit> {
    let first = RegisterCircuitRequest { name: name.into(), ..Default::default() };
    client.register_circuit(first, stream::iter(files).map(Into::into)).await
}

pub(crate) async fn add_as(client: &Client, name: &str, circuit: &str) -> Circuit {
    add(client, name, vec![fixture(circuit, "circuit.zkey"), fixture(circuit, "circuit.wasm")])
        .await
        .unwrap()
}

pub(crate) fn job(circuit: &str, witness: impl Into<Vec<u8>>) -> JobSpec {
    JobSpec { circuit: circuit.into(), witness: witness.into(), ..Default::default() }
}

pub(crate) fn request(circuit: &str, public: &[&str], source: Source) -> VerifyRequest {
    let public_values = public.iter().map(|&value| value.into()).collect();
    let statement =
        ExpectedStatement { circuit: circuit.into(), public_values, ..Default::default() };
    VerifyRequest { source: Some(source), statement: Some(statement), ..Default::default() }
}

fn snarkjs(circuit: &str) -> Source {
    let text = |file| String::from_utf8(fixture(circuit, file)).unwrap();
    Source::Snarkjs(SnarkjsProof {
        proof_json: text("proof.json"),
        public_json: Some(text("public.json")),
    })
}

async fn a_job_gets_its_public_values_from_the_wasm_and_its_proof_in_every_format(
    deployment: &Deployment,
) {
    let service = deployment.serve("--log-level trace").await;
    let client = service.client().await;
    assert_eq!(add_as(&client, "age", "range").await.kind, "zkey");
    let input =
        JobSpec { idempotency_key: "key".into(), ..job("age", fixture("range", "input.json")) };
    let id = client.submit(input.clone()).await.unwrap().id;
    let done = within("a job", client.wait(&id, |_| ())).await.unwrap();
    let statement = done.statement.as_ref().unwrap();
    assert_eq!(
        (&statement.public_values[..], statement.security_bits),
        (&["18", "130"].map(String::from)[..], 100)
    );
    assert_eq!(client.submit(input.clone()).await.unwrap(), done);
    assert!(!service.log().contains("checking range"));

    let key =
        client.download_circuit("age").await.unwrap().map_ok(Vec::from).try_concat().await.unwrap();
    assert!(key == fixture("range", "verification_key.json"));
    assert_eq!(
        add(&client, "key", vec![key]).await.unwrap().verifier_hash,
        statement.verifier_hash
    );
    let error = refused(
        client.submit(job("key", "{}")).await,
        StatusCode::InvalidArgument,
        "INVALID_FIELD",
    );
    assert!(error.message.contains("only verifies"));
    let Proof::Snarkjs(files) = client.export(&id, ProofFormat::Snarkjs).await.unwrap() else {
        panic!()
    };
    for (public, valid) in [(["18", "130"], true), (["18", "131"], false)] {
        for source in [Source::JobId(id.clone()), Source::Snarkjs(files.clone())] {
            assert_eq!(client.verify(request("key", &public, source)).await.unwrap().valid, valid);
        }
    }
    let prove = proofmill_proto::ProveRequest {
        job: Some(input),
        format: ProofFormat::Calldata.into(),
        omit_proof: true,
    };
    let reply =
        ProofServiceClient::connect(service.url()).await.unwrap().prove(prove).await.unwrap();
    let exported = reply.into_inner().message().await.unwrap().unwrap().exported.unwrap().proof;
    assert_eq!(exported, client.export(&id, ProofFormat::Calldata).await.ok());

    add_as(&client, "multiplier-bls12-381", "multiplier-bls12-381").await;
    let on_bls = job("multiplier-bls12-381", r#"{"a": 2, "b": 3}"#);
    let with_context = JobSpec { context: b"nonce".into(), ..on_bls.clone() };
    let refusals = [
        (on_bls, ProofFormat::Calldata, "format"),
        (spec("abc"), ProofFormat::Snarkjs, "format"),
        (with_context, ProofFormat::Unspecified, "job.context"),
        (job("age", r#"{"value": 1}"#), ProofFormat::Unspecified, "job.witness"),
    ];
    for (spec, format, field) in refusals {
        let error = refused(
            client.start_for(spec, format).await,
            StatusCode::InvalidArgument,
            "INVALID_FIELD",
        );
        assert_eq!(error.field.unwrap(), field);
    }
    assert_eq!(client.list_jobs(Default::default()).await.unwrap().jobs.len(), 1);
}

async fn a_false_witness_fails_once_and_yields_no_proof(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    add_as(&client, "age", "range").await;
    let mut wtns = fixture("range", "witness.wtns");
    wtns[76 + 32 * 50] ^= 1;
    let other_values = vec!["18".into(), "131".into()];
    let cases = [
        (job("age", wtns), "self-check"),
        (job("age", fixture("range", "bad-input.json")), "Between_1 line 23"),
        (
            JobSpec { public_values: other_values, ..job("age", fixture("range", "input.json")) },
            "public values",
        ),
    ];
    for (spec, cause) in cases {
        let accepted = client.start(spec).await.unwrap();
        let id = accepted.id().to_owned();
        let error = refused(
            within("a job", accepted.finish()).await,
            StatusCode::InvalidArgument,
            "FALSE_WITNESS",
        );
        assert!(error.message.contains(cause), "{error}");
        let job = client.job(&id).await.unwrap();
        assert_eq!((job.state(), job.attempts, job.proof_bytes), (JobState::Failed, 1, 0));
    }
}

/// Returns a wasm that fits the key of `multiplier`, and that runs `body` as its circuit.
pub(crate) fn hostile_wasm(body: &str) -> Vec<u8> {
    wasm_with(1, "setInputSignal", body)
}

/// Returns a wasm that fits the key of `multiplier`, and whose signals have one value in all. The
/// wasm declares `pages` of memory, and its function `name` begins with `body`.
fn wasm_with(pages: u32, name: &str, body: &str) -> Vec<u8> {
    let prime: String = fixture("multiplier", "witness.wtns")[28..60]
        .iter()
        .map(|byte| format!("\\{byte:02x}"))
        .collect();
    let functions = [
        ("start", "", ""),
        ("getSharedRWMemoryStart", "(result i32)", "i32.const 0"),
        ("getFieldNumLen32", "(result i32)", "i32.const 8"),
        ("getWitnessSize", "(result i32)", "i32.const 4"),
        ("getInputSize", "(result i32)", "i32.const 1"),
        ("getInputSignalSize", "(param i32 i32) (result i32)", "i32.const 1"),
        ("getRawPrime", "", ""),
        ("init", "(param i32)", ""),
        ("getWitness", "(param i32)", ""),
        ("setInputSignal", "(param i32 i32 i32)", ""),
    ];
    let functions = functions.map(|(function, signature, result)| {
        let body = if function == name { body } else { "" };
        format!(r#"(func ${function} (export "{function}") {signature} {body} {result})"#)
    });
    let text = format!(
        r#"(module (memory (export "memory") {pages}) (data (i32.const 0) "{prime}") {} (start $start))"#,
        functions.concat()
    );
    wat::parse_str(text).unwrap()
}

async fn a_wasm_that_loops_or_grows_fails_its_own_job_alone(deployment: &Deployment) {
    let service = deployment.serve("--workers 2 --wasm-timeout 1h").await;
    let client = service.client().await;
    for (name, body) in
        [("loops", "(loop br 0)"), ("grows", "(loop (drop (memory.grow (i32.const 16))) br 0)")]
    {
        add(&client, name, vec![fixture("multiplier", "circuit.zkey"), hostile_wasm(body)])
            .await
            .unwrap();
    }
    let looping = client.submit(job("loops", r#"{"a": 1}"#)).await.unwrap().id;
    until_running(&client, &looping).await;
    let error = refused(
        within("a job", client.prove(job("grows", r#"{"a": 1}"#))).await,
        StatusCode::InvalidArgument,
        "LIMIT_EXCEEDED",
    );
    assert!(error.message.contains("memory"), "{error}");
    proved(&client, &client.submit(spec("abc")).await.unwrap().id, &spec("abc")).await;
    client.cancel(&looping).await.unwrap();
    let busy = r#"proofmill_worker_slots_busy{device="cpu"}"#;
    eventually("the wasm to stop", async || (service.metric(busy).await == 0.0).then_some(()))
        .await;
    service.stop().await;

    let service = deployment.serve("--wasm-timeout 0.2").await;
    let outcome = within("a job", service.client().await.prove(job("loops", r#"{"a": 1}"#))).await;
    assert!(
        refused(outcome, StatusCode::InvalidArgument, "LIMIT_EXCEEDED")
            .message
            .contains("--wasm-timeout")
    );
}

async fn the_api_stays_small_whichever_function_of_a_wasm_fills_its_memory(
    deployment: &Deployment,
) {
    const PAGES: u32 = 4096;
    const MEMORY_BYTES: u32 = PAGES << 16;
    let fill =
        format!("(memory.fill (i32.const 64) (i32.const 1) (i32.const {}))", MEMORY_BYTES - 64);
    let service = deployment.serve("--workers 0").await;
    let client = service.client().await;
    for name in ["start", "getInputSignalSize", "getInputSize", "getWitnessSize", "init"] {
        let files = vec![fixture("multiplier", "circuit.zkey"), wasm_with(PAGES, name, &fill)];
        // On a busy machine, filling the memory can outlast the two seconds that a wasm has to describe itself.
        let added = async || add(&client, &name.to_lowercase(), files.clone()).await.ok();
        let circuit = eventually("an upload", added).await;
        let input = job(&circuit.id, r#"{"a": 1}"#);
        let queued = client.submit_batch(vec![input.clone(); 4]).await.unwrap();
        assert!(queued.iter().all(|job| job.state() == JobState::Queued));

        // To compare a retry that has another witness, a child process runs the wasm.
        let keyed = JobSpec { idempotency_key: name.into(), ..input };
        let first = client.submit(keyed.clone()).await.unwrap();
        let retry = JobSpec { witness: br#"{"b": 1}"#.into(), ..keyed };
        assert_eq!(client.submit(retry).await.unwrap().id, first.id);

        // A verifier who names the file's id makes the API read the file afresh.
        for reference in [&circuit.id, &circuit.verifier_hash] {
            let verdict = client.verify(request(reference, &["33"], snarkjs("multiplier"))).await;
            assert!(verdict.unwrap().valid);
        }
        let key = client.download_circuit(&circuit.id).await.unwrap().map_ok(Vec::from);
        assert!(key.try_concat().await.unwrap() == fixture("multiplier", "verification_key.json"));

        let peak = service.peak_memory_bytes();
        assert!(peak < u64::from(MEMORY_BYTES / 2), "{name}: {peak}");
    }
}

async fn a_wrong_signal_is_refused_at_submission_or_else_by_the_worker(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    add_as(&client, "from-circom", "multiplier").await;
    let other = vec![fixture("multiplier", "circuit.zkey"), wasm_with(1, "init", "")];
    add(&client, "other", other).await.unwrap();
    let (input, cause) = (r#"{"a": [], "b": 1}"#, r#"signal "a" needs 1 value, got 0"#);

    let at_submission = client.submit(job("from-circom", input)).await;
    let error = refused(at_submission, StatusCode::InvalidArgument, "INVALID_FIELD");
    assert!(error.message.contains(cause), "{error}");

    let id = client.submit(job("other", input)).await.unwrap().id;
    let failed = within("a job", client.wait(&id, |_| ())).await.unwrap();
    let error = failed.error.unwrap();
    assert!(error.code == "INVALID_FIELD" && error.message.contains(cause), "{error:?}");
    assert_eq!(failed.attempts, 1);
}

async fn a_mixed_batch_and_a_stream_answer_as_single_verification_does(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    let mut kinds = Vec::new();
    for name in ["multiplier", "multiplier-bls12-381", "no-publics", "multiplier-no-contribution"] {
        add(&client, name, vec![fixture(name, "verification_key.json")]).await.unwrap();
        kinds.push(request(name, &[], snarkjs(name)));
    }
    let zkboo = Source::Proof(client.prove(spec("abc")).await.unwrap().file);
    let mut false_proof = request("multiplier", &["34"], snarkjs("multiplier"));
    if let Some(Source::Snarkjs(files)) = &mut false_proof.source {
        files.public_json = None;
    }
    kinds.extend([
        false_proof,
        of("abc", zkboo.clone()),
        request("multiplier", &["33"], zkboo),
        request("multiplier", &[], snarkjs("multiplier-bls12-381")),
        request("nothing", &[], snarkjs("multiplier")),
    ]);
    let mut singly = Vec::new();
    for request in &kinds {
        singly.push(client.verify(request.clone()).await.map_err(|error| error.code.unwrap()));
    }
    let codes = singly.iter().map(|answer| match answer {
        Ok(response) => response.reason.as_ref().map_or("", |reason| &reason.code),
        Err(code) => code,
    });
    let expected = [
        "",
        "",
        "",
        "INSUFFICIENT_SECURITY",
        "FALSE_PROOF",
        "",
        "STATEMENT_MISMATCH",
        "MALFORMED_PROOF",
        "CIRCUIT_NOT_FOUND",
    ];
    assert_eq!(codes.collect::<Vec<_>>(), expected);

    let order: Vec<_> =
        (0..300).map(|index| if index % 7 == 3 { index / 7 % kinds.len() } else { 0 }).collect();
    let requests: Vec<_> = order.iter().map(|&kind| kinds[kind].clone()).collect();
    let streamed =
        client.verify_stream(stream::iter(requests.clone())).await.unwrap().try_collect().await;
    for answers in [client.verify_batch(requests).await.unwrap(), streamed.unwrap()] {
        let answers = answers.into_iter().map(|answer| answer.map_err(|reason| reason.code));
        assert!(answers.eq(order.iter().map(|&kind| singly[kind].clone())));
    }
}

async fn a_worker_takes_only_what_fits_and_a_job_that_fits_none_says_so(deployment: &Deployment) {
    let small = deployment.serve("--memory-bytes 4MiB --oversize-timeout 1h").await;
    let client = small.client().await;
    let large = client.submit(spec([0; 1000])).await.unwrap().id;
    proved(&client, &client.submit(spec("abc")).await.unwrap().id, &spec("abc")).await;
    assert_eq!(client.job(&large).await.unwrap().state(), JobState::Queued);
    small.stop().await;

    let small = deployment.serve("--memory-bytes 4MiB --oversize-timeout 0").await;
    let failed = within("a job", small.client().await.wait(&large, |_| ())).await.unwrap();
    let error = failed.error.unwrap();
    assert!(
        error.code == "JOB_TOO_LARGE" && error.message.contains("the largest has 4 MiB"),
        "{error:?}"
    );
    small.stop().await;

    // Each of these fits alone, and no two fit together.
    let service =
        deployment.serve("--workers 2 --memory-bytes 200MiB --wasm-timeout 1h --poll 0").await;
    let client = service.client().await;
    add(&client, "loops", vec![fixture("multiplier", "circuit.zkey"), hostile_wasm("(loop br 0)")])
        .await
        .unwrap();
    add_as(&client, "multiplier", "multiplier").await;
    let first = client.submit(job("loops", r#"{"a": 1}"#)).await.unwrap().id;
    until_running(&client, &first).await;
    let second = client.submit(job("multiplier", r#"{"a": 2, "b": 3}"#)).await.unwrap().id;
    let from_a_wtns = client.prove(job("multiplier", fixture("multiplier", "witness.wtns")));
    within("a job that needs no wasm", from_a_wtns).await.unwrap();
    assert_eq!(client.job(&second).await.unwrap().state(), JobState::Queued);
    client.cancel(&first).await.unwrap();
    assert_eq!(
        within("a job", client.wait(&second, |_| ())).await.unwrap().state(),
        JobState::Succeeded
    );
}

async fn a_key_of_a_gibibyte_is_stored_in_bounded_memory_and_deleted_again(
    deployment: &Deployment,
) {
    const MEBIBYTES: usize = 1024;
    // The key's last section, the contributions, is replaced with 2^24 H points at infinity.
    let mut start = fixture("multiplier", "circuit.zkey");
    start.truncate(start.len() - (12 + 471) - 256);
    let end = start.len();
    start[end - 8..].copy_from_slice(&((MEBIBYTES as u64) << 20).to_le_bytes());
    start[120..124].copy_from_slice(&(MEBIBYTES as u32 * (1 << 14)).to_le_bytes());
    start[8] = 9;

    let service = deployment.serve("--workers 0").await;
    let client = service.client().await;
    let first =
        RegisterCircuitRequest { name: "large".into(), data: start.into(), ..Default::default() };
    let rest = stream::repeat(vec![0; 1 << 20].into()).take(MEBIBYTES);
    assert!(client.register_circuit(first, rest).await.unwrap().size_bytes > 1 << 30);
    assert!(client.verify(request("large", &[], snarkjs("multiplier"))).await.unwrap().valid);
    assert!(service.peak_memory_bytes() < 300 << 20, "{}", service.peak_memory_bytes());

    client.delete_circuit("large").await.unwrap();
    let rows = "SELECT (SELECT count(*) FROM circuit_chunks) + (SELECT count(*) FROM loose_files)";
    eventually("the sweeper", async || (deployment.count(rows).await == 0).then_some(())).await;
    assert_eq!(service.metric("proofmill_stored_bytes").await, 0.0);
}
