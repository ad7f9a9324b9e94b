//! One instruction's circuit, against the interpreter.

use std::collections::BTreeSet;

use ark_ff::{AdditiveGroup, Field as _};
use fastrand::Rng;

use super::*;
use crate::Field;
use crate::r1cs::{Builder, Value};
use crate::tinyram::Size;
use crate::tinyram::circuit::cache::Cache;
use crate::tinyram::circuit::cpu::{Choice, Cpu};
use crate::tinyram::instruction::Op;
use crate::tinyram::machine::{Advice, Machine, State};
use crate::tinyram::memory::{Children, Span};

/// Returns a random word, usually near a boundary where results and flags change.
fn word(rng: &mut Rng, words: Words) -> u32 {
    let near = |rng: &mut Rng, centre: u64| (centre + rng.u64(0..3)).wrapping_sub(1);
    let (bits, place) = (words.bits() as u64, rng.usize(0..=words.bits()));
    words.wrap(match rng.u8(0..7) {
        0 | 1 => near(rng, 0),
        2 => near(rng, bits),
        3 => near(rng, 1 << (bits - 1)),
        4 => 1 << place,
        5 => (1u64 << place).wrapping_neg(),
        _ => rng.u64(..) >> (64 - place.max(1)),
    })
}

/// A machine before one instruction and after it.
struct Case<'a> {
    words: Words,
    before: Machine<'a>,
    after: Machine<'a>,
    advice: Advice,
    lines: BTreeSet<u32>,
}

/// Everything that an instruction can change.
type Effect = Vec<Field>;

impl<'a> Case<'a> {
    fn new(words: Words, before: Machine<'a>) -> Self {
        let mut after = before.clone();
        let trace = after.step(Size { words, instructions: 1 }).unwrap();
        let lines = trace.lines.iter().copied().chain([3, 4]).collect();
        Self { words, before, after, advice: trace.advice[0], lines }
    }

    fn random(rng: &mut Rng, words: Words, input: &'a Input, opcode: u64) -> Self {
        let (mut machine, bytes) = (Machine::new(words, input), words.bits() / 8);
        let pc = word(rng, words);
        *machine.state = State {
            pc,
            registers: std::array::from_fn(|_| word(rng, words)),
            flag: rng.bool(),
            position: rng.u32(0..=input.public.len() as u32) * bytes as u32,
            has_ended: input.secret.is_empty() && rng.bool(),
        };
        let last = word(rng, words);
        for address in machine.state.registers.into_iter().chain([last]) {
            for offset in (0..32).step_by(8) {
                machine.lines.store(Span::at(address & !31 | offset, 8), rng.u64(..));
            }
        }
        let rest = rng.u64(..) >> (64 - (words.bits() - 5)) | 1;
        let double_word = (opcode << (words.bits() - 5) | rest) << words.bits() | u64::from(last);
        machine.lines.store(Span::at(pc, 2 * bytes), double_word);
        Self::new(words, machine)
    }

    fn expected(&self) -> Effect {
        let State { pc, registers, flag, position, has_ended } = *self.after.state;
        let numbers =
            [pc, flag.into(), position, has_ended.into(), self.after.answer.is_some().into()];
        let lines = self.lines.iter().map(|&line| self.after.lines.leaf(line));
        numbers.into_iter().chain(registers).map(Field::from).chain(lines).collect()
    }

    /// Returns the effect, and the first wire that the prover is not free to choose.
    fn solve(&self, builder: &mut Builder) -> (Effect, usize) {
        let path = |&line: &u32| (line, vec![[self.before.lines.leaf(line); 8] as Children].into());
        let mut cache =
            Cache::open(builder, self.words, &self.lines.iter().map(path).collect::<Vec<_>>());
        let (state, mut wire) = (&self.before.state, |number: u32| builder.secret(number.into()));
        let pc = wire(state.pc);
        let mut cpu = Cpu {
            words: self.words,
            registers: state.registers.map(&mut wire).into(),
            flag: wire(state.flag.into()),
            position: wire(state.position),
            has_ended: wire(state.has_ended.into()),
            has_answered: wire(self.before.answer.is_some().into()),
            tape_bytes: wire(self.before.tape_bytes),
            answer: wire(self.after.answer.unwrap_or(9)),
            pc: builder.bits(&pc, self.words.bits()),
        };
        let (choice, first) = (Choice::new(builder, &self.advice), builder.wires.len());
        cpu.execute(builder, &mut cache, &choice);
        let own = [Value::pack(&cpu.pc), cpu.flag, cpu.position, cpu.has_ended, cpu.has_answered];
        (own.iter().chain(&cpu.registers).map(Value::get).chain(cache.contents()).collect(), first)
    }

    fn effect(&self, cheat: &[(usize, Field)]) -> Option<Effect> {
        let mut builder = Builder::cheating(cheat);
        let (effect, _) = self.solve(&mut builder);
        builder.is_satisfied.then_some(effect)
    }
}

fn tapes(rng: &mut Rng, words: Words) -> Input {
    let public = (0..[0, 1, 40][rng.usize(0..3)]).map(|_| word(rng, words)).collect::<Vec<_>>();
    let secret = (0..rng.usize(0..2)).map(|_| word(rng, words)).collect::<Vec<_>>();
    Input { public: public.into(), secret: secret.into(), ..Input::default() }
}

