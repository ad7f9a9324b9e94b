//! Affine points in a circuit. No point is at infinity, and an addition whose result would be at
//! infinity leaves the circuit unsatisfied.

use ark_ec::CurveConfig;
use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_ff::Field;

use super::element::{Base, Element};
use crate::r1cs::{Builder, Value};

type Prime<G> = <<G as CurveConfig>::BaseField as Field>::BasePrimeField;

pub(crate) struct Point<G: SWCurveConfig<BaseField: Field<BasePrimeField: Base>>> {
    pub(super) x: Element<Prime<G>>,
    pub(super) y: Element<Prime<G>>,
}

impl<G: SWCurveConfig<BaseField: Field<BasePrimeField: Base>>> Clone for Point<G> {
    fn clone(&self) -> Self {
        Self { x: self.x.clone(), y: self.y.clone() }
    }
}

impl<G: SWCurveConfig<BaseField: Field<BasePrimeField: Base>>> Point<G> {
    /// Converts a point that is known to be on the curve, without checking it.
    pub(super) fn trusted(
        point: &Affine<G>,
        mut make: impl FnMut(Prime<G>) -> Value<Prime<G>>,
    ) -> Self {
        Self { x: Element::of(&point.x, &mut make), y: Element::of(&point.y, make) }
    }

    /// Adds a point that the prover chooses, and requires that the point is on the curve.
    pub(super) fn secret(builder: &mut Builder<Prime<G>>, point: &Affine<G>) -> Self {
        let Self { x, y } = Self::trusted(point, |value| builder.secret(value));
        let [a, b] = [G::COEFF_A, G::COEFF_B].map(|fixed| Element::of(&fixed, Value::constant));
        let cubic = x.times_plus(builder, &x, &a).times_plus(builder, &x, &b);
        y.times(builder, &y).equal(builder, &cubic);
        Self { x, y }
    }

    pub(super) fn negated(&self) -> Self {
        Self { x: self.x.clone(), y: self.y.negated() }
    }

    pub(super) fn equal(&self, builder: &mut Builder<Prime<G>>, other: &Self) {
        self.x.equal(builder, &other.x);
        self.y.equal(builder, &other.y);
    }

    /// Applies the Frobenius map to a point on the twist.
    pub(super) fn frobenius(&self) -> Self {
        let [for_x, for_y] = [2, 3]
            .map(|power| Prime::<G>::frobenius_factor().pow([Prime::<G>::DEGREE as u64 - power]));
        Self { x: self.x.frobenius().scaled(for_x), y: self.y.frobenius().scaled(for_y) }
    }

    /// Returns the tangent's slope. The numerator and the denominator are never both 0, because the
    /// curve is smooth.
    pub(super) fn tangent(&self, builder: &mut Builder<Prime<G>>) -> Element<Prime<G>> {
        let a = Element::of(&G::COEFF_A, Value::constant);
        let rise = self.x.scaled(3u8.into()).times_plus(builder, &self.x, &a);
        rise.divided_by(builder, &self.y.scaled(2u8.into()))
    }

    /// Returns the slope of the line to `other`, and requires that `other` has a different x.
    /// Without that requirement, two equal points would satisfy the circuit with any slope.
    pub(super) fn chord(&self, builder: &mut Builder<Prime<G>>, other: &Self) -> Element<Prime<G>> {
        let one = Element::monomial(self.x.0.len(), 0, &Value::from(1));
        let run_inverse = one.divided_by(builder, &other.x.minus(&self.x));
        other.y.minus(&self.y).times(builder, &run_inverse)
    }

    /// Adds the point whose x is `other_x`, given the slope of the line through both points.
    pub(super) fn add_with_slope(
        &self,
        builder: &mut Builder<Prime<G>>,
        slope: &Element<Prime<G>>,
        other_x: &Element<Prime<G>>,
    ) -> Self {
        let x = slope.times_plus(builder, slope, &self.x.plus(other_x).negated());
        let y = self.x.minus(&x).times_plus(builder, slope, &self.y.negated());
        Self { x, y }
    }

    /// Returns `self + n · base`, where `n` is the number with these bits. Only someone who knows
    /// the discrete logarithm between `self` and `base` can make an addition meet two points with
    /// the same x.
    pub(super) fn plus_multiple(
        &self,
        builder: &mut Builder<Prime<G>>,
        base: &Self,
        bits: &[Value<Prime<G>>],
    ) -> Self {
        let (mut sum, mut base) = (self.clone(), base.clone());
        for bit in bits {
            let slope = sum.chord(builder, &base);
            let added = sum.add_with_slope(builder, &slope, &base.x);
            let [x, y] = [(&added.x, &sum.x), (&added.y, &sum.y)].map(|(yes, no)| {
                Element(
                    yes.0.iter().zip(&no.0).map(|(yes, no)| builder.select(bit, yes, no)).collect(),
                )
            });
            let slope = base.tangent(builder);
            (sum, base) = (Self { x, y }, base.add_with_slope(builder, &slope, &base.x));
        }
        sum
    }
}
