//! An uploaded witness as it is stored: a file in which each chunk is sealed on its own.
//!
//! A stored chunk is a nonce, the encrypted bytes and a tag. The nonce is a keyed hash of the chunk's position and bytes.
//! So a chunk that is sent twice is stored the same way twice, and a chunk with other bytes gets another nonce.

use std::io::{self, Read, Seek, SeekFrom};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use proofmill_cipher::{Cipher, NONCE_BYTES, TAG_BYTES};
use proofmill_core::CircuitFile;
use tokio::runtime::Handle;
use uuid::Uuid;
use zeroize::Zeroizing;

use super::UploadToken;
use crate::blobs::{BlobStore, CHUNK_BYTES};
use crate::seal::{DAMAGED, TOO_LONG};
use crate::{Error, Result};

const SEAL_BYTES: u64 = (NONCE_BYTES + TAG_BYTES) as u64;
/// How many bytes of the witness one stored chunk holds.
pub(super) const PLAIN_CHUNK_BYTES: u64 = CHUNK_BYTES - SEAL_BYTES;
const CHUNKS_AT_ONCE: usize = 4;

/// What it takes to store this many of a witness's first bytes.
pub(super) fn stored_bytes(plain: u64) -> u64 {
    plain.saturating_add(SEAL_BYTES * plain.div_ceil(PLAIN_CHUNK_BYTES))
}

/// The inverse of [`stored_bytes`].
pub(super) fn plain_bytes(stored: u64) -> u64 {
    stored - SEAL_BYTES * stored.div_ceil(CHUNK_BYTES)
}

/// Where an uploaded witness is stored, and the key that opens it.
pub(crate) struct SealedFile {
    file: Uuid,
    /// The size of the witness.
    pub(super) bytes: u64,
    key: Zeroizing<[u8; 32]>,
}

fn derive(label: &str, secret: &[u8; 32], more: &[u8]) -> Zeroizing<[u8; 32]> {
    let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key(label));
    Zeroizing::new(hasher.update(secret).update(more).finalize().into())
}

impl SealedFile {
    pub(super) fn new(file: Uuid, bytes: u64, token: &UploadToken, salt: &[u8]) -> Self {
        Self { file, bytes, key: derive("proofmill v1 witness upload key", &token.0, salt) }
    }

    /// The secret that a job seals in place of its witness.
    pub(super) fn encode(&self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(
            [&self.file.as_bytes()[..], &self.bytes.to_le_bytes(), &self.key[..]].concat(),
        )
    }

    pub(crate) fn decode(secret: &[u8]) -> Result<Self> {
        let (file, rest) = secret.split_first_chunk().ok_or(DAMAGED)?;
        let (bytes, key) = rest.split_first_chunk().ok_or(DAMAGED)?;
        let key = Zeroizing::new(key.try_into().map_err(|_| DAMAGED)?);
        Ok(Self { file: Uuid::from_bytes(*file), bytes: u64::from_le_bytes(*bytes), key })
    }

    /// Hides the witness's hash, against which a reader of the database could test guesses.
    pub(super) fn checksum(&self, hash: &[u8; 32]) -> [u8; 32] {
        *derive("proofmill v1 witness upload checksum", &self.key, hash)
    }

    fn cipher(&self) -> Cipher {
        Cipher::new(&derive("proofmill v1 witness upload seal", &self.key, &[]))
    }

    /// A chunk opens only in its own file, and at its own position.
    fn binding(&self, index: u64) -> Vec<u8> {
        [&self.file.as_bytes()[..], &self.bytes.to_le_bytes(), &index.to_le_bytes()].concat()
    }

    /// Seals the chunk with this number, and appends it to `out`.
    pub(super) fn seal_chunk(&self, index: u64, chunk: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let binding = self.binding(index);
        let nonce_key = derive("proofmill v1 witness upload nonce", &self.key, &binding);
        let mut nonce = [0; NONCE_BYTES];
        let mut hasher = Zeroizing::new(blake3::Hasher::new_keyed(&nonce_key));
        hasher.update(chunk).finalize_xof().fill(&mut nonce);
        self.cipher().append_sealed(nonce, &binding, chunk, out).ok_or(TOO_LONG)
    }

    fn open_chunk(&self, index: u64, sealed: Vec<u8>) -> Result<Zeroizing<Vec<u8>>> {
        self.cipher().open(&self.binding(index), sealed).ok_or(DAMAGED)
    }

    /// Opens the chunks of a sealed part that belongs at `start` in the stored file.
    pub(super) fn open_part(
        &self,
        start: u64,
        part: &[u8],
    ) -> impl Iterator<Item = Result<Zeroizing<Vec<u8>>>> {
        let chunks = (start / CHUNK_BYTES..).zip(part.chunks(CHUNK_BYTES as usize));
        chunks.map(|(index, sealed)| self.open_chunk(index, sealed.to_vec()))
    }

