//! Tells the database's own store from any other.
//!
//! A mistyped prefix or an unmounted folder answers every request, and has none of our objects. Jobs would fail as damaged,
//! and new files would go where no other process looks. So the store holds a *marker*, whose name the database knows.

use std::time::Duration;

use object_store::ObjectStoreExt;
use object_store::path::Path;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::{Bucket, Objects};
use crate::database::{Pool, values};
use crate::metrics::up_gauge;
use crate::time::micros;
use crate::{ALIVE_WITHIN, Error, LastSeen, Result};

const LOOK_EVERY: Duration = Duration::from_secs(5);
const WARN_EVERY: Duration = Duration::from_secs(60);

const MARKER: &str = "SELECT marker FROM object_store";
const SET_FIRST_MARKER: &str = "INSERT INTO object_store VALUES (true, $1) ON CONFLICT DO NOTHING";
/// A database may move to another store while it has no objects, and no process is running.
const FORGET_UNUSED_MARKER: &str = "
    DELETE FROM object_store WHERE NOT EXISTS (SELECT 1 FROM objects)
        AND NOT EXISTS (SELECT 1 FROM processes, clock WHERE seen_us > now_us - $1)";
const ANY_KEPT: &str = "SELECT id FROM objects WHERE state = 'kept' LIMIT 1";

fn path_of(marker: Uuid) -> Path {
    format!("{marker}.marker").into()
}

impl Bucket {
    async fn has(&self, marker: Uuid) -> Result<bool> {
        match self.store.head(&path_of(marker)).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(why) => Err(self.away(why)),
        }
    }

    async fn write_marker(&self, marker: Uuid) -> Result<()> {
        let text = "proofmill knows its object store by this file.\n";
        self.store.put(&path_of(marker), text.into()).await.map(drop).map_err(|why| self.away(why))
    }

    fn is_foreign(&self, marker: Uuid) -> String {
        format!(
            "{} lacks the file {}, so it is not the object store that this database uses",
            self.url,
            path_of(marker)
        )
    }
}

impl Objects {
    /// The database's marker. If there is none yet, this process's store becomes the database's.
    async fn marker(&self, bucket: &Bucket) -> Result<Uuid> {
        loop {
            if let Some((marker,)) = self.database.read(Pool::Work, MARKER, &[]).await?.pop() {
                return Ok(marker);
            }
            let marker = Uuid::now_v7();
            bucket.write_marker(marker).await?;
            self.database
                .writer(Pool::Work)
                .await?
                .execute(SET_FIRST_MARKER, &values![marker])
                .await?;
        }
    }

    /// Returns the marker if the store answers, and is the database's own.
    pub(super) async fn check_marker(&self) -> Result<Uuid> {
        let bucket = self.bucket()?;
        let marker = self.marker(bucket).await?;
        bucket
            .has(marker)
            .await?
            .then_some(marker)
            .ok_or_else(|| Error::ObjectStoreAway(bucket.is_foreign(marker)))
    }

    /// Fails if this process lacks the store that has the database's files, or if a new store does not work. A store that
    /// has worked before and is only away does not keep a process from starting.
    pub async fn check_at_start(&self) -> Result<()> {
        let Some(bucket) = &self.bucket else {
            let has_objects =
                !self.database.read::<()>(Pool::Work, ANY_KEPT, &[]).await?.is_empty();
            return if has_objects {
                Err(Error::Setting(Error::NoObjectStore.to_string()))
            } else {
                Ok(())
            };
        };
        let marker = self.marker(bucket).await?;
        if !matches!(timeout(LOOK_EVERY, bucket.has(marker)).await, Ok(Ok(false))) {
            return Ok(());
        }
        let unused = values![micros(ALIVE_WITHIN)];
        if self.database.writer(Pool::Work).await?.execute(FORGET_UNUSED_MARKER, &unused).await?
            == 0
        {
            return Err(Error::Setting(format!("{}; check --blob-url", bucket.is_foreign(marker))));
        }
        self.marker(bucket).await.map(drop)
    }

    /// Why this process cannot use the store. While this is set, nothing else waits for the store.
    pub fn error(&self) -> Option<String> {
        self.error.lock().clone()
    }

    /// After an error, this also tries a write, since a store may answer and still refuse writes.
    async fn look(&self, bucket: &Bucket) -> Result<()> {
        let marker = self.check_marker().await?;
        if self.error().is_some() { bucket.write_marker(marker).await } else { Ok(()) }
    }

    /// Keeps [`error`](Self::error) and a gauge up to date, for ever. Without a store, this returns at once.
    pub async fn watch(&self, registry: &prometheus::Registry) {
        let Some(bucket) = &self.bucket else { return };
        let gauge =
            up_gauge("proofmill_object_store_up", "Whether this process can use the object store.");
        let (is_up, warned) = (crate::register(registry, Ok(gauge)), LastSeen::new());
        loop {
            // A store may take the marker and still refuse large files. Each of those failures counts for one round.
            let earlier_error = self.error();
            match self.look(bucket).await {
                Ok(()) => *self.error.lock() = None,
                Err(Error::ObjectStoreAway(error)) => *self.error.lock() = Some(error),
                // The database's own watcher reports any other error.
                Err(_) => {}
            }
            let error = self.error().or(earlier_error);
            match &error {
                Some(error) if warned.at_most_every(WARN_EVERY) => {
                    tracing::error!(error, "the object store is away; jobs that need it wait");
                }
                None if is_up.get() == 0 => tracing::info!("the object store is back"),
                _ => {}
            }
            is_up.set(error.is_none().into());
            sleep(LOOK_EVERY).await;
        }
    }
}
