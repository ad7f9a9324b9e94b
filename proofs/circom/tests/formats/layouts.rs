//! The ways to write a key, a proof and its public values in JSON, and the errors for other ways.

use ark_bn254::{Fq, Fq2};
use ark_ff::Field;
use num_bigint::BigUint;
use serde_json::{Value, json};

use super::*;

const NAME: &str = "multiplier";

fn import(proof: impl Into<Vec<u8>>, public: impl Into<Vec<u8>>) -> Result<Vec<u8>> {
    verifying_key(NAME)
        .import(&SnarkjsFiles { proof: proof.into(), public: Some(public.into()) }, &[])
}

fn honest_proof() -> Vec<u8> {
    verifying_key(NAME).import(&snarkjs_files(NAME), &[]).unwrap()
}

/// The edit, made to the key and to the proof, changes the meaning of neither.
#[track_caller]
fn assert_read_alike(edit: impl Fn(&mut Value)) {
    let key = register(&edited(NAME, "verification_key.json", &edit)).unwrap();
    assert_eq!(key.verifier_hash(), verifying_key(NAME).verifier_hash());
    assert_eq!(import(edited(NAME, "proof.json", &edit), "[33]").unwrap(), honest_proof());
}

/// Edits the coordinates of each point of a key or a proof.
fn each_point(file: &mut Value, edit: &dyn Fn(&mut Vec<Value>)) {
    for (field, value) in file.as_object_mut().unwrap() {
        match (&field[..], value.as_array_mut()) {
            ("IC", Some(points)) => {
                points.iter_mut().for_each(|it| edit(it.as_array_mut().unwrap()))
            }
            ("vk_alphabeta_12", _) | (_, None) => {}
            (_, Some(point)) => edit(point),
        }
    }
}

fn each_number(value: &mut Value, edit: &dyn Fn(BigUint) -> Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_number(item, edit)),
        number => *number = edit(number.as_str().unwrap().parse().unwrap()),
    }
}

#[test]
fn the_labels_of_a_key_or_a_proof_do_not_count() {
    for field in ["protocol", "nPublic", "vk_alphabeta_12"] {
        assert_read_alike(|file| drop(file.as_object_mut().unwrap().remove(field)));
        for label in [json!("groth"), json!("Groth16"), json!(null), json!(4_000_000_000u32)] {
            assert_read_alike(|file| file[field] = label.clone());
        }
    }
    for curve in ["BN128", "bn254", "alt_bn128", "BN-254", "alt bn.128"] {
        assert_read_alike(|file| file["curve"] = json!(curve));
    }
}

#[test]
fn a_point_has_two_coordinates_or_three_jacobian_ones() {
    assert_read_alike(|file| each_point(file, &|point| point.truncate(2)));

    let number = |value: &Value| value.as_str().unwrap().parse::<Fq>().unwrap();
    let z = Fq2::new(5.into(), 7.into());
    let scale = |point: &mut Vec<Value>| {
        for (coordinate, power) in point.iter_mut().zip([2, 3, 1]) {
            *coordinate = if coordinate.is_array() {
                let scaled =
                    Fq2::new(number(&coordinate[0]), number(&coordinate[1])) * z.pow([power]);
                json!([scaled.c0.to_string(), scaled.c1.to_string()])
            } else {
                json!((number(coordinate) * z.c0.pow([power])).to_string())
            };
        }
    };
    assert_read_alike(|file| each_point(file, &scale));
}

#[test]
fn a_number_is_decimal_or_hex_in_a_string_or_bare() {
    let in_hex = |point: &mut Vec<Value>| {
        point.iter_mut().for_each(|it| each_number(it, &|number| json!(format!("{number:#070X}"))));
    };
    assert_read_alike(|file| each_point(file, &in_hex));

    let proof = String::from_utf8(fixture(NAME, "proof.json")).unwrap();
    let bare = proof.split('"').enumerate().map(|(at, part)| match part.parse::<BigUint>() {
        Err(_) if at % 2 == 1 => format!("\"{part}\""),
        _ => part.into(),
    });
    let bare: String = bare.collect();
    for public in ["[33]", "[33.0]", "[3.3e1]", "[330E-1]", r#"["033"]"#, r#"["0x21"]"#] {
        assert_eq!(import(&bare[..], public).unwrap(), honest_proof(), "{public}");
    }
    refused(import(&bare[..], "[33e999999999]"), Code::StatementMismatch, "not below the modulus");
    refused(import(bare, "[true]"), Code::MalformedProof, "not a whole number");
}

