//! The roots of unity that the transforms in `quotient` multiply by.
//!
//! The transforms work on a tree that repeatedly splits `X^2m − z²` into `X^m − z` and `X^m + z`.
//! `X^n − 1` is node 0, and node `k` has the children `2k` and `2k + 1` on the next level. A node's
//! *root* is its `z`, which depends only on the node's number. In the order of those numbers, the roots
//! are the powers of a root of unity in bit-reversed order. So the root of node `k · 2^d + j` is the
//! product of the roots of `k · 2^d` and of `j`, and small tables are enough for any size.

use proofmill_msm::Lanes;

use crate::curve::ScalarField;

/// Returns the root of unity that snarkjs uses. snarkjs derives its roots from 5, while arkworks
/// derives BLS12-381's from 7. The base must not be a square, so the search goes upwards from 5.
pub fn root_of_unity<F: ScalarField>(order: usize) -> F {
    let base = (5u64..).map(F::from).find(|base| base.legendre().is_qnr());
    base.expect("half of a field is not squares").pow(F::MODULUS >> order.ilog2())
}

/// Returns the first `count` powers of `base`, in bit-reversed order. `count` is a power of two.
pub fn reversed_powers<F: ScalarField>(base: F, count: usize) -> Vec<F> {
    let mut powers = vec![F::ONE];
    while powers.len() < count {
        let step = base.pow([(count / (2 * powers.len())) as u64]);
        (0..powers.len()).for_each(|at| powers.push(powers[at].times(&step)));
    }
    powers
}

/// The roots of one transform. The rows are in *blocks*, and each block is one node's subtree.
pub(crate) struct Roots<F, V> {
    /// The root of each node above the blocks.
    pub(crate) above: Vec<F>,
    /// For each block, the root of its first leaf.
    first_leaves: Vec<F>,
    /// The roots in block 0, for each level from the block's own node down to the leaves.
    pub(crate) levels: Vec<Vec<V>>,
}

impl<F: ScalarField, V: Lanes<F>> Roots<F, V> {
    /// `root` is a root of unity whose order is twice the number of rows.
    ///
    /// A vector holds neighbouring values, so a node whose halves are whole vectors has one root for all lanes.
    /// On the levels below those, each square of vectors is transposed, and each lane has its own root.
    pub(crate) fn new(root: F, blocks: usize, block_length: usize) -> Self {
        let in_a_block = reversed_powers(root.pow([blocks as u64]), block_length);
        let level = |depth: u32| {
            let roots = &in_a_block[..1 << depth];
            let per_lane = roots.len() * V::COUNT / block_length;
            if per_lane == 0 {
                return roots.iter().map(V::splat).collect();
            }
            let vector = |at: usize| {
                let (square, mut vector) = (at / per_lane, V::splat(&F::ZERO));
                vector.load(|lane| &roots[(square * V::COUNT + lane) * per_lane + at % per_lane]);
                vector
            };
            (0..roots.len() / V::COUNT).map(vector).collect()
        };
        Self {
            above: reversed_powers(root.pow([block_length as u64]), blocks),
            first_leaves: reversed_powers(root, blocks),
            levels: (0..=block_length.ilog2()).map(level).collect(),
        }
    }

    /// For each level, what turns the roots in block 0 into those in this block.
    pub(crate) fn factors(&self, block: usize) -> Vec<F> {
        let from_the_leaves =
            std::iter::successors(Some(self.first_leaves[block]), |root| Some(root.squared()));
        let mut factors: Vec<_> = from_the_leaves.take(self.levels.len()).collect();
        factors.reverse();
        factors
    }
}
