//! Field arithmetic on eight elements at once, using the 52-bit multiplications of AVX-512 IFMA.
//!
//! A lane holds the same number that arkworks stores in `N` limbs of 64 bits, but in `L` limbs of
//! 52 bits. The number is always below the modulus.
#![allow(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "an index is a limb's weight")]

use std::arch::x86_64::{
    __m512i, _mm512_add_epi64 as add, _mm512_and_si512 as and, _mm512_cmplt_epi64_mask as is_less,
    _mm512_madd52hi_epu64 as add_high, _mm512_madd52lo_epu64 as add_low,
    _mm512_mask_blend_epi64 as blend, _mm512_maskz_loadu_epi64, _mm512_or_si512 as or,
    _mm512_permutex2var_epi64 as pick, _mm512_set1_epi64, _mm512_sllv_epi64 as shift_up,
    _mm512_srai_epi64, _mm512_srlv_epi64 as shift_down, _mm512_sub_epi64 as sub,
};
use std::marker::PhantomData;
use std::sync::LazyLock;

use ark_ff::{BigInt, Fp, MontBackend, MontConfig};

use super::{Arithmetic, Element, Lanes};

const BITS: usize = 52;
const MASK: u64 = (1 << BITS) - 1;

/// Eight field elements. Only [`Lanes::splat`] creates a value without an existing one, and `splat`
/// checks the processor. So holding a value proves that the processor has IFMA.
#[repr(align(64))]
pub struct Eight<F, const L: usize> {
    limbs: [[u64; 8]; L],
    field: PhantomData<F>,
}

impl<F, const L: usize> Copy for Eight<F, L> {}

impl<F, const L: usize> Clone for Eight<F, L> {
    fn clone(&self) -> Self {
        *self
    }
}

macro_rules! element {
    ($wide:literal, $narrow:literal) => {
        impl<P: MontConfig<$wide>> Element for Fp<MontBackend<P, $wide>, $wide> {
            type Vector = Eight<Self, $narrow>;

            /// Compares limb by limb, because `==` on more than four limbs compiles to a `memcmp`
            /// call.
            #[inline(always)]
            fn equals(&self, other: &Self) -> bool {
                self.0.0.iter().zip(&other.0.0).all(|(a, b)| a == b)
            }
        }
    };
}

element!(4, 5);
element!(5, 7);
element!(6, 8);

#[inline(always)]
const fn narrowed<const N: usize, const L: usize>(wide: &[u64; N]) -> [u64; L] {
    const { assert!(L == (64 * N).div_ceil(BITS) && L <= 8) };
    let (mut narrow, mut at) = ([0; L], 0);
    while at < L {
        let (word, bit) = (at * BITS / 64, at * BITS % 64);
        let above = if word + 1 < N { wide[word + 1] } else { 0 };
        narrow[at] = (((above as u128) << 64 | wide[word] as u128) >> bit) as u64 & MASK;
        at += 1;
    }
    narrow
}

#[inline]
#[target_feature(enable = "avx512f")]
fn broadcast(value: u64) -> __m512i {
    _mm512_set1_epi64(value as i64)
}

#[inline(always)]
fn vector(lanes: [u64; 8]) -> __m512i {
    // SAFETY: both are 64 bytes, and any bytes are valid for either.
    unsafe { std::mem::transmute(lanes) }
}

#[inline(always)]
fn lanes(vector: __m512i) -> [u64; 8] {
    // SAFETY: both are 64 bytes, and any bytes are valid for either.
    unsafe { std::mem::transmute(vector) }
}

/// One step of transposing an 8×8 matrix: swaps the off-diagonal blocks of `HALF`×`HALF` words within
/// each block of twice that size. The steps for 4, 2 and 1 transpose the matrix, in any order.
#[inline]
#[target_feature(enable = "avx512f")]
fn swapped<const HALF: usize>(mut rows: [__m512i; 8]) -> [__m512i; 8] {
    let (first, second) = match HALF {
        4 => ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
        2 => ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
        _ => ([0, 8, 2, 10, 4, 12, 6, 14], [1, 9, 3, 11, 5, 13, 7, 15]),
    };
    for at in 0..8 {
        if at & HALF == 0 {
            let (a, b) = (rows[at], rows[at | HALF]);
            (rows[at], rows[at | HALF]) = (pick(a, vector(first), b), pick(a, vector(second), b));
        }
    }
    rows
}

