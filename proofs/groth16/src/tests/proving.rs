//! Proving from a `.wtns`, and the level and memory that go with a key.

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
    let [none, some, all] = [0, 3 << 20, u64::MAX]
        .map(|budget| Prover::without_wasm("merkle", budget).system.memory_bytes());
    assert!(none < some && some <= none + (3 << 20) && some < all, "{none} {some} {all}");
}
