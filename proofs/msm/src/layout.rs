//! How scalars are split into digits, and the cost of each way to split them.

use std::ops::Range;

use crate::{Group, ScalarField};

/// Wider digits would need more buckets than any cache holds.
const MAX_DIGIT_BITS: usize = 19;
/// With fewer bits of scalars for each thread, waking a thread costs more than it saves.
const BITS_PER_THREAD: usize = 128 * 256;

/// Each part of a scalar is cut into `copies` *spans*, and each span multiplies its own copy of the
/// point. A span is cut into one digit for each *round*. A round has its own buckets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) copies: usize,
    pub(crate) span: usize,
    pub(crate) rounds: usize,
    /// Into how many groups the points are divided, so that there is work for more threads than there
    /// are rounds. Each group has its own buckets.
    pub(crate) slices: usize,
    /// How many threads are worth using.
    pub(crate) threads: usize,
}

impl Layout {
    /// The bits of a span, when each point has this many copies.
    pub(crate) fn span_for<G: Group>(copies: usize) -> usize {
        G::ScalarField::PART_BITS.div_ceil(copies)
    }

    /// Returns the cheapest layout for scalars with this many bits in all, with its cost.
    pub(crate) fn best<G: Group>(bits: usize, copies: usize, threads: usize) -> (usize, Self) {
        let (span, threads) =
            (Self::span_for::<G>(copies), threads.min(bits / BITS_PER_THREAD).max(1));
        let layouts = (span.div_ceil(MAX_DIGIT_BITS)..=span / 2).map(|rounds| Self {
            copies,
            span,
            rounds,
            slices: threads.div_ceil(rounds),
            threads,
        });
        layouts
            .map(|layout| (layout.cost(bits), layout))
            .min_by_key(|(cost, _)| *cost)
            .expect("a layout")
    }

    /// The bits of a span that belong to a round's digit.
    pub(crate) fn window(&self, round: usize) -> Range<usize> {
        round * self.span / self.rounds..(round + 1) * self.span / self.rounds
    }

    /// The number of buckets in a round: one for each nonzero magnitude of a digit.
    pub(crate) fn buckets(&self, round: usize) -> usize {
        1 << (self.window(round).len() - 1)
    }

    /// Estimates the cost in affine additions. Weighting the buckets takes about two additions per
    /// bucket. The last steps of weighting are projective additions, which cost about four times as
    /// much.
    fn cost(&self, bits: usize) -> usize {
        let weighting = |round| 2 * self.buckets(round) + 16 * self.buckets(round).isqrt();
        (bits / self.span) * self.rounds
            + self.slices * (0..self.rounds).map(weighting).sum::<usize>()
    }
}

/// Returns the signed digit that has `width` bits from bit `start` of a number in two's complement. Its
/// magnitude is at most `2^(width - 1)`. Booth recoding needs no carry from the digit below, only that
/// digit's top bit.
#[inline(always)]
pub(crate) fn digit(limbs: &[u64], start: usize, width: usize) -> i64 {
    let sign = (limbs[limbs.len() - 1] as i64 >> 63) as u64;
    let limb = |at: usize| u128::from(limbs.get(at).copied().unwrap_or(sign));
    let window = match start.checked_sub(1) {
        Some(start) => ((limb(start / 64) | limb(start / 64 + 1) << 64) >> (start % 64)) as i64,
        None => (limbs[0] << 1) as i64,
    };
    let unused = 63 - width;
    (((window << unused) >> unused) + 1) >> 1
}
