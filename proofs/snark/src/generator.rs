//! The setup of section 3.2, in the form that `prover` and `quotient` take.
//!
//! With the trapdoor (tau, alpha, beta, gamma, delta), and `a`, `b` and `c` each wire's polynomials at
//! tau, a wire has the points `a`, `b` and `(beta a + alpha b + c)`, the last over gamma if it is public
//! and over delta if not. `H` has the Lagrange polynomials of the odd `2n`-th roots of unity at tau, over delta.
//!
//! Every scalar on the heap is wiped. So the multiplications and inversions are not arkworks', which
//! leave copies there.

use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ec::{AffineRepr, CurveGroup, PrimeGroup};
use ark_ff::{AdditiveGroup, Field, PrimeField};
use proofmill_core::{Control, Result, Wiped, parallel};
use proofmill_msm::{Arithmetic, Element, Group};

use crate::quotient::root_of_unity;
use crate::{Curve, Points, ScalarField, Shape, VerifyingKey};

const POINTS_A_PIECE: usize = 1024;

/// One term of `A · B = C`.
#[derive(Clone, Copy)]
pub struct Entry<F> {
    /// Its constraint.
    pub row: u32,
    /// 0, 1 and 2 for A, B and C.
    pub matrix: u8,
    /// Wire 0 is always 1.
    pub wire: u32,
    /// What the wire is multiplied by.
    pub coefficient: F,
}

/// Each byte's multiples of a group's generator.
struct Multiples<G: Group>(Vec<Affine<G>>);

impl<G: Group> Multiples<G> {
    fn new() -> Self {
        let (mut all, mut unit) = (Vec::new(), Projective::<G>::generator());
        for _ in 0..G::ScalarField::MODULUS_BIT_SIZE.div_ceil(8) {
            let mut multiple = Projective::ZERO;
            for _ in 0..256 {
                all.push(multiple);
                multiple += unit;
            }
            unit = multiple;
        }
        Self(Projective::normalize_batch(&all))
    }

    /// Adds one byte's multiple to every point at a time, so that the additions share an inversion.
    /// No two points that are added have the same x: their scalars differ, and sum to less than the order.
    fn fill(&self, points: &mut [Affine<G>], scalars: &[G::ScalarField]) {
        let plain = scalars.iter().map(|scalar| scalar.into_bigint()).collect();
        let plain = Wiped::from_vec(plain, Default::default());
        let mut pending = Wiped::new(points.len(), (0, Affine::identity()));
        for (place, multiples) in self.0.chunks(256).enumerate() {
            let mut count = 0;
            for (at, (point, scalar)) in points.iter_mut().zip(plain.iter()).enumerate() {
                match usize::from(scalar.as_ref()[place / 8].to_le_bytes()[place % 8]) {
                    0 => {}
                    byte if point.is_zero() => *point = multiples[byte],
                    byte => (pending[count], count) = ((at, multiples[byte]), count + 1),
                }
            }
            let runs =
                inverses(count, |index| pending[index].1.x.minus(&points[pending[index].0].x));
            for ((at, other), over_run) in pending.iter().zip(runs.iter()) {
                let point = &mut points[*at];
                let slope = other.y.minus(&point.y).times(over_run);
                let x = slope.squared().minus(&point.x).minus(&other.x);
                *point = Affine::new_unchecked(x, slope.times(&point.x.minus(&x)).minus(&point.y));
            }
        }
    }

    fn one(&self, scalar: &G::ScalarField) -> Affine<G> {
        let mut point = [Affine::identity()];
        self.fill(&mut point, std::slice::from_ref(scalar));
        point[0]
    }

    fn all(&self, scalars: &[G::ScalarField], control: &Control) -> Result<Vec<Affine<G>>> {
        let mut points = vec![Affine::identity(); scalars.len()];
        let pieces = points.chunks_mut(POINTS_A_PIECE).zip(scalars.chunks(POINTS_A_PIECE));
        parallel::try_for_each(control.threads(), pieces, |(points, scalars)| {
            self.fill(points, scalars);
            control.advance(scalars.len() as u64);
            control.proceed()
        })?;
        Ok(points)
    }
}

/// Of `count` values that are not 0, by one inversion.
fn inverses<F: Element>(count: usize, value: impl Fn(usize) -> F) -> Wiped<F> {
    let (mut all, mut product) = (Wiped::new(count, F::ZERO), F::ONE);
    for (at, before) in all.iter_mut().enumerate() {
        (*before, product) = (product, product.times(&value(at)));
    }
    let mut rest = F::ONE / product;
    for (at, inverse) in all.iter_mut().enumerate().rev() {
        (*inverse, rest) = (inverse.times(&rest), rest.times(&value(at)));
    }
    all
}

/// `factor` times the Lagrange polynomials at tau, over the roots of unity of this order, for the
/// roots `first`, `first + step` and so on.
fn lagrange<F: ScalarField>(
    tau: F,
    order: usize,
    [first, step]: [usize; 2],
    factor: F,
) -> Wiped<F> {
    let root = root_of_unity::<F>(order);
    let ratio = root.pow([step as u64]);
    let roots = std::iter::successors(Some(root.pow([first as u64])), |power| Some(*power * ratio));
    let roots: Vec<_> = roots.take(order / step).collect();

    let scale = factor * (tau.pow([order as u64]) - F::ONE) / F::from(order as u64);
    let mut values = inverses(roots.len(), |at| tau - roots[at]);
    values.iter_mut().zip(&roots).for_each(|(value, root)| *value *= scale * root);
    values
}

/// Makes keys. A secret that is 0, or a root of unity, turns up once in 2^230 setups.
pub fn generate<C: Curve>(
    Shape { wires, public_wires, rows }: Shape,
    entries: &[Entry<C::ScalarField>],
    control: &Control,
) -> Result<(VerifyingKey<C>, Points<C>)> {
    let (random, one) = (C::ScalarField::random, C::ScalarField::ONE);
    let (tau, alpha, beta, gamma, delta) = (random()?, random()?, random()?, random()?, random()?);
    let (over_gamma, over_delta) = (one / *gamma, one / *delta);

    let at_tau = lagrange(*tau, rows, [0, 1], one);
    let mut polynomials = [(); 3].map(|()| Wiped::new(wires, C::ScalarField::ZERO));
    for &Entry { row, matrix, wire, coefficient } in entries {
        polynomials[usize::from(matrix)][wire as usize] += coefficient * at_tau[row as usize];
    }
    let [a, b, mut combined] = polynomials;
    for (wire, c) in combined.iter_mut().enumerate() {
        *c = (*beta * a[wire] + *alpha * b[wire] + *c)
            * if wire < public_wires { over_gamma } else { over_delta };
    }
    let h = lagrange(*tau, 2 * rows, [1, 2], over_delta);

    control.begin((4 * wires + rows) as u64);
    let (g1, g2) = (Multiples::<C::First>::new(), Multiples::<C::Second>::new());
    let mut first = vec![g1.one(&beta), g1.one(&delta)];
    for scalars in [&a[..], &b, &combined[public_wires..], &h] {
        first.extend(g1.all(scalars, control)?);
    }
    let key = VerifyingKey {
        alpha: g1.one(&alpha),
        beta: g2.one(&beta),
        gamma: g2.one(&gamma),
        delta: g2.one(&delta),
        ic: g1.all(&combined[..public_wires], control)?,
    };
    Ok((key, Points { first, second: g2.all(&b, control)? }))
}
