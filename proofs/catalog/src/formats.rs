//! Proofs as other tools read them.

use proofmill_core::{Error, ProofFile, Result, Snarkjs};

use crate::System;
use crate::systems::Keys;

/// A form other than the proof file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `proof.json` and `public.json`.
    Snarkjs,
    /// The arguments of a Solidity verifier.
    Calldata,
}

/// A proof in a [`Format`].
#[derive(Debug)]
pub enum Exported {
    /// Both files.
    Snarkjs(Snarkjs),
    /// One line.
    Calldata(String),
}

impl Format {
    /// Checks that a system's proofs can be written so, whatever their curve.
    pub fn check_system(self, system: &str) -> Result<()> {
        keys(system).map(drop)
    }

    /// The same for a proof with a body of this length.
    pub fn check(self, system: &str, body_bytes: u64) -> Result<()> {
        if body_bytes != keys(system)?.calldata_body_bytes as u64 && self == Self::Calldata {
            return Err(Error::invalid("format", "only a proof on BN254 has Solidity calldata"));
        }
        Ok(())
    }

    /// Writes a proof file so.
    pub fn export(self, file: &[u8]) -> Result<Exported> {
        let proof = ProofFile::parse(file)?;
        self.check(&proof.statement.system, proof.body.len() as u64)?;
        let keys = keys(&proof.statement.system)?;
        match self {
            Self::Snarkjs => (keys.snarkjs)(&proof).map(Exported::Snarkjs),
            Self::Calldata => (keys.calldata)(&proof).map(Exported::Calldata),
        }
    }
}

fn keys(system: &str) -> Result<&'static Keys> {
    let system = System::named(system)?;
    let message = || format!("a {} proof has no format but the proof file", system.name);
    system.keys().ok_or_else(|| Error::invalid("format", message()))
}
