//! Groth16's verifier as a circuit. The circuit's field is the base field of the proof's curve,
//! which is the scalar field of the other curve in the cycle.
//!
//! As in the paper (section 1.4), points are affine, because in a circuit a division costs no more
//! than a multiplication. With `u = v²`, G2 lies on the twist `y² = x³ + a u² x + b u³`, and a
//! point of G1 maps to the twist as `(v² x, v³ y)`.

mod element;
mod point;
#[cfg(test)]
mod tests;

use ark_ec::CurveConfig;
use ark_ec::mnt4::MNT4Config;
use ark_ec::mnt6::MNT6Config;
use ark_ff::Field;
use ark_mnt4_298::MNT4_298;
use ark_mnt6_298::MNT6_298;
use proofmill_snark::{Curve, Proof, Verifier};

use self::element::{Base, Element};
use self::point::Point;
use crate::r1cs::{Builder, Value};

/// One of the two curves in the cycle.
pub(crate) trait Mnt:
    Curve<
        First: CurveConfig<BaseField = Self::Base>,
        Second: CurveConfig<BaseField: Field<BasePrimeField = Self::Base>>,
        TargetField: Field<BasePrimeField = Self::Base>,
    >
{
    type Base: Base;
    /// The signed digits of `|t − 1|`, highest first, where `t` is the curve's trace.
    const ATE_LOOP: &[i8];
    /// Whether `t − 1` is negative.
    const IS_NEGATIVE: bool;

    /// The hard part of the final exponentiation: raises `unit` to the power `(q^(k/2) + 1) / r`.
    /// The conjugate of `unit` must be its inverse.
    fn hard_exponentiation(
        builder: &mut Builder<Self::Base>,
        unit: &Element<Self::Base>,
    ) -> Element<Self::Base>;
}

impl Mnt for MNT4_298 {
    type Base = ark_mnt4_298::Fq;
    const ATE_LOOP: &[i8] = ark_mnt4_298::Config::ATE_LOOP_COUNT;
    const IS_NEGATIVE: bool = ark_mnt4_298::Config::ATE_IS_LOOP_COUNT_NEG;

    /// The exponent is `q + t`.
    fn hard_exponentiation(
        builder: &mut Builder<Self::Base>,
        unit: &Element<Self::Base>,
    ) -> Element<Self::Base> {
        let rest = unit.power(builder, Self::ATE_LOOP).times(builder, unit);
        unit.frobenius().times(builder, &rest)
    }
}

impl Mnt for MNT6_298 {
    type Base = ark_mnt6_298::Fq;
    const ATE_LOOP: &[i8] = ark_mnt6_298::Config::ATE_LOOP_COUNT;
    const IS_NEGATIVE: bool = ark_mnt6_298::Config::ATE_IS_LOOP_COUNT_NEG;

    /// The exponent is `(q + 1)(q + t − 1)`.
    fn hard_exponentiation(
        builder: &mut Builder<Self::Base>,
        unit: &Element<Self::Base>,
    ) -> Element<Self::Base> {
        let unit = unit.frobenius().times(builder, unit);
        let rest = unit.power(builder, Self::ATE_LOOP).conjugate();
        unit.frobenius().times(builder, &rest)
    }
}

/// A verifying key inside a circuit, for proofs with one public input.
pub(crate) struct Key<C: Mnt> {
    alpha_beta: Element<C::Base>,
    gamma: Point<C::Second>,
    delta: Point<C::Second>,
    ic: [Point<C::First>; 2],
}

impl<C: Mnt> Key<C> {
    /// Converts a key. `make` turns each coordinate into a constant, or into a wire that the caller
    /// must bind.
    pub(crate) fn new(
        verifier: &Verifier<C>,
        mut make: impl FnMut(C::Base) -> Value<C::Base>,
    ) -> Self {
        Self {
            alpha_beta: Element::of(&verifier.alpha_beta.0, &mut make),
            gamma: Point::trusted(&verifier.key.gamma, &mut make),
            delta: Point::trusted(&verifier.key.delta, &mut make),
            ic: [0, 1].map(|index| Point::trusted(&verifier.key.ic[index], &mut make)),
        }
    }

