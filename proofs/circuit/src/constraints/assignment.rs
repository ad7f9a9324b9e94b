//! Computes the committed bits from the secret input, with ordinary integers.

use proofmill_core::{Control, Result, Wiped};

use super::Step;
use super::gates::public_bits;
use super::step::{MAX_TERMS, Operands};
use super::words::PublicWords;
use crate::PublicWires;
use crate::builtin::Core;
use crate::ring::{self, Bit, Ring};
use crate::word::{Circuit, Evaluator, Gate, Register};

/// The values of all committed bits. They are as secret as the input.
pub struct Assignment {
    /// The bits, packed lowest bit first, with zeros to the end of the last byte.
    pub bits: Wiped<u8>,
    /// Zero if every constraint holds.
    violations: u32,
}

impl Assignment {
    /// Whether the bits satisfy every constraint.
    pub fn is_satisfied(&self) -> bool {
        self.violations == 0
    }
}

/// Computes the committed bits of one proof. `error` gives what a cheater XORs into each commitment.
pub(super) struct Prover<'a, E> {
    words: WordProver<E>,
    /// A routine or a core receives its state in the first registers, and leaves its results there.
    registers: Wiped<u32>,
    spare: Wiped<u32>,
    core_arguments: usize,
    public: PublicWords<'a>,
    counter: u32,
    control: &'a Control,
}

struct WordProver<E> {
    assignment: Assignment,
    /// The input's bytes that have not been read.
    input: std::ops::Range<usize>,
    next_bit: usize,
    error: E,
}

impl<'a, E: Fn(usize) -> u32> Prover<'a, E> {
    pub(super) fn new(
        input: &[u8],
        committed_bits: usize,
        registers: usize,
        control: &'a Control,
        error: E,
    ) -> Self {
        let mut bits = Wiped::new(committed_bits.div_ceil(8), 0);
        bits[..input.len()].copy_from_slice(input);
        let assignment = Assignment { bits, violations: 0 };
        let words =
            WordProver { assignment, input: 0..input.len(), next_bit: 8 * input.len(), error };
        let (registers, spare) = (Wiped::new(registers, 0), Wiped::new(registers, 0));
        Self {
            words,
            registers,
            spare,
            core_arguments: 0,
            public: PublicWords(&[]),
            counter: 0,
            control,
        }
    }

    pub(super) fn run_words(
        mut self,
        circuit: &Circuit<Step>,
        public: &'a PublicWires,
    ) -> Result<Assignment> {
        self.public = PublicWords(&public.output);
        for (steps, results) in circuit.routines() {
            self.run_routine(steps, results);
            self.control.proceed()?;
        }
        for result in &self.registers[..circuit.output_bytes() / 4] {
            self.words.assignment.violations |= result ^ self.public.next();
        }
        Ok(self.words.assignment)
    }

    pub(super) fn run_gates(
        mut self,
        circuit: &ring::Circuit<Bit>,
        public: &PublicWires,
    ) -> Result<Assignment> {
        let [input, claimed] = public_bits(circuit, public)?;
        let next_bit = circuit.secret_elements();
        self.words.next_bit = next_bit;
        // The first commitments share the input's last byte.
        if let Some(byte) = self.words.assignment.bits.get_mut(next_bit / 8) {
            *byte &= (1 << (next_bit % 8)) - 1;
        }
        for (output, claimed) in circuit.run(&input, &mut self)?.into_iter().zip(claimed) {
            self.words.assignment.violations |= u32::from(output) ^ claimed.to_bits() as u32;
        }
        Ok(self.words.assignment)
    }

    fn run_routine(&mut self, steps: &[Step], results: &[Register]) {
        let r = &mut self.registers[..];
        for step in steps {
            match *step {
                // These two gates commit nothing, so they must not reach the prover's `and`.
                Step::Gate(Gate::Choose(to, three)) => {
                    let [a, b, c] = three.map(|register| r[register as usize]);
                    r[to as usize] = a & (b ^ c) ^ c;
                }
                Step::Gate(Gate::Majority(to, three)) => {
                    let [a, b, c] = three.map(|register| r[register as usize]);
                    r[to as usize] = (a ^ b) & (b ^ c) ^ b;
                }
                Step::Gate(gate) => gate.run(&mut self.words, r),
                Step::Product(to, [a, b]) => r[to as usize] = r[a as usize] & r[b as usize],
                Step::Public(to) => r[to as usize] = self.public.next(),
                Step::Counter(to) => {
                    self.counter += 1;
                    r[to as usize] = self.counter;
                }
                Step::Commit(to, operands, compute) => {
                    let mut words = [0; MAX_TERMS];
                    for (word, &register) in words.iter_mut().zip(operands.registers()) {
                        *word = r[register as usize];
                    }
                    r[to as usize] =
                        self.words.commit(compute(&words[..operands.registers().len()]));
                }
                Step::CommitSum(to, operands) => {
                    r[to as usize] = self.words.commit(signed_sum(&operands, r))
                }
                Step::RequireEqual([a, b]) => {
                    self.words.assignment.violations |= r[a as usize] ^ r[b as usize]
                }
                Step::RequireSum(operands) => {
                    self.words.assignment.violations |= signed_sum(&operands, r)
                }
            }
        }
        self.spare.iter_mut().zip(results).for_each(|(word, &result)| *word = r[result as usize]);
        r[..results.len()].copy_from_slice(&self.spare[..results.len()]);
    }
}

