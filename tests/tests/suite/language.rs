//! `.zk` files, through the command line and the service.

use proofmill_client::StatusCode;
use proofmill_client::proto::verify_request::Source;
use proofmill_tests::{Deployment, Folder};
use serde_json::json;

use crate::circom::{add, job, request};
use crate::registry::AND;
use crate::requests::refused;
use crate::systems::round_trip;

on_both_pairs![
    a_registered_file_is_proved_and_verified_by_named_values,
    a_circuit_that_is_registered_as_zk_keeps_that_name
];

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/zk");
/// SHA-256 of the bytes 0 to 15, and then of 19900214 in four bytes.
const COMMITMENT: &str = "53c2104a86cca3655d4015ff84c5455127ef0e01e5b3f8b58474f5735158aa66";
const SUM: &str = "secret a: u8\nsecret b: u8\npublic sum = a + b\npublic bits = [a < b, a == 3]\n";

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{EXAMPLES}/{name}")).unwrap()
}

fn with_example(name: &str) -> Folder {
    let folder = Folder::default();
    for file in [format!("{name}.zk"), format!("{name}.json")] {
        folder.write(&file, example(&file));
    }
    folder
}

#[tokio::test]
async fn each_example_is_proved_within_its_size() {
    for (name, max_bytes) in [
        ("adult", 20_000),
        ("hmac", 56_000),
        ("encrypted", 45_000),
        ("disclose", 280_000),
        ("member", 500_000),
    ] {
        let folder = with_example(name);
        let command = round_trip(&folder, &format!("{name}.zk --input {name}.json")).await;
        assert!(!command.contains("--system") && !command.contains("--param"), "{command}");
        let bytes = folder.read("a.proof").len();
        assert!(bytes <= max_bytes, "{name}: {bytes}");
    }
}

#[tokio::test]
async fn a_verifier_names_the_file_and_every_value() {
    let folder = with_example("adult");
    let made = folder.json("prove adult.zk --input adult.json -o adult.proof").await;
    assert_eq!(
        [&made["public_names"], &made["public"]],
        [&json!(["cutoff", "commitment"]), &json!(["20081229", COMMITMENT])]
    );
    let verify = async |circuit: &str, values: &str| {
        folder.run(&format!("verify adult.proof --circuit {circuit} {values}")).await
    };
    let named = format!("--public commitment={COMMITMENT} --public cutoff=20081229");
    verify("adult.zk", &named).await.ok();
    verify("adult.zk", &format!("--public 20081229 --public 0x{COMMITMENT}")).await.ok();
    verify("adult.zk", &named.replace("=2008", "=2009")).await.fails(1, "other public values");
    verify("adult.zk", "--public cutoff=20081229").await.fails(2, "commitment is missing");
    verify("adult.zk", "").await.fails(2, "public values");

    folder.write(
        "spaced.zk",
        format!("\u{feff}# Another comment\r\n{}", example("adult.zk").replace('\n', "\r\n\r\n")),
    );
    verify("spaced.zk", &named).await.ok();
    folder.write("weaker.zk", example("adult.zk").replace("<=", ">="));
    verify("weaker.zk", &named).await.fails(1, "another circuit");

    folder.write("batch.jsonl", made.to_string());
    folder.run("verify --batch batch.jsonl --circuit adult.zk").await.ok();
}

