//! Sixteen lanes, with AVX-512 and VAES.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::avx2::Avx2Vaes;
use super::ciphers::hardware::HardwareCiphers;
use super::vaes::{INVERSE_SHIFT_ROWS, KeyExpansion, Vaes, VaesTapes};
use super::x86_blocks::{Blocks128, Blocks512};
use super::{Simd, Vector, bit_operators};

#[derive(Clone, Copy)]
pub(super) struct Avx512(());

#[derive(Clone, Copy)]
pub(super) struct U32x16(__m512i);

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        let detected = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && Avx2Vaes::detect().is_some();
        detected.then_some(Self(()))
    }
}

/// Makes a vector from intrinsics that access no memory.
macro_rules! vector {
    ($intrinsics:expr) => {
        // SAFETY: every caller holds an `Avx512` or a vector that one made.
        U32x16(unsafe { $intrinsics })
    };
}

bit_operators!(
    U32x16,
    |a, b| vector!(_mm512_xor_si512(a.0, b.0)),
    vector!(_mm512_and_si512(a.0, b.0)),
    vector!(_mm512_or_si512(a.0, b.0))
);

#[inline(always)]
fn transpose_blocks([a, b, c, d]: [U32x16; 4]) -> [U32x16; 4] {
    let ab_low = vector!(_mm512_unpacklo_epi32(a.0, b.0));
    let ab_high = vector!(_mm512_unpackhi_epi32(a.0, b.0));
    let cd_low = vector!(_mm512_unpacklo_epi32(c.0, d.0));
    let cd_high = vector!(_mm512_unpackhi_epi32(c.0, d.0));
    [
        vector!(_mm512_unpacklo_epi64(ab_low.0, cd_low.0)),
        vector!(_mm512_unpackhi_epi64(ab_low.0, cd_low.0)),
        vector!(_mm512_unpacklo_epi64(ab_high.0, cd_high.0)),
        vector!(_mm512_unpackhi_epi64(ab_high.0, cd_high.0)),
    ]
}

/// Returns the even 128-bit parts of `a` and `b` in one vector, and the odd parts in another.
#[inline(always)]
fn unzip_blocks(a: U32x16, b: U32x16) -> (U32x16, U32x16) {
    (
        vector!(_mm512_shuffle_i32x4::<0b10_00_10_00>(a.0, b.0)),
        vector!(_mm512_shuffle_i32x4::<0b11_01_11_01>(a.0, b.0)),
    )
}

impl Vector for U32x16 {
    const LANES: usize = 16;
    const INTERLEAVE: bool = true;

    #[inline(always)]
    fn wrapping_add(self, other: Self) -> Self {
        vector!(_mm512_add_epi32(self.0, other.0))
    }

    #[inline(always)]
    fn shift_left(self, by: u32) -> Self {
        vector!(_mm512_sllv_epi32(self.0, _mm512_set1_epi32(by as i32)))
    }

    #[inline(always)]
    fn shift_right(self, by: u32) -> Self {
        vector!(_mm512_srlv_epi32(self.0, _mm512_set1_epi32(by as i32)))
    }

    #[inline(always)]
    fn rotate_right(self, by: u32) -> Self {
        vector!(_mm512_rorv_epi32(self.0, _mm512_set1_epi32(by as i32)))
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        // SAFETY: the instructions exist, the slice has 64 bytes, and no alignment is needed.
        unsafe { _mm512_storeu_si512(bytes[..64].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn transpose(square: &mut [Self]) {
        let s = &mut square[..16];
        for four in s.as_chunks_mut().0 {
            *four = transpose_blocks(*four);
        }
        for i in 0..4 {
            let (top_even, top_odd) = unzip_blocks(s[i], s[i + 4]);
            let (bottom_even, bottom_odd) = unzip_blocks(s[i + 8], s[i + 12]);
            (s[i], s[i + 8]) = unzip_blocks(top_even, bottom_even);
            (s[i + 4], s[i + 12]) = unzip_blocks(top_odd, bottom_odd);
        }
    }
}

impl Simd for Avx512 {
    type V = U32x16;
    type Tapes = VaesTapes<Self>;
    type Wide = Blocks512;
    type Narrow = Blocks128;
    type Ciphers = HardwareCiphers<Self>;

    #[inline(always)]
    fn wide(self) -> Blocks512 {
        Blocks512::of(self)
    }

    #[inline(always)]
    fn narrow(self) -> Blocks128 {
        Blocks128::of(self)
    }

    #[inline(always)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,aes,pclmulqdq,vaes,vpclmulqdq")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found these features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn splat(self, word: u32) -> U32x16 {
        vector!(_mm512_set1_epi32(word as i32))
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> U32x16 {
        // SAFETY: the instructions exist, the slice has 64 bytes, and no alignment is needed.
        U32x16(unsafe { _mm512_loadu_si512(bytes[..64].as_ptr().cast()) })
    }
}

impl KeyExpansion for Avx512 {
    #[inline(always)]
    fn substitute_bytes(self, bytes: U32x16) -> U32x16 {
        let order = self.load([INVERSE_SHIFT_ROWS; 4].as_flattened());
        self.last_round(vector!(_mm512_shuffle_epi8(bytes.0, order.0)), self.splat(0))
    }

    #[inline(always)]
    fn transpose_blocks(self, vectors: [U32x16; 4]) -> [U32x16; 4] {
        transpose_blocks(vectors)
    }
}

impl Vaes for Avx512 {
    #[inline(always)]
    fn round(self, state: U32x16, key: U32x16) -> U32x16 {
        vector!(_mm512_aesenc_epi128(state.0, key.0))
    }

    #[inline(always)]
    fn last_round(self, state: U32x16, key: U32x16) -> U32x16 {
        vector!(_mm512_aesenclast_epi128(state.0, key.0))
    }

    #[inline(always)]
    fn first_word(self, word: u32) -> U32x16 {
        vector!(_mm512_maskz_set1_epi32(0x1111, word as i32))
    }
}
