//! Ciphers from the `aes` crate, which uses the processor's AES instructions or else constant-time software.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

use super::{CIPHERS, Ciphers};
use crate::simd::portable::Portable;

pub(in crate::simd) struct LibraryCiphers(Vec<Aes128Enc>);

pub(super) fn encrypt<const N: usize>(cipher: &Aes128Enc, blocks: [u128; N]) -> [u128; N] {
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
