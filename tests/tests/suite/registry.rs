//! `CircuitService`, on each store.

use futures_util::{TryStreamExt, stream};
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{
    Circuit, ExpectedStatement, JobSpec, ListCircuitsRequest, RegisterCircuitRequest, VerifyRequest,
};
use proofmill_client::{Client, Result, StatusCode};
use proofmill_tests::{Deployment, eventually, within};

use crate::requests::refused;

on_both_pairs![
    names_point_to_immutable_circuits,
    a_bad_upload_is_refused_and_nothing_is_stored,
    removing_or_moving_a_name_breaks_no_job_and_no_stored_proof,
];

pub(crate) const AND: &str = "1 3\n2 1 1\n1 1\n2 1 0 1 2 AND\n";
pub(crate) const XOR: &str = "1 3\n2 1 1\n1 1\n2 1 0 1 2 XOR\n";

fn named(name: &str) -> RegisterCircuitRequest {
    RegisterCircuitRequest { name: name.into(), ..Default::default() }
}

async fn add(client: &Client, first: RegisterCircuitRequest, file: &str) -> Result<Circuit> {
    let pieces: Vec<_> =
        file.as_bytes().chunks(700_000).map(|piece| piece.to_vec().into()).collect();
    client.register_circuit(first, stream::iter(pieces)).await
}

async fn names(client: &Client) -> Vec<String> {
    let (mut request, mut names) =
        (ListCircuitsRequest { page_size: 2, ..Default::default() }, Vec::new());
    loop {
        let page = client.list_circuits(request.clone()).await.unwrap();
        names.extend(page.circuits.into_iter().map(|circuit| circuit.name));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            names.sort();
            return names;
        }
    }
}

async fn names_point_to_immutable_circuits(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    let racing =
        futures_util::future::join_all((0..4).map(|_| add(&client, named("one"), AND))).await;
    let first = client.circuit("one").await.unwrap();
    assert!(racing.into_iter().all(|added| added.unwrap() == first));
    refused(add(&client, named("one"), XOR).await, StatusCode::AlreadyExists, "CIRCUIT_NAME_TAKEN");
    let by_id = RegisterCircuitRequest { id: first.id.clone(), ..named("two") };
    assert_eq!(add(&client, by_id, "").await.unwrap().verifier_hash, first.verifier_hash);

    // The padded file is longer than one message may be, and is still the same circuit.
    let spaced = AND.replace('\n', &format!("{}\r\n", " ".repeat(1_200_000)));
    let long = add(&client, named("long"), &spaced).await.unwrap();
    assert!(long.id != first.id && long.verifier_hash == first.verifier_hash);
    let downloaded =
        client.download_circuit("long").await.unwrap().map_ok(Vec::from).try_concat().await;
    assert!(downloaded.unwrap() == spaced.as_bytes());
    let witness = br#"{"inputs": ["1", "1"]}"#.into();
    within(
        "a proof",
        client.prove(JobSpec { circuit: "long".into(), witness, ..Default::default() }),
    )
    .await
    .unwrap();
    assert_eq!(names(&client).await, ["long", "one", "two"]);

    client.delete_circuit("one").await.unwrap();
    assert_eq!(client.circuit(&first.id).await.unwrap().name, "two");
    let moved =
        add(&client, RegisterCircuitRequest { replace: true, ..named("two") }, XOR).await.unwrap();
    assert_eq!(client.circuit("two").await.unwrap(), moved);
    assert_eq!(names(&client).await, ["", "long", "two"]);
    for circuit in [&first.id, &moved.id] {
        client.delete_circuit(circuit).await.unwrap();
        refused(client.circuit(circuit).await, StatusCode::NotFound, "CIRCUIT_NOT_FOUND");
    }
    assert_eq!(names(&client).await, ["long"]);
}

