//! The start of a key file that a setup wrote: the magic bytes, the format version, and a
//! length-prefixed *head*. In a proving key, the points follow the head.

use std::fmt::Display;
use std::io::{Read, SeekFrom};

use proofmill_core::{CircuitFile, Error, Result};

const VERSION: u32 = 1;
/// The size of the magic bytes, the version and the head's length.
const START_BYTES: usize = 16;

/// The start of a key file.
pub struct Frame {
    /// Identifies the kind of key.
    pub magic: [u8; 8],
    /// Everything in the key except a proving key's points.
    pub head: Vec<u8>,
    file_bytes: u64,
}

/// Creates the error for a key file that no setup could have written.
pub fn damaged(why: impl Display) -> Error {
    Error::invalid("circuit", format!("the key is damaged: {why}"))
}

/// Prefixes bytes with their 32-bit length.
pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

fn read_bytes(file: &mut dyn CircuitFile, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(count as u64).read_to_end(&mut bytes).map_err(Error::unreadable_circuit)?;
    if bytes.len() < count { Err(damaged("the file is truncated")) } else { Ok(bytes) }
}

impl Frame {
    /// Encodes a frame in the form that [`read`](Self::read) accepts.
    pub fn encode(magic: &[u8; 8], head: &[u8]) -> Vec<u8> {
        [&magic[..], &VERSION.to_le_bytes(), &sized(head)].concat()
    }

    /// Reads the frame from the start of the file.
    pub fn read(file: &mut dyn CircuitFile) -> Result<Self> {
        let file_bytes = file
            .seek(SeekFrom::End(0))
            .and_then(|size| file.rewind().map(|()| size))
            .map_err(Error::unreadable_circuit)?;
        let start = read_bytes(file, START_BYTES)?;
        let [version, length] = [2, 3].map(|word| u32::from_le_bytes(start.as_chunks().0[word]));
        if version != VERSION {
            let message =
                format!("the key has format version {version}; this release reads {VERSION}");
            return Err(Error::invalid("circuit", message));
        }
        let head = read_bytes(file, length as usize)?;
        Ok(Self { magic: start.as_chunks().0[0], head, file_bytes })
    }

    /// The file offset at which the points start.
    pub fn end(&self) -> u64 {
        (START_BYTES + self.head.len()) as u64
    }

    /// Refuses a file that does not have exactly this many bytes of points.
    pub fn check_length(&self, points_bytes: u64) -> Result<()> {
        let (found, wanted) = (self.file_bytes, self.end() + points_bytes);
        if found != wanted {
            return Err(damaged(format!("the file has {found} bytes, but should have {wanted}")));
        }
        Ok(())
    }

    /// Refuses a head that is not canonically encoded. `written` is the result of parsing the frame
    /// and encoding it again.
    pub fn check_encoding(&self, written: &[u8]) -> Result<()> {
        if written != Self::encode(&self.magic, &self.head) {
            return Err(damaged("the header is not in its one valid encoding"));
        }
        Ok(())
    }
}
