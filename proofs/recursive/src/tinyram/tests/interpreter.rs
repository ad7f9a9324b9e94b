//! Checks the interpreter against values derived from the specification's text.

use super::*;
use crate::tinyram::Size;
use crate::tinyram::machine::Machine;
use crate::tinyram::run::{Outcome, interpret};

const SIZE: Size = Size { words: Words::Short, instructions: 64 };

fn answer(text: &str, public: &[u32], secret: &[u32]) -> u32 {
    interpret(SIZE, &input(Words::Short, text, public, secret), 10).unwrap().unwrap().answer
}

#[test]
fn computes_each_result_and_flag() {
    const KEPT: i32 = 99;
    for (name, x, y, result, flag) in [
        ("and", 12, 10, 8, false),
        ("and", 12, 3, 0, true),
        ("or", 12, 10, 14, false),
        ("xor", 12, 12, 0, true),
        ("add", 65535, 2, 1, true),
        ("add", 65534, 1, 65535, false),
        ("sub", 1, 2, 65535, true),
        ("sub", 2, 2, 0, false),
        ("mull", 256, 257, 256, true),
        ("mull", 255, 257, 65535, false),
        ("umulh", 65535, 65535, 65534, true),
        ("smulh", -1, 1, 0x8000, false),
        ("smulh", -1, 0, 0, false),
        ("smulh", -256, 128, 0x8000, false),
        ("smulh", 256, 128, 0, true),
        ("smulh", -1024, 256, 0x8004, true),
        ("smulh", -32768, -32768, 0x4000, true),
        ("udiv", 17, 5, 3, false),
        ("udiv", 17, 0, 0, true),
        ("umod", 17, 5, 2, false),
        ("umod", 17, 0, 0, true),
        ("shl", 0x8001, 1, 2, true),
        ("shl", 1, 16, 0, false),
        ("shr", 0x8001, 15, 1, true),
        ("shr", 0x8000, 300, 0, false),
        ("cmpe", 5, 5, KEPT, true),
        ("cmpa", -1, 5, KEPT, true),
        ("cmpa", 5, 5, KEPT, false),
        ("cmpae", 5, 5, KEPT, true),
        ("cmpg", -1, 5, KEPT, false),
        ("cmpg", 5, -1, KEPT, true),
        ("cmpge", -1, -1, KEPT, true),
    ] {
        let target = if result == KEPT { "" } else { "r0," };
        let text = format!("mov r0, {KEPT}\nmov r1, {x}\n{name} {target} r1, {y}\nanswer r0");
        let input = input(Words::Short, &text, &[], &[]);
        let mut machine = Machine::new(Words::Short, &input);
        machine.step(SIZE).unwrap();
        assert_eq!((machine.answer, machine.state.flag), (Some(result as u32), flag), "{text}");
    }
}

#[test]
fn moves_and_jumps_follow_the_flag() {
    let after = |test: u32, rest: &str| {
        answer(&format!("cmpe r0, {test}\n{rest}\nanswer r1\n_a: answer 7"), &[], &[])
    };
    assert_eq!([0, 1].map(|test| after(test, "cmov r1, 3")), [3, 0]);
    assert_eq!([0, 1].map(|test| after(test, "cjmp _a")), [7, 0]);
    assert_eq!([0, 1].map(|test| after(test, "cnjmp _a")), [0, 7]);
    assert_eq!(after(0, "not r1, 1"), 65534);
    assert_eq!(answer("jmp 11\nanswer 1\nanswer 2", &[], &[]), 2);
}

#[test]
fn memory_is_little_endian_and_holds_the_code() {
    let stored = "mov r0, 4660\nstore.w 1001, r0\n";
    assert_eq!(answer(&format!("{stored}load.b r1, 1000\nanswer r1"), &[], &[]), 0x34);
    assert_eq!(
        answer(&format!("{stored}store.b 1001, r0\nload.w r1, 1000\nanswer r1"), &[], &[]),
        0x3434
    );
    assert_eq!(answer("mov r0, 42\nstore.w _it, r0\n_it: answer 5", &[], &[]), 42);
    // An opcode that the specification leaves unused means `answer 1`.
    assert_eq!(answer("mov r0, 47104\nstore.w 10, r0\nanswer 5", &[], &[]), 1);
}

#[test]
fn a_tape_gives_its_words_and_then_zero_with_the_flag() {
    let sum = |tape| {
        format!(
            "_a: read r1, {tape}\ncjmp _b\nadd r0, r0, r1\njmp _a\n_b: add r0, r0, r1\nanswer r0"
        )
    };
    assert_eq!([0, 1, 2].map(|tape| answer(&sum(tape), &[1, 2, 3], &[10, 20])), [6, 30, 0]);
}

#[test]
fn detects_a_program_that_faults_or_never_answers() {
    let run = |text| interpret(SIZE, &input(Words::Short, text, &[], &[]), 1000);
    assert!(run("mov r0, 1").unwrap_err().message.contains("past its end"));
    assert!(run("jmp 4000").is_err());
    assert_eq!(run("_a: jmp _a"), Ok(None));
    assert_eq!(run("and r0, r0, r0\nanswer 3"), Ok(Some(Outcome { steps: 1, answer: 3 })));
}

#[test]
fn a_step_ends_at_its_limit_of_instructions_or_lines() {
    let steps = |stride: u32| {
        let text = format!(
            "_a: add r0, r0, {stride}\nload.b r1, r0\ncmpe r0, {}\ncnjmp _a\nanswer 0",
            32 * stride
        );
        interpret(SIZE, &input(Words::Short, &text, &[], &[]), 100).unwrap().unwrap().steps
    };
    assert_eq!((SIZE.lines(), steps(1), steps(32)), (8, 3, 5));
}
