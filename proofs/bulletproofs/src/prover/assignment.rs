//! A constraint system as the prover holds it, with the value of every variable.

use bulletproofs::r1cs::{R1CSError, Variable};
use curve25519_dalek_ng::scalar::Scalar;
use proofmill_core::Result;
use zeroize::Zeroizing;

use super::vectors::{PIECE, Scalars};
use crate::constraints::{Gates, Sum};
use crate::protocol::Proceed;

/// The inputs and the output of each multiplier, and the sums that must be zero.
pub(crate) struct Assignment {
    pub(super) left: Scalars,
    pub(super) right: Scalars,
    pub(super) output: Scalars,
    constraints: Vec<Sum>,
}

impl Assignment {
    /// Makes room for all the multipliers, since a vector that grows leaves copies that are not wiped.
    pub(crate) fn with_capacity(multipliers: usize) -> Self {
        let [left, right, output] =
            [(); 3].map(|()| Zeroizing::new(Vec::with_capacity(multipliers)));
        Self { left, right, output, constraints: Vec::with_capacity(2 * multipliers) }
    }

    fn evaluate(&self, sum: &Sum) -> Scalar {
        let value = |variable| match variable {
            Variable::MultiplierLeft(index) => self.left[index],
            Variable::MultiplierRight(index) => self.right[index],
            Variable::MultiplierOutput(index) => self.output[index],
            Variable::One() => Scalar::one(),
            Variable::Committed(_) => unreachable!("no input is committed"),
        };
        sum.iter().map(|&(variable, coefficient)| coefficient * value(variable)).sum()
    }

    fn push(&mut self, [left, right]: [Scalar; 2]) -> [Variable; 3] {
        let index = self.left.len();
        self.left.push(left);
        self.right.push(right);
        self.output.push(left * right);
        [Variable::MultiplierLeft, Variable::MultiplierRight, Variable::MultiplierOutput]
            .map(|variable| variable(index))
    }

    /// Adds up the constraints, with the factors z, z² and so on. Returns the coefficients of the left
    /// inputs, the right inputs and the outputs in that total.
    pub(super) fn weights(&self, z: Scalar, proceed: Proceed) -> Result<[Vec<Scalar>; 3]> {
        let mut weights = [(); 3].map(|()| vec![Scalar::zero(); self.left.len()]);
        let mut factor = Scalar::one();
        for piece in self.constraints.chunks(PIECE) {
            proceed()?;
            for constraint in piece {
                factor *= z;
                for &(variable, coefficient) in constraint {
                    let weight = match variable {
                        Variable::MultiplierLeft(index) => &mut weights[0][index],
                        Variable::MultiplierRight(index) => &mut weights[1][index],
                        Variable::MultiplierOutput(index) => &mut weights[2][index],
                        Variable::One() | Variable::Committed(_) => continue,
                    };
                    *weight += factor * coefficient;
                }
            }
        }
        Ok(weights)
    }
}

impl Gates for Assignment {
    fn inputs(&mut self, values: Option<[Scalar; 2]>) -> Result<[Variable; 3], R1CSError> {
        Ok(self.push(values.ok_or(R1CSError::MissingAssignment)?))
    }

    fn product(&mut self, factors: [Sum; 2]) -> [Variable; 3] {
        let multiplier = self.push(factors.each_ref().map(|sum| self.evaluate(sum)));
        for (mut sum, input) in factors.into_iter().zip(multiplier) {
            sum.push((input, -Scalar::one()));
            self.require_zero(sum);
        }
        multiplier
    }

    fn require_zero(&mut self, sum: Sum) {
        self.constraints.push(sum);
    }
}
