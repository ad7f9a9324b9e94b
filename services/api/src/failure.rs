use std::time::Duration;

use proofmill_jobs::{Job, LastSeen, State};
use proofmill_proto::Reason;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

const DOMAIN: &str = "proofmill";
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// The error of a call, or of one item of a batch.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    status: Code,
    code: String,
    field: Option<String>,
    message: String,
}

impl Failure {
    pub(crate) fn new(status: Code, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.into(), field: None, message: message.into() }
    }

    pub(crate) fn invalid(field: &str, message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, proofmill_core::Code::InvalidField.as_str(), message)
            .at(field)
    }

    pub(crate) fn limit(field: &str, message: impl Into<String>) -> Self {
        Self::too_large(message.into()).at(field)
    }

    pub(crate) fn too_large(message: String) -> Self {
        Self::new(Code::InvalidArgument, proofmill_core::Code::LimitExceeded.as_str(), message)
    }

    pub(crate) fn overloaded(message: impl Into<String>) -> Self {
        Self::new(Code::ResourceExhausted, "OVERLOADED", message)
    }

    /// The failure for a database that cannot be used. The database's address and its error are
    /// left out, because only the operator may see those.
    pub(crate) fn database_unavailable() -> Self {
        let message = "the service cannot use its database just now; its log has the cause";
        Self::new(Code::Unavailable, proofmill_core::Code::DatabaseUnavailable.as_str(), message)
    }

    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::new(Code::Internal, proofmill_core::Code::Internal.as_str(), message)
    }

    /// Returns the failure that `Prove` reports for a job that ended without a proof.
    pub(crate) fn of_job(job: &Job) -> Option<Self> {
        let code = job.error_code.as_deref().unwrap_or_default();
        let message =
            format!("job {} failed: {}", job.id, job.error_message.as_deref().unwrap_or_default());
        match job.state {
            State::Failed if proofmill_proto::is_input_error(code) => {
                let is_a_limit = code == proofmill_core::Code::LimitExceeded.as_str();
                Some(Self::new(Code::InvalidArgument, code, message).at(if is_a_limit {
                    "job.circuit"
                } else {
                    "job.witness"
                }))
            }
            State::Failed if code == proofmill_core::Code::ChecksumMismatch.as_str() => {
                Some(Self::new(Code::DataLoss, code, message))
            }
            State::Failed => Some(Self::new(Code::Aborted, code, message)),
            State::Cancelled => Some(Self::new(
                Code::Aborted,
                "JOB_CANCELLED",
                format!("job {} was cancelled", job.id),
            )),
            _ => None,
        }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.status == Code::NotFound
    }

    pub(crate) fn is_invalid(&self) -> bool {
        self.status == Code::InvalidArgument
    }

    pub(crate) fn with_hint(self, hint: &str) -> Self {
        Self { message: format!("{}; {hint}", self.message), ..self }
    }

    fn at(self, field: &str) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// Prefixes the failure's field with `parent`, the request field that holds the failed message.
    pub(crate) fn within(self, parent: &str) -> Self {
        Self { field: self.field.map(|field| format!("{parent}.{field}")), ..self }
    }

    /// Prefixes the failure's field and message with the batch item that failed, such as `jobs[3]`.
    pub(crate) fn in_item(self, list: &str, index: usize) -> Self {
        let parent = format!("{list}[{index}]");
        Self { message: format!("{parent}: {}", self.message), ..self }.within(&parent)
    }
}

impl From<proofmill_core::Error> for Failure {
    fn from(error: proofmill_core::Error) -> Self {
        let status = match error.code {
            proofmill_core::Code::Cancelled => Code::Cancelled,
            proofmill_core::Code::Internal => Code::Internal,
            proofmill_core::Code::CircuitNotFound => Code::NotFound,
            proofmill_core::Code::ChecksumMismatch => Code::DataLoss,
            proofmill_core::Code::DatabaseUnavailable => Code::Unavailable,
            _ => Code::InvalidArgument,
        };
        Self {
            field: error.field.map(String::from),
            ..Self::new(status, error.code.as_str(), error.message)
        }
    }
}

impl From<proofmill_jobs::Error> for Failure {
    fn from(error: proofmill_jobs::Error) -> Self {
        use proofmill_jobs::Error::*;
        let (status, code) = match error {
            NotFound(_) => (Code::NotFound, "JOB_NOT_FOUND"),
            WrongState { .. } => (Code::FailedPrecondition, "WRONG_JOB_STATE"),
            KeyReused => (Code::AlreadyExists, "IDEMPOTENCY_KEY_REUSED"),
            NameTaken(_) => (Code::AlreadyExists, "CIRCUIT_NAME_TAKEN"),
            UploadLost => (Code::Aborted, "UPLOAD_LOST"),
            WrongUpload(message) => return Self::invalid("data", message),
            CircuitGone => (Code::NotFound, "CIRCUIT_NOT_FOUND"),
            QueueFull(_) => (Code::ResourceExhausted, "QUEUE_FULL"),
            StorageFull(_) | TenantStorageFull(_) | ShareFull(_) | TakenByOthers => {
                (Code::ResourceExhausted, "STORAGE_FULL")
            }
            NeverFits { .. } => {
                (Code::ResourceExhausted, proofmill_core::Code::LimitExceeded.as_str())
            }
            DiskFull => (Code::ResourceExhausted, "DISK_FULL"),
            Damaged(_) => (Code::DataLoss, proofmill_core::Code::ChecksumMismatch.as_str()),
            Overloaded => return Self::overloaded(error.to_string()),
            Database(_) | Unreachable(_) | ReadOnly | Conflict(_) | ObjectStoreAway(_) => {
                static WARNED: LastSeen = LastSeen::new();
                if WARNED.at_most_every(RETRY_AFTER) {
                    tracing::warn!(%error, "a call failed");
                }
                let mut failure = Self::database_unavailable();
                if let ObjectStoreAway(_) = error {
                    failure.message =
                        "the service cannot use its object store just now; its log has the cause"
                            .into();
                }
                return failure;
            }
            NoObjectStore => {
                (Code::Unavailable, proofmill_core::Code::DatabaseUnavailable.as_str())
            }
            Setting(_) | Startup(_) | Internal(_) => return Self::internal(error.to_string()),
        };
        Self::new(status, code, error.to_string())
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::internal("the work stopped unexpectedly; the service's log has more")
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        let is_final = failure.code == proofmill_core::Code::LimitExceeded.as_str();
        let mut details = ErrorDetails::with_error_info(failure.code, DOMAIN, []);
        if let Some(field) = failure.field {
            details.add_bad_request_violation(field, &failure.message);
        }
        if !is_final && matches!(failure.status, Code::ResourceExhausted | Code::Unavailable) {
            details.set_retry_info(Some(RETRY_AFTER));
        }
        Self::with_error_details(failure.status, failure.message, details)
    }
}

impl From<Failure> for Reason {
    fn from(failure: Failure) -> Self {
        Self { code: failure.code, message: failure.message }
    }
}
