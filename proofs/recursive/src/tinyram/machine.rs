//! The interpreter, which shares no arithmetic code with the circuit.

use proofmill_core::{Error, Result};
use zeroize::{DefaultIsZeroes, Zeroizing};

use super::instruction::{Instruction, Op};
use super::memory::{Lines, Span};
use super::{REGISTERS, Size, Words};

/// A program with its tapes.
#[derive(Clone, Default)]
pub(crate) struct Input {
    pub(crate) program: Zeroizing<Vec<u64>>,
    pub(crate) public: Zeroizing<Vec<u32>>,
    pub(crate) secret: Zeroizing<Vec<u32>>,
}

/// The machine's state, without its memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct State {
    pub(super) pc: u32,
    pub(super) registers: [u32; REGISTERS],
    pub(super) flag: bool,
    /// How many bytes of the public tape have been read.
    pub(super) position: u32,
    /// Whether a `read` has found the secret tape exhausted.
    pub(super) has_ended: bool,
}

impl DefaultIsZeroes for State {}

/// The values for one instruction that the circuit cannot compute, and takes from the prover.
#[derive(Clone, Copy, Default)]
pub(super) struct Advice {
    /// False for an idle slot. The last instruction slots of a step can be idle.
    pub(super) is_active: bool,
    /// The word read from the secret tape.
    pub(super) word: u32,
    /// The value of `State::has_ended` after the instruction.
    pub(super) has_ended: bool,
}

impl DefaultIsZeroes for Advice {}

/// A record of one step.
pub(super) struct Trace {
    /// One entry per instruction slot.
    pub(super) advice: Zeroizing<Vec<Advice>>,
    /// The lines that the step used.
    pub(super) lines: Zeroizing<Vec<u32>>,
}

#[derive(Clone)]
pub(super) struct Machine<'a> {
    pub(super) state: Zeroizing<State>,
    pub(super) lines: Lines,
    pub(super) answer: Option<u32>,
    pub(super) tape_bytes: u32,
    words: Words,
    program_length: usize,
    /// The unread part of the secret tape.
    secret: &'a [u32],
}

impl<'a> Machine<'a> {
    pub(super) fn new(words: Words, Input { program, public, secret }: &'a Input) -> Self {
        Self {
            state: State::default().into(),
            lines: Lines::new(words, program, public),
            answer: None,
            tape_bytes: (public.len() * words.bytes()) as u32,
            words,
            program_length: program.len(),
            secret,
        }
    }

    /// Runs one step. The step ends when the program answers, when all instruction slots are used,
    /// or when the next instruction needs more lines than a step can open.
    pub(super) fn step(&mut self, size: Size) -> Result<Trace> {
        let mut advice = Zeroizing::new(Vec::with_capacity(size.instructions));
        let mut lines = Zeroizing::new(Vec::with_capacity(size.lines() + 2));
        while advice.len() < size.instructions && self.answer.is_none() {
            let (code, before) = (Span::at(self.state.pc, 2 * self.words.bytes()), lines.len());
            let instruction = self.fetch(code)?;
            let data = self.data(instruction);
            for span in [code].into_iter().chain(data) {
                if !lines.contains(&span.line) {
                    lines.push(span.line);
                }
            }
            if lines.len() > size.lines() {
                lines.truncate(before);
                break;
            }
            let word = self.execute(instruction, data);
            advice.push(Advice { is_active: true, word, has_ended: self.state.has_ended });
        }
        advice.resize(
            size.instructions,
            Advice { has_ended: self.state.has_ended, ..Advice::default() },
        );
        Ok(Trace { advice, lines })
    }

    /// Fetches an instruction. Zeros decode to `and r0, r0, r0`, but zeros past the end of the
    /// program mean that the program has run astray, so they are an error.
    fn fetch(&self, code: Span) -> Result<Instruction> {
        let double_word = self.lines.load(code);
        if double_word == 0
            && self.state.pc as usize / (2 * self.words.bytes()) >= self.program_length
        {
            let message = "the program faults: it runs or jumps past its end, into empty memory";
            return Err(Error::invalid("witness", message));
        }
        Ok(Instruction::decode(double_word, self.words))
    }

    /// Returns the value of the last operand, which the specification calls `[A]`.
    fn last(&self, Instruction { is_immediate, last, .. }: Instruction) -> u32 {
        if is_immediate { last } else { self.state.registers[last as usize % REGISTERS] }
    }

