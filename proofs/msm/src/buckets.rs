//! Sums points into numbered buckets, with many affine additions to one inversion.
//!
//! A bucket holds at most one point. When a second arrives, both leave as a pending addition, and
//! their sum later arrives like any other point. So no addition waits for another, however the
//! points are spread: even if all go to one bucket.

use ark_ec::short_weierstrass::Affine;
use ark_ff::{AdditiveGroup, Field, Zero};
use proofmill_core::Wiped;

use crate::field::prefetch;
use crate::{Arithmetic, Group};

/// The pending additions stay in the second-level cache.
const BATCH_BYTES: usize = 192 << 10;

/// The line through two points has the slope `rise / run`.
#[derive(Clone, Copy, Default)]
struct Addition<F> {
    x: F,
    y: F,
    other_x: F,
    rise: F,
    run: F,
    /// The product of the runs before this one.
    before: F,
    bucket: usize,
}

pub(crate) struct Buckets<G: Group> {
    points: Wiped<Affine<G>>,
    is_full: Wiped<bool>,
    additions: Wiped<Addition<G::BaseField>>,
    pending: usize,
    runs: G::BaseField,
}

impl<G: Group> Buckets<G> {
    /// `arrivals` bounds the points that will be added.
    pub(crate) fn new(count: usize, arrivals: usize) -> Self {
        let batch = (BATCH_BYTES / size_of::<Addition<G::BaseField>>()).min(arrivals / 2 + 1);
        Self {
            points: Wiped::new(count, Affine::identity()),
            is_full: Wiped::new(count, false),
            additions: Wiped::new(batch, Addition::default()),
            pending: 0,
            runs: G::BaseField::ONE,
        }
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, bucket: usize) {
        prefetch(&self.points[bucket]);
        prefetch(&self.is_full[bucket]);
    }

    /// Adds a point that is on the curve, and is not the point at infinity.
    #[inline(always)]
    pub(crate) fn add(&mut self, bucket: usize, x: &G::BaseField, y: &G::BaseField) {
        self.arrive(bucket, x, y);
        while self.pending == self.additions.len() {
            self.add_pending();
        }
    }

    /// The buckets whose sums are not the point at infinity.
    pub(crate) fn sums(&mut self) -> impl Iterator<Item = (usize, &Affine<G>)> + Clone {
        while self.pending > 0 {
            self.add_pending();
        }
        self.points.iter().enumerate().filter(|(bucket, _)| self.is_full[*bucket])
    }

    #[inline(always)]
    fn arrive(&mut self, bucket: usize, x: &G::BaseField, y: &G::BaseField) {
        let (held, is_full) = (&mut self.points[bucket], &mut self.is_full[bucket]);
        *is_full = !*is_full;
        if *is_full {
            *held = Affine::new_unchecked(*x, *y);
            return;
        }
        let addition = &mut self.additions[self.pending];
        (addition.rise, addition.run) = (y.minus(&held.y), x.minus(&held.x));
        if addition.run.vanishes() {
            if !addition.rise.is_zero() || y.is_zero() {
                return;
            }
            (addition.rise, addition.run) = tangent::<G>(x, y);
        }
        (addition.x, addition.y, addition.other_x) = (held.x, held.y, *x);
        (addition.before, addition.bucket) = (self.runs, bucket);
        self.runs = addition.run.times(&addition.before);
        self.pending += 1;
    }

    #[inline(never)]
    fn add_pending(&mut self) {
        let count = std::mem::take(&mut self.pending);
        let runs = std::mem::replace(&mut self.runs, G::BaseField::ONE);
        let mut inverse = runs.inverse().expect("no run is zero");
        // One pass for each step, so that neighbouring products do not wait for each other.
        let additions = &mut self.additions[..count];
        for addition in additions.iter_mut().rev() {
            addition.before = addition.before.times(&inverse);
            inverse = inverse.times(&addition.run);
        }
        for addition in additions.iter_mut() {
            addition.rise = addition.rise.times(&addition.before);
        }
        for addition in additions.iter_mut() {
            addition.other_x = addition.rise.squared().minus(&addition.x).minus(&addition.other_x);
            addition.run = addition.x.minus(&addition.other_x);
        }
        // An arrival makes at most one addition, so none is overwritten before it is read.
        for index in 0..count {
            let addition = &self.additions[index];
            let (x, y) = (addition.other_x, addition.rise.times(&addition.run).minus(&addition.y));
            self.arrive(addition.bucket, &x, &y);
        }
    }
}

/// The rise and the run of the tangent at a point.
pub(crate) fn tangent<G: Group>(
    x: &G::BaseField,
    y: &G::BaseField,
) -> (G::BaseField, G::BaseField) {
    let square = x.squared();
    let rise = square.plus(&square).plus(&square);
    (if G::COEFF_A == G::BaseField::ZERO { rise } else { rise.plus(&G::COEFF_A) }, y.plus(y))
}
