//! Eight lanes, with AVX2, and with VAES where the processor has it.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::ciphers::hardware::HardwareCiphers;
use super::library_tapes::LibraryTapes;
use super::vaes::{INVERSE_SHIFT_ROWS, KeyExpansion, Vaes, VaesTapes};
use super::x86_blocks::{Blocks128, Blocks256};
use super::{Shuffles, Simd, Vector, bit_operators};

#[derive(Clone, Copy)]
pub(super) struct Avx2(());

#[derive(Clone, Copy)]
pub(super) struct Avx2Vaes(Avx2);

#[derive(Clone, Copy)]
pub(super) struct U32x8(__m256i);

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        let detected = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("aes")
            && is_x86_feature_detected!("pclmulqdq");
        detected.then_some(Self(()))
    }
}

impl Avx2Vaes {
    pub(super) fn detect() -> Option<Self> {
        let detected = is_x86_feature_detected!("vaes") && is_x86_feature_detected!("vpclmulqdq");
        Avx2::detect().filter(|_| detected).map(Self)
    }
}

/// Makes a vector from intrinsics that access no memory.
macro_rules! vector {
    ($intrinsics:expr) => {
        // SAFETY: every caller holds an `Avx2` or a vector that one made, and those that use VAES
        // hold an `Avx2Vaes`.
        U32x8(unsafe { $intrinsics })
    };
}

bit_operators!(
    U32x8,
    |a, b| vector!(_mm256_xor_si256(a.0, b.0)),
    vector!(_mm256_and_si256(a.0, b.0)),
    vector!(_mm256_or_si256(a.0, b.0))
);

#[inline(always)]
fn transpose_blocks([a, b, c, d]: [U32x8; 4]) -> [U32x8; 4] {
    let ab_low = vector!(_mm256_unpacklo_epi32(a.0, b.0));
    let ab_high = vector!(_mm256_unpackhi_epi32(a.0, b.0));
    let cd_low = vector!(_mm256_unpacklo_epi32(c.0, d.0));
    let cd_high = vector!(_mm256_unpackhi_epi32(c.0, d.0));
    [
        vector!(_mm256_unpacklo_epi64(ab_low.0, cd_low.0)),
        vector!(_mm256_unpackhi_epi64(ab_low.0, cd_low.0)),
        vector!(_mm256_unpacklo_epi64(ab_high.0, cd_high.0)),
        vector!(_mm256_unpackhi_epi64(ab_high.0, cd_high.0)),
    ]
}

impl Vector for U32x8 {
    const LANES: usize = 8;

    #[inline(always)]
    fn wrapping_add(self, other: Self) -> Self {
        vector!(_mm256_add_epi32(self.0, other.0))
    }

    #[inline(always)]
    fn shift_left(self, by: u32) -> Self {
        vector!(_mm256_sllv_epi32(self.0, _mm256_set1_epi32(by as i32)))
    }

    #[inline(always)]
    fn shift_right(self, by: u32) -> Self {
        vector!(_mm256_srlv_epi32(self.0, _mm256_set1_epi32(by as i32)))
    }

    #[inline(always)]
    fn rotate_right(self, by: u32) -> Self {
        self.shift_right(by) | self.shift_left(32 - by)
    }

    #[inline(always)]
    fn rotate_bytes(self, bytes: usize, shuffles: &Shuffles) -> Self {
        vector!(_mm256_shuffle_epi8(self.0, Avx2(()).load(&shuffles.0[bytes - 1]).0))
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        // SAFETY: the instructions exist, the slice has 32 bytes, and no alignment is needed.
        unsafe { _mm256_storeu_si256(bytes[..32].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn transpose(square: &mut [Self]) {
        let s = &mut square[..8];
        for four in s.as_chunks_mut().0 {
            *four = transpose_blocks(*four);
        }
        for i in 0..4 {
            let (top, bottom) = (s[i].0, s[i + 4].0);
            s[i] = vector!(_mm256_permute2x128_si256::<0x20>(top, bottom));
            s[i + 4] = vector!(_mm256_permute2x128_si256::<0x31>(top, bottom));
        }
    }
}

impl Simd for Avx2 {
    type V = U32x8;
    type Tapes = LibraryTapes<Self>;
    type Wide = Blocks128;
    type Narrow = Blocks128;
    type Ciphers = HardwareCiphers<Self>;

    #[inline(always)]
    fn wide(self) -> Blocks128 {
        Blocks128::of(self)
    }

    #[inline(always)]
    fn narrow(self) -> Blocks128 {
        Blocks128::of(self)
    }

    #[inline(always)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,aes,pclmulqdq")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found these features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn splat(self, word: u32) -> U32x8 {
        vector!(_mm256_set1_epi32(word as i32))
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> U32x8 {
        // SAFETY: the instructions exist, the slice has 32 bytes, and no alignment is needed.
        U32x8(unsafe { _mm256_loadu_si256(bytes[..32].as_ptr().cast()) })
    }
}

impl Simd for Avx2Vaes {
    type V = U32x8;
    type Tapes = VaesTapes<Self>;
    type Wide = Blocks256;
    type Narrow = Blocks128;
    type Ciphers = HardwareCiphers<Self>;

    #[inline(always)]
    fn wide(self) -> Blocks256 {
        Blocks256::of(self)
    }

    #[inline(always)]
    fn narrow(self) -> Blocks128 {
        Blocks128::of(self)
    }

    #[inline(always)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,aes,pclmulqdq,vaes,vpclmulqdq")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found these features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn splat(self, word: u32) -> U32x8 {
        self.0.splat(word)
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> U32x8 {
        self.0.load(bytes)
    }
}

impl Avx2 {
    #[inline(always)]
    fn undo_shift_rows(self, bytes: U32x8) -> U32x8 {
        let order = self.load([INVERSE_SHIFT_ROWS; 2].as_flattened());
        vector!(_mm256_shuffle_epi8(bytes.0, order.0))
    }
}

impl KeyExpansion for Avx2 {
    #[inline(always)]
    fn substitute_bytes(self, bytes: U32x8) -> U32x8 {
        let bytes = self.undo_shift_rows(bytes).0;
        vector!(_mm256_set_m128i(
            _mm_aesenclast_si128(_mm256_extracti128_si256::<1>(bytes), _mm_setzero_si128()),
            _mm_aesenclast_si128(_mm256_castsi256_si128(bytes), _mm_setzero_si128()),
        ))
    }

    #[inline(always)]
    fn transpose_blocks(self, vectors: [U32x8; 4]) -> [U32x8; 4] {
        transpose_blocks(vectors)
    }
}

impl KeyExpansion for Avx2Vaes {
    #[inline(always)]
    fn substitute_bytes(self, bytes: U32x8) -> U32x8 {
        self.last_round(self.0.undo_shift_rows(bytes), self.splat(0))
    }

    #[inline(always)]
    fn transpose_blocks(self, vectors: [U32x8; 4]) -> [U32x8; 4] {
        transpose_blocks(vectors)
    }
}

impl Vaes for Avx2Vaes {
    #[inline(always)]
    fn round(self, state: U32x8, key: U32x8) -> U32x8 {
        vector!(_mm256_aesenc_epi128(state.0, key.0))
    }

    #[inline(always)]
    fn last_round(self, state: U32x8, key: U32x8) -> U32x8 {
        vector!(_mm256_aesenclast_epi128(state.0, key.0))
    }

    #[inline(always)]
    fn first_word(self, word: u32) -> U32x8 {
        vector!(_mm256_set_epi32(0, 0, 0, word as i32, 0, 0, 0, word as i32))
    }
}
