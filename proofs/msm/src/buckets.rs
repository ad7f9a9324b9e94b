//! Sums points into numbered buckets. Many affine additions share one field inversion.
//!
//! A bucket holds at most one point. When a second point arrives, both leave the bucket as a
//! pending addition, and their sum later arrives like any other point. So no addition waits for
//! another, even if all points go to the same bucket.

use std::ops::Range;

use ark_ff::{AdditiveGroup, Field, Zero};
use proofmill_core::Wiped;

use crate::field::prefetch;
use crate::{Element, Group, Lanes};

/// Batch sizes that keep the pending additions in the L2 cache, which is larger on processors that
/// have the vector instructions.
const BATCH_BYTES: usize = 192 << 10;
const VECTOR_BATCH_BYTES: usize = 512 << 10;
const MAX_LANES: usize = 8;
/// How many points ahead a bucket is asked for, so that it is in the cache when its point arrives.
pub(crate) const PREFETCH_DISTANCE: usize = 24;

/// One addition per lane. The line through an addition's two points has the slope `rise / run`.
#[derive(Clone, Copy)]
struct Additions<V> {
    x: V,
    y: V,
    other_x: V,
    rise: V,
    run: V,
    /// For each lane, the product of the `run` values of all earlier additions in the batch.
    before: V,
}

pub(crate) struct Buckets<G: Group, V: Copy> {
    points: Wiped<[G::BaseField; 2]>,
    is_full: Wiped<bool>,
    additions: Wiped<Additions<V>>,
    /// The two points of each addition that is waiting until there are enough to fill a vector.
    pairs: Wiped<[G::BaseField; 4]>,
    /// One bit per entry of `pairs`, set if the entry's two points are equal.
    doublings: u32,
    /// The bucket that receives the result of each addition.
    targets: Wiped<u32>,
    pending: usize,
    runs: V,
    one: V,
}

impl<G: Group, V: Lanes<G::BaseField>> Buckets<G, V> {
    /// Creates `count` empty buckets. `arrivals` is an upper bound on the points that will be
    /// added.
    pub(crate) fn new(count: usize, arrivals: usize) -> Self {
        let bytes = if V::COUNT == 1 { BATCH_BYTES } else { VECTOR_BATCH_BYTES };
        let batch = (bytes / size_of::<Additions<V>>()).min(arrivals / (2 * V::COUNT) + 1);
        let one = V::splat(&G::BaseField::ONE);
        let blank = Additions { x: one, y: one, other_x: one, rise: one, run: one, before: one };
        Self {
            points: Wiped::new(count, [G::BaseField::ZERO; 2]),
            is_full: Wiped::new(count, false),
            additions: Wiped::new(batch, blank),
            pairs: Wiped::new(V::COUNT, [G::BaseField::ZERO; 4]),
            doublings: 0,
            targets: Wiped::new(batch * V::COUNT, 0),
            pending: 0,
            runs: one,
            one,
        }
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, bucket: usize) {
        prefetch(&self.points[bucket]);
        prefetch(&self.is_full[bucket]);
    }

    /// Adds a point to a bucket. The point must be on the curve and must not be at infinity.
    #[inline(always)]
    pub(crate) fn add(&mut self, bucket: usize, x: &G::BaseField, y: &G::BaseField) {
        self.arrive(bucket, x, y);
        while self.pending == self.targets.len() {
            self.add_pending();
        }
    }

    /// Finishes the pending additions.
    pub(crate) fn finish(&mut self) {
        while self.pending > 0 {
            self.add_pending();
        }
    }

