//! XChaCha20-Poly1305, without copies. Sealed bytes are a nonce, the encrypted secret and a tag.
//!
//! The library is generic, so its code is compiled in the crate that calls it. This crate exists so that a debug build can
//! optimise that code alone. Unoptimised, the cipher takes seconds for a witness of 16 MiB.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{AeadInOut, KeyInit};
use zeroize::Zeroizing;

/// The size of the nonce, with which sealed bytes start.
pub const NONCE_BYTES: usize = 24;
/// The size of the tag, with which sealed bytes end.
pub const TAG_BYTES: usize = 16;

/// One key, which is wiped when it is dropped.
pub struct Cipher(XChaCha20Poly1305);

impl Cipher {
    /// Takes a copy of the key.
    pub fn new(key: &[u8; 32]) -> Self {
        Self(XChaCha20Poly1305::new(key.into()))
    }

    /// Seals a secret that opens only with the same `binding`, and appends the result to `out`. Returns `None` if the
    /// secret is too long for the cipher.
    #[must_use]
    pub fn append_sealed(
        &self,
        nonce: [u8; NONCE_BYTES],
        binding: &[u8],
        secret: &[u8],
        out: &mut Vec<u8>,
    ) -> Option<()> {
        out.reserve_exact(NONCE_BYTES + secret.len() + TAG_BYTES);
        out.extend_from_slice(&nonce);
        let start = out.len();
        out.extend_from_slice(secret);
        let tag = self.0.encrypt_inout_detached(&nonce.into(), binding, (&mut out[start..]).into());
        out.extend_from_slice(&tag.ok()?);
        Some(())
    }

    /// Opens sealed bytes within their own buffer. Returns `None` if they are damaged, or have another key or binding.
    pub fn open(&self, binding: &[u8], sealed: Vec<u8>) -> Option<Zeroizing<Vec<u8>>> {
        let (nonce, mut buffer) = (*sealed.first_chunk::<NONCE_BYTES>()?, Zeroizing::new(sealed));
        buffer.drain(..NONCE_BYTES);
        self.0.decrypt_in_place(&nonce.into(), binding, &mut *buffer).ok()?;
        Some(buffer)
    }
}
