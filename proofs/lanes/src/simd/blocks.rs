//! Vectors of 128-bit blocks, and the field GF(2^128) on them.

use std::array::from_fn;

/// The largest number of blocks in any vector.
pub const MAX_BLOCKS: usize = 4;

/// X^128, reduced: X^7 + X^2 + X + 1.
pub(super) const REDUCED_TOP: u64 = 0x87;

/// The operations on a vector of 128-bit blocks. Each acts on every block separately.
///
/// A block is also an element of GF(2^128), modulo X^128 + X^7 + X^2 + X + 1. Bit `i` is the coefficient of
/// X^i. A block has two *halves* of 64 bits.
pub trait Blocks: Copy + Send + Sync {
    /// The vector.
    type V: Copy + Send + Sync;
    /// How many blocks the vector has.
    const COUNT: usize;

    /// Puts `block` in every position.
    fn splat(self, block: &u128) -> Self::V;
    /// Reads the first [`COUNT`](Self::COUNT) blocks.
    fn load(self, blocks: &[u128]) -> Self::V;
    /// Writes the first [`COUNT`](Self::COUNT) blocks.
    fn store(self, vector: Self::V, blocks: &mut [u128]);
    /// `a ^ b`, which is addition in the field.
    fn xor(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a & b`.
    fn and(self, a: Self::V, b: Self::V) -> Self::V;
    /// Shifts each half left by 0 to 64 bits.
    fn shift_halves_left(self, a: Self::V, by: u32) -> Self::V;
    /// Shifts each half right by 0 to 64 bits.
    fn shift_halves_right(self, a: Self::V, by: u32) -> Self::V;
    /// Joins the low half of `low` and the low half of `high` into a block.
    fn join_low_halves(self, low: Self::V, high: Self::V) -> Self::V;
    /// Joins the high half of `low` and the high half of `high` into a block.
    fn join_high_halves(self, low: Self::V, high: Self::V) -> Self::V;
    /// The carry-less product of one half of `a` and one half of `b`. `HALVES` is `0x00` for both low halves,
    /// `0x11` for both high halves, and `0x01` for the high half of `a` and the low half of `b`.
    fn multiply_halves<const HALVES: i32>(self, a: Self::V, b: Self::V) -> Self::V;

    /// Returns the vector's blocks. Only the first [`COUNT`](Self::COUNT) are set.
    #[inline(always)]
    fn to_array(self, vector: Self::V) -> [u128; MAX_BLOCKS] {
        let mut blocks = [0; MAX_BLOCKS];
        self.store(vector, &mut blocks);
        blocks
    }

    /// `a · X^64` in the field.
    #[inline(always)]
    fn times_x64(self, a: Self::V) -> Self::V {
        let overflow = self.multiply_halves::<0x01>(a, self.splat(&REDUCED_TOP.into()));
        self.xor(self.join_low_halves(self.splat(&0), a), overflow)
    }

    /// Karatsuba's three products for `a · b`. A sum of these can be [reduced](Self::reduce) once.
    #[inline(always)]
    fn partial_products(self, a: Self::V, b: Self::V) -> [Self::V; 3] {
        let sums = self.xor(self.join_low_halves(a, b), self.join_high_halves(a, b));
        [
            self.multiply_halves::<0x00>(a, b),
            self.multiply_halves::<0x01>(sums, sums),
            self.multiply_halves::<0x11>(a, b),
        ]
    }

    /// Turns [`partial_products`](Self::partial_products) into an element of the field.
    #[inline(always)]
    fn reduce(self, [low, mixed, high]: [Self::V; 3]) -> Self::V {
        let middle = self.xor(mixed, self.xor(low, high));
        self.xor(low, self.times_x64(self.xor(middle, self.times_x64(high))))
    }

    /// `a · b` in the field.
    #[inline(always)]
    fn multiply(self, a: Self::V, b: Self::V) -> Self::V {
        self.reduce(self.partial_products(a, b))
    }
}

/// `N` blocks in ordinary integers, for any processor.
#[derive(Clone, Copy)]
pub(super) struct SoftwareBlocks<const N: usize>;

#[inline(always)]
fn join(low: u64, high: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

#[inline(always)]
fn high_half(block: u128) -> u64 {
    (block >> 64) as u64
}

/// A carry-less product from integer products, with no branch and no table.
///
/// Each factor is split into five parts, which keep every fifth bit. A product of two parts adds at most 13 bits
/// in one position, so its carries stay within the four empty bits above that position.
#[inline(never)]
fn carryless_product(a: u64, b: u64) -> u128 {
    if cfg!(target_arch = "wasm32") {
        return carryless_product_in_words(a, b);
    }
    const EVERY_FIFTH_BIT: u128 = 0x2108_4210_8421_0842_1084_2108_4210_8421;
    let parts = |factor: u64| -> [u128; 5] {
        from_fn(|i| u128::from(factor & (EVERY_FIFTH_BIT << i) as u64))
    };
    let (a, b) = (parts(a), parts(b));
    let mut product = 0;
    for position in 0..5 {
        let sum = (0..5).fold(0, |sum, i| sum ^ a[i].wrapping_mul(b[(5 + position - i) % 5]));
        product |= sum & EVERY_FIFTH_BIT << position;
    }
    product
}

/// A carry-less product for WebAssembly, which has no integer product of 128 bits.
///
/// It takes Karatsuba's three products of 32-bit words. A word's parts have only 8 bits each, so they can keep every
/// fourth bit.
#[inline(always)]
fn carryless_product_in_words(a: u64, b: u64) -> u128 {
    const EVERY_FOURTH_BIT: u64 = 0x1111_1111_1111_1111;
    let product_of_words = |a: u64, b: u64| {
        let parts = |word: u64| -> [u64; 4] { from_fn(|i| word & (EVERY_FOURTH_BIT >> 32) << i) };
        let (a, b) = (parts(a), parts(b));
        (0..4).fold(0, |product, position| {
            let sum = (0..4).fold(0, |sum, i| sum ^ a[i].wrapping_mul(b[(4 + position - i) % 4]));
            product | sum & EVERY_FOURTH_BIT << position
        })
    };
    let (low, high) = (product_of_words(a, b), product_of_words(a >> 32, b >> 32));
    let middle = product_of_words(a ^ a >> 32, b ^ b >> 32) ^ low ^ high;
    join(low ^ middle << 32, high ^ middle >> 32)
}

impl<const N: usize> Blocks for SoftwareBlocks<N> {
    type V = [u128; N];
    const COUNT: usize = N;

    #[inline(always)]
    fn splat(self, block: &u128) -> Self::V {
        [*block; N]
    }

    #[inline(always)]
    fn load(self, blocks: &[u128]) -> Self::V {
        from_fn(|i| blocks[i])
    }

    #[inline(always)]
    fn store(self, vector: Self::V, blocks: &mut [u128]) {
        blocks[..N].copy_from_slice(&vector);
    }

    #[inline(always)]
    fn xor(self, a: Self::V, b: Self::V) -> Self::V {
        from_fn(|i| a[i] ^ b[i])
    }

    #[inline(always)]
    fn and(self, a: Self::V, b: Self::V) -> Self::V {
        from_fn(|i| a[i] & b[i])
    }

    #[inline(always)]
    fn shift_halves_left(self, a: Self::V, by: u32) -> Self::V {
        a.map(|a| join((a as u64).unbounded_shl(by), high_half(a).unbounded_shl(by)))
    }

    #[inline(always)]
    fn shift_halves_right(self, a: Self::V, by: u32) -> Self::V {
        a.map(|a| join((a as u64).unbounded_shr(by), high_half(a).unbounded_shr(by)))
    }

    #[inline(always)]
    fn join_low_halves(self, low: Self::V, high: Self::V) -> Self::V {
        from_fn(|i| join(low[i] as u64, high[i] as u64))
    }

    #[inline(always)]
    fn join_high_halves(self, low: Self::V, high: Self::V) -> Self::V {
        from_fn(|i| join(high_half(low[i]), high_half(high[i])))
    }

    #[inline(always)]
    fn multiply_halves<const HALVES: i32>(self, a: Self::V, b: Self::V) -> Self::V {
        let (a_shift, b_shift) = (64 * (HALVES & 1), 64 * (HALVES >> 4));
        from_fn(|i| carryless_product((a[i] >> a_shift) as u64, (b[i] >> b_shift) as u64))
    }

    #[inline(always)]
    fn times_x64(self, a: Self::V) -> Self::V {
        a.map(|a| {
            let high = a >> 64;
            a << 64 ^ high << 7 ^ high << 2 ^ high << 1 ^ high
        })
    }

    // Inlining this into every kernel would only slow the build.
    #[inline(never)]
    fn multiply(self, a: Self::V, b: Self::V) -> Self::V {
        self.reduce(self.partial_products(a, b))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Backend, Kernel, Simd};

    fn schoolbook_product(mut a: u128, b: u128) -> u128 {
        let mut product = 0;
        for bit in 0..128 {
            product ^= a * (b >> bit & 1);
            a = (a << 1) ^ (u128::from(REDUCED_TOP) * (a >> 127));
        }
        product
    }

    fn check_products(blocks: impl Blocks, count: usize) {
        let mut factors = [u128::MAX; 200];
        let random = bytemuck::cast_slice_mut(&mut factors[8..]);
        blake3::Hasher::new().finalize_xof().fill(random);
        for eight in factors.windows(8) {
            let product = blocks.multiply(blocks.load(eight), blocks.load(&eight[4..]));
            let expected: [u128; 4] = from_fn(|i| schoolbook_product(eight[i], eight[4 + i]));
            assert_eq!(blocks.to_array(product)[..count], expected[..count]);
        }
    }

    struct CheckProducts;

    impl Kernel for CheckProducts {
        type Output = ();

        fn run<S: Simd>(self, simd: S) {
            check_products(simd.wide(), S::Wide::COUNT);
            check_products(simd.narrow(), 1);
        }
    }

    #[test]
    fn the_product_for_webassembly_is_the_schoolbooks() {
        let mut factors = [u64::MAX; 200];
        blake3::Hasher::new().finalize_xof().fill(bytemuck::cast_slice_mut(&mut factors[2..]));
        for &[a, b] in factors.array_windows() {
            assert_eq!(carryless_product_in_words(a, b), schoolbook_product(a.into(), b.into()));
        }
    }

    #[test]
    fn every_back_end_multiplies_as_the_schoolbook_does() {
        Backend::available().for_each(|backend| backend.run(CheckProducts));
    }
}
