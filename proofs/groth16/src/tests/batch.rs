//! A batch says of each proof what single verification says.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ec::AffineRepr;
use ark_std::rand::rngs::StdRng;
use ark_std::rand::{Rng, SeedableRng};
use proofmill_circom::Curve;
use proofmill_snark::Proof;

use super::*;

/// Proofs of different public values.
fn proofs(name: &str, count: usize) -> (Arc<dyn KeyedCircuit>, Vec<Vec<u8>>) {
    let (prover, mut wtns) = (Prover::without_wasm(name, 0), fixture(name, "witness.wtns"));
    let prove = |a: u64| {
        // The multiplier's wires are 1, the product and the two factors.
        for (wire, value) in wtns[76..].chunks_mut(32).zip([1, 7 * a, a, 7]) {
            wire[..8].copy_from_slice(&u64::to_le_bytes(value));
        }
        prover.prove(&wtns[..], 1).unwrap()
    };
    let proofs = (0..count as u64).map(prove).collect();
    (prover.circuit, proofs)
}

fn edit<C: Curve>(file: &mut Vec<u8>, edit: impl FnOnce(&mut Statement, &mut Proof<C>)) {
    let ProofFile { mut statement, body, .. } = ProofFile::parse(file).unwrap();
    let mut proof = Proof::decode(body).unwrap();
    edit(&mut statement, &mut proof);
    *file = [ProofFile::header_of(&statement), proof.encode()].concat();
}

/// The indices of the invalid proofs.
fn invalid(key: &Arc<dyn KeyedCircuit>, files: &[Vec<u8>]) -> Vec<usize> {
    let proofs: Vec<_> = files.iter().map(|file| ProofFile::parse(file).unwrap()).collect();
    let answers = verifier(key).verify_all(&proofs, &Control::default()).unwrap();
    assert_eq!(answers, files.iter().map(|file| verify(key, file)).collect::<Vec<_>>());
    (0..files.len()).filter(|&index| answers[index].is_err()).collect()
}

#[test]
fn finds_one_bad_proof_in_256() {
    let (key, mut files) = proofs("multiplier", 256);
    edit::<Bn254>(&mut files[173], |statement, _| statement.public[0] = "8".into());
    assert_eq!(invalid(&key, &files), [173]);
}

fn errors_that_cancel<C: Curve>(name: &str) {
    let (key, honest) = proofs(name, 9);
    assert_eq!(invalid(&key, &honest), [0; 0]);
    for pair in [[0, 1], [2, 6], [7, 8]] {
        let (mut in_c, mut in_public) = (honest.clone(), honest.clone());
        for (index, error) in
            pair.into_iter().zip([C::G1Affine::generator(), -C::G1Affine::generator()])
        {
            edit::<C>(&mut in_c[index], |_, proof| proof.c = (proof.c + error).into());
            let other = pair[0] + pair[1] - index;
            edit::<C>(&mut in_public[index], |statement, _| {
                statement.public[0] = (7 * other).to_string()
            });
        }
        assert_eq!([invalid(&key, &in_c), invalid(&key, &in_public)], [pair, pair]);
    }
}

#[test]
fn finds_two_bad_proofs_whose_errors_cancel() {
    errors_that_cancel::<Bn254>("multiplier");
    errors_that_cancel::<Bls12_381>("multiplier-bls12-381");
}

#[test]
fn any_mix_of_true_false_and_malformed_proofs_gets_its_own_answers() {
    let ((key, honest), mut rng) = (proofs("multiplier", 14), StdRng::seed_from_u64(4));
    for count in 0..=honest.len() {
        let (mut files, mut bad) = (honest[..count].to_vec(), Vec::new());
        for (index, file) in files.iter_mut().enumerate() {
            match rng.gen_range(0..10) {
                0 => edit::<Bn254>(file, |_, proof| proof.a = -proof.a),
                1 => edit::<Bn254>(file, |_, proof| proof.a = AffineRepr::zero()),
                2 => edit::<Bn254>(file, |_, proof| proof.b = outside_the_subgroup()),
                3 => edit::<Bn254>(file, |statement, _| statement.public.clear()),
                _ => continue,
            }
            bad.push(index);
        }
        assert_eq!(invalid(&key, &files), bad);
    }
}
