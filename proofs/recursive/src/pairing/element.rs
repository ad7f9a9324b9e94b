//! Extension-field arithmetic in a circuit. An element is a polynomial in `X`, where `X^k` equals a
//! small constant. A product is checked at `2k − 1` points, with one constraint per point.

use std::sync::LazyLock;

use ark_ff::Field;
use proofmill_snark::ScalarField;

use crate::r1cs::{Builder, Value};

/// A curve's base field.
pub(crate) trait Base: ScalarField {
    /// The value of `X^k` in each extension of this field.
    const NONRESIDUE: u64;
    /// The curve's embedding degree.
    const DEGREE: usize;

    /// The factor that the Frobenius map multiplies `X` by, in the extension of degree `DEGREE`.
    fn frobenius_factor() -> Self;
}

fn frobenius_factor<F: Base>() -> F {
    // The exponent is (q − 1) / k, which equals −1 / k in the field.
    F::from(F::NONRESIDUE).pow((F::NEG_ONE / F::from(F::DEGREE as u64)).into_bigint())
}

impl Base for ark_mnt4_298::Fq {
    const NONRESIDUE: u64 = 17;
    const DEGREE: usize = 4;

    fn frobenius_factor() -> Self {
        static FACTOR: LazyLock<ark_mnt4_298::Fq> = LazyLock::new(frobenius_factor);
        *FACTOR
    }
}

impl Base for ark_mnt6_298::Fq {
    const NONRESIDUE: u64 = 5;
    const DEGREE: usize = 6;

    fn frobenius_factor() -> Self {
        static FACTOR: LazyLock<ark_mnt6_298::Fq> = LazyLock::new(frobenius_factor);
        *FACTOR
    }
}

/// An extension-field element as its coefficients, lowest first. The number of coefficients is the
/// extension's degree.
#[derive(Clone)]
pub(crate) struct Element<F: Base>(pub(super) Vec<Value<F>>);

impl<F: Base> Element<F> {
    /// Converts an arkworks element. arkworks stores an element of the largest field as a pair of
    /// elements of the field with half the degree, so those coefficients are interleaved.
    pub(super) fn of(
        element: &impl Field<BasePrimeField = F>,
        make: impl FnMut(F) -> Value<F>,
    ) -> Self {
        let mut all: Vec<_> = element.to_base_prime_field_elements().map(make).collect();
        if all.len() < F::DEGREE {
            return Self(all);
        }
        let odd = all.split_off(F::DEGREE / 2);
        Self::interleaved(&Self(all), &Self(odd))
    }

    /// Returns `even(X²) + X odd(X²)`.
    pub(super) fn interleaved(even: &Self, odd: &Self) -> Self {
        Self(
            even.0.iter().zip(&odd.0).flat_map(|(even, odd)| [even.clone(), odd.clone()]).collect(),
        )
    }

    pub(super) fn monomial(degree: usize, power: usize, coefficient: &Value<F>) -> Self {
        let mut all = vec![Value::from(0); degree];
        all[power] = coefficient.clone();
        Self(all)
    }

