//! Seals the bytes of a witness as they arrive, and stores them part by part.

use std::mem::take;

use futures_util::TryStreamExt;
use zeroize::Zeroizing;

use super::WitnessUpload;
use super::sealed_file::{PLAIN_CHUNK_BYTES, plain_bytes, stored_bytes};
use crate::{Error, PART_BYTES, Result};

/// Writes a witness from some offset on. It holds one chunk in the clear, and one sealed part.
pub struct WitnessWriter<'a> {
    witness: &'a mut WitnessUpload,
    /// The first byte that this writer was given.
    offset: u64,
    /// Where `chunk` starts in the witness.
    position: u64,
    chunk: Zeroizing<Vec<u8>>,
    part: Vec<u8>,
    /// Has hashed everything from `offset` to `position`.
    hasher: Zeroizing<blake3::Hasher>,
}

impl WitnessUpload {
    /// Starts writing at `offset`. Returns `None` unless that is 0, or a value that [`received`](Self::received) has had.
    pub fn writer(&mut self, offset: u64) -> Option<WitnessWriter<'_>> {
        let starts_a_part = offset.is_multiple_of(plain_bytes(PART_BYTES));
        (offset <= self.received() && (starts_a_part || offset == self.bytes())).then(|| {
            WitnessWriter {
                witness: self,
                offset,
                position: offset,
                chunk: Zeroizing::new(Vec::with_capacity(PLAIN_CHUNK_BYTES as usize)),
                part: Vec::new(),
                hasher: Zeroizing::default(),
            }
        })
    }
}

impl WitnessWriter<'_> {
    /// Takes the next bytes. Those that do not complete a part are lost with the writer.
    pub async fn write(&mut self, mut data: &[u8]) -> Result<()> {
        let bytes = self.witness.bytes();
        if (self.chunk.len() + data.len()) as u64 > bytes - self.position {
            return Err(Error::WrongUpload("the witness is longer than its size_bytes"));
        }
        while !data.is_empty() {
            let chunk_bytes = PLAIN_CHUNK_BYTES.min(bytes - self.position) as usize;
            let (now, later) = data.split_at(data.len().min(chunk_bytes - self.chunk.len()));
            self.chunk.extend_from_slice(now);
            data = later;
            if self.chunk.len() == chunk_bytes {
                self.end_chunk().await?;
            }
        }
        Ok(())
    }

    async fn end_chunk(&mut self) -> Result<()> {
        self.part.reserve_exact(PART_BYTES as usize - self.part.len());
        let index = self.position / PLAIN_CHUNK_BYTES;
        self.witness.file.seal_chunk(index, &self.chunk, &mut self.part)?;
        self.hasher.update(&self.chunk);
        self.position += self.chunk.len() as u64;
        self.chunk.clear();

        let (is_last, end) = (self.position == self.witness.bytes(), stored_bytes(self.position));
        let start = end - self.part.len() as u64;
        if is_last && let Err(error) = self.check_hash(start).await {
            if matches!(error, Error::WrongUpload(_) | Error::UploadLost) {
                self.witness.discard().await?;
            }
            return Err(error);
        }
        if is_last || end - start == PART_BYTES {
            let WitnessUpload { upload, uploads, .. } = &mut *self.witness;
            uploads.store_part(upload, start, take(&mut self.part).into()).await?;
            upload.received = upload.received.max(end);
        }
        Ok(())
    }

    /// Checks the whole witness, before its last part is stored at `start`. If an earlier call sent some of the
    /// witness, this reads the other parts back.
    async fn check_hash(&mut self, start: u64) -> Result<()> {
        let WitnessUpload { upload, file, uploads } = &*self.witness;
        if self.offset > 0 {
            self.hasher.reset();
            let mut chunks = file.chunks(&uploads.blobs, plain_bytes(start));
            while let Some(chunk) = chunks.try_next().await? {
                self.hasher.update(&chunk);
            }
            for chunk in file.open_part(start, &self.part) {
                self.hasher.update(&chunk?);
            }
        }
        if file.checksum(self.hasher.finalize().as_bytes())[..] != upload.checksum {
            return Err(Error::WrongUpload(
                "the witness does not have the hash that was given; did the file change during its upload?",
            ));
        }
        Ok(())
    }
}
