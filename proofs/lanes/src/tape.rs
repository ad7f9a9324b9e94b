use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};
use zeroize::Zeroize;

/// A stream of random bytes, from AES-128 in counter mode. A tape can only be read forwards.
pub struct Tape {
    cipher: Aes128Enc,
    first: u128,
    counter: u32,
}

impl Tape {
    /// Creates a tape. `key` holds the AES key, followed by the block that the little-endian
    /// counter is XORed into.
    pub fn new(key: &[u8; 32]) -> Self {
        let (halves, _) = key.as_chunks::<16>();
        let cipher = Aes128Enc::new(&halves[0].into());
        Self { cipher, first: u128::from_le_bytes(halves[1]), counter: 0 }
    }

    /// Fills `out`, a whole number of AES blocks, with the next bytes.
    pub fn fill(&mut self, out: &mut [u8]) {
        let (blocks, rest) = out.as_chunks_mut::<16>();
        assert!(rest.is_empty());
        for block in blocks.iter_mut() {
            *block = (self.first ^ u128::from(self.counter)).to_le_bytes();
            self.counter += 1;
        }
        self.cipher.encrypt_blocks(Array::cast_slice_from_core_mut(blocks));
    }
}

impl Drop for Tape {
    fn drop(&mut self) {
        self.first.zeroize();
    }
}
