//! snarkjs's binary files: a magic, a version, a count, and that many sections in any order, each
//! with its number and its length. Everything is little-endian.

use std::collections::BTreeMap;
use std::io::SeekFrom;
use std::ops::Range;

use proofmill_core::{CircuitFile, Error, Result};

use crate::Kind;

const MAX_SECTIONS: u32 = 64;
const NEWEST_VERSION: u32 = 2;
const HEADER_BYTES: u64 = 12;

/// The byte range of each section. Every range lies within the file.
pub struct Sections {
    kind: &'static str,
    field: &'static str,
    ranges: BTreeMap<u32, Range<u64>>,
    /// Where the last section ends.
    pub end: u64,
}

pub(crate) fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|i| bytes[at + i]))
}

impl Sections {
    /// Finds the sections of a file with the extension `kind`, which without its dot is also the file's magic.
    /// An error names the request's `field`.
    pub(crate) fn index(
        file: &mut dyn CircuitFile,
        kind: &'static str,
        field: &'static str,
    ) -> Result<Self> {
        let size = file.seek(SeekFrom::End(0)).map_err(Error::unreadable_circuit)?;
        let mut index = Self { kind, field, ranges: BTreeMap::new(), end: 0 };
        let header = index.next_header(file, size)?;
        if header[..4] != kind.as_bytes()[1..] {
            let found = Kind::extension_of(&header).map(|it| format!(", but a .{it} file"));
            let message = format!("it is not a {kind} file{}", found.unwrap_or_default());
            return Err(Error::invalid(field, message));
        }
        let (version, count) = (u32_at(&header, 4), u32_at(&header, 8));
        if !(1..=NEWEST_VERSION).contains(&version) {
            return Err(
                index.bad(format!("has version {version}; the newest known is {NEWEST_VERSION}"))
            );
        }
        if count > MAX_SECTIONS {
            return Err(index.bad(format!("is damaged: it claims {count} sections")));
        }
        for _ in 0..count {
            let header = index.next_header(file, size)?;
            let (id, left) = (u32_at(&header, 0), size - index.end);
            let length = u64::from(u32_at(&header, 4)) | u64::from(u32_at(&header, 8)) << 32;
            if length > left {
                return Err(index.bad(format!(
                    "is truncated or damaged: section {id} has a length of {length} bytes, and {left} are left"
                )));
            }
            if index.ranges.insert(id, index.end..index.end + length).is_some() {
                return Err(index.bad(format!("is damaged: it has section {id} twice")));
            }
            index.end += length;
        }
        Ok(index)
    }

    fn next_header(&mut self, file: &mut dyn CircuitFile, size: u64) -> Result<[u8; 12]> {
        if size - self.end < HEADER_BYTES {
            return Err(
                self.bad(format!("is truncated: it ends after {size} bytes, within a header"))
            );
        }
        let mut header = [0; HEADER_BYTES as usize];
        file.seek(SeekFrom::Start(self.end))
            .and_then(|_| file.read_exact(&mut header))
            .map_err(Error::unreadable_circuit)?;
        self.end += HEADER_BYTES;
        Ok(header)
    }

    /// Creates an error from the rest of a sentence about the file.
    pub fn bad(&self, what: impl AsRef<str>) -> Error {
        Error::invalid(self.field, format!("the {} {}", self.kind, what.as_ref()))
    }

    /// The numbers of the sections, in rising order.
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.ranges.keys().copied()
    }

    /// The range of a section that the file must have.
    pub fn range(&self, id: u32) -> Result<Range<u64>> {
        self.ranges.get(&id).cloned().ok_or_else(|| self.bad(format!("lacks section {id}")))
    }

    /// The range of a section that must have exactly this length.
    pub fn sized(&self, id: u32, wanted: u64) -> Result<Range<u64>> {
        let range = self.range(id)?;
        match range.end - range.start {
            found if found == wanted => Ok(range),
            found => Err(self.bad(format!(
                "is damaged: section {id} has a length of {found} bytes, where its counts call for {wanted}"
            ))),
        }
    }

    /// The first `count` bytes of a section.
    pub(crate) fn start_of(
        &self,
        file: &mut dyn CircuitFile,
        id: u32,
        count: usize,
    ) -> Result<Vec<u8>> {
        let range = self.range(id)?;
        if range.end - range.start < count as u64 {
            return Err(self.bad(format!("is damaged: section {id} is too short")));
        }
        read_range(file, range.start..range.start + count as u64)
    }
}

/// Reads a range that lies within the file.
pub fn read_range(file: &mut dyn CircuitFile, range: Range<u64>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.seek(SeekFrom::Start(range.start))
        .and_then(|_| file.read_exact(&mut bytes))
        .map_err(Error::unreadable_circuit)?;
    Ok(bytes)
}

/// Cuts a range into pieces of `step` bytes. The last piece may be shorter.
pub fn pieces(range: Range<u64>, step: usize) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(step).map(move |start| start..range.end.min(start + step as u64))
}

/// Encodes the start of a file that has this many sections.
pub fn file_header(magic: &[u8; 4], version: u32, sections: u32) -> Vec<u8> {
    [*magic, version.to_le_bytes(), sections.to_le_bytes()].concat()
}

/// Encodes what comes before a section's bytes.
pub fn section_header(id: u32, length: u64) -> Vec<u8> {
    [&id.to_le_bytes()[..], &length.to_le_bytes()].concat()
}
