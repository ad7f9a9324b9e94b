//! Runs each wasm both as circom wrote it and as rewritten, and compares the two.

use std::convert::Infallible;
use std::time::Duration;

use ark_ff::BigInteger;
use fastrand::Rng;
use proofmill_core::{Control, Error};
use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{ExportKind, ExportSection, Module};
use wasmparser::{ExportSectionReader, Parser};

use super::faster;
use super::library::{FUNCTION_COUNT, Library, Routine};
use crate::Value;
use crate::input::Signals;
use crate::wasm::compute;
use crate::wasm::sandbox::{Bounds, Program, Reservation, RunningWasm, Stop};

const CURVES: [&str; 2] = ["operators/bn128.wasm", "operators/bls12381.wasm"];
/// The releases whose imports differ from those of the latest.
const OLD_RELEASES: [&str; 2] = ["circom-2.0.2/circuit.wasm", "circom-2.2.0/circuit.wasm"];

// The functions that a circuit calls, by their positions in the library.
const BINARY_OPERATORS: [u32; 20] =
    [44, 45, 48, 49, 50, 51, 52, 53, 54, 55, 56, 58, 59, 68, 69, 71, 73, 75, 78, 79];
const UNARY_OPERATORS: [u32; 4] = [41, 57, 77, 80];
const CHANGES_OF_FORM: [u32; 3] = [37, 38, 39];
const QUERIES: [u32; 2] = [35, 43];

const ELEMENT_BYTES: usize = 40;
const ELEMENTS: [u32; 3] = [4096, 4136, 4176];
/// The library's temporary elements, which lie before its scratch space.
const TEMPORARY_BYTES: usize = 160;

fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../groth16/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Compiles the wasm untouched, and rewritten.
fn programs(wasm: &[u8]) -> [Program; 2] {
    let rewritten = faster(wasm);
    assert!(*rewritten != *wasm, "the library was not recognised");
    [wasm, &rewritten].map(|code| Program::new(code, Reservation::Whole, None).unwrap())
}

fn run<T>(
    program: &Program,
    time: Duration,
    work: impl FnOnce(&mut RunningWasm) -> Result<T, Stop>,
) -> Result<T, Error> {
    let control = &Control::default();
    Ok(program.run(&Bounds { memory_bytes: 1 << 30, time, timeout_note: "", control }, work)?)
}

/// Exports each function of the library, named by its position.
fn with_library_exported(wasm: &[u8]) -> Vec<u8> {
    struct Exporter(u32);
    impl Reencode for Exporter {
        type Error = Infallible;

        fn parse_export_section(
            &mut self,
            new: &mut ExportSection,
            old: ExportSectionReader,
        ) -> Result<(), reencode::Error> {
            for position in 0..FUNCTION_COUNT as u32 {
                new.export(&position.to_string(), ExportKind::Func, self.0 + position);
            }
            utils::parse_export_section(self, new, old)
        }
    }
    let (mut module, import_count) = (Module::new(), Library::find(wasm).unwrap().import_count);
    Exporter(import_count).parse_core_module(&mut module, Parser::new(0), wasm).unwrap();
    module.finish()
}

/// A 256-bit number, which is often at some boundary, and may exceed the modulus.
fn number(rng: &mut Rng, modulus: Value) -> Value {
    let mut number = match rng.u8(..8) {
        0 | 1 => Value::zero(),
        2 => modulus,
        3 => modulus >> 1,
        4 => Value::one() << rng.choice([31, 32, 63, 64, 128, 192, 254, 255]).unwrap(),
        5 => Value::new(modulus.0.map(|limb| rng.choice([0, limb, u64::MAX]).unwrap())),
        6 => Value::new([(); 4].map(|()| rng.u64(..))) >> rng.u32(..4),
        _ => Value::new([(); 4].map(|()| rng.u64(..))) >> rng.u32(..256),
    };
    let step = Value::from(if rng.u8(..3) == 0 { rng.u64(..260) } else { rng.u64(..2) });
    if rng.u8(..3) == 0 {
        number.sub_with_borrow(&step);
    } else {
        number.add_with_carry(&step);
    }
    number
}

