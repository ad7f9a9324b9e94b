//! SHA-1's compression function (FIPS 180-4, section 6.1.2).

use ::sha1::{Digest, Sha1};

use super::hash::MAX_LENGTH;
use super::{Hash, merkle_damgard};
use crate::constraints::Step;
use crate::constraints::Term::{Committed, Plus};
use crate::word::{Builder, Instruction, Word};

/// Proves knowledge of a SHA-1 preimage.
pub const SHA1: Hash = Hash {
    name: "sha1",
    digest_bytes: 20,
    digest: |message| Sha1::digest(message).to_vec(),
    circuit: |length| merkle_damgard::circuit(&INITIAL, rounds, length),
    hidden_circuit: |max_length| merkle_damgard::hidden_circuit(&INITIAL, rounds, max_length),
    constraints: |length| merkle_damgard::circuit(&INITIAL, constrained_rounds, length),
    hidden_constraints: |max_length| {
        merkle_damgard::hidden_circuit(&INITIAL, constrained_rounds, max_length)
    },
    max_hidden_length: MAX_LENGTH,
};

pub(crate) const INITIAL: [u32; 5] = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0];
const K: [u32; 4] = [0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6];

/// The order of the additions is part of the proof format.
pub(super) fn rounds(gates: &mut Builder, state: &[Word], mut w: Vec<Word>) -> Vec<Word> {
    let mut working: [Word; 5] = std::array::from_fn(|i| state[i]);
    for t in 0..80 {
        extend_schedule(gates, &mut w, t);
        let [a, b, c, d, e] = working;
        let f = match t / 20 {
            0 => gates.choose(b, c, d),
            2 => gates.majority(b, c, d),
            _ => xor_all(gates, b, &[c, d]),
        };
        let rotated_a = gates.rotate_right(a, 27);
        let from_state = gates.add(f, e);
        let from_message = gates.add(K[t / 20].into(), w[t]);
        let from_state = gates.add(from_state, rotated_a);
        let next_a = gates.add(from_state, from_message);
        working = [next_a, a, gates.rotate_right(b, 2), c, d];
    }
    working.to_vec()
}

/// Constrains the 80 rounds on a chaining value and a block's 16 words, and returns the working words.
///
/// Each round commits its new `a`. The order of the sum's terms is part of the proof format.
pub(super) fn constrained_rounds(
    gates: &mut Builder<Step>,
    state: &[Word],
    mut w: Vec<Word>,
) -> Vec<Word> {
    let mut working: [Word; 5] = std::array::from_fn(|i| state[i]);
    for t in 0..80 {
        extend_schedule(gates, &mut w, t);
        let [a, b, c, d, e] = working;
        let f = match t / 20 {
            0 => gates.uncommitted_choice(b, c, d),
            2 => gates.uncommitted_majority(b, c, d),
            _ => xor_all(gates, b, &[c, d]),
        };
        let (k, rotated_a) = (K[t / 20].into(), gates.rotate_right(a, 27));
        let next_a =
            gates.sum(&[Plus(k), Plus(rotated_a), Plus(e), Plus(w[t]), Committed, Plus(f)]);
        working = [next_a, a, gates.rotate_right(b, 2), c, d];
    }
    working.to_vec()
}

/// Adds the word of round `t` to the schedule, unless that word is one of the block's own.
fn extend_schedule(gates: &mut Builder<impl Instruction>, w: &mut Vec<Word>, t: usize) {
    if t >= 16 {
        let mixed = xor_all(gates, w[t - 3], &[w[t - 8], w[t - 14], w[t - 16]]);
        w.push(gates.rotate_right(mixed, 31));
    }
}

fn xor_all(gates: &mut Builder<impl Instruction>, first: Word, rest: &[Word]) -> Word {
    rest.iter().fold(first, |sum, &term| gates.xor(sum, term))
}
