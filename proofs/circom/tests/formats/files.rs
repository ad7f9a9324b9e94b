//! Damaged and mistaken files are refused, with their cause.

use ark_ff::{BigInteger, PrimeField};

use super::*;

/// Where each section's contents start, in `multiplier`'s key.
fn section(zkey: &[u8], id: u8) -> usize {
    let mut at = 12;
    while zkey[at] != id {
        at += 12 + u32::from_le_bytes(zkey[at + 4..at + 8].try_into().unwrap()) as usize;
    }
    at + 12
}

fn with(file: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    [&file[..at], bytes, &file[at + bytes.len()..]].concat()
}

#[track_caller]
fn bad(file: &[u8], cause: &str) {
    refused(register(file), Code::InvalidField, cause);
}

#[test]
fn a_truncated_file_is_called_truncated() {
    let [zkey, wasm, wtns, json] =
        ["circuit.zkey", "circuit.wasm", "witness.wtns", "verification_key.json"]
            .map(|file| fixture("multiplier", file));
    (4..zkey.len()).for_each(|length| bad(&zkey[..length], "truncated"));
    (1..json.len()).step_by(7).for_each(|length| bad(&json[..length], "still open"));
    for length in [2, 9, 1000, wasm.len() - 1] {
        bad(&[&zkey, &wasm[..length]].concat(), "the wasm is truncated");
    }
    bad(&[&zkey[..zkey.len() - 9], &wasm].concat(), "give a whole .zkey");
    bad(&[&zkey[..zkey.len() - 1000], &wasm].concat(), "the .zkey is truncated");
    let circuit = register(&zkey).unwrap();
    for length in 4..wtns.len() {
        refused(
            read_witness(&circuit, Witness::new(wtns[..length].to_vec())),
            Code::InvalidField,
            "truncated",
        );
    }
}

