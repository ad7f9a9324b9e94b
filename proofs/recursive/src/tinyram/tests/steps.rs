//! Checks whole steps against the predicate, without making proofs. A *history* lists each step
//! with its incoming message.

use ark_ff::{AdditiveGroup, Field as _};
use fastrand::Rng;

use super::*;
use crate::Field;
use crate::pcd::Predicate;
use crate::poseidon::{Purpose, digest};
use crate::r1cs::{Builder, Value};
use crate::tinyram::circuit::cache::Cache;
use crate::tinyram::machine::Machine;
use crate::tinyram::run::{Run, interpret, program_hash, tape_hash};
use crate::tinyram::{RunStatement, Size, Step};

const PROGRAM: &str = "
        read r1, 0
        read r2, 1
        store.w 3000, r1
        mov r1, 0
        jmp _on
        answer 1
_on:    load.w r3, 3000
        add r3, r3, r2
        store.b 5001, r3
        read r4, 0
        answer r3";

/// Returns the outgoing message if the step satisfies the predicate. An `incoming` of `None` is the
/// base case.
fn outgoing(
    step: &Step,
    incoming: Option<&[Field]>,
    cheat: &[(usize, Field)],
) -> Option<Vec<Field>> {
    let (message, builder) = solve(step, incoming, Builder::cheating(cheat));
    builder.is_satisfied.then_some(message)
}

fn solve(step: &Step, incoming: Option<&[Field]>, mut builder: Builder) -> (Vec<Field>, Builder) {
    let is_base = builder.bit(incoming.is_none());
    let incoming =
        incoming.unwrap_or(&[Field::ZERO; 6]).iter().map(|&part| builder.secret(part)).collect();
    let message = step.outgoing(&mut builder, &[incoming], &is_base);
    (message.iter().map(Value::get).collect(), builder)
}

fn history(size: Size, input: &Input) -> Vec<(Step, Option<Vec<Field>>)> {
    let outcome = interpret(size, input, 100).unwrap().unwrap();
    let claim = RunStatement {
        program: program_hash(size.words, &input.program),
        tape: tape_hash(size.words, &input.public),
        step_bound: outcome.steps,
        answer: outcome.answer,
        context: 7.into(),
    };
    let start = |steps| {
        Run::new(size, claim, Machine::new(size.words, input), steps, &Default::default()).unwrap()
    };
    let (mut run, mut last, mut history) = (start(0), None, Vec::new());
    for _ in 0..outcome.steps {
        let step = run.advance().unwrap();
        assert_eq!(outgoing(&step, last.as_deref(), &[]), Some(run.message()));
        history.push((step, last.replace(run.message())));
    }
    assert_eq!(last, Some(claim.last_message()));
    assert_eq!(
        start(outcome.steps / 2).message(),
        history[outcome.steps as usize / 2].1.clone().unwrap()
    );
    history
}

fn example() -> Vec<(Step, Option<Vec<Field>>)> {
    history(
        Size { words: Words::Short, instructions: 4 },
        &input(Words::Short, PROGRAM, &[5, 6], &[30]),
    )
}

#[test]
fn random_programs_keep_to_the_predicate() {
    let rng = &mut Rng::with_seed(4);
    for (words, instructions) in [(Words::Short, 1), (Words::Short, 25), (Words::Long, 12)] {
        let line = |_| {
            let [a, b, c] = [(); 3].map(|()| rng.u8(0..4));
            let address = rng.u32(512..1024) * [1, 61][rng.usize(0..2)];
            match rng.u8(0..7) {
                0 => format!("read r{a}, {}\n", b % 2),
                1 => format!("store.w {address}, r{a}\nload.b r{b}, {address}\n"),
                2 => format!("store.b {address}, r{a}\n"),
                3 => format!("load.w r{a}, {address}\n"),
                4 => format!("mull r{a}, r{b}, r{c}\n"),
                _ => format!("sub r{a}, r{b}, {address}\n"),
            }
        };
        let text = (0..40).map(line).collect::<String>() + "answer r0";
        let history =
            history(Size { words, instructions }, &input(words, &text, &[9, 8, 7], &[1, 2]));
        assert!(history.len() > 1);
    }
}

#[test]
fn the_constraints_are_those_of_a_blank_step() {
    let (step, incoming) = &example()[1];
    let (_, solved) = solve(step, incoming.as_deref(), Builder::solving(None));
    let (_, blank) = solve(&Step::blank(step.size), None, Builder::constraining());
    assert_eq!(solved.shape(), blank.shape());
    assert!(blank.is_satisfied_by(&solved.wires));
}

#[test]
fn the_last_message_is_the_claim_alone() {
    let size = Size { words: Words::Short, instructions: 4 };
    let last = |secret| {
        let input = input(
            Words::Short,
            "read r1, 1\nstore.w 900, r1\nmov r2, 0\nmov r2, 0\nanswer 0",
            &[],
            &[secret],
        );
        let (step, incoming) = history(size, &input).pop().unwrap();
        (outgoing(&step, incoming.as_deref(), &[]).unwrap(), incoming)
    };
    let (one, other) = (last(1), last(2));
    assert!(one.0 == other.0 && one.0[5] == Field::ZERO && one.1 != other.1);
}

