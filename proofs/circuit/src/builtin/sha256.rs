//! SHA-256's compression function (FIPS 180-4, section 6.2.2).

use sha2::{Digest, Sha256};

use super::hash::MAX_LENGTH;
use super::{Hash, merkle_damgard};
use crate::constraints::Step;
use crate::constraints::Term::{Committed, Minus, Plus};
use crate::word::{Builder, Word};

/// Proves knowledge of a SHA-256 preimage.
pub const SHA256: Hash = Hash {
    name: "sha256",
    digest_bytes: 32,
    digest: |message| Sha256::digest(message).to_vec(),
    circuit: |length| merkle_damgard::circuit(&INITIAL, rounds, length),
    hidden_circuit: |max_length| merkle_damgard::hidden_circuit(&INITIAL, rounds, max_length),
    constraints: |length| merkle_damgard::circuit(&INITIAL, constrained_rounds, length),
    hidden_constraints: |max_length| {
        merkle_damgard::hidden_circuit(&INITIAL, constrained_rounds, max_length)
    },
    max_hidden_length: MAX_LENGTH,
};

pub(crate) const INITIAL: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

const K: [u32; 64] = [
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
];

/// The order of the additions is part of the proof format. This order separates each addition from
/// the ones it depends on, so that the processor can overlap them. It also lets K + W fold into a
/// constant where W is padding.
pub(super) fn rounds(gates: &mut Builder, state: &[Word], mut w: Vec<Word>) -> Vec<Word> {
    let mut working: [Word; 8] = std::array::from_fn(|i| state[i]);
    for t in 0..64 {
        let halves = (t == w.len()).then(|| {
            let s0 = gates.xor_rotations_and_shift(w[t - 15], [7, 18, 3]);
            let s1 = gates.xor_rotations_and_shift(w[t - 2], [17, 19, 10]);
            (gates.add(w[t - 16], s0), gates.add(w[t - 7], s1))
        });
        let [a, b, c, d, e, f, g, h] = working;
        let choice = gates.choose(e, f, g);
        let majority = gates.majority(a, b, c);
        let s1 = gates.xor_rotations(e, [6, 11, 25]);
        let s0 = gates.xor_rotations(a, [2, 13, 22]);
        let from_state = gates.add(choice, h);
        w.extend(halves.map(|(first, second)| gates.add(first, second)));
        let from_state = gates.add(from_state, s1);
        let from_message = gates.add(K[t].into(), w[t]);
        let t2 = gates.add(s0, majority);
        let t1 = gates.add(from_state, from_message);
        let next_e = gates.add(d, t1);
        working = [gates.add(t1, t2), a, b, c, next_e, e, f, g];
    }
    working.to_vec()
}

/// Constrains the 64 rounds on a chaining value and a block's 16 words, and returns the working words. If `w` has
/// all 64 words of the schedule, they are taken as they are.
///
/// Each round commits its new `e`, its new `a` and, from round 16 on, its word of the schedule. The order of each
/// sum's terms is part of the proof format. In another order, the degree could rise above 7.
pub fn constrained_rounds(
    gates: &mut Builder<Step>,
    state: &[Word],
    mut w: Vec<Word>,
) -> Vec<Word> {
    let mut working: [Word; 8] = std::array::from_fn(|i| state[i]);
    for t in 0..64 {
        if t == w.len() {
            let s0 = gates.xor_rotations_and_shift(w[t - 15], [7, 18, 3]);
            let s1 = gates.xor_rotations_and_shift(w[t - 2], [17, 19, 10]);
            w.push(gates.sum(&[Plus(s1), Plus(w[t - 7]), Plus(s0), Plus(w[t - 16]), Committed]));
        }
        let [a, b, c, d, e, f, g, h] = working;
        let (s1, choice) = (gates.xor_rotations(e, [6, 11, 25]), gates.uncommitted_choice(e, f, g));
        let k = K[t].into();
        let next_e =
            gates.sum(&[Plus(k), Plus(d), Plus(h), Plus(s1), Plus(w[t]), Committed, Plus(choice)]);
        // The new `e` is d + T1, so T1 need not be added up again.
        let (s0, majority) =
            (gates.xor_rotations(a, [2, 13, 22]), gates.uncommitted_majority(a, b, c));
        let next_a = gates.sum(&[Plus(next_e), Plus(s0), Minus(d), Committed, Plus(majority)]);
        working = [next_a, a, b, c, next_e, e, f, g];
    }
    working.to_vec()
}

/// Extends a block that is known beforehand to its whole schedule.
pub(crate) fn schedule(mut w: Vec<u32>) -> Vec<u32> {
    for t in 16..64 {
        let s0 = w[t - 15].rotate_right(7) ^ w[t - 15].rotate_right(18) ^ w[t - 15] >> 3;
        let s1 = w[t - 2].rotate_right(17) ^ w[t - 2].rotate_right(19) ^ w[t - 2] >> 10;
        w.push([w[t - 16], s0, w[t - 7], s1].into_iter().fold(0, u32::wrapping_add));
    }
    w
}
