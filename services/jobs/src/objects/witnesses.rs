//! Large sealed witnesses in the object store.
//!
//! The nonce stays in the job's row. So erasing that row makes the object useless, even in a bucket that keeps old versions.

use bytes::Bytes;
use uuid::Uuid;

use super::{Objects, Role};
use crate::database::Pool;
use crate::seal::NONCE_BYTES;
use crate::{JobId, NewJob, Result};

/// Whether the rest of a witness is in the store. A whole sealed witness is longer, if only by its tag.
pub(crate) fn is_only_a_nonce(in_row: &[u8]) -> bool {
    in_row.len() == NONCE_BYTES
}

impl Objects {
    pub(crate) fn takes_witness(&self, job: &NewJob) -> bool {
        self.takes(job.witness.len() as u64)
    }

    /// Uploads all but the nonce. The caller must keep the object or abandon it.
    pub(crate) async fn upload_witness(&self, job: &NewJob) -> Result<Uuid> {
        let rest = &job.witness[NONCE_BYTES..];
        let part = |range| Bytes::copy_from_slice(&rest[range]);
        self.upload(Pool::Callers, (job.id, Role::Witness), rest.len(), part).await
    }

    /// Joins a job's nonce with the rest of its witness. If that is missing or damaged, the result does not open.
    pub(crate) async fn fetch_witness(&self, id: JobId, nonce: &[u8]) -> Result<Vec<u8>> {
        let mut sealed = nonce.to_vec();
        if let Some(object) = self.find(id, Role::Witness).await? {
            self.read_all(object, &mut sealed).await?;
        }
        Ok(sealed)
    }
}
