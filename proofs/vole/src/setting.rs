//! The protocol's parameters, and the sizes that follow from them.

use proofmill_circuit::constraints::{Constraints, MAX_DEGREE};

/// The level of every setting.
pub(crate) const SECURITY_BITS: u32 = 128;

/// A trade between a proof's size and the time to make it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The value of the option `size`.
    pub name: &'static str,
    /// The first byte of the proof's body.
    pub(crate) byte: u8,
    /// The number of trees, τ.
    pub(crate) trees: usize,
    /// The depth of each tree, k.
    pub(crate) depth: usize,
    /// How many bits of the last challenge must be zero, g.
    pub(crate) grinding_bits: usize,
}

impl Setting {
    /// The default.
    pub const FAST: Self = Self { name: "fast", byte: 0, trees: 15, depth: 8, grinding_bits: 11 };
    /// Proofs are a quarter smaller than under [`FAST`](Self::FAST), and take longer.
    pub const SMALL: Self =
        Self { name: "small", byte: 1, trees: 11, depth: 11, grinding_bits: 10 };

    pub(crate) const ALL: [Self; 2] = [Self::FAST, Self::SMALL];

    pub(crate) fn from_byte(byte: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|setting| setting.byte == byte)
    }

    /// The number of bits in Δ, which is also the number of columns.
    pub(crate) const fn columns(self) -> usize {
        self.trees * self.depth
    }

    pub(crate) fn leaves_per_tree(self) -> usize {
        1 << self.depth
    }

    /// The leaf that Δ hides in a tree.
    pub(crate) fn hidden_leaf(self, delta: u128, tree: usize) -> usize {
        (delta >> (tree * self.depth)) as usize % self.leaves_per_tree()
    }

    /// A cheater wins if the grinding holds and Δ is one of at most `MAX_DEGREE` values.
    const fn security_bits(self) -> u32 {
        (self.columns() + self.grinding_bits) as u32 - MAX_DEGREE.next_power_of_two().ilog2()
    }
}

const _: () = assert!(Setting::FAST.security_bits() >= SECURITY_BITS);
const _: () = assert!(Setting::SMALL.security_bits() >= SECURITY_BITS);

/// The sizes of one proof. They come from the statement and the setting, and never from the proof.
///
/// The committed vector `w` is counted in *blocks* of 128 bits. It holds the circuit's bits, then `degree − 1`
/// masks that hide the answers, and then two masks that hide `U(w)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) setting: Setting,
    /// The blocks that hold the circuit's committed bits.
    pub(crate) circuit_blocks: usize,
    /// The degree of the constraints, d.
    pub(crate) degree: usize,
}

impl Layout {
    pub(crate) fn new(setting: Setting, constraints: &Constraints) -> Self {
        let circuit_blocks = constraints.committed_bits().div_ceil(128);
        Self { setting, circuit_blocks, degree: constraints.degree() }
    }

    pub(crate) fn masks(self) -> usize {
        self.degree + 1
    }

    /// The length of `w`, B.
    pub(crate) fn blocks(self) -> usize {
        self.circuit_blocks + self.masks()
    }

    pub(crate) fn body_bytes(self) -> usize {
        let Setting { trees, depth, .. } = self.setting;
        trees * (16 * self.blocks() + 16 * depth + 32) + 16 * self.degree + 101
    }
}
