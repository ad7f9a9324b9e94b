//! Each check of the verifier, with a proof or a key that only that check refuses.

use ark_bls12_381::Bls12_381;
use ark_bn254::{Bn254, Fr};
use ark_ec::AffineRepr;
use ark_ff::PrimeField;
use proofmill_circom::json::point_json;
use proofmill_circom::key_json::KeyJson;
use proofmill_snark::Proof;
use serde_json::{Value, json};

use super::*;

#[test]
fn a_proofs_points_must_be_in_the_subgroup() {
    let outside = |name, field: &str, point| {
        refused(
            with_proof(name, |proof| proof[field] = point),
            Code::MalformedProof,
            "outside the subgroup",
        );
    };
    outside("multiplier", "pi_b", point_json(&outside_the_subgroup::<ark_bn254::g2::Config>()));
    outside(
        "multiplier-bls12-381",
        "pi_b",
        point_json(&outside_the_subgroup::<ark_bls12_381::g2::Config>()),
    );

    // A point of small order pairs to 1, so the equation alone would accept these.
    let (name, small) =
        ("multiplier-bls12-381", ark_bls12_381::G1Affine::new_unchecked(0.into(), 2.into()));
    let file = verifying_key(name).import(&snarkjs_files(name), &[]).unwrap();
    let honest = Proof::<Bls12_381>::decode(ProofFile::parse(&file).unwrap().body).unwrap();
    outside(name, "pi_a", point_json(&(honest.a + small).into()));
    outside(name, "pi_c", point_json(&(honest.c + small).into()));
}

#[test]
fn a_verifying_keys_points_must_be_in_the_subgroup() {
    let first = point_json(&outside_the_subgroup::<ark_bls12_381::g1::Config>());
    let second = point_json(&outside_the_subgroup::<ark_bls12_381::g2::Config>());
    let places = ["/vk_alpha_1", "/IC/0", "/IC/1", "/vk_beta_2", "/vk_gamma_2", "/vk_delta_2"];
    for (index, place) in places.into_iter().enumerate() {
        let edit = |key: &mut Value| {
            *key.pointer_mut(place).unwrap() = if index < 3 { &first } else { &second }.clone()
        };
        let key = edited("multiplier-bls12-381", "verification_key.json", edit);
        refused(register(&key), Code::InvalidField, "outside the subgroup");
    }
}

#[test]
fn a_key_whose_secret_is_plain_to_see_gives_no_bits() {
    let (one, two) = (ark_bn254::G1Affine::generator(), ark_bn254::G2Affine::generator());
    let key: Value = serde_json::from_slice(&fixture("range", "verification_key.json")).unwrap();
    let edits = [
        ("vk_alpha_1", point_json(&one)),
        ("vk_alpha_1", point_json(&ark_bn254::G1Affine::zero())),
        ("vk_beta_2", point_json(&two)),
        ("vk_delta_2", point_json(&-two)),
        ("vk_delta_2", point_json(&ark_bn254::G2Affine::zero())),
        ("vk_gamma_2", point_json(&ark_bn254::G2Affine::zero())),
        ("vk_gamma_2", key["vk_delta_2"].clone()),
    ];
    for (field, point) in edits {
        let weak =
            register(&edited("range", "verification_key.json", |key| key[field] = point)).unwrap();
        assert_ne!(weak.verifier_hash(), verifying_key("range").verifier_hash());
        assert_eq!(
            verifier(&weak).estimate(None, &Default::default()).unwrap().level.security_bits,
            0,
            "{field}"
        );
    }
}

/// Each forgery is made from the key's own points, and passes the pairing check.
#[test]
fn a_key_whose_first_ic_point_lets_anyone_prove_a_value_gives_no_bits() {
    let honest = KeyJson::parse(&fixture("multiplier", "verification_key.json")).unwrap();
    let key = honest.key::<Bn254>().unwrap();
    let zero = ark_bn254::G1Affine::zero();
    let cases = [
        (zero, Fr::from(0), key.beta),
        (key.ic[1], Fr::from(-1), key.beta),
        (-key.ic[1], Fr::from(1), key.beta),
        (key.alpha, Fr::from(0), (key.beta + key.gamma).into()),
        (-key.alpha, Fr::from(0), (key.beta - key.gamma).into()),
    ];
    for (first, value, b) in cases {
        let edit = |key: &mut Value| key["IC"][0] = point_json(&first);
        let weak = register(&edited("multiplier", "verification_key.json", edit)).unwrap();
        let proof = json!({ "pi_a": point_json(&key.alpha), "pi_b": point_json(&b), "pi_c": point_json(&zero) });
        let files = SnarkjsFiles { proof: proof.to_string().into(), public: None };
        let forgery = weak.import(&files, &[value.into_bigint().to_string()]).unwrap();
        verify(&weak, &forgery).unwrap();
        assert!(weak.summary().contains("only verifies; 0 bits: this key's first IC point"));
        let level = verifier(&weak).level(&ProofFile::parse(&forgery).unwrap()).unwrap();
        assert_eq!(level.security_bits, 0);
    }
    assert_eq!(verifying_key("multiplier").summary(), "Groth16 on BN254, 1 public, only verifies");
}

#[test]
fn a_proof_file_has_one_encoding_and_no_context() {
    let key = verifying_key("multiplier");
    let file = key.import(&snarkjs_files("multiplier"), &[]).unwrap();
    let ProofFile { statement, header, body } = ProofFile::parse(&file).unwrap();
    for bit in (0..8 * body.len()).filter(|bit| bit % 256 >= 250 || bit % 37 == 0) {
        let mut changed = file.clone();
        changed[header.len() + bit / 8] ^= 1 << (bit % 8);
        assert!(verify(&key, &changed).unwrap_err().code.is_verdict(), "bit {bit}");
    }
    refused(verify(&key, &[&file[..], &[0]].concat()), Code::MalformedProof, "129 bytes");
    let bound = ProofFile::header_of(&Statement { context: b"nonce".into(), ..statement });
    refused(verify(&key, &[&bound, body].concat()), Code::MalformedProof, "context");

    // arkworks reads any x under the flag for infinity.
    let mut at_infinity = body.to_vec();
    at_infinity[31] = at_infinity[31] & 0x3f | 0x40;
    refused(Proof::<Bn254>::decode(&at_infinity), Code::MalformedProof, "one valid encoding");
}