    pub(super) fn plus(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a + b).collect())
    }

    pub(super) fn minus(&self, other: &Self) -> Self {
        self.plus(&other.negated())
    }

    pub(super) fn negated(&self) -> Self {
        self.scaled(F::NEG_ONE)
    }

    pub(super) fn scaled(&self, factor: F) -> Self {
        Self(self.0.iter().map(|coefficient| coefficient * factor).collect())
    }

    /// Substitutes `factor · X` for `X`.
    fn with_x_scaled(&self, factor: F) -> Self {
        Self(self.0.iter().zip(powers(factor)).map(|(value, power)| value * power).collect())
    }

    /// Raises the element to the power `q`.
    pub(super) fn frobenius(&self) -> Self {
        self.with_x_scaled(F::frobenius_factor().pow([(F::DEGREE / self.0.len()) as u64]))
    }

    /// Raises an element of the largest field to the power `q^(k/2)`.
    pub(super) fn conjugate(&self) -> Self {
        self.with_x_scaled(F::NEG_ONE)
    }

    pub(super) fn equal(&self, builder: &mut Builder<F>, other: &Self) {
        self.0.iter().zip(&other.0).for_each(|(a, b)| builder.equal(a, b));
    }

    pub(super) fn times(&self, builder: &mut Builder<F>, other: &Self) -> Self {
        self.times_plus(builder, other, &Self(vec![Value::from(0); self.0.len()]))
    }

    /// Returns `self · other + addend`. The result is in new wires unless a factor is constant.
    pub(super) fn times_plus(&self, builder: &mut Builder<F>, other: &Self, addend: &Self) -> Self {
        if self.is_constant() || other.is_constant() {
            let (factor, other) = if self.is_constant() { (self, other) } else { (other, self) };
            return other.times_known(factor).plus(addend);
        }
        let result = self.known().times_known(other).plus(addend).into_wires(builder);
        self.enforce_product(builder, other, &result.minus(addend));
        result
    }

    /// Returns `self / divisor`. If the divisor is 0, the circuit is satisfied only if `self` is 0
    /// too, and then any quotient satisfies it.
    pub(super) fn divided_by(&self, builder: &mut Builder<F>, divisor: &Self) -> Self {
        let quotient = self.known().times_known(&divisor.known_inverse());
        if self.is_constant() && divisor.is_constant() {
            return quotient;
        }
        let quotient = quotient.into_wires(builder);
        divisor.enforce_product(builder, &quotient, self);
        quotient
    }

    /// Raises the element to the power given by signed digits, which must start with 1. The
    /// element's conjugate must be its inverse.
    pub(super) fn power(&self, builder: &mut Builder<F>, digits: &[i8]) -> Self {
        digits[1..].iter().fold(self.clone(), |power, digit| {
            let square = power.times(builder, &power);
            match digit {
                0 => square,
                1 => square.times(builder, self),
                _ => square.times(builder, &self.conjugate()),
            }
        })
    }

    /// Requires that `self · other = result + (X^k − NONRESIDUE) · carry`, as polynomials.
    fn enforce_product(&self, builder: &mut Builder<F>, other: &Self, result: &Self) {
        let degree = self.0.len();
        let carried = |power: usize| {
            let pairs = (power + 1..degree).map(|at| (&self.0[at], &other.0[degree + power - at]));
            pairs.map(|(a, b)| a.get().times(&b.get())).sum()
        };
        let carry = Self((0..degree - 1).map(|power| builder.secret(carried(power))).collect());
        for x in (0..2 * degree as u64 - 1).map(F::from) {
            let at = |element: &Self| Value::weighted(element.0.iter().zip(powers(x)));
            let wrapped = at(&carry) * (x.pow([degree as u64]) - F::from(F::NONRESIDUE));
            builder.enforce(&at(self), &at(other), &(at(result) + wrapped));
        }
    }

    fn is_constant(&self) -> bool {
        self.0.iter().all(Value::is_constant)
    }

    /// Returns the element's value in this proof as constants, for computing other wires.
    fn known(&self) -> Self {
        Self(self.0.iter().map(|value| Value::constant(value.get())).collect())
    }

    fn into_wires(self, builder: &mut Builder<F>) -> Self {
        Self(self.0.iter().map(|value| builder.secret(value.get())).collect())
    }

    /// Multiplies by the value that `other` has in this proof, without adding constraints.
    fn times_known(&self, other: &Self) -> Self {
        let (degree, wrap) = (self.0.len(), F::from(F::NONRESIDUE));
        let weight = |power: usize, at: usize| match power.checked_sub(at) {
            Some(rest) => other.0[rest].get(),
            None => other.0[degree + power - at].get().times(&wrap),
        };
        let coefficient =
            |power| Value::weighted((0..degree).map(|at| (&self.0[at], weight(power, at))));
        Self((0..degree).map(coefficient).collect())
    }

    /// Computes the inverse of the element's value, as the product of its other conjugates divided
    /// by its norm. Returns 0 for 0.
    fn known_inverse(&self) -> Self {
        let (degree, known) = (self.0.len(), self.known());
        let conjugates = std::iter::successors(Some(known.clone()), |last| Some(last.frobenius()));
        let others = (conjugates.take(degree).skip(1))
            .fold(Self::monomial(degree, 0, &Value::from(1)), |all, next| all.times_known(&next));
        others.scaled(known.times_known(&others).0[0].get().inverse().unwrap_or(F::ZERO))
    }
}

fn powers<F: Base>(base: F) -> impl Iterator<Item = F> {
    std::iter::successors(Some(F::ONE), move |power| Some(power.times(&base)))
}