    /// Returns every coordinate of the key.
    pub(crate) fn values(&self) -> Vec<Value<C::Base>> {
        let Self { alpha_beta, gamma, delta, ic: [first, second] } = self;
        [
            alpha_beta, &gamma.x, &gamma.y, &delta.x, &delta.y, &first.x, &first.y, &second.x,
            &second.y,
        ]
        .into_iter()
        .flat_map(|element| element.0.clone())
        .collect()
    }

    /// Requires that the proof's points are in their groups. Unless the bit `is_required` is 0,
    /// also requires that the proof is valid for the public input whose bits are `input`.
    pub(crate) fn verify(
        &self,
        builder: &mut Builder<C::Base>,
        proof: &Proof<C>,
        input: &[Value<C::Base>],
        is_required: &Value<C::Base>,
    ) {
        let (a, c) = (Point::secret(builder, &proof.a), Point::secret(builder, &proof.c));
        let b = Point::secret(builder, &proof.b);
        let inputs = self.ic[0].plus_multiple(builder, &self.ic[1], input);
        let pairs = [(&a, &b), (&inputs.negated(), &self.gamma), (&c.negated(), &self.delta)];
        let product = pairing::<C>(builder, &pairs);
        for (found, wanted) in product.0.iter().zip(&self.alpha_beta.0) {
            builder.equal_if(is_required, found, wanted);
        }
    }
}

type Pair<'a, C> = (&'a Point<<C as Curve>::First>, &'a Point<<C as Curve>::Second>);

/// Returns the product of the ate pairings, and requires that each pair's second point is in G2.
fn pairing<C: Mnt>(builder: &mut Builder<C::Base>, pairs: &[Pair<C>]) -> Element<C::Base> {
    let degree = C::TargetField::extension_degree() as usize;
    let mut product = Element::monomial(degree, 0, &Value::from(1));
    let mut multiples: Vec<_> = pairs.iter().map(|&(_, q)| q.clone()).collect();
    for &digit in &C::ATE_LOOP[1..] {
        product = product.times(builder, &product);
        for (&(p, q), t) in pairs.iter().zip(&mut multiples) {
            let addend = (digit != 0).then(|| if digit > 0 { q.clone() } else { q.negated() });
            for other in [None].into_iter().chain(addend.map(Some)) {
                let slope = match &other {
                    None => t.tangent(builder),
                    Some(other) => t.chord(builder, other),
                };
                let line = line::<C>(builder, t, &slope, p);
                product = product.times(builder, &line);
                *t = t.add_with_slope(builder, &slope, &other.as_ref().unwrap_or(t).x);
            }
        }
    }

    // Frobenius multiplies a point by `t − 1` if and only if the point's order is `q + 1 − t`.
    for (&(_, q), t) in pairs.iter().zip(&multiples) {
        let image = if C::IS_NEGATIVE { q.frobenius().negated() } else { q.frobenius() };
        image.equal(builder, t);
    }

    // No line evaluates to 0, because its odd part is the y of a point of odd order.
    let unit = product.conjugate().divided_by(builder, &product);
    C::hard_exponentiation(builder, &if C::IS_NEGATIVE { unit.conjugate() } else { unit })
}

/// Evaluates at `p` the line through `t` with this slope.
fn line<C: Mnt>(
    builder: &mut Builder<C::Base>,
    t: &Point<C::Second>,
    slope: &Element<C::Base>,
    p: &Point<C::First>,
) -> Element<C::Base> {
    let [x, y] = [&p.x, &p.y].map(|of_p| Element::monomial(slope.0.len(), 1, &of_p.0[0]));
    let even = t.x.minus(&x).times_plus(builder, slope, &t.y.negated());
    Element::interleaved(&even, &y)
}
