//! Proofs in other tools' formats.

use proofmill_core::{Control, Error, ProofFile, Result, Statement};
use proofmill_system::{Exported, Format, SnarkjsFiles};

use crate::{Catalog, Expected, Verdict, Verification};

impl Catalog {
    /// Checks that a proof of `statement` can be written in `format`. Give the size of the proof's body
    /// if it is known, because a format may not take every curve.
    pub fn check_export(
        &self,
        format: Format,
        statement: &Statement,
        body_bytes: Option<u64>,
    ) -> Result<()> {
        self.system(&statement.system)?.object().check_export(format, statement, body_bytes)
    }

    /// Writes a proof file in another tool's format.
    pub fn export(&self, format: Format, file: &[u8]) -> Result<Exported> {
        let proof = ProofFile::parse(file)?;
        self.check_export(format, &proof.statement, Some(proof.body.len() as u64))?;
        self.system(&proof.statement.system)?.object().export(format, &proof)
    }

    /// Does for snarkjs's files what [`start_verifying`](Self::start_verifying) does for a proof file. A
    /// verifier who gives `public.json` has named the public values in it.
    pub fn start_verifying_snarkjs(
        &self,
        files: &SnarkjsFiles,
        expected: &Expected,
        control: &Control,
    ) -> Result<Verification> {
        let keys = expected.circuit.as_ref().and_then(|circuit| circuit.keys());
        let keys = keys.ok_or_else(SnarkjsFiles::wrong_circuit)?;
        if files.public.is_none() && expected.public.is_empty() && keys.has_public_values() {
            let message = "a proof.json has no public values: name them";
            return Err(Error::invalid("public_values", message));
        }
        let file = match keys.import(files, &expected.public) {
            Ok(file) => file,
            Err(why) => return Verdict::new(None, Err(why)).map(Verification::Done),
        };
        let mut expected = expected.clone();
        if expected.public.is_empty() {
            expected.public = ProofFile::parse(&file)?.statement.public;
        }
        self.start_verifying(&file, &expected, control)
    }
}
