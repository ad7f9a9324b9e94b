//! How a key file from a setup starts: its magic, its format version, and a head of a stated length.
//! A proving key's points follow.

use std::fmt::Display;
use std::io::{Read, SeekFrom};

use proofmill_core::{CircuitFile, Error, Result};

const VERSION: u32 = 1;
/// The magic, the version and the head's length.
const START_BYTES: usize = 16;

/// The start of a key file.
pub struct Frame {
    /// What kind of key it is.
    pub magic: [u8; 8],
    /// All but the points.
    pub head: Vec<u8>,
    file_bytes: u64,
}

/// The error for a key file that cannot be what a setup wrote.
pub fn damaged(why: impl Display) -> Error {
    Error::invalid("circuit", format!("the key is damaged: {why}"))
}

/// Bytes after their 32-bit length.
pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

fn read_bytes(file: &mut dyn CircuitFile, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(count as u64).read_to_end(&mut bytes).map_err(Error::unreadable_circuit)?;
    if bytes.len() < count { Err(damaged("it is truncated")) } else { Ok(bytes) }
}

impl Frame {
    /// What [`read`](Self::read) reads.
    pub fn encode(magic: &[u8; 8], head: &[u8]) -> Vec<u8> {
        [&magic[..], &VERSION.to_le_bytes(), &sized(head)].concat()
    }

    /// Reads from the file's start.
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

    /// Where the points start.
    pub fn end(&self) -> u64 {
        (START_BYTES + self.head.len()) as u64
    }

    /// Refuses a file that does not have exactly this many bytes of points.
    pub fn check_length(&self, points_bytes: u64) -> Result<()> {
        let (found, wanted) = (self.file_bytes, self.end() + points_bytes);
        if found != wanted {
            return Err(damaged(format!("it has {found} bytes, and should have {wanted}")));
        }
        Ok(())
    }

    /// Refuses a head that is not as `written` has it, which is what was read from it, encoded again.
    pub fn check_encoding(&self, written: &[u8]) -> Result<()> {
        if written != Self::encode(&self.magic, &self.head) {
            return Err(damaged("its head is not in its one valid encoding"));
        }
        Ok(())
    }
}
