//! The built-in circuits, which need no circuit file.

mod aes;
mod blake3;
mod cipher;
mod hash;
mod hidden;
mod keccak;
mod lowmc;
mod merkle_damgard;
mod sha1;
mod sha256;

pub use aes::{AES128, aes_s_box};
pub use blake3::BLAKE3;
pub use cipher::Cipher;
pub use hash::Hash;
pub use keccak::{KECCAK256, SHA3_256};
pub use lowmc::LOWMC;
pub use sha1::SHA1;
pub use sha256::SHA256;

pub use crate::mimc::Mimc;

/// The constraints of each hash's core, for building larger statements. Each gadget takes and returns words
/// of degree 1.
pub mod gadgets {
    pub use super::blake3::constrained_compress as blake3_compress;
    pub use super::keccak::constrained_permutation as keccak_permutation;
    pub use super::sha1::constrained_rounds as sha1_rounds;
    pub use super::sha256::constrained_rounds as sha256_rounds;
}
