//! Faster arithmetic on arkworks' own field elements. arkworks can use the ADX instructions only
//! when compiled for a specific processor, reduces a sum with an unpredictable branch, and uses no
//! vector instructions.

mod extensions;
#[cfg(target_arch = "x86_64")]
mod ifma;
mod lanes;
mod stored;
#[cfg(target_arch = "x86_64")]
mod x86;

use ark_ff::Field;
#[cfg(not(target_arch = "x86_64"))]
use ark_ff::{Fp, MontBackend, MontConfig};

pub use self::lanes::Lanes;
pub use self::stored::Stored;

/// Faster versions of a field's operators, with the same results.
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

/// A field element that implements [`Arithmetic`].
pub trait Element: Field + Arithmetic + Stored {
    /// Several elements side by side, for processors that have the vector instructions.
    type Vector: Lanes<Self>;

    /// Whether the two elements are equal.
    #[inline(always)]
    fn equals(&self, other: &Self) -> bool {
        self == other
    }

    /// Whether the element is 0.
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

/// Asks the processor to load `value` into the cache.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch(value);
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
