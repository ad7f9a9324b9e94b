//! A stored circuit's file as a plain `Read + Seek`, for proof code, which knows nothing of async.

use std::io::{self, Read, Seek, SeekFrom};

use proofmill_core::Code;
use tokio::runtime::Handle;

use crate::blobs::CHUNK_BYTES;
use crate::{CircuitKey, CircuitRegistry, Error};

/// A circuit's file, read from the blob store one chunk at a time. It is for a blocking thread.
pub struct StoredFile {
    registry: CircuitRegistry,
    runtime: Handle,
    key: CircuitKey,
    size: u64,
    position: u64,
    /// The last chunk that was read, and where it starts.
    chunk: Option<(u64, Vec<u8>)>,
}

/// Wraps an error so that proof code can tell damage from an outage.
fn unreadable(error: Error) -> io::Error {
    match error {
        Error::Damaged(_) => {
            io::Error::other(proofmill_core::Error::new(Code::ChecksumMismatch, error.to_string()))
        }
        _ if error.is_an_outage() || matches!(error, Error::Database(_)) => {
            tracing::warn!(%error, "cannot read a circuit");
            io::Error::other(proofmill_core::Error::new(
                Code::DatabaseUnavailable,
                "cannot read the circuit: the database does not answer",
            ))
        }
        _ => io::Error::other(error),
    }
}

impl StoredFile {
    pub(super) fn open(
        registry: CircuitRegistry,
        runtime: Handle,
        key: CircuitKey,
    ) -> io::Result<Self> {
        let size = runtime.block_on(registry.by_key(key)).map_err(unreadable)?.bytes;
        Ok(Self { registry, runtime, key, size, position: 0, chunk: None })
    }
}

impl Read for StoredFile {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        let start = self.position / CHUNK_BYTES * CHUNK_BYTES;
        let chunk = match self.chunk.take() {
            Some((held, chunk)) if held == start => chunk,
            _ => self
                .runtime
                .block_on(self.registry.read_chunk(self.key, start))
                .map_err(unreadable)?,
        };
        let count = chunk.get((self.position - start) as usize..).unwrap_or_default().read(out)?;
        (self.chunk, self.position) = (Some((start, chunk)), self.position + count as u64);
        Ok(count)
    }
}

impl Seek for StoredFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = proofmill_core::position_after(to, self.position, self.size)?;
        Ok(self.position)
    }
}