async fn a_bad_upload_is_refused_and_nothing_is_stored(deployment: &Deployment) {
    let service = deployment.serve("--max-circuit-bytes 100").await;
    let client = service.client().await;
    let with_id = || RegisterCircuitRequest { id: "0".repeat(64), ..named("a") };
    let cases = [
        (named("sha256"), AND, "INVALID_FIELD", "reserved"),
        (named("a'; --\0"), AND, "INVALID_FIELD", "cannot be a name"),
        (named(&"0".repeat(64)), AND, "INVALID_FIELD", "cannot be a name"),
        (named("a"), "", "INVALID_FIELD", "empty"),
        (
            named("a"),
            &AND.replace("0 1 2", "0 2 2"),
            "INVALID_FIELD",
            "line 4: wire 2 is used before",
        ),
        (named("a"), &format!("{AND:101}"), "LIMIT_EXCEEDED", "--max-circuit-bytes"),
        (with_id(), AND, "INVALID_FIELD", "does not have the id"),
    ];
    for (first, file, code, cause) in cases {
        let error = refused(add(&client, first, file).await, StatusCode::InvalidArgument, code);
        assert!(error.message.contains(cause), "{error}");
    }
    refused(add(&client, with_id(), "").await, StatusCode::NotFound, "CIRCUIT_NOT_FOUND");
    assert_eq!(
        (names(&client).await.len(), service.metric("proofmill_stored_bytes").await),
        (0, 0.0)
    );
    add(&client, named("a"), &format!("{AND:100}")).await.unwrap();
    assert_eq!(service.metric("proofmill_stored_bytes").await, 100.0 + 1024.0, "with its name");
}

async fn removing_or_moving_a_name_breaks_no_job_and_no_stored_proof(deployment: &Deployment) {
    let idle = deployment.serve("--workers 0").await;
    let client = idle.client().await;
    let spec = JobSpec {
        circuit: "gate".into(),
        witness: br#"{"inputs": ["1", "1"]}"#.into(),
        ..Default::default()
    };
    let mut jobs = Vec::new();
    for (file, output) in [(AND, "1"), (XOR, "0")] {
        let circuit = add(&client, RegisterCircuitRequest { replace: true, ..named("gate") }, file)
            .await
            .unwrap();
        jobs.push((client.submit(spec.clone()).await.unwrap().id, circuit, output));
    }
    client.delete_circuit("gate").await.unwrap();
    client.delete_circuit(&jobs[0].1.id).await.unwrap();
    let by_id = JobSpec { circuit: jobs[0].1.id.clone(), ..spec.clone() };
    for removed in [spec, by_id] {
        refused(client.submit(removed).await, StatusCode::NotFound, "CIRCUIT_NOT_FOUND");
    }
    idle.stop().await;

    let service = deployment.serve("").await;
    let client = service.client().await;
    let verify = async |id: &str, circuit: &str, output: &str| {
        let statement = ExpectedStatement {
            circuit: circuit.into(),
            public_values: vec![output.into()],
            ..Default::default()
        };
        let (source, any_statement) = (Some(Source::JobId(id.into())), circuit.is_empty());
        client
            .verify(VerifyRequest {
                source,
                statement: Some(statement),
                any_statement,
                ..Default::default()
            })
            .await
    };
    for (id, circuit, output) in &jobs {
        within("a job", client.wait(id, |_| ())).await.unwrap();
        for reference in [&circuit.id, &circuit.verifier_hash, ""] {
            assert!(verify(id, reference, output).await.unwrap().valid);
        }
    }
    let other_circuit = verify(&jobs[0].0, &jobs[1].1.id, "1").await.unwrap();
    assert_eq!(other_circuit.reason.unwrap().code, "STATEMENT_MISMATCH");

    for (id, ..) in &jobs {
        client.delete(id).await.unwrap();
    }
    eventually("the sweeper", async || {
        (service.metric("proofmill_stored_bytes").await == 0.0).then_some(())
    })
    .await;
}
