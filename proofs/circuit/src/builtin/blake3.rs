//! BLAKE3 in its plain hashing mode, with 32 bytes of output.

use std::collections::HashMap;
use std::sync::Arc;

use super::Hash;
use super::hidden::{self, BLOCK_BYTES};
use super::sha256::INITIAL;
use crate::constraints::Step;
use crate::constraints::Term::{Committed, Plus};
use crate::word::{Builder, Circuit, Gate, Instruction, Routine, Word};

/// Proves knowledge of a BLAKE3 preimage. A message of hidden length must fit in one chunk, because
/// the shape of the hash tree would reveal the length.
pub const BLAKE3: Hash = Hash {
    name: "blake3",
    digest_bytes: 32,
    digest: |message| ::blake3::hash(message).as_bytes().to_vec(),
    circuit,
    hidden_circuit,
    constraints: circuit,
    hidden_constraints: hidden_circuit,
    max_hidden_length: CHUNK_BYTES,
};

pub(crate) const CHUNK_BYTES: usize = 1024;
pub(crate) const CHUNK_START: u32 = 1;
pub(crate) const CHUNK_END: u32 = 2;
pub(crate) const PARENT: u32 = 4;
pub(crate) const ROOT: u32 = 8;
const PERMUTATION: [usize; 16] = [2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8];
const COLUMNS: [[usize; 4]; 4] = [[0, 4, 8, 12], [1, 5, 9, 13], [2, 6, 10, 14], [3, 7, 11, 15]];
const DIAGONALS: [[usize; 4]; 4] = [[0, 5, 10, 15], [1, 6, 11, 12], [2, 7, 8, 13], [3, 4, 9, 14]];

/// The parts of BLAKE3 that differ between gates and constraints.
pub(super) trait Compression: Instruction {
    fn compress(
        gates: &mut Builder<Self>,
        chain: [Word; 8],
        m: [Word; 16],
        rest: [Word; 3],
    ) -> [Word; 8];
    /// Returns the number of the next chunk, given that of the chunk before it.
    fn next_chunk_number(gates: &mut Builder<Self>, previous: Word) -> Word;
}

impl Compression for Gate {
    fn compress(
        gates: &mut Builder,
        chain: [Word; 8],
        m: [Word; 16],
        rest: [Word; 3],
    ) -> [Word; 8] {
        compress(gates, chain, m, rest)
    }

    fn next_chunk_number(gates: &mut Builder, previous: Word) -> Word {
        hidden::plus(gates, previous, 1)
    }
}

impl Compression for Step {
    fn compress(
        gates: &mut Builder<Step>,
        chain: [Word; 8],
        m: [Word; 16],
        rest: [Word; 3],
    ) -> [Word; 8] {
        constrained_compress(gates, chain, m, rest)
    }

    fn next_chunk_number(gates: &mut Builder<Step>, _: Word) -> Word {
        gates.counter()
    }
}

fn initial_state(chain: [Word; 8], [counter, count, flags]: [Word; 3]) -> Vec<Word> {
    let constants = INITIAL.map(Word::from);
    [&chain[..], &constants[..4], &[counter, 0.into(), count, flags]].concat()
}

/// Constrains BLAKE3's compression function. `rest` is the counter, the block's length and the flags.
///
/// Each mix commits its four sums. Their order, and that of their terms, is part of the proof format.
fn constrained_compress(
    gates: &mut Builder<Step>,
    chain: [Word; 8],
    mut m: [Word; 16],
    rest: [Word; 3],
) -> [Word; 8] {
    let mut v = initial_state(chain, rest);
    for _ in 0..7 {
        for (i, [a, b, c, d]) in COLUMNS.into_iter().chain(DIAGONALS).enumerate() {
            for (word, first, second) in [(m[2 * i], 16, 12), (m[2 * i + 1], 8, 7)] {
                v[a] = gates.sum(&[Plus(v[a]), Plus(v[b]), Plus(word), Committed]);
                let mixed = gates.xor(v[d], v[a]);
                v[d] = gates.rotate_right(mixed, first);
                v[c] = gates.sum(&[Plus(v[c]), Plus(v[d]), Committed]);
                let mixed = gates.xor(v[b], v[c]);
                v[b] = gates.rotate_right(mixed, second);
            }
        }
        m = PERMUTATION.map(|from| m[from]);
    }
    std::array::from_fn(|i| gates.xor(v[i], v[i + 8]))
}

/// BLAKE3's compression function. The order of the additions is part of the proof format. Four
/// mixes are interleaved, so that no gate waits for the gate before it.
fn compress(
    gates: &mut Builder,
    chain: [Word; 8],
    mut m: [Word; 16],
    rest: [Word; 3],
) -> [Word; 8] {
    let mut v = initial_state(chain, rest);
    for _ in 0..7 {
        for (mixes, first_word) in [(COLUMNS, 0), (DIAGONALS, 8)] {
            for (half, (first, second)) in [(16, 12), (8, 7)].into_iter().enumerate() {
                for (i, [a, ..]) in mixes.into_iter().enumerate() {
                    v[a] = gates.add(v[a], m[first_word + 2 * i + half]);
                }
                for (by, [sum, term, mixed]) in [(first, [0, 1, 3]), (second, [2, 3, 1])] {
                    for mix in mixes {
                        v[mix[sum]] = gates.add(v[mix[sum]], v[mix[term]]);
                        let word = gates.xor(v[mix[mixed]], v[mix[sum]]);
                        v[mix[mixed]] = gates.rotate_right(word, by);
                    }
                }
            }
        }
        m = PERMUTATION.map(|from| m[from]);
    }
    std::array::from_fn(|i| gates.xor(v[i], v[i + 8]))
}