    /// Returns each of these buckets whose sum is not at infinity, with its index in the range. Call
    /// [`finish`](Self::finish) first.
    pub(crate) fn sums(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (usize, &[G::BaseField; 2])> {
        let is_full = &self.is_full[range.clone()];
        self.points[range].iter().enumerate().filter(|(bucket, _)| is_full[*bucket])
    }

    /// Adds each bucket's sum to itself.
    pub(crate) fn double_each(&mut self) {
        self.finish();
        for bucket in 0..self.points.len() {
            if self.is_full[bucket] {
                let [x, y] = self.points[bucket];
                self.add(bucket, &x, &y);
            }
        }
    }

    /// Finishes the pending additions, and multiplies the `x` of every bucket by `factor`.
    pub(crate) fn multiply_each_x(&mut self, factor: &G::BaseField) {
        self.finish();
        let (mut x, all) = (self.one, V::splat(factor));
        let mut groups = self.points.chunks_exact_mut(V::COUNT);
        V::run(
            #[inline(always)]
            || {
                for points in &mut groups {
                    x.load(|lane| &points[lane][0]);
                    x.times(&all).store(points, |[x, _]| x);
                }
            },
        );
        groups.into_remainder().iter_mut().for_each(|[x, _]| *x *= factor);
    }

    #[inline(always)]
    fn arrive(&mut self, bucket: usize, x: &G::BaseField, y: &G::BaseField) {
        let (held, is_full) = (&mut self.points[bucket], &mut self.is_full[bucket]);
        *is_full = !*is_full;
        if *is_full {
            *held = [*x, *y];
            return;
        }
        let (at, lane) = (self.pending / V::COUNT, self.pending % V::COUNT);
        if x.equals(&held[0]) {
            if *y != held[1] || y.is_zero() {
                return;
            }
            self.doublings |= 1 << lane;
        }
        self.pairs[lane] = [held[0], held[1], *x, *y];
        self.targets[self.pending] = bucket as u32;
        self.pending += 1;
        if lane + 1 == V::COUNT {
            V::run(
                #[inline(always)]
                || self.prepare(at),
            );
        }
    }

    #[inline(always)]
    fn prepare(&mut self, at: usize) {
        let (each, pairs) = (&mut self.additions[at], &self.pairs[..V::COUNT]);
        each.x.load(|lane| &pairs[lane][0]);
        each.y.load(|lane| &pairs[lane][1]);
        each.other_x.load(|lane| &pairs[lane][2]);
        each.rise.load(|lane| &pairs[lane][3]);
        (each.rise, each.run) = (each.rise.minus(&each.y), each.other_x.minus(&each.x));
        if self.doublings != 0 {
            Self::take_tangents(each, pairs, std::mem::take(&mut self.doublings));
        }
        each.before = self.runs;
        self.runs = each.run.times(&each.before);
    }

    #[cold]
    fn take_tangents(each: &mut Additions<V>, pairs: &[[G::BaseField; 4]], doublings: u32) {
        for lane in (0..V::COUNT).filter(|lane| doublings >> lane & 1 == 1) {
            let (rise, run) = tangent::<G, G::BaseField>(&pairs[lane][0], &pairs[lane][1]);
            each.rise.set(lane, &rise);
            each.run.set(lane, &run);
        }
    }

    #[inline(never)]
    fn add_pending(&mut self) {
        let count = std::mem::take(&mut self.pending);
        if !count.is_multiple_of(V::COUNT) {
            // Unused lanes need a nonzero `run`, because all lanes are inverted together.
            let (zero, one) = (G::BaseField::ZERO, G::BaseField::ONE);
            self.pairs[count % V::COUNT..].fill([zero, zero, one, one]);
            self.prepare(count / V::COUNT);
        }
        let runs = std::mem::replace(&mut self.runs, self.one);
        let inverse = runs.inverses().expect("no run is zero");
        V::run(
            #[inline(always)]
            || self.add_with(count, inverse),
        );
    }

    #[inline(always)]
    fn add_with(&mut self, count: usize, mut inverse: V) {
        // Each step is a separate pass, so that neighbouring multiplications are independent.
        let all = &mut self.additions[..count.div_ceil(V::COUNT)];
        for each in all.iter_mut().rev() {
            each.before = each.before.times(&inverse);
            inverse = inverse.times(&each.run);
        }
        for each in all.iter_mut() {
            each.rise = each.rise.times(&each.before);
        }
        for each in all.iter_mut() {
            each.other_x = each.rise.squared().minus(&each.x).minus(&each.other_x);
            each.before = each.x.minus(&each.other_x);
        }
        // Each arrival queues at most one new addition, so no entry is overwritten before it is
        // read.
        let mut sums = [[G::BaseField::ZERO; 2]; MAX_LANES];
        for at in 0..all.len() {
            let (each, first) = (&self.additions[at], at * V::COUNT);
            each.other_x.store(&mut sums[..V::COUNT], |[x, _]| x);
            each.rise.times(&each.before).minus(&each.y).store(&mut sums[..V::COUNT], |[_, y]| y);
            for &ahead in self.targets.iter().skip(first + PREFETCH_DISTANCE).take(V::COUNT) {
                self.prefetch(ahead as usize);
            }
            for (lane, [x, y]) in sums[..V::COUNT.min(count - first)].iter().enumerate() {
                self.arrive(self.targets[first + lane] as usize, x, y);
            }
        }
    }
}

/// Returns the slope of the tangent at a point, as `(rise, run)`.
#[inline(always)]
pub(crate) fn tangent<G: Group, V: Lanes<G::BaseField>>(x: &V, y: &V) -> (V, V) {
    let square = x.squared();
    let rise = square.plus(&square).plus(&square);
    let has_a = G::COEFF_A != G::BaseField::ZERO;
    (if has_a { rise.plus(&V::splat(&G::COEFF_A)) } else { rise }, y.plus(y))
}
