//! No branch and no address depends on the witness.

use std::hint::black_box;

use proofmill_core::Control;
use proofmill_lanes::valgrind::{assert_constant_time, mark_secret};

use super::{Case, ENTROPY, TOY};
use crate::transcript::Challenge;
use crate::{Backend, Engine, Setting};

const TEST: &str = "tests::constant_time::the_prover_never_branches_on_the_witness";

/// Runs all of proving except the two steps whose inputs are public: asking whether the constraints hold, and
/// grinding. The roots and the masks are derived from the witness, so they are marked too.
fn prove_with_a_marked_witness() {
    let cases = [
        (Case::hidden_length("sha256", 9), TOY),
        (Case::hash("keccak256", 3), TOY),
        (Case::cipher("lowmc"), Setting::FAST),
    ];
    for (mut case, setting) in cases {
        mark_secret(&mut case.input);
        let (bits, control) = (case.bits(), Control::default());
        for backend in Backend::available() {
            let answered =
                Engine::new(backend, &control).answer(&case.instance(), &bits, setting, &ENTROPY);
            black_box(answered.unwrap().open(b"", Challenge { hash: [5; 32], counter: 0 }));
        }
    }
}

#[test]
#[ignore = "needs Valgrind: run tests/run"]
fn the_prover_never_branches_on_the_witness() {
    assert_constant_time(TEST, prove_with_a_marked_witness);
}
