//! What snarkjs's files need of a curve.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ec::CurveConfig;
use ark_ff::{BigInt, Fp, Fp2, Fp2Config, MontBackend, MontConfig, PrimeField};

/// The value of a wire, as a plain number below the order of the groups.
pub type Value = BigInt<4>;
/// The size of a [`Value`].
pub const VALUE_BYTES: usize = 32;

/// A curve that snarkjs supports.
pub trait Curve:
    proofmill_snark::Curve<
        ScalarField: PrimeField<BigInt = Value> + Montgomery,
        BaseField: Montgomery,
        First: CurveConfig<BaseField: Montgomery>,
        Second: CurveConfig<BaseField: Montgomery>,
    >
{
    /// The curve's name in snarkjs's JSON.
    const SNARKJS_NAME: &str;
}

impl Curve for Bn254 {
    const SNARKJS_NAME: &str = "bn128";
}

impl Curve for Bls12_381 {
    const SNARKJS_NAME: &str = "bls12381";
}

/// A field element in Montgomery form, that is, times `2^(8 * BYTES)`. Both arkworks and snarkjs use it.
pub trait Montgomery: Sized {
    /// The size of one element.
    const BYTES: usize;

    /// Reads `BYTES` little-endian bytes. `None` if they are not below the modulus.
    fn from_montgomery(bytes: &[u8]) -> Option<Self>;
}

/// Reads a little-endian number from exactly `8 * N` bytes.
pub fn limbs<const N: usize>(bytes: &[u8]) -> BigInt<N> {
    let (words, _) = bytes.as_chunks();
    BigInt(std::array::from_fn(|i| u64::from_le_bytes(words[i])))
}

impl<P: MontConfig<N>, const N: usize> Montgomery for Fp<MontBackend<P, N>, N> {
    const BYTES: usize = 8 * N;

    fn from_montgomery(bytes: &[u8]) -> Option<Self> {
        Some(limbs(bytes)).filter(|limbs| *limbs < P::MODULUS).map(Self::new_unchecked)
    }
}

impl<P: Fp2Config<Fp: Montgomery>> Montgomery for Fp2<P> {
    const BYTES: usize = 2 * <P::Fp as Montgomery>::BYTES;

    fn from_montgomery(bytes: &[u8]) -> Option<Self> {
        let (c0, c1) = bytes.split_at(bytes.len() / 2);
        Some(Self::new(P::Fp::from_montgomery(c0)?, P::Fp::from_montgomery(c1)?))
    }
}
