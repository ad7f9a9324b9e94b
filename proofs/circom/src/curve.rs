//! What snarkjs's files need of a curve.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::{BigInt, PrimeField};

/// The value of a wire, as a plain number below the order of the groups.
pub type Value = BigInt<4>;
/// The size of a [`Value`].
pub const VALUE_BYTES: usize = 32;

/// A curve that snarkjs supports.
pub trait Curve: proofmill_snark::Curve<ScalarField: PrimeField<BigInt = Value>> {
    /// The curve's name in snarkjs's JSON.
    const SNARKJS_NAME: &str;
}

impl Curve for Bn254 {
    const SNARKJS_NAME: &str = "bn128";
}

impl Curve for Bls12_381 {
    const SNARKJS_NAME: &str = "bls12381";
}

/// Reads a little-endian number from exactly `8 * N` bytes.
pub fn limbs<const N: usize>(bytes: &[u8]) -> BigInt<N> {
    let (words, _) = bytes.as_chunks();
    BigInt(std::array::from_fn(|i| u64::from_le_bytes(words[i])))
}
