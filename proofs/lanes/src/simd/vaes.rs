//! AES-128 with a different key in each 128-bit part of a vector, which no library offers.

use proofmill_core::Wiped;

use super::{Block, Simd, Tapes, Vector};

/// Undoes ShiftRows, so that `aesenclast` with a zero key is the S-box alone.
pub(super) const INVERSE_SHIFT_ROWS: [u8; 16] =
    [0, 13, 10, 7, 4, 1, 14, 11, 8, 5, 2, 15, 12, 9, 6, 3];

const ROUND_CONSTANTS: [u32; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 0x1b, 0x36];

/// An instruction set that can expand one AES key per lane.
pub(super) trait KeyExpansion: Simd {
    fn substitute_bytes(self, bytes: Self::V) -> Self::V;
    /// Within each 128-bit part, transposes four vectors as a square of words. This turns four
    /// words per lane into whole AES blocks, and back.
    fn transpose_blocks(self, vectors: [Self::V; 4]) -> [Self::V; 4];

    /// One round of FIPS 197's key expansion, on one word of every lane's key at a time. `w` holds the key
    /// of `round`, counted from 0. Returns the next round's key as whole AES blocks.
    #[inline(always)]
    fn next_round_key(self, w: &mut [Self::V; 4], round: usize) -> [Self::V; 4] {
        let substituted = self.substitute_bytes(w[3].rotate_right(8));
        w[0] = w[0] ^ substituted ^ self.splat(ROUND_CONSTANTS[round]);
        for i in 1..4 {
            w[i] = w[i] ^ w[i - 1];
        }
        self.transpose_blocks(*w)
    }
}

/// An instruction set with vector AES.
pub(super) trait Vaes: KeyExpansion {
    fn round(self, state: Self::V, key: Self::V) -> Self::V;
    fn last_round(self, state: Self::V, key: Self::V) -> Self::V;
    /// Returns a vector with `word` in the first four bytes of each 128-bit part, and zeros
    /// elsewhere.
    fn first_word(self, word: u32) -> Self::V;
}

pub(super) struct VaesTapes<S: Vaes> {
    simd: S,
    /// Eleven round keys, the first already XORed with the first counter block.
    keys: Wiped<[S::V; 4]>,
    counter: u32,
}

impl<S: Vaes> Tapes<S> for VaesTapes<S> {
    #[inline(always)]
    fn new(simd: S, &[w0, w1, w2, w3, n0, n1, n2, n3]: &[S::V; 8]) -> Self {
        let mut keys = Wiped::new(11, [simd.splat(0); 4]);
        keys[0] = simd.transpose_blocks([w0 ^ n0, w1 ^ n1, w2 ^ n2, w3 ^ n3]);
        let mut w = [w0, w1, w2, w3];
        for (round, key) in keys[1..].iter_mut().enumerate() {
            *key = simd.next_round_key(&mut w, round);
        }
        Self { simd, keys, counter: 0 }
    }

    #[inline(always)]
    fn fill(&mut self, block: &mut Block<S::V>) {
        // Eight states hide the latency of a round, and fit AVX2's sixteen registers.
        let (simd, keys) = (self.simd, &self.keys[..11]);
        // If the compiler knows the number of rounds, it unrolls them and lets some states fall
        // behind.
        let middle_rounds = std::hint::black_box(&keys[1..10]);
        for pair in block.as_chunks_mut::<4>().0.as_chunks_mut::<2>().0 {
            let mut states = [keys[0]; 2];
            for state in &mut states {
                for part in state {
                    *part = *part ^ simd.first_word(self.counter);
                }
                self.counter += 1;
            }
            for key in middle_rounds {
                for state in &mut states {
                    for i in 0..4 {
                        state[i] = simd.round(state[i], key[i]);
                    }
                }
            }
            for (words, mut state) in pair.iter_mut().zip(states) {
                for i in 0..4 {
                    state[i] = simd.last_round(state[i], keys[10][i]);
                }
                *words = simd.transpose_blocks(state);
            }
        }
    }
}
