//! The vector operations that kernels are written in, for each instruction set.
//!
//! A value of a [`Simd`] type exists only if the processor has that instruction set, and only such
//! a value can create its vectors. Every `unsafe` block in these modules relies on this. All code
//! that uses vectors is `#[inline(always)]`, so that it is compiled inside [`Simd::vectorize`].

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod blocks;
mod ciphers;
mod library_tapes;
mod portable;
#[cfg(target_arch = "x86_64")]
mod vaes;
#[cfg(target_arch = "x86_64")]
mod x86_blocks;

use std::fmt;
use std::ops::{BitAnd, BitOr, BitXor};

pub use self::blocks::{Blocks, MAX_BLOCKS};
pub use self::ciphers::{CIPHERS, Ciphers};

/// The largest number of lanes in any vector.
pub const MAX_LANES: usize = 16;

/// Sixteen words per lane: one BLAKE3 block, or four AES blocks.
pub type Block<V> = [V; 16];

/// The byte shuffles that rotate each word right by one byte, and by two.
#[repr(align(32))]
pub struct Shuffles(#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))] [[u8; 32]; 2]);

pub(crate) const SHUFFLES: Shuffles = {
    let (mut shuffles, mut at) = ([[0; 32]; 2], 0);
    while at < 32 {
        shuffles[0][at] = ((at & 12) | (at + 1) & 3) as u8;
        shuffles[1][at] = ((at & 12) | (at + 2) & 3) as u8;
        at += 1;
    }
    Shuffles(shuffles)
};

/// A vector with one 32-bit word per lane.
pub trait Vector:
    Copy + Send + BitXor<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self>
{
    /// How many words the vector has.
    const LANES: usize;
    /// Whether the registers can hold two BLAKE3 states, which makes interleaving messages faster.
    const INTERLEAVE: bool = false;

    /// Adds each lane, modulo 2^32.
    fn wrapping_add(self, other: Self) -> Self;
    /// Shifts each lane left.
    fn shift_left(self, by: u32) -> Self;
    /// Shifts each lane right.
    fn shift_right(self, by: u32) -> Self;
    /// Rotates each lane right.
    fn rotate_right(self, by: u32) -> Self;
    /// Rotates right by one or two whole bytes.
    #[inline(always)]
    fn rotate_bytes(self, bytes: usize, _: &Shuffles) -> Self {
        self.rotate_right(8 * bytes as u32)
    }
    /// Writes the lanes, little-endian, to the first `4 * LANES` bytes.
    fn store(self, bytes: &mut [u8]);
    /// Transposes `LANES` vectors as a square of words.
    fn transpose(square: &mut [Self]);
}

/// An instruction set that this processor has.
pub trait Simd: Copy + Send + Sync {
    /// A vector of words.
    type V: Vector;
    /// One AES stream in each lane of such a vector.
    type Tapes: Tapes<Self>;
    /// The operations on the widest vector of 128-bit blocks.
    type Wide: Blocks;
    /// The operations on one 128-bit block.
    type Narrow: Blocks;
    /// AES under many keys at once.
    type Ciphers: Ciphers<Self>;

    /// Calls `work`, which must be `#[inline(always)]`, with the instructions enabled.
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R;
    /// Returns the operations on the widest vector of blocks.
    fn wide(self) -> Self::Wide;
    /// Returns the operations on one block.
    fn narrow(self) -> Self::Narrow;
    /// Puts a word in every lane.
    fn splat(self, word: u32) -> Self::V;
    /// Reads the lanes, little-endian, from the first `4 * LANES` bytes.
    fn load(self, bytes: &[u8]) -> Self::V;
}

/// One [`Tape`](crate::tape::Tape) in each lane.
pub trait Tapes<S: Simd> {
    /// Creates the tapes from each lane's 32-byte tape key.
    fn new(simd: S, keys: &[S::V; 8]) -> Self;
    /// Draws the next 64 bytes of each tape.
    fn fill(&mut self, block: &mut Block<S::V>);
}

/// Work that can be compiled for any instruction set.
pub trait Kernel {
    /// What the work returns.
    type Output;

    /// Does the work. Code that uses vectors must be inside [`Simd::vectorize`].
    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

/// An instruction set with which a [`Kernel`] can run on this processor.
#[derive(Clone, Copy)]
pub struct Backend(Kind);

#[derive(Clone, Copy)]
enum Kind {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2Vaes(avx2::Avx2Vaes),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    Portable,
}

impl Backend {
    /// Returns the fastest back end that this processor supports.
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self(Kind::Portable))
    }

    /// Returns every back end that this processor supports, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let kinds = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Kind::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2Vaes::detect().map(Kind::Avx2Vaes),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Kind::Avx2),
            Some(Kind::Portable),
        ];
        kinds.into_iter().flatten().map(Self)
    }

    /// The name of the back end's instruction set.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(_) => "avx512-vaes",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2Vaes(_) => "avx2-vaes",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(_) => "avx2",
            Kind::Portable => "portable",
        }
    }

    /// Runs a kernel with this back end's instructions.
    #[doc(hidden)]
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(simd) => kernel.run(simd),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2Vaes(simd) => kernel.run(simd),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(simd) => kernel.run(simd),
            Kind::Portable => kernel.run(portable::Portable),
        }
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Implements `^`, `&` and `|` with intrinsics.
#[cfg(target_arch = "x86_64")]
macro_rules! bit_operators {
    ($vector:ty, |$a:ident, $b:ident| $xor:expr, $and:expr, $or:expr) => {
        bit_operators!(@one $vector, BitXor, bitxor, $a, $b, $xor);
        bit_operators!(@one $vector, BitAnd, bitand, $a, $b, $and);
        bit_operators!(@one $vector, BitOr, bitor, $a, $b, $or);
    };
    (@one $vector:ty, $operator:ident, $method:ident, $a:ident, $b:ident, $body:expr) => {
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self, other);
                $body
            }
        }
    };
}
#[cfg(target_arch = "x86_64")]
use bit_operators;
