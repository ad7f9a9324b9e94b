//! Errors as `application/problem+json`, which RFC 9457 defines.
//!
//! Up to the outermost layer, an error is a gRPC status. So the gate and the metrics need only one kind of error.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{
    CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, StatusCode};
use http_body::Frame;
use proofmill_proto::JOB_ID_METADATA;
use serde::Serialize;
use tonic::body::Body;
use tonic::{Code, Status};
use tonic_types::StatusExt;
use utoipa::ToSchema;

use super::writing::{EVENTS, LINES, to_json};
use crate::Failure;

/// The error of a route.
pub(crate) struct Problem(pub(super) Status);

impl<T: Into<Status>> From<T> for Problem {
    fn from(error: T) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        self.0.into_http()
    }
}

/// An error for a request that cannot be read at all.
pub(super) fn malformed(message: impl Into<String>) -> Failure {
    Failure::new(Code::InvalidArgument, "MALFORMED_REQUEST", message)
}

/// Why a request failed.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub(super) struct ProblemJson {
    /// Always `about:blank`. Tell errors apart by their `code`.
    r#type: &'static str,
    /// The name of the HTTP status.
    title: &'static str,
    /// The HTTP status.
    status: u16,
    /// One line for people to read. It never holds a secret.
    detail: String,
    /// A stable code, such as `FALSE_WITNESS`.
    code: String,
    /// The field that is at fault, if one is. `witness` stands for `text`, `hex` or `input`, and `data` for an upload.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// The job that `/v1/prove` had stored before it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    job_id: Option<String>,
    /// The seconds to wait before trying again, if that can help.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after: Option<u64>,
}

impl From<Status> for ProblemJson {
    fn from(error: Status) -> Self {
        let details = error.get_error_details();
        // Only a connection that breaks during its request gives a status without a code.
        let code = details.error_info().map_or("MALFORMED_REQUEST", |info| &info.reason);
        let violation = details.bad_request().and_then(|bad| bad.field_violations.first());
        let field = violation.map(|violation| &violation.field[..]);
        let status = http_status(error.code(), code, field);
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: error.message().into(),
            code: code.into(),
            field: field.map(json_field),
            job_id: error
                .metadata()
                .get(JOB_ID_METADATA)
                .and_then(|id| Some(id.to_str().ok()?.into())),
            retry_after: details.retry_info().and_then(|info| Some(info.retry_delay?.as_secs())),
        }
    }
}

fn http_status(status: Code, code: &str, field: Option<&str>) -> StatusCode {
    match (status, code) {
        (_, "LIMIT_EXCEEDED") if matches!(field, None | Some("data")) => {
            StatusCode::PAYLOAD_TOO_LARGE
        }
        (_, "UNSUPPORTED_MEDIA_TYPE") => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        (_, "METHOD_NOT_ALLOWED") => StatusCode::METHOD_NOT_ALLOWED,
        (_, "CALLER_IDLE") => StatusCode::REQUEST_TIMEOUT,
        (Code::InvalidArgument, _) | (_, "MALFORMED_REQUEST") => StatusCode::BAD_REQUEST,
        (Code::Unauthenticated, _) => StatusCode::UNAUTHORIZED,
        (Code::PermissionDenied, _) => StatusCode::FORBIDDEN,
        (Code::NotFound, _) => StatusCode::NOT_FOUND,
        (Code::AlreadyExists | Code::FailedPrecondition | Code::Aborted, _) => StatusCode::CONFLICT,
        (Code::ResourceExhausted, _) => StatusCode::TOO_MANY_REQUESTS,
        (Code::Unavailable, _) => StatusCode::SERVICE_UNAVAILABLE,
        (Code::DeadlineExceeded, _) => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// Turns the path of a protobuf field, such as `job.public_values`, into the JSON field's name.
fn json_field(path: &str) -> String {
    let parents = ["job.", "statement.", "jobs."];
    let field = parents.iter().find_map(|parent| path.strip_prefix(parent)).unwrap_or(path);
    let (parent, name) = field.split_at(field.rfind('.').map_or(0, |dot| dot + 1));
    match name {
        "public_values" => format!("{parent}public"),
        "retention" => format!("{parent}retention_seconds"),
        _ => field.into(),
    }
}

/// Rewrites an error that comes before the body, and prepares for one that comes within it.
pub(super) fn replace_grpc_errors(response: http::Response<Body>) -> Response {
    let mut response = match Status::from_header_map(response.headers()) {
        Some(error) => ProblemJson::from(error).into_response(),
        None => {
            let kind = response.headers().get(CONTENT_TYPE).cloned();
            response.map(|body| axum::body::Body::new(MayFail { body, kind }))
        }
    };
    response.headers_mut().extend([
        (CACHE_CONTROL, HeaderValue::from_static("no-store")),
        (X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    ]);
    response
}

impl IntoResponse for ProblemJson {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let retry_after = self.retry_after.map(|seconds| [(RETRY_AFTER, seconds)]);
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        let kind = [(CONTENT_TYPE, "application/problem+json")];
        (status, kind, retry_after, challenge, to_json(&self) + "\n").into_response()
    }
}

/// A body that can fail after its status was sent. A stream of events or lines then ends with the problem. Any other
/// body is cut off, so that nobody takes it for complete.
struct MayFail {
    body: Body,
    kind: Option<HeaderValue>,
}

impl http_body::Body for MayFail {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let error = match ready!(Pin::new(&mut self.body).poll_frame(cx)) {
            Some(Err(error)) => error,
            Some(Ok(frame)) => match frame.trailers_ref().and_then(Status::from_header_map) {
                Some(error) => error,
                None => return Poll::Ready(Some(Ok(frame))),
            },
            None => return Poll::Ready(None),
        };
        self.body = Body::empty();
        let last = match self.kind.as_ref().and_then(|kind| kind.to_str().ok()) {
            Some(EVENTS) => {
                format!("event: problem\ndata: {}\n\n", to_json(&ProblemJson::from(error)))
            }
            Some(LINES) => format!("{{\"problem\":{}}}\n", to_json(&ProblemJson::from(error))),
            _ => return Poll::Ready(Some(Err(error))),
        };
        Poll::Ready(Some(Ok(Frame::data(last.into()))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
