//! The inner product argument (section 3 of the paper). Its running time depends on its vectors.

use std::borrow::Cow;

use curve25519_dalek_ng::ristretto::RistrettoPoint;
use curve25519_dalek_ng::scalar::Scalar;
use curve25519_dalek_ng::traits::VartimeMultiscalarMul;
use proofmill_core::Result;

use super::messages::Messages;
use super::vectors::{Scalars, dot, public_sum, tabulate};
use crate::protocol::Proceed;

/// Computing a generator takes about 250 doublings, however many points it is made of. So the
/// generators are computed only in every third round, from eight points each.
const POINTS_PER_GENERATOR: usize = 8;

/// A vector of generators, which each round folds to half its length.
///
/// Generator `i` is the sum of `scales[j] · points[j]` over each `j` with `j % length == i`.
pub(super) struct Basis<'a> {
    points: Cow<'a, [RistrettoPoint]>,
    scales: Scalars,
    length: usize,
}

#[derive(Clone, Copy)]
enum Half {
    Low,
    High,
}

impl<'a> Basis<'a> {
    pub(super) fn new(points: &'a [RistrettoPoint], scales: Scalars) -> Self {
        Self { points: points.into(), scales, length: points.len() }
    }

    /// Multiplies one half of the generators by `scalars`, and adds them up.
    fn sum(&self, half: Half, scalars: &[Scalar], proceed: Proceed) -> Result<RistrettoPoint> {
        let (width, count) = (self.length / 2, self.points.len() / 2);
        let index = |k: usize| k / width * self.length + half as usize * width + k % width;
        let scaled = tabulate(count, proceed, |k| scalars[k % width] * self.scales[index(k)])?;
        let points: Vec<_> = (0..count).map(|k| &self.points[index(k)]).collect();
        public_sum(&scaled, &points, proceed)
    }

    /// Multiplies the low and the high half by their `factors`, and adds one half to the other.
    fn fold(&mut self, factors: [Scalar; 2], proceed: Proceed) -> Result<()> {
        let length = self.length / 2;
        self.length = length;
        self.scales =
            tabulate(self.scales.len(), proceed, |j| self.scales[j] * factors[j / length % 2])?;
        // With so few rounds left, computing the generators would not pay.
        if self.points.len() < POINTS_PER_GENERATOR * length || length <= 2 {
            return Ok(());
        }
        let generator = |i: usize| {
            proceed()?;
            Ok(RistrettoPoint::vartime_multiscalar_mul(
                self.scales[i..].iter().step_by(length),
                self.points[i..].iter().step_by(length),
            ))
        };
        self.points = (0..length).map(generator).collect::<Result<Vec<_>>>()?.into();
        self.scales = vec![Scalar::one(); length].into();
        Ok(())
    }
}

/// Proves knowledge of the vectors `a` and `b` behind the point ⟨a, g⟩ + ⟨b, h⟩ + ⟨a, b⟩·q.
pub(super) fn prove(
    messages: &mut Messages,
    [mut a, mut b]: [Scalars; 2],
    [mut g, mut h]: [Basis; 2],
    q: RistrettoPoint,
    proceed: Proceed,
) -> Result<()> {
    messages.separate(b"ipp v1");
    messages.assume_number(b"n", a.len());
    while a.len() > 1 {
        let half = a.len() / 2;
        let ((a_low, a_high), (b_low, b_high)) = (a.split_at(half), b.split_at(half));
        let left = g.sum(Half::High, a_low, proceed)? + h.sum(Half::Low, b_high, proceed)?;
        messages.send_point(b"L", left + q * dot(a_low, b_high));
        let right = g.sum(Half::Low, a_high, proceed)? + h.sum(Half::High, b_low, proceed)?;
        messages.send_point(b"R", right + q * dot(a_high, b_low));

        let u = messages.challenge(b"u");
        let inverse = u.invert();
        a = tabulate(half, proceed, |i| u * a_low[i] + inverse * a_high[i])?;
        b = tabulate(half, proceed, |i| inverse * b_low[i] + u * b_high[i])?;
        g.fold([inverse, u], proceed)?;
        h.fold([u, inverse], proceed)?;
    }
    messages.send_last(a[0]);
    messages.send_last(b[0]);
    Ok(())
}
