//! Multiplies many points by one scalar, as a contribution to a ceremony does.

use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::Affine;
use ark_ff::{AdditiveGroup, PrimeField};
use proofmill_core::Wiped;

use crate::endomorphism::beta;
use crate::naf::{self, Digit, MULTIPLES, WIDTH};
use crate::side_by_side::Batch;
use crate::{Arithmetic, Group, Lanes, ScalarField, Vector};

/// Enough points to share each inversion, and few enough to stay in the L2 cache.
const BATCH_POINTS: usize = 2048;
const MAX_DIGITS: usize = 2 * (128 / WIDTH as usize + 1);

/// Multiplies each point by a scalar, of which no copy is left on the heap. The points must be in the
/// group of prime order, and the scalar must not be 0.
pub fn scale<G: Group>(points: &mut [Affine<G>], scalar: &G::ScalarField) {
    match Vector::<G>::is_available() {
        true => scale_with::<G, Vector<G>>(points, scalar),
        false => scale_with::<G, G::BaseField>(points, scalar),
    }
}

fn scale_with<G: Group, V: Lanes<G::BaseField>>(points: &mut [Affine<G>], scalar: &G::ScalarField) {
    let mut digits = Vec::with_capacity(MAX_DIGITS);
    let split = G::ScalarField::split(&scalar.into_bigint());
    digits.extend(naf::digits::<G::ScalarField>(&split, WIDTH));
    let mut digits = Wiped::from_vec(digits, Digit::default());
    digits.sort_unstable_by_key(|digit| std::cmp::Reverse(digit.position));

    let beta = V::splat(&beta::<G>());
    let mut finite: Vec<_> = points.iter_mut().filter(|point| !point.is_zero()).collect();
    for points in finite.chunks_mut(BATCH_POINTS) {
        let coordinates: Vec<_> = points.iter().map(|point| [point.x, point.y]).collect();
        let mut batch = Batch::<G, V>::new(&coordinates);
        // The partial sums are shorter than any multiple of the group's order, so no step meets infinity.
        multiply(&mut batch, &digits, &beta)
            .expect("points of the group, and a scalar that is not 0");
        for (at, point) in points.iter_mut().enumerate() {
            let [x, y] = batch.point(at);
            **point = Affine::new_unchecked(x, y);
        }
    }
}

/// One multiple of each point in a batch.
struct Multiple<V> {
    /// The `x` of each point, and then that of lambda times the point.
    xs: [Vec<V>; 2],
    ys: Vec<V>,
}

impl<V: Arithmetic> Multiple<V> {
    fn of<G: Group>(batch: &Batch<G, V>, beta: &V) -> Self
    where
        V: Lanes<G::BaseField>,
    {
        let [xs, ys] = [0, 1].map(|at| batch.points.iter().map(|it| it[at]).collect::<Vec<_>>());
        let mut images = xs.clone();
        V::run(
            #[inline(always)]
            || {
                for x in &mut images {
                    *x = x.times(beta);
                }
            },
        );
        Self { xs: [xs, images], ys }
    }

    fn copy_to<G>(&self, batch: &mut Batch<G, V>, is_second: bool) {
        let own = self.xs[usize::from(is_second)].iter().zip(&self.ys);
        batch.points.iter_mut().zip(own).for_each(|(point, (x, y))| *point = [*x, *y]);
    }
}

/// Runs double-and-add over digits that start with the highest.
fn multiply<G: Group, V: Lanes<G::BaseField>>(
    batch: &mut Batch<G, V>,
    digits: &[Digit],
    beta: &V,
) -> Option<()> {
    let mut odd = vec![Multiple::of(batch, beta)];
    batch.double()?;
    let twice = Multiple::of(batch, beta);
    odd[0].copy_to(batch, false);
    while odd.len() < MULTIPLES {
        batch.add(&twice.xs[0], &twice.ys, false)?;
        odd.push(Multiple::of(batch, beta));
    }

    let (first, rest) = digits.split_first()?;
    odd[usize::from(first.multiple)].copy_to(batch, first.is_second);
    if first.is_negative {
        let zero = V::splat(&G::BaseField::ZERO);
        batch.points.iter_mut().for_each(|[_, y]| *y = zero.minus(y));
    }
    let mut position = first.position;
    for digit in rest {
        (digit.position..position).try_for_each(|_| batch.double())?;
        position = digit.position;
        let Multiple { xs, ys } = &odd[usize::from(digit.multiple)];
        batch.add(&xs[usize::from(digit.is_second)], ys, digit.is_negative)?;
    }
    (0..position).try_for_each(|_| batch.double())
}

#[cfg(test)]
mod tests {
    use ark_ff::{Field, UniformRand};

    use super::*;

    fn check<G: Group>() {
        let (rng, two) = (&mut ark_std::test_rng(), G::ScalarField::from(2u8));
        let mut points: Vec<_> = (0..9).map(|_| Affine::<G>::rand(rng)).collect();
        points.extend([Affine::zero(), points[0], -points[0]]);
        let lambda = G::ScalarField::LAMBDA;
        let small = [1u8, 2, 3, 15, 17, 32].map(G::ScalarField::from);
        let edges =
            small.into_iter().chain([two.pow([126]), two.pow([253]), two.inverse().unwrap()]);
        let edges = edges.flat_map(|edge| [edge, -edge, edge * lambda, edge + edge * lambda]);
        for scalar in edges.chain((0..20).map(|_| G::ScalarField::rand(rng))) {
            let expected: Vec<Affine<G>> = points.iter().map(|it| (*it * scalar).into()).collect();
            let (mut best, mut plain) = (points.clone(), points.clone());
            scale(&mut best, &scalar);
            scale_with::<G, G::BaseField>(&mut plain, &scalar);
            assert!(best == expected && plain == expected, "{scalar}");
        }
        let mut many = vec![points[1]; BATCH_POINTS + 1];
        scale(&mut many, &two);
        assert!(many.iter().all(|point| *point == points[1] + points[1]));
    }

    #[test]
    fn scaling_agrees_with_arkworks() {
        check::<ark_bn254::g1::Config>();
        check::<ark_bls12_381::g1::Config>();
    }
}