#[test]
fn a_whole_file_is_never_called_truncated() {
    let [zkey, wasm] = ["circuit.zkey", "circuit.wasm"].map(|file| fixture("multiplier", file));
    let other_wasm = wat::parse_str(r#"(module (memory (export "memory") 1))"#).unwrap();
    let cases = [
        ([&zkey[..], b"\n"].concat(), "is not a .wasm"),
        ([&zkey[..], &wasm, b"\n"].concat(), "the wasm is damaged"),
        ([&zkey[..], &with(&wasm, 11, &[0xff])].concat(), "the wasm is damaged"),
        ([&zkey[..], &other_wasm].concat(), "it lacks getInputSize"),
        (with(&zkey, section(&zkey, 5) - 12, &[4]), "section 4 twice"),
        (br#"{"protocol": "groth16}"#.to_vec(), "a bracket or a quote still open"),
    ];
    for (file, cause) in cases {
        let error = refused(register(&file), Code::InvalidField, cause);
        assert!(!error.message.contains("truncated"), "{error}");
    }
}

#[test]
fn circom_source_is_named_and_no_bristol_file_is_taken_for_a_key() {
    let licence = format!("/* {} */\npragma circom 2.1.0;", "text ".repeat(1000));
    let sources = [
        fixture("merkle", "circuit.circom"),
        b"\xef\xbb\xbf// A comment\r\n/* 1 3 */ template A() {}".to_vec(),
        b"include \"poseidon.circom\";".to_vec(),
        licence.into(),
    ];
    for source in sources {
        assert!(is_key(&source[..source.len().min(4096)]));
        bad(&source, "circom source code; compile it");
    }
    for other in [
        "# \"protocol\": \"groth16\"\n1 3\n1 1 1\n2 1 0 1 2 AND",
        "\n1 3 # pragma circom 2.0.0; \"protocol\"\n# template A() {}",
        "// A comment of another kind\n1 3",
        "// SPDX\npragma solidity ^0.8.0;",
        "",
    ] {
        assert!(!is_key(other.as_bytes()), "{other}");
    }
}

#[test]
fn no_length_or_count_is_believed() {
    let zkey = fixture("multiplier", "circuit.zkey");
    let (header, terms) = (section(&zkey, 2), section(&zkey, 4));
    bad(&with(&zkey, 8, &[0xff; 4]), "4294967295 sections");
    bad(
        &with(&zkey, section(&zkey, 5) - 8, &[0xff; 8]),
        "section 5 has a length of 18446744073709551615 bytes",
    );
    bad(&with(&zkey, section(&zkey, 5) - 12, &[4]), "section 4 twice");
    bad(&with(&zkey, header, &[0xff; 4]), "neither BN254 nor BLS12-381");
    bad(&with(&zkey, header + 72, &[0xff; 4]), "section 5 has a length of 256 bytes");
    bad(&with(&zkey, header + 76, &[0xff; 4]), "no key has");
    bad(&with(&zkey, header + 80, &[0, 0, 0, 0x80]), "no key has");
    bad(&with(&zkey, header + 80, &[0, 0, 0, 4]), "section 9");
    bad(&with(&zkey, header + 80, &[3]), "no key has");
    bad(&with(&zkey, terms, &[0xff; 4]), "section 4");
    for (offset, value) in [(4, 2), (8, 4), (12, 4), (47, 0xff)] {
        bad(&with(&zkey, terms + offset, &[value]), "out of range");
    }
}

#[test]
fn a_proving_keys_points_must_be_on_the_curve_and_need_not_be_in_the_subgroup() {
    let zkey = fixture("multiplier", "circuit.zkey");
    for id in [3, 5, 6, 7, 8, 9] {
        let at = section(&zkey, id);
        bad(&with(&zkey, at, &[zkey[at] ^ 1]), &format!("section {id} is not on the curve"));
    }
    bad(&with(&zkey, section(&zkey, 2) + 84, &[1; 4]), "header is not on the curve");

    let point = outside_the_subgroup::<ark_bn254::g2::Config>();
    let stored =
        [point.x.c0, point.x.c1, point.y.c0, point.y.c1].map(|part| part.0.to_bytes_le()).concat();
    register(&with(&zkey, section(&zkey, 7), &stored)).unwrap();
    bad(&with(&zkey, section(&zkey, 2) + 84 + 128, &stored), "outside the subgroup");
}

/// Proofs under this key would verify, and anyone could test a guess of the witness against them.
#[test]
fn a_key_whose_blinding_was_zeroed_neither_registers_nor_loads() {
    let honest = fixture("multiplier", "circuit.zkey");
    let beta = section(&honest, 2) + 84 + 64;
    let zeroed = [(beta, 64), (beta + 64 + 256, 64), (section(&honest, 6), 4 * 64)]
        .into_iter()
        .fold(honest.clone(), |file, (at, bytes)| with(&file, at, &vec![0; bytes]));
    bad(&zeroed, "show the witness: its delta is zero");

    let stored = GROTH16.read_keys(&mut Cursor::new(&zeroed)).unwrap();
    assert_eq!(stored.verifier_hash(), register(&honest).unwrap().verifier_hash());
    refused(
        stored.load_prover(&mut Cursor::new(zeroed), KeyOptions::default()),
        Code::InvalidField,
        "delta is zero",
    );
}

#[test]
fn a_file_of_another_kind_is_named() {
    let [zkey, wasm, wtns] =
        ["circuit.zkey", "circuit.wasm", "witness.wtns"].map(|file| fixture("multiplier", file));
    bad(&fixture("multiplier-plonk", "circuit.zkey"), "PLONK");
    bad(&fixture("multiplier-plonk", "verification_key.json"), "PLONK");
    bad(&fixture("multiplier", "proof.json"), "this file is a proof");
    bad(&fixture("multiplier", "public.json"), "is a JSON list");
    bad(&fixture("multiplier", "input.json"), "lacks IC, which snarkjs's layout has");
    bad(br#"{"G1": {"Alpha": {}}, "G2": {}}"#, "is in gnark's layout");
    bad(&wtns, ".wtns");
    bad(&[&wasm[..], &zkey].concat(), "without its .zkey");
    bad(
        &[zkey.clone(), fixture("range", "circuit.wasm")].concat(),
        "the key has 4 wires, and the wasm 102",
    );
    bad(&[zkey, fixture("multiplier-bls12-381", "circuit.wasm")].concat(), "another field");
    let key = String::from_utf8(fixture("multiplier", "verification_key.json")).unwrap();
    bad(key.replace("\"curve\"", "\"field\"").as_bytes(), "lacks curve");
    bad(key.replace("bn128", "mnt4").as_bytes(), "is on \"mnt4\"");
    bad(
        key.replace("\"nPublic\": 1", "\"nPublic\": 1, \"IC\": []").as_bytes(),
        "has a field twice",
    );
}

#[test]
fn a_witness_file_must_be_the_keys() {
    let (circuit, wtns) = (
        register(&fixture("multiplier", "circuit.zkey")).unwrap(),
        fixture("multiplier", "witness.wtns"),
    );
    let bad = |file: Vec<u8>, cause| {
        refused(read_witness(&circuit, Witness::new(file)), Code::InvalidField, cause)
    };
    bad(fixture("range", "witness.wtns"), "102 values, and the circuit has 4 wires");
    bad(fixture("multiplier-bls12-381", "witness.wtns"), "another field");
    bad(with(&wtns, 68, &[0xff; 8]), "truncated or damaged");
    bad(with(&wtns, 76, &[0]), "constant 1");
    bad(
        with(&wtns, 76 + 64, &ark_bn254::Fr::MODULUS.to_bytes_le()),
        "value 2 of the witness is not below",
    );
    bad([&wtns[..], &[0]].concat(), "bytes follow");
    bad(fixture("multiplier", "input.json"), "no .wasm");
    refused(
        read_witness(&verifying_key("multiplier"), Witness::new(wtns)),
        Code::InvalidField,
        "only verifies",
    );
}
