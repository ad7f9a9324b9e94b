use std::io::Write;

use proofmill_client::StatusCode;

use crate::output::printable;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// The exit codes. A command that has several outcomes exits with the greatest code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Done = 0,
    InvalidProof = 1,
    BadInput = 2,
    ServiceFailed = 3,
    TimedOut = 124,
    Interrupted = 130,
    OutputClosed = 141,
}

impl Exit {
    /// Returns the exit code for one of the service's stable error codes, which is all that a
    /// failed job or batch item carries.
    pub(crate) fn of_code(code: &str) -> Self {
        use proofmill_core::Code::*;
        let bad_input =
            [CircuitNotFound, UnknownSystem, InvalidField, LimitExceeded, FalseWitness, NoGpu];
        if bad_input.iter().any(|bad| bad.as_str() == code) {
            Self::BadInput
        } else {
            Self::ServiceFailed
        }
    }
}

/// Why a command stopped, in one line.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    pub(crate) message: String,
    /// Lines of a file, to show under the message.
    excerpt: Vec<String>,
}

impl Failure {
    pub(crate) fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into(), excerpt: Vec::new() }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(Exit::BadInput, message)
    }

    pub(crate) fn service(message: impl Into<String>) -> Self {
        Self::new(Exit::ServiceFailed, message)
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(Exit::Interrupted, "interrupted")
    }

    /// Prefixes the message with the file or line that the failure is about.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    pub(crate) fn with_excerpt(self, excerpt: Vec<String>) -> Self {
        Self { excerpt, ..self }
    }

    pub(crate) fn report(self) -> Exit {
        if self.exit != Exit::OutputClosed {
            let first = format!("error: {}", without_credentials(&self.message));
            for line in std::iter::once(&first).chain(&self.excerpt) {
                // If standard error is closed too, only the exit code reports the failure.
                writeln!(std::io::stderr(), "{}", printable(line)).ok();
            }
        }
        self.exit
    }
}

/// Masks the passwords and API keys in a message. An error would otherwise print a URL or a key
/// that was typed in the wrong place.
pub(crate) fn without_credentials(text: &str) -> String {
    let mut shown = String::from(text);
    if let (Some(scheme), Some(host)) = (shown.find("://"), shown.rfind('@'))
        && scheme < host
    {
        shown.replace_range(scheme + 3..host, "***");
    }
    for (mark, ends) in [("password=", "&'\" "), ("pm_", "'\" ")] {
        let is_secret = |rest: &str| {
            mark != "pm_" || rest.bytes().take_while(u8::is_ascii_hexdigit).count() == 16
        };
        if let Some((before, rest)) = shown.split_once(mark).filter(|(_, rest)| is_secret(rest)) {
            shown = format!("{before}{mark}***{}", rest.trim_start_matches(|c| !ends.contains(c)));
        }
    }
    shown
}

impl From<proofmill_client::Error> for Failure {
    fn from(error: proofmill_client::Error) -> Self {
        match error.status {
            StatusCode::InvalidArgument
            | StatusCode::NotFound
            | StatusCode::AlreadyExists
            | StatusCode::FailedPrecondition
            | StatusCode::OutOfRange => Self::input(error.message),
            _ => Self::service(error.message),
        }
    }
}

impl From<proofmill_core::Error> for Failure {
    fn from(error: proofmill_core::Error) -> Self {
        let exit = if error.code.is_verdict() {
            Exit::InvalidProof
        } else {
            Exit::of_code(error.code.as_str())
        };
        Self::new(exit, error.message)
    }
}

impl From<proofmill_jobs::Error> for Failure {
    fn from(error: proofmill_jobs::Error) -> Self {
        match error {
            proofmill_jobs::Error::Setting(message) => Self::input(message),
            error => Self::service(error.to_string()),
        }
    }
}

impl From<proofmill_server::Error> for Failure {
    fn from(error: proofmill_server::Error) -> Self {
        use proofmill_server::Error;
        match error {
            Error::Storage(error) => error.into(),
            Error::Gpu(error) => error.into(),
            Error::NoApiKeys | Error::OtlpEndpoint => Self::input(error.to_string()),
            Error::Listen { .. } | Error::Api(_) | Error::Task(_) => {
                Self::service(error.to_string())
            }
        }
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::service(error.to_string())
    }
}
