//! Large files in an object store. The database stays the only record: the table `objects` has a row for each.
//!
//! | state | how an object leaves it |
//! |---|---|
//! | `uploading` | The transaction that gives the object its owner keeps it. An upload that fails is abandoned, and one that falls silent is dropped. |
//! | `kept` | A trigger drops the object when its owner no longer needs it. |
//! | `abandoned` | The sweeper deletes the object's parts, and drops it to delete them again later. |
//! | `dropped` | The sweeper deletes the object's parts, and then its row. |
//!
//! Every upload has a new id, so two writers never meet. An object is stored as *parts*, each of them one plain file. A
//! multipart upload would leave pieces after a crash that no listing of the bucket shows.

mod bucket;
mod marker;
pub(crate) mod witnesses;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use parking_lot::Mutex;
use uuid::Uuid;

pub use self::bucket::Bucket;
use crate::database::{Database, Pool, Session, from_row, values};
use crate::time::micros;
use crate::{ClaimedJob, Error, Result};

/// A file of up to this size stays in the database. The schemas have the same number.
const MAX_SMALL_BYTES: u64 = 1 << 20;
/// The size of the parts in which a large file is stored.
pub const PART_BYTES: u64 = 16 << 20;
const PARTS_AT_ONCE: usize = 2;
/// An upload that has sent no part for this long has died.
const MAX_SILENCE: Duration = Duration::from_secs(3600);
/// A part may still arrive after its request has timed out, so a failed upload is deleted again this much later.
const STRAGGLER_TIME: Duration = Duration::from_secs(600);
const OBJECTS_PER_SWEEP: u32 = 32;

const BEGIN: &str =
    "INSERT INTO objects SELECT $1, $2, $3, $4, 'uploading', now_us + $5 FROM clock";
const CONTINUE: &str = "
    UPDATE objects SET due_us = (SELECT now_us FROM clock) + $2 WHERE id = $1 AND state = 'uploading'";
const KEEP: &str =
    "UPDATE objects SET state = 'kept', due_us = NULL WHERE id = $1 AND state = 'uploading'";
const ABANDON: &str = "
    UPDATE objects SET state = 'abandoned', due_us = 0 WHERE id = $1 AND state = 'uploading'";
const DROP_LATER: &str = "
    UPDATE objects SET state = 'dropped', due_us = (SELECT now_us FROM clock) + $2
    WHERE id = $1 AND state = 'abandoned'";
const FIND: &str =
    "SELECT id, bytes FROM objects WHERE owner = $1 AND role = $2 AND state = 'kept'";
const EXISTS: &str = "SELECT id FROM objects WHERE id = $1 AND state IN ('uploading', 'kept')";
/// Dropping comes first, so that an upload cannot be kept while its parts are being deleted.
const DROP_DUE: &str = "
    UPDATE objects SET state = CASE state WHEN 'uploading' THEN 'dropped' ELSE state END
    WHERE due_us <= (SELECT now_us FROM clock) AND id IN (
        SELECT id FROM objects WHERE due_us <= (SELECT now_us FROM clock) ORDER BY due_us LIMIT $1)
    RETURNING id, bytes";
const FORGET: &str = "DELETE FROM objects WHERE id = $1 AND due_us <= (SELECT now_us FROM clock)";

/// What an object is to its owner.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Circuit,
    Proof,
    Witness,
}