/// An element in any of the four forms. The part that its form does not use holds noise.
fn element(rng: &mut Rng, modulus: Value) -> Vec<u8> {
    let (short, form) = (number(rng, modulus).0[0] as u32, rng.u32(..4) << 30);
    [&short.to_le_bytes()[..], &form.to_le_bytes(), &number(rng, modulus).to_bytes_le()].concat()
}

/// Calls a function of the library, and returns its answer or error with the memory that it left.
fn outcome(
    wasm: &mut RunningWasm,
    position: u32,
    elements: &[u8],
    [result, left, right]: [u32; 3],
) -> (Result<u32, String>, Vec<u8>) {
    let (name, start) = (&position.to_string(), ELEMENTS[0] as usize);
    wasm.bytes_at(start, elements.len()).unwrap().copy_from_slice(elements);
    let answer = if QUERIES.contains(&position) {
        wasm.call_export(name, left)
    } else if CHANGES_OF_FORM.contains(&position) {
        wasm.call_export(name, left).map(|()| 0)
    } else if UNARY_OPERATORS.contains(&position) {
        wasm.call_export(name, (result, left)).map(|()| 0)
    } else {
        wasm.call_export(name, (result, left, right)).map(|()| 0)
    };
    let mut memory = wasm.bytes_at(0, TEMPORARY_BYTES).unwrap().to_vec();
    memory.extend(&*wasm.bytes_at(start - ELEMENT_BYTES, 5 * ELEMENT_BYTES).unwrap());
    (answer.map_err(|stop| Error::from(stop).message.to_string()), memory)
}

fn compare_functions(path: &str, rounds: usize) {
    let wasm = with_library_exported(&fixture(path));
    let (modulus, [untouched, rewritten]) =
        (Library::find(&wasm).unwrap().modulus, programs(&wasm));
    let positions = [&BINARY_OPERATORS[..], &UNARY_OPERATORS, &CHANGES_OF_FORM, &QUERIES].concat();
    let (rng, mut errors) = (&mut Rng::with_seed(1), 0);
    let mut compare = |untouched: &mut RunningWasm, rewritten: &mut RunningWasm| {
        for &position in positions.iter().cycle().take(rounds * positions.len()) {
            let mut elements = ELEMENTS.map(|_| element(rng, modulus));
            if rng.u8(..8) == 0 {
                let from = rng.choice([0, 8, 16]).unwrap();
                let shared = elements[1][from..].to_vec();
                elements[2][from..].copy_from_slice(&shared);
            }
            let is_aliased = rng.u8(..4) == 0;
            let addresses =
                ELEMENTS.map(|own| if is_aliased { ELEMENTS[rng.usize(..3)] } else { own });
            let expected = outcome(untouched, position, &elements.concat(), addresses);
            let found = outcome(rewritten, position, &elements.concat(), addresses);
            assert_eq!(found, expected, "{path}, function {position}, {addresses:?}, {elements:?}");
            errors += usize::from(expected.0.is_err());
        }
        Ok(())
    };
    run(&untouched, Duration::MAX, |first| {
        Ok(run(&rewritten, Duration::MAX, |second| compare(first, second))?)
    })
    .unwrap();
    assert!((1..rounds).contains(&errors), "only a division by zero fails, and {errors} calls did");
}

#[test]
fn each_function_leaves_the_same_memory_on_both_curves() {
    CURVES.iter().for_each(|path| compare_functions(path, 4000));
}

#[test]
fn each_function_leaves_the_same_memory_in_old_releases() {
    OLD_RELEASES.iter().for_each(|path| compare_functions(path, 300));
}