#[tokio::test]
async fn zkboo_and_groth16_prove_the_same_file() {
    let folder = Folder::default();
    folder.write("sum.zk", SUM);
    folder.write("silent.zk", "secret a: u8\nsecret b: u8\nassert a * b == 12");
    folder.write("input.json", r#"{"a": 3, "b": "4"}"#);
    for (name, values) in [("sum", " --public sum=7 --public bits=true,true"), ("silent", "")] {
        folder.run(&format!("setup {name}.zk -o {name}")).await.ok();
        for (circuit, verifiers) in [
            (format!("{name}.zk"), format!("{name}.zk")),
            (format!("{name}.zk --system zkboo"), format!("{name}.zk --system zkboo")),
            (format!("{name}/proving.key"), format!("{name}/verifying.key")),
        ] {
            let command = round_trip(&folder, &format!("{circuit} --input input.json")).await;
            assert_eq!(command, format!("verify a.proof --circuit {verifiers}{values}"));
        }
    }
    folder
        .run(r#"prove sum/proving.key --text '{"a": 200, "b": 100}'"#)
        .await
        .fails(2, "on line 3");
}

#[tokio::test]
async fn check_lists_the_values_and_the_sizes() {
    let folder = with_example("adult");
    let checked = folder.json("circuits check adult.zk").await;
    assert_eq!(checked["inputs"][1], json!({ "name": "born", "type": "u32", "secret": true }));
    assert_eq!(
        checked["public_values"][1],
        json!({ "name": "commitment", "type": "bytes[32]", "secret": false })
    );
    let sizes = checked["systems"].as_array().unwrap();
    assert_eq!(
        sizes.iter().map(|size| size["system"].as_str().unwrap()).collect::<Vec<_>>(),
        ["vole", "zkboo", "groth16"]
    );
    assert_eq!(sizes[2]["max_body_bytes"], 192);

    let made = folder.json("prove adult.zk --input adult.json -o adult.proof").await;
    assert_eq!(made["verifier_hash"], checked["verifier_hash"]);
    let statement_bytes =
        made["proof_bytes"].as_u64().unwrap() - sizes[0]["max_body_bytes"].as_u64().unwrap();
    assert!(statement_bytes < 300, "{statement_bytes}");
}

#[tokio::test]
async fn every_command_marks_a_mistake_in_its_line() {
    let folder = Folder::default();
    folder.write("wrong.zk", "secret age: u8\nassert agee >= 18 # \u{1b}[2J\n");
    folder.write("typo.zk", "secret age: u8\nassert agee >= 18\n");
    folder.write("a.proof", "");
    for command in [
        "circuits check FILE",
        "prove FILE --text {}",
        "setup FILE -o keys",
        "verify a.proof --circuit FILE",
    ] {
        let shown = folder.run(&command.replace("FILE", "typo.zk")).await;
        assert!(
            shown.code == 2 && shown.err.contains("typo.zk: line 2, column 8"),
            "{}",
            shown.err
        );
        assert!(shown.err.contains("2 | assert agee >= 18\n  |        ^^^^"), "{}", shown.err);
        let shown = folder.run(&command.replace("FILE", "wrong.zk")).await;
        assert!(shown.code == 2 && !shown.err.contains('\u{1b}'), "{}", shown.err);
    }
}

async fn a_registered_file_is_proved_and_verified_by_named_values(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    let (source, input) = (example("adult.zk"), example("adult.json"));
    let adult = add(&client, "adult", vec![source.clone().into()]).await.unwrap();
    let shifted = add(&client, "shifted", vec![format!("\n\n{source}").into()]).await.unwrap();
    assert_eq!([&adult.kind[..], &adult.verifier_hash], ["zk", &shifted.verifier_hash]);

    let proof = client.prove(job("adult", input.clone())).await.unwrap();
    let commitment = format!("commitment={COMMITMENT}");
    for (cutoff, is_valid) in [("cutoff=20081229", true), ("cutoff=20081228", false)] {
        let request = request("shifted", &[&commitment, cutoff], Source::Proof(proof.file.clone()));
        assert_eq!(client.verify(request).await.unwrap().valid, is_valid);
    }
    // The two files share a verifier hash, but each error has its own file's line.
    for (name, line) in [("adult", "line 6,"), ("shifted", "line 8,")] {
        let result = client.submit(job(name, input.replace("19900214", "20170305"))).await;
        let message = result.as_ref().unwrap_err().message.clone();
        assert!(message.contains(line) && !message.contains("2017"), "{message}");
        refused(result, StatusCode::InvalidArgument, "FALSE_WITNESS");
    }
}

async fn a_circuit_that_is_registered_as_zk_keeps_that_name(deployment: &Deployment) {
    let service = deployment.serve("").await;
    add(&service.client().await, "zk", vec![AND.into()]).await.unwrap();
    let (folder, server) = (Folder::default(), format!("--server {}", service.url()));
    folder
        .run(&format!(r#"{server} prove zk --text '{{"inputs": ["1", "1"]}}' -o a.proof"#))
        .await
        .ok();
    folder.run(&format!("{server} verify a.proof --circuit zk --public 1")).await.ok();
    folder.run(&format!("{server} verify a.proof --circuit zk --public 1 --remote")).await.ok();
}
