//! Every back end makes the reference's bytes.

use std::sync::Arc;

use proofmill_circuit::builtin::{SHA1, SHA256};
use proofmill_circuit::word::{Builder, Circuit};
use proofmill_core::{Code, Control};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use super::{Claim, noise};
use crate::encoding::Layout;
use crate::{Backend, Engine, reference};

fn assert_all_paths_agree(claim: &Claim, repetitions: u32) {
    let (instance, entropy) = (claim.instance(), [9; 32]);
    let expected = reference::prove(&instance, &claim.input, repetitions, &entropy).unwrap();
    for backend in Backend::available() {
        for threads in [1, 3] {
            let control = Control::with_threads(threads);
            let proof = Engine::new(backend, &control).prove(
                &instance,
                &claim.input,
                repetitions,
                &entropy,
            );
            let length = claim.input.len();
            assert!(proof.unwrap() == expected, "{backend:?}, {length} bytes, {repetitions} times");
            let (done, total) = control.progress();
            assert!(done == total && total > 0);
        }
    }
    assert_eq!(claim.verify(&claim.body(&expected)), Ok(()));
}

#[test]
fn agree_on_both_sides_of_each_block_boundary() {
    println!("back ends: {:?}", Backend::available().collect::<Vec<_>>());
    for hash in [SHA256, SHA1] {
        for length in [0, 1, 2, 3, 4, 54, 55, 56, 63, 64, 65, 119, 120, 127, 128, 129, 200, 700] {
            assert_all_paths_agree(&Claim::new(hash.circuit(length), &noise(length, length)), 5);
        }
    }
}

#[test]
fn agree_on_both_sides_of_each_lane_count() {
    for repetitions in [1, 2, 7, 8, 9, 15, 16, 17, 33, 69, 137, 219] {
        assert_all_paths_agree(&Claim::sha256(&noise(0, 55)), repetitions);
    }
}

#[test]
fn a_one_block_proof_is_small_whatever_its_challenge() {
    let most = |repetitions| Layout::new(&SHA256.circuit(55), repetitions).max_body_bytes();
    assert!(most(219) < 669_000 && most(137) < 419_000);
}

#[test]
fn a_false_witness_yields_no_proof() {
    let (claim, control) = (Claim::sha256(b"right"), Control::default());
    let fast =
        Engine::new(Backend::best(), &control).prove(&claim.instance(), b"wrong", 9, &[0; 32]);
    assert_eq!(fast.unwrap_err().code, Code::FalseWitness);
    let slow = reference::prove(&claim.instance(), b"wrong", 9, &[0; 32]);
    assert_eq!(slow.unwrap_err().code, Code::FalseWitness);
}

#[test]
fn cancelled_work_stops() {
    let (claim, control) = (Claim::sha256(b"message"), Control::with_threads(2));
    control.cancel();
    let (engine, instance) = (Engine::new(Backend::best(), &control), claim.instance());
    assert_eq!(
        engine.prove(&instance, b"message", 40, &[0; 32]).unwrap_err().code,
        Code::Cancelled
    );
    assert_eq!(engine.verify(&instance, &claim.prove(40, 0)).unwrap_err().code, Code::Cancelled);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 100,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn agree_on_random_circuits(
        input in prop::collection::vec(any::<u8>(), 1..80),
        gates in prop::collection::vec(any::<(u8, [Index; 3], u32)>(), 0..120),
        outputs in prop::collection::vec(any::<Index>(), 1..20),
        repetitions in 1..20u32,
    ) {
        let (mut builder, mut words) = Builder::new(0);
        words.extend((0..input.len().div_ceil(4)).map(|_| builder.input()));
        for (kind, operands, number) in gates {
            let [a, b, c] = operands.map(|index| *index.get(&words));
            let [x, y, z, _] = number.to_le_bytes().map(|byte| 1 + byte % 31);
            words.push(match kind % 10 {
                0 => number.into(),
                1 => builder.xor(a, b),
                2 => builder.and(a, b),
                3 => builder.add(a, b),
                4 => builder.rotate_right(a, x.into()),
                5 => builder.shift_right(a, x.into()),
                6 => builder.xor_rotations(a, [x, y, z]),
                7 => builder.xor_rotations_and_shift(a, [x, y, z]),
                8 => builder.choose(a, b, c),
                _ => builder.majority(a, b, c),
            });
        }
        let outputs: Vec<_> = outputs.iter().map(|index| *index.get(&words)).collect();
        let circuit = Circuit::new(input.len(), vec![(Arc::new(builder.finish(&outputs)), 1)]);
        assert_all_paths_agree(&Claim::new(circuit, &input), repetitions);
    }
}
