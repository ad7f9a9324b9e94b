//! Keccak-256, as Ethereum uses it, and SHA3-256 (FIPS 202). They differ only in one byte of padding.
//!
//! The state has 25 lanes of 64 bits, held as 50 words. Lane `(x, y)` starts at word `2 · (x + 5y)`, with its
//! low half. The order of the ANDs and of the committed words is part of the proof format.

use std::array::from_fn;
use std::sync::Arc;

use sha3::{Digest, Keccak256, Sha3_256};

use super::hash::MAX_LENGTH;
use super::{Hash, hidden};
use crate::constraints::Step;
use crate::word::{Builder, Circuit, Gate, Instruction, Word};

/// Proves knowledge of a Keccak-256 preimage.
pub const KECCAK256: Hash =
    sponge::<0x01>("keccak256", |message| Keccak256::digest(message).to_vec());

/// Proves knowledge of a SHA3-256 preimage.
pub const SHA3_256: Hash = sponge::<0x06>("sha3-256", |message| Sha3_256::digest(message).to_vec());

/// `MARK` is the first byte of the padding.
const fn sponge<const MARK: u8>(name: &'static str, digest: fn(&[u8]) -> Vec<u8>) -> Hash {
    Hash {
        name,
        digest_bytes: 4 * DIGEST_WORDS,
        digest,
        circuit: |length| circuit(MARK, length),
        hidden_circuit: |max_length| hidden_circuit(MARK, max_length),
        constraints: |length| circuit(MARK, length),
        hidden_constraints: |max_length| hidden_circuit(MARK, max_length),
        max_hidden_length: MAX_LENGTH,
    }
}

const STATE_WORDS: usize = 50;
const BLOCK_WORDS: usize = 34;
const BLOCK_BYTES: usize = 4 * BLOCK_WORDS;
const DIGEST_WORDS: usize = 8;
const ROUNDS: usize = 24;
/// The padding's last bit, in the last word of the last block.
const END_BIT: u32 = 1 << 31;

type State = [Word; STATE_WORDS];
type Lane = [Word; 2];

/// The constants of ι, from the shift register of FIPS 202, section 3.2.5.
const ROUND_CONSTANTS: [u64; ROUNDS] = {
    let (mut constants, mut register, mut step) = ([0; ROUNDS], 1u8, 0);
    while step < 7 * ROUNDS {
        constants[step / 7] |= ((register & 1) as u64) << ((1 << (step % 7)) - 1);
        register = register << 1 ^ (0x71 * (register >> 7));
        step += 1;
    }
    constants
};

/// The permutation, which differs between gates and constraints.
pub(super) trait Permutation: Instruction {
    fn permute(gates: &mut Builder<Self>, state: State) -> State;
    /// Permutes the state for the last time, and returns the circuit's results.
    fn squeeze(gates: &mut Builder<Self>, state: State) -> Vec<Word>;
}

impl Permutation for Gate {
    fn permute(gates: &mut Builder, state: State) -> State {
        (0..ROUNDS).fold(state, |state, number| round(gates, state, number, Builder::and))
    }

    fn squeeze(gates: &mut Builder, state: State) -> Vec<Word> {
        Self::permute(gates, state)[..DIGEST_WORDS].to_vec()
    }
}

impl Permutation for Step {
    fn permute(gates: &mut Builder<Step>, state: State) -> State {
        constrain_rounds(gates, state, 0)
    }

    /// The digest is public, so its words need not be committed.
    fn squeeze(gates: &mut Builder<Step>, state: State) -> Vec<Word> {
        constrain_rounds(gates, state, DIGEST_WORDS);
        Vec::new()
    }
}

