//! AES-128 under many keys at once, each of which encrypts only a few blocks.

#[cfg(target_arch = "x86_64")]
pub(super) mod hardware;

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

use super::portable::Portable;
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

/// Ciphers from the `aes` crate, which uses the processor's AES instructions or else constant-time software.
pub(super) struct LibraryCiphers(Vec<Aes128Enc>);

fn encrypt<const N: usize>(cipher: &Aes128Enc, blocks: [u128; N]) -> [u128; N] {
    let mut bytes = blocks.map(u128::to_le_bytes);
    cipher.encrypt_blocks(Array::cast_slice_from_core_mut(&mut bytes));
    bytes.map(u128::from_le_bytes)
}

impl Ciphers<Portable> for LibraryCiphers {
    fn new(_: Portable) -> Self {
        Self(Vec::with_capacity(CIPHERS))
    }

    fn set_keys(&mut self, keys: &[u128; CIPHERS]) {
        self.0.clear();
        self.0.extend(keys.iter().map(|key| Aes128Enc::new(&key.to_le_bytes().into())));
    }

    fn encrypt_each(&self, blocks: &mut [u128; CIPHERS]) {
        for (cipher, block) in self.0.iter().zip(blocks) {
            [*block] = encrypt(cipher, [*block]);
        }
    }

    fn encrypt_under_eight(&self, half: usize, blocks: [u128; 4]) -> [[u128; 4]; 8] {
        std::array::from_fn(|i| encrypt(&self.0[8 * half + i], blocks))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Backend, Kernel};

    struct MatchesTheCrate;

    impl Kernel for MatchesTheCrate {
        type Output = ();

        fn run<S: Simd>(self, simd: S) {
            let mut random = [[0; CIPHERS]; 2];
            let bytes = bytemuck::cast_slice_mut(random.as_flattened_mut());
            blake3::Hasher::new().finalize_xof().fill(bytes);
            let [keys, blocks]: [[u128; CIPHERS]; 2] = random;
            let expected = |key: usize, block: usize| {
                encrypt(&Aes128Enc::new(&keys[key].to_le_bytes().into()), [blocks[block]])[0]
            };

            let mut ciphers = S::Ciphers::new(simd);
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
    }

    #[test]
    fn every_back_end_encrypts_as_the_crate_does() {
        Backend::available().for_each(|backend| backend.run(MatchesTheCrate));
    }
}
