//! The blob store, which keeps the bytes of proofs and of circuit files as chunks in the database.
//!
//! A proof is written in the transaction that ends its job, and a trigger deletes it with that job.
//!
//! A circuit's file can have gigabytes, so it is written and deleted in many short transactions. The file is
//! *loose* from the start of its upload until its circuit is registered, and again once the circuit is
//! deleted. The sweeper deletes loose files that are not being uploaded. An [uploaded witness](crate::uploads) is
//! such a file too, and is loose except while its job is unfinished.
//!
//! If a large file is in [the object store](crate::objects), the rows of its chunks hold only their checksums.

use std::collections::HashMap;
use std::io::SeekFrom;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt};

use crate::database::{Database, Dialect, Pool, Session, from_row, values};
use crate::objects::{Object, PART_BYTES, Role};
use crate::{CircuitKey, Conflict, Error, JobId, Objects, Result};

/// The size of a circuit's chunks, and about how much of a proof is read at once.
pub(crate) const CHUNK_BYTES: u64 = 1 << 20;
const CHUNKS_PER_TRANSACTION: u64 = PART_BYTES / CHUNK_BYTES;
/// An upload is copied from a local file. If it has taken this long, its process has died.
const MAX_UPLOAD_TIME: Duration = Duration::from_secs(3600);

/// PostgreSQL stores a proof fastest in rows that each fill one page.
pub(crate) const POSTGRES_ROW_BYTES: usize = 8100;
const APPEND_PROOF_POSTGRES: &str = "
    INSERT INTO proof_chunks SELECT $1, $2::bigint + at, substring($3::bytea FROM at + 1 FOR 8100)
    FROM generate_series(0, length($3) - 1, 8100) at";
const READ_PROOFS_POSTGRES: &str =
    "SELECT job_id, data FROM proof_chunks WHERE job_id = ANY($1) ORDER BY job_id, start";
const READ_PROOFS_SQLITE: &str = "
    SELECT job_id, data FROM proof_chunks WHERE job_id IN (SELECT unhex(value) FROM json_each($1))
    ORDER BY job_id, start";
const APPEND_PROOF_SQLITE: &str = "INSERT INTO proof_chunks VALUES (?, ?, ?);";
/// How much of a proof one statement carries to PostgreSQL. Both ends keep buffers of this size.
const POSTGRES_PIECE_BYTES: u64 = 4 << 20;
const READ_PROOF: &str =
    "SELECT data FROM proof_chunks WHERE job_id = $1 AND start >= $2 AND start < $3 ORDER BY start";

const BEGIN_UPLOAD: &str = "INSERT INTO loose_files VALUES ($1, true)";
/// Checks that the upload is still live, and locks its row so that the sweeper cannot miss a chunk that is being written.
const CONTINUE_UPLOAD: &str =
    "UPDATE loose_files SET uploading = true WHERE key = $1 AND uploading";
const APPEND_FILE: &str = "INSERT INTO circuit_chunks VALUES ($1, $2, $3, $4)";
const REPLACE_CHUNK: &str = "
    INSERT INTO circuit_chunks SELECT key, $2, $3, $4 FROM circuits WHERE key = $1
    ON CONFLICT (circuit_key, start) DO UPDATE SET data = excluded.data, checksum = excluded.checksum";
const KEEP: &str = "DELETE FROM loose_files WHERE key = $1 AND uploading";
const ABANDON: &str = "UPDATE loose_files SET uploading = false WHERE key = $1";
/// An upload that can be resumed has a time limit of its own.
const ABANDON_BEFORE: &str = "
    UPDATE loose_files SET uploading = false WHERE key < $1 AND uploading AND key NOT IN (SELECT key FROM uploads)";
const PART_CHECKSUMS: &str = "
    SELECT checksum FROM circuit_chunks WHERE circuit_key = $1 AND start >= $2 AND start < $3 ORDER BY start";
const READ_FILE: &str =
    "SELECT data, checksum FROM circuit_chunks WHERE circuit_key = $1 AND start = $2";
