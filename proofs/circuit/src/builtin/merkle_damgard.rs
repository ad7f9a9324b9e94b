//! The padding and chaining that SHA-1 and SHA-256 share (FIPS 180-4, sections 5.1.1 and 6).
//!
//! The initial value, the padding and the length are constants of the circuit. A prover who could
//! choose them would show a preimage of the compression function only.

use std::sync::Arc;

use crate::word::{Builder, Circuit, Word};

const BLOCK_BYTES: usize = 64;

pub(super) type Compress = fn(&mut Builder, &[Word], Vec<Word>) -> Vec<Word>;

/// The circuit for a message of `length` bytes.
pub(super) fn circuit(initial: &[u32], compress: Compress, length: usize) -> Circuit {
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
            state = compress(&mut b, &state, words);
        }
        if end == blocks {
            state = state.into_iter().map(|word| b.swap_bytes(word)).collect();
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
fn padded_word(b: &mut Builder, at: usize, length: usize, blocks: usize) -> Word {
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
