//! The routes of the circuit registry.

use axum::body::Body;
use axum::extract::{Path, Query};
use axum::response::IntoResponse;
use futures_util::{StreamExt, TryStreamExt};
use http::StatusCode;
use proofmill_proto as proto;
use proofmill_proto::circuit_service_server::CircuitService;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use super::reading::{Checked, status_of};
use super::writing::file;
use crate::convert::given;
use crate::json::Circuit;
use crate::{Call, Handlers};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Name {
    /// The circuit's name: up to 64 letters, digits, `-` and `_`. Except in an upload, its id or verifier hash works too.
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Upload {
    /// Move the name if it points to another circuit.
    #[serde(default)]
    replace: bool,
    /// The BLAKE3 hash that the file must have. With an empty body, this names a file that the service already has.
    #[param(nullable = false)]
    id: Option<String>,
    /// The size of the whole file, which needs `id`. The upload of a file of over 16 MiB can then be resumed.
    #[serde(default)]
    size_bytes: u64,
    /// Where in the file the body starts: 0, or what `/v1/uploads/{id}` gave.
    #[serde(default)]
    offset: u64,
}

/// Uploads a circuit's file, checks all of it, and stores it.
///
/// The file is a `.zk` file, a Bristol circuit, a key from `proofmill setup`, a `verification_key.json` or a `.zkey`. To
/// prove from `input.json`, send the circuit's `.wasm` straight after its `.zkey`.
#[utoipa::path(
    put,
    path = "/v1/circuits/{name}",
    operation_id = "RegisterCircuit",
    params(Name, Upload),
    request_body(content_type = "application/octet-stream"),
    responses((status = 200, description = "The circuit. Uploading the same file again succeeds.", body = Circuit))
)]
pub(super) async fn register(
    call: Call,
    Checked(Path(Name { name })): Checked<Path<Name>>,
    Checked(Query(Upload { replace, id, size_bytes, offset })): Checked<Query<Upload>>,
    body: Body,
) -> Reply {
    let id = id.unwrap_or_default();
    let first = proto::RegisterCircuitRequest {
        name,
        replace,
        id,
        size_bytes,
        offset,
        ..Default::default()
    };
    let circuit = call.clone().register(first, body.into_data_stream().map_err(status_of).boxed());
    call.reply(Circuit::from(circuit.await?)).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct FileId {
    /// The BLAKE3 hash of the file, in hex.
    #[param(pattern = "^[0-9a-fA-F]{64}$")]
    id: String,
}

#[derive(Serialize, ToSchema)]
struct UploadProgress {
    /// How many of the file's first bytes are stored. This is 0 if there is no such upload.
    received_bytes: u64,
}

/// Says how much the service has of a file whose upload was interrupted.
#[utoipa::path(
    get,
    path = "/v1/uploads/{id}",
    operation_id = "GetUpload",
    params(FileId),
    responses((status = 200, description = "The upload's progress.", body = UploadProgress))
)]
pub(super) async fn upload(
    call: Call,
    Checked(Path(FileId { id })): Checked<Path<FileId>>,
) -> Reply {
    let upload = Handlers.get_upload(call.request(proto::GetUploadRequest { id })).await?;
    call.reply(UploadProgress { received_bytes: upload.get_ref().received_bytes }).await
}

/// Returns a registered circuit.
#[utoipa::path(
    get,
    path = "/v1/circuits/{name}",
    operation_id = "GetCircuit",
    params(Name),
    responses((status = 200, description = "The circuit.", body = Circuit))
)]
pub(super) async fn get(call: Call, Checked(Path(Name { name })): Checked<Path<Name>>) -> Reply {
    let circuit =
        Handlers.get_circuit(call.request(proto::GetCircuitRequest { circuit: name })).await?;
    call.reply(Circuit::from(circuit.into_inner())).await
}

/// Streams the file that a verifier needs: a `.zk` or Bristol file itself, or a verifying key.
#[utoipa::path(
    get,
    path = "/v1/circuits/{name}/file",
    operation_id = "DownloadCircuit",
    params(Name),
    responses((status = 200, description = "The file.", content_type = "application/octet-stream"))
)]
pub(super) async fn download(
    call: Call,
    Checked(Path(Name { name })): Checked<Path<Name>>,
) -> Reply {
    let request = call.request(proto::DownloadCircuitRequest { circuit: name });
    file(Handlers.download_circuit(request).await?.into_inner().map_ok(|piece| piece.data)).await
}

/// Removes a name, and its circuit if that has no other name.
#[utoipa::path(
    delete,
    path = "/v1/circuits/{name}",
    operation_id = "DeleteCircuit",
    params(Name),
    responses((status = 204, description = "The name is removed."))
)]
pub(super) async fn delete(call: Call, Checked(Path(Name { name })): Checked<Path<Name>>) -> Reply {
    Handlers.delete_circuit(call.request(proto::DeleteCircuitRequest { circuit: name })).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PageWanted {
    /// The most circuits to return: 100 by default, and never more than 1,000.
    #[param(minimum = 0, nullable = false)]
    page_size: Option<i32>,
    /// The `next_page_token` of the page before.
    #[param(nullable = false)]
    page_token: Option<String>,
}

/// One page of circuits, in order of name.
#[derive(Serialize, ToSchema)]
struct CircuitPage {
    circuits: Vec<Circuit>,
    /// Fetches the next page. Null on the last.
    #[schema(required)]
    next_page_token: Option<String>,
}

/// Lists the registered circuits.
#[utoipa::path(
    get,
    path = "/v1/circuits",
    operation_id = "ListCircuits",
    params(PageWanted),
    responses((status = 200, description = "One page.", body = CircuitPage))
)]
pub(super) async fn list(call: Call, Checked(Query(wanted)): Checked<Query<PageWanted>>) -> Reply {
    let request = proto::ListCircuitsRequest {
        page_size: wanted.page_size.unwrap_or_default(),
        page_token: wanted.page_token.unwrap_or_default(),
    };
    let page = Handlers.list_circuits(call.request(request)).await?.into_inner();
    let circuits = page.circuits.into_iter().map(Circuit::from).collect();
    call.reply(CircuitPage { circuits, next_page_token: given(page.next_page_token) }).await
}
