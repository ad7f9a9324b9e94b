//! No branch and no address depends on the witness.

use std::hint::black_box;

use proofmill_circuit::builtin::{AES128, SHA256};
use proofmill_core::Control;
use proofmill_lanes::valgrind::{assert_constant_time, mark_secret};

use super::noise;
use crate::lanes::{Program, prover};
use crate::party::Party;
use crate::transcript::Coins;
use crate::{Backend, Engine, Function, Instance};

const TEST: &str = "tests::constant_time::the_prover_never_branches_on_the_witness";

/// Runs all of proving except the two steps whose inputs are public: comparing the output with the
/// statement, and hashing the first message.
fn prove_with_a_marked_witness() {
    let (words, bits) = (SHA256.circuit(150), AES128.netlist().compile(&[1]).unwrap());
    for (function, input_bytes) in
        [(Function::words(&words), 150), (Function::ring(&bits, &[7; 16]), 16)]
    {
        let mut input = noise(0, input_bytes);
        mark_secret(&mut input);
        let (instance, control) =
            (Instance { function, output: b"", header: b"" }, Control::default());
        let program = Program::of(function).unwrap().unwrap();
        for backend in Backend::available() {
            let coins = Coins::derive(&[0; 32], &instance, &input, 9);
            let engine = Engine::new(backend, &control);
            let (first, views) =
                prover::commit(&engine, &instance, &program, &input, &coins).unwrap();
            black_box(views.respond(&coins, &first, [Party::ALL; 3].as_flattened()));
        }
    }
}

#[test]
#[ignore = "needs Valgrind: run tests/run"]
fn the_prover_never_branches_on_the_witness() {
    assert_constant_time(TEST, prove_with_a_marked_witness);
}
