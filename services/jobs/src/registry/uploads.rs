//! Uploads that can be resumed. Each part is stored as it arrives, before the file has been checked.
//!
//! A tenant has one upload of each id, and several calls may send it at once. A call that finds a part already stored
//! compares the checksums with its own. So the checksums are always those of the file that was checked. If two calls race
//! with different bytes, an object may still end up with the wrong ones. It then counts as damaged.

use std::time::Duration;

use bytes::Bytes;

use super::{CircuitKey, CircuitRegistry, RegisteredCircuit};
use crate::blobs::LooseFile;
use crate::database::{Pool, from_row, values};
use crate::quota::ROW_BYTES;
use crate::time::micros;
use crate::{Conflict, Error, Quota, Result};

/// How long an interrupted upload is kept.
const KEPT_FOR: Duration = Duration::from_secs(3600);

const FIND: &str =
    "SELECT key, bytes, is_an_object, received FROM uploads WHERE tenant = $1 AND id = $2";
const BEGIN: &str = "
    INSERT INTO uploads SELECT $1, $2, $3, $4, $5, 0, now_us FROM clock WHERE true ON CONFLICT DO NOTHING";
const ADVANCE: &str = "
    UPDATE uploads SET received = $3, touched_us = (SELECT now_us FROM clock) WHERE key = $1 AND received = $2";
const FINISH: &str = "DELETE FROM uploads WHERE key = $1 AND received = bytes";
const DROP: &str = "DELETE FROM uploads WHERE key = $1";
const EXPIRED: &str = "SELECT key FROM uploads WHERE touched_us < (SELECT now_us FROM clock) - $1";
const OF_TENANT: &str = "SELECT key FROM uploads WHERE tenant = $1";

/// A file that is being uploaded.
pub struct Upload {
    file: LooseFile,
    /// The size of the whole file.
    pub bytes: u64,
    /// How many of the file's first bytes were stored when this was read.
    pub received: u64,
}

from_row!(Upload, |row| { file = LooseFile::from_row(row)?, bytes as i64, received as i64 });

impl CircuitRegistry {
    /// The tenant's upload of the file that has this id.
    pub async fn upload(&self, tenant: &str, id: &str) -> Result<Option<Upload>> {
        Ok(self.database.read(Pool::Callers, FIND, &values![tenant, id]).await?.pop())
    }

    /// Joins the tenant's upload of this file, or begins one if the file fits the tenant's quota.
    pub async fn join_upload(
        &self,
        tenant: &str,
        quota: &Quota,
        id: &str,
        bytes: u64,
    ) -> Result<Upload> {
        match self.upload(tenant, id).await? {
            Some(upload) if upload.bytes == bytes => return Ok(upload),
            Some(of_another_size) => self.drop_upload(&of_another_size).await?,
            None => {}
        }
        self.quotas.admit(quota, tenant, 0, ROW_BYTES + bytes).await?;
        let LooseFile { key, is_an_object } =
            self.blobs.begin_file(CircuitKey::now_v7(), bytes).await?;
        let values = values![tenant, id, key, bytes, is_an_object];
        if self.database.writer(Pool::Callers).await?.execute(BEGIN, &values).await? == 0 {
            self.blobs.abandon_file(key).await?;
        }
        self.upload(tenant, id)
            .await?
            .filter(|upload| upload.bytes == bytes)
            .ok_or(Error::UploadLost)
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
        self.drop_upload(upload).await.and(Err(Error::UploadLost))
    }

    /// The mebibyte of an upload that begins at `start`. An upload that is damaged is dropped.
    pub async fn read_upload(&self, upload: &Upload, start: u64) -> Result<Vec<u8>> {
        match self.blobs.read_file(upload.file.key, start).await? {
            Some(chunk) => Ok(chunk),
            None => self.drop_upload(upload).await.and(Err(Error::UploadLost)),
        }
    }

    /// Lists the circuit of a whole upload, as [`register`](Self::register) does.
    pub async fn register_upload(
        &self,
        (tenant, quota): (&str, &Quota),
        upload: &Upload,
        circuit: RegisteredCircuit,
        replace: bool,
    ) -> Result<RegisteredCircuit> {
        let (key, name_bytes) = (upload.file.key, self.bytes_for_name(tenant, &circuit).await?);
        if name_bytes > 0 {
            self.quotas.admit(quota, tenant, 0, name_bytes).await?;
        }
        let mut transaction = self.transaction().await?;
        // If the row is gone, another call has either listed the circuit or dropped the upload.
        let file = (transaction.execute(FINISH, &values![key]).await? == 1).then_some(upload.file);
        match self
            .add_to_list(transaction, tenant, RegisteredCircuit { key, ..circuit }, replace, file)
            .await
        {
            Ok(listed) if listed.key != key => self.blobs.abandon_file(key).await.map(|()| listed),
            Err(Error::CircuitGone) => Err(Error::UploadLost),
            outcome => outcome,
        }
    }

    /// Forgets an upload, unless its circuit has been listed.
    pub async fn drop_upload(&self, upload: &Upload) -> Result<()> {
        self.drop_uploads(vec![(upload.file.key,)]).await
    }

    pub(crate) async fn drop_expired_uploads(&self) -> Result<()> {
        let values = values![micros(KEPT_FOR)];
        self.drop_uploads(self.database.read(Pool::Work, EXPIRED, &values).await?).await
    }

    pub(crate) async fn drop_uploads_of(&self, tenant: &str) -> Result<()> {
        self.drop_uploads(self.database.read(Pool::Callers, OF_TENANT, &values![tenant]).await?)
            .await
    }

    async fn drop_uploads(&self, keys: Vec<(CircuitKey,)>) -> Result<()> {
        for (key,) in keys {
            self.database.writer(Pool::Callers).await?.execute(DROP, &values![key]).await?;
            self.blobs.abandon_file(key).await?;
        }
        Ok(())
    }
}
