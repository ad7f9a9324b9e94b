//! The check of an input that is made without running the wasm.

use proofmill_circom::Wasm;
use proofmill_circom::input::Signals;

use super::*;

const MAX_INPUTS: usize = 1 << 23;

/// Returns an input that has these signals, with this many values each.
fn input(sizes: &[(&str, usize)]) -> Signals {
    let members = sizes.iter().map(|(name, size)| (name.to_string(), vec![1; *size].into()));
    let text = serde_json::Value::Object(members.collect()).to_string();
    Signals::parse::<ark_bn254::Fr>(text.as_bytes(), 0).unwrap()
}

fn run(wasm: &Wasm, signals: &Signals) -> Result<()> {
    wasm.run(signals, 1, &Control::default()).map(drop)
}

#[test]
fn each_release_gives_the_verdict_that_its_running_wasm_gives() {
    let mut earliest = fixture("circom-2.0.2", "circuit.wasm");
    let export = earliest.windows(12).position(|name| name == b"getInputSize").unwrap();
    earliest[export] = b'_';
    let of = |name| fixture(name, "circuit.wasm");
    let cases: [(_, &[_]); 7] = [
        (earliest, &[("u", 2), ("v", 2)]),
        (of("circom-2.0.2"), &[("u", 2), ("v", 2)]),
        (of("circom-2.2.0"), &[("a", 1), ("b", 1)]),
        (of("multiplier"), &[("a", 1), ("b", 1)]),
        (of("multiplier-bls12-381"), &[("a", 1), ("b", 1)]),
        (of("buses"), &[("segment", 6), ("points", 4), ("exponent", 1)]),
        (
            of("buses"),
            &[
                ("segment", 6),
                ("points[0].x", 1),
                ("points[0].y", 1),
                ("points[1].x", 1),
                ("points[1].y", 1),
                ("exponent", 1),
            ],
        ),
    ];
    for (code, right) in cases {
        let wasm = Wasm::read(code, LIMITS).unwrap();
        let mut inputs = vec![right.to_vec(), Vec::new()];
        for (at, &(name, size)) in right.iter().enumerate() {
            for signal in [(name, 0), (name, size - 1), (name, size + 1), ("x", size), ("x", 0)] {
                inputs.push([&right[..at], &[signal], &right[at + 1..]].concat());
                inputs.push([right, &[signal]].concat());
            }
        }
        for sizes in inputs {
            assert_eq!(wasm.check(&input(&sizes)), run(&wasm, &input(&sizes)), "{sizes:?}");
        }
    }
}

/// A wasm with circom's layout, whose table has the signal `a` of one value. Its code takes any name
/// for `a`, so only the table refuses another name.
const LIKE_CIRCOM: &str = r#"(module
    (memory (export "memory") 1)
    (data (i32.const 40) "\8c\ec\01\86\4c\dc\63\af" "\02\00\00\00" "\01\00\00\00")
    (func (export "getVersion") (result i32) i32.const 2)
    (func (export "getSharedRWMemoryStart") (result i32) i32.const 0)
    (func (export "getInputSize") (result i32) i32.const 1)
    (func $slot (param i64) (result i32) i32.const 40)
    (func (export "getInputSignalSize") (param i32 i32) (result i32)
        local.get 0 i64.extend_i32_u i64.const 32 i64.shl local.get 1 i64.extend_i32_u i64.or
        call $slot i32.load offset=12)
    (func (export "init") (param i32) i32.const 104 i32.const 1 i32.store)
    (func (export "setInputSignal") (param i32 i32 i32))
    (func (export "getWitness") (param i32))
    (;more;))"#;

