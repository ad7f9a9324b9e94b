//! Arithmetic on vectors. The slow operations work in pieces, and can be cancelled between two pieces.

use curve25519_dalek_ng::ristretto::RistrettoPoint;
use curve25519_dalek_ng::scalar::Scalar;
use curve25519_dalek_ng::traits::{MultiscalarMul, VartimeMultiscalarMul};
use proofmill_core::Result;
use zeroize::Zeroizing;

use crate::protocol::Proceed;

/// The entries that are handled between two checks for cancellation.
pub(super) const PIECE: usize = 4096;
/// A constant-time sum has a table for each point, and this many tables fit in the cache.
pub(super) const SECRET_PIECE: usize = 128;

/// A vector that is wiped when it is dropped.
pub(super) type Scalars = Zeroizing<Vec<Scalar>>;

/// Computes `entry(0)`, `entry(1)` and so on.
pub(super) fn tabulate(
    length: usize,
    proceed: Proceed,
    entry: impl Fn(usize) -> Scalar,
) -> Result<Scalars> {
    let mut entries = Zeroizing::new(Vec::with_capacity(length));
    for start in (0..length).step_by(PIECE) {
        proceed()?;
        entries.extend((start..length.min(start + PIECE)).map(&entry));
    }
    Ok(entries)
}

/// The first `count` powers of `base`, starting with 1.
pub(super) fn powers(base: Scalar, count: usize) -> Vec<Scalar> {
    std::iter::successors(Some(Scalar::one()), |power| Some(power * base)).take(count).collect()
}

pub(super) fn dot(a: &[Scalar], b: &[Scalar]) -> Scalar {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Multiplies the first points by `scalars` and adds them up, in constant time.
pub(super) fn secret_sum(
    scalars: &[Scalar],
    points: &[RistrettoPoint],
    proceed: Proceed,
) -> Result<RistrettoPoint> {
    let pieces = scalars.chunks(SECRET_PIECE).zip(points[..scalars.len()].chunks(SECRET_PIECE));
    pieces
        .map(|(scalars, points)| {
            proceed().map(|()| RistrettoPoint::multiscalar_mul(scalars, points))
        })
        .sum()
}

/// Multiplies the points by `scalars` and adds them up, in a time that depends on the scalars.
pub(super) fn public_sum(
    scalars: &[Scalar],
    points: &[&RistrettoPoint],
    proceed: Proceed,
) -> Result<RistrettoPoint> {
    let pieces = scalars.chunks(PIECE).zip(points.chunks(PIECE));
    pieces
        .map(|(scalars, points)| {
            proceed()?;
            Ok(RistrettoPoint::vartime_multiscalar_mul(scalars, points.iter().copied()))
        })
        .sum()
}
