//! How scalars are cut into digits, and what that costs.

use ark_ff::PrimeField;

use crate::Group;

/// Wider digits would need more buckets than any cache holds.
const MAX_BITS: usize = 17;

/// Digit `copy * rounds + round` of a scalar multiplies that copy of its point, and goes to that
/// round's buckets. Each copy is the one before it, times `2^(bits * rounds)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) bits: usize,
    pub(crate) rounds: usize,
    pub(crate) copies: usize,
}

impl Layout {
    /// The cheapest for this many full-size scalars.
    pub(crate) fn best<G: Group>(scalars: usize, most_copies: usize) -> Self {
        let layout = |bits: usize| {
            // A signed digit can carry one bit past the top.
            let digits = (G::ScalarField::MODULUS_BIT_SIZE as usize + 1).div_ceil(bits);
            let rounds = digits.div_ceil(most_copies);
            Self { bits, rounds, copies: digits.div_ceil(rounds) }
        };
        (2..=MAX_BITS).map(layout).min_by_key(|layout| layout.cost(scalars)).expect("a width")
    }

    /// One for each magnitude but zero.
    pub(crate) fn buckets(&self) -> usize {
        1 << (self.bits - 1)
    }

    /// In affine additions. Weighing a bucket takes two. The last steps of weighing are
    /// projective, and cost about four times as much.
    pub(crate) fn cost(&self, scalars: usize) -> usize {
        let weighing = 2 * self.buckets() + 16 * self.buckets().isqrt();
        self.rounds * (self.copies * scalars + weighing)
    }

    /// A digit from `-buckets` to `buckets`. Booth's recoding needs no carry from the digit below,
    /// only its top bit.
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
