//! The padding and chaining that SHA-1 and SHA-256 share (FIPS 180-4, sections 5.1.1 and 6).
//!
//! The initial value, the padding and the length are constants of the circuit. A prover who could
//! choose them would prove only a preimage of the compression function, not of the hash.

use std::sync::Arc;

use super::hidden::{self, BLOCK_BYTES};
use crate::constraints::Step;
use crate::constraints::Term::{Minus, Plus};
use crate::word::{Builder, Circuit, Gate, Instruction, Word};

/// Runs all the rounds on a chaining value and a block, and returns the working words.
pub(super) type Rounds<I> = fn(&mut Builder<I>, &[Word], Vec<Word>) -> Vec<Word>;

/// How a circuit ends, once the last block's rounds have run.
pub(super) trait Ending: Instruction {
    /// Adds the working words to the chaining value, which gives the digest. Returns the circuit's results.
    fn end(b: &mut Builder<Self>, chain: &[Word], working: Vec<Word>) -> Vec<Word>;
}

impl Ending for Gate {
    fn end(b: &mut Builder, chain: &[Word], working: Vec<Word>) -> Vec<Word> {
        add_each(b, chain, working).into_iter().map(|word| b.swap_bytes(word)).collect()
    }
}

impl Ending for Step {
    /// The digest is public, so the last sums need no committed bits.
    fn end(b: &mut Builder<Step>, chain: &[Word], working: Vec<Word>) -> Vec<Word> {
        for (&before, after) in chain.iter().zip(working) {
            let digest_word = b.public();
            let digest_word = b.swap_bytes(digest_word);
            b.require_sum(&[Plus(before), Plus(after), Minus(digest_word)]);
        }
        Vec::new()
    }
}

pub(super) fn add_each(
    b: &mut Builder<impl Instruction>,
    chain: &[Word],
    working: Vec<Word>,
) -> Vec<Word> {
    chain.iter().zip(working).map(|(&before, after)| b.add(before, after)).collect()
}

/// Builds the circuit for a message of `length` bytes.
pub(super) fn circuit<I: Ending>(initial: &[u32], rounds: Rounds<I>, length: usize) -> Circuit<I> {
    let blocks = (length + 9).div_ceil(BLOCK_BYTES);
    let full_blocks = length / BLOCK_BYTES;
    let routine = |first_block: usize, end: usize| {
        let (mut b, mut state) = Builder::new(if first_block == 0 { 0 } else { initial.len() });
        if first_block == 0 {
            state = initial.iter().map(|&word| word.into()).collect();
        }
        for block in first_block..end {
            let offsets = (block * BLOCK_BYTES..).step_by(4).take(16);
            let words = offsets.map(|at| padded_word(&mut b, at, length, blocks)).collect();
            let working = rounds(&mut b, &state, words);
            state = if block + 1 == blocks {
                I::end(&mut b, &state, working)
            } else {
                add_each(&mut b, &state, working)
            };
        }
        Arc::new(b.finish(&state))
    };

    let mut stages = Vec::new();
    if full_blocks > 0 {
        stages.push((routine(0, 1), 1));
    }
    if full_blocks > 1 {
        stages.push((routine(1, 2), full_blocks - 1));
    }
    stages.push((routine(full_blocks, blocks), 1));
    Circuit::new(length, stages)
}

/// The big-endian word at byte `at` of the padded message.
fn padded_word(b: &mut Builder<impl Instruction>, at: usize, length: usize, blocks: usize) -> Word {
    let bits = 8 * length as u64;
    let padding: u32 = match (length.checked_sub(at), blocks * BLOCK_BYTES - at) {
        (Some(message_bytes @ 0..4), _) => 0x8000_0000 >> (8 * message_bytes),
        (_, 8) => (bits >> 32) as u32,
        (_, 4) => bits as u32,
        _ => 0,
    };
    if at >= length {
        return padding.into();
    }
    let word = b.input();
    let word = b.swap_bytes(word);
    if padding == 0 { word } else { b.xor(word, padding.into()) }
}

/// Builds the circuit for a message of at most `max_length` bytes. The circuit compresses as many
/// blocks as the longest message needs, and keeps the chaining value of the block whose padding
/// holds the length.
pub(super) fn hidden_circuit<I: Instruction>(
    initial: &[u32],
    rounds: Rounds<I>,
    max_length: usize,
) -> Circuit<I> {
    let (blocks, words) = ((max_length + 9).div_ceil(BLOCK_BYTES), initial.len());
    // The state is the length, the bytes left, the chaining value and the result.
    let start = {
        let (mut b, _) = Builder::new(0);
        let length = hidden::length(&mut b, max_length);
        let values = initial.iter().chain(&vec![0; words]).map(|&word| word.into()).collect();
        b.finish(&[vec![length, length], values].concat())
    };
    let step = {
        let (mut b, mut state) = Builder::new(2 + 2 * words);
        let (length, left) = (state[0], state[1]);
        let block = hidden::block::<16>(&mut b, left);
        let [here, next] = [left, block.left].map(|left| hidden::plus(&mut b, left, 8));
        let [here, next] = [here, next].map(|with_length| hidden::sign(&mut b, with_length));
        let is_last = b.xor(here, next);

        let mut padded = Vec::new();
        for (&word, &mark) in block.words.iter().zip(&block.end_marks) {
            let word = b.xor(word, mark);
            padded.push(b.swap_bytes(word));
        }
        let bits = b.shift_left(length, 3);
        hidden::xor_if(&mut b, is_last, &[bits], &mut padded[15..]);

        state[1] = block.left;
        let (chain, result) = state[2..].split_at_mut(words);
        let working = rounds(&mut b, chain, padded);
        let compressed = add_each(&mut b, chain, working);
        chain.copy_from_slice(&compressed);
        hidden::xor_if(&mut b, is_last, chain, result);
        b.finish(&state)
    };
    let end = {
        let (mut b, state) = Builder::new(2 + 2 * words);
        let digest: Vec<_> = state[2 + words..].iter().map(|&word| b.swap_bytes(word)).collect();
        b.finish(&digest)
    };
    Circuit::new(
        hidden::input_bytes(blocks * BLOCK_BYTES),
        vec![(start.into(), 1), (step.into(), blocks), (end.into(), 1)],
    )
}