/// Constrains the permutation, by committing every fourth state. The constraints have degree 8.
///
/// Three rounds and θ, ρ and π, run forwards, must meet χ run backwards from the committed state. The first
/// `public_words` of the last state are public.
fn constrain_rounds(gates: &mut Builder<Step>, mut state: State, public_words: usize) -> State {
    for fourth in (3..ROUNDS).step_by(4) {
        for number in fourth - 3..fourth {
            state = round(gates, state, number, Builder::uncommitted_and);
        }
        let before = theta_rho_pi(gates, state);
        let after: State = from_fn(|i| {
            if fourth == ROUNDS - 1 && i < public_words {
                let word = gates.public();
                return iota(gates, word, i, fourth);
            }
            let [a, b, c, ..] = row_from(&before, i);
            gates.commit(&[a, b, c], |words| words[0] ^ (!words[1] & words[2]))
        });
        for (i, &forwards) in before.iter().enumerate() {
            let [a, b, c, d, e] = row_from(&after, i);
            let inner = chi(gates, [c, d, e], Builder::uncommitted_and);
            let backwards = chi(gates, [a, b, inner], Builder::uncommitted_and);
            gates.require_equal(forwards, backwards);
        }
        state = from_fn(|i| iota(gates, after[i], i, fourth));
    }
    state
}

type And<I> = fn(&mut Builder<I>, Word, Word) -> Word;

fn round<I: Instruction>(
    gates: &mut Builder<I>,
    state: State,
    number: usize,
    and: And<I>,
) -> State {
    let mixed = theta_rho_pi(gates, state);
    from_fn(|i| {
        let [a, b, c, ..] = row_from(&mixed, i);
        let word = chi(gates, [a, b, c], and);
        iota(gates, word, i, number)
    })
}

/// Word `i`, and the same half of the next four lanes in its row.
fn row_from(state: &State, i: usize) -> [Word; 5] {
    from_fn(|step| state[i - i % 10 + (i + 2 * step) % 10])
}

/// `a ^ (!b & c)`.
fn chi<I: Instruction>(gates: &mut Builder<I>, [a, b, c]: [Word; 3], and: And<I>) -> Word {
    let not_b = gates.xor(b, u32::MAX.into());
    let product = and(gates, not_b, c);
    gates.xor(a, product)
}

/// Applies ι to word `i` of the state.
fn iota(gates: &mut Builder<impl Instruction>, word: Word, i: usize, round: usize) -> Word {
    if i >= 2 {
        return word;
    }
    gates.xor(word, ((ROUND_CONSTANTS[round] >> (32 * i)) as u32).into())
}

fn theta_rho_pi(gates: &mut Builder<impl Instruction>, state: State) -> State {
    let lane = |x: usize, y: usize| -> Lane { from_fn(|half| state[2 * (x + 5 * y) + half]) };
    let parities: [Lane; 5] =
        from_fn(|x| (1..5).fold(lane(x, 0), |sum, y| xor_lanes(gates, sum, lane(x, y))));
    let effects: [Lane; 5] = from_fn(|x| {
        let rotated = rotate_lane_left(gates, parities[(x + 1) % 5], 1);
        xor_lanes(gates, parities[(x + 4) % 5], rotated)
    });

    let mut moved = state;
    moved[..2].copy_from_slice(&xor_lanes(gates, lane(0, 0), effects[0]));
    // ρ visits the other lanes in the order in which π moves each onto the next.
    let (mut x, mut y) = (1, 0);
    for step in 1..=24 {
        let mixed = xor_lanes(gates, lane(x, y), effects[x]);
        (x, y) = (y, (2 * x + 3 * y) % 5);
        let rotated = rotate_lane_left(gates, mixed, step * (step + 1) / 2 % 64);
        moved[2 * (x + 5 * y)..][..2].copy_from_slice(&rotated);
    }
    moved
}

fn xor_lanes(gates: &mut Builder<impl Instruction>, a: Lane, b: Lane) -> Lane {
    from_fn(|half| gates.xor(a[half], b[half]))
}

/// Rotates each half, and then swaps the bits that wrapped around. `by` is never a multiple of 32.
fn rotate_lane_left(gates: &mut Builder<impl Instruction>, [low, high]: Lane, by: u32) -> Lane {
    let halves = if by < 32 { [low, high] } else { [high, low] };
    let [low, high] = halves.map(|half| gates.rotate_right(half, 32 - by % 32));
    let difference = gates.xor(low, high);
    let wrapped = gates.and(difference, ((1 << (by % 32)) - 1).into());
    xor_lanes(gates, [low, high], [wrapped; 2])
}

