//! Computing and checking a witness with no key, and naming signals from a `.sym`.

use proofmill_circom::r1cs::{R1cs, Unsatisfied};
use proofmill_circom::{Wasm, calculate, sym};

use super::*;

fn wasm(name: &str) -> Wasm {
    Wasm::read(fixture(name, "circuit.wasm"), LIMITS).unwrap()
}

fn check(curve: &str, witness: &[u8]) -> Result<Option<Unsatisfied>> {
    let path = format!("{}/../ceremony/fixtures/{curve}/circuit.r1cs", env!("CARGO_MANIFEST_DIR"));
    let file = &mut std::fs::File::open(path).unwrap();
    R1cs::open(file)?.check(file, witness, &Control::default())
}

#[test]
fn a_calculated_file_is_snarkjs_s() {
    for name in ["multiplier-bls12-381", "range", "merkle", "no-publics"] {
        let file =
            calculate::witness(&wasm(name), &fixture(name, "input.json"), &Control::default());
        assert!(file.unwrap().expose() == fixture(name, "witness.wtns"), "{name}");
    }
}

#[test]
fn a_check_finds_a_constraint_with_the_wire_that_was_changed() {
    for (curve, name) in [("bn254", "range"), ("bls12-381", "multiplier-bls12-381")] {
        let witness = fixture(name, "witness.wtns");
        assert_eq!(check(curve, &witness), Ok(None));
        for wire in 1..(witness.len() - 76) / 32 {
            let mut changed = witness.clone();
            changed[76 + 32 * wire] ^= 2;
            assert!(check(curve, &changed).unwrap().unwrap().wires.contains(&(wire as u32)));
        }
    }
}

#[test]
fn a_check_refuses_what_is_no_witness_of_the_circuit() {
    let witness = fixture("range", "witness.wtns");
    for (file, cause) in [
        ([&witness[..76], &vec![0; witness.len() - 76]].concat(), "constant 1"),
        ([&witness[..witness.len() - 1], &[255]].concat(), "value 101 of the witness is not below"),
        (fixture("multiplier", "witness.wtns"), "4 values, and the circuit has 102 wires"),
        (fixture("multiplier-bls12-381", "witness.wtns"), "another field"),
        (fixture("range", "input.json"), "not a .wtns file"),
    ] {
        refused(check("bn254", &file), Code::InvalidField, cause);
    }
}

#[test]
fn a_missing_input_is_named_however_its_bus_is_written() {
    let (wasm, sym) = (wasm("buses"), fixture("buses", "circuit.sym"));
    let missing = |input: &str| {
        calculate::missing_inputs(&wasm, input.as_bytes(), &sym[..]).unwrap().join(" ")
    };
    assert_eq!(
        missing(r#"{"segment": [1, 2, 3, 4, 5, 6], "points": [7, 8, 9, 1], "exponent": 1}"#),
        ""
    );
    assert_eq!(missing(r#"{"segment": [1, 2, 3, 4, 5, 6], "points": [7, 8, 9, 1]}"#), "exponent");
    assert_eq!(
        missing(
            r#"{"segment": {"ends": [1, 2, 3, 4]}, "points": [{"x": 1, "y": 2}, {"x": 3}], "exponent": 1}"#
        ),
        "segment.weights points[1].y"
    );
}

#[test]
fn a_sym_file_gives_the_same_names_as_editors_save_it() {
    let text = "1,1,0,main.out\n2,-1,0,main.gone\n3,2,0,main.a[0]\n4,2,1,main.inner.a\n";
    let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [text.into(), text.trim_end().into(), windows.into_bytes(), utf16] {
        assert_eq!(sym::names_of(&file[..], &[2, 9]), Ok(vec![Some("main.a[0]".into()), None]));
    }
    for file in ["1,1,0,a\nnot a line".into(), format!("1,1,0,a\n2,2,0,{}", "x".repeat(1 << 17))] {
        refused(sym::names_of(file.as_bytes(), &[]), Code::InvalidField, "line 2 of the .sym");
    }
}
