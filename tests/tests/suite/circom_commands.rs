//! The command line, as a circom user meets it.

use std::path::Path;

use num_bigint::BigUint;
use proofmill_tests::{Deployment, Folder};
use serde_json::{Value, json};

use crate::circom::fixtures;
use crate::command_line::printed_command;

pub(crate) fn copy_into(folder: &Folder, circuit: &Path) {
    for file in std::fs::read_dir(circuit).unwrap().map(Result::unwrap) {
        folder.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
}

fn with(circuit: &str) -> Folder {
    let folder = Folder::default();
    copy_into(&folder, &fixtures().join(circuit));
    folder
}

#[tokio::test]
async fn snarkjs_commands_work_alone_and_against_a_server() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    for (circuit, place) in
        [("merkle", String::new()), ("multiplier-bls12-381", format!("--server {}", service.url()))]
    {
        let folder = with(circuit);
        folder.run(&format!("groth16 verify {place}")).await.ok();
        for command in
            ["prove circuit.zkey witness.wtns", "fullprove input.json circuit.wasm circuit.zkey"]
        {
            folder.run(&format!("groth16 {command} p q {place}")).await.ok();
            assert_eq!(folder.read("q"), folder.read("public.json"));
            folder.run(&format!("groth16 verify verification_key.json q p {place}")).await.ok();
        }
        let mut public: Value = serde_json::from_slice(&folder.read("q")).unwrap();
        public[0] = json!("5");
        folder.write("q", public.to_string());
        folder
            .run(&format!("groth16 verify verification_key.json q p {place}"))
            .await
            .fails(1, "invalid");

        let mut witness = folder.read("witness.wtns");
        witness[76 + 32] ^= 1;
        folder.write("false.wtns", witness);
        folder
            .run(&format!("groth16 prove circuit.zkey false.wtns x y {place}"))
            .await
            .fails(2, "does not satisfy");
        assert!(!folder.path("x").exists() && !folder.path("y").exists());
    }
}

#[tokio::test]
async fn a_registered_circuit_proves_in_each_format_and_its_export_verifies() {
    let mut folder = with("range");
    folder.environment.push(("PROOFMILL_DATA_DIR", "data".into()));
    let added = folder.json("circuits add age circuit.wasm circuit.zkey").await;
    assert_eq!(folder.json("circuits add same circuit.zkey circuit.wasm").await["id"], added["id"]);
    folder.run("circuits export age -o key.json").await.ok();
    assert_eq!(folder.read("key.json"), folder.read("verification_key.json"));

    let mut lines = String::new();
    for flags in [
        "age --input input.json -o a",
        "circuit.zkey --input witness.wtns -o b.json --format snarkjs",
    ] {
        let proved = folder.json(&format!("prove {flags}")).await;
        assert_eq!(
            (&proved["public"], &proved["trusted_setup"]),
            (&json!(["18", "130"]), &json!(true))
        );
        folder.run(printed_command(proved["verify_command"].as_str().unwrap())).await.ok();
        lines += &format!("{proved}\n");
        let id = proved["id"].as_str().unwrap();
        folder.run(&format!("jobs proof {id} -o calldata --format calldata")).await.ok();
        assert!(folder.read("calldata").ends_with(b"0082\"]\n"));
    }
    folder.write("batch.jsonl", lines);
    assert_eq!(folder.run("verify --batch batch.jsonl --json").await.ok().objects().len(), 2);

    folder.environment.clear();
    folder.run("groth16 verify key.json b.public.json b.json").await.ok();
    assert_eq!(folder.json("inspect a").await["security_bits"], 100);
    for public in ["--public 18", "--public 18 --public 131", "--public 18 --public 130 --public 0"]
    {
        folder.run(&format!("verify a --circuit key.json {public}")).await.fails(1, "invalid");
    }
    folder
        .run("verify a --circuit key.json --public 18 --public 130 --context x")
        .await
        .fails(1, "context");
    folder
        .run("verify a --circuit key.json --public 18 --public 130 --min-security 101")
        .await
        .fails(1, "100 bits");
    folder.run("verify a --circuit key.json").await.fails(2, "name the public values");
}

#[tokio::test]
async fn a_circuit_with_no_public_values_needs_none_named() {
    let folder = with("no-publics");
    let proved = folder.json("prove circuit.zkey --input input.json -o a").await;
    folder.run(printed_command(proved["verify_command"].as_str().unwrap())).await.ok();
    folder.run("verify proof.json --circuit verification_key.json").await.ok();
}

#[tokio::test]
async fn a_key_with_no_contribution_gives_no_bits() {
    let folder = with("multiplier");
    copy_into(&folder, &fixtures().join("multiplier-no-contribution"));
    for command in ["groth16 prove circuit.zkey", "groth16 verify --min-security 0"] {
        let ran = folder.run(command).await;
        assert!(ran.code == 0 && ran.err.starts_with("warning: nobody contributed"), "{ran:?}");
    }
    assert_eq!(folder.json("prove circuit.zkey --input input.json -o a").await["security_bits"], 0);
    assert_eq!(folder.json("inspect a").await["security_bits"], 0);
    folder.run("verify a --circuit circuit.zkey --public 33").await.fails(1, "0 bits");
    folder.run("verify a --circuit circuit.zkey --public 33 --min-security 0").await.ok();
}

