//! The setup of section 3.2, in the form that `prover` and `quotient` take.
//!
//! With the trapdoor (tau, alpha, beta, gamma, delta), and `a`, `b` and `c` each wire's polynomials at
//! tau, a wire has the points `a`, `b` and `(beta a + alpha b + c)`, the last over gamma if it is public
//! and over delta if not. `H` has the Lagrange polynomials of the odd `2n`-th roots of unity at tau, over delta.
//!
//! Every scalar on the heap is wiped. So the multiplications and inversions are not arkworks', which
//! leave copies there.

use ark_bls12_381::{Bls12_381, Fr, G1Affine, G2Affine, g1, g2};
use ark_ec::short_weierstrass::{Affine, Projective, SWCurveConfig};
use ark_ec::{CurveGroup, PrimeGroup};
use ark_ff::{AdditiveGroup, Field, PrimeField, Zero};
use proofmill_core::{Control, Result, Wiped, parallel};

use super::r1cs::{Builder, Entry};
use crate::curve::ScalarField;
use crate::quotient::root_of_unity;
use crate::verifier::VerifyingKey;

const POINTS_A_PIECE: usize = 1024;

/// What a proving key has beyond its verifying key.
pub(super) struct Points {
    /// Beta and delta; then A, B, L and H.
    pub(super) first: Vec<G1Affine>,
    /// B.
    pub(super) second: Vec<G2Affine>,
}

/// Each byte's multiples of a group's generator.
struct Multiples<G: SWCurveConfig>(Vec<Affine<G>>);

impl<G: SWCurveConfig<ScalarField = Fr>> Multiples<G> {
    fn new() -> Self {
        let (mut all, mut unit) = (Vec::with_capacity(32 * 256), Projective::<G>::generator());
        for _ in 0..32 {
            let mut multiple = Projective::ZERO;
            for _ in 0..256 {
                all.push(multiple);
                multiple += unit;
            }
            unit = multiple;
        }
        Self(Projective::normalize_batch(&all))
    }

    fn one(&self, scalar: &Fr) -> Projective<G> {
        let bytes = scalar.into_bigint().0.into_iter().flat_map(u64::to_le_bytes);
        bytes
            .zip(self.0.chunks(256))
            .fold(Projective::ZERO, |sum, (byte, multiples)| sum + multiples[usize::from(byte)])
    }

    fn all(&self, scalars: &[Fr], control: &Control) -> Result<Vec<Affine<G>>> {
        let mut points = vec![Affine::identity(); scalars.len()];
        let pieces = points.chunks_mut(POINTS_A_PIECE).zip(scalars.chunks(POINTS_A_PIECE));
        parallel::try_for_each(control.threads(), pieces, |(points, scalars)| {
            // A projective point's third coordinate tells of the scalar that it came from.
            let sums = Wiped::from_vec(
                scalars.iter().map(|scalar| self.one(scalar)).collect(),
                Projective::ZERO,
            );
            let finite = |z: G::BaseField| if z.is_zero() { G::BaseField::ONE } else { z };
            let inverses = inverses(sums.len(), |at| finite(sums[at].z));
            for ((point, sum), inverse) in points.iter_mut().zip(sums.iter()).zip(inverses.iter()) {
                if !sum.z.is_zero() {
                    *point = Affine::new_unchecked(
                        sum.x * inverse.square(),
                        sum.y * inverse.square() * inverse,
                    );
                }
            }
            control.advance(scalars.len() as u64);
            control.proceed()
        })?;
        Ok(points)
    }
}

/// Of `count` values that are not 0, by one inversion.
fn inverses<F: Field>(count: usize, value: impl Fn(usize) -> F) -> Wiped<F> {
    let (mut all, mut product) = (Wiped::new(count, F::ZERO), F::ONE);
    for (at, before) in all.iter_mut().enumerate() {
        (*before, product) = (product, product * value(at));
    }
    let mut rest = F::ONE / product;
    for (at, inverse) in all.iter_mut().enumerate().rev() {
        (*inverse, rest) = (*inverse * rest, rest * value(at));
    }
    all
}

/// `factor` times the Lagrange polynomials at tau, over the roots of unity of this order, for the
/// roots `first`, `first + step` and so on.
fn lagrange(tau: Fr, order: usize, [first, step]: [usize; 2], factor: Fr) -> Wiped<Fr> {
    let root = root_of_unity::<Fr>(order);
    let ratio = root.pow([step as u64]);
    let roots = std::iter::successors(Some(root.pow([first as u64])), |power| Some(*power * ratio));
    let roots: Vec<_> = roots.take(order / step).collect();

    let scale = factor * (tau.pow([order as u64]) - Fr::ONE) / Fr::from(order as u64);
    let mut values = inverses(roots.len(), |at| tau - roots[at]);
    values.iter_mut().zip(&roots).for_each(|(value, root)| *value *= scale * root);
    values
}

/// A secret that is 0, or a root of unity, turns up once in 2^230 setups.
pub(super) fn generate(
    constraints: &Builder,
    public_wires: usize,
    control: &Control,
) -> Result<(VerifyingKey<Bls12_381>, Points)> {
    let (wires, rows) = (constraints.wires, constraints.rows.next_power_of_two());
    let (tau, alpha, beta, gamma, delta) =
        (Fr::random()?, Fr::random()?, Fr::random()?, Fr::random()?, Fr::random()?);
    let (over_gamma, over_delta) = (Fr::ONE / *gamma, Fr::ONE / *delta);

    let at_tau = lagrange(*tau, rows, [0, 1], Fr::ONE);
    let mut polynomials = [(); 3].map(|()| Wiped::new(wires, Fr::ZERO));
    for &Entry { row, matrix, wire, coefficient } in &constraints.entries {
        polynomials[usize::from(matrix)][wire as usize] += coefficient * at_tau[row as usize];
    }
    let [a, b, mut combined] = polynomials;
    for (wire, c) in combined.iter_mut().enumerate() {
        *c = (*beta * a[wire] + *alpha * b[wire] + *c)
            * if wire < public_wires { over_gamma } else { over_delta };
    }
    let h = lagrange(*tau, 2 * rows, [1, 2], over_delta);

    control.begin((4 * wires + rows) as u64);
    let (g1, g2) = (Multiples::<g1::Config>::new(), Multiples::<g2::Config>::new());
    let mut first = vec![g1.one(&beta).into(), g1.one(&delta).into()];
    for scalars in [&a[..], &b, &combined[public_wires..], &h] {
        first.extend(g1.all(scalars, control)?);
    }
    let key = VerifyingKey {
        alpha: g1.one(&alpha).into(),
        beta: g2.one(&beta).into(),
        gamma: g2.one(&gamma).into(),
        delta: g2.one(&delta).into(),
        ic: g1.all(&combined[..public_wires], control)?,
    };
    Ok((key, Points { first, second: g2.all(&b, control)? }))
}
