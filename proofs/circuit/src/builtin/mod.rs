//! The built-in circuits, which need no circuit file.

mod aes;
mod blake3;
mod cipher;
mod hash;
mod hidden;
mod lowmc;
mod merkle_damgard;
mod sha1;
mod sha256;

pub use aes::{AES128, aes_s_box};
pub use blake3::BLAKE3;
pub use cipher::Cipher;
pub use hash::Hash;
pub use lowmc::LOWMC;
pub use sha1::SHA1;
pub use sha256::SHA256;

pub use crate::mimc::Mimc;
