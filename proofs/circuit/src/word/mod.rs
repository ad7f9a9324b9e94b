//! Boolean circuits, described 32 wires at a time.
//!
//! A [`Circuit`] is a chain of [`Routine`]s, each of which passes a few words of state to the next.
//! A routine can repeat, so the description of a hash has the same size for a message of any
//! length. An [`Evaluator`] decides what a word is: a plain value, one share per party, or a vector
//! of shares.

mod builder;
mod plain;

use std::collections::HashMap;
use std::sync::Arc;

pub use builder::{Builder, Word};
pub use plain::Trace;
use proofmill_core::Result;

use proofmill_core::Wiped;

/// The index of a slot in which a routine keeps a word.
pub type Register = u32;

/// One operation on registers. The first register receives the result. The last four variants each
/// combine several simpler gates, because dispatching a gate costs more than computing a linear
/// one.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the builder's methods of the same names say what each does")]
pub enum Gate {
    Input(Register),
    Constant(Register, u32),
    Xor(Register, Register, Register),
    Mask(Register, Register, u32),
    RotateRight(Register, Register, u32),
    ShiftRight(Register, Register, u32),
    And(Register, Register, Register),
    Add(Register, Register, Register),
    XorRotations(Register, Register, [u8; 3]),
    XorRotationsAndShift(Register, Register, [u8; 3]),
    Choose(Register, [Register; 3]),
    Majority(Register, [Register; 3]),
}

/// What a routine is made of: a [`Gate`], or a [step of constraints](crate::constraints::Step).
pub trait Instruction: Copy + From<Gate> {
    /// Whether the result may go to the register of an operand.
    const CAN_OVERWRITE_AN_OPERAND: bool;

    /// Returns the gate, if the instruction is one.
    fn as_gate(&self) -> Option<Gate>;

    /// Calls `operand` on each register that the instruction reads. Returns the register that it sets, if any.
    fn rename(&mut self, operand: impl FnMut(&mut Register)) -> Option<&mut Register>;
}

/// Defines what each kind of gate computes. Only `and` and `add` are nonlinear over the bits.
pub trait Evaluator {
    /// What a register holds.
    type Word: Copy;

    /// Called after each routine. Returning an error stops the run.
    fn checkpoint(&mut self) -> Result<()> {
        Ok(())
    }
    /// The next four bytes of the secret input, little-endian, with zeros past its end.
    fn input(&mut self) -> Self::Word;
    /// A public value.
    fn constant(&self, value: u32) -> Self::Word;
    /// `a ^ b`.
    fn xor(&self, a: Self::Word, b: Self::Word) -> Self::Word;
    /// `a & mask`, for a public mask.
    fn mask(&self, a: Self::Word, mask: u32) -> Self::Word;
    /// `a` rotated by 1 to 31 bits.
    fn rotate_right(&self, a: Self::Word, by: u32) -> Self::Word;
    /// `a >> by`, by 1 to 31 bits.
    fn shift_right(&self, a: Self::Word, by: u32) -> Self::Word;
    /// `a & b`.
    fn and(&mut self, a: Self::Word, b: Self::Word) -> Self::Word;
    /// `a + b` modulo 2^32.
    fn add(&mut self, a: Self::Word, b: Self::Word) -> Self::Word;
    /// Called after each `and` and `add`, at a point where every live word is in a register.
    #[inline(always)]
    fn after_nonlinear(&mut self) {}
}

/// Straight-line code that computes the next state from the current state, which starts in the
/// first registers.
#[derive(Debug)]
pub struct Routine<I = Gate> {
    state_words: usize,
    pub(crate) gates: Vec<I>,
    pub(crate) results: Vec<Register>,
    pub(crate) registers: usize,
    input_words: usize,
    nonlinear_gates: usize,
}

/// A function of a fixed-length secret input. The output is the last routine's result words,
/// little-endian.
#[derive(Debug)]
pub struct Circuit<I = Gate> {
    input_bytes: usize,
    stages: Vec<(Arc<Routine<I>>, usize)>,
}

impl<I> Circuit<I> {
    /// Chains routines, each run the given number of times.
    ///
    /// # Panics
    /// If a routine expects a different number of state words than it receives, or if the routines
    /// together do not read `input_bytes` of input.
    pub fn new(input_bytes: usize, stages: Vec<(Arc<Routine<I>>, usize)>) -> Self {
        let mut state_words = 0;
        for (routine, times) in &stages {
            assert!(*times > 0 && routine.state_words == state_words);
            assert!(*times == 1 || routine.results.len() == state_words);
            state_words = routine.results.len();
        }
        let circuit = Self { input_bytes, stages };
        assert_eq!(circuit.total(|routine| routine.input_words), input_bytes.div_ceil(4));
        circuit
    }

    /// The length of the secret input, in bytes.
    pub fn input_bytes(&self) -> usize {
        self.input_bytes
    }

    /// The length of the output, in bytes.
    pub fn output_bytes(&self) -> usize {
        self.stages.last().map_or(0, |(routine, _)| 4 * routine.results.len())
    }

