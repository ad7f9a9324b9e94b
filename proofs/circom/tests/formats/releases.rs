//! The wasm of each release of circom.

use super::*;

fn public_values(prover: &Prover, input: &str) -> Result<Vec<String>> {
    let proof = prover.prove(input, 1)?;
    verify(&prover.circuit, &proof)?;
    Ok(ProofFile::parse(&proof)?.statement.public)
}

/// A wasm from 2.0.2, and the same without `getInputSize`, as 2.0.0 and 2.0.1 write it.
fn early_provers() -> [Prover; 2] {
    let wasm = fixture("circom-2.0.2", "circuit.wasm");
    let export = wasm.windows(12).position(|name| name == b"getInputSize").unwrap();
    let mut earlier = wasm.clone();
    earlier[export] = b'_';
    [wasm, earlier].map(|wasm| Prover::with_wasm("circom-2.0.2", &wasm, 0))
}

#[test]
fn a_wasm_that_imports_print_debug_proves() {
    let prover = Prover::with_wasm("multiplier", &fixture("circom-2.2.0", "circuit.wasm"), 0);
    assert_eq!(public_values(&prover, r#"{"a": 3, "b": 11}"#).unwrap(), ["33"]);
}

#[test]
fn a_wasm_from_before_2_0_4_proves_arrays_of_the_right_sizes() {
    for prover in early_provers() {
        assert_eq!(public_values(&prover, r#"{"v": [3, 4], "u": [1, 2]}"#).unwrap(), ["903"]);
    }
}

#[test]
fn a_wasm_from_before_2_0_4_refuses_wrong_sizes_even_if_they_add_up() {
    let cases = [
        (r#"{"u": [1, 2, 9], "v": [3]}"#, "signal \"u\" needs 2 values, got 3"),
        (r#"{"u": [1], "v": [3, 4, 9]}"#, "signal \"u\" needs 2 values, got 1"),
        (r#"{"u": [1, 2, 3, 4]}"#, "signal \"u\" needs 2 values, got 4"),
        (r#"{"v": [1, 2, 3, 4]}"#, "signal \"v\" needs 2 values, got 4"),
        (r#"{"u": [1, 2], "v": []}"#, "signal \"v\" needs 2 values, got 0"),
        (r#"{"u": [1, 2], "w": [3, 4]}"#, "no input signal \"w\""),
        (r#"{"u": [1, 2]}"#, "an input signal is missing: the circuit takes 4 values, got 2"),
    ];
    for prover in early_provers() {
        for (input, cause) in cases {
            refused(public_values(&prover, input), Code::InvalidField, cause);
        }
    }
}

#[test]
fn a_wasm_from_circom_1_is_named_with_the_way_round() {
    let wasm = r#"(module
        (import "env" "memory" (memory 1))
        (import "runtime" "error" (func (param i32 i32 i32 i32 i32 i32))))"#;
    let file = [fixture("multiplier", "circuit.zkey"), wat::parse_str(wasm).unwrap()].concat();
    let error = refused(register(&file), Code::InvalidField, "the wasm is from circom 1");
    assert!(error.message.contains("compute a .wtns"), "{error}");
}
