//! The routes that upload a large witness. The upload's token is a secret, so it travels in a header: proxies log paths.

use axum::body::Body;
use axum::extract::{FromRequestParts, Query};
use axum::response::IntoResponse;
use futures_util::{StreamExt, TryStreamExt};
use http::StatusCode;
use http::request::Parts;
use proofmill_proto as proto;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use super::problem::{Problem, malformed};
use super::reading::{Checked, status_of};
use crate::Call;
use crate::convert::given;

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub(super) struct Token {
    /// The token that the upload was given.
    #[param(rename = "upload-token", pattern = "^[0-9a-fA-F]{64}$")]
    token: String,
}

impl<S: Sync> FromRequestParts<S> for Token {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let token = parts.headers.get("upload-token").and_then(|value| value.to_str().ok());
        let missing = || malformed("give the upload's token in the header upload-token");
        Ok(Self { token: token.ok_or_else(missing)?.into() })
    }
}

/// A `.wtns` file that is to be uploaded.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewWitnessUpload {
    /// The size of the whole file, which must exceed 1 MiB.
    #[schema(minimum = 1048577)]
    size_bytes: u64,
    /// The BLAKE3 hash of the whole file, in hex.
    #[schema(pattern = "^[0-9a-fA-F]{64}$")]
    hash: String,
}

/// How far the upload of a witness has come.
#[derive(Serialize, ToSchema)]
struct WitnessUpload {
    /// Names the upload. Keep it as secret as the witness. Only a new upload has this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    /// The size of the whole file.
    size_bytes: u64,
    /// How many of the file's first bytes are stored.
    received_bytes: u64,
}

impl From<proto::WitnessUpload> for WitnessUpload {
    fn from(
        proto::WitnessUpload { token, size_bytes, received_bytes }: proto::WitnessUpload,
    ) -> Self {
        Self { token: given(token), size_bytes, received_bytes }
    }
}

/// Begins the upload of a large `.wtns` file.
///
/// Once all of the file is sent, give the token as a job's `witness_upload`.
#[utoipa::path(
    post,
    path = "/v1/witness-upload",
    operation_id = "CreateWitnessUpload",
    request_body = NewWitnessUpload,
    responses((status = 200, description = "The upload, with its token.", body = WitnessUpload))
)]
pub(super) async fn create(call: Call, body: Body) -> Reply {
    let convert = |NewWitnessUpload { size_bytes, hash }| {
        Ok(proto::CreateWitnessUploadRequest { size_bytes, hash })
    };
    let upload = call.begin_witness(call.read(body, convert).await?).await?;
    call.reply(WitnessUpload::from(upload)).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Offset {
    /// Where in the file the body starts: 0, or the upload's `received_bytes`.
    #[serde(default)]
    offset: u64,
}

/// Sends a witness from an offset on.
#[utoipa::path(
    put,
    path = "/v1/witness-upload",
    operation_id = "UploadWitness",
    params(Token, Offset),
    request_body(content_type = "application/octet-stream"),
    responses((status = 200, description = "The upload's progress.", body = WitnessUpload))
)]
pub(super) async fn send(
    call: Call,
    Token { token }: Token,
    Checked(Query(Offset { offset })): Checked<Query<Offset>>,
    body: Body,
) -> Reply {
    let first = proto::UploadWitnessRequest { token, offset, ..Default::default() };
    let upload = call.receive_witness(first, body.into_data_stream().map_err(status_of).boxed());
    call.reply(WitnessUpload::from(upload.await?)).await
}

/// Says how much of a witness the service has.
#[utoipa::path(
    get,
    path = "/v1/witness-upload",
    operation_id = "GetWitnessUpload",
    params(Token),
    responses((status = 200, description = "The upload's progress.", body = WitnessUpload))
)]
pub(super) async fn get(call: Call, Token { token }: Token) -> Reply {
    call.reply(WitnessUpload::from(call.witness_progress(&token).await?)).await
}

/// Deletes an upload, unless a job has taken it.
#[utoipa::path(
    delete,
    path = "/v1/witness-upload",
    operation_id = "DeleteWitnessUpload",
    params(Token),
    responses((status = 204, description = "The upload is gone, or belongs to a job."))
)]
pub(super) async fn delete(call: Call, Token { token }: Token) -> Reply {
    call.discard_witness(&token).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
