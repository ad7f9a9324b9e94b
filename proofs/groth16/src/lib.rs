//! Groth16 on BN254 and BLS12-381, for circuits from circom with keys from snarkjs, and for our own
//! circuits with keys from `setup`. The scheme itself is in `proofmill-snark`.
//!
//! `circom` reads and writes the files of those tools, and `own` has our circuits' constraints and
//! key files.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod circom;
mod constraints;
mod curve;
mod own;
mod system;
mod tables;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::sync::Arc;

pub use circom::{CALLDATA_BODY_BYTES, calldata, run_public_values_task, snarkjs, weakness};
pub use own::{Subject, setup};
use proofmill_core::{CircuitFile, Error, KeyedCircuit, Result, Sandbox};
pub use system::{DEFAULT_SECURITY_BITS, MAX_SECURITY_BITS, SYSTEM, claimed_level};

/// What proofs call the circuits that have keys. Only the first has snarkjs's formats.
pub const CIRCUITS: [&str; 8] = [
    circom::CIRCUIT,
    "keyed-aes128",
    "keyed-blake3",
    "keyed-bristol",
    "keyed-lowmc",
    "keyed-mimc",
    "keyed-sha1",
    "keyed-sha256",
];

/// Whether a file that starts with these bytes is for [`read`].
pub fn is_key(start: &[u8]) -> bool {
    own::is_key(start) || circom::is_key(start)
}

/// Reads all of a key but a proving key's points, which are left where they are.
pub fn read(file: &mut dyn CircuitFile, sandbox: Sandbox) -> Result<Arc<dyn KeyedCircuit>> {
    let mut start = Vec::new();
    file.rewind()
        .and_then(|()| file.take(8).read_to_end(&mut start))
        .map_err(Error::unreadable_circuit)?;
    if own::is_key(&start) { own::read(file) } else { circom::read(file, sandbox) }
}
