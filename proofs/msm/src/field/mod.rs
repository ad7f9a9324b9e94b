//! Arithmetic on arkworks' own field elements. arkworks can use the ADX instructions only in a
//! build for one processor, reduces a sum by a branch that cannot be predicted, and has no vectors.

mod extensions;
#[cfg(target_arch = "x86_64")]
mod ifma;
mod lanes;
#[cfg(target_arch = "x86_64")]
mod x86;

use ark_ff::Field;
#[cfg(not(target_arch = "x86_64"))]
use ark_ff::{Fp, MontBackend, MontConfig};

pub use self::lanes::Lanes;

/// The same results as a field's operators, sooner.
pub trait Arithmetic: Copy {
    /// The sum.
    fn plus(&self, other: &Self) -> Self;

    /// The difference.
    fn minus(&self, other: &Self) -> Self;

    /// The product.
    fn times(&self, other: &Self) -> Self;

    /// The square.
    #[inline(always)]
    fn squared(&self) -> Self {
        self.times(self)
    }
}

/// One element of a field that has such arithmetic.
pub trait Element: Field + Arithmetic {
    /// Several side by side, for processors that have the instructions.
    type Vector: Lanes<Self>;

    /// Whether they are the same.
    #[inline(always)]
    fn equals(&self, other: &Self) -> bool {
        self == other
    }

    /// Whether it is 0.
    #[inline(always)]
    fn vanishes(&self) -> bool {
        self.equals(&Self::ZERO)
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl<P: MontConfig<N>, const N: usize> Arithmetic for Fp<MontBackend<P, N>, N> {
    fn plus(&self, other: &Self) -> Self {
        *self + other
    }

    fn minus(&self, other: &Self) -> Self {
        *self - other
    }

    fn times(&self, other: &Self) -> Self {
        *self * other
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl<P: MontConfig<N>, const N: usize> Element for Fp<MontBackend<P, N>, N> {
    type Vector = Self;
}

/// Asks for `value` to be brought into the cache.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch(value);
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