#[test]
fn refuses_a_step_that_does_not_go_on_from_its_message() {
    type Change = fn(&mut Step);
    let changes: [(&str, Change); 12] = [
        ("a register", |step| step.before.state.registers[9] = 1),
        ("the flag", |step| step.before.state.flag ^= true),
        ("a jump", |step| step.before.state.pc += 1),
        ("the tape's position", |step| step.before.state.position = 0),
        ("the tape's length", |step| step.before.tape_bytes += 2),
        ("the count of steps", |step| step.before.steps = 0),
        ("the program", |step| step.claim.program += Field::ONE),
        ("the tape", |step| step.claim.tape += Field::ONE),
        ("the bound", |step| step.claim.step_bound += 1),
        ("the answer", |step| step.claim.answer += 1),
        ("the context", |step| step.claim.context += Field::ONE),
        ("a load", |step| {
            let (line, path) = step.paths.iter_mut().find(|(line, _)| *line == 3000 / 32).unwrap();
            path[0][*line as usize % 8] += Field::ONE;
        }),
    ];
    let (step, incoming) = &example()[1];
    for (what, change) in changes {
        let mut changed = step.clone();
        change(&mut changed);
        assert_eq!(outgoing(&changed, incoming.as_deref(), &[]), None, "{what}");
    }
}

#[test]
fn refuses_a_start_with_another_program_tape_or_state() {
    let changes: [fn(&mut Step); 11] = [
        |step| step.before.state.position = 2,
        |step| step.before.steps = 1,
        |step| {
            step.before.state.has_ended = true;
            step.advice.iter_mut().for_each(|advice| advice.has_ended = true);
        },
        |step| {
            step.claim.program =
                program_hash(Words::Short, &assemble("answer 35", Words::Short).unwrap())
        },
        |step| step.claim.tape = tape_hash(Words::Short, &[5, 7]),
        |step| step.claim.tape = tape_hash(Words::Short, &[5, 6, 0]),
        |step| step.before.tape_bytes += 2,
        |step| step.before.state.registers[15] = 1,
        |step| step.before.state.flag = true,
        |step| step.before.state.pc = 1,
        |step| step.claim.step_bound = 0,
    ];
    let first = &example()[0].0;
    for (index, change) in changes.into_iter().enumerate() {
        let mut changed = first.clone();
        change(&mut changed);
        assert_eq!(outgoing(&changed, None, &[]), None, "change {index}");
    }

    // The claim and the root's children agree, but the step runs on different memory.
    let other = input(Words::Short, &PROGRAM.replace("answer 1", "answer 2"), &[5, 6], &[30]);
    let other = history(first.size, &other).remove(0).0;
    assert_eq!(
        outgoing(&Step { claim: first.claim, top: first.top.clone(), ..other }, None, &[]),
        None
    );
}

#[test]
fn refuses_a_base_case_in_mid_run_and_a_step_after_the_last() {
    let history = example();
    let last = history[0].0.claim.last_message();
    for (step, _) in &history[1..] {
        assert_eq!(outgoing(step, None, &[]), None);
        assert_eq!(outgoing(step, Some(&last), &[]), None);
    }
}

#[test]
fn refuses_another_answer_or_too_low_a_bound_from_the_start() {
    let changes: [fn(&mut RunStatement); 2] =
        [|claim| claim.answer += 1, |claim| claim.step_bound -= 1];
    for change in changes {
        let (mut history, mut message) = (example(), None);
        history.iter_mut().for_each(|(step, _)| change(&mut step.claim));
        let (last, earlier) = history.split_last().unwrap();
        for (step, _) in earlier {
            message = Some(outgoing(step, message.as_deref(), &[]).unwrap());
        }
        assert_eq!(outgoing(&last.0, message.as_deref(), &[]), None);
    }
}

/// A verifier may take the tape's hash from the prover, who can then choose every leaf under it.
#[test]
fn refuses_a_leaf_that_could_pass_for_another_line() {
    let opens = |leaf: Field| {
        let mut builder = Builder::solving(None);
        Cache::open(&mut builder, Words::Short, &[(2048, vec![[leaf; 8]].into())]);
        builder.is_satisfied
    };
    let above = Field::from(2).pow([256]);
    assert_eq!(
        [above - Field::ONE, above, -above * Field::from(2048)].map(opens),
        [true, false, false]
    );
}

#[test]
fn refuses_a_tape_that_is_not_whole_words() {
    let holds = |bytes: u32| {
        let mut step = example().remove(0).0;
        step.before.tape_bytes = bytes;
        step.claim.tape = digest(Purpose::Tape, &[&step.top[4..], &[bytes.into()]].concat());
        outgoing(&step, None, &[]).is_some()
    };
    assert_eq!([6, 5, 1 << 16].map(holds), [true, false, false]);
}

/// If a line were open twice, a store could go to one copy and a load to the other.
#[test]
fn refuses_a_line_that_is_open_twice() {
    let size = Size { words: Words::Short, instructions: 1 };
    let (mut step, _) =
        history(size, &input(Words::Short, "mov r0, 1\nanswer 0", &[], &[])).remove(0);
    step.paths[1] = step.paths[0].clone();
    assert_eq!(outgoing(&step, None, &[]), None);
}

/// This ensures that no store is lost or forged on its way to the root.
#[test]
fn no_wire_of_a_step_can_be_changed_to_another_message() {
    let size = Size { words: Words::Short, instructions: 1 };
    let input = input(Words::Short, "not r0, 0\nstore.w 900, r0\nanswer 0", &[], &[]);
    let (step, incoming) = &history(size, &input)[1];
    let (message, honest) = solve(step, incoming.as_deref(), Builder::solving(None));

    let leaf = honest.wires.iter().position(|wire| *wire == step.paths[0].1[0][0]).unwrap();
    let chosen =
        (leaf..leaf + 5).chain(leaf + 250..leaf + 300).chain((10..honest.wires.len()).step_by(41));
    for wire in chosen {
        let other = outgoing(step, incoming.as_deref(), &[(wire, 2.into())]);
        assert!(other.is_none_or(|other| other == message), "wire {wire}");
    }
}
