use crate::layout::Layout;
use crate::points::{coordinates, point_at};
use crate::scalars::in_both;
use crate::side_by_side::Batch;
use crate::{Group, Lanes, PIECE_LENGTH, PointList, Stored, Vector, point_bytes};

/// Precomputed multiples (*copies*) of each point, so that several digits of a scalar can share one
/// round's buckets. Copy 0 is the point itself, and each further copy is `2^span` times the one before.
pub(crate) struct Table {
    pub(crate) copies: usize,
    /// For each piece of each list: copy 1 of the points that are not at infinity, then copy 2, and so on.
    lists: Vec<Vec<Vec<u8>>>,
}

impl Table {
    /// Builds the table. Returns `None` if `is_wanted` returns `false`, if memory cannot be
    /// allocated, or if a point has even order.
    pub(crate) fn build<G: Group>(
        lists: &[PointList<G>],
        copies: usize,
        is_wanted: impl Fn() -> bool,
    ) -> Option<Self> {
        let of_piece = |list: &PointList<G>, piece: usize| {
            is_wanted().then_some(())?;
            let finite = &list.finite[piece];
            let points = in_both(finite, finite)
                .map(|at| coordinates::<G>(list.point(piece * PIECE_LENGTH + at)));
            match Vector::<G>::is_available() {
                true => copies_of::<G, Vector<G>>(points.collect(), copies),
                false => copies_of::<G, G::BaseField>(points.collect(), copies),
            }
        };
        let of_list = |list: &PointList<G>| {
            (0..list.finite.len()).map(|piece| of_piece(list, piece)).collect()
        };
        Some(Self { copies, lists: lists.iter().map(of_list).collect::<Option<_>>()? })
    }

    /// Returns a function that finds a copy, other than copy 0, of the point at a position in a piece.
    #[inline(always)]
    pub(crate) fn finder<'a, G: Group>(
        &'a self,
        (list, points): (usize, &'a PointList<G>),
        piece: usize,
        copy: usize,
    ) -> impl Fn(usize) -> &'a [u8] {
        let (finite, mut count) = (&points.finite[piece], 0);
        let before = finite.map(|word| {
            count += word.count_ones() as usize;
            count - word.count_ones() as usize
        });
        let bytes = &self.lists[list][piece][(copy - 1) * count * point_bytes::<G>()..];
        move |at| {
            let below = finite[at / 64] & ((1 << (at % 64)) - 1);
            point_at::<G>(bytes, before[at / 64] + below.count_ones() as usize)
        }
    }
}

/// All of a piece's points are doubled together, so that they share their inversions.
fn copies_of<G: Group, V: Lanes<G::BaseField>>(
    points: Vec<[G::BaseField; 2]>,
    copies: usize,
) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    out.try_reserve_exact((copies - 1) * points.len() * point_bytes::<G>()).ok()?;
    let mut batch = Batch::<G, V>::new(&points);
    for _ in 1..copies {
        (0..Layout::span_for::<G>(copies)).try_for_each(|_| batch.double())?;
        (0..points.len()).flat_map(|at| batch.point(at)).for_each(|value| value.write(&mut out));
    }
    Some(out)
}
