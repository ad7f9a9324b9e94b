use std::time::Duration;

use proofmill_proto::Reason;
use tonic::Status;
use tonic_types::StatusExt;

use crate::StatusCode;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The gRPC status.
    pub status: StatusCode,
    /// The stable error code, such as `FALSE_WITNESS`, if the error came from the service.
    pub code: Option<String>,
    /// The field of the request that is at fault, if one is.
    pub field: Option<String>,
    /// How long to wait before retrying, if a retry may help.
    pub retry_after: Option<Duration>,
    /// A one-line message for people to read.
    pub message: String,
}

impl Error {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, code: None, field: None, retry_after: None, message: message.into() }
    }

    /// Whether the service was away or overloaded, so that the same call may soon work.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self.status, StatusCode::Unavailable | StatusCode::ResourceExhausted)
    }

    pub(crate) fn incomplete(what: &str) -> Self {
        Self::new(StatusCode::Internal, format!("the service's reply lacks {what}"))
    }

    pub(crate) fn with_reason(status: StatusCode, reason: Reason) -> Self {
        Self { code: Some(reason.code), ..Self::new(status, reason.message) }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        // A status has a source only if the local transport made it.
        if let Some(source) = std::error::Error::source(&status) {
            let message = format!(
                "the connection to the service failed: {}; it may have stopped, or may want \
                 https:// or a client certificate",
                root_cause(source)
            );
            return Self::new(StatusCode::Unavailable, message);
        }
        let details = status.get_error_details();
        let violation = details.bad_request().and_then(|bad| bad.field_violations.first());
        Self {
            code: details.error_info().map(|info| info.reason.clone()),
            field: violation.map(|violation| violation.field.clone()),
            retry_after: details.retry_info().and_then(|info| info.retry_delay),
            ..Self::new(status.code(), status.message())
        }
    }
}

pub(crate) fn root_cause<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a dyn std::error::Error {
    error.source().map_or(error, root_cause)
}
