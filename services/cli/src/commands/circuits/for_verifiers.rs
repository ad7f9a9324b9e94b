//! The part of a circuit that a verifier needs.

use std::path::{Path, PathBuf};

use proofmill_catalog::{Catalog, Limits};
use proofmill_client::Client;
use proofmill_client::proto::Job;

use super::CircuitFiles;
use crate::commands::setup::{PROVING_KEY, VERIFYING_KEY};
use crate::failure::Result;
use crate::output::printable;
use crate::{files, progress};

/// Returns the verifying key if `path` is a proving key. Any other circuit is returned unchanged.
pub(crate) fn verifying_part(path: &Path) -> Result<CircuitFiles> {
    let files = CircuitFiles::new(&[path])?;
    if files.is_a_proving_key()?
        && let Some(key) = files.read(&Catalog::new(Limits::default()))?.verifying_key()
    {
        return Ok(CircuitFiles::in_memory(path, key));
    }
    Ok(files)
}

/// Returns the path of the `verifying.key` beside a `proving.key`, or else the circuit's own path.
pub(crate) fn verifying_file(circuit: &Path) -> PathBuf {
    let beside = circuit.with_file_name(VERIFYING_KEY);
    if circuit.ends_with(PROVING_KEY) && beside.is_file() { beside } else { circuit.into() }
}

/// Saves a registered circuit beside its proof, so that a verifier needs nothing from the prover's
/// service. The file is named by the verifier hash, so all proofs of one circuit share it.
pub(crate) async fn save_for_verifiers(
    client: &Client,
    job: &Job,
    proof: &Path,
) -> Option<PathBuf> {
    let statement =
        job.statement.as_ref().filter(|it| Catalog::standard().is_from_a_file(&it.circuit))?;
    // The hash becomes part of a file name, so check its form instead of trusting the server.
    let hash = Some(&statement.verifier_hash).filter(|hash| proofmill_jobs::is_hash(hash))?;
    let extension = Catalog::standard().verifier_file_extension(&statement.circuit);
    let name = format!("circuit-{}.{extension}", &hash[..16]);
    // `--circuit` takes only UTF-8 paths. If the proof's folder is not UTF-8, use the working
    // folder.
    let beside = Some(proof.with_file_name(&name)).filter(|path| path.to_str().is_some());
    let path = beside.filter(|_| !files::is_stream(proof)).unwrap_or_else(|| name.into());
    if let Err(failure) = super::export(client, hash, &path).await {
        let why = printable(&failure.message);
        progress::note(&format!("the proof is written, but not its circuit for verifiers: {why}"));
        return None;
    }
    Some(path)
}
