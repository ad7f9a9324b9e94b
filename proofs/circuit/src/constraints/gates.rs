//! Runs Boolean gates as constraints over an [`Algebra`].
//!
//! Each AND commits its result `r`, and gives the value `a · b + r`. Each output then gives its sum with the
//! claimed bit. Every 32 of these values are one equation, and zeros fill the last one. A call to a core commits
//! that core's words, and its equations come at once, before any equation that is still being filled.

use proofmill_core::{Error, Result, Wiped};

use super::words::{Cursor, Registers};
use super::{Algebra, Equation};
use crate::PublicWires;
use crate::builtin::Core;
use crate::ring::{Bit, Circuit, Evaluator, unpack};

/// Unpacks the public inputs and the claimed outputs.
pub(super) fn public_bits(circuit: &Circuit<Bit>, public: &PublicWires) -> Result<[Vec<Bit>; 2]> {
    let input = unpack(&public.input, circuit.public_elements());
    match (input, unpack(&public.output, circuit.output_elements())) {
        (Some(input), Some(output)) => Ok([input.to_vec(), output.to_vec()]),
        _ => Err(Error::invalid("public_values", "the public values do not fit the circuit")),
    }
}

#[inline(always)]
pub(super) fn evaluate<A: Algebra>(
    circuit: &Circuit<Bit>,
    core_registers: usize,
    public: &PublicWires,
    algebra: &mut A,
) -> Result<()> {
    let [input, claimed] = public_bits(circuit, public)?;
    let zero = algebra.constant(false);
    let mut equation = Wiped::new(1, [zero; 32]);
    let (cursor, core) =
        (Cursor::new(circuit.secret_elements(), &[]), Registers::new(core_registers, zero));
    let mut gates =
        Gates { algebra, equation: &mut equation[0], filled: 0, cursor, core, core_arguments: 0 };
    let outputs = Wiped::from_vec(circuit.run(&input, &mut gates)?, zero);
    for (&output, claimed) in outputs.iter().zip(claimed) {
        gates.push(gates.add(output, gates.constant(claimed)));
    }
    while gates.filled > 0 {
        gates.push(zero);
    }
    Ok(())
}

struct Gates<'a, A: Algebra> {
    algebra: &'a mut A,
    equation: &'a mut Equation<A::Value>,
    filled: usize,
    cursor: Cursor<'static>,
    core: Registers<A::Value>,
    core_arguments: usize,
}

impl<A: Algebra> Gates<'_, A> {
    #[inline(always)]
    fn push(&mut self, value: A::Value) {
        self.equation[self.filled] = value;
        self.filled = (self.filled + 1) % 32;
        if self.filled == 0 {
            self.algebra.require_zero(self.equation);
        }
    }
}

impl<A: Algebra> Evaluator<Bit> for Gates<'_, A> {
    type Wire = A::Value;

    #[inline(always)]
    fn checkpoint(&mut self) -> Result<()> {
        self.algebra.checkpoint()
    }

    #[inline(always)]
    fn input(&self, index: usize) -> A::Value {
        self.algebra.committed(index)
    }

    #[inline(always)]
    fn constant(&self, value: Bit) -> A::Value {
        self.algebra.constant(value == Bit::from(true))
    }

    #[inline(always)]
    fn add(&self, a: A::Value, b: A::Value) -> A::Value {
        self.algebra.add(a, b)
    }

    #[inline(always)]
    fn sub(&self, a: A::Value, b: A::Value) -> A::Value {
        self.algebra.add(a, b)
    }

    #[inline(always)]
    fn scale(&self, a: A::Value, factor: Bit) -> A::Value {
        if factor == Bit::from(true) { a } else { self.algebra.constant(false) }
    }

    #[inline(always)]
    fn mul(&mut self, a: A::Value, b: A::Value) -> A::Value {
        let result = self.algebra.committed(self.cursor.next_committed);
        self.cursor.next_committed += 1;
        self.push(self.algebra.add(self.algebra.multiply(a, b), result));
        result
    }

    #[inline(always)]
    fn pass_to_core(&mut self, bit: A::Value) {
        self.core.words.as_flattened_mut()[self.core_arguments] = bit;
        self.core_arguments += 1;
    }

    #[inline(always)]
    fn run_core(&mut self, core: Core) -> Result<()> {
        let routine = core.constraints();
        self.core_arguments = 0;
        self.core.run(self.algebra, &mut self.cursor, &routine.gates, &routine.results);
        Ok(())
    }

    #[inline(always)]
    fn core_result(&self, index: usize) -> A::Value {
        self.core.words.as_flattened()[index]
    }
}
