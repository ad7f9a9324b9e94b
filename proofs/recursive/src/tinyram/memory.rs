//! The lines of memory and of the public tape, and the Merkle tree over them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use ark_ff::{AdditiveGroup, BigInt};
use zeroize::Zeroizing;

use super::{LINE_BYTES, Words};
use crate::Field;
use crate::poseidon::{Purpose, RATE, digest};

/// A node's children.
pub(super) type Children = [Field; RATE];

/// The lines, indexed by line number. An absent line is all zeros. Each line is boxed, so that the
/// map leaves no copy of a secret behind when it moves entries.
#[derive(Clone, Default)]
pub(super) struct Lines(BTreeMap<u32, Box<Zeroizing<[u8; LINE_BYTES]>>>);

/// Some bytes within one line.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) line: u32,
    offset: usize,
    bytes: usize,
}

impl Span {
    /// Returns a span of memory. The address is rounded down to a multiple of `bytes`.
    pub(super) fn at(address: u32, bytes: usize) -> Self {
        let offset = address as usize % LINE_BYTES / bytes * bytes;
        Self { line: address / LINE_BYTES as u32, offset, bytes }
    }

    /// The word that starts at this byte of the public tape.
    pub(super) fn on_tape(position: u32, words: Words) -> Self {
        let span = Self::at(position, words.bytes());
        Self { line: words.tape_line() + span.line, ..span }
    }
}

impl Lines {
    /// Creates the lines as they are when a run starts.
    pub(super) fn new(words: Words, program: &[u64], tape: &[u32]) -> Self {
        let mut lines = Self::default();
        for (address, &double_word) in (0..).step_by(2 * words.bytes()).zip(program) {
            lines.store(Span::at(address, 2 * words.bytes()), double_word);
        }
        for (position, &word) in (0..).step_by(words.bytes()).zip(tape) {
            lines.store(Span::on_tape(position, words), word.into());
        }
        lines
    }

    /// Returns the numbers of the lines that are present, in order.
    pub(super) fn numbers(&self) -> Vec<u32> {
        self.0.keys().copied().collect()
    }

    pub(super) fn load(&self, Span { line, offset, bytes }: Span) -> u64 {
        let stored = self.0.get(&line).map_or(&[][..], |line| &line[offset..offset + bytes]);
        stored.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    pub(super) fn store(&mut self, Span { line, offset, bytes }: Span, number: u64) {
        self.0.entry(line).or_default()[offset..offset + bytes]
            .copy_from_slice(&number.to_le_bytes()[..bytes]);
    }

    /// A line as one little-endian number.
    pub(super) fn leaf(&self, line: u32) -> Field {
        let limb = |index: usize| match 8 * index {
            LINE_BYTES => 0,
            offset => self.load(Span { line, offset, bytes: 8 }),
        };
        Field::new(BigInt(std::array::from_fn(limb)))
    }
}

/// The hash of an all-zero subtree at each level, from the leaves up.
static EMPTY: LazyLock<Vec<Field>> = LazyLock::new(|| {
    let parent = |child: &Field| Some(digest(Purpose::Node, &[*child; RATE]));
    std::iter::successors(Some(Field::ZERO), parent).take(1 + Words::Long.levels()).collect()
});

/// A sparse Merkle tree, which stores only the nodes above lines that were written.
pub(super) struct Tree {
    levels: usize,
    nodes: BTreeMap<(usize, u32), Box<Zeroizing<Field>>>,
}

impl Tree {
    pub(super) fn of(words: Words, lines: &Lines) -> Self {
        let mut tree = Self { levels: words.levels(), nodes: BTreeMap::new() };
        tree.write(lines, lines.0.keys().copied().collect());
        tree
    }

    /// Updates the tree for the lines whose numbers are in `changed`.
    pub(super) fn write(&mut self, lines: &Lines, mut changed: BTreeSet<u32>) {
        for level in 0..=self.levels {
            for &index in &changed {
                let node = match level.checked_sub(1) {
                    None => lines.leaf(index),
                    Some(below) => {
                        digest(Purpose::Node, &self.siblings(below, index * RATE as u32))
                    }
                };
                self.nodes.insert((level, index), Box::new(node.into()));
            }
            changed = changed.iter().map(|index| index / RATE as u32).collect();
        }
    }

    fn node(&self, level: usize, index: u32) -> Field {
        self.nodes.get(&(level, index)).map_or(EMPTY[level], |node| ***node)
    }

    /// Returns a node together with its siblings.
    fn siblings(&self, level: usize, index: u32) -> Children {
        std::array::from_fn(|at| self.node(level, index / RATE as u32 * RATE as u32 + at as u32))
    }

    pub(super) fn root(&self) -> Field {
        self.node(self.levels, 0)
    }

    /// The root's children. The first half covers memory, and the second half covers the tape.
    pub(super) fn top(&self) -> Children {
        self.siblings(self.levels - 1, 0)
    }

    /// Returns a line's Merkle path: the line with its siblings, then the parent with its siblings,
    /// and so on.
    pub(super) fn path(&self, line: u32) -> Zeroizing<Vec<Children>> {
        Zeroizing::new(
            (0..self.levels).map(|level| self.siblings(level, line >> (3 * level))).collect(),
        )
    }
}
