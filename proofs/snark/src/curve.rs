use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ec::pairing::Pairing;
use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ff::{BigInt, Fp, MontBackend, MontConfig, PrimeField};
use ark_mnt4_298::MNT4_298;
use ark_mnt6_298::MNT6_298;
use proofmill_core::{Code, Error, Result};
use proofmill_msm::{Arithmetic, Element, Group};
use zeroize::Zeroizing;

/// The value of a wire as a plain integer (not in Montgomery form), below the order of the groups.
pub type Plain<C> = <<C as Pairing>::ScalarField as PrimeField>::BigInt;

/// A pairing-friendly curve whose two groups support MSMs.
pub trait Curve:
    Pairing<
        ScalarField: ScalarField,
        G1 = Projective<Self::First>,
        G1Affine = Affine<Self::First>,
        G2 = Projective<Self::Second>,
        G2Affine = Affine<Self::Second>,
        G2Prepared: Send + Sync,
    >
{
    /// The group G1.
    type First: Group<ScalarField = Self::ScalarField>;
    /// The group G2.
    type Second: Group<ScalarField = Self::ScalarField>;

    /// The curve's name. Shown to users, and also part of a verifying key's hash.
    const NAME: &str;
    /// The estimated security level. `docs/security.md` gives the sources.
    const SECURITY_BITS: u32;
    /// The size of a proof: two compressed G1 points and one compressed G2 point.
    const PROOF_BYTES: usize;
}

impl Curve for Bn254 {
    type First = ark_bn254::g1::Config;
    type Second = ark_bn254::g2::Config;

    const NAME: &str = "BN254";
    const SECURITY_BITS: u32 = 100;
    const PROOF_BYTES: usize = 128;
}

impl Curve for Bls12_381 {
    type First = ark_bls12_381::g1::Config;
    type Second = ark_bls12_381::g2::Config;

    const NAME: &str = "BLS12-381";
    const SECURITY_BITS: u32 = 117;
    const PROOF_BYTES: usize = 192;
}

impl Curve for MNT4_298 {
    type First = ark_mnt4_298::g1::Config;
    type Second = ark_mnt4_298::g2::Config;

    const NAME: &str = "MNT4-298";
    const SECURITY_BITS: u32 = 77;
    const PROOF_BYTES: usize = 152;
}

impl Curve for MNT6_298 {
    type First = ark_mnt6_298::g1::Config;
    type Second = ark_mnt6_298::g2::Config;

    const NAME: &str = "MNT6-298";
    /// MNT6 is only used together with MNT4, which is the weaker curve.
    const SECURITY_BITS: u32 = MNT4_298::SECURITY_BITS;
    const PROOF_BYTES: usize = 190;
}

/// The field of a circuit's wires. arkworks stores an element in Montgomery form.
pub trait ScalarField: proofmill_msm::ScalarField + Element {
    /// Multiplies by a plain integer, treating its limbs as if they were in Montgomery form. If
    /// `self` was converted to Montgomery form once, the result's limbs are the plain product. If
    /// `self` was converted twice, they are the product's Montgomery form.
    fn times_plain(&self, value: &Self::BigInt) -> Self;

    /// Returns the limbs as they are stored, without converting from Montgomery form.
    fn held(&self) -> Self::BigInt;

    /// Draws a uniformly random element from the operating system's entropy.
    fn random() -> Result<Zeroizing<Self>> {
        let mut bytes = Zeroizing::new([0; 64]);
        fill_randomly(&mut *bytes)?;
        Ok(Zeroizing::new(Self::from_le_bytes_mod_order(&*bytes)))
    }
}

impl<P: MontConfig<N>, const N: usize> ScalarField for Fp<MontBackend<P, N>, N>
where
    Self: proofmill_msm::ScalarField<BigInt = BigInt<N>> + Element<BasePrimeField = Self>,
{
    #[inline(always)]
    fn times_plain(&self, value: &Self::BigInt) -> Self {
        self.times(&Self::new_unchecked(*value))
    }

    fn held(&self) -> Self::BigInt {
        self.0
    }
}

pub(crate) fn fill_randomly(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes)
        .map_err(|why| Error::new(Code::Internal, format!("the system gave no entropy: {why}")))
}
