//! Arithmetic on arkworks' own field elements. arkworks can use the ADX instructions only in a
//! build for one processor, and reduces a sum by a branch that cannot be predicted.

mod extensions;
#[cfg(target_arch = "x86_64")]
mod x86;

use ark_ff::Field;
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

    /// Whether it is 0.
    #[inline(always)]
    fn vanishes(&self) -> bool {
        self.is_zero()
    }

    /// The square.
    #[inline(always)]
    fn squared(&self) -> Self {
        self.times(self)
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl<P: MontConfig<N>, const N: usize> Arithmetic for Fp<MontBackend<P, N>, N> {}

/// Asks for `value` to be brought into the cache.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch(value);
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
