//! A mistake in a file, and how it is shown.

use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term::{Chars, Config, emit_into_string};
use proofmill_core::{Code, Error};

/// A range of bytes in the file's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

/// A [`Mistake`] before its line is looked up. The box keeps results small, and so the compiler's stack frames.
#[derive(Debug)]
pub(crate) struct Fault(Box<(Span, Code, String)>);

pub(crate) type Result<T> = std::result::Result<T, Fault>;

impl Span {
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// From the start of this span to the end of `last`.
    pub(crate) fn to(self, last: Self) -> Self {
        Self { end: last.end, ..self }
    }

    pub(crate) fn text(self, source: &str) -> &str {
        &source[self.start as usize..self.end as usize]
    }

    /// The number of the line on which the span starts, from 1.
    pub(crate) fn line(self, source: &str) -> usize {
        1 + source[..self.start as usize].matches('\n').count()
    }

    pub(crate) fn fail<T>(self, message: impl Into<String>) -> Result<T> {
        Err(Fault(Box::new((self, Code::InvalidField, message.into()))))
    }

    pub(crate) fn exceed<T>(self, message: impl Into<String>) -> Result<T> {
        Err(Fault(Box::new((self, Code::LimitExceeded, message.into()))))
    }
}

/// What is wrong with a file, and where.
#[derive(Debug)]
pub struct Mistake {
    /// The error, whose message starts with the line and the column.
    pub error: Error,
    /// A few lines that show the place in the file.
    pub excerpt: Vec<String>,
}

impl Fault {
    pub(crate) fn locate(self, source: &str) -> Mistake {
        let (span, code, message) = *self.0;
        let (before, after) = source.split_at(span.start as usize);
        let (line, before) = (span.line(source), before.rsplit('\n').next().unwrap_or_default());
        let message = format!("line {line}, column {}: {message}", 1 + before.chars().count());
        let after = after.lines().next().unwrap_or_default();
        let (marked, after) = after.split_at(span.text(source).len().min(after.len()));
        Mistake {
            error: Error::new(code, message).in_field("circuit"),
            excerpt: excerpt(line, [before, marked, after]),
        }
    }
}

/// Shows one line with its middle part marked. A long line is cut, and characters that are refused are replaced.
fn excerpt(line: usize, [before, marked, after]: [&str; 3]) -> Vec<String> {
    const MAX_PART_BYTES: usize = 80;
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_PART_BYTES))..];
    let after = if marked.len() > MAX_PART_BYTES { "" } else { after };
    let [marked, after] =
        [marked, after].map(|part| &part[..part.floor_char_boundary(MAX_PART_BYTES)]);
    let [before, marked, after] =
        [before, marked, after].map(|part| part.replace(crate::characters::is_refused, "\u{fffd}"));

    let start = "\n".repeat(line - 1) + &before;
    let label = Label::primary((), start.len()..start.len() + marked.len());
    let file = SimpleFile::new("", start + &marked + &after);
    let config = Config { chars: Chars::ascii(), ..Config::default() };
    let shown = emit_into_string(&config, &file, &Diagnostic::error().with_label(label))
        .unwrap_or_default();
    // The first two lines repeat what the error's message says.
    shown.trim_end().lines().skip(2).map(String::from).collect()
}
