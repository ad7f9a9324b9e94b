//! The protocol in plain code, to read and to test the fast path against. This code is slow, takes no care of
//! secrets, and is built only for tests. The steps are numbered as in `docs/format-vole.md`.

pub(crate) mod field;
pub(crate) mod prover;
pub(crate) mod verifier;

use aes::Aes128Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use proofmill_circuit::constraints::{Algebra, Equation};

use self::field::{multiply, pack};
use crate::Instance;
use crate::setting::Layout;

/// A vector of `B` blocks, such as `w`, a stream or a column.
pub(crate) type Vector = Vec<u128>;

pub(crate) fn xor_into(sum: &mut [u128], term: &[u128]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum ^= term);
}

/// AES-128 in counter mode. The counter is added to the lowest word of `iv`, and the tweak to the highest.
pub(crate) fn prg(key: u128, iv: u128, tweak: u32, blocks: usize) -> Vector {
    let cipher = Aes128Enc::new(&key.to_le_bytes().into());
    let block = |counter: u32| {
        let mut words = [0, 32, 64, 96].map(|shift| (iv >> shift) as u32);
        (words[0], words[3]) = (words[0].wrapping_add(counter), words[3].wrapping_add(tweak));
        let mut bytes =
            words.iter().rfold(0, |sum, &word| sum << 32 | u128::from(word)).to_le_bytes().into();
        cipher.encrypt_block(&mut bytes);
        u128::from_le_bytes(bytes.into())
    };
    (0..blocks as u32).map(block).collect()
}

/// Fills in every node of a tree that lies below a known one. Node 1 is the root, and the second half of `nodes`
/// holds the leaves.
pub(crate) fn grow(nodes: &mut [Option<u128>], iv: u128, tree: usize) {
    let leaves = nodes.len() / 2;
    for n in 1..leaves {
        if let Some(node) = nodes[n] {
            let children = prg(node, iv, (tree * leaves + n) as u32, 2);
            (nodes[2 * n], nodes[2 * n + 1]) = (Some(children[0]), Some(children[1]));
        }
    }
}

/// The numbers of the siblings of the path to a leaf, from the top.
pub(crate) fn siblings(depth: usize, leaf: usize) -> impl Iterator<Item = usize> {
    (0..depth).rev().map(move |height| ((1 << depth) + leaf) >> height ^ 1)
}

/// Expands leaves, each given with its place. Returns the tree's columns, and the sum of all the streams.
pub(crate) fn columns_and_sum(
    layout: Layout,
    iv: u128,
    tree: usize,
    leaves: impl Iterator<Item = (usize, u128)>,
) -> (Vec<Vector>, Vector) {
    let mut sum = vec![0; layout.blocks()];
    let mut columns = vec![sum.clone(); layout.setting.depth];
    for (place, leaf) in leaves {
        let stream = prg(leaf, iv, 1 << 31 | tree as u32, layout.blocks());
        xor_into(&mut sum, &stream);
        for (bit, column) in columns.iter_mut().enumerate() {
            if place >> bit & 1 == 1 {
                xor_into(column, &stream);
            }
        }
    }
    (columns, sum)
}

/// `U(x)`, a linear hash that shows whether all trees hold the same `w`.
pub(crate) fn linear_hash(keys: [u128; 2], x: &[u128]) -> [u128; 2] {
    let (hashed, masks) = x.split_at(x.len() - 2);
    [0, 1].map(|m| masks[m] ^ hashed.iter().rfold(0, |sum, &block| multiply(sum ^ block, keys[m])))
}

pub(crate) fn bit(vector: &[u128], index: usize) -> u128 {
    vector[index / 128] >> (index % 128) & 1
}

/// Bit `c` of row `r` is bit `r` of column `c`.
pub(crate) fn transpose(columns: &[Vector]) -> Vec<u128> {
    let row = |r| columns.iter().rfold(0, |row, column| row << 1 | bit(column, r));
    (0..128 * columns[0].len()).map(row).collect()
}

struct Field<'a> {
    z: &'a [u128],
    equations: Vec<Equation<u128>>,
}

impl Algebra for Field<'_> {
    type Value = u128;

    fn constant(&self, bit: bool) -> u128 {
        bit.into()
    }

    fn committed(&self, index: usize) -> u128 {
        self.z[index]
    }

    fn add(&self, a: u128, b: u128) -> u128 {
        a ^ b
    }

    fn multiply(&self, a: u128, b: u128) -> u128 {
        multiply(a, b)
    }

    fn require_zero(&mut self, equation: &Equation<u128>) {
        self.equations.push(*equation);
    }
}

/// Runs the constraints with `z` in place of the committed bits.
pub(crate) fn equations(instance: &Instance, z: &[u128]) -> Vec<Equation<u128>> {
    let mut field = Field { z, equations: Vec::new() };
    instance.constraints.evaluate(instance.public, &mut field).unwrap();
    field.equations
}

/// `Check(z, y)`. With `z = w + v·y`, this is a polynomial in `y` that is zero at 0 if the constraints hold.
pub(crate) fn check(
    instance: &Instance,
    layout: Layout,
    weights: &[u128],
    z: &[u128],
    y: u128,
) -> u128 {
    let equations = equations(instance, z);
    assert_eq!(equations.len(), weights.len());
    let weighted =
        equations.iter().zip(weights).map(|(equation, &alpha)| multiply(pack(equation), alpha));

    let masks = z.chunks(128).skip(layout.circuit_blocks).take(layout.degree - 1);
    weighted.fold(masks.rfold(0, |sum, mask| multiply(sum ^ pack(mask), y)), |sum, term| sum ^ term)
}
