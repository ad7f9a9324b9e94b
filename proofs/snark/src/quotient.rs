//! Computes the scalars for a key's H points, in snarkjs's form. The inputs are the values of `a`,
//! `b` and `c = a·b` at the even powers of a `2n`-th root of unity. The outputs are the values of
//! `a·b − c` at the odd powers.
//!
//! The FFT and its inverse both work on a tree that repeatedly splits `X^2m − z²` into `X^m − z`
//! and `X^m + z`. Node `k` has the children `2k` and `2k + 1`. `X^n − 1` is node 0, and `X^n + 1`
//! is node 1. The leaves under either node are its roots in bit-reversed order, so no permutation
//! is needed between the two transforms.
//!
//! A vector holds neighbouring values, so a node whose halves are whole vectors uses one root for
//! all lanes. For the levels below that, each square of vectors is transposed, and each lane has
//! its own root.

use proofmill_core::{Control, Result, Wiped, parallel};
use proofmill_msm::Lanes;

use crate::curve::ScalarField;

/// The number of elements that a thread takes at a time.
const BLOCK: usize = 1024;

/// Returns the root of unity that snarkjs uses. snarkjs derives its roots from 5, while arkworks
/// derives BLS12-381's from 7. The base must not be a square, so the search goes upwards from 5.
pub(crate) fn root_of_unity<F: ScalarField>(order: usize) -> F {
    let base = (5u64..).map(F::from).find(|base| base.legendre().is_qnr());
    base.expect("half of a field is not squares").pow(F::MODULUS >> order.ilog2())
}

/// The evaluation domain: one root of unity per row of a circuit.
pub struct Domain<F> {
    /// The `z` of each node.
    roots: Vec<F>,
}

impl<F: ScalarField> Domain<F> {
    /// The largest domain. The field must have a root of unity of twice this order.
    pub const MAX_ROWS: usize = 1 << (F::TWO_ADICITY - 1);

    /// Creates the domain for `rows` rows, which must be a power of two.
    pub fn new(rows: usize) -> Self {
        let mut roots = Vec::with_capacity(rows);
        roots.push(F::ONE);
        while roots.len() < rows {
            let step = root_of_unity::<F>(4 * roots.len());
            (0..roots.len()).for_each(|node| roots.push(roots[node].times(&step)));
        }
        Self { roots }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.roots.len()
    }

    fn reversed(&self, index: usize) -> usize {
        index.reverse_bits().checked_shr(usize::BITS - self.rows().ilog2()).unwrap_or(0)
    }

    /// Returns minus the inverse of a node's root, which is the root at the mirrored position in
    /// the same level.
    fn negated_inverse(&self, node: usize) -> F {
        node.checked_ilog2().map_or(-F::ONE, |level| self.roots[node ^ ((1 << level) - 1)])
    }

    /// Writes the quotient's values to `out`, which must have one value per row.
    pub(crate) fn quotient(
        &self,
        sides: Wiped<F>,
        out: &mut [F::BigInt],
        control: &Control,
    ) -> Result<()> {
        match F::Vector::is_available() && self.rows() >= F::Vector::COUNT.pow(2) {
            true => Transforms::<F, F::Vector>::new(self, control).quotient(sides, out),
            false => Transforms::<F, F>::new(self, control).quotient(sides, out),
        }
    }
}

#[derive(Clone, Copy)]
enum Step {
    /// Computes the remainders at a node's children from the remainder at the node.
    Split,
    /// Undoes `Split`, except that the result is doubled.
    Join,
}

/// Runs the FFTs on the three columns `a`, `b` and `c`. Lengths are counted in vectors.
struct Transforms<'a, F, V> {
    domain: &'a Domain<F>,
    control: &'a Control,
    /// The length of one column.
    length: usize,
    block: usize,
    zero: V,
}

impl<'a, F: ScalarField, V: Lanes<F>> Transforms<'a, F, V> {
    fn new(domain: &'a Domain<F>, control: &'a Control) -> Self {
        let [length, block] = [domain.rows(), BLOCK.min(domain.rows())].map(|rows| rows / V::COUNT);
        Self { domain, control, length, block, zero: V::splat(&F::ZERO) }
    }

