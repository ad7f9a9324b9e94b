//! Circuits' files, in chunks. No transaction takes more than a few, so that a key of gigabytes
//! holds up no other writer.
//!
//! A file is *loose* from the start of its upload until its circuit is registered, and again once
//! that is deleted. The sweeper deletes loose files that are not being uploaded.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use proofmill_core::Code;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::runtime::Handle;

use crate::store::Argument::{Bytes, Key, Number};
use crate::store::{Access, Session};
use crate::{CircuitKey, Error, Jobs, Registered, Result};

const CHUNK_BYTES: u64 = 1 << 20;
const CHUNKS_A_TRANSACTION: u64 = 16;
/// An upload is copied from a local file. One that has taken this long has lost its process.
const MAX_UPLOAD: Duration = Duration::from_secs(3600);

const BEGIN_UPLOAD: &str = "INSERT INTO loose_files VALUES ($1, true)";
/// Also locks the row, so that the sweeper cannot pass a chunk that is on its way.
const GO_ON: &str = "UPDATE loose_files SET uploading = true WHERE key = $1 AND uploading";
const APPEND: &str = "INSERT INTO circuit_chunks VALUES ($1, $2, $3, $4)";
const KEEP: &str = "DELETE FROM loose_files WHERE key = $1 AND uploading";
const ABANDON: &str = "UPDATE loose_files SET uploading = false WHERE key = $1";
const ABANDON_BEFORE: &str =
    "UPDATE loose_files SET uploading = false WHERE key < $1 AND uploading";
const READ: &str =
    "SELECT data, checksum FROM circuit_chunks WHERE circuit_key = $1 AND start = $2";
const CIRCUIT: &str = "SELECT *, CAST(NULL AS text) AS name FROM circuits WHERE key = $1";
const PURGE_CHUNKS: &str = "
    DELETE FROM circuit_chunks WHERE (circuit_key, start) IN (
        SELECT circuit_key, start FROM circuit_chunks
        WHERE circuit_key = (SELECT key FROM loose_files WHERE NOT uploading ORDER BY key LIMIT 1)
        LIMIT $1)";
const PURGE_EMPTY: &str = "
    DELETE FROM loose_files WHERE NOT uploading
        AND NOT EXISTS (SELECT 1 FROM circuit_chunks WHERE circuit_key = loose_files.key)";

/// It covers the chunk's place too.
fn checksum(key: CircuitKey, start: u64, chunk: &[u8]) -> blake3::Hash {
    blake3::Hasher::new_keyed(
        blake3::hash(&[key.as_bytes(), &start.to_le_bytes()[..]].concat()).as_bytes(),
    )
    .update(chunk)
    .finalize()
}

/// For proof code, which reads through [`Read`].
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

fn abandoned() -> Error {
    Error::Internal("the upload took too long to store")
}

/// Makes an uploaded file its circuit's, when the session commits.
pub(crate) async fn keep(session: &mut dyn Session, key: CircuitKey) -> Result<()> {
    (session.execute(KEEP, &[Key(key)]).await? == 1).then_some(()).ok_or_else(abandoned)
}

impl Jobs {
    /// Stores a loose file under a new key.
    pub(crate) async fn upload(
        &self,
        key: CircuitKey,
        bytes: u64,
        mut file: impl AsyncRead + Unpin,
    ) -> Result<()> {
        self.store.write(BEGIN_UPLOAD, &[Key(key)]).await?;
        let most = CHUNKS_A_TRANSACTION * CHUNK_BYTES;
        let mut buffer = vec![0; most.min(bytes) as usize];
        for start in (0..bytes).step_by(most as usize) {
            buffer.truncate(most.min(bytes - start) as usize);
            file.read_exact(&mut buffer)
                .await
                .map_err(|_| Error::Internal("cannot read the upload back"))?;
            let mut session = self.store.session(Access::Write).await?;
            if session.execute(GO_ON, &[Key(key)]).await? == 0 {
                return Err(abandoned());
            }
            for (chunk, index) in buffer.chunks(CHUNK_BYTES as usize).zip(0..) {
                let start = start + index * CHUNK_BYTES;
                let checksum = checksum(key, start, chunk);
                session
                    .execute(
                        APPEND,
                        &[Key(key), Number(start), Bytes(chunk), Bytes(checksum.as_bytes())],
                    )
                    .await?;
            }
            session.commit().await?;
        }
        Ok(())
    }

