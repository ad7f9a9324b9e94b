//! Proofs and keys in other tools' formats.

use proofmill_core::{Control, Error, Params, ProofFile, Result, Statement};
use proofmill_system::{Exported, Format, KeyFormat, SnarkjsFiles};

use crate::{Catalog, Circuit, Expected, Verdict, Verification};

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

    /// Whether [`export`](Self::export) needs the circuit of a proof of this statement.
    pub fn export_needs_the_circuit(&self, statement: &Statement) -> bool {
        self.system(&statement.system)
            .is_ok_and(|system| system.object().export_needs_keys(statement))
    }

    /// Writes a proof file in another tool's format.
    pub fn export(
        &self,
        format: Format,
        file: &[u8],
        circuit: Option<&Circuit>,
    ) -> Result<Exported> {
        let ProofFile { statement, body, .. } = ProofFile::parse(file)?;
        self.check_export(format, &statement, Some(body.len() as u64))?;
        let system = self.system(&statement.system)?.object();
        if !system.export_needs_keys(&statement) {
            return system.export(format, body, &statement.public);
        }
        let keys = circuit
            .and_then(Circuit::keys)
            .filter(|keys| keys.verifier_hash() == statement.verifier_hash);
        let keys = keys
            .ok_or_else(|| Error::invalid("circuit", "exporting this proof needs its own key"))?;
        system.export(format, body, &keys.verifier_inputs(&statement)?)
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
        let mut file = match keys.import(files, &expected.public) {
            Ok(file) => file,
            Err(why) => return Verdict::new(None, Err(why)).map(Verification::Done),
        };
        if let Some(context) = expected.context.clone().filter(|_| keys.binds_a_context()) {
            let ProofFile { statement, body, .. } = ProofFile::parse(&file)?;
            file = [&ProofFile::header_of(&Statement { context, ..statement })[..], body].concat();
        }
        let mut expected = expected.clone();
        if expected.public.is_empty() {
            expected.public = ProofFile::parse(&file)?.statement.public;
        }
        self.start_verifying(&file, &expected, control)
    }
}

impl Circuit {
    /// Writes the verifying key in another tool's format.
    pub fn export_key(&self, format: KeyFormat) -> Result<Vec<u8>> {
        self.keys().ok_or_else(KeyFormat::wrong_circuit)?.export_key(format)
    }

    /// The numbers, in decimal, that a verifier of the [exported key](Self::export_key) takes for these public values
    /// and this context.
    pub fn verifier_inputs(&self, public: &[String], context: Vec<u8>) -> Result<Vec<String>> {
        let keys = self.keys().ok_or_else(KeyFormat::wrong_circuit)?;
        if !context.is_empty() && !keys.binds_a_context() {
            return Err(Error::invalid("context", "a circom circuit cannot bind a context"));
        }
        let params = keys.params(&Params::new(), None)?;
        keys.verifier_inputs(&Statement {
            circuit: self.name().into(),
            verifier_hash: self.verifier_hash(),
            system: self.system.name.into(),
            public: keys.public(&params, public)?,
            params,
            context,
        })
    }
}
