//! MiMC as multipliers and linear constraints.

use std::cell::RefCell;
use std::rc::Rc;

use bulletproofs::r1cs::{ConstraintSystem, R1CSError, Variable};
use curve25519_dalek_ng::scalar::Scalar;
use proofmill_circuit::mimc::{self, Arithmetic};

/// Variables with their coefficients. The library's type for this does not let our prover read them.
pub(crate) type Sum = Vec<(Variable, Scalar)>;

/// Where the constraints go: to our prover, or to the library's verifier. A multiplier is returned as
/// its left input, its right input and its output.
pub(crate) trait Gates {
    /// Adds a multiplier whose inputs are free. Only a prover has their `values`.
    fn inputs(&mut self, values: Option<[Scalar; 2]>) -> Result<[Variable; 3], R1CSError>;
    /// Adds a multiplier, and two constraints that make its inputs equal to the `factors`.
    fn product(&mut self, factors: [Sum; 2]) -> [Variable; 3];
    fn require_zero(&mut self, sum: Sum);
}

impl<S: ConstraintSystem> Gates for S {
    fn inputs(&mut self, values: Option<[Scalar; 2]>) -> Result<[Variable; 3], R1CSError> {
        self.allocate_multiplier(values.map(Into::into)).map(Into::into)
    }

    fn product(&mut self, [left, right]: [Sum; 2]) -> [Variable; 3] {
        self.multiply(left.into_iter().collect(), right.into_iter().collect()).into()
    }

    fn require_zero(&mut self, sum: Sum) {
        self.constrain(sum.into_iter().collect());
    }
}

fn alone(variable: Variable) -> Sum {
    vec![(variable, Scalar::one())]
}

fn plus_constant(sum: &[(Variable, Scalar)], constant: Scalar) -> Sum {
    [sum, &[(Variable::One(), constant)]].concat()
}

/// A shared sum, plus a constant.
///
/// Each round adds to the sum of two rounds before, so the constraints would grow with the square of
/// the rounds. But a multiplier's input equals the value that it is given, and stands for it from then on.
#[derive(Clone)]
struct Value(Rc<RefCell<Sum>>, Scalar);

impl Value {
    fn new(sum: Sum) -> Self {
        Self(Rc::new(RefCell::new(sum)), Scalar::zero())
    }

    fn sum(&self) -> Sum {
        plus_constant(&self.0.borrow(), self.1)
    }
}

struct Multipliers<'a, S>(&'a mut S);

impl<S: Gates> Multipliers<'_, S> {
    fn multiply(&mut self, a: &Value, b: &Value) -> Sum {
        let [left, _, product] = self.0.product([a.sum(), b.sum()]);
        a.0.replace(plus_constant(&alone(left), -a.1));
        alone(product)
    }
}

impl<S: Gates> Arithmetic for Multipliers<'_, S> {
    type Value = Value;
    type Constant = Scalar;

    fn add(&mut self, a: Value, b: Value) -> Value {
        Value::new([a.sum(), b.sum()].concat())
    }

    fn offset(&mut self, a: Value, constant: Scalar) -> Value {
        Value(a.0, a.1 + constant)
    }

    fn square(&mut self, a: Value) -> Value {
        Value::new(self.multiply(&a, &a))
    }

    fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        Value::new([c.sum(), self.multiply(&a, &b)].concat())
    }
}

/// Each round takes two multipliers, and one more holds the two inputs.
pub(crate) fn multipliers(rounds: usize) -> usize {
    1 + 2 * rounds
}

/// Adds the constraints for a preimage of `hash`. Only the prover has the `input`.
pub(crate) fn constrain(
    system: &mut impl Gates,
    constants: &[Scalar],
    input: Option<[Scalar; 2]>,
    hash: Scalar,
) -> Result<(), R1CSError> {
    let [left, right, _] = system.inputs(input)?;
    let input = [left, right].map(alone).map(Value::new);
    let computed = mimc::hash(&mut Multipliers(system), input, constants);
    system.require_zero(plus_constant(&computed.sum(), -hash));
    Ok(())
}
