//! The scalars for a key's H points, in snarkjs's form: the values of `a·b − c` at the odd powers
//! of a `2n`-th root of unity, where `a`, `b` and `c = a·b` are given at its even powers.
//!
//! Both transforms split `X^2m − z²` into `X^m − z` and `X^m + z`, again and again. Node `k` of
//! that tree has the children `2k` and `2k + 1`; `X^n − 1` is node 0, and `X^n + 1` is node 1. The
//! leaves of either are its roots in bit-reversed order, so nothing is permuted in between.

use proofmill_core::{Control, Result, Wiped, parallel};

use crate::curve::ScalarField;

/// This many elements are one thread's share at a time, and fit the first-level cache.
const BLOCK: usize = 1024;

/// snarkjs takes its roots from 5, where arkworks takes BLS12-381's from 7. A square will not do.
pub(crate) fn root_of_unity<F: ScalarField>(order: usize) -> F {
    let base = (5u64..).map(F::from).find(|base| base.legendre().is_qnr());
    base.expect("half of a field is not squares").pow(F::MODULUS >> order.ilog2())
}

/// The roots of unity that a circuit's rows stand at.
pub struct Domain<F> {
    /// The `z` of each node.
    roots: Vec<F>,
}

impl<F: ScalarField> Domain<F> {
    /// There must be a root of unity of twice this order.
    pub const MOST_ROWS: usize = 1 << (F::TWO_ADICITY - 1);

    /// `rows` is a power of two.
    pub fn new(rows: usize) -> Self {
        let mut roots = Vec::with_capacity(rows);
        roots.push(F::ONE);
        while roots.len() < rows {
            let step = root_of_unity::<F>(4 * roots.len());
            (0..roots.len()).for_each(|node| roots.push(roots[node].times(&step)));
        }
        Self { roots }
    }

    /// How many.
    pub fn rows(&self) -> usize {
        self.roots.len()
    }

    fn reversed(&self, index: usize) -> usize {
        index.reverse_bits().checked_shr(usize::BITS - self.rows().ilog2()).unwrap_or(0)
    }

    /// Fills `out`, which has one value for each row.
    pub(crate) fn quotient(
        &self,
        sides: Wiped<F>,
        out: &mut [F::BigInt],
        control: &Control,
    ) -> Result<()> {
        let (rows, mut columns) = (self.rows(), Wiped::new(3 * self.rows(), F::ZERO));
        let (a, rest) = columns.split_at_mut(rows);
        let (b, c) = rest.split_at_mut(rows);
        let blocks = a.chunks_mut(BLOCK).zip(b.chunks_mut(BLOCK)).zip(c.chunks_mut(BLOCK));
        self.share(control, blocks.enumerate(), |(block, ((a, b), c))| {
            for at in 0..a.len() {
                let row = self.reversed(block * BLOCK + at);
                (a[at], b[at]) = (sides[2 * row], sides[2 * row + 1]);
            }
            c.iter_mut().zip(a.iter().zip(b)).for_each(|(c, (a, b))| *c = a.times(b));
        })?;
        drop(sides);

        let halves = (0..rows.ilog2()).map(|level| 1 << level);
        let (narrow, wide): (Vec<_>, Vec<_>) = halves.partition(|&half| half < BLOCK);
        let join = |low: &mut [F], high: &mut [F], _, node| self.join(low, high, node);
        let split =
            |low: &mut [F], high: &mut [F], nodes, node| self.split(low, high, nodes + node);
        self.narrow_levels(&mut columns, narrow.iter(), join, control)?;
        wide.iter().try_for_each(|&half| self.wide_level(&mut columns, half, join, control))?;
        wide.iter()
            .rev()
            .try_for_each(|&half| self.wide_level(&mut columns, half, split, control))?;
        self.narrow_levels(&mut columns, narrow.iter().rev(), split, control)?;

        // Joining left each column `rows` times too large.
        let scale = F::from(rows as u64).inverse().expect("a power of two");
        let plain_scale = scale.into_bigint();
        self.share(control, out.chunks_mut(BLOCK).enumerate(), |(block, out)| {
            for (at, value) in out.iter_mut().enumerate() {
                let [a, b, c] =
                    [0, 1, 2].map(|i| &columns[i * rows + self.reversed(block * BLOCK + at)]);
                *value = a.times(b).times(&scale).minus(c).times_plain(&plain_scale).held();
            }
        })
    }

    /// From the remainder at a node, those at its children.
    #[inline(always)]
    fn split(&self, low: &mut [F], high: &mut [F], node: usize) {
        let root = &self.roots[node];
        for (low, high) in low.iter_mut().zip(high) {
            let product = high.times(root);
            (*low, *high) = (low.plus(&product), low.minus(&product));
        }
    }

    /// Undoes [`split`](Self::split), but for a factor of two.
    #[inline(always)]
    fn join(&self, low: &mut [F], high: &mut [F], node: usize) {
        let pairs = low.iter_mut().zip(high);
        let Some(level) = node.checked_ilog2() else {
            return pairs.for_each(|(low, high)| (*low, *high) = (low.plus(high), low.minus(high)));
        };
        // A root's inverse is minus the root that mirrors it within its level.
        let root = &self.roots[node ^ ((1 << level) - 1)];
        for (low, high) in pairs {
            (*low, *high) = (low.plus(high), high.minus(low).times(root));
        }
    }

    /// `step` gets the two halves of a node, how many nodes its level has, and which it is.
    fn narrow_levels<'a>(
        &self,
        columns: &mut [F],
        halves: impl Iterator<Item = &'a usize> + Clone + Sync,
        step: impl Fn(&mut [F], &mut [F], usize, usize) + Sync,
        control: &Control,
    ) -> Result<()> {
        let size = BLOCK.min(self.rows());
        self.share(control, columns.chunks_mut(size).enumerate(), |(index, block)| {
            for &half in halves.clone() {
                let (nodes, first) =
                    (self.rows() / (2 * half), index * size % self.rows() / (2 * half));
                for (node, both) in block.chunks_exact_mut(2 * half).enumerate() {
                    let (low, high) = both.split_at_mut(half);
                    step(low, high, nodes, first + node);
                }
            }
        })
    }

    fn wide_level(
        &self,
        columns: &mut [F],
        half: usize,
        step: impl Fn(&mut [F], &mut [F], usize, usize) + Sync,
        control: &Control,
    ) -> Result<()> {
        let nodes = self.rows() / (2 * half);
        let pieces = columns.chunks_mut(2 * half).enumerate().flat_map(|(node, both)| {
            let (low, high) = both.split_at_mut(half);
            low.chunks_mut(BLOCK).zip(high.chunks_mut(BLOCK)).map(move |pair| (pair, node % nodes))
        });
        self.share(control, pieces.collect::<Vec<_>>().into_iter(), |((low, high), node)| {
            step(low, high, nodes, node)
        })
    }

    fn share<T>(
        &self,
        control: &Control,
        items: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) + Sync,
    ) -> Result<()> {
        let threads = control.threads_now().min(self.rows().div_ceil(BLOCK));
        parallel::try_for_each(threads, items, |item| control.proceed().map(|()| work(item)))
    }
}
