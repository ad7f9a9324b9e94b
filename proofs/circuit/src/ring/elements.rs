use std::fmt::{self, Debug};

use crypto_bigint::{Limb, U128};
use zeroize::{DefaultIsZeroes, Zeroizing};

/// A finite commutative ring whose elements fit in 128 bits. The `Default` value must be zero.
///
/// The prover's timing is independent of the witness only if the ring's operations run in constant
/// time.
pub trait Ring: DefaultIsZeroes + Eq + Debug + Send + Sync + 'static {
    /// The number of bits that an element takes in a proof. At least half of all bit patterns of
    /// this length must be elements.
    const BITS: usize;

    /// Decodes an element from `BITS` bits. Returns `None` if the pattern is not an element.
    fn from_bits(bits: u128) -> Option<Self>;
    /// The inverse of [`from_bits`](Self::from_bits).
    fn to_bits(self) -> u128;
    /// `self + other`.
    #[must_use]
    fn plus(self, other: Self) -> Self;
    /// `self - other`.
    #[must_use]
    fn minus(self, other: Self) -> Self;
    /// `self · other`.
    #[must_use]
    fn times(self, other: Self) -> Self;
}

/// Z_2: addition is XOR, and multiplication is AND.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bit(u8);

impl Bit {
    pub(super) const ZERO: Self = Self(0);
    pub(super) const ONE: Self = Self(1);
}

impl DefaultIsZeroes for Bit {}

impl From<bool> for Bit {
    fn from(set: bool) -> Self {
        Self(set.into())
    }
}

impl Ring for Bit {
    const BITS: usize = 1;

    #[inline]
    fn from_bits(bits: u128) -> Option<Self> {
        Some(Self(bits as u8 & 1))
    }

    #[inline]
    fn to_bits(self) -> u128 {
        self.0.into()
    }

    #[inline]
    fn plus(self, other: Self) -> Self {
        Self(self.0 ^ other.0)
    }

    #[inline]
    fn minus(self, other: Self) -> Self {
        self.plus(other)
    }

    #[inline]
    fn times(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

macro_rules! wrapping_ring {
    ($($word:ty),*) => {$(
        impl Ring for $word {
            const BITS: usize = <$word>::BITS as usize;

            fn from_bits(bits: u128) -> Option<Self> {
                Some(bits as Self)
            }

            fn to_bits(self) -> u128 {
                self.into()
            }

            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
        }
    )*};
}
wrapping_ring!(u32, u64);

/// The prime field of size 2^128 - 173. This is the largest prime below 2^128 for which cubing is a
/// permutation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fp(U128);

impl DefaultIsZeroes for Fp {}

impl Fp {
    /// The prime.
    pub const MODULUS: u128 = u128::MAX - 172;
    const MODULUS_OFFSET: Limb = Limb::from_u8(173);
}

impl Ring for Fp {
    const BITS: usize = 128;

    fn from_bits(bits: u128) -> Option<Self> {
        (bits < Self::MODULUS).then_some(Self(U128::from_u128(bits)))
    }

    fn to_bits(self) -> u128 {
        self.0.into()
    }

    fn plus(self, other: Self) -> Self {
        Self(self.0.add_mod_special(&other.0, Self::MODULUS_OFFSET))
    }

    fn minus(self, other: Self) -> Self {
        Self(self.0.sub_mod_special(&other.0, Self::MODULUS_OFFSET))
    }

    fn times(self, other: Self) -> Self {
        Self(self.0.mul_mod_special(&other.0, Self::MODULUS_OFFSET))
    }
}

/// Formats the element in decimal.
impl fmt::Display for Fp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.to_bits())
    }
}

/// Concatenates the elements' bits, lowest bit first, and pads the last byte with zeros.
pub fn pack<R: Ring>(elements: &[R]) -> Zeroizing<Vec<u8>> {
    let mut bytes = Zeroizing::new(vec![0; (elements.len() * R::BITS).div_ceil(8)]);
    for (index, element) in elements.iter().enumerate() {
        let (bits, start) = (element.to_bits(), index * R::BITS);
        if R::BITS.is_multiple_of(8) {
            bytes[start / 8..][..R::BITS / 8].copy_from_slice(&bits.to_le_bytes()[..R::BITS / 8]);
        } else {
            (0..R::BITS).for_each(|k| {
                bytes[(start + k) / 8] |= ((bits >> k) as u8 & 1) << ((start + k) % 8)
            });
        }
    }
    bytes
}

/// Reads element `index` from packed bytes. Returns `None` if those bits are not an element.
pub fn element_at<R: Ring>(bytes: &[u8], index: usize) -> Option<R> {
    let start = index * R::BITS;
    R::from_bits(if R::BITS.is_multiple_of(8) {
        let mut wide = [0; 16];
        wide[..R::BITS / 8].copy_from_slice(&bytes[start / 8..][..R::BITS / 8]);
        u128::from_le_bytes(wide)
    } else {
        let bit = |at: usize| u128::from(bytes[at / 8] >> (at % 8) & 1);
        (0..R::BITS).fold(0, |bits, k| bits | bit(start + k) << k)
    })
}

/// The inverse of [`pack`]. The padding bits of the last byte are not checked.
pub fn unpack<R: Ring>(bytes: &[u8], count: usize) -> Option<Zeroizing<Vec<R>>> {
    if bytes.len() != (count * R::BITS).div_ceil(8) {
        return None;
    }
    let mut elements = Zeroizing::new(Vec::with_capacity(count));
    for index in 0..count {
        elements.push(element_at(bytes, index)?);
    }
    Some(elements)
}
