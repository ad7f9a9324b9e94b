//! Honest proofs: every back end against the reference, the sizes, threads, progress and cancellation.

use proofmill_circuit::bristol::Bristol;
use proofmill_core::{Code, Control};

use super::{Case, ENTROPY};
use crate::encoding::Body;
use crate::setting::Layout;
use crate::{Backend, Engine, Setting, reference};

fn bristol(text: &str, inputs: &str) -> Case {
    let definition = Bristol::read(text.as_bytes()).unwrap();
    Case::new(
        &definition,
        &[("public-inputs", 1)],
        Some(format!(r#"{{"inputs": {inputs}}}"#).into()),
    )
}

fn check_against_the_reference(case: &Case, setting: Setting) {
    let expected = reference::prover::prove(&case.instance(), setting, &case.bits(), &ENTROPY);
    for backend in Backend::available() {
        let control = Control::with_threads(2);
        let file =
            Engine::new(backend, &control).prove(&case.instance(), &case.input, setting, &ENTROPY);
        assert!(
            file.unwrap() == expected,
            "{backend:?}, {setting:?}, {}",
            case.header.escape_ascii()
        );
    }
    let body = &expected[case.header.len()..];
    assert_eq!(body.len(), Layout::new(setting, &case.constraints).body_bytes());
    assert_eq!(case.verdict(&Body::parse(body, &case.constraints).unwrap()), Ok(()));
}

#[test]
fn every_back_end_makes_the_reference_s_proof_of_each_hash() {
    for (name, length) in [("sha256", 55), ("sha1", 0), ("blake3", 65), ("keccak256", 3)] {
        check_against_the_reference(&Case::hash(name, length), Setting::FAST);
    }
    check_against_the_reference(&Case::hash("sha256", 3), Setting::SMALL);
    check_against_the_reference(&Case::hidden_length("sha1", 60), Setting::FAST);
}

#[test]
fn every_back_end_makes_the_reference_s_proof_of_gates() {
    let no_and = bristol("1 3\n2 1 1\n1 1\n2 1 0 1 2 XOR", r#"["1", "1"]"#);
    let odd_width = "4 8\n2 3 1\n1 2\n2 1 0 3 4 AND\n1 1 4 5 INV\n2 1 1 5 6 AND\n2 1 2 6 7 AND";
    for case in [no_and, bristol(odd_width, r#"["6", "1"]"#), Case::cipher("lowmc")] {
        Setting::ALL.into_iter().for_each(|setting| check_against_the_reference(&case, setting));
    }
    check_against_the_reference(&Case::cipher("aes128"), Setting::FAST);
}

#[test]
fn bodies_have_the_documented_sizes() {
    for (case, committed_bits, degree, bytes) in [
        (Case::hash("sha256", 55), 6072, 7, [16_053, 12_357]),
        (Case::hash("sha256", 119), 6072 + 6400, 7, [28_053, 21_157]),
        (Case::hash("sha1", 55), 3000, 6, [10_037, 7941]),
        (Case::hash("blake3", 64), 7680, 3, [17_909, 13_701]),
        (Case::hash("sha3-256", 135), 10_424, 8, [24_469, 18_533]),
        (Case::cipher("lowmc"), 728, 2, [4693, 4005]),
        (Case::cipher("aes128"), 6528, 2, [15_493, 11_925]),
    ] {
        assert_eq!(
            (case.constraints.committed_bits(), case.constraints.degree()),
            (committed_bits, degree)
        );
        assert_eq!(Setting::ALL.map(|setting| case.body_for(&case.bits(), setting).len()), bytes);
    }
}

#[test]
fn messages_of_many_tiles_prove_on_any_number_of_threads() {
    let cases = [
        Case::hash("sha256", 700),
        Case::hash("blake3", 2049),
        Case::hidden_length("sha3-256", 300),
    ];
    for case in cases {
        let alone = case.body_for(&case.bits(), Setting::FAST);
        let control = Control::with_threads(3);
        let engine = Engine::new(Backend::best(), &control);
        let file = engine.prove(&case.instance(), &case.input, Setting::FAST, &ENTROPY).unwrap();
        assert!(file.ends_with(&alone));
        assert_eq!(engine.verify(&case.instance(), &alone), Ok(()));
        let (done, total) = control.progress();
        assert!(done == total && total > 100, "{done} of {total}");
    }
}

#[test]
fn cancelled_work_stops() {
    let (case, control) = (Case::hash("sha256", 500), Control::default());
    let (engine, bits) = (Engine::new(Backend::best(), &control), case.bits());
    control.cancel();
    let stopped = engine.prove_bits(&case.instance(), &bits, Setting::FAST, &ENTROPY);
    assert_eq!(stopped.unwrap_err().code, Code::Cancelled);
    let (done, total) = control.progress();
    assert!(done < total / 4, "{done} of {total}");
    let body = case.body_for(&bits, Setting::FAST);
    assert_eq!(engine.verify(&case.instance(), &body).unwrap_err().code, Code::Cancelled);
}

#[test]
fn the_prover_never_answers_for_a_false_input() {
    for mut case in [
        Case::hash("sha256", 3),
        Case::hash("blake3", 3),
        Case::hash("keccak256", 3),
        Case::cipher("lowmc"),
    ] {
        let control = Control::default();
        let prove = |case: &Case| {
            Engine::new(Backend::best(), &control).prove(
                &case.instance(),
                &case.input,
                Setting::FAST,
                &ENTROPY,
            )
        };
        case.input[0] ^= 1;
        assert_eq!(prove(&case).unwrap_err().code, Code::FalseWitness);
        case.input.push(0);
        assert_eq!(prove(&case).unwrap_err().code, Code::InvalidField);
    }
}
