//! [`Ciphers`] on x86's AES instructions.

use bytemuck::{cast_slice, cast_slice_mut};
use proofmill_core::Wiped;

use super::{CIPHERS, Ciphers};
use crate::simd::vaes::KeyExpansion;
use crate::{Blocks, Simd, Vector};

/// A vector of blocks with AES instructions.
pub(in crate::simd) trait AesRounds: Blocks {
    fn round(self, state: Self::V, key: Self::V) -> Self::V;
    fn last_round(self, state: Self::V, key: Self::V) -> Self::V;
}

/// One round's key for every cipher. The alignment keeps a vector within one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct RoundKeys([u128; CIPHERS]);

pub(in crate::simd) struct HardwareCiphers<S> {
    simd: S,
    rounds: Wiped<RoundKeys>,
}

type WideVector<S> = <<S as Simd>::Wide as Blocks>::V;

impl<S: KeyExpansion<Wide: AesRounds>> Ciphers<S> for HardwareCiphers<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { simd, rounds: Wiped::new(11, RoundKeys([0; CIPHERS])) }
    }

    #[inline(always)]
    fn set_keys(&mut self, keys: &[u128; CIPHERS]) {
        let (simd, rounds) = (self.simd, &mut self.rounds[..11]);
        let vector_bytes = 4 * S::V::LANES;
        rounds[0].0 = *keys;
        for first in (0..CIPHERS).step_by(S::V::LANES) {
            let mut words = [simd.splat(0); 4];
            for (i, vector) in words.iter_mut().enumerate() {
                *vector = simd.load(&cast_slice(&keys[first..])[i * vector_bytes..]);
            }
            words = simd.transpose_blocks(words);
            for (round, next) in rounds[1..].iter_mut().enumerate() {
                for (i, vector) in simd.next_round_key(&mut words, round).iter().enumerate() {
                    vector.store(&mut cast_slice_mut(&mut next.0[first..])[i * vector_bytes..]);
                }
            }
        }
    }

    #[inline(always)]
    fn encrypt_each(&self, blocks: &mut [u128; CIPHERS]) {
        let (wide, rounds) = (self.simd.wide(), &self.rounds[..11]);
        for at in (0..CIPHERS).step_by(S::Wide::COUNT) {
            let mut state = wide.xor(wide.load(&blocks[at..]), wide.load(&rounds[0].0[at..]));
            for keys in &rounds[1..10] {
                state = wide.round(state, wide.load(&keys.0[at..]));
            }
            wide.store(wide.last_round(state, wide.load(&rounds[10].0[at..])), &mut blocks[at..]);
        }
    }

    #[inline(always)]
    fn encrypt_under_eight(&self, half: usize, blocks: WideVector<S>) -> [WideVector<S>; 8] {
        let (wide, rounds) = (self.simd.wide(), &self.rounds[..11]);
        let first = 8 * (half & 1);
        let mut states = [blocks; 8];
        for (i, state) in states.iter_mut().enumerate() {
            *state = wide.xor(*state, wide.splat(&rounds[0].0[first + i]));
        }
        // If the compiler knows the rounds, it copies all their keys to the stack before the caller's loop.
        for keys in std::hint::black_box(&rounds[1..10]) {
            for (i, state) in states.iter_mut().enumerate() {
                *state = wide.round(*state, wide.splat(&keys.0[first + i]));
            }
        }
        for (i, state) in states.iter_mut().enumerate() {
            *state = wide.last_round(*state, wide.splat(&rounds[10].0[first + i]));
        }
        states
    }
}
