//! Many short MSMs at once: a sparse matrix times a list of points, as a setup needs.
//!
//! Each sum is built by double-and-add, from the highest bit down. Its terms share their doublings, and
//! all sums share their inversions. Most of a circuit's coefficients are 1, −1 or a power of two, and have one digit.

use std::ops::Range;

use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::Affine;
use ark_ff::PrimeField;

use crate::buckets::Buckets;
use crate::endomorphism::beta;
use crate::naf::{self, Digit, MULTIPLES, WIDTH};
use crate::{Arithmetic, Group, ScalarField};

/// A longer sum is cut up, because the additions to one sum cannot all share an inversion.
const MAX_TERMS_PER_SUM: usize = 32;
/// A scalar with more digits of ±1 than this is worth a table of its point's odd multiples.
const MAX_NARROW_DIGITS: usize = 20;
const NARROW_WIDTH: u32 = 2;

/// Numbered sums of points, which start at infinity.
pub struct Totals<G: Group>(Buckets<G, G::BaseField>);

impl<G: Group> Totals<G> {
    /// Creates this many sums.
    pub fn new(count: usize) -> Self {
        Self(Buckets::new(count, usize::MAX))
    }

    /// Adds a point of the curve to one sum.
    #[inline]
    pub fn add(&mut self, index: usize, point: &Affine<G>) {
        if !point.is_zero() {
            self.0.add(index, &point.x, &point.y);
        }
    }

    /// Returns some of the sums.
    pub fn get(&mut self, range: Range<usize>) -> Vec<Affine<G>> {
        self.0.finish();
        let mut points = vec![Affine::zero(); range.len()];
        self.0.sums(range).for_each(|(at, [x, y])| points[at] = Affine::new_unchecked(*x, *y));
        points
    }

    fn add_each(&mut self, points: &[Affine<G>]) {
        points.iter().enumerate().for_each(|(index, point)| self.add(index, point));
    }
}

/// Says that a multiple of a point belongs in a sum.
#[derive(Clone, Copy)]
pub struct Term<F: PrimeField> {
    /// The number of the sum.
    pub sum: u32,
    /// The index of the point.
    pub point: u32,
    /// A plain number below the modulus.
    pub scalar: F::BigInt,
}

/// Adds up the terms. Returns parts of the sums, each with the number of its sum. A sum with no terms has no part.
pub fn sparse_sums<G: Group>(
    points: &[Affine<G>],
    terms: &mut [Term<G::ScalarField>],
) -> Vec<(u32, Affine<G>)> {
    terms.sort_unstable_by_key(|term| term.sum);
    let parts = terms.chunk_by(|a, b| a.sum == b.sum).flat_map(|sum| sum.chunks(MAX_TERMS_PER_SUM));

    // A digit has its part, and either its point's index or, for a higher multiple, its place in the tables.
    let mut by_position: Vec<Vec<(u32, u32, Digit)>> = vec![Vec::new(); 128];
    let (mut sums, mut with_tables, mut table_of) =
        (Vec::new(), Vec::new(), vec![None; points.len()]);
    for (terms, part) in parts.zip(0..) {
        sums.push(terms[0].sum);
        for &Term { point, scalar, .. } in terms {
            let split = G::ScalarField::split(&scalar);
            let digits = |width| naf::digits::<G::ScalarField>(&split, width);
            let is_wide = digits(NARROW_WIDTH).nth(MAX_NARROW_DIGITS).is_some();
            for digit in digits(if is_wide { WIDTH } else { NARROW_WIDTH }) {
                let index = match digit.multiple {
                    0 => point,
                    _ => *table_of[point as usize].get_or_insert_with(|| {
                        with_tables.push(points[point as usize]);
                        with_tables.len() as u32 - 1
                    }),
                };
                by_position[usize::from(digit.position)].push((part, index, digit));
            }
        }
    }

    let (tables, beta) = (higher_odd_multiples(&with_tables), beta::<G>());
    let mut totals = Totals::new(sums.len());
    for digits in by_position.iter().rev().skip_while(|digits| digits.is_empty()) {
        totals.0.double_each();
        for &(part, index, Digit { multiple, is_negative, is_second, .. }) in digits {
            let list = if multiple == 0 { points } else { &tables[usize::from(multiple) - 1] };
            let mut point = list[index as usize];
            if is_second {
                point.x = point.x.times(&beta);
            }
            totals.add(part as usize, &if is_negative { -point } else { point });
        }
    }
    let totals = totals.get(0..sums.len());
    sums.into_iter().zip(totals).collect()
}

/// Returns three times each point, then five times each, and so on.
fn higher_odd_multiples<G: Group>(points: &[Affine<G>]) -> Vec<Vec<Affine<G>>> {
    let (mut totals, all) = (Totals::new(points.len()), 0..points.len());
    totals.add_each(points);
    totals.add_each(points);
    let twice = totals.get(all.clone());
    let next = |multiple| {
        totals.add_each(if multiple == 1 { points } else { &twice });
        totals.get(all.clone())
    };
    (1..MULTIPLES).map(next).collect()
}

#[cfg(test)]
mod tests {
    use ark_ec::short_weierstrass::Projective;
    use ark_ff::{AdditiveGroup, Field, UniformRand};

    use super::*;

    fn check<G: Group>() {
        let (rng, two) = (&mut ark_std::test_rng(), G::ScalarField::from(2u8));
        let mut points: Vec<_> = (0..4).map(|_| Affine::<G>::rand(rng)).collect();
        points.extend([Affine::zero(), points[0], -points[0]]);
        let powers = [0, 1, 33, 126, 127, 128, 252].map(|power| two.pow([power]));
        let mut scalars: Vec<_> =
            powers.iter().flat_map(|&it| [it, -it, it - G::ScalarField::ONE]).collect();
        scalars.extend((0..6).map(|_| G::ScalarField::rand(rng)));

        // Sum 0 is long. Each other sum has one scalar, with a point alone, twice, or beside its opposite.
        let (mut terms, mut expected) = (Vec::new(), vec![Projective::<G>::ZERO]);
        for scalar in scalars {
            for indices in [&[1][..], &[2, 3], &[4], &[0, 5], &[0, 6]] {
                expected.push(Projective::ZERO);
                for &point in indices {
                    let product = points[point as usize] * scalar;
                    for sum in [0, expected.len() - 1] {
                        expected[sum] += product;
                        terms.push(Term { sum: sum as u32, point, scalar: scalar.into_bigint() });
                    }
                }
            }
        }
        let mut totals = Totals::new(expected.len());
        sparse_sums(&points, &mut terms)
            .iter()
            .for_each(|(sum, part)| totals.add(*sum as usize, part));
        assert!(totals.get(0..expected.len()) == expected);
        assert!(sparse_sums(&points, &mut []).is_empty());
    }

    #[test]
    fn sparse_sums_agree_with_arkworks() {
        check::<ark_bn254::g1::Config>();
        check::<ark_bn254::g2::Config>();
        check::<ark_bls12_381::g1::Config>();
    }
}