fn json_in(folder: &Folder, name: &str) -> Value {
    serde_json::from_slice(&folder.read(name)).unwrap()
}

/// Asserts that only the security level refuses the folder's proof. The files hold a false
/// statement, which the pairing equation accepts.
async fn assert_only_the_level_refuses(folder: &Folder) {
    assert_eq!(folder.run("groth16 verify --min-security 0").await.code, 0);
    let ran = folder.run("groth16 verify").await;
    assert!(ran.code == 1 && ran.out.contains("0 bits of security; the minimum is 100"), "{ran:?}");
}

/// Where delta equals gamma, (alpha, beta, -IC[0]) proves the public value 0.
#[tokio::test]
async fn a_forgery_under_a_key_with_no_contribution_is_invalid() {
    let folder = with("multiplier-no-contribution");
    let (key, mut proof) =
        (json_in(&folder, "verification_key.json"), json_in(&folder, "proof.json"));
    let number = |digits: &str| digits.parse::<BigUint>().unwrap();
    let modulus = "21888242871839275222246405745257275088696311157297823662689037894645226208583";
    let minus_y = number(modulus) - number(key["IC"][0][1].as_str().unwrap());
    proof["pi_a"] = key["vk_alpha_1"].clone();
    proof["pi_b"] = key["vk_beta_2"].clone();
    proof["pi_c"] = json!([key["IC"][0][0], minus_y.to_string(), "1"]);
    folder.write("proof.json", proof.to_string());
    folder.write("public.json", r#"["0"]"#);
    assert_only_the_level_refuses(&folder).await;
}

/// Each key has a second public value, which an honest proof of 33 does not constrain.
#[tokio::test]
async fn a_key_that_leaves_a_public_value_unbound_gives_no_bits() {
    let folder = with("multiplier");
    let honest = json_in(&folder, "verification_key.json");
    let (infinity, repeated) = (json!(["0", "1", "0"]), honest["IC"][1].clone());
    for (point, public) in [(infinity, r#"["33", "7"]"#), (repeated, r#"["30", "3"]"#)] {
        let mut key = honest.clone();
        key["nPublic"] = 2.into();
        key["IC"].as_array_mut().unwrap().push(point);
        folder.write("verification_key.json", key.to_string());
        folder.write("public.json", public);
        assert_only_the_level_refuses(&folder).await;
    }
}

#[tokio::test]
async fn each_mistake_gets_one_line_that_names_its_file() {
    let folder = with("range");
    let other = |path| fixtures().join(path).display().to_string();
    folder.write("cut.zkey", &folder.read("circuit.zkey")[..9000]);
    folder.write("short.json", r#"{"value": 1, "low": [1, 2], "high": 3}"#);
    let (add, plonk) = ("circuits add c --data-dir data", other("multiplier-plonk/circuit.zkey"));
    let cases = [
        (
            format!("{add} circuit.zkey {}", other("merkle/circuit.wasm")),
            "the wasm and the key do not match",
        ),
        (format!("{add} cut.zkey circuit.wasm"), "cut.zkey: the .zkey is truncated"),
        (format!("{add} {plonk}"), "PLONK"),
        (format!("{add} circuit.zkey input.json"), "input.json: it is not a .wasm file"),
        (format!("groth16 prove {plonk}"), "PLONK"),
        ("groth16 prove witness.wtns circuit.zkey".into(), "witness.wtns: it is not a .zkey file"),
        (
            "groth16 prove circuit.zkey witness.wtns witness.wtns".into(),
            "would overwrite witness.wtns",
        ),
        ("groth16 prove circuit.zkey witness.wtns a a".into(), "a file each"),
        (
            "groth16 fullprove bad-input.json circuit.wasm circuit.zkey".into(),
            "template Between_1 line 23",
        ),
        (
            format!(
                "groth16 fullprove input.json {} circuit.zkey",
                fixtures().join("merkle/circuit.wasm").display()
            ),
            "the wasm and the key do not match",
        ),
        (
            "prove circuit.zkey --input short.json".into(),
            "short.json: signal \"low\" needs 1 value, got 2",
        ),
        ("prove circuit.zkey --input input.json --context x".into(), "cannot bind a context"),
        ("prove circuit.zkey --input input.json --security 128".into(), "gives 100 bits, not 128"),
        (
            "prove circuit.zkey --input input.json --system zkboo".into(),
            "zkboo cannot prove a circom circuit",
        ),
        (
            "prove sha256 --text a --system groth16".into(),
            "groth16 needs keys for a sha256 circuit",
        ),
        (
            "prove sha256 --text a --format snarkjs -o z".into(),
            "cannot be written as snarkjs's JSON",
        ),
    ];
    for (command, cause) in cases {
        folder.run(&command).await.fails(2, cause);
    }
}
