//! The `bulletproofs` crate with as little around it as can be: generators made beforehand, and
//! constraints that do not grow from round to round.

use bulletproofs::r1cs::{ConstraintSystem, LinearCombination, Prover, Verifier};
use bulletproofs::{BulletproofGens, PedersenGens};
use curve25519_dalek_ng::scalar::Scalar;
use merlin::Transcript;
use rand::thread_rng;

use crate::ROUNDS;

fn constrain(
    system: &mut impl ConstraintSystem,
    constants: &[Scalar],
    input: Option<(Scalar, Scalar)>,
    hash: Scalar,
) {
    let (left, right, _) = system.allocate_multiplier(input).expect("the prover has the input");
    let (mut left, mut right) = (LinearCombination::from(left), LinearCombination::from(right));
    for &constant in constants {
        let sum = left + constant;
        let (base, _, square) = system.multiply(sum.clone(), sum);
        let (_, _, cube) = system.multiply(square.into(), base.into());
        (left, right) = (right + cube, base - constant);
    }
    system.constrain(left - hash);
}

/// Each call makes a proof, and gives its size.
pub(crate) fn prover() -> impl Fn() -> usize {
    let constants: Vec<_> = (0..ROUNDS).map(|_| Scalar::random(&mut thread_rng())).collect();
    let (pedersen, generators) =
        (PedersenGens::default(), BulletproofGens::new(2 * (ROUNDS + 1), 1));
    let input = (Scalar::from(1u8), Scalar::from(2u8));
    let (hash, _) = constants.iter().fold(input, |(l, r), c| (r + (l + c) * (l + c) * (l + c), l));
    let prove = move |constants: &[Scalar], generators: &BulletproofGens| {
        let mut prover = Prover::new(&pedersen, Transcript::new(b"mimc"));
        constrain(&mut prover, constants, Some(input), hash);
        prover.prove(generators).expect("a proof")
    };

    let mut verifier = Verifier::new(Transcript::new(b"mimc"));
    constrain(&mut verifier, &constants, None, hash);
    verifier
        .verify(&prove(&constants, &generators), &pedersen, &generators)
        .expect("a valid proof");
    move || prove(&constants, &generators).to_bytes().len()
}