const PURGE_CHUNKS: &str = "
    DELETE FROM circuit_chunks WHERE (circuit_key, start) IN (
        SELECT circuit_key, start FROM circuit_chunks
        WHERE circuit_key = (SELECT key FROM loose_files WHERE NOT uploading ORDER BY key LIMIT 1)
        LIMIT $1)";
const PURGE_EMPTY: &str = "
    DELETE FROM loose_files WHERE NOT uploading
        AND NOT EXISTS (SELECT 1 FROM circuit_chunks WHERE circuit_key = loose_files.key)";

/// A file that is being stored.
#[derive(Clone, Copy)]
pub(crate) struct LooseFile {
    pub(crate) key: CircuitKey,
    pub(crate) is_an_object: bool,
}

from_row!(LooseFile, |row| { key, is_an_object });

#[derive(Clone)]
pub(crate) struct BlobStore {
    database: Database,
    pub(crate) objects: Objects,
}

/// The checksum covers the chunk's position too.
fn checksum(key: CircuitKey, start: u64, chunk: &[u8]) -> blake3::Hash {
    let position = blake3::hash(&[key.as_bytes(), &start.to_le_bytes()[..]].concat());
    blake3::keyed_hash(position.as_bytes(), chunk)
}

fn unreadable(_: std::io::Error) -> Error {
    Error::Internal("cannot read the upload back")
}

async fn read_part(file: &mut (impl AsyncRead + Unpin), bytes_left: u64) -> Result<Bytes> {
    let mut part = vec![0; bytes_left.min(PART_BYTES) as usize];
    file.read_exact(&mut part).await.map_err(unreadable)?;
    Ok(part.into())
}

/// The chunks of the part that begins at `start`, each with its own start.
fn chunks_of(start: u64, part: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    (start..).step_by(CHUNK_BYTES as usize).zip(part.chunks(CHUNK_BYTES as usize))
}

/// Writes one row for each chunk of the part that begins at `start`.
async fn write_chunks(
    transaction: &mut Session<'_>,
    sql: &'static str,
    (key, start): (CircuitKey, u64),
    part: &[u8],
    is_an_object: bool,
) -> Result<()> {
    for (start, chunk) in chunks_of(start, part) {
        let (checksum, data) =
            (checksum(key, start, chunk), if is_an_object { &[] } else { chunk });
        transaction.execute(sql, &values![key, start, data, checksum.as_slice()]).await?;
    }
    Ok(())
}

impl BlobStore {
    pub(crate) fn new(database: &Database, objects: &Objects) -> Self {
        Self { database: database.clone(), objects: objects.clone() }
    }

