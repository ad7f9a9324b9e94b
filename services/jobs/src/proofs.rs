//! Proofs on their way into the database and out of it, under a checksum.

use crate::{Error, Job, Jobs, Result};

/// About how much of a proof is read at once.
const PIECE_BYTES: u64 = 1 << 20;

/// A proof that is ready to store.
pub struct Proved {
    pub(crate) statement: Vec<u8>,
    pub(crate) file: Vec<u8>,
    pub(crate) checksum: [u8; 32],
    pub(crate) device: &'static str,
}

impl Proved {
    /// `statement` takes the place of the job's, which may have left its public values open. This
    /// takes time in step with the file.
    pub fn new(statement: Vec<u8>, file: Vec<u8>, device: &'static str) -> Self {
        Self { device, statement, checksum: blake3::hash(&file).into(), file }
    }

    /// The size of its file.
    pub fn bytes(&self) -> usize {
        self.file.len()
    }
}

/// Reads a stored proof. The last piece comes only if the whole is as it was written.
pub struct ProofReader<'a> {
    jobs: &'a Jobs,
    tenant: &'a str,
    job: &'a Job,
    read: blake3::Hasher,
}

impl ProofReader<'_> {
    /// The next megabyte or so, if there is more.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let (Job { id, proof_bytes, proof_checksum, .. }, start) = (self.job, self.read.count());
        if start >= *proof_bytes {
            return Ok(None);
        }
        let piece = self.jobs.store.read_proof(*id, start..start + PIECE_BYTES).await?.concat();
        if piece.is_empty() {
            // Deleting the job takes chunks away too.
            self.jobs.get(self.tenant, *id).await?;
        }
        self.read.update(&piece);
        let is_last = piece.is_empty() || self.read.count() >= *proof_bytes;
        let is_whole = || {
            self.read.count() == *proof_bytes
                && proof_checksum
                    .as_ref()
                    .is_none_or(|checksum| self.read.finalize() == checksum[..])
        };
        if is_last && !is_whole() {
            return Err(Error::damaged(format!("the stored proof of job {id}")));
        }
        Ok(Some(piece))
    }
}

impl Jobs {
    /// A job's proof, piece by piece.
    pub fn proof_reader<'a>(&'a self, tenant: &'a str, job: &'a Job) -> Result<ProofReader<'a>> {
        job.check_proved()?;
        Ok(ProofReader { jobs: self, tenant, job, read: blake3::Hasher::new() })
    }

    /// A job's whole proof.
    pub async fn read_proof(&self, tenant: &str, job: &Job) -> Result<Vec<u8>> {
        let mut reader = self.proof_reader(tenant, job)?;
        let mut proof = reader.next().await?.unwrap_or_default();
        while let Some(piece) = reader.next().await? {
            proof.extend_from_slice(&piece);
        }
        Ok(proof)
    }
}
