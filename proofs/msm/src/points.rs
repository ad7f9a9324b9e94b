//! Points as a `.zkey` stores them, so that an MSM can read a key where it lies: `x` and then `y`,
//! little-endian and in Montgomery form. The point at infinity is all zeros.

use std::marker::PhantomData;
use std::ops::Range;

use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::Affine;
use ark_ff::Zero;
use bytes::Bytes;
use proofmill_core::parallel;

use crate::scalars::{Positions, count_in_both};
use crate::{Element, Group, Lanes, PIECE_LENGTH, Stored, Vector};

/// The size of one stored point.
pub const fn point_bytes<G: Group>() -> usize {
    2 * G::BaseField::BYTES
}

/// Reads one point. Returns `None` if the point is not on the curve.
pub fn read_point<G: Group>(bytes: &[u8]) -> Option<Affine<G>> {
    match coordinates::<G>(bytes) {
        [x, y] if !(x.is_reduced() && y.is_reduced()) => None,
        [x, y] if x.is_zero() && y.is_zero() => Some(Affine::identity()),
        [x, y] => Some(Affine::new_unchecked(x, y)).filter(Affine::is_on_curve),
    }
}

/// Appends one point.
pub fn write_point<G: Group>(point: &Affine<G>, out: &mut Vec<u8>) {
    let (x, y) = point.xy().unwrap_or_default();
    x.write(out);
    y.write(out);
}

#[inline(always)]
pub(crate) fn coordinates<G: Group>(bytes: &[u8]) -> [G::BaseField; 2] {
    [G::BaseField::read(bytes), G::BaseField::read(&bytes[G::BaseField::BYTES..])]
}

/// The bytes of the point with this index.
#[inline(always)]
pub(crate) fn point_at<G: Group>(points: &[u8], index: usize) -> &[u8] {
    &points[index * point_bytes::<G>()..][..point_bytes::<G>()]
}

/// Points that are known to be on the curve. They belong to a range of *positions* in a list of scalars.
pub struct PointList<G> {
    bytes: Bytes,
    pub(crate) positions: Range<usize>,
    /// For each piece of the scalars, the positions whose point is not at infinity.
    pub(crate) finite: Vec<Positions>,
    group: PhantomData<fn() -> G>,
}

impl<G: Group> PointList<G> {
    /// Checks the points, the first of which belongs to the scalar at position `first`. Returns
    /// `None` if one is not on the curve.
    pub fn new(bytes: Bytes, first: usize, threads: usize) -> Option<Self> {
        assert!(bytes.len().is_multiple_of(point_bytes::<G>()));
        let positions = first..first + bytes.len() / point_bytes::<G>();
        let list = Self { bytes, positions, finite: Vec::new(), group: PhantomData };
        let pieces = 0..list.positions.end.div_ceil(PIECE_LENGTH);
        let finite = parallel::try_map(threads, pieces, |piece| {
            match Vector::<G>::is_available() {
                true => list.check::<Vector<G>>(piece),
                false => list.check::<G::BaseField>(piece),
            }
            .ok_or(())
        });
        Some(Self { finite: finite.ok()?, ..list })
    }

    /// The bytes of the point at a position.
    #[inline(always)]
    pub(crate) fn point(&self, position: usize) -> &[u8] {
        point_at::<G>(&self.bytes, position - self.positions.start)
    }

    /// The positions that have a point.
    pub fn positions(&self) -> Range<usize> {
        self.positions.clone()
    }

    /// The bytes of the points at some of those positions.
    pub fn bytes_at(&self, positions: Range<usize>) -> &[u8] {
        let skipped = (positions.start - self.positions.start) * point_bytes::<G>();
        &self.bytes[skipped..][..positions.len() * point_bytes::<G>()]
    }

    /// The number of points that are not at infinity.
    pub(crate) fn finite_count(&self) -> usize {
        self.finite.iter().map(|finite| count_in_both(finite, finite)).sum()
    }

    fn check<V: Lanes<G::BaseField>>(&self, piece: usize) -> Option<Positions> {
        let (start, mut finite) = (piece * PIECE_LENGTH, Positions::default());
        let mut points = Vec::with_capacity(PIECE_LENGTH);
        for position in
            start.max(self.positions.start)..self.positions.end.min(start + PIECE_LENGTH)
        {
            let [x, y] = coordinates::<G>(self.point(position));
            if !(x.vanishes() && y.vanishes()) {
                (x.is_reduced() && y.is_reduced()).then_some(())?;
                finite[(position - start) / 64] |= 1 << (position % 64);
                points.push([x, y]);
            }
        }
        points.resize(points.len().next_multiple_of(V::COUNT), [G::GENERATOR.x, G::GENERATOR.y]);
        let (a, b) = (V::splat(&G::COEFF_A), V::splat(&G::COEFF_B));
        V::run(
            #[inline(always)]
            || {
                for points in points.chunks_exact_mut(V::COUNT) {
                    let (mut x, mut y) = (a, a);
                    x.load(|lane| &points[lane][0]);
                    y.load(|lane| &points[lane][1]);
                    let error = x.squared().plus(&a).times(&x).plus(&b).minus(&y.squared());
                    error.store(points, |[x, _]| x);
                }
            },
        );
        points.iter().all(|[error, _]| error.vanishes()).then_some(finite)
    }
}
