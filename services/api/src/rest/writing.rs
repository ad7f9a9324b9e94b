//! The forms of a reply: one JSON value, JSON lines, server-sent events, or a file.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde::Serialize;
use tonic::Status;

use super::Reply;
use crate::Call;

pub(super) const EVENTS: &str = "text/event-stream";
pub(super) const LINES: &str = "application/x-ndjson";
/// A reply of up to this size fits within the memory that every call is charged.
const SMALL_REPLY_BYTES: usize = 16 << 10;

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a reply has only string keys")
}

/// Returns `None` for a proof that was left out.
pub(super) fn base64(proof: &[u8]) -> Option<String> {
    (!proof.is_empty()).then(|| BASE64_STANDARD.encode(proof))
}

fn json_response(text: String) -> Response {
    ([(CONTENT_TYPE, "application/json")], [(CONTENT_LENGTH, text.len())], text).into_response()
}

impl Call {
    /// Makes a reply, and charges for its memory. JSON can be much larger than the message that a handler charged for.
    pub(super) async fn reply(&self, value: impl Serialize) -> Reply {
        let text = to_json(&value) + "\n";
        drop(value);
        self.reserve(text.len().saturating_sub(SMALL_REPLY_BYTES) as u64).await?;
        Ok(json_response(text))
    }

    /// Makes the reply to a submission. The jobs are stored, so a lack of memory must not hide their ids.
    pub(super) fn reply_in_any_case(&self, value: &impl Serialize) -> Response {
        let text = to_json(value) + "\n";
        let bytes = text.len().saturating_sub(SMALL_REPLY_BYTES) as u64;
        let charge = self.gate.memory.open(self.tenant()).of(bytes);
        self.pass().charges.lock().extend(charge);
        json_response(text)
    }
}

/// Turns each message of a stream into its items.
pub(super) fn each_item<M, I: IntoIterator>(
    messages: impl Stream<Item = Result<M, Status>>,
    items_of: impl Fn(M) -> I,
) -> impl Stream<Item = Result<I::Item, Status>> {
    messages.map_ok(move |message| stream::iter(items_of(message)).map(Ok)).try_flatten()
}

pub(super) fn lines(
    values: impl Stream<Item = Result<impl Serialize, Status>> + Send + 'static,
) -> Response {
    unbuffered(LINES, values.map_ok(|value| to_json(&value) + "\n"))
}

/// Sends text as it is made. The last header asks nginx to pass each piece on at once.
pub(super) fn unbuffered(
    kind: &'static str,
    pieces: impl Stream<Item = Result<String, Status>> + Send + 'static,
) -> Response {
    ([(CONTENT_TYPE, kind)], [("x-accel-buffering", "no")], Body::from_stream(pieces))
        .into_response()
}

/// Waits for a file's first piece, so that an error in a small file still gets its own status.
pub(super) async fn file(
    mut pieces: impl Stream<Item = Result<Bytes, Status>> + Send + Unpin + 'static,
) -> Reply {
    let first = pieces.try_next().await?;
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(pieces));
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body).into_response())
}
