//! snarkjs's binary files: a magic, a version, a count, and that many sections in any order, each
//! with its number and its length. Everything is little-endian.

use std::collections::BTreeMap;
use std::io::SeekFrom;
use std::ops::Range;

use proofmill_core::{CircuitFile, Error, Result};

const MAX_SECTIONS: u32 = 64;
const NEWEST_VERSION: u32 = 2;
const HEADER_BYTES: u64 = 12;

/// The byte range of each section. Every range lies within the file.
pub(crate) struct Sections {
    kind: &'static str,
    field: &'static str,
    ranges: BTreeMap<u32, Range<u64>>,
    pub(crate) end: u64,
}

pub(crate) fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|i| bytes[at + i]))
}

impl Sections {
    /// Finds the sections. An error calls the file a `kind`, and names the request's `field`.
    pub(crate) fn index(
        file: &mut dyn CircuitFile,
        kind: &'static str,
        field: &'static str,
    ) -> Result<Self> {
        let size = file.seek(SeekFrom::End(0)).map_err(Error::unreadable_circuit)?;
        let mut index = Self { kind, field, ranges: BTreeMap::new(), end: 0 };
        let header = index.next_header(file, size)?;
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

    pub(crate) fn bad(&self, what: impl AsRef<str>) -> Error {
        Error::invalid(self.field, format!("the {} {}", self.kind, what.as_ref()))
    }

    pub(crate) fn range(&self, id: u32) -> Result<Range<u64>> {
        self.ranges.get(&id).cloned().ok_or_else(|| self.bad(format!("lacks section {id}")))
    }

    /// The range of a section that must have exactly this length.
    pub(crate) fn sized(&self, id: u32, wanted: u64) -> Result<Range<u64>> {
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
pub(crate) fn read_range(file: &mut dyn CircuitFile, range: Range<u64>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.seek(SeekFrom::Start(range.start))
        .and_then(|_| file.read_exact(&mut bytes))
        .map_err(Error::unreadable_circuit)?;
    Ok(bytes)
}

/// Cuts a range into pieces that each hold a few thousand whole records of `size` bytes.
pub(crate) fn pieces(range: Range<u64>, size: usize) -> impl Iterator<Item = Range<u64>> {
    let step = 4096 * size;
    range.clone().step_by(step).map(move |start| start..range.end.min(start + step as u64))
}