    /// Stores a job's proof, which appears when the transaction commits.
    ///
    /// Returns `false` if the job already has a proof, and the transaction must then be dropped. SQLite also returns
    /// `false` for a job that has been deleted. PostgreSQL notices that only when the job is ended.
    pub(crate) async fn write_proof(
        &self,
        transaction: &mut Session<'_>,
        id: JobId,
        proof: &[u8],
    ) -> Result<bool> {
        match self.append_proofs(transaction, &[(id, proof)]).await {
            Err(Error::Conflict(Conflict::Duplicate | Conflict::MissingRow)) => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// Stores the proofs of jobs that are known to have none.
    pub(crate) async fn append_proofs(
        &self,
        transaction: &mut Session<'_>,
        proofs: &[(JobId, &[u8])],
    ) -> Result<()> {
        let (append, piece_bytes) = match self.database.dialect() {
            Dialect::Postgres => (APPEND_PROOF_POSTGRES, POSTGRES_PIECE_BYTES),
            Dialect::Sqlite => (APPEND_PROOF_SQLITE, CHUNK_BYTES),
        };
        let (mut rows, mut bytes) = (Vec::new(), 0);
        for &(id, proof) in proofs {
            for (piece, index) in proof.chunks(piece_bytes as usize).zip(0..) {
                rows.push(values![id, index * piece_bytes, piece].into());
                bytes += piece.len() as u64;
                // The driver copies all the rows of a call.
                if bytes >= CHUNK_BYTES {
                    transaction.execute_each(append, &rows).await?;
                    (rows, bytes) = (Vec::new(), 0);
                }
            }
        }
        transaction.execute_each(append, &rows).await
    }

    /// Whatever is stored of these jobs' proofs.
    pub(crate) async fn read_proofs(&self, ids: &[JobId]) -> Result<HashMap<JobId, Vec<u8>>> {
        let sql = match self.database.dialect() {
            Dialect::Postgres => READ_PROOFS_POSTGRES,
            Dialect::Sqlite => READ_PROOFS_SQLITE,
        };
        let chunks: Vec<(JobId, Vec<u8>)> =
            self.database.read(Pool::Callers, sql, &values![ids]).await?;
        let mut proofs = HashMap::<_, Vec<u8>>::new();
        for (id, chunk) in chunks {
            proofs.entry(id).or_default().extend(chunk);
        }
        Ok(proofs)
    }

    /// About a mebibyte of a proof, from `start` on. The result is empty if nothing is stored there.
    pub(crate) async fn read_proof(&self, id: JobId, start: u64) -> Result<Vec<u8>> {
        let values = values![id, start, start + CHUNK_BYTES];
        let chunks: Vec<(Vec<u8>,)> =
            self.database.read(Pool::Callers, READ_PROOF, &values).await?;
        if chunks.is_empty()
            && let Some(object) = self.objects.find(id, Role::Proof).await?
        {
            // After a short read, the next would start within a chunk. The caller then finds the damage.
            let is_aligned = start.is_multiple_of(CHUNK_BYTES);
            let end = object.bytes.min(start + CHUNK_BYTES);
            return Ok(if is_aligned {
                self.objects.read(object.id, start..end).await?.into()
            } else {
                Vec::new()
            });
        }
        Ok(chunks.iter().map(|(chunk,)| &chunk[..]).collect::<Vec<_>>().concat())
    }

    /// Starts a loose file under a new key.
    pub(crate) async fn begin_file(
        &self,
        key: CircuitKey,
        role: Role,
        bytes: u64,
    ) -> Result<LooseFile> {
        self.database.writer(Pool::Callers).await?.execute(BEGIN_UPLOAD, &values![key]).await?;
        let is_an_object = self.objects.takes(bytes);
        if is_an_object {
            self.objects.begin(Pool::Callers, Object { id: key, bytes }, key, role).await?;
        }
        Ok(LooseFile { key, is_an_object })
    }

    /// Stores the part of a loose file that begins at `start`, once the returned transaction commits.
    pub(crate) async fn write_part(
        &self,
        LooseFile { key, is_an_object }: LooseFile,
        start: u64,
        part: &Bytes,
    ) -> Result<Session<'_>> {
        if is_an_object {
            self.objects.upload_part(Pool::Callers, key, start, part.clone()).await?;
        }
        let mut transaction = self.database.transaction(Pool::Callers).await?;
        if transaction.execute(CONTINUE_UPLOAD, &values![key]).await? == 0 {
            return Err(Error::UploadLost);
        }
        write_chunks(&mut transaction, APPEND_FILE, (key, start), part, is_an_object).await?;
        Ok(transaction)
    }

    /// Stores a whole loose file under a new key.
    pub(crate) async fn upload_file(
        &self,
        key: CircuitKey,
        bytes: u64,
        mut file: impl AsyncRead + Unpin,
    ) -> Result<LooseFile> {
        let loose = self.begin_file(key, Role::Circuit, bytes).await?;
        for start in (0..bytes).step_by(PART_BYTES as usize) {
            let part = read_part(&mut file, bytes - start).await?;
            self.write_part(loose, start, &part).await?.commit_if_room(0).await?;
        }
        Ok(loose)
    }

    pub(crate) async fn has_chunk(&self, key: CircuitKey, start: u64) -> Result<bool> {
        let found = self
            .database
            .read::<()>(Pool::Callers, PART_CHECKSUMS, &values![key, start, start + 1])
            .await?;
        Ok(!found.is_empty())
    }

    /// Whether the part that is stored at `start` has the checksums of `part`.
    pub(crate) async fn has_part(&self, key: CircuitKey, start: u64, part: &[u8]) -> Result<bool> {
        let values = values![key, start, start + PART_BYTES];
        let stored: Vec<(Vec<u8>,)> =
            self.database.read(Pool::Callers, PART_CHECKSUMS, &values).await?;
        let ours = chunks_of(start, part)
            .map(|(start, chunk)| checksum(key, start, chunk).as_slice().to_vec());
        Ok(stored.into_iter().map(|(checksum,)| checksum).eq(ours))
    }

    /// Makes a loose file permanent when the transaction commits.
    pub(crate) async fn keep_file(transaction: &mut Session<'_>, file: LooseFile) -> Result<()> {
        if file.is_an_object {
            Objects::keep(transaction, file.key).await?;
        }
        (transaction.execute(KEEP, &values![file.key]).await? == 1)
            .then_some(())
            .ok_or(Error::UploadLost)
    }

    /// Leaves a file to the sweeper, if the file is still loose.
    pub(crate) async fn abandon_file(&self, key: CircuitKey) -> Result<()> {
        self.database.writer(Pool::Callers).await?.execute(ABANDON, &values![key]).await?;
        self.objects.abandon(Pool::Callers, key).await;
        Ok(())
    }

    /// The chunk of a file that begins at `start`. `None` if that chunk is missing or fails its checksum.
    pub(crate) async fn read_file(&self, key: CircuitKey, start: u64) -> Result<Option<Vec<u8>>> {
        let found = self
            .database
            .read::<(Vec<u8>, Option<Vec<u8>>)>(Pool::Callers, READ_FILE, &values![key, start])
            .await?
            .pop();
        let Some((mut chunk, Some(stored))) = found else { return Ok(None) };
        if chunk.is_empty() && self.objects.exists(key).await? {
            chunk = self.objects.read(key, start..start + CHUNK_BYTES).await?.into();
        }
        Ok((checksum(key, start, &chunk) == stored[..]).then_some(chunk))
    }

    /// The starts of the parts of a file of this size in which a chunk is missing or fails its checksum.
    pub(crate) async fn damaged_parts(&self, key: CircuitKey, bytes: u64) -> Result<Vec<u64>> {
        let mut damaged = Vec::new();
        for start in (0..bytes).step_by(CHUNK_BYTES as usize) {
            let part = start / PART_BYTES * PART_BYTES;
            if damaged.last() != Some(&part) && self.read_file(key, start).await?.is_none() {
                damaged.push(part);
            }
        }
        Ok(damaged)
    }

    /// Stores one part of a registered circuit's file again, from a good copy of the file, which has `bytes` bytes.
    pub(crate) async fn replace_part(
        &self,
        (key, start): (CircuitKey, u64),
        bytes: u64,
        copy: &mut (impl AsyncRead + AsyncSeek + Unpin),
    ) -> Result<()> {
        copy.seek(SeekFrom::Start(start)).await.map_err(unreadable)?;
        let part = read_part(copy, bytes - start).await?;
        let is_an_object = self.objects.find(key, Role::Circuit).await?.is_some();
        if is_an_object {
            self.objects.write_part(key, start, part.clone()).await?;
        }
        let mut transaction = self.database.transaction(Pool::Callers).await?;
        write_chunks(&mut transaction, REPLACE_CHUNK, (key, start), &part, is_an_object).await?;
        transaction.commit().await
    }

    /// Deletes part of one loose file, and returns whether there was one.
    pub(crate) async fn purge_loose_file(&self) -> Result<bool> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let too_old_ms = now.saturating_sub(MAX_UPLOAD_TIME).as_millis() as u64;
        let too_old = uuid::Builder::from_unix_timestamp_millis(too_old_ms, &[0; 10]).into_uuid();
        let mut transaction = self.database.transaction(Pool::Callers).await?;
        transaction.execute(ABANDON_BEFORE, &values![too_old]).await?;
        let chunks = transaction.execute(PURGE_CHUNKS, &values![CHUNKS_PER_TRANSACTION]).await?;
        transaction.execute(PURGE_EMPTY, &[]).await?;
        transaction.commit().await.map(|()| chunks > 0)
    }
}
