//! Statements and jobs, as rows and as JSON.

use std::path::Path;

use proofmill_api::json::{self, last_word};
use proofmill_catalog::Catalog;
use proofmill_client::proto::{Job, Statement};
use serde_json::{Value, json};

use super::command::context_flag;
use super::names::{other_params, public_arguments};
use super::{Output, VerifierHints, merged, row, verify_command};
use crate::args::Format;
use crate::failure::Result;

/// Returns a statement's fields as JSON. If there is no statement, every field is `null`.
pub(crate) fn statement_json(statement: Option<&Statement>) -> Value {
    json!(json::Statement::from(statement.cloned()))
}

pub(crate) fn statement_rows(statement: &Statement) -> Vec<String> {
    let mut rows = vec![row("circuit", &statement.circuit), row("system", &statement.system)];
    rows.extend(other_params(statement).map(|(_, param)| row("param", param)));
    rows.extend(public_arguments(statement).iter().enumerate().map(|(index, value)| {
        let label = Catalog::standard().public_label(&statement.circuit, index);
        row("public", label.map_or(value.clone(), |label| format!("{value} ({label})")))
    }));
    rows.extend(context_flag(statement).map(|(flag, value)| row(&flag[2..], value)));
    let setup = if statement.trusted_setup { "a trusted setup" } else { "no trusted setup" };
    rows.push(row("security", format!("{} bits, {setup}", statement.security_bits)));
    rows.extend(statement.notes.iter().map(|note| row("note", note)));
    rows
}

/// Returns the verifier's default minimum security level, if this statement's level is below that
/// minimum.
pub(crate) fn minimum_above(statement: &Statement) -> Option<u32> {
    let minimum = Catalog::standard().system(&statement.system).ok()?.default_security_bits;
    (statement.security_bits < minimum).then_some(minimum)
}

pub(crate) fn state(job: &Job) -> String {
    last_word(job.state().as_str_name())
}

pub(crate) fn device(job: &Job) -> String {
    last_word(job.device().as_str_name())
}

pub(crate) fn job_json(job: &Job) -> Value {
    json!(json::Job::from(job.clone()))
}

pub(crate) fn job_rows(job: &Job) -> Vec<String> {
    let mut rows = vec![row("job", &job.id), row("state", state(job))];
    rows.extend(
        job.wait_reason.iter().map(|why| row("why", format!("{} ({})", why.message, why.code))),
    );
    rows.extend(
        job.error.iter().map(|error| row("error", format!("{} ({})", error.message, error.code))),
    );
    let has_own_name = job.statement.as_ref().is_none_or(|it| it.circuit != job.circuit_name);
    rows.extend(
        (has_own_name && !job.circuit_name.is_empty())
            .then(|| row("circuit name", &job.circuit_name)),
    );
    rows.extend(job.statement.iter().flat_map(statement_rows));
    rows.extend(job.labels.iter().map(|(key, value)| row("label", format!("{key}={value}"))));
    rows.extend((job.proof_bytes > 0).then(|| row("proof", format!("{} bytes", job.proof_bytes))));
    rows
}

/// The files that a command has written for one proof.
pub(crate) struct WrittenProof<'a> {
    pub(crate) file: &'a Path,
    pub(crate) format: Format,
    pub(crate) hints: VerifierHints,
    pub(crate) blindings_file: Option<&'a Path>,
}

/// Prints a job whose proof has been written, followed by the command that verifies the proof.
pub(crate) fn print_proof(output: Output, job: &Job, written: &WrittenProof) -> Result<()> {
    let WrittenProof { file, format, hints, blindings_file } = written;
    let statement = job.statement.as_ref().filter(|_| *format != Format::Calldata);
    let mut command = statement.map(|statement| verify_command(file, statement, hints));
    let mut warning = None;
    if let (Some(statement), Some(command)) = (statement, &mut command)
        && let Some(minimum) = minimum_above(statement)
    {
        let bits = statement.security_bits;
        *command += &format!(" --min-security {bits}");
        warning = Some(format!(
            "the proof gives only {bits} bits, so its command lowers the verifier's minimum from {minimum}"
        ));
    }

    let public_file = format.public_file(file);
    let mut rows = job_rows(job);
    rows.extend([row("device", device(job)), row("file", file.display())]);
    rows.extend(public_file.iter().map(|path| row("file", path.display())));
    rows.extend(blindings_file.map(blindings_row));
    rows.extend(warning.iter().map(|warning| row("warning", warning)));
    rows.extend(
        command.iter().flat_map(|command| ["", "To verify it:", command].map(String::from)),
    );
    let own = json!({
        "file": file.to_string_lossy(),
        "public_file": public_file.as_deref().map(Path::to_string_lossy),
        "blindings_file": blindings_file.map(Path::to_string_lossy),
        "verify_command": command,
        "verify_warning": warning,
    });
    Output { to_stderr: crate::files::is_standard(file), ..output }
        .print(&merged([job_json(job), own]), &rows)
}

pub(crate) fn blindings_row(file: &Path) -> String {
    row("blindings", format!("{} (secret; it opens the commitments)", file.display()))
}
