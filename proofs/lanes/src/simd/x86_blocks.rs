//! [`Blocks`] in x86's vectors of 128, 256 and 512 bits.
//!
//! A value of one of these types exists only if the processor has AES and carry-less multiplication at that
//! width. Every `unsafe` block here relies on this.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::convert::identity;

use super::Blocks;
use super::avx2::Avx2Vaes;
use super::avx512::Avx512;
use super::ciphers::hardware::AesRounds;
use super::vaes::KeyExpansion;

macro_rules! blocks {
    (
        $name:ident made from $proof:ty: $count:literal in $vector:ty,
        $broadcast:ident, $load:ident, $store:ident, $xor:ident, $and:ident, $left:ident, $right:ident,
        $low:ident, $high:ident, $multiply:ident, $round:ident, $last_round:ident
    ) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name(());

        impl $name {
            /// The argument shows that the processor has the instructions.
            #[inline(always)]
            pub(super) fn of(_: $proof) -> Self {
                Self(())
            }
        }

        impl Blocks for $name {
            type V = $vector;
            const COUNT: usize = $count;

            #[inline(always)]
            fn splat(self, block: &u128) -> $vector {
                // SAFETY: the instructions exist, and the reference has 16 bytes.
                unsafe { $broadcast(_mm_loadu_si128(std::ptr::from_ref(block).cast())) }
            }

            #[inline(always)]
            fn load(self, blocks: &[u128]) -> $vector {
                // SAFETY: the instruction exists, the slice fills a vector, and no alignment is needed.
                unsafe { $load(blocks[..$count].as_ptr().cast()) }
            }

            #[inline(always)]
            fn store(self, vector: $vector, blocks: &mut [u128]) {
                // SAFETY: the instruction exists, the slice holds a vector, and no alignment is needed.
                unsafe { $store(blocks[..$count].as_mut_ptr().cast(), vector) }
            }

            #[inline(always)]
            fn shift_halves_left(self, a: $vector, by: u32) -> $vector {
                // SAFETY: the instructions exist.
                unsafe { $left(a, _mm_cvtsi32_si128(by as i32)) }
            }

            #[inline(always)]
            fn shift_halves_right(self, a: $vector, by: u32) -> $vector {
                // SAFETY: the instructions exist.
                unsafe { $right(a, _mm_cvtsi32_si128(by as i32)) }
            }

            #[inline(always)]
            fn multiply_halves<const HALVES: i32>(self, a: $vector, b: $vector) -> $vector {
                // SAFETY: the instruction exists.
                unsafe { $multiply::<HALVES>(a, b) }
            }

            binary!(
                $vector,
                xor = $xor,
                and = $and,
                join_low_halves = $low,
                join_high_halves = $high
            );
        }

        impl AesRounds for $name {
            binary!($vector, round = $round, last_round = $last_round);
        }
    };
}

/// Defines methods that are each one instruction on two vectors.
macro_rules! binary {
    ($vector:ty, $($method:ident = $intrinsic:ident),*) => {$(
        #[inline(always)]
        fn $method(self, a: $vector, b: $vector) -> $vector {
            // SAFETY: the instruction exists.
            unsafe { $intrinsic(a, b) }
        }
    )*};
}

blocks!(
    Blocks128 made from impl KeyExpansion: 1 in __m128i,
    identity, _mm_loadu_si128, _mm_storeu_si128, _mm_xor_si128, _mm_and_si128, _mm_sll_epi64, _mm_srl_epi64,
    _mm_unpacklo_epi64, _mm_unpackhi_epi64, _mm_clmulepi64_si128, _mm_aesenc_si128, _mm_aesenclast_si128
);

blocks!(
    Blocks256 made from Avx2Vaes: 2 in __m256i,
    _mm256_broadcastsi128_si256, _mm256_loadu_si256, _mm256_storeu_si256, _mm256_xor_si256, _mm256_and_si256,
    _mm256_sll_epi64, _mm256_srl_epi64, _mm256_unpacklo_epi64, _mm256_unpackhi_epi64, _mm256_clmulepi64_epi128,
    _mm256_aesenc_epi128, _mm256_aesenclast_epi128
);

blocks!(
    Blocks512 made from Avx512: 4 in __m512i,
    _mm512_broadcast_i32x4, _mm512_loadu_si512, _mm512_storeu_si512, _mm512_xor_si512, _mm512_and_si512,
    _mm512_sll_epi64, _mm512_srl_epi64, _mm512_unpacklo_epi64, _mm512_unpackhi_epi64, _mm512_clmulepi64_epi128,
    _mm512_aesenc_epi128, _mm512_aesenclast_epi128
);
