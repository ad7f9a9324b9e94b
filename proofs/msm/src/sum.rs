//! One MSM, divided among threads. A *share* is the unit of work that one thread takes at a time.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ff::AdditiveGroup;
use proofmill_core::{Control, Result, Wiped, parallel};

use crate::buckets::{Buckets, PREFETCH_DISTANCE};
use crate::field::prefetch;
use crate::layout::{Layout, digit};
use crate::points::coordinates;
use crate::scalars::{Class, count_in_both, in_both};
use crate::table::Table;
use crate::weighting::weighted_totals;
use crate::{Arithmetic, Bases, Group, Lanes, PIECE_LENGTH, Piece, ScalarField, Scalars, Vector};

/// Rounds with fewer buckets than this are combined into one share, so that the batches of
/// additions fill up.
const BUCKETS_PER_SHARE: usize = 4096;
/// Points whose scalar is 1 go to this many buckets in turn, so that few find their bucket empty.
const BUCKETS_FOR_ONES: usize = 64;
const ONES_PER_SHARE: usize = 1 << 15;

/// An MSM that has been divided into shares.
pub struct Sum<'a, G: Group> {
    bases: &'a Bases<G>,
    table: Option<&'a Table>,
    /// Every piece of the scalars, with the index of its list and its own index in that list.
    pieces: Vec<(usize, usize, &'a Piece<G::ScalarField>)>,
    layout: Layout,
    threads: usize,
    has_vectors: bool,
    shares: Vec<Share<G>>,
}

/// Some rounds for some pieces. A share with no rounds adds the points whose scalar is 1.
struct Share<G: Group> {
    rounds: Range<usize>,
    pieces: Range<usize>,
    /// Once the share has run, its total for each of its rounds.
    totals: OnceLock<Wiped<Projective<G>>>,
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
/// counted in whole MSMs, because the number of shares depends on the scalars.
pub fn run_msms(sums: &[&dyn Shared], control: &Control) -> Result<()> {
    let threads = sums.iter().map(|sum| sum.shares().1).max().unwrap_or(1);
    let count_of = |sum: &dyn Shared| sum.shares().0;
    let shares: Vec<_> =
        sums.iter().flat_map(|&sum| (0..count_of(sum)).map(move |share| (sum, share))).collect();
    control.begin(sums.len() as u64);
    let done = AtomicUsize::new(0);
    parallel::try_for_each(threads, shares.iter(), |&(sum, share)| {
        sum.run_share(share, control)?;
        let (done, mut end) = (done.fetch_add(1, Relaxed) + 1, 0);
        let ends = sums.iter().map(|&sum| {
            end += count_of(sum);
            end.max(1)
        });
        control.advance(ends.filter(|&end| end == done).count() as u64);
        Ok(())
    })
}

/// A point that is due to be added to a bucket, or subtracted from it.
#[derive(Clone, Copy, Default)]
struct Digit<'a> {
    point: &'a [u8],
    bucket: u32,
    is_negative: bool,
}

impl<G: Group> Shared for Sum<'_, G> {
    fn shares(&self) -> (usize, usize) {
        (self.shares.len(), self.threads)
    }

    fn run_share(&self, share: usize, control: &Control) -> Result<()> {
        let share = &self.shares[share];
        let totals = match (self.has_vectors, share.rounds.is_empty()) {
            (true, true) => self.add_ones::<Vector<G>>(share, control),
            (true, false) => self.run_rounds::<Vector<G>>(share, control),
            (false, true) => self.add_ones::<G::BaseField>(share, control),
            (false, false) => self.run_rounds::<G::BaseField>(share, control),
        }?;
        share.totals.get_or_init(|| totals);
        Ok(())
    }
}

