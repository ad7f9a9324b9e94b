//! A proof on its way into the blob store and out of it, under one checksum.

use bytes::Bytes;

use crate::blobs::BlobStore;
use crate::store::JobStore;
use crate::{ComputeTime, Error, Job, Result};

/// A proof of up to this size is stored in one statement with others, and can be read with others.
pub const SMALL_PROOF_BYTES: usize = 1 << 20;

/// A proof that is ready to store.
#[derive(Clone)]
pub struct FinishedProof {
    pub(crate) statement: Vec<u8>,
    pub(crate) file: Bytes,
    pub(crate) checksum: [u8; 32],
    /// The kind of device that made the proof.
    pub device: &'static str,
    /// The job's whole compute time.
    pub compute: ComputeTime,
}

impl FinishedProof {
    /// Hashes the file, so this is for a blocking thread. `statement` replaces the job's own, which may
    /// lack its public values.
    pub fn new(statement: Vec<u8>, file: Vec<u8>, device: &'static str) -> Self {
        let (checksum, compute) = (blake3::hash(&file).into(), ComputeTime::default());
        Self { device, statement, checksum, file: file.into(), compute }
    }

    /// The size of the proof file.
    pub fn bytes(&self) -> usize {
        self.file.len()
    }
}

/// Reads a stored proof. It gives the last piece only if the whole proof passes its checksum.
pub struct ProofReader<'a> {
    pub(crate) store: &'a JobStore,
    pub(crate) blobs: &'a BlobStore,
    pub(crate) job: &'a Job,
    pub(crate) so_far: blake3::Hasher,
}

impl ProofReader<'_> {
    /// The next mebibyte or so, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let (Job { id, proof_bytes, proof_checksum, .. }, start) = (self.job, self.so_far.count());
        if start >= *proof_bytes {
            return Ok(None);
        }
        let piece = self.blobs.read_proof(*id, start).await?;
        // Chunks also go missing when someone deletes the job, and that is no damage.
        if piece.is_empty() && self.store.get(&self.job.tenant, *id).await?.is_none() {
            return Err(Error::NotFound(*id));
        }
        self.so_far.update(&piece);
        let is_last = piece.is_empty() || self.so_far.count() >= *proof_bytes;
        let is_whole = || {
            self.so_far.count() == *proof_bytes
                && proof_checksum.as_ref().is_some_and(|sum| self.so_far.finalize() == sum[..])
        };
        if is_last && !is_whole() {
            return Err(Error::damaged(format!("the stored proof of job {id}")));
        }
        Ok(Some(piece))
    }

    /// The whole proof.
    pub async fn read_all(mut self) -> Result<Vec<u8>> {
        let mut proof = self.next().await?.unwrap_or_default();
        while let Some(piece) = self.next().await? {
            proof.extend_from_slice(&piece);
        }
        Ok(proof)
    }
}
