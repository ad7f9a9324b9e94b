//! The setup of section 3.2, which makes keys in the form that `prover` and `quotient` use.
//!
//! The trapdoor is (tau, alpha, beta, gamma, delta). Let `a`, `b` and `c` be a wire's polynomials
//! evaluated at tau. The wire has points for `a`, `b` and `(beta a + alpha b + c)`. The last is
//! divided by gamma for a public wire, and by delta for a secret wire. `H` holds the Lagrange
//! polynomials of the odd `2n`-th roots of unity, evaluated at tau and divided by delta.
//!
//! Every scalar on the heap is wiped. This module therefore has its own point multiplication and
//! batch inversion, because arkworks' versions leave copies on the heap.

use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ec::{AffineRepr, CurveGroup, PrimeGroup};
use ark_ff::{AdditiveGroup, Field, PrimeField};
use proofmill_core::{Control, Result, Wiped, parallel};
use proofmill_msm::{Arithmetic, Element, Group};

use crate::roots::root_of_unity;
use crate::{Curve, Points, ScalarField, Shape, VerifyingKey};

const POINTS_PER_PIECE: usize = 1024;

/// One entry of the constraint matrices in `A · B = C`.
#[derive(Clone, Copy)]
pub struct Entry<F> {
    /// The index of the constraint.
    pub row: u32,
    /// The matrix: 0 for A, 1 for B and 2 for C.
    pub matrix: u8,
    /// The index of the wire. Wire 0 always has the value 1.
    pub wire: u32,
    /// What the wire is multiplied by.
    pub coefficient: F,
}

/// A table of multiples of a group's generator, with 256 entries for each byte of a scalar.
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

    /// Sets each point, which starts at infinity, to its scalar times the generator. Each pass adds
    /// one byte's multiple to every point, so that the additions share an inversion. The two points
    /// of an addition never have the same x, because their scalars differ and sum to less than the
    /// order.
    fn fill(&self, points: &mut [Affine<G>], scalars: &[G::ScalarField]) {
        let plain = scalars.iter().map(|scalar| scalar.into_bigint()).collect();
        let plain = Wiped::from_vec(plain, Default::default());
        let mut pending = Wiped::new(points.len(), (0, Affine::identity()));
        for (byte_index, multiples) in self.0.chunks(256).enumerate() {
            let mut count = 0;
            for (at, (point, scalar)) in points.iter_mut().zip(plain.iter()).enumerate() {
                match usize::from(scalar.as_ref()[byte_index / 8].to_le_bytes()[byte_index % 8]) {
                    0 => {}
                    byte if point.is_zero() => *point = multiples[byte],
                    byte => (pending[count], count) = ((at, multiples[byte]), count + 1),
                }
            }
            let runs =
                inverses(count, |index| pending[index].1.x.minus(&points[pending[index].0].x));
            for ((at, other), run_inverse) in pending.iter().zip(runs.iter()) {
                let point = &mut points[*at];
                let slope = other.y.minus(&point.y).times(run_inverse);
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
        let pieces = points.chunks_mut(POINTS_PER_PIECE).zip(scalars.chunks(POINTS_PER_PIECE));
        parallel::try_for_each(control.threads(), pieces, |(points, scalars)| {
            self.fill(points, scalars);
            control.advance(scalars.len() as u64);
            control.proceed()
        })?;
        Ok(points)
    }
}

/// Inverts `count` nonzero values with a single field inversion.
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

/// Evaluates Lagrange polynomials at tau and multiplies them by `factor`. The domain is the roots
/// of unity of this order, and the polynomials are those of roots `first`, `first + step` and so
/// on.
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

/// Generates a key pair. The chance that a secret is 0 or a root of unity is one in 2^230, and is
/// ignored.
pub fn generate<C: Curve>(
    Shape { wires, public_wires, rows }: Shape,
    entries: &[Entry<C::ScalarField>],
    control: &Control,
) -> Result<(VerifyingKey<C>, Points<C>)> {
    let (random, one) = (C::ScalarField::random, C::ScalarField::ONE);
    let (tau, alpha, beta, gamma, delta) = (random()?, random()?, random()?, random()?, random()?);
    let (gamma_inverse, delta_inverse) = (one / *gamma, one / *delta);

    let at_tau = lagrange(*tau, rows, [0, 1], one);
    let mut polynomials = [(); 3].map(|()| Wiped::new(wires, C::ScalarField::ZERO));
    for &Entry { row, matrix, wire, coefficient } in entries {
        polynomials[usize::from(matrix)][wire as usize] += coefficient * at_tau[row as usize];
    }
    let [a, b, mut combined] = polynomials;
    for (wire, c) in combined.iter_mut().enumerate() {
        *c = (*beta * a[wire] + *alpha * b[wire] + *c)
            * if wire < public_wires { gamma_inverse } else { delta_inverse };
    }
    let h = lagrange(*tau, 2 * rows, [1, 2], delta_inverse);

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
