//! Prints results to standard output, as readable lines or as one JSON object per line.

mod command;
mod names;
mod records;
mod tables;

use std::io::{ErrorKind, Write};

pub(crate) use proofmill_api::json::times;
use serde_json::{Map, Value};

pub(crate) use self::command::{VerifierHints, verify_command};
pub(crate) use self::records::{
    WrittenProof, blindings_row, device, job_json, job_rows, minimum_above, print_proof, state,
    statement_json, statement_rows,
};
pub(crate) use self::tables::{duration, table};
use crate::failure::{Exit, Failure, Result};

#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
    /// Whether results go to standard error, because standard output carries a file such as the
    /// proof.
    pub(crate) to_stderr: bool,
}

impl Output {
    /// Prints one JSON object for each item, or else the lines.
    pub(crate) fn print_all(
        self,
        objects: impl IntoIterator<Item = Value>,
        lines: &[String],
    ) -> Result<()> {
        match self.json {
            true => objects.into_iter().try_for_each(|object| self.print(&object, &[])),
            false => self.print(&Value::Null, lines),
        }
    }

    pub(crate) fn print(self, object: &Value, lines: &[String]) -> Result<()> {
        let text = if self.json {
            escaped_json(object) + "\n"
        } else {
            lines.iter().map(|line| printable(line) + "\n").collect()
        };
        match self.to_stderr {
            true => write_to(&mut std::io::stderr(), text.as_bytes()),
            false => write_to(&mut std::io::stdout(), text.as_bytes()),
        }
    }
}

pub(crate) fn write_to(stream: &mut dyn Write, bytes: &[u8]) -> Result<()> {
    stream.write_all(bytes).and_then(|()| stream.flush()).map_err(|why| match why.kind() {
        ErrorKind::BrokenPipe => Failure::new(Exit::OutputClosed, why.to_string()),
        _ => Failure::input(format!("cannot write the result: {why}")),
    })
}

/// Whether a character would break a line, drive a terminal or reorder what it shows.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaping(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if is_unsafe(c) { shown += &escape(c) } else { shown.push(c) });
    shown
}

/// Escapes text so that it is safe to show on a terminal.
pub(crate) fn printable(text: &str) -> String {
    escaping(text, |c| c.escape_default().collect())
}

/// Serializes JSON with every unsafe character escaped. JSON itself escapes only the control
/// characters below U+0020.
fn escaped_json(object: &Value) -> String {
    escaping(&object.to_string(), |c| format!("\\u{:04x}", u32::from(c)))
}

pub(crate) fn row(label: &str, value: impl std::fmt::Display) -> String {
    format!("{label:<14}{value}")
}

/// Returns one object with the fields of both objects.
pub(crate) fn merged(objects: [Value; 2]) -> Value {
    let fields =
        objects.into_iter().filter_map(|object| serde_json::from_value::<Map<_, _>>(object).ok());
    Value::Object(fields.flatten().collect())
}
