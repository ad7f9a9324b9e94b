//! The circuits that need no files.

mod hash;
mod merkle_damgard;
mod sha1;
mod sha256;

pub use hash::Hash;
use proofmill_core::VerifierHash;
pub use sha1::SHA1;
pub use sha256::SHA256;

/// A built-in circuit's gates are fixed by its name, so its name identifies it.
fn verifier_hash(name: &str) -> VerifierHash {
    blake3::derive_key("proofmill v1 built-in circuit", name.as_bytes())
}
