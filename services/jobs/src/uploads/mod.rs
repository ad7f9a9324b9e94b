//! Uploads of circuits and of [witnesses] that can be resumed. Each part is stored as it arrives, before the file has been checked.
//!
//! A tenant has one upload of each id, and several calls may send it at once. A call that finds a part already stored
//! compares the checksums with its own. So the checksums are always those of the file that was checked. If two calls race
//! with different bytes, an object may still end up with the wrong ones. It then counts as damaged.

mod sealed_file;
mod token;
mod witnesses;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use uuid::Uuid;

pub(crate) use self::sealed_file::SealedFile;
pub use self::token::UploadToken;
pub(crate) use self::witnesses::UPLOADED;
pub use self::witnesses::WitnessUpload;
pub use self::writer::WitnessWriter;
use crate::blobs::{BlobStore, LooseFile};
use crate::database::{Database, Pool, from_row, values};
use crate::notifier::Notifier;
use crate::objects::Role;
use crate::quota::ROW_BYTES;
use crate::time::micros;
use crate::{Conflict, Error, Quota, Quotas, Result};

/// How long an interrupted upload is kept.
const KEPT_FOR: Duration = Duration::from_secs(3600);

const FIND: &str = "
    SELECT key, bytes, is_an_object, received, salt, checksum FROM uploads WHERE tenant = $1 AND id = $2 AND NOT is_taken";
const BEGIN: &str = "
    INSERT INTO uploads SELECT $1, $2, $3, $4, $5, 0, now_us, $6, $7, false FROM clock WHERE true ON CONFLICT DO NOTHING";
const ADVANCE: &str = "
    UPDATE uploads SET received = $3, touched_us = (SELECT now_us FROM clock) WHERE key = $1 AND received = $2";
const DROP: &str = "DELETE FROM uploads WHERE key = $1 AND NOT is_taken";
const EXPIRED: &str =
    "SELECT key FROM uploads WHERE touched_us < (SELECT now_us FROM clock) - $1 AND NOT is_taken";
const OF_TENANT: &str = "SELECT key FROM uploads WHERE tenant = $1";

/// The uploads of all tenants. Clones share them.
#[derive(Clone)]
pub struct Uploads {
    database: Database,
    blobs: BlobStore,
    quotas: Arc<Quotas>,
    notifier: Arc<Notifier>,
}

/// A file that is being uploaded.
pub struct Upload {
    pub(crate) file: LooseFile,
    /// The size of the whole file.
    pub bytes: u64,
    /// How many of the file's first bytes were stored when this was read.
    pub received: u64,
    salt: Vec<u8>,
    checksum: Vec<u8>,
}

from_row!(Upload, |row| { file = LooseFile::from_row(row)?, bytes as i64, received as i64, salt, checksum });

impl Uploads {
    pub(crate) fn new(
        database: &Database,
        blobs: &BlobStore,
        quotas: &Arc<Quotas>,
        notifier: &Arc<Notifier>,
    ) -> Self {
        let (database, blobs) = (database.clone(), blobs.clone());
        Self { database, blobs, quotas: quotas.clone(), notifier: notifier.clone() }
    }

    /// The tenant's upload of the file that has this id.
    pub async fn find(&self, tenant: &str, id: &str) -> Result<Option<Upload>> {
        Ok(self.database.read(Pool::Callers, FIND, &values![tenant, id]).await?.pop())
    }

    /// Joins the tenant's upload of this circuit's file, or begins one if the file fits the tenant's quota.
    pub async fn join(&self, tenant: &str, quota: &Quota, id: &str, bytes: u64) -> Result<Upload> {
        match self.find(tenant, id).await? {
            Some(upload) if upload.bytes == bytes => return Ok(upload),
            Some(of_another_size) => self.discard(&of_another_size).await?,
            None => {}
        }
        self.begin((tenant, quota), id, (Uuid::now_v7(), Role::Circuit), bytes, [&[], &[]]).await?;
        self.find(tenant, id).await?.filter(|upload| upload.bytes == bytes).ok_or(Error::UploadLost)
    }

    /// Begins an upload, unless another call has begun one with this id.
    async fn begin(
        &self,
        (tenant, quota): (&str, &Quota),
        id: &str,
        (key, role): (Uuid, Role),
        bytes: u64,
        [salt, checksum]: [&[u8]; 2],
    ) -> Result<()> {
        self.quotas.admit(quota, tenant, 0, bytes.saturating_add(ROW_BYTES)).await?;
        let LooseFile { is_an_object, .. } = self.blobs.begin_file(key, role, bytes).await?;
        let values = values![tenant, id, key, bytes, is_an_object, salt, checksum];
        if self.database.writer(Pool::Callers).await?.execute(BEGIN, &values).await? == 0 {
            self.blobs.abandon_file(key).await?;
        }
        Ok(())
    }

    /// Stores the part that begins at `start`, unless another call has. All earlier parts must be stored.
    pub async fn store_part(&self, upload: &Upload, start: u64, part: Bytes) -> Result<()> {
        let key = upload.file.key;
        let store = async {
            let mut transaction = self.blobs.write_part(upload.file, start, &part).await?;
            let values = values![key, start, start + part.len() as u64];
            match transaction.execute(ADVANCE, &values).await? {
                0 => Err(Error::UploadLost),
                _ => transaction.commit_if_room(0).await,
            }
        };
        // Storing is not even tried for a part that is there, since that would overwrite its object.
        if !self.blobs.has_chunk(key, start).await? {
            match self.notifier.broadcast_if_disk_full(store.await) {
                Err(Error::Conflict(Conflict::Duplicate) | Error::UploadLost) => {}
                stored => return stored,
            }
        }
        if self.blobs.has_part(key, start, &part).await? {
            return Ok(());
        }
        self.discard(upload).await.and(Err(Error::UploadLost))
    }

    /// The mebibyte of an upload that begins at `start`. An upload that is damaged is dropped.
    pub async fn read(&self, upload: &Upload, start: u64) -> Result<Vec<u8>> {
        match self.blobs.read_file(upload.file.key, start).await? {
            Some(chunk) => Ok(chunk),
            None => self.discard(upload).await.and(Err(Error::UploadLost)),
        }
    }

    /// Forgets an upload, unless its circuit has been listed or a job has taken it.
    pub async fn discard(&self, upload: &Upload) -> Result<()> {
        self.discard_all(vec![(upload.file.key,)]).await
    }

    pub(crate) async fn discard_expired(&self) -> Result<()> {
        let values = values![micros(KEPT_FOR)];
        self.discard_all(self.database.read(Pool::Work, EXPIRED, &values).await?).await
    }

    pub(crate) async fn discard_all_of(&self, tenant: &str) -> Result<()> {
        self.discard_all(self.database.read(Pool::Callers, OF_TENANT, &values![tenant]).await?)
            .await
    }

    async fn discard_all(&self, keys: Vec<(Uuid,)>) -> Result<()> {
        for (key,) in keys {
            self.database.writer(Pool::Callers).await?.execute(DROP, &values![key]).await?;
            self.blobs.abandon_file(key).await?;
        }
        Ok(())
    }
}
