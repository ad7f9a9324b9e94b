//! Turns a round's buckets into one point: the sum of each bucket times the magnitude of its digit.

use std::ops::Range;

use ark_ec::scalar_mul::double_and_add;
use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ff::AdditiveGroup;
use proofmill_core::Wiped;

use crate::buckets::Buckets;
use crate::{Group, Lanes};

/// Returns the total of each round. `rounds` gives each round's buckets, whose number is a power of two. The
/// first bucket of a round is for the magnitude 1.
///
/// With a round's buckets laid out in a rectangle, this needs only the sums of the rows and of the
/// columns, which can again use affine additions.
pub(crate) fn weighted_totals<G: Group, V: Lanes<G::BaseField>>(
    buckets: &mut Buckets<G, V>,
    rounds: &[Range<usize>],
) -> Wiped<Projective<G>> {
    let widest = rounds.iter().map(Range::len).max().unwrap_or(1);
    let shift = widest.ilog2().div_ceil(2);
    let side = 1 << shift;
    let mut lines = Buckets::<G, V>::new(rounds.len() * 2 * side, 2 * rounds.len() * widest);
    buckets.finish();
    for (round, range) in rounds.iter().enumerate() {
        let (rows, columns) = (2 * round * side, (2 * round + 1) * side);
        for (bucket, [x, y]) in buckets.sums(range.clone()) {
            lines.add(rows + (bucket >> shift), x, y);
            lines.add(columns + (bucket & (side - 1)), x, y);
        }
    }
    lines.finish();
    let mut sums = Wiped::new(rounds.len() * 2 * side, Affine::identity());
    for (line, [x, y]) in lines.sums(0..sums.len()) {
        sums[line] = Affine::new_unchecked(*x, *y);
    }

    let total = |lines: &[Affine<G>]| {
        let [(rows, all), (columns, _)] = [&lines[..side], &lines[side..]].map(times_index);
        double_and_add(&rows, [side as u64]) + columns + all
    };
    Wiped::from_vec(sums.chunks(2 * side).map(total).collect(), Projective::ZERO)
}

/// Returns the sum of each point times its index, and the plain sum of the points.
fn times_index<G: Group>(points: &[Affine<G>]) -> (Projective<G>, Projective<G>) {
    let step = |(weighted, plain), point| (weighted + plain, plain + point);
    points.iter().rev().fold((Projective::ZERO, Projective::ZERO), step)
}
