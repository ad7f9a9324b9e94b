//! Writes snarkjs's binary files on BN254, for the programs that make the benchmarks' inputs.

use std::io::Write;

use ark_bn254::{Fq, Fr, G1Projective, G2Projective};
use ark_ec::PrimeGroup;
use ark_ec::scalar_mul::ScalarMul;
use ark_ff::{BigInteger, PrimeField};
use ark_poly::{EvaluationDomain, Radix2EvaluationDomain};

/// Encodes a count in 32 bits.
pub fn count(count: usize) -> Vec<u8> {
    u32::try_from(count).expect("a small count").to_le_bytes().into()
}

/// Encodes a field's modulus, after its length.
pub fn modulus<F: PrimeField>() -> Vec<u8> {
    [count(32), F::MODULUS.to_bytes_le()].concat()
}

/// Evaluates each Lagrange polynomial of a domain at `tau`.
pub fn lagrange(size: usize, tau: Fr) -> Vec<Fr> {
    Radix2EvaluationDomain::new(size).expect("a domain").evaluate_all_lagrange_coefficients(tau)
}

fn stored(coordinates: impl Iterator<Item = Fq>) -> Vec<u8> {
    coordinates.flat_map(|coordinate| coordinate.0.to_bytes_le()).collect()
}

/// Encodes these multiples of G1's generator.
pub fn first(scalars: &[Fr]) -> Vec<u8> {
    stored(G1Projective::generator().batch_mul(scalars).iter().flat_map(|p| [p.x, p.y]))
}

/// Encodes these multiples of G2's generator.
pub fn second(scalars: &[Fr]) -> Vec<u8> {
    let points = G2Projective::generator().batch_mul(scalars);
    stored(points.iter().flat_map(|p| [p.x.c0, p.x.c1, p.y.c0, p.y.c1]))
}

/// Writes a file whose sections are numbered from 1.
pub fn write(path: &str, magic: &[u8], sections: &[Vec<u8>]) {
    let mut file = std::fs::File::create(path).expect("a writable path");
    let mut append = |bytes: &[u8]| file.write_all(bytes).expect("room on the disk");
    append(&[magic, &count(1), &count(sections.len())].concat());
    for (section, id) in sections.iter().zip(1..) {
        append(&[count(id), (section.len() as u64).to_le_bytes().into()].concat());
        append(section);
    }
}
