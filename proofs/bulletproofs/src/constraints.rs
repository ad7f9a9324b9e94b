//! MiMC as the library's multipliers and linear constraints.

use std::cell::RefCell;
use std::rc::Rc;

use bulletproofs::r1cs::{ConstraintSystem, LinearCombination, R1CSError, Variable};
use curve25519_dalek_ng::scalar::Scalar;
use proofmill_circuit::mimc::{self, Arithmetic};

/// A shared sum, plus a constant.
///
/// Each round adds to the sum of two rounds before, so the constraints would grow with the square of
/// the rounds. But a multiplier's input equals the value that it is given, and stands for it from then on.
#[derive(Clone)]
struct Value(Rc<RefCell<LinearCombination>>, Scalar);

impl Value {
    fn new(sum: impl Into<LinearCombination>) -> Self {
        Self(Rc::new(RefCell::new(sum.into())), Scalar::zero())
    }

    fn sum(&self) -> LinearCombination {
        self.0.borrow().clone() + self.1
    }
}

struct Multipliers<'a, S>(&'a mut S);

impl<S: ConstraintSystem> Multipliers<'_, S> {
    fn multiply(&mut self, a: &Value, b: &Value) -> Variable {
        let (left, _, product) = self.0.multiply(a.sum(), b.sum());
        a.0.replace(left - a.1);
        product
    }
}

impl<S: ConstraintSystem> Arithmetic for Multipliers<'_, S> {
    type Value = Value;
    type Constant = Scalar;

    fn add(&mut self, a: Value, b: Value) -> Value {
        Value::new(a.sum() + b.sum())
    }

    fn offset(&mut self, a: Value, constant: Scalar) -> Value {
        Value(a.0, a.1 + constant)
    }

    fn square(&mut self, a: Value) -> Value {
        Value::new(self.multiply(&a, &a))
    }

    fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        Value::new(c.sum() + self.multiply(&a, &b))
    }
}

/// Each round takes two multipliers, and one more holds the two inputs.
pub(crate) fn multipliers(rounds: usize) -> usize {
    1 + 2 * rounds
}

/// Adds the constraints for a preimage of `hash`. Only the prover has the `input`.
pub(crate) fn constrain(
    system: &mut impl ConstraintSystem,
    constants: &[Scalar],
    input: Option<[Scalar; 2]>,
    hash: Scalar,
) -> Result<(), R1CSError> {
    let (left, right, _) = system.allocate_multiplier(input.map(Into::into))?;
    let computed = mimc::hash(&mut Multipliers(system), [left, right].map(Value::new), constants);
    system.constrain(computed.sum() - hash);
    Ok(())
}
