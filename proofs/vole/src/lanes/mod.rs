//! The fast path, written once over the vectors of `proofmill-lanes`.
//!
//! Nearly all the time goes to two steps: expanding the leaves into columns (`streams`), and running the
//! constraints in the field (`check`). No branch or address depends on the committed bits, a node, a column or a
//! tag.

mod check;
mod field;
pub(crate) mod grind;
pub(crate) mod matrix;
pub(crate) mod prover;
mod streams;
mod trees;
pub(crate) mod verifier;

use proofmill_lanes::{Block, MAX_LANES, Simd, Vector};

/// The AES input for a stream's block: `iv` with `counter` added to its lowest word and `tweak` to its highest.
#[inline(always)]
fn counter_block(iv: u128, tweak: u32, counter: u32) -> u128 {
    let lowest = (iv as u32).wrapping_add(counter);
    (iv >> 32 << 32 | u128::from(lowest)).wrapping_add(u128::from(tweak) << 96)
}

#[inline(always)]
fn xor_into(sum: &mut [u128], terms: impl IntoIterator<Item = u128>) {
    for (sum, term) in sum.iter_mut().zip(terms) {
        *sum ^= term;
    }
}

/// Puts the same 64-byte message in every lane.
#[inline(always)]
fn message_in_lanes<S: Simd>(simd: S, message: &[u8; 64]) -> Block<S::V> {
    let mut block = [simd.splat(0); 16];
    for (vector, word) in block.iter_mut().zip(message.as_chunks().0) {
        *vector = simd.splat(u32::from_le_bytes(*word));
    }
    block
}

/// `first` in lane 0, `first + 1` in lane 1, and so on.
#[inline(always)]
fn count_in_lanes<S: Simd>(simd: S, first: u32) -> S::V {
    let numbers: [_; MAX_LANES] = std::array::from_fn(|lane| (lane as u32).to_le_bytes());
    simd.load(numbers.as_flattened()).wrapping_add(simd.splat(first))
}