    fn quotient(&self, sides: Wiped<F>, out: &mut [F::BigInt]) -> Result<()> {
        let mut columns = Wiped::new(3 * self.length, self.zero);
        self.for_each_square(
            &mut columns,
            #[inline(always)]
            |first, [a, b, c]| {
                for at in 0..V::COUNT {
                    let row = |lane| self.domain.reversed(first + lane * V::COUNT + at);
                    a[at].load(|lane| &sides[2 * row(lane)]);
                    b[at].load(|lane| &sides[2 * row(lane) + 1]);
                    c[at] = a[at].times(&b[at]);
                }
                let mut square = [a, b, c];
                for level in 0..V::COUNT.ilog2() {
                    self.lowest_level(Step::Join, &mut square, first, 1 << level);
                }
                for column in square {
                    V::transpose(column);
                }
            },
        )?;
        drop(sides);

        let halves = (0..self.length.ilog2()).map(|level| 1 << level);
        let (mut narrow, wide): (Vec<_>, Vec<_>) = halves.partition(|&half| half < self.block);
        self.narrow_levels(Step::Join, &mut columns, &narrow)?;
        wide.iter().try_for_each(|&half| self.wide_level(Step::Join, &mut columns, half))?;
        wide.iter().rev().try_for_each(|&half| self.wide_level(Step::Split, &mut columns, half))?;
        narrow.reverse();
        self.narrow_levels(Step::Split, &mut columns, &narrow)?;

        // Joining left each column `rows` times too large.
        let scale = F::from(self.domain.rows() as u64).inverse().expect("a power of two");
        let [scale, plain_scale] =
            [scale, F::ONE.times_plain(&scale.into_bigint())].map(|factor| V::splat(&factor));
        self.for_each_square(
            &mut columns,
            #[inline(always)]
            |first, mut square| {
                for column in &mut square {
                    V::transpose(column);
                }
                for level in (0..V::COUNT.ilog2()).rev() {
                    self.lowest_level(Step::Split, &mut square, first, 1 << level);
                }
                let [a, b, c] = square;
                for at in 0..V::COUNT {
                    a[at] = a[at].times(&b[at]).times(&scale).minus(&c[at]).times(&plain_scale);
                }
            },
        )?;
        self.in_parallel(out.chunks_mut(BLOCK).enumerate(), |(block, out)| {
            for (at, value) in out.iter_mut().enumerate() {
                let at = self.domain.reversed(block * BLOCK + at);
                let (whole, lane) = (at / V::COUNT, at % V::COUNT);
                let (square, vector) = (whole - whole % V::COUNT, whole % V::COUNT);
                *value = columns[square + lane].get(vector).held();
            }
        })
    }

    /// Calls `work` with the index of each square's first value, and that square in all three
    /// columns.
    fn for_each_square(
        &self,
        columns: &mut [V],
        work: impl Fn(usize, [&mut [V]; 3]) + Sync,
    ) -> Result<()> {
        let (a, rest) = columns.split_at_mut(self.length);
        let (b, c) = rest.split_at_mut(self.length);
        let [a, b, c] = [a, b, c].map(|column| column.chunks_mut(self.block));
        self.in_parallel(
            a.zip(b).zip(c).enumerate(),
            #[inline(always)]
            |(block, ((a, b), c))| {
                for at in (0..self.block).step_by(V::COUNT) {
                    let square = at..at + V::COUNT;
                    let square = [&mut a[square.clone()], &mut b[square.clone()], &mut c[square]];
                    work((block * self.block + at) * V::COUNT, square);
                }
            },
        )
    }

    /// Runs one level of the tree on a transposed square. `half` is counted in values, not vectors.
    #[inline(always)]
    fn lowest_level(&self, step: Step, square: &mut [&mut [V]; 3], first: usize, half: usize) {
        let (nodes, mut roots) = (self.domain.rows() / (2 * half), self.zero);
        for at in (0..V::COUNT).step_by(2 * half) {
            for lane in 0..V::COUNT {
                let node = (first + lane * V::COUNT + at) >> (2 * half).ilog2();
                roots.set(lane, &self.root(step, nodes, node));
            }
            for column in &mut *square {
                let (low, high) = column[at..at + 2 * half].split_at_mut(half);
                Self::butterflies(step, low, high, &roots);
            }
        }
    }

