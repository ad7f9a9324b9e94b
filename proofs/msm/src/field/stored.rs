use ark_ff::{BigInt, Fp, MontBackend, MontConfig};

/// A field element as snarkjs stores it and arkworks holds it: little-endian and in Montgomery form,
/// that is, times `2^(8 * BYTES)`.
pub trait Stored {
    /// The size of one element.
    const BYTES: usize;

    /// Reads the first `BYTES` bytes. Arithmetic on the result is right only if it [is reduced](Self::is_reduced).
    fn read(bytes: &[u8]) -> Self;

    /// Appends `BYTES` bytes.
    fn write(&self, out: &mut Vec<u8>);

    /// Whether the stored number is below the modulus.
    fn is_reduced(&self) -> bool;
}

impl<P: MontConfig<N>, const N: usize> Stored for Fp<MontBackend<P, N>, N> {
    const BYTES: usize = 8 * N;

    #[inline(always)]
    fn read(bytes: &[u8]) -> Self {
        let (words, _) = bytes[..Self::BYTES].as_chunks();
        Self::new_unchecked(BigInt(std::array::from_fn(|at| u64::from_le_bytes(words[at]))))
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.0.0.map(u64::to_le_bytes).as_flattened());
    }

    #[inline(always)]
    fn is_reduced(&self) -> bool {
        self.0 < P::MODULUS
    }
}
