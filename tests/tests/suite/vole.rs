//! The system `vole` and the Keccak circuits, through the service and the command line.

use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{ExpectedStatement, JobSpec, VerifyRequest};
use proofmill_client::{Client, StatusCode};
use proofmill_tests::{Deployment, Folder};

use crate::circom::{add, job};
use crate::registry::AND;
use crate::requests::refused;
use crate::systems::round_trip;

on_both_pairs![
    both_sizes_prove_and_verify_in_one_batch,
    a_circuit_that_was_registered_as_keccak256_keeps_that_name_for_its_tenant
];

const KECCAK256_OF_ABC: &str = "4e03657aea45a94fc7d47ba826c8d667c0d1e6e33a64a036ec44f58fa12d6c45";
const SHA3_256_OF_ABC: &str = "3a985da74fe225b2045c172d6bd390bd855f086e3e9d525b46bfe24511431532";
const BOTH_TRUE: &str = r#"{"inputs": ["1", "1"]}"#;

fn request(circuit: &str, public: &str, file: Vec<u8>) -> VerifyRequest {
    let statement = ExpectedStatement {
        circuit: circuit.into(),
        public_values: vec![public.into()],
        ..Default::default()
    };
    VerifyRequest {
        source: Some(Source::Proof(file.into())),
        statement: Some(statement),
        ..Default::default()
    }
}

