//! One MSM, divided among threads by its buckets. A *share* is the unit of work that one thread
//! takes at a time.

use std::ops::Range;
use std::sync::OnceLock;

use ark_ec::scalar_mul::double_and_add;
use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ff::{AdditiveGroup, BigInteger};
use proofmill_core::{Control, Result, Wiped, parallel};

use crate::buckets::Buckets;
use crate::field::prefetch;
use crate::layout::Layout;
use crate::{Arithmetic, Group, Lanes, Scalar, Vector};

/// Rounds with fewer buckets than this are combined into one share, so that the batches of
/// additions fill up.
const BUCKETS_PER_SHARE: usize = 4096;
/// Digits are computed this far ahead of their additions, so that memory can be prefetched.
const DIGITS_AT_ONCE: usize = 1024;
const PREFETCH_DISTANCE: usize = 24;
/// With fewer points, waking a thread costs more than it saves.
const POINTS_PER_THREAD: usize = 128;

/// An MSM that has been divided into shares.
pub struct Sum<'a, G: Group> {
    /// The points, with their copies if they come from a table.
    points: &'a [Affine<G>],
    indices: &'a [u32],
    scalars: &'a [Scalar<G>],
    layout: Layout,
    threads: usize,
    has_vectors: bool,
    /// Each share, and once it has run, its total for each of its rounds.
    shares: Vec<(Share, OnceLock<Vec<Projective<G>>>)>,
}

/// A range of buckets in each of a range of rounds. Bucket `i` is for digits of magnitude `i + 1`.
struct Share {
    rounds: Range<usize>,
    buckets: Range<usize>,
}

/// A [`Sum`] with its group erased, so that sums over different groups can run together.
pub trait Shared: Sync {
    /// Returns the number of shares, and the number of threads that are worth using.
    fn shares(&self) -> (usize, usize);

    /// Computes one share.
    fn run_share(&self, share: usize, control: &Control) -> Result<()>;
}

/// Runs every share of these MSMs. They start in order, so pass the largest first. A thread that
/// finishes with one MSM moves on to the next without waiting for the other threads. Progress is
/// counted in shares.
pub fn run_msms(sums: &[&dyn Shared], control: &Control) -> Result<()> {
    let threads = sums.iter().map(|sum| sum.shares().1).max().unwrap_or(1);
    let shares: Vec<_> =
        sums.iter().flat_map(|&sum| (0..sum.shares().0).map(move |share| (sum, share))).collect();
    control.begin(shares.len() as u64);
    parallel::try_for_each(threads, shares.into_iter(), |(sum, share)| {
        sum.run_share(share, control).inspect(|()| control.advance(1))
    })
}

#[derive(Clone, Copy, Default)]
struct Digit {
    point: usize,
    bucket: u32,
    is_negative: bool,
}

fn pieces(length: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..length).step_by(size).map(move |start| start..length.min(start + size))
}

impl<G: Group> Shared for Sum<'_, G> {
    fn shares(&self) -> (usize, usize) {
        (self.shares.len(), self.threads)
    }

    fn run_share(&self, share: usize, control: &Control) -> Result<()> {
        let (share, totals) = &self.shares[share];
        let weighted = match self.has_vectors {
            true => weighted_totals(&mut self.fill::<Vector<G>>(share, control)?, share),
            false => weighted_totals(&mut self.fill::<G::BaseField>(share, control)?, share),
        };
        totals.get_or_init(|| weighted);
        Ok(())
    }
}

impl<'a, G: Group> Sum<'a, G> {
    pub(crate) fn new(
        points: &'a [Affine<G>],
        indices: &'a [u32],
        scalars: &'a [Scalar<G>],
        layout: Layout,
        threads: usize,
    ) -> Self {
        let threads = threads.min(indices.len() / POINTS_PER_THREAD).max(1);
        let (rounds, buckets) = (layout.rounds, layout.buckets());
        let rounds_per_share = (BUCKETS_PER_SHARE / buckets).clamp(1, rounds.div_ceil(threads));
        // Each part of a round reads all the round's digits again, so use only one part per thread.
        let parts = if rounds_per_share > 1 { 1 } else { threads.div_ceil(rounds) };
        let shares = pieces(rounds, rounds_per_share).flat_map(|rounds| {
            pieces(buckets, buckets.div_ceil(parts))
                .map(move |buckets| (Share { rounds: rounds.clone(), buckets }, OnceLock::new()))
        });
        let has_vectors = Vector::<G>::is_available();
        Self { points, indices, scalars, layout, threads, has_vectors, shares: shares.collect() }
    }

    /// Turns off the vector instructions, so that any machine can test the scalar path.
    #[must_use]
    pub fn without_vectors(self) -> Self {
        Self { has_vectors: false, ..self }
    }

