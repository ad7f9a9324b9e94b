//! Where a key goes, section by section.

use std::io::Write;

use proofmill_circom::sections::{file_header, section_header};
use proofmill_circom::zkey;
use proofmill_core::{Error, Result};

/// Takes a key's sections, each in pieces. A piece of a list of points holds whole points.
pub(crate) trait Sink {
    fn begin(&mut self, id: u32, length: u64) -> Result<()>;

    fn take(&mut self, piece: &[u8]) -> Result<()>;

    fn section(&mut self, id: u32, bytes: &[u8]) -> Result<()> {
        self.begin(id, bytes.len() as u64).and_then(|()| self.take(bytes))
    }
}

/// Writes a `.zkey` that has all ten sections.
pub(crate) struct KeyWriter<'a>(&'a mut dyn Write);

impl<'a> KeyWriter<'a> {
    pub(crate) fn new(file: &'a mut dyn Write) -> Result<Self> {
        let mut writer = Self(file);
        writer.take(&file_header(zkey::MAGIC, 1, zkey::CONTRIBUTIONS)).map(|()| writer)
    }
}

impl Sink for KeyWriter<'_> {
    fn begin(&mut self, id: u32, length: u64) -> Result<()> {
        self.take(&section_header(id, length))
    }

    fn take(&mut self, piece: &[u8]) -> Result<()> {
        self.0
            .write_all(piece)
            .map_err(|why| Error::invalid("output", format!("cannot write the key: {why}")))
    }
}