#[test]
fn the_circuit_does_what_the_interpreter_does() {
    let rng = &mut Rng::with_seed(1);
    for (words, opcode) in
        BOTH.into_iter().flat_map(|words| (0..32).map(move |opcode| (words, opcode)))
    {
        let mut flags = BTreeSet::new();
        for _ in 0..250 {
            let input = tapes(rng, words);
            let case = Case::random(rng, words, &input, opcode);
            assert_eq!(
                case.effect(&[]),
                Some(case.expected()),
                "{opcode} on {:?}",
                *case.before.state
            );
            flags.insert((case.before.state.flag, case.after.state.flag));
        }
        let sets_the_flag = opcode <= Op::Cmpge as u64 || opcode == Op::Read as u64;
        assert_eq!(flags.len(), if sets_the_flag { 4 } else { 2 }, "{opcode}: {flags:?}");
    }
}

#[test]
fn an_idle_slot_changes_nothing() {
    let (rng, input) = (&mut Rng::with_seed(2), Input::default());
    for opcode in 0..32 {
        let mut case = Case::random(rng, Words::Short, &input, opcode);
        case.after = case.before.clone();
        case.advice = Advice { has_ended: case.before.state.has_ended, word: 5, is_active: false };
        assert_eq!(case.effect(&[]), Some(case.expected()));
    }
}

/// The cheating prover changes one wire and computes the later wires from it, so only a constraint
/// on that wire can catch the change.
#[test]
fn no_wire_can_be_changed_to_another_effect() {
    let rng = &mut Rng::with_seed(3);
    for opcode in (0..32).chain([Op::Read as u64; 4]) {
        let words = BOTH[usize::from(opcode % 4 == 0)];
        let input = tapes(rng, words);
        let (case, mut honest) = (Case::random(rng, words, &input, opcode), Builder::solving(None));
        let (effect, first) = case.solve(&mut honest);
        for (wire, value) in honest.wires.iter().enumerate().skip(first) {
            let change = if *value == Field::ONE { Field::NEG_ONE } else { Field::ONE };
            let other = case.effect(&[(wire, change)]);
            assert!(other.is_none_or(|other| other == effect), "opcode {opcode}, wire {wire}");
        }
    }
}

fn first_of<'a>(input: &'a Input, prepare: impl Fn(&mut Machine)) -> Case<'a> {
    let mut machine = Machine::new(Words::Short, input);
    prepare(&mut machine);
    let case = Case::new(Words::Short, machine);
    assert_eq!(case.effect(&[]), Some(case.expected()));
    case
}

fn wires(case: &Case) -> Vec<Field> {
    let mut builder = Builder::solving(None);
    case.solve(&mut builder);
    builder.wires.to_vec()
}

#[test]
fn refuses_a_remainder_as_large_as_its_divisor() {
    let input = input(Words::Short, "udiv r0, r1, 100", &[], &[]);
    let case = first_of(&input, |machine| machine.state.registers[1] = 5600);
    let at = wires(&case).windows(2).position(|pair| pair == [56.into(), Field::ZERO]).unwrap();
    assert_eq!(case.effect(&[(at, Field::NEG_ONE), (at + 1, 100.into())]), None);
}

#[test]
fn refuses_a_quotient_for_a_divisor_of_zero_or_a_load_of_another_value() {
    for text in ["udiv r0, r1, 0", "umod r0, r1, 0", "load.w r0, 0", "load.b r0, 96"] {
        let input = input(Words::Short, text, &[], &[]);
        let case = first_of(&input, |_| ());
        for wire in case.solve(&mut Builder::solving(None)).1..wires(&case).len() {
            let other = case.effect(&[(wire, Field::ONE)]);
            assert!(other.is_none_or(|other| other == case.expected()), "{text}: wire {wire}");
        }
    }
}

#[test]
fn refuses_a_line_that_is_not_open() {
    let input = input(Words::Short, "load.w r0, 4000", &[], &[]);
    for closed in [0, 125] {
        let mut case = first_of(&input, |_| ());
        assert!(case.lines.remove(&closed));
        assert_eq!(case.effect(&[]), None);
    }
}

#[test]
fn the_secret_tape_holds_words_and_stays_at_its_end() {
    let input = input(Words::Short, "read r0, 1", &[], &[]);
    let mut case = first_of(&input, |machine| machine.state.has_ended = true);
    case.advice.has_ended = false;
    assert_eq!(case.effect(&[]), None);

    case.before.state.has_ended = false;
    case.advice.word = 0x1_0005;
    assert_eq!(case.effect(&[]).unwrap()[5], 5.into());
}

#[test]
fn refuses_another_answer_and_an_instruction_after_it() {
    let mut unused = input(Words::Short, "answer 0", &[], &[]);
    unused.program[0] = 24 << 27;
    for input in [input(Words::Short, "answer 4", &[], &[]), unused] {
        let mut case = first_of(&input, |_| ());
        let answer = case.after.answer.replace(5);
        assert_eq!(case.effect(&[]), None);
        (case.before.answer, case.after.answer) = (answer, answer);
        assert_eq!(case.effect(&[]), None);
    }
}
