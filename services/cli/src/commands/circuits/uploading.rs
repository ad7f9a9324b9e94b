//! Uploads a circuit's files, unless the service has them. A large upload goes on after a broken connection.

use futures_util::stream;
use proofmill_catalog::{Catalog, Limits};
use proofmill_client::proto::{self, RegisterCircuitRequest};
use proofmill_client::{Client, Error, StatusCode};

use super::CircuitFiles;
use crate::failure::{Failure, Result};
use crate::progress;

pub(crate) async fn upload(
    client: &Client,
    files: &CircuitFiles,
    mut first: RegisterCircuitRequest,
) -> Result<proto::Circuit> {
    let about_the_file = |error: Error| match error.field.as_deref() {
        Some("data" | "id") => {
            Failure::from(error).about(files.name()).with_excerpt(files.excerpt_of_mistake())
        }
        _ => error.into(),
    };
    first.id = files.id()?;
    match client.register_circuit(first.clone(), stream::empty()).await {
        Err(error) if error.status == StatusCode::NotFound => {}
        known => return known.map_err(about_the_file),
    }
    // Check the key here. The service sees the key and the wasm as one file, and could not say
    // which of the two is truncated.
    files.key_alone().map(|key| key.read(&Catalog::new(Limits::default()))).transpose()?;

    first.size_bytes = files.open().map_err(|why| files.unreadable(&why))?.size();
    let shared = files.clone();
    let file = progress::upload("uploading", first.size_bytes, move || shared.open());
    client.register_circuit_file(first, &file).await.map_err(about_the_file)
}
