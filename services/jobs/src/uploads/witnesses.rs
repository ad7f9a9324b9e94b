//! The upload of a large witness, from its start until a job takes it.
//!
//! The witness is [sealed](super::sealed_file) under a key of its own. Until a job takes the upload, the service does
//! not store that key, and needs the caller's token to derive it. The job then seals the key as if it were the witness.
//! So the key is erased as any witness is, and the stored file is useless from then on.

use proofmill_core::CircuitFile;
use uuid::Uuid;
use zeroize::Zeroizing;

use super::sealed_file::{SealedFile, plain_bytes, stored_bytes};
use super::{Upload, UploadToken, Uploads};
use crate::blobs::{BlobStore, LooseFile};
use crate::database::{Session, values};
use crate::objects::Role;
use crate::seal::random;
use crate::{Error, JobId, Quota, Result};

/// Follows the kind of a job whose witness was uploaded. Migration 15 says why.
pub(crate) const UPLOADED: &str = " uploaded";

const TAKE: &str = "
    UPDATE uploads SET is_taken = true, salt = $3, checksum = $3
    WHERE tenant = $1 AND id = $2 AND received = bytes AND NOT is_taken RETURNING key, is_an_object";
const LINK: &str = "UPDATE jobs SET upload_id = $2 WHERE id = $1";

/// A witness that is being uploaded, or that waits for its job.
pub struct WitnessUpload {
    pub(super) upload: Upload,
    pub(super) file: SealedFile,
    pub(super) uploads: Uploads,
}

impl Uploads {
    /// Begins the upload of a witness with this size and BLAKE3 hash, if the witness fits the tenant's quota.
    pub async fn begin_witness(
        &self,
        (tenant, quota): (&str, &Quota),
        bytes: u64,
        hash: &[u8; 32],
    ) -> Result<UploadToken> {
        let (token, salt, key) = (UploadToken::random()?, random::<32>()?, Uuid::now_v7());
        let checksum = SealedFile::new(key, bytes, &token, &salt[..]).checksum(hash);
        let (id, file) = (token.upload_id(), (key, Role::Witness));
        self.begin((tenant, quota), &id, file, stored_bytes(bytes), [&salt[..], &checksum]).await?;
        Ok(token)
    }

    /// The tenant's upload that has this token, unless a job has taken it.
    pub async fn witness(&self, tenant: &str, token: &UploadToken) -> Result<WitnessUpload> {
        let upload = self.find(tenant, &token.upload_id()).await?.ok_or(Error::UploadLost)?;
        let file = SealedFile::new(upload.file.key, plain_bytes(upload.bytes), token, &upload.salt);
        Ok(WitnessUpload { upload, file, uploads: self.clone() })
    }

    /// Gives a whole upload to a new job, when the transaction commits.
    pub(crate) async fn give_to_job(
        transaction: &mut Session<'_>,
        (tenant, id): (&str, &str),
        job: JobId,
    ) -> Result<()> {
        let erased: &[u8] = &[];
        let taken = transaction.rows::<LooseFile>(TAKE, &values![tenant, id, erased]).await?.pop();
        BlobStore::keep_file(transaction, taken.ok_or(Error::UploadLost)?).await?;
        transaction.execute(LINK, &values![job, id]).await.map(drop)
    }
}

impl WitnessUpload {
    /// The size of the whole witness.
    pub fn bytes(&self) -> u64 {
        self.file.bytes
    }

    /// How many of the witness's first bytes are stored. The last are stored only if the witness has its hash.
    pub fn received(&self) -> u64 {
        plain_bytes(self.upload.received)
    }

    /// Lets `read` use a whole witness as a file, in little memory. This is for a blocking thread.
    pub fn inspect<T>(&self, read: impl FnOnce(&mut dyn CircuitFile) -> T) -> Result<T> {
        self.file.inspect(&self.uploads.blobs, read)
    }

    /// The secret that a job seals in place of this witness.
    pub fn secret(&self) -> Zeroizing<Vec<u8>> {
        self.file.encode()
    }

    /// Forgets the upload, unless a job has taken it meanwhile.
    pub async fn discard(&self) -> Result<()> {
        self.uploads.discard(&self.upload).await
    }
}