    /// Returns the bytes that the instruction loads or stores, if any.
    fn data(&self, instruction: Instruction) -> Option<Span> {
        match (instruction.op, self.last(instruction)) {
            (Op::LoadB | Op::StoreB, address) => Some(Span::at(address, 1)),
            (Op::LoadW | Op::StoreW, address) => Some(Span::at(address, self.words.bytes())),
            (Op::Read, 0) if self.state.position < self.tape_bytes => {
                Some(Span::on_tape(self.state.position, self.words))
            }
            _ => None,
        }
    }

    /// Executes one instruction. Returns the word taken from the secret tape, or 0.
    fn execute(&mut self, instruction: Instruction, data: Option<Span>) -> u32 {
        let (Instruction { op, first, second, .. }, words) = (instruction, self.words);
        let (y, state) = (self.last(instruction), &mut *self.state);
        let (mut next, mut secret) =
            (words.wrap(u64::from(state.pc) + 2 * words.bytes() as u64), 0);
        let (result, flag) = match (op, data) {
            (Op::StoreB | Op::StoreW, Some(span)) => {
                self.lines.store(span, state.registers[first].into());
                (None, None)
            }
            (Op::Read, Some(span)) => {
                state.position += words.bytes() as u32;
                (Some(self.lines.load(span)), Some(false))
            }
            (_, Some(span)) => (Some(self.lines.load(span)), None),
            (Op::Read, None) if y == 1 => {
                let word = self.secret.split_off_first();
                (secret, state.has_ended) = (word.copied().unwrap_or(0), word.is_none());
                (Some(secret.into()), Some(state.has_ended))
            }
            (Op::Read, None) => (Some(0), Some(true)),
            (Op::Mov | Op::Cmov, _) => ((op == Op::Mov || state.flag).then_some(y.into()), None),
            (Op::Jmp | Op::Cjmp | Op::Cnjmp, _) => {
                if op == Op::Jmp || state.flag == (op == Op::Cjmp) {
                    next = y;
                }
                (None, None)
            }
            (Op::Answer, _) => {
                (self.answer, next) = (Some(y), state.pc);
                (None, None)
            }
            _ => {
                let (result, flag) = compute(op, state.registers[second].into(), y.into(), words);
                (result, Some(flag))
            }
        };
        if let Some(result) = result {
            state.registers[first] = words.wrap(result);
        }
        (state.pc, state.flag) = (next, flag.unwrap_or(state.flag));
        secret
    }
}

/// Returns the result, not yet truncated to a word, and the flag.
fn compute(op: Op, x: u64, y: u64, words: Words) -> (Option<u64>, bool) {
    let bits = words.bits();
    let signed = |word: u64| (word << (64 - bits)) as i64 >> (64 - bits);
    let logic = |result: u64| (Some(result), words.wrap(result) == 0);
    match op {
        Op::And => logic(x & y),
        Op::Or => logic(x | y),
        Op::Xor => logic(x ^ y),
        Op::Not => logic(!y),
        Op::Add => (Some(x + y), (x + y) >> bits != 0),
        Op::Sub => (Some(x.wrapping_sub(y)), x < y),
        Op::Mull => (Some(x * y), (x * y) >> bits != 0),
        Op::Umulh => (Some((x * y) >> bits), (x * y) >> bits != 0),
        Op::Smulh => {
            let product = signed(x) * signed(y);
            let result = u64::from(product < 0) << (bits - 1) | product.unsigned_abs() >> bits;
            (Some(result), signed(product as u64) != product)
        }
        Op::Udiv => (Some(x.checked_div(y).unwrap_or(0)), y == 0),
        Op::Umod => (Some(x.checked_rem(y).unwrap_or(0)), y == 0),
        Op::Shl => (Some(x << y.min(bits as u64)), signed(x) < 0),
        Op::Shr => (Some(x >> y.min(bits as u64)), x & 1 == 1),
        Op::Cmpe => (None, x == y),
        Op::Cmpa => (None, x > y),
        Op::Cmpae => (None, x >= y),
        Op::Cmpg => (None, signed(x) > signed(y)),
        Op::Cmpge => (None, signed(x) >= signed(y)),
        _ => unreachable!("the others compute nothing"),
    }
}
