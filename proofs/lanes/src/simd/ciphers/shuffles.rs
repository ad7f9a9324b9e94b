//! AES from byte shuffles, for WebAssembly, which has vectors but no AES instructions.
//!
//! The method is Hamburg's, from "Accelerating AES with Vector Permute Instructions" (CHES 2009). A shuffle looks up
//! sixteen nibbles at once in a table of sixteen bytes, and reads no address that depends on them.
//!
//! Take `a` in GF(16), and the roots `t` and `t'` of `X² + aX + a` in GF(256). Any byte is `x = i·t + j·t'`, where `i`
//! and `j` are in GF(16). The state is kept as those two nibbles. With `k = i + j`, the inverse of `x` is `u/p + v/q`:
//!
//! ```text
//! p = 1/(1/i + a/k) + j        u = ((1 + a)·t' + t) / a³
//! q = 1/(1/j + a/k) + i        v = ((1 + a)·t + t') / a³
//! ```
//!
//! The tables give 1/0 as [`INFINITY`], and a shuffle gives 0 for that index. So zero needs no special case.

use std::array::from_fn;
use std::sync::LazyLock;

use bytemuck::cast;
use wide::{u8x16, u16x8};
use zeroize::Zeroizing;

use super::{CIPHERS, Ciphers};
use crate::simd::portable::Portable;

const INFINITY: u8 = 0x80;
const ROUNDS: usize = 10;
/// The constant that the S-box adds. The round keys carry it, so the tables can be linear.
const S_BOX_CONSTANT: u8 = 0x63;

fn times(a: u8, b: u8) -> u8 {
    (0..8).rev().fold(0, |sum: u8, k| (sum << 1) ^ ((sum >> 7) * 0x1b) ^ ((b >> k & 1) * a))
}

fn power(base: u8, exponent: u32) -> u8 {
    (0..exponent).fold(1, |product, _| times(product, base))
}

fn divide(a: u8, b: u8) -> u8 {
    times(a, power(b, 254))
}

/// Each pair is for a function that is the sum of two lookups.
struct Tables {
    /// From the low and the high nibble of a byte, to `i` in the low nibble and `j` in the high one.
    to_nibbles: [u8x16; 2],
    one_over: u8x16,
    a_over: u8x16,
    /// From `p` and `q` to the S-box's result without its constant: as a byte, as nibbles, and doubled as nibbles.
    to_byte: [u8x16; 2],
    to_once: [u8x16; 2],
    to_twice: [u8x16; 2],
    shift_rows: u8x16,
    /// Moves each column up by one row, and by three.
    next_row: u8x16,
    last_row: u8x16,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    // 3 generates GF(256), so its 17th power generates GF(16).
    let basis = [0, 17, 34, 51].map(|exponent| power(3, exponent));
    let element =
        |nibble: usize| (0..4).fold(0, |sum, k| sum ^ ((nibble >> k & 1) as u8 * basis[k]));
    let conjugate = |x| power(x, 16);
    let is_a_root = |&t: &u8| t != conjugate(t) && t ^ conjugate(t) == times(t, conjugate(t));
    let t = (0..=u8::MAX).find(is_a_root).expect("some such polynomial is irreducible");
    let (other_t, a) = (conjugate(t), t ^ conjugate(t));

    let mut nibbles = [0; 256];
    for both in 0..256 {
        nibbles[usize::from(times(element(both & 15), t) ^ times(element(both >> 4), other_t))] =
            both as u8;
    }
    let nibbles_of = |byte: u8| nibbles[usize::from(byte)];
    let table = |entry: &dyn Fn(usize) -> u8| u8x16::from_array(from_fn(entry));
    let over = |numerator| {
        table(&|n| {
            if n == 0 { INFINITY } else { nibbles_of(times(divide(numerator, element(n)), t)) }
        })
    };
    let mix = |x: u8| (0..5).fold(0, |sum, by| sum ^ x.rotate_left(by));
    let weights =
        [(other_t, t), (t, other_t)].map(|(x, y)| divide(times(1 ^ a, x) ^ y, power(a, 3)));
    let outputs = |finish: &dyn Fn(u8) -> u8| {
        weights.map(|weight| table(&|n| finish(mix(divide(weight, element(n))))))
    };
    Tables {
        to_nibbles: [0, 4].map(|shift| table(&|n| nibbles_of((n << shift) as u8))),
        one_over: over(1),
        a_over: over(a),
        to_byte: outputs(&|byte| byte),
        to_once: outputs(&nibbles_of),
        to_twice: outputs(&|byte| nibbles_of(times(byte, 2))),
        shift_rows: table(&|at| (5 * at % 16) as u8),
        next_row: table(&|at| (at & 12 | (at + 1) & 3) as u8),
        last_row: table(&|at| (at & 12 | (at + 3) & 3) as u8),
    }
});