    /// Returns the result. Call this only after [`run_msms`] has succeeded.
    pub fn total(&self) -> Projective<G> {
        let Layout { bits, rounds, .. } = self.layout;
        let mut totals = Wiped::new(rounds, Projective::ZERO);
        for (share, share_totals) in &self.shares {
            let share_totals = share_totals.get().expect("every share has been run");
            share
                .rounds
                .clone()
                .zip(share_totals)
                .for_each(|(round, total)| totals[round] += total);
        }
        let shifted = |sum: Projective<G>| (0..bits).fold(sum, |sum, _| sum.double());
        totals.iter().rev().fold(Projective::ZERO, |sum, total| shifted(sum) + total)
    }

    /// Adds each point to the buckets that its digits select, skipping buckets outside this share.
    fn fill<V: Lanes<G::BaseField>>(
        &self,
        share: &Share,
        control: &Control,
    ) -> Result<Buckets<G, V>> {
        let Layout { bits, rounds, copies } = self.layout;
        let (width, digits_per_point) = (share.buckets.len(), copies * share.rounds.len());
        let mut buckets =
            Buckets::new(share.rounds.len() * width, self.indices.len() * digits_per_point);
        let mut digits = Wiped::new(DIGITS_AT_ONCE + digits_per_point, Digit::default());
        let mut count = 0;
        for (point, &scalar_index) in self.indices.iter().enumerate() {
            let scalar = &self.scalars[scalar_index as usize];
            let length = scalar.num_bits() as usize;
            'digits: for copy in 0..copies {
                for (offset, round) in share.rounds.clone().enumerate() {
                    let index = copy * rounds + round;
                    if index * bits > length {
                        break 'digits;
                    }
                    let digit = self.layout.digit(scalar.as_ref(), index);
                    let bucket =
                        (digit.unsigned_abs() as usize).wrapping_sub(share.buckets.start + 1);
                    digits[count] = Digit {
                        point: point * copies + copy,
                        bucket: bucket.wrapping_add(offset * width) as u32,
                        is_negative: digit < 0,
                    };
                    count += usize::from(bucket < width);
                }
            }
            if count >= DIGITS_AT_ONCE || point + 1 == self.indices.len() {
                control.proceed()?;
                self.add(&digits[..std::mem::take(&mut count)], &mut buckets);
            }
        }
        Ok(buckets)
    }

    fn add<V: Lanes<G::BaseField>>(&self, digits: &[Digit], buckets: &mut Buckets<G, V>) {
        for (index, digit) in digits.iter().enumerate() {
            if let Some(ahead) = digits.get(index + PREFETCH_DISTANCE) {
                prefetch(&self.points[ahead.point]);
                buckets.prefetch(ahead.bucket as usize);
            }
            let point = &self.points[digit.point];
            let negated = G::BaseField::ZERO.minus(&point.y);
            let y = std::hint::select_unpredictable(digit.is_negative, &negated, &point.y);
            buckets.add(digit.bucket as usize, &point.x, y);
        }
    }
}

/// For each round, returns the sum of each bucket times its magnitude. With the buckets laid out in
/// a square, this needs only the sums of the rows and of the columns, which can again use affine
/// additions.
fn weighted_totals<G: Group, V: Lanes<G::BaseField>>(
    buckets: &mut Buckets<G, V>,
    share: &Share,
) -> Vec<Projective<G>> {
    let (rounds, width) = (share.rounds.len(), share.buckets.len());
    let side = width.isqrt() + 1;
    let mut lines = Buckets::<G, V>::new(rounds * 2 * side, 2 * rounds * width);
    for (bucket, point) in buckets.sums() {
        let (start, bucket) = (bucket / width * 2 * side, bucket % width);
        lines.add(start + bucket / side, &point.x, &point.y);
        lines.add(start + side + bucket % side, &point.x, &point.y);
    }
    let mut sums = Wiped::new(rounds * 2 * side, Affine::identity());
    lines.sums().for_each(|(line, point)| sums[line] = *point);

    let total = |lines: &[Affine<G>]| {
        let [(rows, all), (columns, _)] = [&lines[..side], &lines[side..]].map(times_index);
        let first = share.buckets.start as u64 + 1;
        double_and_add(&rows, [side as u64]) + columns + double_and_add(&all, [first])
    };
    sums.chunks(2 * side).map(total).collect()
}

/// Returns the sum of each point times its index, and the plain sum of the points.
fn times_index<G: Group>(points: &[Affine<G>]) -> (Projective<G>, Projective<G>) {
    let step = |(weighted, plain), point| (weighted + plain, plain + point);
    points.iter().rev().fold((Projective::ZERO, Projective::ZERO), step)
}
