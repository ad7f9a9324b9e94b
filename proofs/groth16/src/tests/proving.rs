//! Proving from a `.wtns`, and the level and memory that go with a key.

use ark_bn254::Bn254;
use ark_ec::pairing::Pairing;
use proofmill_snark::Proof;
use proofmill_system::LocalKey;

use super::*;

#[test]
fn the_level_is_the_curves_or_zero_without_a_contribution() {
    for (name, bits) in
        [("multiplier", 100), ("multiplier-bls12-381", 117), ("multiplier-no-contribution", 0)]
    {
        let key = verifying_key(name);
        let file = key.import(&snarkjs_files(name), &[]).unwrap();
        let proof = ProofFile::parse(&file).unwrap();
        let level = verifier(&key).level(&proof).unwrap();
        assert_eq!((level.security_bits, level.trusted_setup), (bits, true));
        assert_eq!(GROTH16.claimed_level(&proof), Ok(level));
    }
}

#[test]
fn a_false_witness_gives_a_proof_that_fails() {
    let (prover, mut witness) =
        (Prover::without_wasm("range", 0), fixture("range", "witness.wtns"));
    witness[76 + 32 * 50] ^= 1;
    refused(
        verify(&prover.circuit, &prover.prove(witness, 1).unwrap()),
        Code::FalseProof,
        "pairing",
    );
}

#[test]
fn tables_stay_within_their_budget() {
    let [none, some, all] = [0, 600 << 10, u64::MAX]
        .map(|budget| Prover::without_wasm("merkle", budget).system.memory_bytes());
    assert!(none < some && some <= none + (600 << 10) && some < all, "{none} {some} {all}");
}

#[test]
fn no_part_of_a_proof_repeats_or_keeps_a_relation_to_another_proof() {
    let prover = Prover::without_wasm("range", 0);
    let [one, other] = [(); 2].map(|()| {
        let file = prover.prove(fixture("range", "witness.wtns"), 1).unwrap();
        assert_eq!(verify(&prover.circuit, &file), Ok(()));
        Proof::<Bn254>::decode(ProofFile::parse(&file).unwrap().body).unwrap()
    });
    // Without `r`, the two would have the same A. Without `s`, they would have the same C and the same pairing of A and B.
    assert!(one.a != other.a && one.b != other.b && one.c != other.c);
    assert_ne!(Bn254::pairing(one.a, one.b), Bn254::pairing(other.a, other.b));
}

#[test]
fn a_key_whose_points_cancel_out_for_the_witness_gives_no_proof() {
    let mut file = fixture("multiplier", "circuit.zkey");
    let start_of = |id: u32| {
        let mut at = 12;
        while file[at..at + 4] != id.to_le_bytes() {
            at += 12 + u64::from_le_bytes(file[at + 4..at + 12].try_into().unwrap()) as usize;
        }
        at + 12
    };
    let (alpha, a) = (start_of(2) + 84, start_of(5));
    let alpha = proofmill_msm::read_point::<ark_bn254::g1::Config>(&file[alpha..]).unwrap();
    let mut points = Vec::new();
    proofmill_msm::write_point(&-alpha, &mut points);
    // The constant wire gets minus alpha, and the other three wires get the point at infinity.
    points.resize(4 * 64, 0);
    file[a..][..points.len()].copy_from_slice(&points);

    let circuit = register(&file).unwrap();
    let system =
        circuit.clone().load_prover(&mut Cursor::new(file), KeyOptions::default()).unwrap();
    let outcome = Prover { circuit, system }.prove(fixture("multiplier", "witness.wtns"), 1);
    refused(outcome, Code::InvalidField, "its points cancel out");
}

#[test]
fn a_mapped_key_is_used_where_it_lies_and_one_that_has_shrunk_is_refused() {
    let file = fixture("merkle", "circuit.zkey");
    let circuit = register(&file).unwrap();
    let load = |bytes: &[u8]| {
        let local = Some(LocalKey { bytes: bytes.to_vec().into(), folder: None });
        circuit.clone().load_prover(
            &mut Cursor::new([]),
            KeyOptions { local, threads: 2, ..Default::default() },
        )
    };
    let prover = Prover { system: load(&file).unwrap(), circuit: circuit.clone() };
    assert_eq!(
        verify(&circuit, &prover.prove(fixture("merkle", "witness.wtns"), 2).unwrap()),
        Ok(())
    );
    refused(load(&file[..file.len() / 2]), Code::InvalidField, "has changed since it was opened");
}
