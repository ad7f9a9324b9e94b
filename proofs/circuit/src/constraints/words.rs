//! Runs constraints on words over an [`Algebra`], in which a word is 32 values.

use std::cell::Cell;
use std::ops::Range;

use proofmill_core::{Code, Error, Result, Wiped};

use super::step::{MAX_TERMS, Operands};
use super::{Algebra, Degrees, Equation, Step};
use crate::word::{Circuit, Gate, Register, Routine};

/// Sets each value of an array from an expression in `$bit`. A closure would not always be inlined, and would
/// then lose the caller's vector instructions.
macro_rules! set_each {
    ($cells:expr, |$bit:ident| $value:expr) => {
        for ($bit, cell) in $cells.iter().enumerate() {
            cell.set($value);
        }
    };
}

/// Reads little-endian words, and zeros past the end.
pub(super) struct PublicWords<'a>(pub(super) &'a [u8]);

impl PublicWords<'_> {
    #[inline]
    pub(super) fn next(&mut self) -> u32 {
        let (word, rest) = self.0.split_first_chunk().unwrap_or((&[0; 4], &[]));
        self.0 = rest;
        u32::from_le_bytes(*word)
    }
}

/// What one routine passes on to the next.
pub(super) struct Cursor<'a> {
    /// The indices of the input's bits that have not been read.
    input: Range<usize>,
    pub(super) next_committed: usize,
    public: PublicWords<'a>,
    counter: u32,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(input_bits: usize, public: &'a [u8]) -> Self {
        Self {
            input: 0..input_bits,
            next_committed: input_bits,
            public: PublicWords(public),
            counter: 0,
        }
    }
}

struct Machine<'a, 'p, A: Algebra> {
    algebra: &'a mut A,
    registers: &'a [[Cell<A::Value>; 32]],
    equation: &'a mut Equation<A::Value>,
    cursor: &'a mut Cursor<'p>,
}

/// The words that routines work on. A routine receives its state in the first registers, and leaves its results there.
pub(super) struct Registers<V: Copy> {
    pub(super) words: Wiped<[V; 32]>,
    /// Holds an equation while a routine runs, and its results while they move.
    spare: Wiped<[V; 32]>,
}

impl<V: Copy> Registers<V> {
    #[inline(always)]
    pub(super) fn new(count: usize, blank: V) -> Self {
        Self { words: Wiped::new(count, [blank; 32]), spare: Wiped::new(count.max(1), [blank; 32]) }
    }

    pub(super) fn run<A: Algebra<Value = V>>(
        &mut self,
        algebra: &mut A,
        cursor: &mut Cursor,
        steps: &[Step],
        results: &[Register],
    ) {
        let registers =
            Cell::from_mut(self.words.as_flattened_mut()).as_slice_of_cells().as_chunks().0;
        let equation = &mut self.spare[0];
        algebra.call(
            #[inline(always)]
            |algebra| {
                let mut machine = Machine { algebra, registers, equation, cursor };
                for step in steps {
                    machine.run(step);
                }
            },
        );
        for (word, &result) in self.spare.iter_mut().zip(results) {
            *word = self.words[result as usize];
        }
        self.words[..results.len()].copy_from_slice(&self.spare[..results.len()]);
    }
}

#[inline(always)]
pub(super) fn evaluate<A: Algebra>(
    circuit: &Circuit<Step>,
    public: &[u8],
    algebra: &mut A,
) -> Result<()> {
    let mut registers = Registers::new(circuit.registers(), algebra.constant(false));
    let mut cursor = Cursor::new(8 * circuit.input_bytes(), public);
    for (steps, results) in circuit.routines() {
        registers.run(algebra, &mut cursor, steps, results);
        algebra.checkpoint()?;
    }
    for result in &mut registers.words[..circuit.output_bytes() / 4] {
        let expected = cursor.public.next();
        for (bit, value) in result.iter_mut().enumerate() {
            *value = algebra.add(*value, algebra.constant(expected >> bit & 1 == 1));
        }
        algebra.require_zero(result);
    }
    Ok(())
}

/// What one run of a routine adds to the constraints.
pub(super) struct Measured {
    pub(super) committed_words: usize,
    pub(super) equations: usize,
    pub(super) degree: usize,
}

