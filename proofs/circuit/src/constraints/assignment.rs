//! Computes the committed bits from the secret input, with ordinary integers.

use proofmill_core::{Control, Result, Wiped};

use super::Step;
use super::gates::public_bits;
use super::step::{MAX_TERMS, Operands};
use super::words::PublicWords;
use crate::PublicWires;
use crate::ring::{self, Bit, Ring};
use crate::word::{Circuit, Evaluator, Gate};

/// The values of all committed bits. They are as secret as the input.
pub struct Assignment {
    /// The bits, packed lowest bit first, with zeros to the end of the last byte.
    pub bits: Wiped<u8>,
    /// Zero if every constraint holds.
    violations: u32,
}

impl Assignment {
    pub(super) fn new(input: &[u8], committed_bits: usize) -> Self {
        let mut bits = Wiped::new(committed_bits.div_ceil(8), 0);
        bits[..input.len()].copy_from_slice(input);
        Self { bits, violations: 0 }
    }

    /// Whether the bits satisfy every constraint.
    pub fn is_satisfied(&self) -> bool {
        self.violations == 0
    }
}

struct WordProver<E> {
    assignment: Assignment,
    /// The input's bytes that have not been read.
    input: std::ops::Range<usize>,
    next_byte: usize,
    error: E,
}

pub(super) fn of_words(
    circuit: &Circuit<Step>,
    assignment: Assignment,
    public: &PublicWires,
    control: &Control,
    error: impl Fn(usize) -> u32,
) -> Result<Assignment> {
    let input = 0..circuit.input_bytes();
    let mut prover = WordProver { assignment, next_byte: input.end, input, error };
    let (mut r, mut state) =
        (Wiped::new(circuit.registers(), 0), Wiped::new(circuit.registers(), 0));
    let (mut public, mut counter) = (PublicWords(&public.output), 0);
    for (steps, results) in circuit.routines() {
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
                Step::Gate(gate) => gate.run(&mut prover, &mut r),
                Step::Product(to, [a, b]) => r[to as usize] = r[a as usize] & r[b as usize],
                Step::Public(to) => r[to as usize] = public.next(),
                Step::Counter(to) => {
                    counter += 1;
                    r[to as usize] = counter;
                }
                Step::Commit(to, operands, compute) => {
                    let mut words = [0; MAX_TERMS];
                    for (word, &register) in words.iter_mut().zip(operands.registers()) {
                        *word = r[register as usize];
                    }
                    r[to as usize] = prover.commit(compute(&words[..operands.registers().len()]));
                }
                Step::CommitSum(to, operands) => {
                    r[to as usize] = prover.commit(signed_sum(&operands, &r))
                }
                Step::RequireEqual([a, b]) => {
                    prover.assignment.violations |= r[a as usize] ^ r[b as usize]
                }
                Step::RequireSum(operands) => {
                    prover.assignment.violations |= signed_sum(&operands, &r)
                }
            }
        }
        state.iter_mut().zip(results).for_each(|(word, &result)| *word = r[result as usize]);
        r[..results.len()].copy_from_slice(&state[..results.len()]);
        control.proceed()?;
    }
    for result in &r[..circuit.output_bytes() / 4] {
        prover.assignment.violations |= result ^ public.next();
    }
    Ok(prover.assignment)
}

fn signed_sum(operands: &Operands, registers: &[u32]) -> u32 {
    operands.registers().iter().enumerate().fold(0, |sum, (i, &register)| {
        let word = registers[register as usize];
        if operands.is_subtracted(i) { sum.wrapping_sub(word) } else { sum.wrapping_add(word) }
    })
}

impl<E: Fn(usize) -> u32> WordProver<E> {
    fn commit(&mut self, word: u32) -> u32 {
        let word = word ^ (self.error)(8 * self.next_byte);
        self.assignment.bits[self.next_byte..][..4].copy_from_slice(&word.to_le_bytes());
        self.next_byte += 4;
        word
    }

    /// Commits a gate's result, which that gate's own equation constrains.
    fn commit_result(&mut self, result: u32) -> u32 {
        let committed = self.commit(result);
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
        self.commit_result(a & b)
    }

    fn add(&mut self, a: u32, b: u32) -> u32 {
        self.commit_result(a.wrapping_add(b))
    }
}

struct GateProver<'a, E> {
    assignment: Assignment,
    next_bit: usize,
    control: &'a Control,
    error: E,
}

pub(super) fn of_gates(
    circuit: &ring::Circuit<Bit>,
    mut assignment: Assignment,
    public: &PublicWires,
    control: &Control,
    error: impl Fn(usize) -> u32,
) -> Result<Assignment> {
    let [input, claimed] = public_bits(circuit, public)?;
    let next_bit = circuit.secret_elements();
    // The first gates' results share the input's last byte.
    if let Some(byte) = assignment.bits.get_mut(next_bit / 8) {
        *byte &= (1 << (next_bit % 8)) - 1;
    }
    let mut prover = GateProver { assignment, next_bit, control, error };
    for (output, claimed) in circuit.run(&input, &mut prover)?.into_iter().zip(claimed) {
        prover.assignment.violations |= u32::from(output) ^ claimed.to_bits() as u32;
    }
    Ok(prover.assignment)
}

impl<E: Fn(usize) -> u32> ring::Evaluator<Bit> for GateProver<'_, E> {
    /// 0 or 1.
    type Wire = u8;

    fn checkpoint(&mut self) -> Result<()> {
        self.control.proceed()
    }

    fn input(&self, index: usize) -> u8 {
        self.assignment.bits[index / 8] >> (index % 8) & 1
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
        let error = (self.error)(self.next_bit) & 1;
        let result = (a & b) ^ error as u8;
        self.assignment.violations |= error;
        self.assignment.bits[self.next_bit / 8] |= result << (self.next_bit % 8);
        self.next_bit += 1;
        result
    }
}
