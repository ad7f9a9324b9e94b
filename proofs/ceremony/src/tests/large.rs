//! snarkjs hashes the keys of large circuits in a way of its own. Made-up inputs of that size keep these tests quick.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ec::AffineRepr;
use proofmill_circom::Curve;
use proofmill_circom::sections::{file_header, section_header};
use proofmill_msm::Stored;

use super::*;
use crate::points::stored;

fn file(magic: &[u8; 4], sections: &[(u32, Vec<u8>)]) -> Vec<u8> {
    let mut file = file_header(magic, 1, sections.len() as u32);
    for (id, bytes) in sections {
        file.extend(section_header(*id, bytes.len() as u64));
        file.extend_from_slice(bytes);
    }
    file
}

/// The start of the hash of a circuit with `2^exponent` rows and no terms. In G1, the `.ptau` repeats the generator's
/// first three multiples.
fn circuit_hash<C: Curve>(exponent: u32, power: u32) -> String {
    let cycle = stored(
        &[1u8, 2, 3].map(|k| C::G1Affine::from(C::G1Affine::generator() * C::ScalarField::from(k))),
    );
    let first = |count: usize| cycle.repeat(count.div_ceil(3))[..count * cycle.len() / 3].to_vec();
    let second = |count| stored(&[C::G2Affine::generator()]).repeat(count);
    let (moduli, n, constraints) = (zkey::moduli::<C>(), 1 << power, 1u32 << (exponent - 1));
    let (base, scalar) = moduli.split_at(moduli.len() - 4 - C::ScalarField::BYTES);
    let ptau = [
        (1, [base, &power.to_le_bytes(), &power.to_le_bytes()].concat()),
        (2, first(2 * n - 1)),
        (3, second(n)),
        (4, first(n)),
        (5, first(n)),
        (6, second(1)),
        (12, first(4 * n - 1)),
        (13, second(2 * n - 1)),
        (14, first(2 * n - 1)),
        (15, first(2 * n - 1)),
    ];
    let counts = [2, 1, 0, 0, 2, 0, constraints].map(u32::to_le_bytes).concat();
    let r1cs = [
        (1, [scalar, &counts].concat()),
        (2, vec![0; 12 * constraints as usize]),
        (3, vec![0; 16]),
    ];
    hex::encode(&setup(&file(b"r1cs", &r1cs), &file(b"ptau", &ptau)).unwrap().1.circuit_hash[..16])
}

#[test]
fn the_hash_is_snarkjs_s_with_and_without_its_extra_point() {
    assert_eq!(circuit_hash::<Bn254>(14, 14), "4cab84f22e80cd54f84abd845eeaf772");
    assert_eq!(circuit_hash::<Bn254>(15, 16), "5bfb8f7284ad4b99ae2022bb065c66cf");
}

#[test]
fn the_hash_is_snarkjs_s_when_it_reads_past_the_powers() {
    assert_eq!(circuit_hash::<Bn254>(15, 15), "1fd3b145544abbcbd81fbec278f6cea2");
    assert_eq!(circuit_hash::<Bls12_381>(15, 15), "3727063b0efc22c4629da8533fcf2847");
}