fn like_circom(edits: &[(&str, &str)]) -> Wasm {
    let text = edits.iter().fold(LIKE_CIRCOM.to_string(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    Wasm::read(wat::parse_str(text).unwrap(), LIMITS).unwrap()
}

#[test]
fn a_wasm_that_departs_from_circoms_layout_is_left_to_the_prover() {
    let other_name = input(&[("b", 1)]);
    like_circom(&[]).check(&input(&[("a", 1)])).unwrap();
    refused(like_circom(&[]).check(&other_name), Code::InvalidField, "no input signal \"b\"");

    let second_size = r#"(data (i32.const 56) "\8c\ec\01\86\4c\dc\63\af\02\00\00\00\07")"#;
    let departures = [
        ("(;more;)", "(func $start) (start $start)"),
        ("(;more;)", second_size),
        ("(;more;)", r#"(data "passive")"#),
        ("(;more;)", r#"(data (offset i32.const 200 i32.const 1 i32.add) "computed")"#),
        ("call $slot i32.load offset=12", "drop i32.const 1"),
        ("(result i32) i32.const 0", "(result i32) i32.const 0 nop"),
        ("(result i32) i32.const 1", "(result i32) i32.const 1 nop"),
        ("i32.const 1 i32.store", "i32.const 2 i32.store"),
        ("i32.const 1 i32.store", "i32.const 1 i32.store offset=4"),
        ("i32.const 104", "i32.const 88"),
        ("i32.const 104", "i32.const 36"),
        // This table would be larger than the file.
        ("i32.const 104", "i32.const 4136"),
    ];
    for departure in departures {
        let wasm = like_circom(&[departure]);
        let verdicts = (wasm.check(&other_name), run(&wasm, &other_name));
        assert_eq!(verdicts, (Ok(()), Ok(())), "{departure:?}");
    }
}

#[test]
fn a_later_data_segment_overwrites_the_table() {
    for size_2 in [r#"(data (i32.const 52) "\02")"#, r#"(data (i32.const 50) "\00\00\02")"#] {
        let (wasm, signals) = (like_circom(&[("(;more;)", size_2)]), input(&[("a", 1)]));
        let error = refused(wasm.check(&signals), Code::InvalidField, "needs 2 values, got 1");
        assert_eq!(run(&wasm, &signals), Err(error));
    }
}

#[test]
fn in_an_early_table_only_one_of_the_signals_that_share_a_start_has_values() {
    let a_and_b = r#""\02\00\00\00" "\a5\f1\01\86\4c\df\63\af" "\02\00\00\00""#;
    let wasm = like_circom(&[
        (r#"(export "getInputSignalSize")"#, ""),
        (r#""\02\00\00\00" "\01\00\00\00""#, a_and_b),
        ("i32.const 104", "i32.const 5160"),
    ]);
    for (a, b, is_right) in [(1, 0, true), (0, 1, true), (1, 1, false), (0, 0, false)] {
        let signals = input(&[("a", a), ("b", b)]);
        assert_eq!(wasm.check(&signals).is_ok(), is_right, "{a} and {b}");
        assert_eq!(wasm.check(&signals), run(&wasm, &signals));
    }
}

#[test]
fn the_number_of_inputs_is_read_if_it_is_a_constant_and_never_exceeds_the_limit() {
    for (code, count) in [("7", 7), ("-1", MAX_INPUTS), ("7 unreachable", MAX_INPUTS)] {
        let getter = format!("(result i32) i32.const {code}");
        let wasm = like_circom(&[("(result i32) i32.const 1", &getter)]);
        assert_eq!(wasm.max_input_count(), Ok(count));
    }
    let too_many = like_circom(&[("(result i32) i32.const 1", "(result i32) i32.const -1")]);
    refused(too_many.shape(), Code::InvalidField, "takes 4294967295 input values");
}

#[test]
fn an_input_stays_within_the_limit_even_if_the_wasm_declares_no_count() {
    let wasm = like_circom(&[("(result i32) i32.const 1", "(result i32) unreachable")]);
    let check = |count: usize| {
        let length = (32 * count as u32).to_le_bytes();
        let packed = [&b"sig1\x01\0\0\0a"[..], &length, &vec![0; 32 * count]].concat();
        wasm.check(&Signals::unpack(&packed).unwrap())
    };
    check(MAX_INPUTS).unwrap();
    refused(check(MAX_INPUTS + 1), Code::InvalidField, "at most 8388608 values");
}

#[test]
fn checking_an_input_does_not_compile_the_wasm() {
    let wasm = like_circom(&[("(;more;)", "(func (result i32) i64.const 0)")]);
    assert_eq!((wasm.max_input_count(), wasm.check(&input(&[("a", 1)]))), (Ok(1), Ok(())));
    refused(run(&wasm, &input(&[("a", 1)])), Code::InvalidField, "the wasm is damaged");
}

#[test]
fn no_changed_byte_makes_the_check_panic_or_lifts_the_limit() {
    let (code, signals) = (wat::parse_str(LIKE_CIRCOM).unwrap(), input(&[("a", 1)]));
    let mut refusals = 0;
    for (at, byte) in (0..code.len()).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
        let mut changed = code.clone();
        changed[at] = byte;
        if let Ok(wasm) = Wasm::read(changed, LIMITS) {
            assert!(wasm.max_input_count().unwrap() <= MAX_INPUTS);
            refusals += usize::from(wasm.check(&signals).is_err());
        }
    }
    assert!(refusals > 0);
}
