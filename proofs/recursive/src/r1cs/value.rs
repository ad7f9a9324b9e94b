use std::borrow::Borrow;
use std::iter::Sum;
use std::ops::{Add, Mul, Neg, Sub};

use proofmill_snark::ScalarField;

use crate::Field;

/// A linear combination: a constant plus multiples of wires. Adding values, or multiplying a value
/// by a field element, costs no constraint.
#[derive(Clone)]
pub struct Value<F: ScalarField = Field> {
    pub(super) value: F,
    /// The wires and their coefficients. Empty while proving. The constant term is not stored: it
    /// is `value` minus these terms.
    pub(super) terms: Vec<(u32, F)>,
    pub(super) is_constant: bool,
}

impl<F: ScalarField> Value<F> {
    /// Creates a value that is the same in every proof.
    pub fn constant(value: F) -> Self {
        Self { value, terms: Vec::new(), is_constant: true }
    }

    /// Returns the value in the current proof, for computing other wires.
    pub fn get(&self) -> F {
        self.value
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.is_constant
    }

    /// Returns the value in the current proof as an integer. The value must fit in 64 bits.
    pub(crate) fn number(&self) -> u64 {
        self.value.into_bigint().as_ref()[0]
    }

    /// Negates a bit.
    pub(crate) fn not(&self) -> Self {
        Self::from(1) - self
    }

    /// Multiplies by `2^bits`.
    pub(crate) fn shifted(&self, bits: usize) -> Self {
        self * F::from(2u8).pow([bits as u64])
    }

    /// Combines bits into a number, lowest bit first.
    pub(crate) fn pack(bits: &[Self]) -> Self {
        let powers = std::iter::successors(Some(F::ONE), |power| Some(power.plus(power)));
        Self::weighted(bits.iter().zip(powers))
    }

    pub(crate) fn weighted<'a>(parts: impl IntoIterator<Item = (&'a Self, F)>) -> Self {
        let mut sum = Self::constant(F::ZERO);
        for (part, weight) in parts {
            sum.value = sum.value.plus(&part.value.times(&weight));
            sum.terms
                .extend(part.terms.iter().map(|(wire, factor)| (*wire, factor.times(&weight))));
            sum.is_constant &= part.is_constant;
        }
        sum
    }
}

impl<F: ScalarField> Drop for Value<F> {
    fn drop(&mut self) {
        self.value.zeroize();
    }
}

impl<F: ScalarField> From<u64> for Value<F> {
    fn from(number: u64) -> Self {
        Self::constant(number.into())
    }
}

impl<F: ScalarField, V: Borrow<Value<F>>> Sum<V> for Value<F> {
    fn sum<I: Iterator<Item = V>>(parts: I) -> Self {
        parts.fold(Self::constant(F::ZERO), |sum, part| sum + part)
    }
}

macro_rules! operators {
    ($left:ty) => {
        impl<F: ScalarField, V: Borrow<Value<F>>> Add<V> for $left {
            type Output = Value<F>;

            fn add(self, other: V) -> Value<F> {
                Value::weighted([(self.borrow(), F::ONE), (other.borrow(), F::ONE)])
            }
        }

        impl<F: ScalarField, V: Borrow<Value<F>>> Sub<V> for $left {
            type Output = Value<F>;

            fn sub(self, other: V) -> Value<F> {
                Value::weighted([(self.borrow(), F::ONE), (other.borrow(), F::NEG_ONE)])
            }
        }

        impl<F: ScalarField> Mul<F> for $left {
            type Output = Value<F>;

            fn mul(self, factor: F) -> Value<F> {
                Value::weighted([(self.borrow(), factor)])
            }
        }

        impl<F: ScalarField> Neg for $left {
            type Output = Value<F>;

            fn neg(self) -> Value<F> {
                self * F::NEG_ONE
            }
        }
    };
}

operators!(Value<F>);
operators!(&Value<F>);
