//! `input.json`.

use ark_bn254::Fr;
use ark_ff::{Field, PrimeField};
use proofmill_circom::Wasm;
use proofmill_circom::input::{Signals, number};

use super::*;

#[test]
fn numbers_are_read_as_snarkjs_reads_them_and_stay_exact() {
    let (past, ten) =
        (format!("{}", num_bigint::BigUint::from(Fr::MODULUS) * 1000u32 + 10u32), Fr::from(10));
    for text in ["10", "10.0", "1e1", "0.1E+2", "100e-1", &past] {
        assert_eq!(number(text), Some(ten), "{text}");
    }
    for text in ["10", " 010\\n", "+10", "0xA", "0Xa", "0o12", "0b1010", "\\u00310", &past] {
        assert_eq!(number(&format!("\"{text}\"")), Some(ten), "{text}");
    }
    assert_eq!(
        ["-10", "\"-10\"", "true", "false", "0e-9"].map(number),
        [-10, -10, 1, 0, 0].map(|n| Some(Fr::from(n)))
    );
    assert_eq!(number("9007199254740993"), Some(Fr::from((1u64 << 53) + 1)));
    assert_eq!(number(&format!("1{}", "0".repeat(5000))), Some(ten.pow([5000])));
    assert_eq!(number(&format!("\"0x1{}\"", "0".repeat(100))), Some(Fr::from(16).pow([100])));
    for text in [
        "1.5",
        "1e-1",
        "1e99999999999",
        "null",
        "\"\"",
        "\"0x\"",
        "\"1e1\"",
        "\"1_0\"",
        "\"--1\"",
        "\"0b2\"",
        "\"١\"",
        "{}",
    ] {
        assert_eq!(number::<Fr>(text), None, "{text}");
    }
}

#[test]
fn arrays_are_flattened_and_buses_are_named_by_their_fields() {
    let text = r#"{"m": [[1, 2], [[3]], []], "p": {"x": 1, "q": {"y": [1, 2]}}, "l": [[{"x": 1}], [{"x": 2}]], "d.x": 5}"#;
    let signals =
        Signals::unpack(Signals::parse::<Fr>(text.as_bytes(), 0).unwrap().pack().expose()).unwrap();
    let found: Vec<_> = signals.0.iter().map(|signal| (&signal.name[..], signal.count())).collect();
    assert_eq!(
        found,
        [("d.x", 1), ("l[0][0].x", 1), ("l[1][0].x", 1), ("m", 3), ("p.q.y", 2), ("p.x", 1)]
    );
}

/// The sum and the power.
fn buses(signals: &str, exponent: Fr) -> Result<[Fr; 2]> {
    let wasm = Wasm::read(fixture("buses", "circuit.wasm"), LIMITS)?;
    let signals =
        Signals::parse::<Fr>(format!(r#"{{{signals}, "exponent": {exponent}}}"#).as_bytes(), 0)?;
    wasm.check(&signals)?;
    wasm.run(&signals, 3, &Control::default()).map(|wires| [wires[1].into(), wires[2].into()])
}

#[test]
fn a_bus_is_a_flat_array_nested_objects_or_dotted_names_and_each_field_comes_once() {
    let forms = [
        r#""segment": [1, 2, 3, 4, 5, 6], "points": [[7, 8], [9, 1]]"#,
        r#""segment": {"ends": [{"x": 1, "y": 2}, {"x": 3, "y": 4}], "weights": [5, 6]}, "points": [7, 8, 9, 1]"#,
        r#""segment": [1, 2, 3, 4, 5, 6], "points[1]": {"y": 1, "x": 9}, "points[0].x": 7, "points[0].y": 8"#,
    ];
    // Exponents of every length, since the wasm's power is changed.
    for (form, exponent) in
        forms.iter().cycle().zip([0, 1, 255, 256, 1 << 100, -1].map(Fr::from as fn(i128) -> Fr))
    {
        assert_eq!(
            buses(form, exponent),
            Ok([Fr::from(1_987_654_321), Fr::from(5).pow(exponent.into_bigint())])
        );
    }
    let overlapping = r#""segment": [1, 2, 3, 4, 5, 6], "segment.weights": [5, 6], "points[0]": {"x": 7, "y": 8}"#;
    refused(buses(overlapping, Fr::ONE), Code::InvalidField, "\"segment.weights\" is given twice");
}

#[test]
fn a_bad_input_is_refused_before_the_circuit_runs_and_no_value_is_shown() {
    let circuit = Prover::new("multiplier", 0).circuit;
    let deep = |open: &str, close: &str| {
        format!(r#"{{"b": 1, "a": {}777{}}}"#, open.repeat(100_000), close.repeat(100_000))
    };
    let cases = [
        (r#"{"a": 777}"#, "an input signal is missing: the circuit takes 2 values, got 1"),
        (r#"{"a": 777, "b": 1, "c": 1}"#, "no input signal \"c\""),
        (r#"{"a": 777, "B": 1}"#, "no input signal \"B\""),
        (r#"{"a": [777, 777], "b": 1}"#, "signal \"a\" needs 1 value, got 2"),
        (r#"{"a": [], "b": 777}"#, "signal \"a\" needs 1 value, got 0"),
        (r#"{"a": 777, "a": 777, "b": 1}"#, "signal \"a\" is given twice"),
        (r#"{"a": "777x", "b": 1}"#, "value 0 of signal \"a\" is not a whole number"),
        (r#"{"a": 777, "b": 1"#, "the file ends at line 1, column 17, with a bracket or a quote"),
        ("777", "not a .wtns file or a JSON object"),
        (r#"{"a": 777 777}"#, "expected `,` or `}` at line 1 column 11"),
        ("", "is empty"),
        (
            &format!(r#"{{"a": [{}777]}}"#, "1,".repeat(100_000)),
            "far more values than the circuit takes, at signal \"a\"",
        ),
        (
            &format!(r#"{{"{}": [{}{{}}]}}"#, "a".repeat(1000), r#"{"x":777},"#.repeat(2000)),
            "full names are far longer than the input",
        ),
        (&deep("[", "]"), "more than 64 deep"),
        (&deep("{\"x\":", "}"), "more than 64 deep"),
    ];
    for (text, cause) in cases {
        let error = read_witness(&circuit, Witness::new(text.as_bytes().to_vec())).unwrap_err();
        assert!(error.message.contains(cause) && !error.message.contains("777"), "{error}");
    }
    read_witness(&circuit, Witness::new(b"\xef\xbb\xbf{\"b\": [[1]], \"a\": 777}".to_vec()))
        .unwrap();
}

#[test]
fn a_failed_assert_names_its_template_and_line() {
    let prover = Prover::new("range", 0);
    let message = |file| {
        refused(prover.prove(fixture("range", file), 1), Code::FalseWitness, "assert").message
    };
    assert_eq!(message("bad-input.json"), "an assert failed in template Between_1 line 23");
    assert_eq!(
        message("bad-input-constraint.json"),
        "an assert failed in template FitsIn_0 line 13, called from template Between_1 line 26"
    );
}
