//! Builds a rank-1 constraint system, or solves it. One walk over a circuit does either, so the two
//! cannot disagree. No key holds the constraints, and their order is part of a key's format.

mod gadgets;
mod value;

use proofmill_snark::{Entry, ScalarField, Shape};
use zeroize::Zeroizing;

pub use self::value::Value;
use crate::Field;

/// The constant wire, and a circuit's one public input.
pub(crate) const PUBLIC_WIRES: usize = 2;

/// Takes a circuit's wires and constraints. Which are made must not depend on any wire's value.
pub struct Builder<F: ScalarField = Field> {
    pub(crate) wires: Zeroizing<Vec<F>>,
    pub(crate) rows: usize,
    /// Only for a setup.
    pub(crate) entries: Option<Vec<Entry<F>>>,
    /// Only for a prover: the values of A and of B in each row.
    pub(crate) sides: Zeroizing<Vec<F>>,
    pub(crate) is_satisfied: bool,
    /// A cheat, who adds to these wires and solves the rest from there.
    #[cfg(test)]
    pub(crate) cheat: Vec<(usize, F)>,
}

impl<F: ScalarField> Builder<F> {
    /// For the constraints. The wires' values need not satisfy them.
    pub(crate) fn constraining() -> Self {
        Self { entries: Some(Vec::new()), ..Self::solving(None) }
    }

    /// For the wires' values. With the right `shape`, none is left behind by a buffer that grows.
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

    /// By the matrices that a setup would be given.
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

    /// A new wire. The prover may give it any value that the constraints allow.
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

    /// The public input, which is set once. Each public wire gets a row of its own, as Groth16's
    /// soundness needs their polynomials to be independent.
    pub(crate) fn public(&mut self, value: F) -> Value<F> {
        self.wires[1] = value;
        let (input, zero) = (self.wire(1), Value::from(0));
        self.enforce(&Value::from(1), &zero, &zero);
        self.enforce(&input, &zero, &zero);
        input
    }
}