    /// Fails with [`Error::UploadLost`] if the chunk is missing or damaged.
    async fn read_chunk(&self, blobs: &BlobStore, index: u64) -> Result<Zeroizing<Vec<u8>>> {
        let sealed = blobs.read_file(self.file, index * CHUNK_BYTES).await?;
        sealed.and_then(|sealed| self.open_chunk(index, sealed).ok()).ok_or(Error::UploadLost)
    }

    /// The chunks that hold the witness's first `bytes` bytes.
    pub(super) fn chunks<'a>(
        &'a self,
        blobs: &'a BlobStore,
        bytes: u64,
    ) -> impl Stream<Item = Result<Zeroizing<Vec<u8>>>> + Send + Unpin + 'a {
        stream::iter(0..bytes.div_ceil(PLAIN_CHUNK_BYTES))
            .map(move |index| self.read_chunk(blobs, index))
            .buffered(CHUNKS_AT_ONCE)
    }

    /// Opens the whole witness into one buffer.
    pub(crate) async fn read_all(&self, blobs: &BlobStore) -> Result<Zeroizing<Vec<u8>>> {
        let mut witness = Zeroizing::new(Vec::with_capacity(self.bytes as usize));
        let mut chunks = self.chunks(blobs, self.bytes).map_err(|error| match error {
            Error::UploadLost => DAMAGED,
            error => error,
        });
        while let Some(chunk) = chunks.try_next().await? {
            witness.extend_from_slice(&chunk);
        }
        Ok(witness)
    }

    /// Lets `read` use the witness as a file, of which one chunk is in memory at a time. This is for a blocking thread.
    pub(super) fn inspect<T>(
        &self,
        blobs: &BlobStore,
        read: impl FnOnce(&mut dyn CircuitFile) -> T,
    ) -> Result<T> {
        let mut reader = Reader { file: self, blobs, position: 0, chunk: None, error: None };
        let outcome = read(&mut reader);
        reader.error.map_or(Ok(outcome), Err)
    }
}

struct Reader<'a> {
    file: &'a SealedFile,
    blobs: &'a BlobStore,
    position: u64,
    /// The last chunk that was read, and its number.
    chunk: Option<(u64, Zeroizing<Vec<u8>>)>,
    /// Why a read failed. Proof code would blame the circuit.
    error: Option<Error>,
}

impl Read for Reader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.file.bytes {
            return Ok(0);
        }
        let (index, at) = (self.position / PLAIN_CHUNK_BYTES, self.position % PLAIN_CHUNK_BYTES);
        let chunk = match self.chunk.take() {
            Some((held, chunk)) if held == index => chunk,
            _ => Handle::current()
                .block_on(self.file.read_chunk(self.blobs, index))
                .map_err(|error| io::Error::other(self.error.insert(error).clone()))?,
        };
        let count = chunk.get(at as usize..).unwrap_or_default().read(out)?;
        (self.chunk, self.position) = (Some((index, chunk)), self.position + count as u64);
        Ok(count)
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = proofmill_core::position_after(to, self.position, self.file.bytes)?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(id: u128, token: &str, salt: &[u8]) -> SealedFile {
        let token = UploadToken::parse(&token.repeat(64)).unwrap();
        SealedFile::new(Uuid::from_u128(id), 6, &token, salt)
    }

    fn sealed(index: u64, chunk: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        file(1, "a", b"salt").seal_chunk(index, chunk, &mut out).unwrap();
        out
    }

    #[test]
    fn a_chunk_opens_only_with_its_token_and_salt_and_in_its_place() {
        let (ours, sealed) = (file(1, "a", b"salt"), sealed(7, b"secret"));
        let of_a_job = SealedFile::decode(&ours.encode()).unwrap();
        assert_eq!(*of_a_job.open_chunk(7, sealed.clone()).unwrap(), b"secret");
        assert!(ours.open_chunk(8, sealed.clone()).is_err());
        for other in [file(2, "a", b"salt"), file(1, "b", b"salt"), file(1, "a", b"")] {
            assert!(other.open_chunk(7, sealed.clone()).is_err());
        }
        assert!(SealedFile::decode(&ours.encode()[1..]).is_err());
    }

    #[test]
    fn a_nonce_repeats_only_for_the_same_bytes_in_the_same_place() {
        let first = sealed(7, b"secret");
        assert_eq!(first, sealed(7, b"secret"));
        for other in [sealed(7, b"secreT"), sealed(8, b"secret")] {
            assert_ne!(first[..NONCE_BYTES], other[..NONCE_BYTES]);
        }
    }

    #[test]
    fn sizes_convert_both_ways_on_each_side_of_a_chunks_end() {
        assert_eq!(stored_bytes(PLAIN_CHUNK_BYTES), CHUNK_BYTES);
        for bytes in [0, 1, PLAIN_CHUNK_BYTES - 1, PLAIN_CHUNK_BYTES, PLAIN_CHUNK_BYTES + 1] {
            assert_eq!(plain_bytes(stored_bytes(bytes)), bytes);
        }
    }
}
