use std::sync::OnceLock;

use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::Affine;
use ark_ff::{BigInteger, PrimeField};

use crate::layout::Layout;
use crate::table::Table;
use crate::{Group, Scalar, Sum};

/// A list of points that is reused in many MSMs, each with its own scalars. Points at infinity are
/// not stored.
pub struct Bases<G: Group> {
    points: Vec<Affine<G>>,
    /// For each of `points`, its index in the full list, which includes the points at infinity.
    indices: Vec<u32>,
    length: u32,
    table: OnceLock<Table<G>>,
}

impl<G: Group> Bases<G> {
    /// The memory that one point takes at most, not counting a table.
    pub const POINT_BYTES: usize = size_of::<Affine<G>>() + size_of::<u32>();

    /// Creates an empty list with room for this many points.
    pub fn with_capacity(points: usize) -> Self {
        let (indices, table) = (Vec::with_capacity(points), OnceLock::new());
        Self { points: Vec::with_capacity(points), indices, length: 0, table }
    }

    /// Appends a point, which must be on the curve.
    pub fn push(&mut self, point: Affine<G>) {
        if !point.is_zero() {
            self.points.push(point);
            self.indices.push(self.length);
        }
        self.length += 1;
    }

    /// Returns the size of a precomputed table with up to `max_copies` multiples of each point.
    /// Returns 0 if such a table would save less than a tenth of the additions.
    pub fn table_bytes(&self, max_copies: usize) -> usize {
        self.table_layout(max_copies)
            .map_or(0, |layout| layout.copies * size_of_val(&self.points[..]))
    }

    /// Builds the table that [`table_bytes`](Self::table_bytes) describes. Stops early if
    /// `is_wanted` returns `false`. MSMs can run while the table is being built.
    pub fn build_table(&self, max_copies: usize, is_wanted: impl Fn() -> bool) {
        let layout = self.table_layout(max_copies).filter(|_| self.table.get().is_none());
        if let Some(table) = layout.and_then(|layout| Table::build(&self.points, layout, is_wanted))
        {
            self.table.get_or_init(|| table);
        }
    }

    /// Whether a table has been built.
    pub fn has_table(&self) -> bool {
        self.table.get().is_some()
    }

    fn table_layout(&self, max_copies: usize) -> Option<Layout> {
        let count = self.points.len();
        let [without, with] = [1, max_copies.max(1)].map(|copies| Layout::best::<G>(count, copies));
        (10 * with.cost(count) <= 9 * without.cost(count)).then_some(with)
    }

    /// Plans the sum of each point times its scalar, for [`run_msms`](crate::run_msms) to run on
    /// `threads` threads. There must be one scalar per point.
    pub fn plan<'a>(&'a self, scalars: &'a [Scalar<G>], threads: usize) -> Sum<'a, G> {
        assert_eq!(scalars.len(), self.length as usize);
        let bits: usize =
            self.indices.iter().map(|&at| scalars[at as usize].num_bits() as usize).sum();
        let full_size = bits.div_ceil(G::ScalarField::MODULUS_BIT_SIZE as usize);
        let plain = Layout::best::<G>(full_size, 1);
        let (points, layout) = match self.table.get() {
            Some(table) if table.layout.cost(full_size) < plain.cost(full_size) => {
                (&table.points, table.layout)
            }
            _ => (&self.points, plain),
        };
        Sum::new(points, &self.indices, scalars, layout, threads)
    }
}