    /// Leaves a file to the sweeper, if it is still loose.
    pub(crate) async fn abandon(&self, key: CircuitKey) {
        // If this fails, the sweeper takes the file an hour later.
        self.store.write(ABANDON, &[Key(key)]).await.ok();
    }

    /// Deletes some of a loose file, and says whether there was one.
    pub(crate) async fn purge_loose_file(&self) -> Result<bool> {
        let since_1970 =
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(MAX_UPLOAD);
        let stale =
            uuid::Builder::from_unix_timestamp_millis(since_1970.as_millis() as u64, &[0; 10]);
        let mut session = self.store.session(Access::Write).await?;
        session.execute(ABANDON_BEFORE, &[Key(stale.into_uuid())]).await?;
        let chunks = session.execute(PURGE_CHUNKS, &[Number(CHUNKS_A_TRANSACTION)]).await?;
        session.execute(PURGE_EMPTY, &[]).await?;
        session.commit().await.map(|()| chunks > 0)
    }

    /// The megabyte of a circuit's file that begins at `start`, which is before its end.
    pub async fn read_circuit(&self, key: CircuitKey, start: u64) -> Result<Vec<u8>> {
        let found: Option<(Vec<u8>, Option<Vec<u8>>)> =
            self.store.read(READ, &[Key(key), Number(start)]).await?.pop();
        match found {
            Some((chunk, None)) if !chunk.is_empty() => Ok(chunk),
            Some((chunk, Some(stored))) if checksum(key, start, &chunk) == stored[..] => Ok(chunk),
            _ => Err(Error::damaged(format!(
                "the stored circuit {}",
                self.stored_circuit(key).await?.id
            ))),
        }
    }

    async fn stored_circuit(&self, key: CircuitKey) -> Result<Registered> {
        self.store.read(CIRCUIT, &[Key(key)]).await?.pop().ok_or(Error::CircuitGone)
    }

    /// Opens a circuit's file as often as asked, for a blocking thread of this runtime to read.
    pub fn circuit_file(
        self: &Arc<Self>,
        key: CircuitKey,
    ) -> impl Fn() -> io::Result<StoredFile> + Send + Sync + use<> {
        let (jobs, runtime) = (self.clone(), Handle::current());
        move || {
            let size = runtime.block_on(jobs.stored_circuit(key)).map_err(unreadable)?.bytes;
            let (jobs, runtime) = (jobs.clone(), runtime.clone());
            Ok(StoredFile { jobs, runtime, key, size, position: 0, chunk: None })
        }
    }
}

/// A circuit's file, read from the database a chunk at a time.
pub struct StoredFile {
    jobs: Arc<Jobs>,
    runtime: Handle,
    key: CircuitKey,
    size: u64,
    position: u64,
    /// Where it starts, and its bytes.
    chunk: Option<(u64, Vec<u8>)>,
}

impl Read for StoredFile {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        let start = self.position / CHUNK_BYTES * CHUNK_BYTES;
        let chunk = match self.chunk.take() {
            Some((held, chunk)) if held == start => chunk,
            _ => {
                let read = self.runtime.block_on(self.jobs.read_circuit(self.key, start));
                read.map_err(unreadable)?
            }
        };
        let count = Read::read(
            &mut chunk.get((self.position - start) as usize..).unwrap_or_default(),
            out,
        )?;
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
