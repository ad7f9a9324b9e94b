//! A circuit of any size, with its keys and a witness, for the tests and the benchmark.

use std::sync::Arc;

use ark_bn254::{Bn254, Fr};
use ark_ff::{BigInt, Field, PrimeField, UniformRand};
use proofmill_core::Control;
use proofmill_snark::{
    Entry, Matrices, Proof, ProofWithInputs, ProvingKey, Shape, Verifier, generate,
};

pub(crate) struct Chain {
    pub(crate) key: Arc<ProvingKey<Bn254>>,
    pub(crate) wires: Vec<BigInt<4>>,
    matrices: Matrices<Fr>,
    verifier: Verifier<Bn254>,
}

impl Chain {
    /// There are `length` constraints `x' = (x + 1) · x`, whose wires are of full size, and `bits` constraints `b = b · b`.
    /// Wire 1 is the chain's start, which is public.
    pub(crate) fn new(length: usize, bits: usize, control: &Control) -> Self {
        let mut random = ark_std::test_rng();
        let links =
            std::iter::successors(Some(Fr::rand(&mut random)), |x| Some((*x + Fr::ONE) * x));
        let values = [Fr::ONE].into_iter().chain(links.take(length + 1));
        let values = values.chain((0..bits).map(|_| Fr::from(bool::rand(&mut random))));
        let wires: Vec<_> = values.map(Fr::into_bigint).collect();

        let constraints = length + bits;
        let of_links = (0..length)
            .flat_map(|row| [(0, row, 0), (0, row, row + 1), (1, row, row + 1), (2, row, row + 2)]);
        let of_bits = (length..constraints).flat_map(|row| [0, 1, 2].map(|it| (it, row, row + 2)));
        let of_public = [0, 1].map(|wire| (0, constraints + wire, wire));
        let entry = |(matrix, row, wire): (u8, usize, usize)| Entry {
            row: row as u32,
            matrix,
            wire: wire as u32,
            coefficient: Fr::ONE,
        };
        let entries: Vec<_> = of_links.chain(of_bits).chain(of_public).map(entry).collect();

        let rows = (constraints + 2).next_power_of_two();
        let (shape, mut file) = (Shape { wires: wires.len(), public_wires: 2, rows }, Vec::new());
        let (verifying_key, points) = generate::<Bn254>(shape, &entries, control).expect("keys");
        points.write(&mut file).expect("room in memory");
        Self {
            key: shape.load(&mut &file[..], &verifying_key).expect("a key").into(),
            wires,
            matrices: Matrices::from_entries(&entries, shape),
            verifier: Verifier::new(verifying_key).expect("a verifier"),
        }
    }

    pub(crate) fn sides(&self) -> impl Fn(usize, &mut [[Fr; 2]]) + Sync {
        |first_row, sides| self.matrices.evaluate(&self.wires, first_row, sides)
    }

    pub(crate) fn verify(&self, proof: Proof<Bn254>) {
        let public = vec![self.wires[1].into()];
        self.verifier.verify(&ProofWithInputs { public, proof }).expect("a true proof");
    }
}
