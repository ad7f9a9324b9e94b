use std::sync::OnceLock;

use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::Affine;
use ark_ff::{BigInteger, PrimeField};

use crate::layout::Layout;
use crate::table::Table;
use crate::{Group, Scalar, Sum};

/// A list of points that is summed with many lists of scalars. Points at infinity take no room.
pub struct Bases<G: Group> {
    points: Vec<Affine<G>>,
    /// Where each of `points` stands in the list.
    places: Vec<u32>,
    length: u32,
    table: OnceLock<Table<G>>,
}

impl<G: Group> Bases<G> {
    /// The most memory that one point takes, without a table.
    pub const POINT_BYTES: usize = size_of::<Affine<G>>() + size_of::<u32>();

    /// An empty list, with room for this many points.
    pub fn with_capacity(points: usize) -> Self {
        let (places, table) = (Vec::with_capacity(points), OnceLock::new());
        Self { points: Vec::with_capacity(points), places, length: 0, table }
    }

    /// Appends a point, which must be on the curve.
    pub fn push(&mut self, point: Affine<G>) {
        if !point.is_zero() {
            self.points.push(point);
            self.places.push(self.length);
        }
        self.length += 1;
    }

    /// The size of a table with up to this many multiples of each point; 0 if it would not save a
    /// tenth of the additions.
    pub fn table_bytes(&self, most_copies: usize) -> usize {
        self.table_layout(most_copies)
            .map_or(0, |layout| layout.copies * size_of_val(&self.points[..]))
    }

    /// Builds that table, unless `is_wanted` turns false first. Sums can go on meanwhile.
    pub fn build_table(&self, most_copies: usize, is_wanted: impl Fn() -> bool) {
        let layout = self.table_layout(most_copies).filter(|_| self.table.get().is_none());
        if let Some(table) = layout.and_then(|layout| Table::build(&self.points, layout, is_wanted))
        {
            self.table.get_or_init(|| table);
        }
    }

    /// Whether that table is built.
    pub fn has_table(&self) -> bool {
        self.table.get().is_some()
    }

    fn table_layout(&self, most_copies: usize) -> Option<Layout> {
        let count = self.points.len();
        let [without, with] =
            [1, most_copies.max(1)].map(|copies| Layout::best::<G>(count, copies));
        (10 * with.cost(count) <= 9 * without.cost(count)).then_some(with)
    }

    /// The sum of each point times its scalar, for [`work_out`](crate::work_out) to do on this many
    /// threads. There must be one scalar for each point.
    pub fn plan<'a>(&'a self, scalars: &'a [Scalar<G>], threads: usize) -> Sum<'a, G> {
        assert_eq!(scalars.len(), self.length as usize);
        let bits: usize =
            self.places.iter().map(|&at| scalars[at as usize].num_bits() as usize).sum();
        let full_size = bits.div_ceil(G::ScalarField::MODULUS_BIT_SIZE as usize);
        let plain = Layout::best::<G>(full_size, 1);
        let (points, layout) = match self.table.get() {
            Some(table) if table.layout.cost(full_size) < plain.cost(full_size) => {
                (&table.points, table.layout)
            }
            _ => (&self.points, plain),
        };
        Sum::new(points, &self.places, scalars, layout, threads)
    }
}
