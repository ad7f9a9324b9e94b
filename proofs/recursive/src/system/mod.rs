//! The system `recursive` as the catalog sees it. Its one circuit, `tinyram`, exists only with its keys.
//!
//! Internal to proofmill: these items may change in any release.

mod input;
mod keys;
mod params;
mod proving;
mod public;

use std::io::Write;
use std::sync::Arc;

use ark_mnt4_298::MNT4_298;
use proofmill_circuit::Definition;
use proofmill_core::{CircuitFile, Control, Error, Params, ProofFile, Result};
use proofmill_snark::Curve;
use proofmill_system::{
    FileKind, KeySource, KeyedCircuit, KeyedCircuitInfo, Level, ProofSystem, SystemInfo,
};

use self::keys::TinyramKeys;
use crate::pcd::{self, PROOF_BYTES};
use crate::tinyram::Step;

const SYSTEM: &str = "recursive";
const CIRCUIT: &str = "tinyram";
const TINYRAM: KeyedCircuitInfo = KeyedCircuitInfo {
    public_labels: &["program hash", "public tape hash", "step bound", "answer"],
    ..KeyedCircuitInfo::new(CIRCUIT, KeySource::SetupAlone)
};

/// The system `recursive`.
pub struct Recursive {
    /// The most steps that a program may take to be proved.
    pub max_steps: u32,
}

impl ProofSystem for Recursive {
    fn info(&self) -> SystemInfo {
        SystemInfo {
            verifies_in_batches: true,
            is_long: true,
            keyed_circuits: &[TINYRAM],
            ..SystemInfo::new(SYSTEM)
        }
    }

    fn claimed_level(&self, proof: &ProofFile) -> Result<Level> {
        check_body_length(proof).map(|()| level())
    }

    fn file_kind(&self, start: &[u8]) -> Option<FileKind> {
        if start.starts_with(pcd::file::PROVING) {
            return Some(FileKind::ProvingKey { takes_a_witness_generator: false });
        }
        pcd::file::is_key(start).then_some(FileKind::Other)
    }

    fn read_keys(&self, file: &mut dyn CircuitFile) -> Result<Arc<dyn KeyedCircuit>> {
        Ok(Arc::new(TinyramKeys::read(file, self.max_steps)?))
    }

    /// One pair of keys serves every program.
    fn setup(
        &self,
        _: Option<&dyn Definition>,
        given: &Params,
        proving_key: &mut dyn Write,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let size = params::read(given, params::DEFAULT)?;
        Ok(pcd::setup(&Step::blank(size), proving_key, control)?.to_bytes())
    }

    fn key_warning(&self, _: &Params) -> Option<String> {
        let warning = "its curves give under 80 bits of security, and whoever ran its setup could forge proofs";
        Some(warning.into())
    }
}

/// The level of every proof, which the weaker curve sets.
fn level() -> Level {
    Level { trusted_setup: true, ..Level::new(MNT4_298::SECURITY_BITS) }
}

fn check_body_length(proof: &ProofFile) -> Result<()> {
    match proof.body.len() {
        PROOF_BYTES => Ok(()),
        found => Err(Error::malformed(format!(
            "the proof's body has {found} bytes; a {SYSTEM} proof has {PROOF_BYTES}"
        ))),
    }
}
