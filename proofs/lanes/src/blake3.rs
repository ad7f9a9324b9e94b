//! BLAKE3 of one message per lane. Each message is a whole number of blocks.
//!
//! The messages are already laid out one per lane. The `blake3` crate would have to transpose them,
//! and could not fill its vectors when given one short message at a time.

use std::array;
use std::hint::black_box;

use proofmill_core::Wiped;

use crate::simd::{Block, SHUFFLES, Shuffles, Simd, Vector};

const IV: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];
const CHUNK_START: u32 = 1;
const CHUNK_END: u32 = 2;
const PARENT: u32 = 4;
const ROOT: u32 = 8;
const BLOCKS_PER_CHUNK: usize = 16;

/// The order in which each round reads the message words.
const SCHEDULE: [[usize; 16]; 7] = {
    const PERMUTATION: [usize; 16] = [2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8];
    let mut schedule = [[0; 16]; 7];
    let mut at = 0;
    while at < 7 * 16 {
        let (round, word) = (at / 16, at % 16);
        schedule[round][word] =
            if round == 0 { word } else { schedule[round - 1][PERMUTATION[word]] };
        at += 1;
    }
    schedule
};

/// Hashes N messages per lane in lockstep. All messages have the same length.
pub struct Hasher<S: Simd, const N: usize> {
    simd: S,
    /// The chaining values of finished subtrees. Entry `depth` holds those of the current chunk.
    stack: Wiped<[[S::V; 8]; N]>,
    depth: usize,
    absorbed: usize,
    blocks: usize,
}

impl<S: Simd, const N: usize> Hasher<S, N> {
    /// Starts hashing messages of `blocks` blocks, which must be at least 1.
    #[inline(always)]
    pub fn new(simd: S, blocks: usize) -> Self {
        let height = blocks.div_ceil(BLOCKS_PER_CHUNK).ilog2() as usize + 1;
        let stack = Wiped::new(height, [initial(simd); N]);
        Self { simd, stack, depth: 0, absorbed: 0, blocks }
    }

    /// Hashes the next block of each message.
    #[inline(always)]
    pub fn absorb(&mut self, blocks: &[Block<S::V>; N]) {
        let (chunk, position) =
            (self.absorbed / BLOCKS_PER_CHUNK, self.absorbed % BLOCKS_PER_CHUNK);
        self.absorbed += 1;
        let last = self.absorbed == self.blocks;
        let ends_chunk = last || position == BLOCKS_PER_CHUNK - 1;
        let flags = flag(CHUNK_START, position == 0)
            | flag(CHUNK_END, ends_chunk)
            | flag(ROOT, last && chunk == 0);
        compress(self.simd, &mut self.stack[self.depth], blocks, chunk as u32, flags);
        if !ends_chunk {
            return;
        }

        let merges = if last { self.depth } else { chunk.trailing_ones() as usize };
        for _ in 0..merges {
            self.depth -= 1;
            let mut children = *blocks;
            for (i, children) in children.iter_mut().enumerate() {
                children[..8].copy_from_slice(&self.stack[self.depth][i]);
                children[8..].copy_from_slice(&self.stack[self.depth + 1][i]);
            }
            self.stack[self.depth] = [initial(self.simd); N];
            let flags = PARENT | flag(ROOT, last && self.depth == 0);
            compress(self.simd, &mut self.stack[self.depth], &children, 0, flags);
        }
        if !last {
            self.depth += 1;
            self.stack[self.depth] = [initial(self.simd); N];
        }
    }

    /// Returns the hashes. Every block must have been absorbed.
    #[inline(always)]
    pub fn finish(&self) -> &[[S::V; 8]; N] {
        assert_eq!(self.absorbed, self.blocks);
        &self.stack[0]
    }
}

/// Hashes one message of exactly 64 bytes in each lane.
#[inline(always)]
pub fn hash_block<S: Simd>(simd: S, block: &Block<S::V>) -> [S::V; 8] {
    let mut hash = [initial(simd)];
    compress(simd, &mut hash, array::from_ref(block), 0, CHUNK_START | CHUNK_END | ROOT);
    hash[0]
}

#[inline(always)]
fn flag(flag: u32, set: bool) -> u32 {
    if set { flag } else { 0 }
}

#[inline(always)]
fn initial<S: Simd>(simd: S) -> [S::V; 8] {
    let mut words = [simd.splat(0); 8];
    for i in 0..8 {
        words[i] = simd.splat(IV[i]);
    }
    words
}

#[inline(always)]
fn compress<S: Simd, const N: usize>(
    simd: S,
    cv: &mut [[S::V; 8]; N],
    m: &[Block<S::V>; N],
    counter: u32,
    flags: u32,
) {
    if S::V::INTERLEAVE {
        return compress_together(simd, cv, m, counter, flags);
    }
    for (cv, m) in cv.iter_mut().zip(m) {
        compress_together(simd, array::from_mut(cv), array::from_ref(m), counter, flags);
    }
}

