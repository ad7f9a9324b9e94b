//! Files and command lines that were written for other tools.

use proofmill_tests::{Folder, Ran, within};
use serde_json::{Value, json};

use crate::circom::{fixture, fixtures};
use crate::circom_commands::copy_into;

const FULLPROVE: &str = "groth16 fullprove input.json circuit.wasm circuit.zkey p q";

fn folder_with(circuit: &str) -> Folder {
    let folder = Folder::default();
    copy_into(&folder, &fixtures().join(circuit));
    folder
}

fn json_in(folder: &Folder, name: &str) -> Value {
    serde_json::from_slice(&folder.read(name)).unwrap()
}

#[tokio::test]
async fn snarkjs_short_names_and_flags_work() {
    let folder = folder_with("multiplier");
    for (at, command) in [
        "g16p -v circuit.zkey witness.wtns",
        "zksnark proof circuit.zkey witness.wtns --protocol=groth16",
        "--verbose g16f input.json circuit.wasm circuit.zkey",
        "groth16 fullProve input.json circuit.wasm circuit.zkey -verbose",
    ]
    .into_iter()
    .enumerate()
    {
        folder.run(&format!("{command} p{at} q{at}")).await.ok();
        assert_eq!(json_in(&folder, &format!("q{at}")), json!(["33"]));
        folder.run(&format!("g16v verification_key.json q{at} p{at} -v")).await.ok();
    }
    folder.run("g16v -pub=other.json").await.fails(2, "'--pub'");
    folder.write("public.json", r#"["34"]"#);
    folder.run("g16v").await.fails(1, "invalid");
}

#[tokio::test]
async fn a_wrapped_proof_holds_only_for_the_verifiers_public_values() {
    let folder = folder_with("multiplier");
    let whole = json!({ "proof": json_in(&folder, "proof.json"), "publicSignals": ["33"] });
    folder.write("proof.json", whole.to_string());
    folder.run("groth16 verify").await.ok();
    folder.write("public.json", r#"["34"]"#);
    folder.run("groth16 verify").await.fails(1, "invalid");
}

#[tokio::test]
async fn a_wasm_from_an_early_circom_proves_only_arrays_of_the_right_sizes() {
    let folder = folder_with("circom-2.0.2");
    folder.write("input.json", r#"{"u": [1, 2, 9], "v": [3]}"#);
    folder.run(FULLPROVE).await.fails(2, "input.json: signal \"u\" needs 2 values, got 3");
    assert!(!folder.path("p").exists());

    folder.write("input.json", fixture("circom-2.0.2", "input.json"));
    folder.run(FULLPROVE).await.ok();
    assert_eq!(json_in(&folder, "q"), json!(["903"]));
}

#[tokio::test]
async fn circom_source_given_as_a_circuit_is_named() {
    let ran = folder_with("multiplier").run("prove circuit.circom --input input.json -o p").await;
    ran.fails(2, "circuit.circom: this looks like circom source code");
}

#[tokio::test]
async fn a_bristol_file_with_or_gates_and_comments_proves() {
    let folder = Folder::default();
    let circuit = "# For the \"protocol\" that circom cannot express
        2 6
        2 2 2 # two inputs of 2 bits
        1 2
        2 1 0 2 4 OR
        2 1 1 3 5 OR # the high bit";
    folder.write("or.txt", circuit);
    folder.write("input.json", r#"{"inputs": ["1", "3"]}"#);
    assert_eq!(folder.json("prove or.txt --input input.json -o p").await["public"], json!(["3"]));
    folder.run("verify p --circuit or.txt --public 3").await.ok();
    folder.run("verify p --circuit or.txt --public 2").await.fails(1, "invalid");
}

/// Runs [`FULLPROVE`] with half of the 4 GiB of address space that a wasm reserves by default.
#[cfg(target_os = "linux")]
async fn fullprove_under_ulimit(folder: &Folder) -> Ran {
    let binary = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("proofmill");
    let mut command = tokio::process::Command::new("/bin/sh");
    command.arg("-c").arg(format!("ulimit -v 2097152 && exec \"$0\" {FULLPROVE}")).arg(binary);
    // On a machine with many cores, the threads' own reservations would use up the limit.
    command.env_clear().envs([("MALLOC_ARENA_MAX", "1"), ("TOKIO_WORKER_THREADS", "2")]);
    command.current_dir(folder.path(".")).kill_on_drop(true);
    let output = within(FULLPROVE, command.output()).await.unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    Ran { code: output.status.code().unwrap(), out, err }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn under_ulimit_a_wasm_runs_if_its_memory_fits_and_otherwise_names_the_limit() {
    let folder = folder_with("merkle");
    fullprove_under_ulimit(&folder).await.ok();
    assert_eq!(folder.read("q"), folder.read("public.json"));

    let two_gib = r#"(module (memory (export "memory") 32768))"#;
    folder.write("circuit.wasm", wat::parse_str(two_gib).unwrap());
    let ran = fullprove_under_ulimit(&folder).await;
    assert!(ran.code != 0 && ran.err.contains("raise `ulimit -v`"), "{ran:?}");
}
