//! Four lanes on any processor. The `wide` crate uses NEON, SSE2 or WebAssembly's vectors, and plain words elsewhere.

use wide::u32x4;

use super::blocks::SoftwareBlocks;
use super::library_tapes::LibraryTapes;
use super::{Simd, Vector};

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Vector for u32x4 {
    const LANES: usize = 4;

    #[inline(always)]
    fn wrapping_add(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn shift_left(self, by: u32) -> Self {
        self << by
    }

    #[inline(always)]
    fn shift_right(self, by: u32) -> Self {
        self >> by
    }

    #[inline(always)]
    fn rotate_right(self, by: u32) -> Self {
        self >> by | self << (32 - by)
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        bytes[..16].copy_from_slice(self.to_array().map(u32::to_le_bytes).as_flattened());
    }

    #[inline(always)]
    fn transpose(square: &mut [Self]) {
        let square = &mut square.as_chunks_mut().0[0];
        *square = u32x4::transpose(*square);
    }
}

impl Simd for Portable {
    type V = u32x4;
    type Tapes = LibraryTapes<Self>;
    type Wide = SoftwareBlocks<4>;
    type Narrow = SoftwareBlocks<1>;
    #[cfg(not(target_arch = "wasm32"))]
    type Ciphers = super::ciphers::library::LibraryCiphers;
    #[cfg(target_arch = "wasm32")]
    type Ciphers = super::ciphers::shuffles::ShuffleCiphers;

    #[inline(always)]
    fn wide(self) -> SoftwareBlocks<4> {
        SoftwareBlocks
    }

    #[inline(always)]
    fn narrow(self) -> SoftwareBlocks<1> {
        SoftwareBlocks
    }

    #[inline(never)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, word: u32) -> u32x4 {
        u32x4::splat(word)
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> u32x4 {
        let (words, _) = bytes[..16].as_chunks();
        u32x4::from_array(std::array::from_fn(|lane| u32::from_le_bytes(words[lane])))
    }
}
