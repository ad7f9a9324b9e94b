//! AES-128 under many keys at once, each of which encrypts only a few blocks.

#[cfg(target_arch = "x86_64")]
pub(super) mod hardware;
#[cfg(not(target_arch = "wasm32"))]
pub(super) mod library;
#[cfg(any(test, target_arch = "wasm32"))]
pub(super) mod shuffles;

use super::{Blocks, Simd};

/// How many keys a [`Ciphers`] holds.
pub const CIPHERS: usize = 16;

/// [`CIPHERS`] AES-128 keys, which are wiped on drop. Keys and blocks are little-endian numbers.
pub trait Ciphers<S: Simd> {
    /// Makes room for the keys. Call [`set_keys`](Self::set_keys) before encrypting.
    fn new(simd: S) -> Self;
    /// Replaces the keys.
    fn set_keys(&mut self, keys: &[u128; CIPHERS]);
    /// Encrypts block `i` under key `i`.
    fn encrypt_each(&self, blocks: &mut [u128; CIPHERS]);
    /// Encrypts the same blocks under eight keys: the first eight if `half` is 0, and the others if it is 1.
    fn encrypt_under_eight(
        &self,
        half: usize,
        blocks: <S::Wide as Blocks>::V,
    ) -> [<S::Wide as Blocks>::V; 8];
}

#[cfg(test)]
mod tests {
    use aes::Aes128Enc;
    use aes::cipher::KeyInit;

    use super::library::encrypt;
    use super::*;
    use crate::simd::portable::Portable;
    use crate::{Backend, Kernel};

    struct MatchesTheCrate;

    impl Kernel for MatchesTheCrate {
        type Output = ();

        fn run<S: Simd>(self, simd: S) {
            check(simd, S::Ciphers::new(simd));
        }
    }

    fn check<S: Simd>(simd: S, mut ciphers: impl Ciphers<S>) {
        let mut random = [[0; CIPHERS]; 2];
        let bytes = bytemuck::cast_slice_mut(random.as_flattened_mut());
        blake3::Hasher::new().finalize_xof().fill(bytes);
        let [keys, blocks]: [[u128; CIPHERS]; 2] = random;
        let expected = |key: usize, block: usize| {
            encrypt(&Aes128Enc::new(&keys[key].to_le_bytes().into()), [blocks[block]])[0]
        };

        ciphers.set_keys(&blocks);
        ciphers.set_keys(&keys);
        let mut encrypted = blocks;
        ciphers.encrypt_each(&mut encrypted);
        assert_eq!(encrypted, std::array::from_fn(|i| expected(i, i)));

        for key in 0..CIPHERS {
            let eight = ciphers.encrypt_under_eight(key / 8, simd.wide().load(&blocks));
            for block in 0..S::Wide::COUNT {
                assert_eq!(simd.wide().to_array(eight[key % 8])[block], expected(key, block));
            }
        }
    }

    #[test]
    fn every_back_end_encrypts_as_the_crate_does() {
        Backend::available().for_each(|backend| backend.run(MatchesTheCrate));
    }

    #[test]
    fn the_shuffles_for_webassembly_encrypt_as_the_crate_does() {
        check(Portable, shuffles::ShuffleCiphers::new(Portable));
    }
}
