//! Grows all the trees together, one level at a time, and commits to their leaves.

use proofmill_core::Wiped;
use proofmill_lanes::blake3::hash_block;
use proofmill_lanes::rows::scatter;
use proofmill_lanes::{CIPHERS, Ciphers, MAX_LANES, Simd, Vector};

use super::{count_in_lanes, counter_block, message_in_lanes};
use crate::encoding::Opening;
use crate::setting::Setting;
use crate::transcript::{self, Hash, Salt};

/// Every node of every tree. Each level holds the first tree's nodes, then the second tree's, and so on.
pub(super) struct Trees {
    setting: Setting,
    levels: Vec<Wiped<u128>>,
}

/// Where, within a level, the path to a tree's hidden leaf has its sibling.
fn sibling_index(setting: Setting, delta: u128, tree: usize, level: usize) -> usize {
    tree << level | (setting.hidden_leaf(delta, tree) >> (setting.depth - level) ^ 1)
}

impl Trees {
    pub(super) fn from_roots<S: Simd>(simd: S, setting: Setting, iv: u128, roots: &[u128]) -> Self {
        let mut trees = Self::blank(setting);
        trees.levels[0][..roots.len()].copy_from_slice(roots);
        (0..setting.depth).for_each(|level| trees.expand_level(simd, iv, level));
        trees
    }

    /// The nodes on each hidden path, and the hidden leaves, get values that mean nothing.
    pub(super) fn from_openings<S: Simd>(
        simd: S,
        setting: Setting,
        iv: u128,
        delta: u128,
        openings: &[Opening],
    ) -> Self {
        let mut trees = Self::blank(setting);
        for level in 1..=setting.depth {
            trees.expand_level(simd, iv, level - 1);
            for (tree, opening) in openings.iter().enumerate() {
                trees.levels[level][sibling_index(setting, delta, tree, level)] =
                    opening.siblings[level - 1];
            }
        }
        trees
    }

    fn blank(setting: Setting) -> Self {
        let level =
            |level: usize| Wiped::new((setting.trees << level).next_multiple_of(CIPHERS), 0);
        Self { setting, levels: (0..=setting.depth).map(level).collect() }
    }

    /// Sets the level below `level` to the children of its nodes.
    fn expand_level<S: Simd>(&mut self, simd: S, iv: u128, level: usize) {
        let depth = self.setting.depth;
        let (upper, lower) = self.levels.split_at_mut(level + 1);
        let groups =
            upper[level].as_chunks::<CIPHERS>().0.iter().zip(lower[0].chunks_mut(2 * CIPHERS));
        simd.vectorize(
            #[inline(always)]
            || {
                let (mut ciphers, mut blocks) =
                    (S::Ciphers::new(simd), Wiped::new(2, [0; CIPHERS]));
                for (group, (parents, children)) in groups.enumerate() {
                    for (i, index) in (0..CIPHERS).zip(group * CIPHERS..) {
                        let (tree, node) = (index >> level, 1 << level | (index % (1 << level)));
                        let tweak = (tree << depth | node) as u32;
                        (blocks[0][i], blocks[1][i]) =
                            (counter_block(iv, tweak, 0), counter_block(iv, tweak, 1));
                    }
                    ciphers.set_keys(parents);
                    for side in blocks.iter_mut() {
                        ciphers.encrypt_each(side);
                    }
                    for (i, pair) in children.as_chunks_mut().0.iter_mut().enumerate() {
                        *pair = [blocks[0][i], blocks[1][i]];
                    }
                }
            },
        );
    }

    pub(super) fn leaves(&self) -> &[u128] {
        &self.levels[self.setting.depth]
    }

    /// Returns the commitment to each leaf.
    pub(super) fn commit<S: Simd>(&self, simd: S, salt: &Salt) -> Vec<Hash> {
        let (leaves, depth) = (self.leaves(), self.setting.depth);
        let mut commitments = vec![[0; 32]; leaves.len()];
        let groups =
            leaves.chunks_exact(S::V::LANES).zip(commitments.chunks_exact_mut(S::V::LANES));
        simd.vectorize(
            #[inline(always)]
            || {
                let mut message =
                    Wiped::new(1, message_in_lanes(simd, &transcript::leaf_message(salt, 0, 0, 0)));
                let mut words = Wiped::new(4, [[0; 4]; MAX_LANES]);
                for (group, (leaves, commitments)) in groups.enumerate() {
                    for (lane, leaf) in leaves.iter().enumerate() {
                        for (row, word) in words.iter_mut().zip(leaf.to_le_bytes().as_chunks().0) {
                            row[lane] = *word;
                        }
                    }
                    for (vector, row) in message[0][10..14].iter_mut().zip(words.iter()) {
                        *vector = simd.load(row.as_flattened());
                    }
                    let first = group * S::V::LANES;
                    message[0][14] = simd.splat((first >> depth) as u32);
                    message[0][15] = count_in_lanes(simd, (first % (1 << depth)) as u32);
                    scatter(simd, &hash_block(simd, &message[0]), commitments, 0);
                }
            },
        );
        commitments
    }

    /// Opens every leaf but those that Δ hides. This consumes the trees, because a second opening would reveal the
    /// witness.
    pub(super) fn open(self, salt: &Salt, delta: u128) -> Vec<Opening> {
        let setting = self.setting;
        let opening = |tree| {
            let hidden = setting.hidden_leaf(delta, tree);
            let leaf = self.leaves()[tree << setting.depth | hidden];
            let sibling =
                |level: usize| self.levels[level][sibling_index(setting, delta, tree, level)];
            Opening {
                hidden_commitment: transcript::leaf_commitment(salt, leaf, tree, hidden),
                siblings: (1..=setting.depth).map(sibling).collect(),
            }
        };
        (0..setting.trees).map(opening).collect()
    }
}
