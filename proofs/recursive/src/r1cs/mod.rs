//! Builds a rank-1 constraint system, or computes its wire values. The same circuit code does both,
//! so the two cannot disagree. Keys do not store the constraints, so the order of the constraints
//! is part of the key format.

mod gadgets;
mod value;

use proofmill_snark::{Entry, ScalarField, Shape};
use zeroize::Zeroizing;

pub use self::value::Value;
use crate::Field;

/// The constant wire, and a circuit's one public input.
pub(crate) const PUBLIC_WIRES: usize = 2;

/// Collects a circuit's wires and constraints. Which wires and constraints are created must not
/// depend on any wire's value.
pub struct Builder<F: ScalarField = Field> {
    pub(crate) wires: Zeroizing<Vec<F>>,
    pub(crate) rows: usize,
    /// The entries of the constraint matrices. Collected only during a setup.
    pub(crate) entries: Option<Vec<Entry<F>>>,
    /// The values of A and B in each row. Collected only while proving.
    pub(crate) sides: Zeroizing<Vec<F>>,
    pub(crate) is_satisfied: bool,
    /// Simulates a cheating prover, who adds these amounts to these wires and computes the later
    /// wires from the changed values.
    #[cfg(test)]
    pub(crate) cheat: Vec<(usize, F)>,
}

impl<F: ScalarField> Builder<F> {
    /// Creates a builder that records the constraints. The wire values need not satisfy them.
    pub(crate) fn constraining() -> Self {
        Self { entries: Some(Vec::new()), ..Self::solving(None) }
    }

    /// Creates a builder that computes the wire values. With the right `shape` the buffers never
    /// grow, so no reallocation leaves a secret behind.
    pub(crate) fn solving(shape: Option<Shape>) -> Self {
        let (wires, rows) = shape.map_or((0, 0), |shape| (shape.wires, shape.rows));
        let mut wires = Zeroizing::new(Vec::with_capacity(wires));
        wires.extend([F::ONE, F::ZERO]);
        Self {
            wires,
            rows: 0,
            entries: None,
            sides: Vec::with_capacity(2 * rows).into(),
            is_satisfied: true,
            #[cfg(test)]
            cheat: Vec::new(),
        }
    }

    #[cfg(test)]
    pub(crate) fn cheating(cheat: &[(usize, F)]) -> Self {
        Self { cheat: cheat.into(), ..Self::solving(None) }
    }

    /// Checks `wires` against the matrices that a setup would receive.
    #[cfg(test)]
    pub(crate) fn is_satisfied_by(&self, wires: &[F]) -> bool {
        let mut rows = vec![[F::ZERO; 3]; self.rows];
        for entry in self.entries.as_ref().expect("constraints") {
            rows[entry.row as usize][usize::from(entry.matrix)] +=
                entry.coefficient * wires[entry.wire as usize];
        }
        rows.iter().all(|[a, b, c]| *a * b == *c)
    }

    pub(crate) fn shape(&self) -> Shape {
        let rows = self.rows.next_power_of_two();
        Shape { wires: self.wires.len(), public_wires: PUBLIC_WIRES, rows }
    }

    fn wire(&self, index: usize) -> Value<F> {
        let terms = self.entries.iter().map(|_| (index as u32, F::ONE)).collect();
        Value { value: self.wires[index], terms, is_constant: false }
    }

    /// Adds a secret wire. The prover may give it any value that the constraints allow.
    pub fn secret(&mut self, value: F) -> Value<F> {
        #[cfg(test)]
        let value = match self.cheat.iter().find(|(wire, _)| *wire == self.wires.len()) {
            Some((_, change)) => value + change,
            None => value,
        };
        self.wires.push(value);
        self.wire(self.wires.len() - 1)
    }

    /// Requires that `a · b = c`. A wire in `b` costs the prover more than one in `a` or `c`.
    pub fn enforce(&mut self, a: &Value<F>, b: &Value<F>, c: &Value<F>) {
        self.is_satisfied &= a.value.times(&b.value) == c.value;
        let row = self.rows as u32;
        self.rows += 1;
        let Some(entries) = &mut self.entries else {
            return self.sides.extend([a.value, b.value]);
        };
        for (matrix, side) in (0..).zip([a, b, c]) {
            let constant = side.terms.iter().fold(side.value, |rest, (wire, coefficient)| {
                rest.minus(&coefficient.times(&self.wires[*wire as usize]))
            });
            let terms = side.terms.iter().copied().chain([(0, constant)]);
            entries.extend(
                terms
                    .filter(|(_, coefficient)| !coefficient.is_zero())
                    .map(|(wire, coefficient)| Entry { row, matrix, wire, coefficient }),
            );
        }
    }

    /// Sets the public input. Call this once. Each public wire gets a row of its own, because
    /// Groth16's soundness needs the public wires' polynomials to be linearly independent.
    pub(crate) fn public(&mut self, value: F) -> Value<F> {
        self.wires[1] = value;
        let (input, zero) = (self.wire(1), Value::from(0));
        self.enforce(&Value::from(1), &zero, &zero);
        self.enforce(&input, &zero, &zero);
        input
    }
}
