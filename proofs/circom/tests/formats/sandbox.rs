//! A wasm that misbehaves stops, and shows nothing.

use std::time::Duration;

use proofmill_circom::Wasm;
use proofmill_circom::input::Signals;

use super::*;

const BRIEF: WasmLimits = WasmLimits { time: Duration::from_millis(100), memory_bytes: 1 << 30 };

/// A witness generator with one input and one wire, whose circuit is `body`.
fn wasm(more: &str, body: &str, sandbox: WasmLimits) -> Result<Wasm> {
    let text = format!(
        r#"(module
            (import "runtime" "exceptionHandler" (func $raise (param i32)))
            (import "runtime" "printErrorMessage" (func $print))
            {more}
            (memory (export "memory") 1)
            (func (export "getSharedRWMemoryStart") (result i32) i32.const 0)
            (func (export "getInputSize") (result i32) i32.const 1)
            (func (export "init") (param i32))
            (func (export "getWitness") (param i32))
            (func $circuit (export "setInputSignal") (param i32 i32 i32) {body}))"#
    );
    Wasm::read(wat::parse_str(text).unwrap(), sandbox)
}

fn signals() -> Signals {
    Signals::parse::<ark_bn254::Fr>(br#"{"a": "0x746572636573"}"#, 1).unwrap()
}

fn run(more: &str, body: &str, sandbox: WasmLimits, control: &Control) -> Result<()> {
    wasm(more, body, sandbox)?.run(&signals(), 1, control).map(drop)
}

fn briefly(more: &str, body: &str) -> Result<()> {
    run(more, body, BRIEF, &Control::default())
}

#[test]
fn an_endless_wasm_stops_at_its_time_or_when_it_is_cancelled() {
    run("", "", LIMITS, &Control::default()).unwrap();
    refused(briefly("", "(loop br 0)"), Code::LimitExceeded, "more than 0.1 s (--wasm-timeout)");
    refused(briefly("(func $s (loop br 0)) (start $s)", ""), Code::LimitExceeded, "--wasm-timeout");
    refused(briefly("", "(loop call $print br 0)"), Code::LimitExceeded, "--wasm-timeout");
    let message =
        r#"(func (export "getMessageChar") (result i32) call $print (loop br 0) i32.const 1)"#;
    refused(briefly(message, "call $print"), Code::LimitExceeded, "--wasm-timeout");

    let control = Control::default();
    control.cancel();
    refused(
        run("", "(loop br 0)", WasmLimits { time: Duration::MAX, ..BRIEF }, &control),
        Code::Cancelled,
        "cancelled",
    );
}

#[test]
fn a_growing_wasm_stops_at_its_memory() {
    let grow = |pages, memory_bytes| {
        let body = format!("(drop (memory.grow (i32.const {pages})))");
        run("", &body, WasmLimits { memory_bytes, ..LIMITS }, &Control::default())
    };
    grow(2049, 1 << 30).unwrap();
    refused(grow(2050, 1 << 30), Code::LimitExceeded, "more than its 128.2 MiB");
    refused(grow(16, 1 << 20), Code::LimitExceeded, "--wasm-memory-bytes");
    refused(grow(0, 1 << 10), Code::LimitExceeded, "--wasm-memory-bytes");
    let recursion = "(call $circuit (local.get 0) (local.get 0) (local.get 0))";
    refused(run("", recursion, LIMITS, &Control::default()), Code::InvalidField, "stack exhausted");
}

#[test]
fn a_wasm_can_import_nothing_else_and_reach_nothing_outside_its_memory() {
    let wasi = r#"(import "wasi_snapshot_preview1" "proc_exit" (func (param i32)))"#;
    refused(briefly(wasi, ""), Code::InvalidField, "not a witness generator of circom 2");
    let native = r#"(import "proofmill" "invert" (func (param i32 i32 i32) (result i32)))"#;
    refused(briefly(native, ""), Code::InvalidField, "imports a function that circom does not");
    let outside = "(drop (i32.load (i32.const 65536)))";
    refused(run("", outside, LIMITS, &Control::default()), Code::InvalidField, "out of bounds");
}

#[test]
fn a_wasm_that_would_be_costly_to_compile_is_refused_unread() {
    let function = |count| {
        format!(
            "(func (local {}) {})",
            "i32 ".repeat(count),
            "(block (br_if 0 (local.get 0)))".repeat(count)
        )
    };
    run(&function(30), "", LIMITS, &Control::default()).unwrap();
    refused(briefly(&function(4000), ""), Code::InvalidField, "too many locals");
}

#[test]
fn a_wasm_that_computes_the_sizes_of_its_signals_is_asked_only_by_the_prover() {
    let endless = r#"(func (export "getInputSignalSize") (param i32 i32) (result i32) (loop br 0) i32.const 1)"#;
    let wasm = wasm(endless, "", BRIEF).unwrap();
    wasm.check(&signals()).unwrap();
    refused(wasm.run(&signals(), 1, &Control::default()), Code::LimitExceeded, "--wasm-timeout");
}

#[test]
fn a_message_that_an_early_circom_leaves_unprinted_is_read() {
    let message = r#"(data (i32.const 64) "Error in template Old_0 line: 7")
        (global $at (mut i32) (i32.const 63))
        (func (export "getMessageChar") (result i32)
            (global.set $at (i32.add (global.get $at) (i32.const 1))) (i32.load8_u (global.get $at)))"#;
    let outcome = run(message, "(call $raise (i32.const 4))", LIMITS, &Control::default());
    refused(outcome, Code::FalseWitness, "template Old_0 line 7");
}

#[test]
fn a_message_that_is_not_circoms_is_dropped() {
    // Its message is the input's bytes, which spell "secret".
    let message = r#"(global $at (mut i32) (i32.const -1))
        (func (export "getMessageChar") (result i32)
            (global.set $at (i32.add (global.get $at) (i32.const 1))) (i32.load8_u (global.get $at)))"#;
    let outcome =
        run(message, "call $print (call $raise (i32.const 4))", LIMITS, &Control::default());
    assert_eq!(outcome.unwrap_err().message, "an assert failed in the circuit");
}