#[inline(always)]
fn compress_together<S: Simd, const N: usize>(
    simd: S,
    cv: &mut [[S::V; 8]; N],
    m: &[Block<S::V>; N],
    counter: u32,
    flags: u32,
) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let mut v = [[simd.splat(0); 16]; N];
            let rest = [IV[0], IV[1], IV[2], IV[3], counter, 0, 64, flags];
            for n in 0..N {
                for i in 0..8 {
                    (v[n][i], v[n][8 + i]) = (cv[n][i], simd.splat(rest[i]));
                }
            }
            // If the compiler can see the shuffles, it moves them through XORs and doubles their
            // number. A copy on the stack also aligns the frame, so that no spill straddles a cache
            // line.
            let shuffles = SHUFFLES;
            let shuffles = black_box(&shuffles);
            // Unrolled by hand, because the compiler does not unroll loops this long.
            round(&mut v, m, &SCHEDULE[0], shuffles);
            round(&mut v, m, &SCHEDULE[1], shuffles);
            round(&mut v, m, &SCHEDULE[2], shuffles);
            round(&mut v, m, &SCHEDULE[3], shuffles);
            round(&mut v, m, &SCHEDULE[4], shuffles);
            round(&mut v, m, &SCHEDULE[5], shuffles);
            round(&mut v, m, &SCHEDULE[6], shuffles);
            for n in 0..N {
                for i in 0..8 {
                    cv[n][i] = v[n][i] ^ v[n][i + 8];
                }
            }
        },
    );
}

/// One message's four mixes depend on one another, and leave half of a wide processor idle.
/// Interleaving the messages keeps the processor busy.
#[inline(always)]
fn round<V: Vector, const N: usize>(
    v: &mut [[V; 16]; N],
    m: &[Block<V>; N],
    s: &[usize; 16],
    shuffles: &Shuffles,
) {
    const { assert!(N <= 3) };
    let columns = [[0, 4, 8, 12], [1, 5, 9, 13], [2, 6, 10, 14], [3, 7, 11, 15]];
    let diagonals = [[0, 5, 10, 15], [1, 6, 11, 12], [2, 7, 8, 13], [3, 4, 9, 14]];
    mix_four(&mut v[0], &columns, &m[0], &s[..8], shuffles);
    if N > 1 {
        mix_four(&mut v[1], &columns, &m[1], &s[..8], shuffles);
    }
    if N > 2 {
        mix_four(&mut v[2], &columns, &m[2], &s[..8], shuffles);
    }
    mix_four(&mut v[0], &diagonals, &m[0], &s[8..], shuffles);
    if N > 1 {
        mix_four(&mut v[1], &diagonals, &m[1], &s[8..], shuffles);
    }
    if N > 2 {
        mix_four(&mut v[2], &diagonals, &m[2], &s[8..], shuffles);
    }
}

#[inline(always)]
fn mix_four<V: Vector>(
    v: &mut [V; 16],
    at: &[[usize; 4]; 4],
    m: &Block<V>,
    s: &[usize],
    shuffles: &Shuffles,
) {
    half_mix(v, at, [m[s[0]], m[s[2]], m[s[4]], m[s[6]]], (2, shuffles), 12);
    half_mix(v, at, [m[s[1]], m[s[3]], m[s[5]], m[s[7]]], (1, shuffles), 7);
}

/// Runs each step for all four mixes before the next step, so that neighbouring instructions are
/// independent.
#[inline(always)]
fn half_mix<V: Vector>(
    v: &mut [V; 16],
    at: &[[usize; 4]; 4],
    words: [V; 4],
    (bytes, shuffles): (usize, &Shuffles),
    bits: u32,
) {
    for (&[a, ..], word) in at.iter().zip(words) {
        v[a] = v[a].wrapping_add(word);
    }
    for &[a, b, ..] in at {
        v[a] = v[a].wrapping_add(v[b]);
    }
    for &[a, .., d] in at {
        v[d] = v[d] ^ v[a];
    }
    for &[.., d] in at {
        v[d] = v[d].rotate_bytes(bytes, shuffles);
    }
    for &[.., c, d] in at {
        v[c] = v[c].wrapping_add(v[d]);
    }
    for &[_, b, c, _] in at {
        v[b] = v[b] ^ v[c];
    }
    for &[_, b, ..] in at {
        v[b] = v[b].rotate_right(bits);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Backend;
    use crate::rows::{gather, scatter};
    use crate::simd::Kernel;

    struct MatchesTheCrate(usize);

    impl Kernel for MatchesTheCrate {
        type Output = ();

        fn run<S: Simd>(self, simd: S) {
            let mut stream = ::blake3::Hasher::new().finalize_xof();
            let mut messages = vec![vec![0; 64 * self.0]; S::V::LANES];
            messages.iter_mut().for_each(|message| stream.fill(message));

            let mut hasher = Hasher::new(simd, self.0);
            for index in 0..self.0 {
                let mut block = [simd.splat(0); 16];
                gather(simd, &mut block, &messages, 64 * index);
                hasher.absorb(&[block]);
                let mut alone = vec![[0; 32]; S::V::LANES];
                scatter(simd, &hash_block(simd, &block), &mut alone, 0);
                assert_eq!(::blake3::hash(&messages[1][64 * index..][..64]), alone[1]);
            }
            let mut hashes = vec![[0; 32]; S::V::LANES];
            scatter(simd, &hasher.finish()[0], &mut hashes, 0);
            for (message, hash) in messages.iter().zip(hashes) {
                assert_eq!(::blake3::hash(message), hash, "{} blocks", self.0);
            }
        }
    }

    #[test]
    fn equals_the_crate_on_both_sides_of_every_chunk_boundary() {
        for backend in Backend::available() {
            for chunks in 0..=17usize {
                for blocks in (16 * chunks).saturating_sub(1).max(1)..=16 * chunks + 1 {
                    backend.run(MatchesTheCrate(blocks));
                }
            }
        }
    }
}
