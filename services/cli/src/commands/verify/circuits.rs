//! Supplies the service that checks the proofs with each circuit that the verifier names.

use std::collections::HashMap;
use std::path::Path;

use proofmill_catalog::Catalog;
use proofmill_client::Client;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{RegisterCircuitRequest, VerifyRequest};
use proofmill_core::ProofFile;
use proofmill_core::text::{hex_digits, quoted};
use proofmill_jobs::{is_hash, is_name};

use crate::args::{Global, Settings};
use crate::commands::circuits::{
    download, is_path, means_a_registered_circuit, reference, upload, verifying_part,
};
use crate::failure::{Exit, Failure, Result};

/// What an answer depends on, apart from this process and the user's own files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Local,
    /// The circuit came from `--server` or `--data-dir`.
    Downloaded,
    /// The answer itself came from `--server`.
    Remote,
}

pub(super) struct Circuits<'a> {
    checker: &'a Client,
    global: &'a Global,
    settings: &'a Settings,
    is_remote: bool,
    /// Maps each circuit, as the user named it, to the checker's reference for that circuit.
    known: HashMap<String, Result<(String, Origin)>>,
}

impl<'a> Circuits<'a> {
    pub(super) fn new(
        checker: &'a Client,
        global: &'a Global,
        settings: &'a Settings,
        is_remote: bool,
    ) -> Self {
        Self { checker, global, settings, is_remote, known: HashMap::new() }
    }

    /// Supplies the checker with a request's circuit. Fails only on an error that would stop every
    /// other request too.
    pub(super) async fn prepare(&mut self, request: &VerifyRequest) -> Result<()> {
        match self.find(named_circuit(request)).await {
            Err(failure) if failure.exit != Exit::BadInput => Err(failure),
            _ => Ok(()),
        }
    }

    /// Replaces the request's circuit with the checker's reference for that circuit.
    pub(super) async fn fill_in(&mut self, request: &mut VerifyRequest) -> Result<Origin> {
        let (reference, origin) = self.find(named_circuit(request)).await?;
        request.statement.get_or_insert_default().circuit = reference;
        Ok(if self.is_remote { Origin::Remote } else { origin })
    }

    async fn find(&mut self, circuit: String) -> Result<(String, Origin)> {
        if !self.known.contains_key(&circuit) {
            self.known.insert(circuit.clone(), self.supply(&circuit).await);
        }
        self.known[&circuit].clone()
    }

    async fn supply(&self, circuit: &str) -> Result<(String, Origin)> {
        if is_path(circuit) {
            return Ok((self.supply_file(Path::new(circuit)).await?, Origin::Local));
        }
        if self.is_remote
            || circuit.is_empty()
            || !means_a_registered_circuit(self.global, self.settings, circuit).await?
        {
            return Ok((reference(self.checker, circuit).await?, Origin::Local));
        }

        let hash = Some(hex_digits(circuit).to_lowercase()).filter(|digits| is_hash(digits));
        if hash.is_none() && (!is_name(circuit) || looks_like_a_hash(circuit)) {
            return Err(Failure::input(format!(
                "{} is neither a circuit's name nor a whole hash of 64 hex digits",
                quoted(circuit)
            )));
        }
        let file = download(self.global, self.settings, hash.as_deref().unwrap_or(circuit)).await?;
        let found = upload(self.checker, &file, RegisterCircuitRequest::default()).await?;
        if let Some(hash) = hash.filter(|hash| *hash != found.id && *hash != found.verifier_hash) {
            return Err(Failure::input(format!(
                "the circuit that was downloaded does not have the hash {hash}; if that is the id \
                 of a proving key, give its verifier hash instead"
            )));
        }
        Ok((found.verifier_hash, Origin::Downloaded))
    }

    async fn supply_file(&self, path: &Path) -> Result<String> {
        let file = verifying_part(path)?;
        if self.is_remote {
            // Registering the file again would bring back a circuit that was removed.
            let id = file.id()?;
            if self.checker.download_circuit(&id).await.is_ok() {
                return Ok(id);
            }
        }
        Ok(upload(self.checker, &file, RegisterCircuitRequest::default()).await?.verifier_hash)
    }
}

/// A mistyped hash must not be taken for a name, since the server decides what a name means.
fn looks_like_a_hash(name: &str) -> bool {
    name.split(|c: char| !c.is_ascii_hexdigit()).any(|digits| digits.len() >= 16)
}

/// Returns the circuit that a request names. A proof names a circuit file only by its kind, such as
/// `circom`, and the verifier hash then identifies the file.
fn named_circuit(request: &VerifyRequest) -> String {
    let named = request.statement.as_ref().map(|it| (&it.circuit[..], &it.verifier_hash[..]));
    match (named.unwrap_or_default(), &request.source) {
        ((kind, hash), _) if Catalog::standard().is_from_a_file(kind) && is_hash(hash) => {
            hash.into()
        }
        (("", _), Some(Source::Proof(file))) if request.any_statement => ProofFile::parse(file)
            .ok()
            .filter(|proof| Catalog::standard().is_from_a_file(&proof.statement.circuit))
            .map(|proof| hex::encode(proof.statement.verifier_hash))
            .unwrap_or_default(),
        ((circuit, _), _) => circuit.into(),
    }
}