/// Builds the circuit for a message of `length` bytes.
fn circuit<I: Permutation>(mark: u8, length: usize) -> Circuit<I> {
    let full_blocks = length / BLOCK_BYTES;
    let routine = |block: usize| {
        let (mut gates, received) = Builder::new(if block == 0 { 0 } else { STATE_WORDS });
        let mut state: State = from_fn(|i| received.get(i).copied().unwrap_or(0.into()));
        for (word, at) in state[..BLOCK_WORDS].iter_mut().zip((block * BLOCK_BYTES..).step_by(4)) {
            if at < length {
                let message = gates.input();
                *word = gates.xor(*word, message);
            }
            if let Some(message_bytes @ 0..4) = length.checked_sub(at) {
                *word = gates.xor(*word, (u32::from(mark) << (8 * message_bytes)).into());
            }
        }
        let results = if block == full_blocks {
            state[BLOCK_WORDS - 1] = gates.xor(state[BLOCK_WORDS - 1], END_BIT.into());
            I::squeeze(&mut gates, state)
        } else {
            I::permute(&mut gates, state).to_vec()
        };
        Arc::new(gates.finish(&results))
    };

    let mut stages = Vec::new();
    if full_blocks > 0 {
        stages.push((routine(0), 1));
    }
    if full_blocks > 1 {
        stages.push((routine(1), full_blocks - 1));
    }
    stages.push((routine(full_blocks), 1));
    Circuit::new(length, stages)
}

/// Builds the circuit for a message of at most `max_length` bytes. The circuit absorbs as many blocks as the
/// longest message needs, and keeps the digest after the block that holds the padding.
fn hidden_circuit<I: Permutation>(mark: u8, max_length: usize) -> Circuit<I> {
    // The routines pass on the sponge's state, the result, and the number of bytes left.
    const PASSED_WORDS: usize = STATE_WORDS + DIGEST_WORDS + 1;
    let start = {
        let (mut gates, _) = Builder::new(0);
        let mut passed = [0.into(); PASSED_WORDS];
        passed[PASSED_WORDS - 1] = hidden::length(&mut gates, max_length);
        gates.finish(&passed)
    };
    let step = {
        let (mut gates, passed) = Builder::new(PASSED_WORDS);
        let mut result = passed[STATE_WORDS..][..DIGEST_WORDS].to_vec();
        let (before, mut state) = (passed[PASSED_WORDS - 1], from_fn(|i| passed[i]));
        let left = absorb_hidden::<16>(&mut gates, mark, before, &mut state[..]);
        let left = absorb_hidden::<16>(&mut gates, mark, left, &mut state[16..]);
        let left = absorb_hidden::<2>(&mut gates, mark, left, &mut state[32..]);
        let sign_change = gates.xor(before, left);
        let end_bit = gates.and(sign_change, END_BIT.into());
        state[BLOCK_WORDS - 1] = gates.xor(state[BLOCK_WORDS - 1], end_bit);

        let state = I::permute(&mut gates, state);
        let is_last = hidden::sign(&mut gates, sign_change);
        hidden::xor_if(&mut gates, is_last, &state, &mut result);
        gates.finish(&[&state[..], &result, &[left]].concat())
    };
    let end = {
        let (gates, passed) = Builder::new(PASSED_WORDS);
        gates.finish(&passed[STATE_WORDS..][..DIGEST_WORDS])
    };
    let blocks = max_length / BLOCK_BYTES + 1;
    Circuit::new(
        hidden::input_bytes(blocks * BLOCK_BYTES),
        vec![(start.into(), 1), (step.into(), blocks), (end.into(), 1)],
    )
}

/// XORs the next words of the message into `state`, with `mark` just after the message. Takes and returns the
/// number of bytes left.
fn absorb_hidden<const WORDS: usize>(
    gates: &mut Builder<impl Instruction>,
    mark: u8,
    left: Word,
    state: &mut [Word],
) -> Word {
    let part = hidden::block::<WORDS>(gates, left);
    for ((word, message), end_mark) in state.iter_mut().zip(part.words).zip(part.end_marks) {
        *word = gates.xor(*word, message);
        for bit in (0..7).filter(|bit| mark >> bit & 1 == 1) {
            let moved = gates.shift_right(end_mark, 7 - bit);
            *word = gates.xor(*word, moved);
        }
    }
    part.left
}
