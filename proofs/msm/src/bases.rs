use std::sync::OnceLock;

use ark_ff::PrimeField;

use crate::endomorphism::beta;
use crate::layout::Layout;
use crate::scalars::{Class, count_in_both};
use crate::table::Table;
use crate::{Group, PointList, Scalars, Sum, point_bytes};

/// Points that are reused in many MSMs. They may be in several lists, each with its own scalars.
pub struct Bases<G: Group> {
    pub(crate) lists: Vec<PointList<G>>,
    pub(crate) beta: G::BaseField,
    count: usize,
    table: OnceLock<Table>,
}

impl<G: Group> Bases<G> {
    /// Joins the lists, so that one set of buckets serves them all.
    pub fn new(lists: Vec<PointList<G>>) -> Self {
        let count = lists.iter().map(PointList::finite_count).sum();
        Self { lists, beta: beta::<G>(), count, table: OnceLock::new() }
    }

    /// The lists that were joined.
    pub fn lists(&self) -> &[PointList<G>] {
        &self.lists
    }

    /// The number of points that are not at infinity.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Returns the size of the table that gives each point this many copies, counting the point
    /// itself. Returns 0 if such a table would save less than a tenth of the additions.
    pub fn table_bytes(&self, copies: usize) -> usize {
        let bits = self.count * G::ScalarField::MODULUS_BIT_SIZE as usize;
        let [without, with] = [1, copies.max(1)].map(|copies| Layout::best::<G>(bits, copies, 1).0);
        if 10 * with > 9 * without { 0 } else { (copies - 1) * self.count * point_bytes::<G>() }
    }

    /// Builds the table that [`table_bytes`](Self::table_bytes) describes. Stops early if
    /// `is_wanted` returns `false`. MSMs can run while the table is being built.
    pub fn build_table(&self, copies: usize, is_wanted: impl Fn() -> bool) {
        if !self.has_table()
            && self.table_bytes(copies) > 0
            && let Some(table) = Table::build(&self.lists, copies, is_wanted)
        {
            self.table.get_or_init(|| table);
        }
    }

    /// Whether a table has been built.
    pub fn has_table(&self) -> bool {
        self.table.get().is_some()
    }

    /// Plans the sum of each point times its scalar, for [`run_msms`](crate::run_msms) to run on
    /// `threads` threads. Each list of points takes one list of scalars, which must end where it ends.
    pub fn plan<'a>(
        &'a self,
        scalars: &[&'a Scalars<G::ScalarField>],
        threads: usize,
    ) -> Sum<'a, G> {
        assert_eq!(scalars.len(), self.lists.len());
        let mut bits = 0;
        for (list, scalars) in self.lists.iter().zip(scalars) {
            assert_eq!(scalars.count(), list.positions.end);
            for (piece, finite) in scalars.0.iter().zip(&list.finite) {
                bits += piece.mean_bits * count_in_both(piece.positions(Class::Other), finite);
            }
        }
        let (plain_cost, plain) = Layout::best::<G>(bits, 1, threads);
        let with_table =
            self.table.get().map(|table| (table, Layout::best::<G>(bits, table.copies, threads)));
        match with_table {
            Some((table, (cost, layout))) if cost < plain_cost => {
                Sum::new(self, Some(table), scalars, layout, threads)
            }
            _ => Sum::new(self, None, scalars, plain, threads),
        }
    }
}
