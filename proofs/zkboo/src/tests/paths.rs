//! Checks that every back end makes the same bytes as the reference.

use proofmill_circuit::builtin::{SHA1, SHA256};
use proofmill_core::{Code, Control};
use proptest::{prelude::*, test_runner::RngSeed};

use super::{Example, noise, random_words};
use crate::encoding::Layout;
use crate::{Backend, Engine, reference};

fn assert_all_paths_agree(claim: &Example, repetitions: u32) {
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
            assert_all_paths_agree(&Example::new(hash.circuit(length), &noise(length, length)), 5);
        }
    }
}

#[test]
fn agree_on_both_sides_of_each_lane_count() {
    for repetitions in [1, 2, 7, 8, 9, 15, 16, 17, 33, 69, 137, 219] {
        assert_all_paths_agree(&Example::sha256(&noise(0, 55)), repetitions);
    }
}

#[test]
fn a_one_block_proof_is_small_whatever_its_challenge() {
    let most = |repetitions| Layout::new(&SHA256.circuit(55), repetitions).max_body_bytes();
    assert!(most(219) < 669_000 && most(137) < 419_000);
}

#[test]
fn a_false_witness_yields_no_proof() {
    let (claim, control) = (Example::sha256(b"right"), Control::default());
    let fast =
        Engine::new(Backend::best(), &control).prove(&claim.instance(), b"wrong", 9, &[0; 32]);
    assert_eq!(fast.unwrap_err().code, Code::FalseWitness);
    let slow = reference::prove(&claim.instance(), b"wrong", 9, &[0; 32]);
    assert_eq!(slow.unwrap_err().code, Code::FalseWitness);
}

#[test]
fn cancelled_work_stops() {
    let (claim, control) = (Example::sha256(b"message"), Control::with_threads(2));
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
    fn agree_on_random_circuits(circuit in random_words(), seed: usize, repetitions in 1..20u32) {
        let input = noise(seed, circuit.input_bytes());
        assert_all_paths_agree(&Example::new(circuit, &input), repetitions);
    }
}
