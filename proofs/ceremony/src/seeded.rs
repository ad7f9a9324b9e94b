//! Scalars and points that follow from a seed, exactly as snarkjs draws them from ChaCha20.

use ark_ec::scalar_mul::double_and_add_affine;
use ark_ec::short_weierstrass::Affine;
use ark_ff::{BigInteger, PrimeField};
use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher};
use proofmill_msm::{Element, Group};
use zeroize::Zeroizing;

/// A stream of draws. The cipher wipes its key when it is dropped.
pub(crate) struct Draws(ChaCha20);

impl Draws {
    /// Takes the first 32 bytes of `seed` as the key's eight words, big-endian.
    pub(crate) fn new(seed: &[u8]) -> Self {
        let key = Zeroizing::new(std::array::from_fn::<u8, 32, _>(|at| seed[at ^ 3]));
        Self(ChaCha20::new((&*key).into(), &Default::default()))
    }

    fn word(&mut self) -> u32 {
        let mut bytes = [0; 4];
        self.0.apply_keystream(&mut bytes);
        u32::from_le_bytes(bytes)
    }

    /// Draws each coefficient's Montgomery form, again and again until it is below the modulus.
    pub(crate) fn element<F: Element>(&mut self) -> F {
        let mut bytes = Zeroizing::new(Vec::with_capacity(F::BYTES));
        while bytes.len() < F::BYTES {
            let mut number = Zeroizing::new(F::BasePrimeField::MODULUS);
            let spare_bits = 64 * number.as_ref().len() as u32 - number.num_bits();
            let limbs = (*number).as_mut();
            limbs.fill_with(|| u64::from(self.word()) << 32 | u64::from(self.word()));
            limbs[limbs.len() - 1] &= u64::MAX >> spare_bits;
            if *number < F::BasePrimeField::MODULUS {
                bytes.extend((*number).as_ref().iter().flat_map(|limb| limb.to_le_bytes()));
            }
        }
        F::read(&bytes)
    }

    /// Draws a point of the group of prime order. Nobody learns its logarithm.
    pub(crate) fn point<G: Group>(&mut self) -> Affine<G> {
        loop {
            let (x, is_greater) = (self.element(), self.word() & 1 == 1);
            if let Some(point) = Affine::<G>::get_point_from_x_unchecked(x, is_greater) {
                return double_and_add_affine(&point, G::COFACTOR).into();
            }
        }
    }
}
