//! Published test vectors and circuits, from the folder that `PROOFMILL_TEST_DATA` names.

use std::path::PathBuf;

use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{ExpectedStatement, JobSpec, VerifyRequest};
use proofmill_client::{Client, Result};
use proofmill_tests::{Deployment, Folder};
use serde_json::{Value, json};

use crate::circom_commands::copy_into;
use crate::command_line::printed_command;

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("PROOFMILL_TEST_DATA").expect("PROOFMILL_TEST_DATA")).join(name)
}

fn read_json(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(path(name)).unwrap()).unwrap()
}

/// Whether the witness gives a proof that verifies against these public values, under both systems for gates.
async fn proves(client: &Client, circuit: &str, witness: Vec<u8>, public: &[&str]) -> Result<bool> {
    let mut all_valid = true;
    for system in ["vole", "zkboo"] {
        let (circuit, system, witness) = (circuit.to_owned(), system.to_owned(), witness.clone());
        let spec = JobSpec {
            circuit: circuit.clone(),
            system: system.clone(),
            witness,
            ..Default::default()
        };
        let source = Some(Source::Proof(client.prove(spec).await?.file));
        let public_values = public.iter().map(|&value| value.into()).collect();
        let statement =
            Some(ExpectedStatement { circuit, system, public_values, ..Default::default() });
        all_valid &=
            client.verify(VerifyRequest { source, statement, ..Default::default() }).await?.valid;
    }
    Ok(all_valid)
}

#[tokio::test]
#[ignore = "needs the public data: run tests/run"]
async fn the_nist_vectors_prove_and_verify() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let client = service.client().await;
    for (circuit, file) in
        [("sha1", "nist/SHA1ShortMsg.rsp"), ("sha256", "nist/SHA256ShortMsg.rsp")]
    {
        let text = std::fs::read_to_string(path(file)).unwrap();
        let field = |name| text.lines().filter_map(move |line| line.strip_prefix(name));
        let cases: Vec<_> = field("Len = ").zip(field("Msg = ")).zip(field("MD = ")).collect();
        assert_eq!(cases.len(), 65);
        for ((bits, message), digest) in cases {
            let witness = hex::decode(&message[..bits.parse::<usize>().unwrap() / 4]).unwrap();
            assert!(
                proves(&client, circuit, witness, &[digest]).await.unwrap(),
                "{circuit} of {bits} bits"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs the public data: run tests/run"]
async fn the_blake3_vectors_within_the_limit_and_picnics_lowmc_vectors_prove_and_verify() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let (client, mut past_the_limit) = (service.client().await, Vec::new());
    for case in read_json("blake3/test_vectors.json")["cases"].as_array().unwrap() {
        let length = case["input_len"].as_u64().unwrap();
        let message = (0..length).map(|i| (i % 251) as u8).collect();
        match proves(&client, "blake3", message, &[&case["hash"].as_str().unwrap()[..64]]).await {
            Ok(valid) => assert!(valid, "{length} bytes"),
            Err(error) => past_the_limit.push((length, error.code.unwrap())),
        }
    }
    assert_eq!(past_the_limit, [(102_400, "LIMIT_EXCEEDED".into())]);

    let instance = &read_json("lowmc/kat.json")[0];
    assert_eq!(instance["instance"], "Picnic_L1_FS");
    for case in [0, 1, 2].map(|index| &instance["vectors"][index]) {
        let witness = json!({ "key": case["key"], "plaintext": case["plaintext"] }).to_string();
        let public = ["plaintext", "ciphertext"].map(|name| case[name].as_str().unwrap());
        assert!(proves(&client, "lowmc", witness.into(), &public).await.unwrap());
    }
}

#[tokio::test]
#[ignore = "needs the public data: run tests/run"]
async fn every_bristol_file_gives_its_vector_in_a_proof_of_one_bit_an_and_gate() {
    let (folder, vectors) = (Folder::default(), read_json("bristol/vectors.json"));
    let vectors = vectors["vectors"].as_array().unwrap();
    assert_eq!(vectors.len(), 9);
    for vector in vectors {
        let file = path("bristol").join(vector["circuit"].as_str().unwrap());
        folder.write("circuit.txt", std::fs::read(file).unwrap());
        folder.write("input", json!({ "inputs": vector["inputs"] }).to_string());
        let proved = folder.json("prove circuit.txt --input input -o p").await;
        assert_eq!(proved["public"], vector["outputs"]);
        folder.run(printed_command(proved["verify_command"].as_str().unwrap())).await.ok();

        // A MAND line stands for many gates, so that file's count of ANDs is the plain file's.
        let counts = if vector["gates"]["MAND"].is_null() { vector } else { &vectors[1] };
        let inputs: f64 =
            vector["input_bits"].as_array().unwrap().iter().filter_map(Value::as_f64).sum();
        let ideal = 219.0 * ((counts["gates"]["AND"].as_f64().unwrap() + inputs) / 8.0 + 64.0);
        assert!(folder.read("p").len() as f64 <= 1.03 * ideal, "{}", vector["circuit"]);

        let proved = folder.json("prove circuit.txt --system vole --input input -o p").await;
        assert_eq!(proved["public"], vector["outputs"]);
        folder.run(printed_command(proved["verify_command"].as_str().unwrap())).await.ok();
        assert!(folder.read("p").len() <= 48_000, "{}", vector["circuit"]);
    }
}

#[tokio::test]
#[ignore = "needs the public data and py_ecc: run tests/run"]
async fn an_independent_verifier_accepts_our_proof_of_every_circom_fixture() {
    let python = std::env::var("PROOFMILL_TEST_PYTHON").expect("PROOFMILL_TEST_PYTHON");
    let circuits = [
        "multiplier",
        "multiplier-bls12-381",
        "range",
        "merkle",
        "no-publics",
        "bench-bits",
        "bench-field",
    ];
    for name in circuits.into_iter().chain(["multiplier-no-contribution"]) {
        let folder = Folder::default();
        copy_into(&folder, &path("circom/multiplier"));
        copy_into(&folder, &path("circom").join(name));
        let judge = async |public: &str| {
            let files = ["verification_key.json", public, "p"].map(|file| folder.path(file));
            let mut verifier = tokio::process::Command::new(&python);
            verifier
                .arg(path("../tools/verify_groth16.py"))
                .args(files)
                .output()
                .await
                .unwrap()
                .status
                .code()
        };
        let verify = if circuits.contains(&name) { "verify" } else { "verify --min-security 0" };
        for command in [verify, "fullprove input.json circuit.wasm circuit.zkey p q"] {
            assert_eq!(folder.run(&format!("groth16 {command}")).await.code, 0, "{name}");
        }
        assert_eq!(folder.read("q"), folder.read("public.json"));
        assert_eq!(judge("q").await, Some(0), "{name}");
        if name == "multiplier" {
            folder.write("other", r#"["34"]"#);
            assert_eq!(judge("other").await, Some(1));
        }
    }
}
