/// The result of proof code.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The stable part of an error, or of the reason that a proof is invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Code {
    /// No circuit has this name.
    CircuitNotFound,
    /// No proof system has this name, or it cannot prove this circuit.
    UnknownSystem,
    /// A field of the request is missing or has a value that cannot be used.
    InvalidField,
    /// The request exceeds a limit of the service.
    LimitExceeded,
    /// The witness does not satisfy the circuit, or gives other public values.
    FalseWitness,
    /// The bytes are not a proof file, or not its one valid encoding.
    MalformedProof,
    /// The proof file has a format version that this release cannot read.
    UnsupportedVersion,
    /// The proof is of another statement than the verifier's.
    StatementMismatch,
    /// The proof's level is below the verifier's minimum.
    InsufficientSecurity,
    /// The proof is well formed, and false.
    FalseProof,
    /// A GPU was asked for, and there is none that works, or the circuit has no GPU path.
    NoGpu,
    /// The caller stopped the work.
    Cancelled,
    /// Stored bytes fail their checksum.
    ChecksumMismatch,
    /// Stored bytes cannot be read just now.
    DatabaseUnavailable,
    /// A fault in proofmill or in the machine, not in the request.
    Internal,
}

impl Code {
    /// Whether the code says that a proof is invalid. Other codes say that the proof could not be checked.
    pub fn is_verdict(self) -> bool {
        matches!(
            self,
            Self::MalformedProof
                | Self::UnsupportedVersion
                | Self::StatementMismatch
                | Self::InsufficientSecurity
                | Self::FalseProof
        )
    }

    /// The code as the API spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CircuitNotFound => "CIRCUIT_NOT_FOUND",
            Self::UnknownSystem => "UNKNOWN_SYSTEM",
            Self::InvalidField => "INVALID_FIELD",
            Self::LimitExceeded => "LIMIT_EXCEEDED",
            Self::FalseWitness => "FALSE_WITNESS",
            Self::MalformedProof => "MALFORMED_PROOF",
            Self::UnsupportedVersion => "UNSUPPORTED_VERSION",
            Self::StatementMismatch => "STATEMENT_MISMATCH",
            Self::InsufficientSecurity => "INSUFFICIENT_SECURITY",
            Self::FalseProof => "FALSE_PROOF",
            Self::NoGpu => "NO_GPU",
            Self::Cancelled => "CANCELLED",
            Self::ChecksumMismatch => "CHECKSUM_MISMATCH",
            Self::DatabaseUnavailable => "DATABASE_UNAVAILABLE",
            Self::Internal => "INTERNAL",
        }
    }
}

/// What was wrong, and where. The message never holds a secret value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The kind of error.
    pub code: Code,
    /// The field of the request that is at fault, if one is.
    pub field: Option<&'static str>,
    /// One line for a person.
    pub message: String,
}

#[doc(hidden)]
impl Error {
    /// An error that names no field.
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, field: None, message: message.into() }
    }

    /// A [`Code::InvalidField`] error.
    pub fn invalid(field: &'static str, message: impl Into<String>) -> Self {
        Self::new(Code::InvalidField, message).in_field(field)
    }

    /// A [`Code::MalformedProof`] error.
    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(Code::MalformedProof, message)
    }

    /// The error for a circuit's file that could not be read, whatever it contains. If the I/O error
    /// wraps an [`Error`], that error is returned.
    pub fn unreadable_circuit(why: std::io::Error) -> Self {
        why.downcast().unwrap_or_else(|why| {
            Self::new(Code::Internal, format!("cannot read the circuit: {why}"))
        })
    }

    /// The error for an uploaded witness whose circuit needs its witness in the request.
    pub fn takes_no_witness_file() -> Self {
        Self::invalid("witness", "only a circom circuit takes an uploaded witness")
    }

    /// The error for a witness that does not give the public values that were asked for.
    pub fn other_public_values() -> Self {
        Self::new(Code::FalseWitness, "the witness does not give the public values")
            .in_field("witness")
    }

    /// The error for parameters that differ from the `fixed` ones that a pair of keys was made for.
    pub fn other_params(fixed: &crate::Params) -> Self {
        let fixed: Vec<_> = fixed.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let fixed = crate::text::quoted(&fixed.join(" "));
        Self::invalid("params", format!("these keys were made for {fixed}"))
    }

    /// The error for a verifying key that was given to prove with.
    pub fn only_verifies() -> Self {
        let message =
            "this circuit is a verifying key, and only verifies; proving needs its proving.key";
        Self::invalid("circuit", message)
    }

    /// Replaces the error's code.
    #[must_use]
    pub fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// Names the field at fault.
    #[must_use]
    pub fn in_field(self, field: &'static str) -> Self {
        Self { field: Some(field), ..self }
    }
}
