//! Tells the database's own store from any other.
//!
//! A mistyped prefix or an unmounted folder answers every request, and has none of our objects. Jobs would fail as damaged,
//! and new files would go where no other process looks. So the store holds a *marker*, whose name the database knows.

use std::time::Duration;

use object_store::ObjectStoreExt;
use object_store::path::Path;
use prometheus::IntGauge;
use uuid::Uuid;

use super::{Bucket, Objects};
use crate::database::{Pool, values};
use crate::{Error, LastSeen, Result};

const LOOK_EVERY: Duration = Duration::from_secs(5);
const WARN_EVERY: Duration = Duration::from_secs(60);

const MARKER: &str = "SELECT marker FROM object_store";
const SET_FIRST_MARKER: &str = "INSERT INTO object_store VALUES (true, $1) ON CONFLICT DO NOTHING";
const REPLACE_MARKER: &str = "
    UPDATE object_store SET marker = $1
    WHERE marker = $2 AND NOT EXISTS (SELECT 1 FROM objects WHERE state <> 'dropped')";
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

    async fn add_marker(&self) -> Result<Uuid> {
        let (marker, text) = (Uuid::now_v7(), "proofmill knows its object store by this file.\n");
        self.store.put(&path_of(marker), text.into()).await.map_err(|why| self.away(why))?;
        Ok(marker)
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
            let values = values![bucket.add_marker().await?];
            self.database.writer(Pool::Work).await?.execute(SET_FIRST_MARKER, &values).await?;
        }
    }

    /// Succeeds if the store answers, and is the database's own.
    pub(super) async fn check_marker(&self) -> Result<()> {
        let bucket = self.bucket()?;
        let marker = self.marker(bucket).await?;
        bucket
            .has(marker)
            .await?
            .then_some(())
            .ok_or_else(|| Error::ObjectStoreAway(bucket.is_foreign(marker)))
    }

    /// Fails if this process lacks the store that has the database's files. A database with no such files moves to this
    /// process's store. A store that is only away does not keep a process from starting.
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
        let check = async {
            let marker = self.marker(bucket).await?;
            if !bucket.has(marker).await? {
                let values = values![bucket.add_marker().await?, marker];
                self.database.writer(Pool::Work).await?.execute(REPLACE_MARKER, &values).await?;
                let marker = self.marker(bucket).await?;
                if !bucket.has(marker).await? {
                    return Err(Error::Setting(format!(
                        "{}; check --blob-url",
                        bucket.is_foreign(marker)
                    )));
                }
            }
            Ok(())
        };
        match tokio::time::timeout(LOOK_EVERY, check).await {
            Ok(Err(error)) if !error.is_an_outage() => Err(error),
            _ => Ok(()),
        }
    }

    /// Why this process cannot use the store.
    pub fn error(&self) -> Option<String> {
        self.error.lock().clone()
    }

    /// Keeps [`error`](Self::error) and a gauge up to date, for ever. Without a store, this returns at once.
    pub async fn watch(&self, registry: &prometheus::Registry) {
        if self.bucket.is_none() {
            return;
        }
        let gauge = IntGauge::new(
            "proofmill_object_store_up",
            "Whether this process can use the object store.",
        );
        let (is_up, warned) = (crate::register(registry, gauge), LastSeen::new());
        loop {
            match self.check_marker().await {
                Ok(()) => {
                    is_up.set(1);
                    if self.error.lock().take().is_some() {
                        tracing::info!("the object store is back");
                    }
                }
                Err(Error::ObjectStoreAway(error)) => {
                    is_up.set(0);
                    if warned.at_most_every(WARN_EVERY) {
                        tracing::error!(error, "the object store is away; jobs that need it wait");
                    }
                    *self.error.lock() = Some(error);
                }
                // The database's own watcher reports this.
                Err(_) => {}
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
