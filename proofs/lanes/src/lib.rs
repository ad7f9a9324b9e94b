//! The vector kernels that ZKBoo and VOLE-in-the-head share.
//!
//! Both provers run AES and BLAKE3 on thousands of short, independent inputs. A library works on one input at
//! a time, so it cannot fill a vector. These kernels put one input in each *lane* of a vector instead.
//!
//! Write the work once as a [`Kernel`], and a [`Backend`] runs it with the processor's best instructions.
//! No branch or address in these kernels depends on the data.
//!
//! Internal to proofmill: these items may change in any release.

pub mod blake3;
pub mod rows;
mod simd;
mod tape;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub mod valgrind;

pub use simd::{
    Backend, Block, Blocks, CIPHERS, Ciphers, Kernel, MAX_BLOCKS, MAX_LANES, Simd, Tapes, Vector,
};
pub use tape::Tape;