#[test]
fn a_circuit_with_every_operator_gives_the_same_witness_or_error() {
    for path in CURVES {
        let wasm = fixture(path);
        let (modulus, programs) = (Library::find(&wasm).unwrap().modulus, programs(&wasm));
        let wires = run(&programs[0], Duration::MAX, |wasm| wasm.call_export("getWitnessSize", ()));
        let (wires, rng): (u32, _) = (wires.unwrap(), &mut Rng::with_seed(2));
        for round in 0..100 {
            let divide = round % 2;
            let b = if round < 2 { Value::zero() } else { number(rng, modulus) };
            let input = format!(r#"{{"a": "0", "b": "0", "divide": {divide}}}"#);
            let mut signals = Signals::parse::<ark_bn254::Fr>(input.as_bytes(), 3).unwrap();
            // The values are set here because parsing would reduce them.
            for (name, value) in [("a", number(rng, modulus)), ("b", b)] {
                let signal = signals.0.iter_mut().find(|signal| signal.name == name).unwrap();
                signal.values.copy_from_slice(&value.to_bytes_le());
            }
            let [expected, found] = programs.each_ref().map(|program| {
                let witness =
                    run(program, Duration::MAX, |wasm| compute(wasm, &signals, wires as usize));
                witness.map(|values| values.to_vec()).map_err(|error| error.message)
            });
            assert_eq!(found, expected, "{path}, round {round}");
            if b < modulus {
                assert_eq!(found.is_err(), divide == 1 && b.is_zero(), "{path}, round {round}");
            }
        }
    }
}

#[test]
fn the_constants_of_an_array_are_copied_in_groups() {
    let wasm = fixture(CURVES[0]);
    let copy_element = Library::find(&wasm).unwrap().index(Routine::CopyElement);
    let starts_a_group = |at| super::CopyGroup::read(&wasm[at..], copy_element).is_some();
    assert!((0..wasm.len()).any(starts_a_group));
}

#[test]
fn a_library_with_one_changed_byte_is_left_as_it_is() {
    let wasm = fixture(CURVES[0]);
    let Library { bodies, modulus, .. } = Library::find(&wasm).unwrap();
    let prime = wasm.windows(32).position(|bytes| bytes == modulus.to_bytes_le()).unwrap();
    let in_each_function = bodies.iter().map(|body| body.range().start + body.range().len() / 2);
    for at in in_each_function.chain([prime]) {
        let mut changed = wasm.clone();
        changed[at] ^= 1;
        assert!(*faster(&changed) == *changed, "byte {at}");
    }
}

#[test]
fn no_changed_byte_makes_the_rewrite_panic() {
    let (wasm, rng) = (fixture(CURVES[0]), &mut Rng::with_seed(3));
    let bodies = Library::find(&wasm).unwrap().bodies;
    let library = bodies[0].range().start..bodies[FUNCTION_COUNT - 1].range().end;
    let mut is_rewritten = |at: usize| {
        let mut changed = wasm.clone();
        changed[at] = rng.u8(..);
        *faster(&changed) != *changed
    };
    let outside = (0..library.start).step_by(3).chain((library.end..wasm.len()).step_by(97));
    let outcomes: Vec<_> = outside.map(&mut is_rewritten).collect();
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[test]
fn an_address_outside_the_memory_stops_the_wasm_and_not_the_host() {
    let [_, rewritten] = programs(&with_library_exported(&fixture(CURVES[0])));
    let attempt = |routine: Routine, [a, b, c, d]: [u32; 4]| {
        run(&rewritten, Duration::MAX, |wasm| {
            wasm.bytes_at(4096, 256)?.fill(1);
            wasm.bytes_at(4096, 1)?.fill(0);
            match routine {
                Routine::Divide => wasm.call_export(&(routine as u32).to_string(), (a, b, c, d)),
                _ => wasm.call_export::<_, ()>(&(routine as u32).to_string(), (a, b, c)),
            }
        })
    };
    for (routine, address_count) in [(Routine::Divide, 4), (Routine::Invert, 3)] {
        let inside = [4096, 4136, 4176, 4216];
        attempt(routine, inside).unwrap();
        for (at, outside) in (0..address_count).flat_map(|at| [(at, 1 << 30), (at, u32::MAX)]) {
            let mut addresses = inside;
            addresses[at] = outside;
            assert!(attempt(routine, addresses).unwrap_err().message.contains("out of bounds"));
        }
    }
}

#[test]
fn endless_calls_of_a_native_function_stop_at_the_time_limit() {
    let endless = r#"(module
        (import "proofmill" "invert" (func $invert (param i32 i32 i32) (result i32)))
        (memory (export "memory") 1)
        (data (i32.const 32) "\03")
        (data (i32.const 64) "\07")
        (func (export "run") (loop (br_if 0 (call $invert (i32.const 32) (i32.const 64) (i32.const 96))))))"#;
    let program =
        Program::new(&wat::parse_str(endless).unwrap(), Reservation::Whole, None).unwrap();
    let outcome =
        run(&program, Duration::from_millis(20), |wasm| wasm.call_export::<_, ()>("run", ()));
    assert!(outcome.unwrap_err().message.contains("took more than 0.02 s"));
}
