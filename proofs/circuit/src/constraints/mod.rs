//! Circuits as polynomial constraints on a few *committed* bits, for VOLE-in-the-head.
//!
//! A proof's size depends on how many bits are committed, and hardly on the constraints. So the hashes commit
//! only a few words of each round, and accept constraints of degree up to [`MAX_DEGREE`].
//!
//! The committed bits are the secret input, and then each committed value in the order of the circuit. An
//! *equation* is 32 values that must all be zero.
//!
//! The constraints are written once, with a [`Builder<Step>`](crate::word::Builder) or as Boolean gates. An
//! [`Algebra`] decides what they run on: bits, degrees, or elements of a large field.

mod algebra;
mod assignment;
mod gates;
mod step;
mod words;

use std::collections::BTreeMap;
use std::sync::Arc;

use proofmill_core::{Code, Control, Error, Result};

pub use self::algebra::{Algebra, Degrees, Equation, PlainBits};
pub use self::assignment::Assignment;
pub use self::step::{Step, Term};
use crate::ring::{self, Bit};
use crate::word::{Circuit, Routine};
use crate::{Gates, PublicWires, Relation};

/// The highest degree that constraints may have. The proof system's parameters pay for this much.
pub const MAX_DEGREE: usize = 8;

/// The constraints of one circuit, with its parameters.
pub struct Constraints {
    form: Form,
    sizes: Sizes,
}

struct Sizes {
    committed_bits: usize,
    equations: usize,
    degree: usize,
    /// The most words that a routine or a core holds at once.
    registers: usize,
}

impl Sizes {
    fn new(committed_bits: usize, equations: usize) -> Self {
        Self { committed_bits, equations, degree: 2, registers: 0 }
    }

    fn add(&mut self, routine: &Routine<Step>, times: usize) -> Result<()> {
        let words::Measured { committed_words, equations, degree } = words::measure(routine)?;
        if degree > MAX_DEGREE {
            let message =
                format!("a constraint of degree {degree} exceeds the limit of {MAX_DEGREE}");
            return Err(Error::new(Code::LimitExceeded, message));
        }
        self.committed_bits += 32 * committed_words * times;
        self.equations += equations * times;
        self.degree = self.degree.max(degree);
        self.registers = self.registers.max(routine.registers);
        Ok(())
    }
}

enum Form {
    Words(Circuit<Step>),
    /// A relation whose gates are on bits.
    Gates(Arc<dyn Relation>),
}

fn bit_gates(relation: &dyn Relation) -> Result<&ring::Circuit<Bit>> {
    match relation.gates() {
        Gates::Bits(circuit) => Ok(circuit),
        _ => Err(Error::new(Code::UnknownSystem, "this circuit has no constraints on bits")),
    }
}

impl Constraints {
    /// Takes a relation's own constraints if it has any. Otherwise, commits the result of each AND gate.
    pub fn of(relation: &Arc<dyn Relation>) -> Result<Self> {
        if let Some(circuit) = relation.word_constraints() {
            return Self::of_words(circuit);
        }
        let circuit = bit_gates(&**relation)?;
        let mut calls = BTreeMap::new();
        circuit.cores().for_each(|core| *calls.entry(core).or_insert(0) += 1);
        let mut sizes = Sizes::new(
            circuit.secret_elements() + circuit.multiplications(),
            (circuit.multiplications() + circuit.output_elements()).div_ceil(32),
        );
        calls.into_iter().try_for_each(|(core, times)| sizes.add(core.constraints(), times))?;
        Ok(Self { form: Form::Gates(relation.clone()), sizes })
    }

    /// Takes constraints on words. The circuit's results must equal the public words that no step has read.
    ///
    /// Fails if an equation's degree exceeds [`MAX_DEGREE`], or if a routine's result has a degree above 1.
    pub fn of_words(circuit: Circuit<Step>) -> Result<Self> {
        let mut sizes = Sizes::new(8 * circuit.input_bytes(), circuit.output_bytes() / 4);
        circuit.distinct_routines().try_for_each(|(routine, times)| sizes.add(routine, times))?;
        Ok(Self { form: Form::Words(circuit), sizes })
    }

    /// How many bits the prover commits to.
    pub fn committed_bits(&self) -> usize {
        self.sizes.committed_bits
    }

    /// How many equations there are.
    pub fn equations(&self) -> usize {
        self.sizes.equations
    }

    /// The highest degree of any equation, or 2 if that is more.
    pub fn degree(&self) -> usize {
        self.sizes.degree
    }

    /// The length of the secret input, in bytes.
    pub fn input_bytes(&self) -> usize {
        match &self.form {
            Form::Words(circuit) => circuit.input_bytes(),
            Form::Gates(relation) => {
                bit_gates(&**relation).map_or(0, |circuit| circuit.secret_elements().div_ceil(8))
            }
        }
    }

    /// The most values that [`evaluate`](Self::evaluate) holds at once.
    pub fn live_values(&self) -> usize {
        2 * 32 * self.sizes.registers
            + match &self.form {
                Form::Words(_) => 0,
                Form::Gates(relation) => bit_gates(&**relation)
                    .map_or(0, |circuit| circuit.live_wires() + circuit.output_elements()),
            }
    }

    /// The memory that the constraints take, beyond that of their relation.
    pub fn memory_bytes(&self) -> usize {
        match &self.form {
            Form::Words(circuit) => circuit.memory_bytes(),
            Form::Gates(_) => 0,
        }
    }

    /// Computes every committed bit from the secret input. No branch or address depends on that input.
    pub fn assign(
        &self,
        input: &[u8],
        public: &PublicWires,
        control: &Control,
    ) -> Result<Assignment> {
        self.assign_with_errors(input, public, control, |_| 0)
    }

    /// Computes the committed bits of a cheater, for tests. Each committed word or gate is XORed with
    /// `error(the index of its first bit)`, and all later bits follow from the wrong value.
    pub fn assign_with_errors(
        &self,
        input: &[u8],
        public: &PublicWires,
        control: &Control,
        error: impl Fn(usize) -> u32,
    ) -> Result<Assignment> {
        if input.len() != self.input_bytes() {
            let message = "the secret input has the wrong length for its circuit";
            return Err(Error::invalid("witness", message));
        }
        let Sizes { committed_bits, registers, .. } = self.sizes;
        let prover = assignment::Prover::new(input, committed_bits, registers, control, error);
        match &self.form {
            Form::Words(circuit) => prover.run_words(circuit, public),
            Form::Gates(relation) => prover.run_gates(bit_gates(&**relation)?, public),
        }
    }

    /// Hands each equation to the algebra, in order.
    // Inlined so that a vector algebra's instruction set applies to the loops.
    #[inline(always)]
    pub fn evaluate(&self, public: &PublicWires, algebra: &mut impl Algebra) -> Result<()> {
        match &self.form {
            Form::Words(circuit) => words::evaluate(circuit, &public.output, algebra),
            Form::Gates(relation) => {
                gates::evaluate(bit_gates(&**relation)?, self.sizes.registers, public, algebra)
            }
        }
    }
}
