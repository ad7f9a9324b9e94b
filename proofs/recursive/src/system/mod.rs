//! The `recursive` system: keys for `tinyram` as a circuit of their own.
//!
//! Internal to proofmill: these items may change in any release.

mod input;
mod keys;
mod params;
mod proving;
mod public;

use std::io::Write;

use ark_mnt4_298::MNT4_298;
use proofmill_core::{Control, Error, Level, Params, ProofFile, Result};
use proofmill_snark::Curve;

pub use self::keys::read;
use crate::pcd::{self, PROOF_BYTES};
use crate::tinyram::Step;

/// Its name in statements.
pub const SYSTEM: &str = "recursive";
/// Its one circuit, which only keys make.
pub const CIRCUIT: &str = "tinyram";
/// What a reader of any of its statements should know.
pub const WEAKNESS: &str =
    "its curves give under 80 bits of security, and whoever ran its setup could forge proofs";

/// The weaker curve sets it.
const LEVEL: Level = Level {
    security_bits: MNT4_298::SECURITY_BITS,
    trusted_setup: true,
    repetitions: 1,
    conjectured_bits: None,
};

/// Whether a file that starts with these bytes is for [`read`].
pub fn is_key(start: &[u8]) -> bool {
    pcd::file::is_key(start)
}

/// Writes a proving key for every program, and returns its verifying key.
pub fn setup(given: &Params, proving_key: &mut dyn Write, control: &Control) -> Result<Vec<u8>> {
    let size = params::size(given, params::DEFAULT)?;
    Ok(pcd::setup(&Step::blank(size), proving_key, control)?.to_bytes())
}

/// The level that a proof has if it verifies.
pub fn claimed_level(proof: &ProofFile) -> Result<Level> {
    match proof.body.len() {
        PROOF_BYTES => Ok(LEVEL),
        found => Err(Error::malformed(format!(
            "the proof's body has {found} bytes; a {SYSTEM} proof has {PROOF_BYTES}"
        ))),
    }
}