/// Cuts a list of weights into up to `count` ranges of about the same weight. No range has the weight 0.
fn even_ranges(weights: &[usize], count: usize) -> Vec<Range<usize>> {
    let (total, mut so_far) = (weights.iter().sum::<usize>() as u64, 0);
    let (mut ranges, mut start) = (Vec::new(), 0);
    for (at, &weight) in weights.iter().enumerate() {
        so_far += weight as u64;
        if weight > 0 && so_far * count as u64 >= total * (ranges.len() as u64 + 1) {
            ranges.push(std::mem::replace(&mut start, at + 1)..at + 1);
        }
    }
    ranges
}

impl<'a, G: Group> Sum<'a, G> {
    pub(crate) fn new(
        bases: &'a Bases<G>,
        table: Option<&'a Table>,
        scalars: &[&'a Scalars<G::ScalarField>],
        layout: Layout,
        threads: usize,
    ) -> Self {
        let pieces = scalars.iter().enumerate().flat_map(|(list, &scalars)| {
            scalars.0.iter().enumerate().map(move |(index, piece)| (list, index, piece))
        });
        let has_vectors = Vector::<G>::is_available();
        let mut sum = Self {
            bases,
            table,
            pieces: pieces.collect(),
            layout,
            threads,
            has_vectors,
            shares: Vec::new(),
        };

        let [ones, others] = [Class::One, Class::Other]
            .map(|class| sum.counts(class, 0..sum.pieces.len()).collect::<Vec<_>>());
        let Layout { rounds, slices, .. } = layout;
        let together =
            (BUCKETS_PER_SHARE / layout.buckets(0)).clamp(1, rounds.div_ceil(layout.threads));
        let slices = even_ranges(&others, slices);
        let with_digits = (0..rounds).step_by(together).flat_map(|first| {
            slices.iter().map(move |pieces| (first..rounds.min(first + together), pieces.clone()))
        });
        let of_ones = even_ranges(&ones, ones.iter().sum::<usize>().div_ceil(ONES_PER_SHARE));
        sum.threads = threads.min(layout.threads.max(of_ones.len()));
        let shares = with_digits.chain(of_ones.into_iter().map(|pieces| (0..0, pieces)));
        sum.shares = shares
            .map(|(rounds, pieces)| Share { rounds, pieces, totals: OnceLock::new() })
            .collect();
        sum
    }

    /// Turns off the vector instructions, so that any machine can test the scalar path.
    #[must_use]
    pub fn without_vectors(self) -> Self {
        Self { has_vectors: false, ..self }
    }

    /// Returns the result. Call this only after [`run_msms`] has succeeded.
    pub fn total(&self) -> Projective<G> {
        let mut totals = Wiped::new(self.layout.rounds, Projective::ZERO);
        for share in &self.shares {
            let own = share.totals.get().expect("every share has been run");
            totals[share.rounds.start..]
                .iter_mut()
                .zip(own.iter())
                .for_each(|(total, own)| *total += own);
        }
        totals.iter().enumerate().rev().fold(Projective::ZERO, |sum, (round, total)| {
            self.layout.window(round).fold(sum, |sum, _| sum.double()) + total
        })
    }

    /// For each of these pieces, how many points that are not at infinity have a scalar of this class.
    fn counts(&self, class: Class, pieces: Range<usize>) -> impl Iterator<Item = usize> {
        self.pieces[pieces].iter().map(move |&(list, index, piece)| {
            count_in_both(piece.positions(class), &self.bases.lists[list].finite[index])
        })
    }

    fn add_ones<V: Lanes<G::BaseField>>(
        &self,
        share: &Share<G>,
        control: &Control,
    ) -> Result<Wiped<Projective<G>>> {
        let count = self.counts(Class::One, share.pieces.clone()).sum();
        let mut buckets = Buckets::<G, V>::new(BUCKETS_FOR_ONES, count);
        let mut digits = Wiped::new(PIECE_LENGTH, Digit::default());
        for &(list, index, piece) in &self.pieces[share.pieces.clone()] {
            control.proceed()?;
            let (points, mut count) = (&self.bases.lists[list], 0);
            for at in in_both(piece.positions(Class::One), &points.finite[index]) {
                let (point, bucket) =
                    (points.point(index * PIECE_LENGTH + at), count % BUCKETS_FOR_ONES);
                digits[count] = Digit { point, bucket: bucket as u32, is_negative: false };
                count += 1;
            }
            add(&digits[..count], &mut buckets);
        }
        buckets.finish();
        let sums =
            buckets.sums(0..BUCKETS_FOR_ONES).map(|(_, [x, y])| Affine::<G>::new_unchecked(*x, *y));
        Ok(Wiped::from_vec(vec![sums.sum()], Projective::ZERO))
    }

    fn run_rounds<V: Lanes<G::BaseField>>(
        &self,
        share: &Share<G>,
        control: &Control,
    ) -> Result<Wiped<Projective<G>>> {
        let (Layout { copies, span, .. }, mut end) = (self.layout, 0);
        let ranges = share.rounds.clone().map(|round| {
            end += self.layout.buckets(round);
            end - self.layout.buckets(round)..end
        });
        let ranges: Vec<_> = ranges.collect();
        let count: usize = self.counts(Class::Other, share.pieces.clone()).sum();
        let mut buckets =
            Buckets::<G, V>::new(end, count * G::ScalarField::PARTS * copies * ranges.len());
        let mut digits = Wiped::new(2 * PIECE_LENGTH, Digit::default());

        // The second parts go first. Multiplying their buckets by lambda then lets the first parts join them.
        for part in (0..G::ScalarField::PARTS).rev() {
            let mut due = 0;
            for &(list, index, piece) in &self.pieces[share.pieces.clone()] {
                control.proceed()?;
                let points = &self.bases.lists[list];
                for copy in 0..copies {
                    let find_copy = self
                        .table
                        .filter(|_| copy > 0)
                        .map(|table| table.finder((list, points), index, copy));
                    for (round, range) in share.rounds.clone().zip(&ranges) {
                        let window = self.layout.window(round);
                        let (start, width) = (copy * span + window.start, window.len());
                        in_both(piece.positions(Class::Other), &points.finite[index]).for_each(
                            |at| {
                                let digit = digit(piece.part(at, part), start, width);
                                digits[due] = Digit {
                                    point: find_copy.as_ref().map_or_else(
                                        || points.point(index * PIECE_LENGTH + at),
                                        |find| find(at),
                                    ),
                                    bucket: (range.start as u32 + digit.unsigned_abs() as u32)
                                        .wrapping_sub(1),
                                    is_negative: digit < 0,
                                };
                                due += usize::from(digit != 0);
                            },
                        );
                        if due >= PIECE_LENGTH {
                            add(&digits[..std::mem::take(&mut due)], &mut buckets);
                        }
                    }
                }
            }
            add(&digits[..due], &mut buckets);
            if part > 0 {
                buckets.multiply_each_x(&self.bases.beta);
            }
        }
        Ok(weighted_totals(&mut buckets, &ranges))
    }
}

#[inline(never)]
fn add<G: Group, V: Lanes<G::BaseField>>(digits: &[Digit], buckets: &mut Buckets<G, V>) {
    let fetch = |digit: &Digit, buckets: &Buckets<G, V>| {
        prefetch(&digit.point[..crate::point_bytes::<G>()]);
        buckets.prefetch(digit.bucket as usize);
    };
    digits.iter().take(PREFETCH_DISTANCE).for_each(|digit| fetch(digit, buckets));
    for (index, digit) in digits.iter().enumerate() {
        if let Some(ahead) = digits.get(index + PREFETCH_DISTANCE) {
            fetch(ahead, buckets);
        }
        let [x, y] = coordinates::<G>(digit.point);
        let negated = G::BaseField::ZERO.minus(&y);
        let y = std::hint::select_unpredictable(digit.is_negative, &negated, &y);
        buckets.add(digit.bucket as usize, &x, y);
    }
}