async fn both_sizes_prove_and_verify_in_one_batch(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    let sized = |size: &str| JobSpec {
        params: [("size".into(), size.into())].into(),
        ..job("keccak256", "abc")
    };
    let (fast, small) =
        (client.prove(sized("fast")).await.unwrap(), client.prove(sized("small")).await.unwrap());
    assert_eq!(fast.job.statement, small.job.statement);
    assert!(small.file.len() < fast.file.len() * 4 / 5);
    refused(client.submit(sized("tiny")).await, StatusCode::InvalidArgument, "INVALID_FIELD");

    let mut damaged = small.file.to_vec();
    damaged[5000] ^= 1;
    let requests = [fast.file.to_vec(), small.file.to_vec(), damaged]
        .map(|file| request("keccak256", KECCAK256_OF_ABC, file));
    let answers = client.verify_batch(requests.into()).await.unwrap();
    assert_eq!(
        answers.into_iter().map(|answer| answer.unwrap().valid).collect::<Vec<_>>(),
        [true, true, false]
    );
    assert_eq!(
        service.metric(r#"proofmill_prove_seconds_count{device="cpu",system="vole"}"#).await,
        2.0
    );
    assert_eq!(
        service.metric(r#"proofmill_verify_seconds_count{result="valid",system="vole"}"#).await,
        2.0
    );
}

async fn proved_circuit(client: &Client, witness: &str) -> (String, Vec<u8>) {
    let proof = client.prove(job("keccak256", witness)).await.unwrap();
    (proof.job.statement.unwrap().circuit, proof.file.into())
}

async fn a_circuit_that_was_registered_as_keccak256_keeps_that_name_for_its_tenant(
    deployment: &Deployment,
) {
    let service = deployment.serve("--auth keys").await;
    let key =
        deployment.operate("keys create --tenant owner").await["key"].as_str().unwrap().to_owned();
    let (owner, other) = (
        deployment.client_of(&service, "owner").await,
        deployment.client_of(&service, "other").await,
    );
    let and = || vec![AND.into()];
    refused(add(&owner, "keccak256", and()).await, StatusCode::InvalidArgument, "INVALID_FIELD");
    add(&owner, "earlier", and()).await.unwrap();
    deployment.execute("UPDATE circuit_names SET name = 'keccak256'".into()).await;

    let ((own_circuit, own_proof), (built_in, built_in_proof)) =
        (proved_circuit(&owner, BOTH_TRUE).await, proved_circuit(&other, "abc").await);
    assert_eq!([own_circuit, built_in], ["bristol", "keccak256"]);
    assert!(owner.verify(request("keccak256", "1", own_proof.clone())).await.unwrap().valid);
    assert!(
        other
            .verify(request("keccak256", KECCAK256_OF_ABC, built_in_proof.clone()))
            .await
            .unwrap()
            .valid
    );
    add(&owner, "keccak256", and()).await.unwrap();

    let folder = Folder::default().with("PROOFMILL_API_KEY", &key);
    folder.write("own.proof", own_proof);
    folder.write("built-in.proof", built_in_proof);
    let verify =
        |what: &str| format!("--server {} verify --circuit keccak256 {what}", service.url());
    let of_built_in =
        verify(&format!("built-in.proof --param length=3 --public {KECCAK256_OF_ABC}"));
    folder.run(&verify("own.proof --public 1")).await.ok();
    folder.run(&of_built_in).await.fails(2, "a Bristol circuit has no parameter");
    // A server that only a variable names must not give a built-in circuit's name another meaning.
    let inherited = folder.with("PROOFMILL_SERVER", &service.url());
    inherited
        .run("verify own.proof --circuit keccak256 --public 1")
        .await
        .fails(2, "type --server");
    owner.delete_circuit("keccak256").await.unwrap();
    folder.run(&of_built_in).await.ok();
}

#[tokio::test]
async fn the_printed_command_verifies_each_kind_of_circuit() {
    let folder = Folder::default();
    folder.write("and.txt", AND);
    let cipher = format!(r#"'{{"key": "{0}", "plaintext": "{0}"}}'"#, "01".repeat(16));
    for line in [
        "sha1 --text abc --param max-length=70 --context nonce",
        "blake3 --text abc",
        &format!("aes128 --text {cipher}"),
        &format!("./and.txt --text '{BOTH_TRUE}' --param public-inputs=1"),
        "sha256 --text abc --param size=small",
    ] {
        let command = round_trip(&folder, &format!("{line} --system vole")).await;
        assert!(command.contains("--system vole") && !command.contains("size"), "{command}");
        folder.run(&command.replace(" --system vole", "")).await.fails(1, "not zkboo");
    }
    let shown = folder.run("inspect a.proof").await.ok().out;
    assert!(shown.contains("size          small") && shown.contains("128 bits"), "{shown}");

    for (name, digest) in [("keccak256", KECCAK256_OF_ABC), ("sha3-256", SHA3_256_OF_ABC)] {
        for flags in ["", "--param max-length=140", "--system zkboo"] {
            let command = round_trip(&folder, &format!("{name} --text abc {flags}")).await;
            assert!(
                command.contains(digest) && command.contains("--system") == flags.contains("zkboo"),
                "{command}"
            );
        }
    }
    folder
        .run(r#"prove mimc --system vole --text '{"left": "3", "right": "4"}'"#)
        .await
        .fails(2, "vole cannot prove");
    folder
        .run("prove sha256 --system vole --text a --security 129")
        .await
        .fails(2, "gives 128 bits");
    assert_eq!(folder.json("load sha256 --system vole --jobs 5").await["failed"], 0);
    assert_eq!(
        folder.json("bench sha256 --system vole --param size=small --seconds 0.01").await["system"],
        "vole"
    );
}

#[tokio::test]
async fn the_limit_on_committed_bits_is_named_and_never_makes_a_proof_invalid() {
    let folder = Folder::default();
    folder.write("long", vec![b'x'; 340_000]);
    folder
        .run("prove sha256 --system vole --input long")
        .await
        .fails(2, "33554432 (--max-committed-bits)");

    // A message of 55 bytes commits 6,072 bits.
    let line = format!("sha256 --system vole --text {}", "x".repeat(55));
    let command = round_trip(&folder.with("PROOFMILL_MAX_COMMITTED_BITS", "6072"), &line).await;
    let lower = folder.with("PROOFMILL_MAX_COMMITTED_BITS", "6071");
    lower.run(&command).await.fails(2, "--max-committed-bits");
    lower.run(&format!("prove {line} -o b.proof")).await.fails(2, "--max-committed-bits");
}

#[tokio::test]
async fn a_proof_whose_verifier_needs_more_than_the_api_s_budget_is_still_verified() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--max-request-bytes 16MiB --max-bytes-in-flight 64MiB").await;
    let client = service.client().await;
    // This proof has 8 MB, and its verifier needs over eight times that.
    let proof = client.prove(job("keccak256", "x".repeat(55_000))).await.unwrap();
    let digest = &proof.job.statement.unwrap().public_values[0];
    let answers = client
        .verify_batch(vec![request("keccak256", digest, proof.file.to_vec()); 2])
        .await
        .unwrap();
    assert!(answers.into_iter().all(|answer| answer.unwrap().valid));
}
