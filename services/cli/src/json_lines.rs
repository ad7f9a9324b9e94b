//! Reads a file that has one JSON object on each line.

use std::io::{BufRead, Read};
use std::path::Path;

use proofmill_core::text::decoding_reader;

use crate::failure::{Failure, Result};
use crate::files;

/// The size limit of a line. The longest statement is smaller.
const MAX_LINE_BYTES: u64 = 4 << 20;

/// Names a line in a message.
pub(crate) fn place(path: &Path, number: u64) -> String {
    format!("{} line {number}", path.display())
}

/// Each line that is not blank, with its number. Stop at the first error.
pub(crate) fn read(path: &Path) -> Result<impl Iterator<Item = Result<(u64, Vec<u8>)>>> {
    let (mut reader, mut number) = (decoding_reader(files::open(path)?), 0);
    let mut next = move || {
        loop {
            let mut bytes = Vec::new();
            number += 1;
            let read = reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes);
            match read.map_err(|why| files::unreadable(path, &why))? as u64 {
                0 => return Ok(None),
                MAX_LINE_BYTES => {
                    return Err(Failure::input("the line exceeds the limit of 4 MiB")
                        .about(place(path, number)));
                }
                _ if bytes.trim_ascii().is_empty() => {}
                _ => return Ok(Some((number, bytes.trim_ascii().into()))),
            }
        }
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}
