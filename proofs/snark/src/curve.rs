use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ec::pairing::Pairing;
use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ff::{Fp, MontBackend, MontConfig, PrimeField};
use ark_mnt4_298::MNT4_298;
use ark_mnt6_298::MNT6_298;
use proofmill_core::{Code, Error, Result};
use proofmill_msm::{Arithmetic, Element, Group};
use zeroize::Zeroizing;

/// The value of a wire, as a plain number below the order of the groups.
pub type Plain<C> = <<C as Pairing>::ScalarField as PrimeField>::BigInt;

/// A pairing whose groups can be summed over.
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
    /// The first group.
    type First: Group<ScalarField = Self::ScalarField>;
    /// The second.
    type Second: Group<ScalarField = Self::ScalarField>;

    /// For a person, and for the hash of a key.
    const NAME: &str;
    /// `docs/security.md` gives the sources.
    const SECURITY_BITS: u32;
    /// Two points of the first group and one of the second, compressed.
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
    /// It is only used with MNT4, which is the weaker.
    const SECURITY_BITS: u32 = MNT4_298::SECURITY_BITS;
    const PROOF_BYTES: usize = 190;
}

/// The field of a circuit's wires. arkworks holds an element in Montgomery form.
pub trait ScalarField: PrimeField + Element {
    /// The product with a plain number, read as a Montgomery form. With this element in Montgomery
    /// form once, that is the plain product; twice, its Montgomery form.
    fn times_plain(&self, value: &Self::BigInt) -> Self;

    /// The limbs, as they are held.
    fn held(&self) -> Self::BigInt;

    /// A uniform element, from the system's entropy.
    fn random() -> Result<Zeroizing<Self>> {
        let mut bytes = Zeroizing::new([0; 64]);
        fill_randomly(&mut *bytes)?;
        Ok(Zeroizing::new(Self::from_le_bytes_mod_order(&*bytes)))
    }
}

impl<P: MontConfig<N>, const N: usize> ScalarField for Fp<MontBackend<P, N>, N>
where
    Self: Element<BasePrimeField = Self>,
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
