//! Runs work on a tenant's files in a child process, so that it cannot exhaust the API.
//!
//! The child is the running program itself, which must have two commands:
//!
//! - `validate-circuit MEMORY_BYTES SECONDS WASM_MEMORY_BYTES` calls [`circuit_validator::run`].
//! - `public-values SECONDS MEMORY_BYTES` calls [`public_values::run`].
//!
//! A child reads its task from standard input, and writes a one-line report.

pub mod circuit_validator;
pub mod public_values;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use proofmill_core::{Code, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
enum Report<T> {
    Done(T),
    Invalid(String),
    FalseWitness(String),
    LimitExceeded(String),
    Failed(String),
}

enum Input<'a> {
    File(std::fs::File),
    /// The bytes go through a pipe, since they may be secret.
    Bytes(&'a [u8]),
}

/// `purpose` completes the sentence "cannot …" if the process itself fails.
fn run<T: DeserializeOwned>(arguments: &[String], input: Input, purpose: &str) -> Result<T> {
    let failed = |why: String| Error::new(Code::Internal, format!("cannot {purpose}: {why}"));
    let run = || {
        // This path still works after an upgrade has replaced the program's file.
        let running = Some(Path::new("/proc/self/exe")).filter(|path| path.exists());
        let program = running.map_or_else(std::env::current_exe, |path| Ok(PathBuf::from(path)))?;
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PROOFMILL_"))
        {
            command.env_remove(name);
        }
        let (stdin, bytes) = match input {
            Input::File(file) => (file.into(), &[][..]),
            Input::Bytes(bytes) => (Stdio::piped(), bytes),
        };
        command.args(arguments).stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        // A child that stops reading has ended, and its status says why.
        child.stdin.take().map(|mut pipe| pipe.write_all(bytes));
        child.wait_with_output()
    };
    let output = run().map_err(|why: std::io::Error| failed(why.to_string()))?;
    let report = serde_json::from_slice(&output.stdout)
        .map_err(|_| failed(format!("its process ended with {}", output.status)))?;
    let (code, message) = match report {
        Report::Done(result) => return Ok(result),
        Report::Invalid(message) => (Code::InvalidField, message),
        Report::FalseWitness(message) => (Code::FalseWitness, message),
        Report::LimitExceeded(message) => (Code::LimitExceeded, message),
        Report::Failed(message) => (Code::Internal, message),
    };
    Err(Error::new(code, message))
}

/// Ends the child with its report. Standard output stays locked until the exit, so only one thread reports.
fn end<T: Serialize>(outcome: Result<T>) -> ! {
    let report = outcome.map_or_else(
        |Error { code, message, .. }| match code {
            Code::FalseWitness => Report::FalseWitness(message),
            Code::LimitExceeded => Report::LimitExceeded(message),
            Code::Internal => Report::Failed(message),
            _ => Report::Invalid(message),
        },
        Report::Done,
    );
    let mut out = std::io::stdout().lock();
    let is_written = serde_json::to_writer(&mut out, &report).is_ok() && out.flush().is_ok();
    std::process::exit(i32::from(!is_written))
}
