//! The checks of numbers and points in JSON, each with a file that only that check refuses.

use ark_bn254::{Fq, Fr};
use ark_ff::PrimeField;
use num_bigint::BigUint;
use serde_json::{Value, json};

use super::*;

fn with_public(edit: impl FnOnce(&mut Value)) -> Result<()> {
    verify_files(
        "merkle",
        SnarkjsFiles {
            public: Some(edited("merkle", "public.json", edit)),
            ..snarkjs_files("merkle")
        },
    )
}

fn add(value: &mut Value, more: impl Into<BigUint>) {
    *value = json!((value.as_str().unwrap().parse::<BigUint>().unwrap() + more.into()).to_string());
}

#[test]
fn public_values_must_be_the_proofs_own_in_range_and_as_many_as_the_key_takes() {
    with_public(|public| public[1] = json!("0x0400")).unwrap();
    for index in 0..6 {
        refused(with_public(|public| add(&mut public[index], 1u8)), Code::FalseProof, "pairing");
    }
    let past = Code::StatementMismatch;
    refused(
        with_public(|public| add(&mut public[1], Fr::MODULUS)),
        past,
        "value 1 is not below the modulus",
    );
    refused(with_public(|public| public[1] = json!(Fr::MODULUS.to_string())), past, "not below");
    refused(
        with_public(|public| add(&mut public[1], BigUint::from(1u8) << 256)),
        past,
        "not below",
    );
    refused(
        with_public(|public| public[1] = json!(format!("1024{}", "0".repeat(500)))),
        past,
        "not below",
    );
    refused(
        with_public(|public| public.as_array_mut().unwrap().push(json!("0"))),
        past,
        "takes 6 public values, not 7",
    );
    refused(with_public(|public| public.as_array_mut().unwrap().truncate(5)), past, "not 5");
    for odd in [
        json!("-1"),
        json!("+1024"),
        json!("1_024"),
        json!(""),
        json!(1024.5),
        json!(["1024"]),
        json!(null),
    ] {
        refused(with_public(|public| public[1] = odd), Code::MalformedProof, "not a whole number");
    }
}

#[test]
fn a_proofs_points_must_be_reduced_and_on_the_curve() {
    let bad = |edit: &dyn Fn(&mut Value), cause| {
        refused(with_proof("multiplier", edit), Code::MalformedProof, cause)
    };
    for point in ["pi_a", "pi_c"] {
        bad(&|proof| add(&mut proof[point][0], Fq::MODULUS), "below the modulus");
        bad(&|proof| add(&mut proof[point][1], 1u8), "not on the curve");
        bad(&|proof| proof[point][2] = json!("2"), "not on the curve");
        bad(&|proof| proof[point] = json!(["1", "2", "1", "1"]), "not two or three coordinates");
        bad(&|proof| proof[point] = json!(["0", "5", "1"]), "not on the curve");
        bad(&|proof| proof[point] = json!(["5", "0", "1"]), "not on the curve");
        for infinity in [json!(["0", "0", "1"]), json!(["0", "0"]), json!(["5", "7", "0"])] {
            let outcome = with_proof("multiplier", |proof| proof[point] = infinity);
            refused(outcome, Code::FalseProof, "pairing");
        }
    }
    bad(&|proof| add(&mut proof["pi_b"][1][1], 1u8), "not on the curve");
    bad(&|proof| add(&mut proof["pi_b"][0][1], Fq::MODULUS), "below the modulus");
    bad(
        &|proof| {
            *proof =
                json!(["pi_a", "pi_b", "pi_c", "protocol", "curve"].map(|key| proof[key].clone()))
        },
        "object",
    );
    let at_infinity = |proof: &mut Value| {
        proof["pi_a"] = json!(["0", "1", "0"]);
        proof["pi_c"] = json!(["0", "1", "0"]);
    };
    refused(with_proof("multiplier", at_infinity), Code::FalseProof, "pairing");
}