fn signed_sum(operands: &Operands, registers: &[u32]) -> u32 {
    operands.registers().iter().enumerate().fold(0, |sum, (i, &register)| {
        let word = registers[register as usize];
        if operands.is_subtracted(i) { sum.wrapping_sub(word) } else { sum.wrapping_add(word) }
    })
}

impl<E: Fn(usize) -> u32> WordProver<E> {
    /// Commits the lowest `width` bits of `value`, and returns them.
    fn commit_bits(&mut self, value: u32, width: usize) -> u32 {
        let value = (value ^ (self.error)(self.next_bit)) & u32::MAX >> (32 - width);
        let shifted = (u64::from(value) << (self.next_bit % 8)).to_le_bytes();
        let bytes =
            &mut self.assignment.bits[self.next_bit / 8..(self.next_bit + width).div_ceil(8)];
        bytes.iter_mut().zip(shifted).for_each(|(byte, part)| *byte |= part);
        self.next_bit += width;
        value
    }

    fn commit(&mut self, word: u32) -> u32 {
        self.commit_bits(word, 32)
    }

    /// Commits a gate's result, which that gate's own equation constrains.
    fn commit_result(&mut self, result: u32, width: usize) -> u32 {
        let committed = self.commit_bits(result, width);
        self.assignment.violations |= committed ^ result;
        committed
    }
}

impl<E: Fn(usize) -> u32> Evaluator for WordProver<E> {
    type Word = u32;

    fn input(&mut self) -> u32 {
        let bytes = [(); 4].map(|()| self.input.next().map_or(0, |at| self.assignment.bits[at]));
        u32::from_le_bytes(bytes)
    }

    fn constant(&self, value: u32) -> u32 {
        value
    }

    fn xor(&self, a: u32, b: u32) -> u32 {
        a ^ b
    }

    fn mask(&self, a: u32, mask: u32) -> u32 {
        a & mask
    }

    fn rotate_right(&self, a: u32, by: u32) -> u32 {
        a.rotate_right(by)
    }

    fn shift_right(&self, a: u32, by: u32) -> u32 {
        a >> by
    }

    fn and(&mut self, a: u32, b: u32) -> u32 {
        self.commit_result(a & b, 32)
    }

    fn add(&mut self, a: u32, b: u32) -> u32 {
        self.commit_result(a.wrapping_add(b), 32)
    }
}

impl<E: Fn(usize) -> u32> ring::Evaluator<Bit> for Prover<'_, E> {
    /// 0 or 1.
    type Wire = u8;

    fn checkpoint(&mut self) -> Result<()> {
        self.control.proceed()
    }

    fn input(&self, index: usize) -> u8 {
        self.words.assignment.bits[index / 8] >> (index % 8) & 1
    }

    fn constant(&self, value: Bit) -> u8 {
        value.to_bits() as u8
    }

    fn add(&self, a: u8, b: u8) -> u8 {
        a ^ b
    }

    fn sub(&self, a: u8, b: u8) -> u8 {
        a ^ b
    }

    fn scale(&self, a: u8, factor: Bit) -> u8 {
        a & self.constant(factor)
    }

    fn mul(&mut self, a: u8, b: u8) -> u8 {
        self.words.commit_result((a & b).into(), 1) as u8
    }

    fn pass_to_core(&mut self, bit: u8) {
        let word = &mut self.registers[self.core_arguments / 32];
        *word = *word >> 1 | u32::from(bit) << 31;
        self.core_arguments += 1;
    }

    fn run_core(&mut self, core: Core) -> Result<()> {
        self.core_arguments = 0;
        self.run_routine(&core.constraints().gates, &core.constraints().results);
        Ok(())
    }

    fn core_result(&self, index: usize) -> u8 {
        (self.registers[index / 32] >> (index % 32)) as u8 & 1
    }
}
