//! Results, on standard output: lines for a person, or one JSON object a line.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::SystemTime;

use proofmill_catalog::{Circuit, System};
use proofmill_client::proto::{Job, Statement};
use serde_json::{Map, Value, json};

use crate::args::{Format, Global};
use crate::commands::circuits::is_path;
use crate::commands::setup::{PROVING_KEY, VERIFYING_KEY};
use crate::failure::{Exit, Failure, Result};

#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
    /// Standard output is taken by a proof.
    pub(crate) displaced: bool,
}

impl Output {
    pub(crate) fn print(self, object: &Value, lines: &[String]) -> Result<()> {
        let text = if self.json {
            format!("{object}\n")
        } else {
            lines.iter().map(|line| printable(line) + "\n").collect()
        };
        match self.displaced {
            true => write_to(&mut std::io::stderr(), text.as_bytes()),
            false => write_to(&mut std::io::stdout(), text.as_bytes()),
        }
    }
}

pub(crate) fn write_to(stream: &mut dyn Write, bytes: &[u8]) -> Result<()> {
    stream.write_all(bytes).map_err(|why| match why.kind() {
        ErrorKind::BrokenPipe => Failure { exit: Exit::OutputClosed, message: why.to_string() },
        _ => Failure::input(format!("cannot write the result: {why}")),
    })
}

/// Escapes what would break a line, drive a terminal or reorder what it shows.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

pub(crate) fn row(label: &str, value: impl std::fmt::Display) -> String {
    format!("{label:<14}{value}")
}

/// The fields of both objects.
pub(crate) fn merged(objects: [Value; 2]) -> Value {
    let fields =
        objects.into_iter().filter_map(|object| serde_json::from_value::<Map<_, _>>(object).ok());
    Value::Object(fields.flatten().collect())
}

/// Every field is there even if the statement is not, as `null`.
pub(crate) fn statement_json(statement: Option<&Statement>) -> Value {
    json!({
        "circuit": statement.map(|s| &s.circuit),
        "verifier_hash": statement.map(|s| &s.verifier_hash),
        "system": statement.map(|s| &s.system),
        "params": statement.map(|s| &s.params),
        "public": statement.map(|s| &s.public_values),
        "context": statement.map(|s| hex::encode(&s.context)),
        "security_bits": statement.map(|s| s.security_bits),
        "trusted_setup": statement.map(|s| s.trusted_setup),
        "benchmark_only": statement.map(|s| s.benchmark_only),
        "notes": statement.map(|s| &s.notes),
    })
}

pub(crate) fn statement_rows(statement: &Statement) -> Vec<String> {
    let mut rows = vec![row("circuit", &statement.circuit), row("system", &statement.system)];
    rows.extend(statement.params.iter().map(|(key, value)| row("param", format!("{key}={value}"))));
    rows.extend(statement.public_values.iter().enumerate().map(|(index, value)| {
        let label = Circuit::public_label(&statement.circuit, index);
        row("public", label.map_or(value.clone(), |label| format!("{value} ({label})")))
    }));
    rows.extend(context_flag(statement).map(|(flag, value)| row(&flag[2..], value)));
    let setup = if statement.trusted_setup { "a trusted setup" } else { "no trusted setup" };
    rows.push(row("security", format!("{} bits, {setup}", statement.security_bits)));
    rows.extend(statement.notes.iter().map(|note| row("note", note)));
    rows
}

fn context_flag(Statement { context, .. }: &Statement) -> Option<(&'static str, String)> {
    let is_plain = context.iter().all(|&byte| byte.is_ascii_graphic() || byte == b' ');
    match context[..] {
        [] => None,
        _ if is_plain => Some(("--context", String::from_utf8_lossy(context).into())),
        _ => Some(("--context-hex", hex::encode(context))),
    }
}

/// The verifier's default minimum, if this statement's level is below it.
pub(crate) fn minimum_above(statement: &Statement) -> Option<u32> {
    let minimum = System::named(&statement.system).ok()?.default_security_bits;
    (statement.security_bits < minimum).then_some(minimum)
}

/// How the user named a statement's parts.
#[derive(Default)]
pub(crate) struct Typed<'a> {
    pub(crate) circuit: Option<&'a str>,
    /// The flags that stand for a TinyRAM statement's first two public values.
    pub(crate) program: Vec<(&'static str, String)>,
}

