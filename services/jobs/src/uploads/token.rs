//! The secret that names a witness's upload.

use zeroize::Zeroizing;

use crate::Result;
use crate::seal::random;

/// Names the upload of a witness, and is needed to open that witness. The service gives the token to the caller, and
/// does not store it.
pub struct UploadToken(pub(super) Zeroizing<[u8; 32]>);

impl UploadToken {
    pub(super) fn random() -> Result<Self> {
        random().map(Self)
    }

    /// Reads 64 hex digits.
    pub fn parse(digits: &str) -> Option<Self> {
        let mut secret = Zeroizing::new([0; 32]);
        hex::decode_to_slice(digits, &mut *secret).ok().map(|()| Self(secret))
    }

    /// The token as 64 hex digits.
    pub fn expose(&self) -> String {
        hex::encode(&self.0[..])
    }

    /// The upload's id in the database. No circuit's id has this form.
    pub(crate) fn upload_id(&self) -> String {
        let id = blake3::derive_key("proofmill v1 witness upload id", &self.0[..]);
        format!("witness {}", hex::encode(id))
    }
}
