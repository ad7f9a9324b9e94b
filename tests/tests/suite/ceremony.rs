//! snarkjs's commands for ceremonies, witnesses and exports, and the exports of keys from `setup`.
//! `clients/python/tests/test_contracts.py` runs the contracts.

use std::os::unix::fs::PermissionsExt;

use proofmill_tests::{Deployment, Folder};
use serde_json::{Value, json};

use crate::circom::{fixture, fixtures};
use crate::circom_commands::copy_into;
use crate::command_line::printed_command;

on_both_pairs![a_proof_under_keys_from_setup_is_exported_even_after_its_circuit_is_removed];

fn with(circuit: &str, curve: &str) -> Folder {
    let folder = Folder::default();
    copy_into(&folder, &fixtures().join(circuit));
    copy_into(&folder, &fixtures().join("../../ceremony/fixtures").join(curve));
    folder
}

fn text(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.read(name)).unwrap()
}

#[tokio::test]
async fn a_ceremony_with_snarkjs_s_short_names_and_defaults_ends_in_a_valid_proof() {
    for (circuit, curve) in [("range", "bn254"), ("multiplier-bls12-381", "bls12-381")] {
        let folder = with(circuit, curve);
        folder.write("powersoftau.ptau", folder.read("powers.ptau"));
        assert!(
            folder.run("g16s -v").await.ok().out.contains("unsafe until someone has contributed")
        );
        assert!(folder.read("circuit_0000.zkey") == folder.read("initial.zkey"));

        let own = folder.json("zkc circuit_0000.zkey 1.zkey -n='a\x1b[2J b' -e=hunter2").await;
        assert!(own["warning"].is_null() && !own.to_string().contains("hunter2"));
        folder.run("zkb 1.zkey circuit_final.zkey 0xc0FFee 10 --name=last").await.ok();
        let verdict = folder.json("zkv").await;
        assert_eq!(
            (&verdict["valid"], &verdict["contributions"][0]),
            (&json!(true), &own["contributions"][0])
        );
        assert_eq!(verdict["contributions"][1]["beacon"], "c0ffee");
        let shown = folder.run("zkey verify r1cs").await.ok().out;
        assert!(shown.ends_with("circuit_final.zkey: valid\n") && !shown.contains('\x1b'));

        std::fs::remove_file(folder.path("witness.wtns")).unwrap();
        for command in ["wc", "wchk", "zkev", "g16p", "g16v circuit_vk.json"] {
            folder.run(command).await.ok();
        }
        assert!(folder.read("witness.wtns") == fixture(circuit, "witness.wtns"));
        assert_eq!(folder.path("witness.wtns").metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[tokio::test]
async fn a_false_key_exits_with_1_and_a_wrong_argument_with_2_and_nothing_is_overwritten() {
    let folder = with("range", "bn254");
    folder
        .run("zkv circuit.r1cs powers.ptau circuit.zkey")
        .await
        .fails(1, "circuit.zkey: invalid: ");
    for (command, cause) in [
        ("zkv powers.ptau circuit.r1cs mixed.zkey", "powers.ptau: it is not a .r1cs file"),
        (
            "zkv circuit.r1cs powers.ptau mixed.zkey --max-beacon-exponent 9",
            "--max-beacon-exponent",
        ),
        ("g16s circuit.r1cs powers.ptau powers.ptau", "would overwrite powers.ptau"),
        ("g16s circuit.r1cs . mixed.zkey", "plain file"),
        (
            "g16s circuit.r1cs circuit.wasm mixed.zkey",
            "circuit.wasm: it is not a .ptau file, but a .wasm",
        ),
        ("zkc mixed.zkey ./mixed.zkey", "would overwrite mixed.zkey"),
        ("zkb initial.zkey mixed.zkey xyz 10", "not a hex digit"),
        ("zkb initial.zkey mixed.zkey 00 9", "10..=63"),
        ("plonk setup circuit.r1cs", "`plonk` is not supported"),
        ("setup circuit.r1cs -o keys", "groth16 setup"),
        ("wc input.json circuit.wasm", "input.json: it is not a .wasm file"),
        ("zkesv initial.zkey", "0 bits"),
        ("zkesc proof.json public.json", "public.json: the proof is a JSON list"),
    ] {
        folder.run(command).await.fails(2, cause);
    }
    folder.run("zkv circuit.r1cs powers.ptau mixed.zkey").await.ok();

    assert!(folder.json("zkb initial.zkey public.zkey 00 10").await["warning"].is_string());
    folder.run("zkesv public.zkey").await.fails(2, "public beacon");
    with("multiplier-bls12-381", "bls12-381")
        .run("zkesv circuit.zkey")
        .await
        .fails(2, "only on BN254");
    assert!(!folder.path("verifier.sol").exists());
}

#[tokio::test]
async fn exports_and_counts_are_snarkjs_s() {
    let folder = with("merkle", "bn254");
    folder.run("zkey export verificationkey circuit.zkey ours.json").await.ok();
    assert_eq!(text(&folder, "ours.json"), text(&folder, "verification_key.json"));
    assert_eq!(folder.run("zkesc").await.ok().out, text(&folder, "calldata.txt"));
    let from_the_zkey = folder.run("zkesv circuit.zkey -").await.ok().out;
    assert_eq!(folder.run("zkesv ours.json -").await.ok().out, from_the_zkey);

    let info = folder.json("ri").await;
    let counts =
        ["wires", "constraints", "private_inputs", "public_inputs", "outputs", "ptau_power"];
    assert_eq!(counts.map(|name| info[name].as_u64().unwrap()), [102, 101, 1, 2, 0, 7]);

    let on_bls = with("multiplier-bls12-381", "bls12-381");
    let ran = on_bls.run("zkesc").await;
    assert!(ran.code == 0 && ran.err.contains("only proofs on BN254"));
    assert_eq!(ran.out, text(&on_bls, "calldata.txt"));
}

#[tokio::test]
async fn a_sym_file_names_the_signals_of_a_false_constraint_and_a_missing_input() {
    let folder = Folder::default();
    copy_into(&folder, &fixtures().join("../../../examples/circom"));
    folder.run("wtns calculate").await.ok();
    let mut witness = folder.read("witness.wtns");
    witness[76 + 32] ^= 1;
    folder.write("false.wtns", witness);
    folder
        .run("wtns check circuit.r1cs false.wtns")
        .await
        .fails(1, "does not hold; it uses main.limit, main.year");

    // circom puts the wasm in a folder of its own.
    std::fs::create_dir(folder.path("circuit_js")).unwrap();
    folder.write("circuit_js/circuit.wasm", folder.read("circuit.wasm"));
    folder.write("short.json", r#"{"limit": 2008, "year": 1990}"#);
    for command in [
        "wc circuit.wasm short.json",
        "wc circuit_js/circuit.wasm short.json",
        "g16f short.json circuit.wasm circuit.zkey",
    ] {
        assert!(
            !folder
                .run(command)
                .await
                .fails(2, "the input lacks commitment, salt")
                .err
                .contains("1990")
        );
    }

    std::fs::remove_file(folder.path("circuit.sym")).unwrap();
    folder.run("wtns check circuit.r1cs false.wtns").await.fails(1, "it uses wire 1, wire 3");
    folder.run("wc circuit.wasm short.json").await.fails(2, "takes 4 values, got 2");
}

async fn a_proof_under_keys_from_setup_is_exported_even_after_its_circuit_is_removed(
    deployment: &Deployment,
) {
    let (service, folder) = (deployment.serve("").await, &deployment.folder);
    let server = format!("--server {}", service.url());
    folder.write("sum.zk", "secret a: u8\npublic b: u16\npublic same = a == 7\nassert b > 9\n");
    folder.write("input.json", r#"{"a": 7, "b": 258}"#);
    folder.json("setup sum.zk --curve bn254 -o keys").await;
    folder.json(&format!("circuits add sum keys/proving.key {server}")).await;
    let prove = format!("prove sum --input input.json --context pay --format snarkjs {server}");
    let verify = printed_command(&folder.run(&prove).await.ok().out).to_owned();
    folder.run(&verify).await.ok();
    folder.run(&verify.replace("pay", "other")).await.fails(1, "invalid");
    folder.run(&verify.replace("b=258", "b=259")).await.fails(1, "invalid");

    let inputs =
        "circuits inputs keys/verifying.key --public b=258 --public same=true --context pay";
    let public: Value = serde_json::from_slice(&folder.read("public.json")).unwrap();
    assert_eq!(folder.json(inputs).await["inputs"], public);
    assert_eq!([&public[0], &public[1]], ["258", "1"]);
    folder.run("zkev keys/verifying.key verification_key.json").await.ok();
    folder.run("groth16 verify").await.ok();
    folder.run("groth16 verify keys/verifying.key").await.fails(2, "verifier's inputs");

    let id = folder.json(&prove).await["id"].as_str().unwrap().to_owned();
    folder.json(&format!("circuits remove sum {server}")).await;
    folder.run(&format!("jobs proof {id} --format calldata -o calldata {server}")).await.ok();
    assert_eq!(folder.run("zkesc").await.ok().out, text(folder, "calldata"));

    folder.run("setup sum.zk --curve secp256k1 -o other").await.fails(2, "bls12-381 or bn254");
    folder.json("setup sum.zk -o other").await;
    for export in
        ["zkev other/verifying.key", "prove other/proving.key --input input.json --format snarkjs"]
    {
        folder.run(export).await.fails(2, "--curve bn254");
    }
}
