use std::io::BufRead;

use proofmill_core::text::quoted;
use proofmill_core::{Error, Result};

use super::at_line;

/// Long enough for a `MAND` line with two million gates.
const MAX_LINE_BYTES: usize = 64 << 20;
pub(super) const FIRST_LINE: &str =
    "a Bristol file starts with the number of gates and the number of wires";

/// Reads UTF-8 text line by line, with any kind of line ending. A `#` starts a comment that runs to
/// the end of the line. Comments and blank lines are skipped.
pub(super) struct Lines<B> {
    source: B,
    text: Vec<u8>,
    after_carriage_return: bool,
    is_before_header: bool,
    /// The number of the current line, counted from 1.
    pub(super) number: u32,
    /// The numbers on the current line.
    pub(super) numbers: Vec<u64>,
    /// The gate name that ends the current line, in upper case. Empty if the line has no name.
    pub(super) name: Vec<u8>,
}

impl<B: BufRead> Lines<B> {
    pub(super) fn new(source: B) -> Self {
        Self {
            source,
            text: Vec::new(),
            after_carriage_return: false,
            is_before_header: true,
            number: 0,
            numbers: Vec::new(),
            name: Vec::new(),
        }
    }

    /// Moves to the next line. Returns `false` at the end of the file.
    pub(super) fn advance(&mut self) -> Result<bool> {
        while self.read_line()? {
            let text = self.text.split(|&byte| byte == b'#').next().unwrap_or_default();
            // A file concatenated from parts can have a byte order mark at the start of each part.
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
            self.numbers.clear();
            self.name.clear();
            let mut words =
                text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).peekable();
            while let Some(word) = words.next() {
                match number(word) {
                    Some(number) => self.numbers.push(number),
                    None if self.is_before_header => {
                        return Err(
                            self.error(format!("{FIRST_LINE}, not with {}", quote_word(word)))
                        );
                    }
                    None if words.peek().is_none() && word[0].is_ascii_alphabetic() => {
                        self.name.extend(word.iter().map(u8::to_ascii_uppercase));
                    }
                    None => return Err(self.error(format!("{} is not a number", quote_word(word)))),
                }
            }
            if !self.numbers.is_empty() || !self.name.is_empty() {
                self.is_before_header = false;
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn error(&self, message: impl std::fmt::Display) -> Error {
        at_line(self.number, message)
    }

    fn read_line(&mut self) -> Result<bool> {
        self.text.clear();
        self.number = self.number.saturating_add(1);
        loop {
            let buffer = self.source.fill_buf();
            let buffer = buffer.map_err(Error::unreadable_circuit)?;
            if buffer.is_empty() {
                return Ok(!self.text.is_empty());
            }
            let start =
                usize::from(std::mem::take(&mut self.after_carriage_return) && buffer[0] == b'\n');
            let end = buffer[start..]
                .iter()
                .position(|byte| matches!(byte, b'\n' | b'\r'))
                .map(|at| start + at);
            self.text.extend(&buffer[start..end.unwrap_or(buffer.len())]);
            self.after_carriage_return = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.source.consume(used);
            if self.text.len() > MAX_LINE_BYTES {
                return Err(self.error("the line is longer than 64 MiB"));
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

fn number(word: &[u8]) -> Option<u64> {
    let digit = |sum: u64, &byte: &u8| {
        sum.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into())
    };
    word.iter().try_fold(0, digit)
}

pub(super) fn quote_word(word: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(&word[..word.len().min(16)]))
}
