//! How scalars are split into digits, and the cost of each way to split them.

use ark_ff::PrimeField;

use crate::Group;

/// Wider digits would need more buckets than any cache holds.
const MAX_BITS: usize = 17;

/// Splits a scalar into digits of `bits` bits. Digit `copy * rounds + round` multiplies copy `copy`
/// of the point, and goes to the buckets of round `round`. Each copy is the previous copy times
/// `2^(bits * rounds)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) bits: usize,
    pub(crate) rounds: usize,
    pub(crate) copies: usize,
}

impl Layout {
    /// Returns the cheapest layout for this many full-size scalars.
    pub(crate) fn best<G: Group>(scalars: usize, max_copies: usize) -> Self {
        let layout = |bits: usize| {
            // A signed digit can carry one bit past the top.
            let digits = (G::ScalarField::MODULUS_BIT_SIZE as usize + 1).div_ceil(bits);
            let rounds = digits.div_ceil(max_copies);
            Self { bits, rounds, copies: digits.div_ceil(rounds) }
        };
        (2..=MAX_BITS).map(layout).min_by_key(|layout| layout.cost(scalars)).expect("a width")
    }

    /// The number of buckets per round: one for each nonzero magnitude of a digit.
    pub(crate) fn buckets(&self) -> usize {
        1 << (self.bits - 1)
    }

    /// Estimates the cost in affine additions. Weighting the buckets takes two additions per
    /// bucket. The last steps of weighting are projective additions, which cost about four times as
    /// much.
    pub(crate) fn cost(&self, scalars: usize) -> usize {
        let weighting = 2 * self.buckets() + 16 * self.buckets().isqrt();
        self.rounds * (self.copies * scalars + weighting)
    }

    /// Returns a signed digit, from `-buckets` to `buckets`. Booth recoding needs no carry from the
    /// digit below, only that digit's top bit.
    #[inline(always)]
    pub(crate) fn digit(&self, limbs: &[u64], index: usize) -> i64 {
        let limb = |at: usize| u128::from(limbs.get(at).copied().unwrap_or(0));
        let window = match (index * self.bits).checked_sub(1) {
            Some(start) => ((limb(start / 64) | limb(start / 64 + 1) << 64) >> (start % 64)) as i64,
            None => (limbs[0] << 1) as i64,
        };
        let unused = 63 - self.bits;
        (((window << unused) >> unused) + 1) >> 1
    }
}