/// Runs a routine on degrees. The state that it receives counts as degree 1, so its results may have no more.
pub(super) fn measure(routine: &Routine<Step>) -> Result<Measured> {
    const ENDLESS_INPUT: usize = 1 << 27;
    let (mut degrees, mut registers) = (Degrees::default(), Registers::new(routine.registers, 1));
    let mut cursor = Cursor::new(ENDLESS_INPUT, &[]);
    registers.run(&mut degrees, &mut cursor, &routine.gates, &routine.results);
    if registers.words[..routine.results.len()].as_flattened().iter().any(|&degree| degree > 1) {
        return Err(Error::new(
            Code::Internal,
            "a routine returns a product that it has not committed",
        ));
    }
    Ok(Measured {
        committed_words: (cursor.next_committed - ENDLESS_INPUT) / 32,
        equations: degrees.equations.len(),
        degree: degrees.equations.into_iter().max().unwrap_or(0).into(),
    })
}

impl<'a, A: Algebra> Machine<'a, '_, A> {
    #[inline(always)]
    fn word(&self, register: Register) -> &'a [Cell<A::Value>; 32] {
        &self.registers[register as usize]
    }

    #[inline(always)]
    fn run(&mut self, step: &Step) {
        // A gate that adds becomes a commitment and a sum, so that the code for sums is inlined once.
        let mut addition = Operands::default();
        let sum = match step {
            &Step::Gate(Gate::Add(to, a, b)) => {
                self.commit(to);
                addition.push(a, false);
                addition.push(b, false);
                addition.push(to, true);
                &addition
            }
            Step::RequireSum(operands) => operands,
            Step::Gate(gate) => return self.run_gate(gate),
            &Step::Product(to, pair) => {
                let (algebra, [a, b]) = (&*self.algebra, pair.map(|register| self.word(register)));
                return set_each!(self.word(to), |bit| algebra
                    .multiply(a[bit].get(), b[bit].get()));
            }
            &Step::Public(to) => {
                let word = self.cursor.public.next();
                return self.set_constant(to, word);
            }
            &Step::Counter(to) => {
                self.cursor.counter += 1;
                return self.set_constant(to, self.cursor.counter);
            }
            &Step::Commit(to, ..) | &Step::CommitSum(to, _) => return self.commit(to),
            Step::RequireEqual(pair) => {
                let [a, b] = pair.map(|register| self.word(register));
                for (bit, value) in self.equation.iter_mut().enumerate() {
                    *value = self.algebra.add(a[bit].get(), b[bit].get());
                }
                return self.algebra.require_zero(self.equation);
            }
        };
        match sum.registers().len() {
            3 => self.sum_equation::<3>(sum),
            4 => self.sum_equation::<4>(sum),
            5 => self.sum_equation::<5>(sum),
            6 => self.sum_equation::<6>(sum),
            _ => self.sum_equation::<MAX_TERMS>(sum),
        }
        self.algebra.require_zero(self.equation);
    }

    #[inline(always)]
    fn run_gate(&mut self, gate: &Gate) {
        let algebra = &*self.algebra;
        let zero = algebra.constant(false);
        match *gate {
            Gate::Input(to) => set_each!(self.word(to), |_bit| match self.cursor.input.next() {
                Some(index) => algebra.committed(index),
                None => zero,
            }),
            Gate::Constant(to, value) => self.set_constant(to, value),
            Gate::Xor(to, a, b) => {
                let (a, b) = (self.word(a), self.word(b));
                set_each!(self.word(to), |bit| algebra.add(a[bit].get(), b[bit].get()));
            }
            Gate::Mask(to, a, mask) => {
                let a = self.word(a);
                set_each!(self.word(to), |bit| if mask >> bit & 1 == 1 {
                    a[bit].get()
                } else {
                    zero
                });
            }
            Gate::RotateRight(to, a, by) => {
                let a = self.word(a);
                set_each!(self.word(to), |bit| rotated(a, bit, by));
            }
            Gate::ShiftRight(to, a, by) => {
                let a = self.word(a);
                set_each!(self.word(to), |bit| shifted(a, bit, by, zero));
            }
            Gate::XorRotations(to, a, by) => {
                let (a, [first, second, third]) = (self.word(a), by.map(u32::from));
                set_each!(self.word(to), |bit| {
                    let two = algebra.add(rotated(a, bit, first), rotated(a, bit, second));
                    algebra.add(two, rotated(a, bit, third))
                });
            }
            Gate::XorRotationsAndShift(to, a, by) => {
                let (a, [first, second, shift]) = (self.word(a), by.map(u32::from));
                set_each!(self.word(to), |bit| {
                    let two = algebra.add(rotated(a, bit, first), rotated(a, bit, second));
                    algebra.add(two, shifted(a, bit, shift, zero))
                });
            }
            Gate::Choose(to, three) => {
                let [a, b, c] = three.map(|register| self.word(register));
                set_each!(self.word(to), |bit| {
                    let difference = algebra.add(b[bit].get(), c[bit].get());
                    algebra.add(algebra.multiply(a[bit].get(), difference), c[bit].get())
                });
            }
            Gate::Majority(to, three) => {
                let [a, b, c] = three.map(|register| self.word(register));
                set_each!(self.word(to), |bit| majority(
                    algebra,
                    b[bit].get(),
                    a[bit].get(),
                    c[bit].get()
                ));
            }
            Gate::And(to, a, b) => {
                self.commit(to);
                let [result, a, b] = [to, a, b].map(|register| self.word(register));
                for (bit, value) in self.equation.iter_mut().enumerate() {
                    let product = self.algebra.multiply(a[bit].get(), b[bit].get());
                    *value = self.algebra.add(product, result[bit].get());
                }
                self.algebra.require_zero(self.equation);
            }
            Gate::Add(..) => unreachable!("`run` turns an addition into a sum"),
        }
    }

    #[inline(always)]
    fn set_constant(&self, to: Register, word: u32) {
        let values = [self.algebra.constant(false), self.algebra.constant(true)];
        set_each!(self.word(to), |bit| values[(word >> bit & 1) as usize]);
    }

    #[inline(always)]
    fn commit(&mut self, to: Register) {
        set_each!(self.word(to), |bit| self.algebra.committed(self.cursor.next_committed + bit));
        self.cursor.next_committed += 32;
    }

    /// Sets the equation to values that are all zero just when the signed sum of `N` words is zero.
    ///
    /// Since −x is ¬x + 1, the sum is zero when the words add up to all ones, with each subtracted word
    /// complemented. A second subtracted word needs a carry of 1 into the lowest bit.
    ///
    /// The first word is the running total, and the others wait in a queue. A full adder takes two words from the
    /// queue, XORs them into the total, and queues their carries. That keeps the sum. In the end, the total and
    /// the one word that is left add up to all ones just when each is the other's complement.
    #[inline(always)]
    fn sum_equation<const N: usize>(&mut self, operands: &Operands) {
        let algebra = &*self.algebra;
        let (zero, one) = (algebra.constant(false), algebra.constant(true));
        let (mut words, mut complements) = ([self.word(0); N], [zero; N]);
        for i in 0..N {
            words[i] = self.word(operands.registers()[i]);
            complements[i] = if operands.is_subtracted(i) { one } else { zero };
        }
        // One bit of each word, followed by the bit of each adder's carries.
        let mut queue = [zero; 2 * MAX_TERMS];
        queue[N] = algebra.constant(operands.subtracted_count() == 2);
        for (bit, value) in self.equation.iter_mut().enumerate() {
            for i in 0..N {
                queue[i] = algebra.add(words[i][bit].get(), complements[i]);
            }
            let (mut total, mut carries) = (queue[0], [zero; N]);
            for adder in 0..N - 2 {
                let (x, y) = (queue[2 * adder + 1], queue[2 * adder + 2]);
                carries[adder] = majority(algebra, total, x, y);
                total = algebra.add(total, algebra.add(x, y));
            }
            *value = algebra.add(algebra.add(total, queue[2 * N - 3]), one);
            queue[N..2 * N].copy_from_slice(&carries);
        }
    }
}

/// `p` is in both factors, so it should have the lowest degree of the three.
#[inline(always)]
fn majority<A: Algebra>(algebra: &A, p: A::Value, x: A::Value, y: A::Value) -> A::Value {
    algebra.add(algebra.multiply(algebra.add(p, x), algebra.add(p, y)), p)
}

#[inline(always)]
fn rotated<V: Copy>(word: &[Cell<V>; 32], bit: usize, by: u32) -> V {
    word[(bit + by as usize) % 32].get()
}

#[inline(always)]
fn shifted<V: Copy>(word: &[Cell<V>; 32], bit: usize, by: u32, zero: V) -> V {
    word.get(bit + by as usize).map_or(zero, Cell::get)
}