fn chunk<I: Compression>(
    gates: &mut Builder<I>,
    bytes: usize,
    counter: Word,
    last_flags: u32,
) -> [Word; 8] {
    let blocks = bytes.div_ceil(BLOCK_BYTES).max(1);
    (0..blocks).fold(INITIAL.map(Word::from), |chain, block| {
        let count = (bytes - block * BLOCK_BYTES).min(BLOCK_BYTES);
        let words = std::array::from_fn(|i| if 4 * i < count { gates.input() } else { 0.into() });
        let start = if block == 0 { CHUNK_START } else { 0 };
        let end = if block + 1 == blocks { CHUNK_END | last_flags } else { 0 };
        I::compress(gates, chain, words, [counter, (count as u32).into(), (start | end).into()])
    })
}

/// One step in hashing the tree. The state is the chunk counter, followed by a stack of chaining
/// values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TreeStep {
    Chunk { bytes: usize },
    Parent { is_root: bool },
}

impl TreeStep {
    fn routine<I: Compression>(self, depth: usize) -> Routine<I> {
        let (mut gates, mut state) = Builder::new(if depth == 0 { 0 } else { 1 + 8 * depth });
        match self {
            Self::Chunk { bytes } => {
                match state.first_mut() {
                    Some(counter) => *counter = I::next_chunk_number(&mut gates, *counter),
                    None => state.push(0.into()),
                }
                state.extend(chunk(&mut gates, bytes, state[0], 0));
            }
            Self::Parent { is_root } => {
                let children =
                    state.split_off(state.len() - 16).try_into().expect("two chaining values");
                let rest = [0, BLOCK_BYTES as u32, if is_root { PARENT | ROOT } else { PARENT }];
                state.retain(|_| !is_root);
                state.extend(I::compress(
                    &mut gates,
                    INITIAL.map(Word::from),
                    children,
                    rest.map(Word::from),
                ));
            }
        }
        gates.finish(&state)
    }
}

/// Builds the circuit for a message of `length` bytes. The chunk counter is a wire, not a constant,
/// so that all chunks at one stack depth can share a routine.
fn circuit<I: Compression>(length: usize) -> Circuit<I> {
    if length <= CHUNK_BYTES {
        let (mut gates, _) = Builder::new(0);
        let digest = chunk(&mut gates, length, 0.into(), ROOT);
        return Circuit::new(length, vec![(gates.finish(&digest).into(), 1)]);
    }
    let (mut routines, mut stages, mut depth) = (HashMap::new(), Vec::new(), 0);
    let mut take = |step: TreeStep, depth: usize| {
        let routine =
            routines.entry((step, depth)).or_insert_with(|| Arc::new(step.routine(depth)));
        stages.push((routine.clone(), 1));
    };
    for (index, start) in (0..length).step_by(CHUNK_BYTES).enumerate() {
        take(TreeStep::Chunk { bytes: (length - start).min(CHUNK_BYTES) }, depth);
        let is_last = start + CHUNK_BYTES >= length;
        let merges = if is_last { depth } else { index.trailing_ones() as usize };
        depth += 1;
        for _ in 0..merges {
            take(TreeStep::Parent { is_root: is_last && depth == 2 }, depth);
            depth -= 1;
        }
    }
    Circuit::new(length, stages)
}

fn hidden_circuit<I: Compression>(max_length: usize) -> Circuit<I> {
    let (blocks, (mut gates, _)) = (max_length.div_ceil(BLOCK_BYTES).max(1), Builder::new(0));
    let (mut chain, mut digest) = (INITIAL.map(Word::from), [Word::from(0); 8]);
    let (mut left, mut had_ended) = (hidden::length(&mut gates, max_length), Word::from(0));
    for index in 0..blocks {
        let block = hidden::block(&mut gates, left);
        left = block.left;
        let beyond = hidden::plus(&mut gates, left, -1);
        let has_ended = hidden::sign(&mut gates, beyond);
        let is_last = gates.xor(has_ended, std::mem::replace(&mut had_ended, has_ended));
        let end = gates.and(is_last, (CHUNK_END | ROOT).into());
        let flags = gates.xor(end, if index == 0 { CHUNK_START } else { 0 }.into());
        chain = I::compress(&mut gates, chain, block.words, [0.into(), block.count, flags]);
        hidden::xor_if(&mut gates, is_last, &chain, &mut digest);
    }
    Circuit::new(hidden::input_bytes(blocks * BLOCK_BYTES), vec![(gates.finish(&digest).into(), 1)])
}
