use std::io::{self, Read, Seek, SeekFrom};

/// A circuit's file, whether it is on disk, in memory or in a database.
pub trait CircuitFile: Read + Seek {}

impl<F: Read + Seek> CircuitFile for F {}

/// Computes the position after a seek, for a file that tracks its own position.
pub fn position_after(seek: SeekFrom, position: u64, size: u64) -> io::Result<u64> {
    let after = match seek {
        SeekFrom::Start(start) => Some(start),
        SeekFrom::End(offset) => size.checked_add_signed(offset),
        SeekFrom::Current(offset) => position.checked_add_signed(offset),
    };
    after.ok_or(io::ErrorKind::InvalidInput.into())
}
