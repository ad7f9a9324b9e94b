//! Resolves a circuit argument to the service's reference for the circuit, or to the circuit
//! itself.

use std::path::Path;

use futures_util::TryStreamExt;
use proofmill_catalog::{Catalog, Circuit};
use proofmill_client::proto::RegisterCircuitRequest;
use proofmill_client::{Client, StatusCode};
use proofmill_core::text::size;

use super::CircuitFiles;
use super::uploading::upload;
use crate::args::{Global, Settings};
use crate::connect::Needs;
use crate::failure::{Failure, Result};

/// Whether a circuit argument is a path. A circuit's name never has a dot or a slash.
pub(crate) fn is_path(circuit: &str) -> bool {
    circuit.contains(|c| c == '.' || std::path::is_separator(c))
}

/// Returns the name or id by which the service knows a circuit. A file is uploaded if the service
/// does not have it.
pub(crate) async fn reference(client: &Client, circuit: &str) -> Result<String> {
    if is_path(circuit) {
        return reference_of(client, &CircuitFiles::beside(Path::new(circuit))?).await;
    }
    if !Catalog::standard().is_reserved(circuit)
        && Catalog::standard().built_in(circuit).is_err()
        && Path::new(circuit).is_file()
        && client.circuit(circuit).await.is_err()
    {
        return Err(Failure::input(format!(
            "no circuit is named {circuit}; for the file, write ./{circuit}"
        )));
    }
    Ok(circuit.into())
}

pub(crate) async fn reference_of(client: &Client, files: &CircuitFiles) -> Result<String> {
    Ok(upload(client, files, RegisterCircuitRequest::default()).await?.id)
}

/// Loads a circuit from a file, the built-in circuits or the registry. For a registered proving
/// key, only the verifying key is downloaded.
pub(crate) async fn fetch(
    global: &Global,
    settings: &Settings,
    catalog: &Catalog,
    circuit: &str,
) -> Result<Circuit> {
    if is_path(circuit) {
        return CircuitFiles::beside(Path::new(circuit))?.read(catalog);
    }
    if !means_a_registered_circuit(global, settings, circuit).await? {
        return Ok(Catalog::standard().built_in(circuit)?);
    }
    download(global, settings, circuit).await?.read(catalog)
}

/// Whether a name or a hash is to be looked up in the registry at `--server` or in `--data-dir`.
pub(crate) async fn means_a_registered_circuit(
    global: &Global,
    settings: &Settings,
    circuit: &str,
) -> Result<bool> {
    if !global.has_storage() || Catalog::standard().is_reserved(circuit) {
        return Ok(false);
    }
    if Catalog::standard().built_in(circuit).is_err() {
        return Ok(true);
    }
    // The tenant may have registered a circuit under this name before the name was built in. Even a key that may
    // only verify can start a download.
    let is_registered = async |client: Client| match client.download_circuit(circuit).await {
        Err(error) if error.status == StatusCode::NotFound => Ok(false),
        started => Ok(started.map(|_| true)?),
    };
    global.require_folder()?;
    let is_registered = global.with_client(settings, Needs::NoWorkers, is_registered).await?;
    // Whoever names a built-in circuit does not expect to trust a server that a variable happens to name.
    if is_registered && global.server_is_inherited {
        return Err(Failure::input(format!(
            "{circuit} is a built-in circuit, but the server in PROOFMILL_SERVER has another circuit of \
             that name; for the server's, type --server or give its hash, and for the built-in one, \
             unset the variable"
        )));
    }
    Ok(is_registered)
}

/// Downloads what a verifier needs of a circuit that is registered at `--server` or in
/// `--data-dir`.
pub(crate) async fn download(
    global: &Global,
    settings: &Settings,
    circuit: &str,
) -> Result<CircuitFiles> {
    let limit = settings.limits.max_circuit_bytes;
    let download = async |client: Client| {
        let mut pieces = client.download_circuit(&reference(&client, circuit).await?).await?;
        let mut file = Vec::new();
        while let Some(piece) = pieces.try_next().await? {
            if (file.len() + piece.len()) as u64 > limit {
                return Err(Failure::input(format!(
                    "the circuit {circuit} exceeds the limit of {} (--max-circuit-bytes)",
                    size(limit)
                )));
            }
            file.extend_from_slice(&piece);
        }
        Ok(CircuitFiles::in_memory(Path::new(circuit), file))
    };
    global.require_folder()?;
    global.with_client(settings, Needs::NoWorkers, download).await
}
