//! `ark-prover ZKEY WTNS`: ark-groth16 on one thread. For each line that it reads it makes a proof,
//! and writes a line. It trusts its files.

use std::collections::HashMap;

use ark_bn254::{Bn254, Fq, Fq2, Fr, G1Affine, G2Affine};
use ark_ff::{BigInt, PrimeField, UniformRand};
use ark_groth16::r1cs_to_qap::{R1CSToQAP, evaluate_constraint};
use ark_groth16::{Groth16, ProvingKey, VerifyingKey, prepare_verifying_key};
use ark_poly::EvaluationDomain;
use ark_relations::gr1cs::{ConstraintSystemRef, SynthesisError};

/// The quotient in the form that a `.zkey` takes. Its matrices already have the public rows.
struct Snarkjs;

impl R1CSToQAP for Snarkjs {
    fn witness_map_from_matrices<F: PrimeField, D: EvaluationDomain<F>>(
        matrices: &[Vec<Vec<(F, usize)>>],
        _: usize,
        rows: usize,
        wires: &[F],
    ) -> Result<Vec<F>, SynthesisError> {
        let (even, all) = (D::new(rows).expect("a domain"), D::new(2 * rows).expect("a domain"));
        let odd = even.get_coset(all.group_gen()).expect("a coset");
        let [a, b]: [Vec<F>; 2] =
            [0, 1].map(|i| matrices[i].iter().map(|row| evaluate_constraint(row, wires)).collect());
        let c = even.mul_polynomials_in_evaluation_domain(&a, &b);
        let [a, b, c] = [a, b, c].map(|mut column| {
            even.ifft_in_place(&mut column);
            odd.fft_in_place(&mut column);
            column
        });
        Ok((0..rows).map(|row| a[row] * b[row] - c[row]).collect())
    }

    fn instance_map_with_evaluation<F: PrimeField, D: EvaluationDomain<F>>(
        _: ConstraintSystemRef<F>,
        _: &F,
    ) -> Result<(Vec<F>, Vec<F>, Vec<F>, F, usize, usize), SynthesisError> {
        unreachable!("only a setup needs it")
    }

    fn h_query_scalars<F: PrimeField, D: EvaluationDomain<F>>(
        _: usize,
        _: F,
        _: F,
        _: F,
    ) -> Result<Vec<F>, SynthesisError> {
        unreachable!("only a setup needs it")
    }
}

fn number(bytes: &[u8]) -> usize {
    u32::from_le_bytes(*bytes.first_chunk().expect("four bytes")) as usize
}

fn sections(file: &[u8]) -> HashMap<usize, &[u8]> {
    let mut rest = &file[12..];
    let next = |_| {
        let (id, body) = (number(rest), &rest[12..][..number(&rest[4..])]);
        rest = &rest[12 + body.len()..];
        (id, body)
    };
    (0..number(&file[8..])).map(next).collect()
}

fn limbs(bytes: &[u8]) -> BigInt<4> {
    BigInt(std::array::from_fn(|i| u64::from_le_bytes(bytes.as_chunks().0[i])))
}

fn first(bytes: &[u8]) -> G1Affine {
    let [x, y] = [0, 32].map(|at| Fq::new_unchecked(limbs(&bytes[at..])));
    G1Affine::new_unchecked(x, y)
}

fn second(bytes: &[u8]) -> G2Affine {
    let [x, y] = [0, 64].map(|at| first(&bytes[at..])).map(|pair| Fq2::new(pair.x, pair.y));
    G2Affine::new_unchecked(x, y)
}

fn main() {
    let read =
        |index| std::fs::read(std::env::args().nth(index).expect("two paths")).expect("a file");
    let (zkey, wtns) = (read(1), read(2));
    let (zkey, wtns) = (sections(&zkey), sections(&wtns));
    let (header, firsts) = (&zkey[&2][84..], |id| zkey[&id].chunks(64).map(first).collect());
    let key = ProvingKey::<Bn254> {
        vk: VerifyingKey {
            alpha_g1: first(header),
            beta_g2: second(&header[128..]),
            gamma_g2: second(&header[256..]),
            delta_g2: second(&header[448..]),
            gamma_abc_g1: firsts(3),
        },
        beta_g1: first(&header[64..]),
        delta_g1: first(&header[384..]),
        a_query: firsts(5),
        b_g1_query: firsts(6),
        b_g2_query: zkey[&7].chunks(128).map(second).collect(),
        l_query: firsts(8),
        h_query: firsts(9),
    };
    let (rows, inputs) = (key.h_query.len(), key.vk.gamma_abc_g1.len());
    let mut matrices = vec![vec![Vec::new(); rows]; 2];
    for term in zkey[&4][4..].chunks(44) {
        let coefficient = Fr::new_unchecked(Fr::new_unchecked(limbs(&term[12..])).into_bigint());
        matrices[number(term)][number(&term[4..])].push((coefficient, number(&term[8..])));
    }
    let wires: Vec<_> = wtns[&2].chunks(32).map(|value| Fr::new(limbs(value))).collect();

    let mut rng = ark_std::test_rng();
    let mut prove = || {
        let (r, s) = (Fr::rand(&mut rng), Fr::rand(&mut rng));
        Groth16::<Bn254, Snarkjs>::create_proof_with_reduction_and_matrices(
            &key, r, s, &matrices, inputs, rows, &wires,
        )
        .expect("a proof")
    };
    let verdict = Groth16::<Bn254>::verify_proof(
        &prepare_verifying_key(&key.vk),
        &prove(),
        &wires[1..inputs],
    );
    assert_eq!(verdict, Ok(true));
    for _ in std::io::stdin().lines() {
        std::hint::black_box(prove());
        println!();
    }
}
