//! Uploads a circuit's files, unless the service has them. A large upload goes on after a broken connection.

use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use backon::BackoffBuilder;
use futures_util::stream;
use proofmill_catalog::{Catalog, Limits};
use proofmill_client::proto::{self, RegisterCircuitRequest};
use proofmill_client::{Client, Error, StatusCode};
use proofmill_jobs::{PART_BYTES, backoff};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::CircuitFiles;
use crate::failure::{Failure, Result};
use crate::progress;

const PIECE_BYTES: u64 = 1 << 20;
/// How long a large upload is tried again while it gets no further. A replica may take a minute to see that the
/// connection before is dead.
const PATIENCE: Duration = Duration::from_secs(120);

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
    if first.size_bytes <= PART_BYTES {
        return send(client, files, first).await?.map_err(about_the_file);
    }
    // Each further part puts off the time at which the retries stop, so this cannot be the library's loop.
    let (mut pauses, mut furthest, mut failing_since) = (backoff().build(), 0, None::<Instant>);
    loop {
        let offset = client.uploaded_bytes(&first.id).await;
        if let Ok(offset) = offset
            && offset > furthest
        {
            (furthest, failing_since) = (offset, None);
        }
        let is_last_try = failing_since.is_some_and(|time| time.elapsed() > PATIENCE);
        let outcome = match offset {
            Ok(offset) => {
                send(client, files, RegisterCircuitRequest { offset, ..first.clone() }).await?
            }
            Err(error) => Err(error),
        };
        if is_last_try || !outcome.as_ref().is_err_and(may_resume) {
            return outcome.map_err(about_the_file);
        }
        failing_since.get_or_insert_with(Instant::now);
        sleep(pauses.next().unwrap_or_default()).await;
    }
}

/// A broken connection gives an error with no code of the service's.
fn may_resume(error: &Error) -> bool {
    match error.code.as_deref() {
        Some(code) => {
            error.status == StatusCode::Unavailable
                || ["UPLOAD_LOST", "CALLER_IDLE", "OVERLOADED", "RATE_LIMITED"].contains(&code)
        }
        None => error.status != StatusCode::Unimplemented,
    }
}

/// Sends the files from `first.offset` on. The outer error is the files' own.
async fn send(
    client: &Client,
    files: &CircuitFiles,
    first: RegisterCircuitRequest,
) -> Result<Result<proto::Circuit, Error>> {
    let (mut file, offset) = (files.open().map_err(|why| files.unreadable(&why))?, first.offset);
    let (pieces, mut outgoing) = mpsc::channel(2);
    let bar = progress::bytes("uploading", file.size());
    let reading = tokio::task::spawn_blocking(move || {
        bar.set_position(file.seek(SeekFrom::Start(offset))?);
        loop {
            let mut piece = Vec::with_capacity(PIECE_BYTES.min(file.size()) as usize);
            bar.inc(file.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)? as u64);
            if piece.is_empty() || pieces.blocking_send(piece.into()).is_err() {
                return Ok(());
            }
        }
    });
    let registered =
        client.register_circuit(first, stream::poll_fn(move |cx| outgoing.poll_recv(cx))).await;
    if reading.is_finished() {
        reading.await?.map_err(|why| files.unreadable(&why))?;
    }
    Ok(registered)
}