#[test]
fn a_wrapped_proof_is_checked_against_the_verifiers_values_and_never_its_own() {
    let key = verifying_key(NAME);
    for member in ["publicSignals", "pub_signals"] {
        let wrapped = |own: &str| {
            edited(NAME, "proof.json", |proof| *proof = json!({ "proof": proof, member: [own] }))
        };
        assert_eq!(import(wrapped("33"), "[33]").unwrap(), honest_proof());
        assert_eq!(import(wrapped("34"), "[33]").unwrap(), honest_proof());
        refused(verify(&key, &import(wrapped("33"), "[34]").unwrap()), Code::FalseProof, "pairing");
        let alone = SnarkjsFiles { proof: wrapped("33"), public: None };
        refused(key.import(&alone, &[]), Code::StatementMismatch, "takes 1 public values, not 0");
    }
}

#[test]
fn each_file_is_read_in_the_encodings_that_editors_save() {
    let encodings: [fn(String) -> Vec<u8>; 3] = [
        String::into_bytes,
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let prover = Prover::new(NAME, 0);
    let signals = |file| read_witness(&prover.circuit, Witness::new(file)).unwrap();
    for encode in encodings {
        let saved =
            |file| encode(format!("\u{feff}{}", String::from_utf8(fixture(NAME, file)).unwrap()));
        let key = saved("verification_key.json");
        assert!(is_key(&key[..101]));
        assert_eq!(register(&key).unwrap().verifier_hash(), prover.circuit.verifier_hash());
        assert_eq!(import(saved("proof.json"), saved("public.json")).unwrap(), honest_proof());
        assert_eq!(
            signals(saved("input.json")).expose(),
            signals(fixture(NAME, "input.json")).expose()
        );
    }
}

#[test]
fn an_error_in_the_proof_has_the_proofs_field_and_its_true_cause() {
    let cases: [(Vec<u8>, _); 10] = [
        (Vec::new(), "the proof is not a JSON object: the file is empty"),
        (b"{\"pi_a\": [".into(), "ends at line 1, column 10, with a bracket or a quote still open"),
        (br#"{"pi_a": 1, "pi_a": 1}"#.into(), "the proof has a field twice"),
        (br#"{"proof": "0x00"}"#.into(), "the proof in the member \"proof\" is not a JSON object"),
        (br#"{"Ar": {}, "Bs": {}, "Krs": {}}"#.into(), "the proof is in gnark's layout"),
        (br#"{"a": []}"#.into(), "the proof lacks pi_a, which snarkjs's layout has"),
        (fixture(NAME, "public.json"), "the proof is a JSON list"),
        (fixture(NAME, "verification_key.json"), "has the fields of a verification key"),
        (fixture("multiplier-plonk", "proof.json"), "the proof is for PLONK"),
        (fixture("multiplier-bls12-381", "proof.json"), "on \"bls12381\", and the key is on bn128"),
    ];
    for (proof, cause) in cases {
        let error = refused(import(proof, "[33]"), Code::MalformedProof, cause);
        assert_eq!(error.field, Some("proof"), "{error}");
    }
}

#[test]
fn an_error_in_the_public_values_has_their_field_and_its_true_cause() {
    let (malformed, mismatch) = (Code::MalformedProof, Code::StatementMismatch);
    let cases = [
        ("", malformed, "the public values are not a JSON list: the file is empty"),
        ("33", malformed, "the public values are not a JSON list: see line 1"),
        (r#"{"publicSignals": ["33"]}"#, malformed, "the public values are a JSON object"),
        (r#"["33",]"#, malformed, "not a JSON list: trailing comma at line 1 column 7"),
        (r#"["3x"]"#, malformed, "public value 0 is not a whole number"),
        ("[33, 0]", mismatch, "the key takes 1 public values, not 2"),
        ("[1e80]", mismatch, "public value 0 is not below the modulus"),
    ];
    for (public, code, cause) in cases {
        let error = refused(import(fixture(NAME, "proof.json"), public), code, cause);
        assert_eq!(error.field, Some("public_values"), "{error}");
    }
}
