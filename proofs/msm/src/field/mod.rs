//! Arithmetic on arkworks' own field elements. arkworks can use the ADX instructions only in a
//! build for one processor, and reduces a sum by a branch that cannot be predicted.

#[cfg(target_arch = "x86_64")]
mod x86;

use ark_ff::{Field, Fp2, Fp2Config};
#[cfg(not(target_arch = "x86_64"))]
use ark_ff::{Fp, MontBackend, MontConfig};

/// The same results as the field's operators, sooner.
pub trait Arithmetic: Field {
    /// The sum.
    #[inline(always)]
    fn plus(&self, other: &Self) -> Self {
        *self + other
    }

    /// The difference.
    #[inline(always)]
    fn minus(&self, other: &Self) -> Self {
        *self - other
    }

    /// The product.
    #[inline(always)]
    fn times(&self, other: &Self) -> Self {
        *self * other
    }

    /// The square.
    #[inline(always)]
    fn squared(&self) -> Self {
        self.times(self)
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl<P: MontConfig<N>, const N: usize> Arithmetic for Fp<MontBackend<P, N>, N> {}

/// An extension by a square root of -1.
trait Complex: Fp2Config<Fp: Arithmetic> {}

impl Complex for ark_bn254::Fq2Config {}
impl Complex for ark_bls12_381::Fq2Config {}

impl<P: Complex> Arithmetic for Fp2<P> {
    #[inline(always)]
    fn plus(&self, other: &Self) -> Self {
        Self::new(self.c0.plus(&other.c0), self.c1.plus(&other.c1))
    }

    #[inline(always)]
    fn minus(&self, other: &Self) -> Self {
        Self::new(self.c0.minus(&other.c0), self.c1.minus(&other.c1))
    }

    #[inline(never)]
    fn times(&self, other: &Self) -> Self {
        let (real, imaginary) = (self.c0.times(&other.c0), self.c1.times(&other.c1));
        let all = self.c0.plus(&self.c1).times(&other.c0.plus(&other.c1));
        Self::new(real.minus(&imaginary), all.minus(&real).minus(&imaginary))
    }

    #[inline]
    fn squared(&self) -> Self {
        let Self { c0, c1 } = self;
        Self::new(c0.plus(c1).times(&c0.minus(c1)), c0.plus(c0).times(c1))
    }
}

/// Asks for `value` to be brought into the cache.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch(value);
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