impl Role {
    fn as_str(self) -> &'static str {
        match self {
            Self::Circuit => "circuit",
            Self::Proof => "proof",
            Self::Witness => "witness",
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Object {
    pub(crate) id: Uuid,
    pub(crate) bytes: u64,
}

from_row!(Object, |row| { id, bytes as i64 });

impl Object {
    fn parts(self) -> impl Iterator<Item = Range<u64>> {
        let starts = (0..self.bytes).step_by(PART_BYTES as usize);
        starts.map(move |start| start..self.bytes.min(start + PART_BYTES))
    }
}

/// The part that holds the byte at `position`.
fn part_path(id: Uuid, position: u64) -> Path {
    format!("{id}.{}", position / PART_BYTES).into()
}

/// The object store of one database, if it has one. Clones share it.
#[derive(Clone)]
pub struct Objects {
    database: Database,
    bucket: Option<Bucket>,
    /// What the last look at the store found wrong.
    error: Arc<Mutex<Option<String>>>,
}

impl Bucket {
    fn away(&self, why: impl std::fmt::Display) -> Error {
        Error::ObjectStoreAway(format!("cannot use the object store {}: {why}", self.url))
    }
}

impl Objects {
    pub(crate) fn new(database: &Database, bucket: Option<Bucket>) -> Self {
        Self { database: database.clone(), bucket, error: Arc::default() }
    }

    /// Whether a new file of this size belongs in the store.
    pub(crate) fn takes(&self, bytes: u64) -> bool {
        self.bucket.is_some() && bytes > MAX_SMALL_BYTES
    }

    fn bucket(&self) -> Result<&Bucket> {
        self.bucket.as_ref().ok_or(Error::NoObjectStore)
    }

    /// Fails at once while the store is known to be away.
    fn working_bucket(&self) -> Result<&Bucket> {
        self.error().map_or_else(|| self.bucket(), |error| Err(Error::ObjectStoreAway(error)))
    }

    /// Whether a job cannot end until the store is back.
    pub fn must_wait(&self, claimed: &ClaimedJob) -> bool {
        (self.takes(claimed.job.max_proof_bytes)
            || witnesses::is_only_a_nonce(&claimed.witness.lock())
            || claimed.has_an_uploaded_witness())
            && self.error().is_some()
    }

    /// Records an upload before any of it is sent.
    pub(crate) async fn begin(
        &self,
        pool: Pool,
        object: Object,
        owner: Uuid,
        role: Role,
    ) -> Result<()> {
        self.working_bucket()?;
        self.check_marker().await?;
        let values = values![object.id, owner, role.as_str(), object.bytes, micros(MAX_SILENCE)];
        self.database.writer(pool).await?.execute(BEGIN, &values).await.map(drop)
    }

    /// Sends the part of an upload that begins at `start`.
    pub(crate) async fn upload_part(
        &self,
        pool: Pool,
        id: Uuid,
        start: u64,
        part: Bytes,
    ) -> Result<()> {
        let values = values![id, micros(MAX_SILENCE)];
        if self.database.writer(pool).await?.execute(CONTINUE, &values).await? == 0 {
            return Err(Error::UploadLost);
        }
        self.write_part(id, start, part).await
    }

    pub(crate) async fn write_part(&self, id: Uuid, start: u64, part: Bytes) -> Result<()> {
        let bucket = self.working_bucket()?;
        let Err(why) = bucket.store.put(&part_path(id, start), part.into()).await else {
            return Ok(());
        };
        let error = bucket.away(why);
        *self.error.lock() = Some(error.to_string());
        Err(error)
    }

    /// Uploads an object of `bytes` bytes, whose parts `part` gives. The caller must keep it or abandon it.
    pub(crate) async fn upload(
        &self,
        pool: Pool,
        (owner, role): (Uuid, Role),
        bytes: usize,
        part: impl Fn(Range<usize>) -> Bytes,
    ) -> Result<Uuid> {
        let object = Object { id: Uuid::now_v7(), bytes: bytes as u64 };
        self.begin(pool, object, owner, role).await?;
        let send = |Range { start, end }| {
            self.upload_part(pool, object.id, start, part(start as usize..end as usize))
        };
        let sent =
            stream::iter(object.parts()).map(Ok).try_for_each_concurrent(PARTS_AT_ONCE, send).await;
        if sent.is_err() {
            self.abandon(pool, object.id).await;
        }
        sent.map(|()| object.id)
    }

    /// Makes an uploaded object permanent when the transaction commits.
    pub(crate) async fn keep(transaction: &mut Session<'_>, id: Uuid) -> Result<()> {
        (transaction.execute(KEEP, &values![id]).await? == 1).then_some(()).ok_or(Error::UploadLost)
    }

    /// Leaves an object to the sweeper, unless it was kept. If this fails, the sweeper takes the object an hour later.
    pub(crate) async fn abandon(&self, pool: Pool, id: Uuid) {
        if let Ok(mut writer) = self.database.writer(pool).await {
            writer.execute(ABANDON, &values![id]).await.ok();
        }
    }

    /// The owner's object, if its file is in the store and not in the database.
    pub(crate) async fn find(&self, owner: Uuid, role: Role) -> Result<Option<Object>> {
        Ok(self.database.read(Pool::Callers, FIND, &values![owner, role.as_str()]).await?.pop())
    }

    /// Whether an object is kept, or is being uploaded.
    pub(crate) async fn exists(&self, id: Uuid) -> Result<bool> {
        Ok(!self.database.read::<()>(Pool::Callers, EXISTS, &values![id]).await?.is_empty())
    }

    /// Reads bytes that lie within one part. If the part is missing or cut short, so is the result.
    pub(crate) async fn read(&self, id: Uuid, range: Range<u64>) -> Result<Bytes> {
        let (bucket, path, start) =
            (self.working_bucket()?, part_path(id, range.start), range.start % PART_BYTES);
        let error =
            match bucket.store.get_range(&path, start..start + range.end - range.start).await {
                Ok(bytes) => return Ok(bytes),
                Err(error) => error,
            };
        match bucket.store.head(&path).await {
            Ok(part) if part.size <= start => Ok(Bytes::new()),
            // In a store that is not ours, everything is missing.
            Err(object_store::Error::NotFound { .. }) => {
                self.check_marker().await.map(|_| Bytes::new())
            }
            _ => Err(bucket.away(error)),
        }
    }

    /// Appends a whole object to `out`.
    async fn read_all(&self, object: Object, out: &mut Vec<u8>) -> Result<()> {
        out.reserve_exact(object.bytes as usize);
        let mut parts = stream::iter(object.parts())
            .map(|part| self.read(object.id, part))
            .buffered(PARTS_AT_ONCE);
        while let Some(part) = parts.try_next().await? {
            out.extend_from_slice(&part);
        }
        Ok(())
    }

    /// Deletes some objects that are due, and returns whether there may be more.
    pub(crate) async fn purge(&self) -> Result<bool> {
        let Some(bucket) = &self.bucket else { return Ok(false) };
        let due: Vec<Object> = self
            .database
            .writer(Pool::Work)
            .await?
            .rows(DROP_DUE, &values![OBJECTS_PER_SWEEP])
            .await?;
        if due.is_empty() {
            return Ok(false);
        }
        self.check_marker().await?;
        let paths = due.iter().flat_map(|&object| {
            object.parts().map(move |part| Ok(part_path(object.id, part.start)))
        });
        let mut deleted = bucket.store.delete_stream(stream::iter(Vec::from_iter(paths)).boxed());
        while let Some(outcome) = deleted.next().await {
            match outcome {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(why) => return Err(bucket.away(why)),
            }
        }
        for object in &due {
            for part in object.parts() {
                bucket.delete_unfinished_write(&part_path(object.id, part.start)).await?;
            }
            let mut writer = self.database.writer(Pool::Work).await?;
            writer.execute(DROP_LATER, &values![object.id, micros(STRAGGLER_TIME)]).await?;
            writer.execute(FORGET, &values![object.id]).await?;
        }
        Ok(due.len() == OBJECTS_PER_SWEEP as usize)
    }
}