/// The shell command that verifies `file` against exactly this statement, at the default minimum.
/// A circuit file is named by the path that was `typed`, or else by its hash and where it is kept.
pub(crate) fn verify_command(
    file: &Path,
    statement: &Statement,
    global: &Global,
    typed: &Typed,
) -> String {
    let path = |path: &str| {
        if path.len() > 1 && path.starts_with('-') { format!("./{path}") } else { path.into() }
    };
    let mut words = vec![path(&file.to_string_lossy())];
    let mut flag = |name: &str, value: String| words.extend([name.into(), value]);
    match typed.circuit.filter(|typed| is_path(typed)) {
        Some(typed) => {
            let beside = Some(Path::new(typed)).filter(|key| key.ends_with(PROVING_KEY));
            let beside =
                beside.map(|key| key.with_file_name(VERIFYING_KEY)).filter(|key| key.is_file());
            flag(
                "--circuit",
                path(&beside.as_deref().unwrap_or(Path::new(typed)).to_string_lossy()),
            );
        }
        None if Circuit::is_from_a_file(&statement.circuit) => {
            global.server.iter().for_each(|url| flag("--server", url.clone()));
            global
                .data_dir
                .iter()
                .for_each(|folder| flag("--data-dir", path(&folder.to_string_lossy())));
            flag("--circuit", statement.verifier_hash.clone());
        }
        None => flag("--circuit", statement.circuit.clone()),
    }
    if Circuit::built_in(&statement.circuit)
        .is_ok_and(|circuit| circuit.default_system() != statement.system)
    {
        flag("--system", statement.system.clone());
    }
    statement.params.iter().for_each(|(key, value)| flag("--param", format!("{key}={value}")));
    typed.program.iter().for_each(|(name, value)| flag(name, value.clone()));
    let named = if typed.program.is_empty() { 0 } else { 2 };
    statement.public_values.iter().skip(named).for_each(|value| flag("--public", value.clone()));
    if let Some((name, value)) = context_flag(statement) {
        flag(name, value);
    }
    let quote = |word: &String| match word
        .bytes()
        .all(|b| b.is_ascii_alphanumeric() || b"=,-_./:".contains(&b))
    {
        true => word.clone(),
        false => shlex::try_quote(word).map_or_else(|_| "''".into(), String::from),
    };
    format!("proofmill verify {}", words.iter().map(quote).collect::<Vec<_>>().join(" "))
}

/// `JOB_STATE_QUEUED` as `queued`.
fn last_word(name: &str) -> String {
    name.rsplit('_').next().unwrap_or(name).to_lowercase()
}

pub(crate) fn state(job: &Job) -> String {
    last_word(job.state().as_str_name())
}

pub(crate) fn device(job: &Job) -> String {
    last_word(job.device().as_str_name())
}

/// When it was accepted, started and ended.
pub(crate) fn times(job: &Job) -> [Option<String>; 3] {
    const YEAR_10000: i64 = 253_402_300_800;
    [job.create_time, job.start_time, job.end_time].map(|time| {
        let time =
            time.filter(|time| (0..YEAR_10000 - 3).contains(&time.seconds) && time.nanos >= 0)?;
        Some(humantime::format_rfc3339_millis(SystemTime::try_from(time).ok()?).to_string())
    })
}

pub(crate) fn job_json(job: &Job) -> Value {
    let [created, started, ended] = times(job);
    let own = json!({
        "id": job.id,
        "state": state(job),
        "priority": last_word(job.priority().as_str_name()),
        "proof_bytes": job.proof_bytes,
        "attempts": job.attempts,
        "device": device(job),
        "error": job.error.as_ref().map(|error| &error.message),
        "error_code": job.error.as_ref().map(|error| &error.code),
        "create_time": created,
        "start_time": started,
        "end_time": ended,
    });
    merged([statement_json(job.statement.as_ref()), own])
}

pub(crate) fn job_rows(job: &Job) -> Vec<String> {
    let mut rows = vec![row("job", &job.id), row("state", state(job))];
    rows.extend(
        job.error.iter().map(|error| row("error", format!("{} ({})", error.message, error.code))),
    );
    rows.extend(job.statement.iter().flat_map(statement_rows));
    rows.extend((job.proof_bytes > 0).then(|| row("proof", format!("{} bytes", job.proof_bytes))));
    rows
}

/// Reports a job whose proof is now in `file`, and ends with the command that verifies it.
pub(crate) fn print_proof(
    output: Output,
    job: &Job,
    (file, format): (&Path, Format),
    global: &Global,
    typed: &Typed,
) -> Result<()> {
    // The level is the one that this user asked for. That of a stranger's file is never copied.
    let command = job.statement.as_ref().filter(|_| format != Format::Calldata).map(|statement| {
        let bar = minimum_above(statement)
            .map(|_| format!(" --min-security {}", statement.security_bits));
        verify_command(file, statement, global, typed) + &bar.unwrap_or_default()
    });
    let mut rows = job_rows(job);
    let public_file = format.public_file(file).map(|path| path.to_string_lossy().into_owned());
    rows.extend([row("device", device(job)), row("file", file.display())]);
    rows.extend(public_file.iter().map(|path| row("file", path)));
    rows.extend(
        command.iter().flat_map(|command| ["", "To verify it:", command].map(String::from)),
    );
    let own = json!({ "file": file.to_string_lossy(), "public_file": public_file, "verify_command": command });
    Output { displaced: crate::files::is_standard(file), ..output }
        .print(&merged([job_json(job), own]), &rows)
}
