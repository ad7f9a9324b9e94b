//! Gates for hashing a message whose length is secret. The input is the length, followed by whole
//! blocks.
//!
//! The circuit zeroes the bytes past the length, adds the padding itself, and treats a length that
//! exceeds the limit as 0. So every possible input hashes some message within the limit. The order
//! of the gates is part of the proof format.

use proofmill_core::Witness;
use zeroize::Zeroizing;

use crate::word::{Builder, Instruction, Word};

pub(super) const BLOCK_BYTES: usize = 64;
/// Keeps a length small enough that arithmetic on it cannot overflow into the sign bit.
const LENGTH_MASK: u32 = (1 << 25) - 1;

/// The size of an input whose blocks have `block_bytes` in all.
pub(super) fn input_bytes(block_bytes: usize) -> usize {
    size_of::<u32>() + block_bytes
}

/// Encodes a message as a circuit input of `bytes` bytes: the length, the message, then zeros.
pub(super) fn input(message: &[u8], bytes: usize) -> Witness {
    let mut input = Zeroizing::new(vec![0; bytes]);
    input[..4].copy_from_slice(&(message.len() as u32).to_le_bytes());
    input[4..][..message.len()].copy_from_slice(message);
    Witness::new(input)
}

/// Returns all ones if `a` is negative, and zero otherwise.
pub(super) fn sign(gates: &mut Builder<impl Instruction>, a: Word) -> Word {
    let top = gates.and(a, 0x8000_0000.into());
    smear(gates, top, &[1, 2, 4, 8, 16])
}

fn smear(gates: &mut Builder<impl Instruction>, word: Word, steps: &[u32]) -> Word {
    steps.iter().fold(word, |word, &by| {
        let moved = gates.rotate_right(word, by);
        gates.xor(word, moved)
    })
}

pub(super) fn plus(gates: &mut Builder<impl Instruction>, a: Word, constant: i32) -> Word {
    gates.add(a, constant.cast_unsigned().into())
}

/// Reads the message length from the input. A length above `max_length` becomes 0.
pub(super) fn length(gates: &mut Builder<impl Instruction>, max_length: usize) -> Word {
    let given = gates.input();
    let given = gates.and(given, LENGTH_MASK.into());
    let excess = plus(gates, given, -(max_length as i32) - 1);
    let fits = sign(gates, excess);
    gates.and(given, fits)
}

/// One block of the input, in little-endian words.
pub(super) struct Block<const WORDS: usize> {
    /// The message bytes, with zeros past the end of the message.
    pub(super) words: [Word; WORDS],
    /// Zeros, except for 0x80 in the first byte past the message if that byte is in this block.
    pub(super) end_marks: [Word; WORDS],
    /// The number of message bytes in this block.
    pub(super) count: Word,
    /// The number of message bytes after this block. Negative if the message ends before the block
    /// does.
    pub(super) left: Word,
}

/// Reads the next block. `left` is the number of message bytes in this block and later ones.
pub(super) fn block<const WORDS: usize>(
    gates: &mut Builder<impl Instruction>,
    left: Word,
) -> Block<WORDS> {
    const { assert!(WORDS.is_power_of_two() && 4 * WORDS <= BLOCK_BYTES) };
    let bytes = 4 * WORDS as u32;
    let next = plus(gates, left, -bytes.cast_signed());
    let (is_past, is_short) = (sign(gates, left), sign(gates, next));
    let ends_here = gates.xor(is_past, is_short);
    let within = gates.and(left, (bytes - 1).into());
    let partial = gates.and(within, ends_here);
    let is_full = gates.xor(is_short, u32::MAX.into());
    let full = gates.and(is_full, bytes.into());
    let count = gates.xor(partial, full);
    let counts = smear(gates, count, &[8, 16]);

    // In each byte, count + 127 - position has its top bit set if the byte is part of the message.
    let is_reached = gates.xor(is_past, u32::MAX.into());
    let mut before = gates.and(is_reached, 0x80.into());
    let mut block =
        Block { words: [0.into(); WORDS], end_marks: [0.into(); WORDS], count, left: next };
    for i in 0..WORDS {
        let offsets = u32::from_le_bytes([0, 1, 2, 3].map(|byte| 127 - 4 * i as u8 - byte));
        let compared = gates.add(counts, offsets.into());
        let kept = gates.and(compared, 0x8080_8080.into());
        let (given, mask) = (gates.input(), smear(gates, kept, &[1, 2, 4]));
        block.words[i] = gates.and(given, mask);

        let previous = gates.shift_left(kept, 8);
        let previous = gates.xor(previous, before);
        block.end_marks[i] = gates.xor(previous, kept);
        before = gates.shift_right(kept, 24);
    }
    block
}

/// XORs `state` into `result` where `is_last` is all ones.
pub(super) fn xor_if(
    gates: &mut Builder<impl Instruction>,
    is_last: Word,
    state: &[Word],
    result: &mut [Word],
) {
    for (kept, &word) in result.iter_mut().zip(state) {
        let chosen = gates.and(word, is_last);
        *kept = gates.xor(*kept, chosen);
    }
}