    fn narrow_levels(&self, step: Step, columns: &mut [V], halves: &[usize]) -> Result<()> {
        self.in_parallel(
            columns.chunks_mut(self.block).enumerate(),
            #[inline(always)]
            |(index, block)| {
                for &half in halves {
                    let nodes = self.length / (2 * half);
                    let first = index * self.block % self.length / (2 * half);
                    for (node, both) in block.chunks_exact_mut(2 * half).enumerate() {
                        let (low, high) = both.split_at_mut(half);
                        self.at_node(step, low, high, nodes, first + node);
                    }
                }
            },
        )
    }

    fn wide_level(&self, step: Step, columns: &mut [V], half: usize) -> Result<()> {
        let nodes = self.length / (2 * half);
        let pieces = columns.chunks_mut(2 * half).enumerate().flat_map(|(node, both)| {
            let (low, high) = both.split_at_mut(half);
            let pairs = low.chunks_mut(self.block).zip(high.chunks_mut(self.block));
            pairs.map(move |pair| (pair, node % nodes))
        });
        self.in_parallel(
            pieces.collect::<Vec<_>>().into_iter(),
            #[inline(always)]
            |((low, high), node)| self.at_node(step, low, high, nodes, node),
        )
    }

    /// Returns a node's root. `node` is the index within its level, which has `nodes` nodes.
    #[inline(always)]
    fn root(&self, step: Step, nodes: usize, node: usize) -> F {
        match step {
            Step::Split => self.domain.roots[nodes + node],
            Step::Join => self.domain.negated_inverse(node),
        }
    }

    #[inline(always)]
    fn at_node(&self, step: Step, low: &mut [V], high: &mut [V], nodes: usize, node: usize) {
        if let (Step::Join, 0) = (step, node) {
            for (low, high) in low.iter_mut().zip(high) {
                (*low, *high) = (low.plus(high), low.minus(high));
            }
        } else {
            Self::butterflies(step, low, high, &V::splat(&self.root(step, nodes, node)));
        }
    }

    #[inline(always)]
    fn butterflies(step: Step, low: &mut [V], high: &mut [V], root: &V) {
        for (low, high) in low.iter_mut().zip(high) {
            (*low, *high) = match step {
                Step::Split => {
                    let product = high.times(root);
                    (low.plus(&product), low.minus(&product))
                }
                Step::Join => (low.plus(high), high.minus(low).times(root)),
            };
        }
    }

    fn in_parallel<T>(
        &self,
        items: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) + Sync,
    ) -> Result<()> {
        let threads = self.control.threads_now().min(self.length / self.block);
        parallel::try_for_each(threads, items, |item| {
            self.control.proceed().map(|()| {
                V::run(
                    #[inline(always)]
                    || work(item),
                )
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a` and `b` are chosen as `X^(n − 1) + 2` and `3 X^(n / 2) + X`, so the answer is known.
    fn check<F: ScalarField>(rows: usize) {
        let (domain, control) = (Domain::<F>::new(rows), Control::with_threads(2));
        let at = |power: usize| {
            let x = root_of_unity::<F>(2 * rows).pow([power as u64]);
            let [top, middle] = [rows - 1, rows / 2].map(|power| x.pow([power as u64]));
            // In the product, 3 X^(3n/2 − 1) + X^n wraps around, and X^n is −1 at the odd powers.
            let wrapped = F::from(3) * middle / x + F::ONE;
            ([top + F::from(2), F::from(3) * middle + x], -wrapped.double())
        };
        let sides = || Wiped::from_vec((0..rows).flat_map(|row| at(2 * row).0).collect(), F::ZERO);
        let expected: Vec<_> = (0..rows).map(|row| at(2 * row + 1).1.into_bigint()).collect();

        let mut out = [(); 2].map(|()| vec![F::BigInt::default(); rows]);
        assert_eq!(domain.quotient(sides(), &mut out[0], &control), Ok(()));
        assert_eq!(
            Transforms::<F, F>::new(&domain, &control).quotient(sides(), &mut out[1]),
            Ok(())
        );
        assert!(out.iter().all(|out| *out == expected), "{rows} rows");
    }

    #[test]
    fn the_quotient_is_right_with_vectors_and_without() {
        for rows in [2, 32, 64, 128, BLOCK, 4 * BLOCK] {
            check::<ark_bn254::Fr>(rows);
        }
        check::<ark_bls12_381::Fr>(2 * BLOCK);
        check::<ark_mnt4_298::Fr>(256);
        check::<ark_mnt6_298::Fr>(256);
    }
}
