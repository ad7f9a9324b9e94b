//! The built-in circuits, which need no circuit file.

pub(crate) mod aes;
pub(crate) mod blake3;
mod cipher;
mod cores;
mod hash;
mod hidden;
mod keccak;
mod lowmc;
mod merkle_damgard;
pub(crate) mod sha1;
pub(crate) mod sha256;

pub use aes::{AES128, aes_s_box};
pub use blake3::BLAKE3;
pub use cipher::Cipher;
pub use cores::Core;
pub use hash::Hash;
pub use keccak::{KECCAK256, SHA3_256};
pub use lowmc::LOWMC;
pub use sha1::SHA1;
pub use sha256::{SHA256, constrained_rounds as constrained_sha256_rounds};

pub use crate::mimc::Mimc;
