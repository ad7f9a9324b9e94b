//! Groth16 on BLS12-381 by bellman, with two constraints a round and its key in memory.

use bellman::groth16::{
    create_random_proof, generate_random_parameters, prepare_verifying_key, verify_proof,
};
use bellman::{Circuit, ConstraintSystem, SynthesisError};
use bls12_381::{Bls12, Scalar};
use ff::Field;
use rand::thread_rng;

use crate::ROUNDS;

#[derive(Clone, Copy)]
struct Mimc<'a> {
    constants: &'a [Scalar],
    input: [Scalar; 2],
}

impl Circuit<Scalar> for Mimc<'_> {
    fn synthesize<S: ConstraintSystem<Scalar>>(self, system: &mut S) -> Result<(), SynthesisError> {
        let [mut l, mut r] = self.input;
        let (mut left, mut right) =
            (system.alloc(|| "", || Ok(l))?, system.alloc(|| "", || Ok(r))?);
        for (round, &c) in (1..).zip(self.constants) {
            let squared = (l + c).square();
            (l, r) = (r + squared * (l + c), l);
            let square = system.alloc(|| "", || Ok(squared))?;
            let next = if round == ROUNDS {
                system.alloc_input(|| "", || Ok(l))?
            } else {
                system.alloc(|| "", || Ok(l))?
            };
            let base = |sum| sum + left + (c, S::one());
            system.enforce(|| "", base, base, |sum| sum + square);
            system.enforce(|| "", |sum| sum + square, base, |sum| sum + next - right);
            (left, right) = (next, left);
        }
        Ok(())
    }
}

/// Each call makes a proof, and gives its size.
pub(crate) fn prover() -> impl Fn() -> usize {
    let constants: Vec<_> = (0..ROUNDS).map(|_| Scalar::random(thread_rng())).collect();
    let input = [1, 2].map(Scalar::from);
    let circuit = Mimc { constants: &constants, input };
    let key = generate_random_parameters::<Bls12, _, _>(circuit, &mut thread_rng()).expect("a key");
    let proof = create_random_proof(circuit, &key, &mut thread_rng()).expect("a proof");
    let [hash, _] = constants.iter().fold(input, |[l, r], c| [r + (l + c).square() * (l + c), l]);
    verify_proof(&prepare_verifying_key(&key.vk), &proof, &[hash]).expect("a valid proof");

    move || {
        let (proof, mut bytes) = (
            create_random_proof(Mimc { constants: &constants, input }, &key, &mut thread_rng()),
            Vec::new(),
        );
        proof.expect("a proof").write(&mut bytes).expect("a vector has room");
        bytes.len()
    }
}
