//! Splits a scalar into two halves, after Gallant, Lambert and Vanstone (GLV).
//!
//! On BN254 and BLS12-381, multiplying a point's `x` by a cube root of unity `beta` multiplies the
//! point by a cube root of unity `lambda`. Every scalar is `first + lambda * second`, for two signed
//! numbers of half its length. Both halves can use the same buckets, which halves the work of
//! weighting them.

use std::sync::LazyLock;

use ark_ec::CurveGroup;
use ark_ec::scalar_mul::double_and_add_affine;
use ark_ec::scalar_mul::glv::GLVConfig;
use ark_ff::{BigInt, BigInteger, PrimeField};
use num_bigint::BigUint;

use crate::Group;

/// The binary places of [`Lattice::ratios`].
const RATIO_BITS: usize = 320;

/// The field of a group's scalars.
pub trait ScalarField: PrimeField {
    /// Into how many signed numbers a scalar is split: 2 with an endomorphism, and 1 without.
    const PARTS: usize = 1;
    /// The most bits that one part has, with its sign.
    const PART_BITS: usize = Self::MODULUS_BIT_SIZE as usize + 1;
    /// What the second part is multiplied by.
    const LAMBDA: Self = Self::ONE;

    /// Splits a plain number below the modulus. Each part takes an equal share of the result's
    /// limbs, in two's complement.
    fn split(scalar: &Self::BigInt) -> Self::BigInt {
        *scalar
    }
}

impl ScalarField for ark_mnt4_298::Fr {}
impl ScalarField for ark_mnt6_298::Fr {}

macro_rules! with_endomorphism {
    ($curve:ident, $part_bits:literal) => {
        impl ScalarField for $curve::Fr {
            const PARTS: usize = 2;
            const PART_BITS: usize = $part_bits;
            const LAMBDA: Self = <$curve::g1::Config as GLVConfig>::LAMBDA;

            #[inline]
            fn split(scalar: &BigInt<4>) -> BigInt<4> {
                static LATTICE: LazyLock<Lattice> =
                    LazyLock::new(Lattice::of::<$curve::g1::Config>);
                LATTICE.split(scalar)
            }
        }
    };
}

with_endomorphism!(ark_bn254, 127);
with_endomorphism!(ark_bls12_381, 128);

/// Returns the factor of `x` that multiplies a point of `G` by [`ScalarField::LAMBDA`].
pub(crate) fn beta<G: Group>() -> G::BaseField {
    let image = double_and_add_affine(&G::GENERATOR, G::ScalarField::LAMBDA.into_bigint());
    image.into_affine().x / G::GENERATOR.x
}

/// The pairs `(first, second)` for which `first + lambda * second` is 0. A scalar `k` is split by
/// subtracting the nearest such pair from `(k, 0)`. arkworks does the same, but leaves copies
/// of the scalar on the heap.
struct Lattice {
    /// Two short pairs that generate the rest, modulo 2^128. Each has the sign that makes its ratio positive.
    basis: [[u128; 2]; 2],
    /// How many of each pair make up `(1, 0)`.
    ratios: [BigInt<4>; 2],
}

impl Lattice {
    fn of<G: GLVConfig<ScalarField: ScalarField<BigInt = BigInt<4>>>>() -> Self {
        let [a, b, c, d] = G::SCALAR_DECOMP_COEFFS;
        let order = BigUint::from(G::ScalarField::MODULUS);
        let ratio = |(_, size): (bool, BigInt<4>)| {
            BigInt::try_from((BigUint::from(size) << RATIO_BITS) / &order).expect("a short pair")
        };
        let pair = |entries: [(bool, BigInt<4>); 2], keeps_its_sign: bool| {
            entries.map(|(is_positive, BigInt([low, high, ..]))| {
                let size = u128::from(low) | u128::from(high) << 64;
                if is_positive == keeps_its_sign { size } else { size.wrapping_neg() }
            })
        };
        // Rounding is off by half of each pair at most, so the parts fit their bits.
        for (one, other) in [(a, c), (b, d)] {
            let sum = BigUint::from(one.1) + BigUint::from(other.1);
            assert!((sum + 1u8).bits() <= G::ScalarField::PART_BITS as u64);
        }
        Self { basis: [pair([a, b], d.0), pair([c, d], !b.0)], ratios: [ratio(d), ratio(b)] }
    }

    #[inline]
    fn split(&self, scalar: &BigInt<4>) -> BigInt<4> {
        let mut parts = [u128::from(scalar.0[0]) | u128::from(scalar.0[1]) << 64, 0];
        for (pair, ratio) in self.basis.iter().zip(&self.ratios) {
            let BigInt([fraction, low, high, _]) = scalar.mul_high(ratio);
            let count = (u128::from(low) | u128::from(high) << 64) + u128::from(fraction >> 63);
            for (part, entry) in parts.iter_mut().zip(pair) {
                *part = part.wrapping_sub(count.wrapping_mul(*entry));
            }
        }
        let [first, second] = parts;
        BigInt([first as u64, (first >> 64) as u64, second as u64, (second >> 64) as u64])
    }
}

#[cfg(test)]
mod tests {
    use ark_std::test_rng;

    use super::*;

    fn check<F: ScalarField<BigInt = BigInt<4>>>() {
        let (mut rng, two) = (test_rng(), F::from(2u8));
        let edges =
            (0..256).map(|power| two.pow([power])).chain([F::ZERO, F::LAMBDA, F::ONE / two]);
        let edges = edges.flat_map(|edge| [edge, -edge, edge - F::ONE, edge * F::LAMBDA]);
        for scalar in edges.chain((0..20_000).map(|_| F::rand(&mut rng))) {
            let BigInt(limbs) = F::split(&scalar.into_bigint());
            let parts = [0, 2].map(|at| i128::from(limbs[at]) | i128::from(limbs[at + 1]) << 64);
            assert_eq!(F::from(parts[0]) + F::LAMBDA * F::from(parts[1]), scalar);
            assert!(parts.iter().all(|part| matches!(part >> (F::PART_BITS - 1), 0 | -1)));
        }
        assert_eq!(F::split(&BigInt([7, 7, 0, 0])), BigInt([7, 7, 0, 0]));
        assert_eq!(F::split(&(-F::ONE).into_bigint()), BigInt([!0, !0, 0, 0]));
    }

    #[test]
    fn the_halves_of_a_scalar_are_short_and_add_up_to_it() {
        check::<ark_bn254::Fr>();
        check::<ark_bls12_381::Fr>();
    }
}
