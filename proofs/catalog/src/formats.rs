//! Proofs as other tools read them.

use proofmill_core::{Error, ProofFile, Result, Snarkjs, Statement};

use crate::System;
use crate::systems::Exports;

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
    /// Checks that proofs of this statement can be written so, whatever their curve.
    pub fn check_statement(self, statement: &Statement) -> Result<()> {
        exports(statement).map(drop)
    }

    /// The same for a proof with a body of this length.
    pub fn check(self, statement: &Statement, body_bytes: u64) -> Result<()> {
        if body_bytes != exports(statement)?.calldata_body_bytes as u64 && self == Self::Calldata {
            return Err(Error::invalid("format", "only a proof on BN254 has Solidity calldata"));
        }
        Ok(())
    }

    /// Writes a proof file so.
    pub fn export(self, file: &[u8]) -> Result<Exported> {
        let proof = ProofFile::parse(file)?;
        self.check(&proof.statement, proof.body.len() as u64)?;
        let exports = exports(&proof.statement)?;
        match self {
            Self::Snarkjs => (exports.snarkjs)(&proof).map(Exported::Snarkjs),
            Self::Calldata => (exports.calldata)(&proof).map(Exported::Calldata),
        }
    }
}

fn exports(Statement { system, circuit, .. }: &Statement) -> Result<&'static Exports> {
    let system = System::named(system)?;
    let message = || {
        format!(
            "a {} proof has no format but the proof file: only one of a circom circuit has",
            system.name
        )
    };
    system
        .keys()
        .filter(|keys| keys.circuits[0] == circuit)
        .and_then(|keys| keys.exports.as_ref())
        .ok_or_else(|| Error::invalid("format", message()))
}