    /// How many `and` and `add` gates a run executes.
    pub fn nonlinear_gates(&self) -> usize {
        self.total(|routine| routine.nonlinear_gates)
    }

    /// How many times a run calls [`Evaluator::checkpoint`].
    pub fn checkpoints(&self) -> usize {
        self.total(|_| 1)
    }

    /// The memory that the circuit's description takes, in bytes.
    pub fn memory_bytes(&self) -> usize {
        let gates = self.distinct_routines().map(|(routine, _)| size_of_val(&routine.gates[..]));
        gates.sum::<usize>() + size_of_val(&self.stages[..])
    }

    /// Lists each routine once, in no order, with the number of times that it runs.
    pub(crate) fn distinct_routines(&self) -> impl Iterator<Item = (&Routine<I>, usize)> {
        let mut distinct = HashMap::new();
        for (routine, times) in &self.stages {
            distinct.entry(Arc::as_ptr(routine)).or_insert((&**routine, 0)).1 += times;
        }
        distinct.into_values()
    }

    /// The largest number of registers that any routine uses.
    pub fn registers(&self) -> usize {
        self.stages.iter().map(|(routine, _)| routine.registers).max().unwrap_or(0)
    }

    /// Lists the routines in execution order, with repeats. Each item is a routine's gates and the
    /// registers that hold its results.
    pub fn routines(&self) -> impl Iterator<Item = (&[I], &[Register])> {
        self.stages.iter().flat_map(|(routine, times)| {
            std::iter::repeat_n((&routine.gates[..], &routine.results[..]), *times)
        })
    }

    fn total(&self, count: impl Fn(&Routine<I>) -> usize) -> usize {
        self.stages.iter().map(|(routine, times)| count(routine) * times).sum()
    }
}

impl Circuit {
    /// Runs every gate in order, and returns the output words.
    // Inlined so that a vector evaluator's instruction set applies to the loop.
    #[inline(always)]
    pub fn run<E: Evaluator>(&self, evaluator: &mut E) -> Result<Vec<E::Word>> {
        let register_count = self.registers();
        let mut registers = Wiped::new(register_count, evaluator.constant(0));
        let mut state = Wiped::new(register_count, evaluator.constant(0));
        let mut state_words = 0;
        for (routine, times) in &self.stages {
            for _ in 0..*times {
                registers[..state_words].copy_from_slice(&state[..state_words]);
                for gate in &routine.gates {
                    gate.run(evaluator, &mut registers);
                }
                for (word, &result) in state.iter_mut().zip(&routine.results) {
                    *word = registers[result as usize];
                }
                state_words = routine.results.len();
                evaluator.checkpoint()?;
            }
        }
        Ok(state[..state_words].to_vec())
    }
}

impl Gate {
    /// Runs the gate on the registers `r`.
    #[inline(always)]
    pub(crate) fn run<E: Evaluator>(&self, e: &mut E, r: &mut [E::Word]) {
        match *self {
            Gate::Input(to) => r[to as usize] = e.input(),
            Gate::Constant(to, value) => r[to as usize] = e.constant(value),
            Gate::Xor(to, a, b) => r[to as usize] = e.xor(r[a as usize], r[b as usize]),
            Gate::Mask(to, a, mask) => r[to as usize] = e.mask(r[a as usize], mask),
            Gate::RotateRight(to, a, by) => r[to as usize] = e.rotate_right(r[a as usize], by),
            Gate::ShiftRight(to, a, by) => r[to as usize] = e.shift_right(r[a as usize], by),
            Gate::And(to, a, b) => {
                r[to as usize] = e.and(r[a as usize], r[b as usize]);
                e.after_nonlinear();
            }
            Gate::Add(to, a, b) => {
                r[to as usize] = e.add(r[a as usize], r[b as usize]);
                e.after_nonlinear();
            }
            Gate::XorRotations(to, a, by) => {
                let last = e.rotate_right(r[a as usize], by[2].into());
                r[to as usize] = e.xor(xor_rotations(e, r[a as usize], by), last);
            }
            Gate::XorRotationsAndShift(to, a, by) => {
                let last = e.shift_right(r[a as usize], by[2].into());
                r[to as usize] = e.xor(xor_rotations(e, r[a as usize], by), last);
            }
            Gate::Choose(to, [a, b, c]) => {
                let chosen = e.and(r[a as usize], e.xor(r[b as usize], r[c as usize]));
                r[to as usize] = e.xor(chosen, r[c as usize]);
                e.after_nonlinear();
            }
            Gate::Majority(to, [a, b, c]) => {
                let (a, c) = (r[a as usize], r[c as usize]);
                let outvoted = e.and(e.xor(a, r[b as usize]), e.xor(r[b as usize], c));
                r[to as usize] = e.xor(outvoted, r[b as usize]);
                e.after_nonlinear();
            }
        }
    }
}

#[inline(always)]
fn xor_rotations<E: Evaluator>(e: &E, a: E::Word, [first, second, _]: [u8; 3]) -> E::Word {
    e.xor(e.rotate_right(a, first.into()), e.rotate_right(a, second.into()))
}
