//! The prover, in three moves. A test can cheat between any two of them.

use super::field::multiply;
use super::{
    Vector, bit, check, columns_and_sum, grow, linear_hash, siblings, transpose, xor_into,
};
use crate::Instance;
use crate::encoding::{Body, Opening, blocks_of};
use crate::setting::{Layout, Setting};
use crate::transcript::{self, Challenge, Coins, Hash, Salt};

/// The prover after step 4.
#[derive(Clone)]
pub(crate) struct Committed {
    pub(crate) layout: Layout,
    salt: Salt,
    pub(crate) w: Vector,
    pub(crate) trees: Vec<Vec<Option<u128>>>,
    pub(crate) commitments: Vec<Hash>,
    pub(crate) columns: Vec<Vector>,
    pub(crate) corrections: Vec<u8>,
}

/// The prover after step 7.
#[derive(Clone)]
pub(crate) struct Answered {
    pub(crate) committed: Committed,
    pub(crate) hash_of_w: [u128; 2],
    pub(crate) second: Hash,
    pub(crate) answers: Vec<u128>,
}

/// Makes the proof file for these committed bits, whether or not they satisfy the constraints.
pub(crate) fn prove(
    instance: &Instance,
    setting: Setting,
    bits: &[u8],
    entropy: &[u8; 32],
) -> Vec<u8> {
    let answered = commit(instance, setting, bits, entropy).answer(instance);
    answered.open(answered.grind()).write(instance.header)
}

pub(crate) fn commit(
    instance: &Instance,
    setting: Setting,
    bits: &[u8],
    entropy: &[u8; 32],
) -> Committed {
    // Step 1.
    let layout = Layout::new(setting, instance.constraints);
    let Coins { salt, roots, masks } = Coins::derive(entropy, instance.header, layout, bits);
    let iv = transcript::start(instance.header, setting, &salt).iv;

    // Step 2.
    let mut padded = bits.to_vec();
    padded.resize(16 * layout.circuit_blocks, 0);
    let w: Vector = blocks_of(&padded).chain(masks.iter().copied()).collect();

    let (mut trees, mut commitments) = (Vec::new(), Vec::new());
    let (mut columns, mut corrections) = (Vec::new(), Vec::new());
    for (i, &root) in roots.iter().enumerate() {
        // Step 3.
        let mut nodes = vec![None; 2 * setting.leaves_per_tree()];
        nodes[1] = Some(root);
        grow(&mut nodes, iv, i);
        let leaves = nodes[setting.leaves_per_tree()..].iter().flatten().copied().enumerate();
        commitments
            .extend(leaves.clone().map(|(j, leaf)| transcript::leaf_commitment(&salt, leaf, i, j)));

        // Step 4.
        let (tree_columns, mut correction) = columns_and_sum(layout, iv, i, leaves);
        xor_into(&mut correction, &w);
        columns.extend(tree_columns);
        corrections.extend(correction.into_iter().flat_map(u128::to_le_bytes));
        trees.push(nodes);
    }
    Committed { layout, salt, w, trees, commitments, columns, corrections }
}

/// `Check(z, y)` at each `y` from 1 to `d`, where `z = w + v·y`.
pub(crate) fn answers(
    instance: &Instance,
    layout: Layout,
    weights: &[u128],
    w: &[u128],
    tags: &[u128],
) -> Vec<u128> {
    let answer = |y| {
        let z: Vec<_> =
            tags.iter().enumerate().map(|(r, &tag)| bit(w, r) ^ multiply(tag, y)).collect();
        check(instance, layout, weights, &z, y)
    };
    (1..=layout.degree as u128).map(answer).collect()
}

impl Committed {
    pub(crate) fn answer(self, instance: &Instance) -> Answered {
        // Step 5.
        let start = transcript::start(instance.header, self.layout.setting, &self.salt);
        let first = transcript::first(&start.statement_hash, &self.commitments, &self.corrections);

        // Step 6.
        let hash_of_w = linear_hash(first.keys, &self.w);
        let column_hashes: Vec<_> =
            self.columns.iter().map(|column| linear_hash(first.keys, column)).collect();
        let second = transcript::second(&first.hash, &hash_of_w, &column_hashes);
        let weights = transcript::weights(&second, instance.constraints.equations());

        // Step 7.
        let answers = answers(instance, self.layout, &weights, &self.w, &transpose(&self.columns));
        Answered { committed: self, hash_of_w, second, answers }
    }
}

impl Answered {
    /// The challenge for each value of the counter in turn.
    pub(crate) fn challenges(&self) -> impl Iterator<Item = Challenge> {
        let third = transcript::third(&self.second, &self.answers);
        (0..).map(move |counter| Challenge::new(&third, counter))
    }

    /// Step 8.
    pub(crate) fn grind(&self) -> Challenge {
        self.challenges()
            .find(|challenge| challenge.is_usable(self.committed.layout.setting))
            .unwrap()
    }

    /// Step 9.
    pub(crate) fn open(&self, challenge: Challenge) -> Body<'_> {
        let Committed { layout, salt, ref trees, ref commitments, ref corrections, .. } =
            self.committed;
        let setting = layout.setting;
        let opening = |(i, nodes): (usize, &Vec<Option<u128>>)| {
            let hidden = setting.hidden_leaf(challenge.delta(setting), i);
            Opening {
                hidden_commitment: commitments[i * setting.leaves_per_tree() + hidden],
                siblings: siblings(setting.depth, hidden).map(|n| nodes[n].unwrap()).collect(),
            }
        };
        let openings = trees.iter().enumerate().map(opening).collect();
        let (hash_of_w, answers) = (self.hash_of_w, self.answers.clone());
        Body { layout, salt, challenge, hash_of_w, answers, corrections, openings }
    }
}