#[inline]
#[target_feature(enable = "avx512f")]
fn transposed(rows: [__m512i; 8]) -> [__m512i; 8] {
    swapped::<1>(swapped::<2>(swapped::<4>(rows)))
}

impl<P: MontConfig<N>, const N: usize, const L: usize> Eight<Fp<MontBackend<P, N>, N>, L> {
    const MODULUS: [u64; L] = narrowed(&P::MODULUS.0);

    #[inline(always)]
    fn limb(&self, at: usize) -> __m512i {
        vector(self.limbs[at])
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn fill(&mut self, values: [&[u64; N]; 8]) {
        let mut rows = [broadcast(0); 8];
        for (row, value) in rows.iter_mut().zip(values) {
            // SAFETY: the mask allows `N` limbs to be read, which the value has.
            *row = unsafe { _mm512_maskz_loadu_epi64((1 << N) - 1, value.as_ptr().cast()) };
        }
        let words = transposed(rows);
        for at in 0..L {
            let (word, bit) = (at * BITS / 64, (at * BITS % 64) as u64);
            let above = if word + 1 < N { words[word + 1] } else { broadcast(0) };
            let limb =
                or(shift_down(words[word], broadcast(bit)), shift_up(above, broadcast(64 - bit)));
            self.limbs[at] = lanes(and(limb, broadcast(MASK)));
        }
    }

    /// Returns one row for each lane. The row's first `N` words are the lane's element.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn rows(&self) -> [__m512i; 8] {
        let mut words = [broadcast(0); 8];
        for at in 0..L {
            let (word, bit) = (at * BITS / 64, (at * BITS % 64) as u64);
            words[word] = or(words[word], shift_up(self.limb(at), broadcast(bit)));
            if bit as usize + BITS > 64 && word + 1 < N {
                words[word + 1] = shift_down(self.limb(at), broadcast(64 - bit));
            }
        }
        // In this order, the first steps have nothing to do for the words that are not used.
        swapped::<4>(swapped::<2>(swapped::<1>(words)))
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn transpose_square(square: &mut [Self]) {
        for at in 0..L {
            let rows = transposed(std::array::from_fn(|row| square[row].limb(at)));
            for (each, row) in square.iter_mut().zip(rows) {
                each.limbs[at] = lanes(row);
            }
        }
    }

    /// Carries and reduces a number below twice the modulus. The limbs of `value` are signed, and
    /// their carries have not been propagated.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn reduced(mut value: [__m512i; L]) -> Self {
        let mut less = value;
        for at in 0..L {
            less[at] = sub(value[at], broadcast(Self::MODULUS[at]));
        }
        for at in 1..L {
            value[at] = add(value[at], _mm512_srai_epi64::<52>(value[at - 1]));
            less[at] = add(less[at], _mm512_srai_epi64::<52>(less[at - 1]));
        }
        let (was_in_range, mut limbs) = (is_less(less[L - 1], broadcast(0)), [[0; 8]; L]);
        for at in 0..L {
            limbs[at] = lanes(and(blend(was_in_range, less[at], value[at]), broadcast(MASK)));
        }
        Self { limbs, field: PhantomData }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn sum(&self, other: &Self) -> Self {
        let mut sum = [broadcast(0); L];
        for at in 0..L {
            sum[at] = add(self.limb(at), other.limb(at));
        }
        Self::reduced(sum)
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn difference(&self, other: &Self) -> Self {
        let mut sum = [broadcast(0); L];
        for at in 0..L {
            sum[at] = sub(add(self.limb(at), broadcast(Self::MODULUS[at])), other.limb(at));
        }
        Self::reduced(sum)
    }

    /// Montgomery multiplication. The reduction divides by `2^(52 L)`, but arkworks' form needs a
    /// division by `2^(64 N)`, so one factor is first shifted left by the difference. A column sums
    /// at most `4 L` numbers of 52 bits and a carry.
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    fn product(&self, other: &Self) -> Self {
        let (shift, mut columns) = ((BITS * L - 64 * N) as u64, [broadcast(0); 16]);
        for i in 0..L {
            let below = if i == 0 { broadcast(0) } else { self.limb(i - 1) };
            // The instructions ignore all but the low 52 bits.
            let factor = or(
                shift_up(self.limb(i), broadcast(shift)),
                shift_down(below, broadcast(BITS as u64 - shift)),
            );
            for j in 0..L {
                columns[i + j] = add_low(columns[i + j], factor, other.limb(j));
                columns[i + j + 1] = add_high(columns[i + j + 1], factor, other.limb(j));
            }
        }
        let mut high = [broadcast(0); L];
        for i in 0..L {
            let factor = add_low(broadcast(0), columns[i], broadcast(P::INV & MASK));
            for j in 0..L {
                let modulus = broadcast(Self::MODULUS[j]);
                columns[i + j] = add_low(columns[i + j], factor, modulus);
                columns[i + j + 1] = add_high(columns[i + j + 1], factor, modulus);
            }
            columns[i + 1] = add(columns[i + 1], _mm512_srai_epi64::<52>(columns[i]));
        }
        high.copy_from_slice(&columns[L..2 * L]);
        Self::reduced(high)
    }
}

impl<P: MontConfig<N>, const N: usize, const L: usize> Arithmetic
    for Eight<Fp<MontBackend<P, N>, N>, L>
{
    #[inline(always)]
    fn plus(&self, other: &Self) -> Self {
        // SAFETY: `self` shows that the processor has the instructions.
        unsafe { self.sum(other) }
    }

    #[inline(always)]
    fn minus(&self, other: &Self) -> Self {
        // SAFETY: `self` shows that the processor has the instructions.
        unsafe { self.difference(other) }
    }

    #[inline(always)]
    fn times(&self, other: &Self) -> Self {
        // SAFETY: `self` shows that the processor has the instructions.
        unsafe { self.product(other) }
    }
}

#[inline(always)]
fn has_ifma() -> bool {
    is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512ifma")
}

#[target_feature(enable = "avx512f,avx512ifma")]
fn with_ifma<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl<P: MontConfig<N>, const N: usize, const L: usize> Lanes<Fp<MontBackend<P, N>, N>>
    for Eight<Fp<MontBackend<P, N>, N>, L>
where
    Fp<MontBackend<P, N>, N>: Element,
{
    const COUNT: usize = 8;

    fn is_available() -> bool {
        // The benchmarks set this variable, to measure what a processor without IFMA would do.
        static IS_TURNED_OFF: LazyLock<bool> =
            LazyLock::new(|| std::env::var_os("PROOFMILL_NO_IFMA").is_some());
        has_ifma() && !*IS_TURNED_OFF
    }

    #[inline(always)]
    fn run<R>(work: impl FnOnce() -> R) -> R {
        assert!(has_ifma());
        // SAFETY: the processor was just checked.
        unsafe { with_ifma(work) }
    }

    #[inline(always)]
    fn splat(value: &Fp<MontBackend<P, N>, N>) -> Self {
        assert!(has_ifma());
        let mut limbs = [[0; 8]; L];
        for (lanes, limb) in limbs.iter_mut().zip(narrowed::<N, L>(&value.0.0)) {
            *lanes = [limb; 8];
        }
        Self { limbs, field: PhantomData }
    }

    #[inline(always)]
    fn get(&self, lane: usize) -> Fp<MontBackend<P, N>, N> {
        let mut wide = [0; N];
        for at in 0..L {
            let (limb, word, bit) = (self.limbs[at][lane], at * BITS / 64, at * BITS % 64);
            wide[word] |= limb << bit;
            if bit + BITS > 64 && word + 1 < N {
                wide[word + 1] |= limb >> (64 - bit);
            }
        }
        Fp::new_unchecked(BigInt(wide))
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, value: &Fp<MontBackend<P, N>, N>) {
        for (lanes, limb) in self.limbs.iter_mut().zip(narrowed::<N, L>(&value.0.0)) {
            lanes[lane] = limb;
        }
    }

    #[inline(always)]
    fn load<'a>(&mut self, each: impl Fn(usize) -> &'a Fp<MontBackend<P, N>, N>) {
        // SAFETY: `self` shows that the processor has the instructions.
        unsafe { self.fill(std::array::from_fn(|lane| &each(lane).0.0)) }
    }

    #[inline(always)]
    fn store<T>(&self, out: &mut [T], place: impl Fn(&mut T) -> &mut Fp<MontBackend<P, N>, N>) {
        // SAFETY: `self` shows that the processor has the instructions.
        let rows = unsafe { self.rows() };
        for (item, row) in out[..8].iter_mut().zip(rows) {
            place(item).0.0.copy_from_slice(&lanes(row)[..N]);
        }
    }

    #[inline(always)]
    fn transpose(square: &mut [Self]) {
        assert_eq!(square.len(), 8);
        // SAFETY: its values show that the processor has the instructions.
        unsafe { Self::transpose_square(square) }
    }
}