#[inline(always)]
fn split(bytes: u8x16) -> [u8x16; 2] {
    let mask = u8x16::splat(15);
    [bytes & mask, cast::<_, u8x16>(cast::<_, u16x8>(bytes) >> 4_u32) & mask]
}

#[inline(always)]
fn look_up(tables: &[u8x16; 2], indices: [u8x16; 2]) -> u8x16 {
    tables[0].shuffle_zeroing(indices[0]) ^ tables[1].shuffle_zeroing(indices[1])
}

impl Tables {
    #[inline(always)]
    fn nibbles_of(&self, bytes: u8x16) -> u8x16 {
        look_up(&self.to_nibbles, split(bytes))
    }

    /// Returns `p` and `q` for each byte.
    #[inline(always)]
    fn invert(&self, nibbles: u8x16) -> [u8x16; 2] {
        let ([i, j], one_over) = (split(nibbles), |x| self.one_over.shuffle_zeroing(x));
        let a_over_k = self.a_over.shuffle_zeroing(i ^ j);
        [one_over(one_over(i) ^ a_over_k) ^ j, one_over(one_over(j) ^ a_over_k) ^ i]
    }

    /// The last round key is in bytes, and the others are in nibbles.
    fn expand(&self, mut key: u128) -> RoundKeys {
        let (mut keys, mut round_constant) = ([0; ROUNDS + 1], 1);
        let constant = u8x16::splat(S_BOX_CONSTANT);
        keys[0] = cast(self.nibbles_of(cast(key)));
        for (round, stored) in keys.iter_mut().enumerate().skip(1) {
            let substituted =
                look_up(&self.to_byte, self.invert(self.nibbles_of(cast(key)))) ^ constant;
            let mut word =
                cast::<_, [u32; 4]>(substituted)[3].rotate_right(8) ^ u32::from(round_constant);
            key = cast(cast::<_, [u32; 4]>(key).map(|previous| {
                word ^= previous;
                word
            }));
            round_constant = times(round_constant, 2);
            let bytes = cast::<_, u8x16>(key) ^ constant;
            *stored = cast(if round == ROUNDS { bytes } else { self.nibbles_of(bytes) });
        }
        keys
    }

    /// The blocks go through each round together, so that the processor can overlap them.
    #[inline(never)]
    fn encrypt_four(&self, keys: [&RoundKeys; 4], blocks: [u128; 4]) -> [u128; 4] {
        let key = |block: usize, round: usize| cast::<_, u8x16>(keys[block][round]);
        let mut states = blocks.map(cast::<_, u8x16>);
        for (block, state) in states.iter_mut().enumerate() {
            *state = self.nibbles_of(*state) ^ key(block, 0);
        }
        for round in 1..ROUNDS {
            for (block, state) in states.iter_mut().enumerate() {
                let inverse = self.invert(state.shuffle_zeroing(self.shift_rows));
                let once = look_up(&self.to_once, inverse);
                let half = look_up(&self.to_twice, inverse) ^ once.shuffle_zeroing(self.next_row);
                let mixed = half
                    ^ half.shuffle_zeroing(self.next_row)
                    ^ once.shuffle_zeroing(self.last_row);
                *state = mixed ^ key(block, round);
            }
        }
        for (block, state) in states.iter_mut().enumerate() {
            let inverse = self.invert(state.shuffle_zeroing(self.shift_rows));
            *state = look_up(&self.to_byte, inverse) ^ key(block, ROUNDS);
        }
        states.map(cast)
    }
}

type RoundKeys = [u128; ROUNDS + 1];

pub(in crate::simd) struct ShuffleCiphers {
    tables: &'static Tables,
    keys: Zeroizing<[RoundKeys; CIPHERS]>,
}

impl Ciphers<Portable> for ShuffleCiphers {
    fn new(_: Portable) -> Self {
        Self { tables: &TABLES, keys: Zeroizing::default() }
    }

    fn set_keys(&mut self, keys: &[u128; CIPHERS]) {
        for (expanded, &key) in self.keys.iter_mut().zip(keys) {
            *expanded = self.tables.expand(key);
        }
    }

    fn encrypt_each(&self, blocks: &mut [u128; CIPHERS]) {
        for (keys, blocks) in self.keys.as_chunks::<4>().0.iter().zip(blocks.as_chunks_mut().0) {
            *blocks = self.tables.encrypt_four(keys.each_ref(), *blocks);
        }
    }

    fn encrypt_under_eight(&self, half: usize, blocks: [u128; 4]) -> [[u128; 4]; 8] {
        from_fn(|i| self.tables.encrypt_four([&self.keys[8 * half + i]; 4], blocks))
    }
}
