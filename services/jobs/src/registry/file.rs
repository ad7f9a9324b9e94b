//! A stored circuit's file as a plain `Read + Seek`, for proof code, which knows nothing of async.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom};

use proofmill_core::Code;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::blobs::CHUNK_BYTES;
use crate::objects::Role;
use crate::{CircuitKey, CircuitRegistry, Error, Result};

/// A circuit's file, read from the blob store one chunk at a time. It is for a blocking thread.
pub struct StoredFile {
    registry: CircuitRegistry,
    runtime: Handle,
    key: CircuitKey,
    size: u64,
    position: u64,
    /// The last chunk that was read, and where it starts.
    chunk: Option<(u64, Vec<u8>)>,
    /// The reads of the chunks that follow it.
    ahead: VecDeque<AbortOnDropHandle<Result<Vec<u8>>>>,
    max_ahead: usize,
}

/// Each request to an object store takes long to start, so a file that is read in order has this many under way.
const CHUNKS_AHEAD: usize = 8;

/// Wraps an error so that proof code can tell damage from an outage.
fn unreadable(error: Error) -> io::Error {
    match error {
        Error::Damaged(_) => {
            io::Error::other(proofmill_core::Error::new(Code::ChecksumMismatch, error.to_string()))
        }
        _ if error.is_an_outage() || matches!(error, Error::Database(_)) => {
            tracing::warn!(%error, "cannot read a circuit");
            let cause = match error {
                Error::NoObjectStore => error.to_string(),
                Error::ObjectStoreAway(_) => "the object store does not answer".into(),
                _ => "the database does not answer".into(),
            };
            io::Error::other(proofmill_core::Error::new(
                Code::DatabaseUnavailable,
                format!("cannot read the circuit: {cause}"),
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
        let object = runtime
            .block_on(registry.blobs.objects.find(key, Role::Circuit))
            .map_err(unreadable)?;
        let (ahead, max_ahead) = (VecDeque::new(), if object.is_some() { CHUNKS_AHEAD } else { 0 });
        Ok(Self { registry, runtime, key, size, position: 0, chunk: None, ahead, max_ahead })
    }

    fn read_chunk(&mut self, start: u64, follows_the_last: bool) -> Result<Vec<u8>> {
        if !follows_the_last || self.max_ahead == 0 {
            self.ahead.clear();
            return self.runtime.block_on(self.registry.read_chunk(self.key, start));
        }
        let starts = (start..self.size).step_by(CHUNK_BYTES as usize).take(self.max_ahead);
        for start in starts.skip(self.ahead.len()) {
            let (registry, key) = (self.registry.clone(), self.key);
            let read = self.runtime.spawn(async move { registry.read_chunk(key, start).await });
            self.ahead.push_back(AbortOnDropHandle::new(read));
        }
        let first = self.ahead.pop_front().expect("the chunk is before the file's end");
        self.runtime
            .block_on(first)
            .map_err(|_| Error::Internal("the read of a circuit was stopped"))?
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
            last => {
                let follows_the_last = last.is_some_and(|(held, _)| held + CHUNK_BYTES == start);
                self.read_chunk(start, follows_the_last).map_err(unreadable)?
            }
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
