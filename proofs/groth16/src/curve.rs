use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ec::pairing::Pairing;
use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ff::{BigInt, Fp, Fp2, Fp2Config, MontBackend, MontConfig, PrimeField};
use proofmill_core::{Code, Error, Result};
use proofmill_msm::{Arithmetic, Group};
use zeroize::Zeroizing;

/// The value of a wire, as a plain number below the order of the groups.
pub(crate) type Value = BigInt<4>;
pub(crate) const VALUE_BYTES: usize = 32;

pub(crate) trait Curve:
    Pairing<
        ScalarField: ScalarField,
        BaseField: Montgomery,
        G1 = Projective<Self::First>,
        G1Affine = Affine<Self::First>,
        G2 = Projective<Self::Second>,
        G2Affine = Affine<Self::Second>,
        G2Prepared: Send + Sync,
    >
{
    type First: Group<ScalarField = Self::ScalarField, BaseField: Montgomery>;
    type Second: Group<ScalarField = Self::ScalarField, BaseField: Montgomery>;

    const NAME: &str;
    const SNARKJS_NAME: &str;
    /// `docs/security.md` gives the sources.
    const SECURITY_BITS: u32;
    /// Two points of the first group and one of the second, compressed.
    const PROOF_BYTES: usize = 4 * <Self::BaseField as Montgomery>::BYTES;
}

impl Curve for Bn254 {
    type First = ark_bn254::g1::Config;
    type Second = ark_bn254::g2::Config;

    const NAME: &str = "BN254";
    const SNARKJS_NAME: &str = "bn128";
    const SECURITY_BITS: u32 = 100;
}

impl Curve for Bls12_381 {
    type First = ark_bls12_381::g1::Config;
    type Second = ark_bls12_381::g2::Config;

    const NAME: &str = "BLS12-381";
    const SNARKJS_NAME: &str = "bls12381";
    const SECURITY_BITS: u32 = 120;
}

/// An element as arkworks holds it and snarkjs stores it: times `2^(8 * BYTES)`.
pub(crate) trait Montgomery: Sized {
    const BYTES: usize;

    /// Takes `BYTES` little-endian bytes. `None` if they are not below the modulus.
    fn from_montgomery(bytes: &[u8]) -> Option<Self>;
}

pub(crate) fn limbs<const N: usize>(bytes: &[u8]) -> BigInt<N> {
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

pub(crate) trait ScalarField: PrimeField<BigInt = Value> + Arithmetic + Montgomery {
    /// The product with a plain number, read as a Montgomery form. With this element in Montgomery
    /// form once, that is the plain product; twice, its Montgomery form.
    fn times_plain(&self, value: &Value) -> Self;

    /// The limbs, as they are held.
    fn held(&self) -> Value;

    /// A uniform element, from the system's entropy.
    fn random() -> Result<Zeroizing<Self>> {
        let mut bytes = Zeroizing::new([0; 2 * VALUE_BYTES]);
        fill_randomly(&mut *bytes)?;
        Ok(Zeroizing::new(Self::from_le_bytes_mod_order(&*bytes)))
    }
}

impl<P: MontConfig<4>> ScalarField for Fp<MontBackend<P, 4>, 4> {
    #[inline(always)]
    fn times_plain(&self, value: &Value) -> Self {
        self.times(&Self::new_unchecked(*value))
    }

    fn held(&self) -> Value {
        self.0
    }
}

pub(crate) fn fill_randomly(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes)
        .map_err(|why| Error::new(Code::Internal, format!("the system gave no entropy: {why}")))
}
