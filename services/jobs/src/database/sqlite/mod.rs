//! SQLite: a data folder's database, or a temporary one.

mod reserve;

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use backon::Retryable;
use sqlx::migrate::MigrateError;
use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{
    AssertSqlSafe, ConnectOptions, SqlStr, SqliteConnection, SqlitePool, Transaction, query,
    query_as, query_scalar, query_with, raw_sql,
};

use self::reserve::Reserve;
use super::health::{Health, PROBE_EVERY};
use super::session::{RawSession, Rows};
use super::value::{SqlValue, for_sqlite};
use super::{Access, Dialect, Driver, Migrate, Pool};
use crate::{Conflict, Error, Result, backoff};

pub(super) const FILE_NAME: &str = "proofmill.db";
/// How long to wait for another process that uses the same folder.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// Writers wait while a checkpoint waits for readers. If it gives up, the next sweep tries again.
const SCRUB_TIMEOUT: Duration = Duration::from_millis(200);

pub(super) struct Sqlite {
    /// This pool has one connection, so writers queue for it and do not sleep in SQLite's busy handler.
    writer: SqlitePool,
    readers: SqlitePool,
    /// Serves the checks of API keys and the probes, which must not wait behind callers.
    probes: SqlitePool,
    /// Empties the write-ahead log. A temporary database has none.
    scrubber: Option<SqlitePool>,
    /// A temporary database has none.
    reserve: Option<Reserve>,
    /// Whether the writer may have been told not to wait for the disk.
    is_hasty: AtomicBool,
}

impl Sqlite {
    pub(super) async fn open(folder: &Path, migrate: Migrate) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| {
            Error::Setting(format!("cannot use the data folder {}: {why}", folder.display()))
        };
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder).map_err(|why| unusable(&why))?;

        // An absolute path cannot be taken for a `file:` URI.
        let path = std::path::absolute(folder.join(FILE_NAME)).map_err(|why| unusable(&why))?;
        let reserve = Reserve::beside(&path);
        reserve.adjust();

        let _lock = lock_folder(folder).await.map_err(|why| match why {
            TryLockError::WouldBlock => unusable(&format!(
                "another process has been opening it for {} s; try again",
                BUSY_TIMEOUT.as_secs()
            )),
            TryLockError::Error(why) => unusable(&format!("cannot lock open.lock: {why}")),
        })?;

        let options = options().filename(path).journal_mode(SqliteJournalMode::Wal);
        let options = options.synchronous(SqliteSynchronous::Full);
        // The default cache of 2 MiB holds less than one batch of proofs.
        let writer = pool(1).connect_with(options.clone().pragma("cache_size", "-16384"));
        let writer = writer.await.map_err(|why| unusable(&why))?;
        let migrator = proofmill_migrations::sqlite();
        if migrate.decide(&migrator, applied_version(&writer).await?)? {
            migrator.run(&writer).await.map_err(migration_failed)?;
        }
        if let Err(error) = vacuum_if_asked(&writer).await {
            tracing::warn!(%error, "cannot compact the database to erase old witnesses; the next start tries again");
        }
        let [readers, probes] = [4, 1].map(|size| pool(size).connect_lazy_with(options.clone()));
        let scrubber = Some(pool(1).connect_lazy_with(options.busy_timeout(SCRUB_TIMEOUT)));
        Ok(Self {
            writer,
            readers,
            probes,
            scrubber,
            reserve: Some(reserve),
            is_hasty: false.into(),
        })
    }

    /// SQLite keeps a database that has no name in its cache, and spills to a file that it has
    /// already unlinked.
    pub(super) async fn temporary() -> Result<Self> {
        let options = options().filename("").synchronous(SqliteSynchronous::Off);
        let only = pool(1).connect_with(options.pragma("cache_size", "-32768")).await?;
        proofmill_migrations::sqlite().run(&only).await.map_err(migration_failed)?;
        Ok(Self {
            writer: only.clone(),
            readers: only.clone(),
            probes: only,
            scrubber: None,
            reserve: None,
            is_hasty: false.into(),
        })
    }

    /// Waits for the one connection that writes. A temporary database never waits for the disk.
    async fn take_writer(&self, is_hasty: bool) -> Result<PoolConnection<sqlx::Sqlite>> {
        let mut writer = self.writer.acquire().await?;
        if self.scrubber.is_some() && (is_hasty || self.is_hasty.load(Relaxed)) {
            // The flag is set first and cleared last, in case the caller goes away in between.
            self.is_hasty.store(true, Relaxed);
            let sql =
                if is_hasty { "PRAGMA synchronous = NORMAL" } else { "PRAGMA synchronous = FULL" };
            raw_sql(sql).execute(&mut *writer).await?;
            self.is_hasty.store(is_hasty, Relaxed);
        }
        Ok(writer)
    }
}

async fn applied_version(writer: &SqlitePool) -> sqlx::Result<i64> {
    let has_table =
        query_scalar("SELECT count(*) > 0 FROM sqlite_schema WHERE name = '_sqlx_migrations'");
    match has_table.fetch_one(writer).await? {
        true => {
            query_scalar("SELECT coalesce(max(version), 0) FROM _sqlx_migrations WHERE success")
                .fetch_one(writer)
                .await
        }
        false => Ok(0),
    }
}

fn migration_failed(why: MigrateError) -> Error {
    Error::Startup(format!("cannot migrate the database: {why}"))
}

/// Processes that start together take turns. SQLite does not wait for the lock that creating a
/// write-ahead log needs, and sqlx takes no lock while it migrates.
async fn lock_folder(folder: &Path) -> Result<File, TryLockError> {
    let file = File::create(folder.join("open.lock")).map_err(TryLockError::Error)?;
    let pauses = backoff().with_min_delay(Duration::from_millis(5));
    (|| std::future::ready(file.try_lock()))
        .retry(pauses.with_total_delay(Some(BUSY_TIMEOUT)))
        .when(|why| matches!(why, TryLockError::WouldBlock))
        .await?;
    Ok(file)
}

/// A migration cannot run `VACUUM` within its transaction, so it asks for one by setting `user_version`.
async fn vacuum_if_asked(writer: &SqlitePool) -> sqlx::Result<()> {
    if query_scalar::<_, i64>("PRAGMA user_version").fetch_one(writer).await? != 0 {
        query("VACUUM; PRAGMA user_version = 0").execute(writer).await?;
    }
    Ok(())
}

fn options() -> SqliteConnectOptions {
    // Larger pages store proofs with less work, and make each small commit write more.
    let options = SqliteConnectOptions::new().create_if_missing(true).page_size(16 << 10);
    // The results of one call of `execute_each` must fit, or SQLite's thread would wait for its reader.
    let options = options.row_buffer_size(128);
    options.busy_timeout(BUSY_TIMEOUT).pragma("secure_delete", "FAST").disable_statement_logging()
}

fn pool(connections: u32) -> SqlitePoolOptions {
    let options = SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false);
    options.idle_timeout(None).max_lifetime(None).acquire_timeout(2 * BUSY_TIMEOUT)
}

#[async_trait]
impl Driver for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    /// With one, a worker waits behind one submission at most.
    fn max_writers(&self) -> usize {
        1
    }

    async fn session(&self, pool: Pool, access: Access) -> Result<Box<dyn RawSession + '_>> {
        let reserve = self.reserve.as_ref();
        if let Some(reserve) = reserve.filter(|_| access != Access::Read) {
            reserve.adjust();
        }
        Ok(Box::new(match (access, pool) {
            (Access::Read, Pool::ApiKeys) => Connection::Plain(self.probes.acquire().await?),
            (Access::Read, _) => Connection::Plain(self.readers.acquire().await?),
            (Access::Write, _) => Connection::Plain(self.take_writer(false).await?),
            (Access::HastyWrite, _) => Connection::Plain(self.take_writer(true).await?),
            (Access::Transaction, _) => {
                let (writer, begin) =
                    (self.take_writer(false).await?, SqlStr::from_static("BEGIN IMMEDIATE"));
                Connection::InTransaction(Transaction::begin(writer, Some(begin)).await?, reserve)
            }
        }))
    }

    async fn probe(&self) -> Result<()> {
        Ok(query("SELECT 1 FROM tenants LIMIT 1").execute(&self.probes).await.map(drop)?)
    }

    async fn watch(&self, health: &Health) {
        loop {
            tokio::time::sleep(PROBE_EVERY).await;
            health.report(self.probe().await);
        }
    }

    /// The write-ahead log keeps old versions of pages, and so erased nonces, until it is emptied.
    async fn scrub(&self) -> Result<()> {
        let Some(scrubber) = &self.scrubber else { return Ok(()) };
        // This copies most of the log while writers go on.
        query("PRAGMA wal_checkpoint(PASSIVE)").execute(scrubber).await?;
        // Holding the writer's connection keeps this process's writes from starving the checkpoint.
        let _turn = self.writer.acquire().await?;
        Ok(query("PRAGMA wal_checkpoint(TRUNCATE)").execute(scrubber).await.map(drop)?)
    }

    async fn close(&self) {
        self.scrub().await.ok();
        for pool in self.scrubber.iter().chain([&self.probes, &self.readers, &self.writer]) {
            pool.close().await;
        }
    }
}

enum Connection<'a> {
    Plain(PoolConnection<sqlx::Sqlite>),
    InTransaction(Transaction<'static, sqlx::Sqlite>, Option<&'a Reserve>),
    Committed,
}

impl Connection<'_> {
    fn inner(&mut self) -> Result<&mut SqliteConnection> {
        match self {
            Self::Plain(connection) => Ok(connection),
            Self::InTransaction(transaction, _) => Ok(transaction),
            Self::Committed => Err(Error::Internal("a statement came after its commit")),
        }
    }
}

#[async_trait]
impl RawSession for Connection<'_> {
    async fn execute(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<u64> {
        Ok(query_with(sql, for_sqlite(values)?).execute(self.inner()?).await?.rows_affected())
    }

    async fn rows(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<Rows> {
        Ok(Rows::Sqlite(query_with(sql, for_sqlite(values)?).fetch_all(self.inner()?).await?))
    }

    /// Each call to sqlx waits for another thread, which takes long while provers fill the cores. The only writer is held
    /// meanwhile. So one call carries many copies of the statement. Having few sizes keeps those copies in sqlx's cache.
    async fn execute_each(
        &mut self,
        sql: &'static str,
        mut rows: &[Vec<SqlValue<'_>>],
    ) -> Result<()> {
        debug_assert!(sql.ends_with(';') && !sql.contains('$') && !sql.contains("?1"));
        for copies in [32, 8, 2, 1] {
            while let Some(some) = rows.split_off(..copies) {
                let repeated = AssertSqlSafe(sql.repeat(copies));
                query_with(repeated, for_sqlite(some.iter().flatten())?)
                    .execute(self.inner()?)
                    .await?;
            }
        }
        Ok(())
    }

    async fn check_room(&mut self, later_bytes: u64) -> Result<()> {
        let Self::InTransaction(transaction, Some(reserve)) = self else { return Ok(()) };
        let sizes = query_as(
            "SELECT page_count * page_size, freelist_count * page_size
             FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
        );
        let (bytes, free_bytes): (u64, u64) = sizes.fetch_one(&mut **transaction).await?;
        let bytes = bytes + later_bytes.saturating_sub(free_bytes);
        reserve.has_room_for(bytes).then_some(()).ok_or(Error::DiskFull)
    }

    async fn commit(&mut self) -> Result<()> {
        if let Self::InTransaction(transaction, _) = std::mem::replace(self, Self::Committed) {
            transaction.commit().await?;
        }
        Ok(())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let unreachable = || Self::Unreachable(format!("cannot use SQLite: {error}"));
        match &error {
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut => unreachable(),
            sqlx::Error::Database(cause) if cause.is_unique_violation() => {
                Self::Conflict(Conflict::Duplicate)
            }
            sqlx::Error::Database(cause) if cause.is_foreign_key_violation() => {
                Self::Conflict(Conflict::MissingRow)
            }
            sqlx::Error::Database(cause) => match cause.code().as_deref() {
                // `FULL` and `IOERR_SHMSIZE`.
                Some("13" | "4874") => Self::DiskFull,
                // `BUSY` and `READONLY`.
                Some("5" | "8") => unreachable(),
                _ => Self::Database(cause.to_string()),
            },
            _ => Self::Database(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_hasty_write_skips_the_wait_for_the_disk() {
        let folder = tempfile::tempdir().unwrap();
        let sqlite = Sqlite::open(folder.path(), Migrate::Apply).await.unwrap();
        use Access::{HastyWrite, Transaction, Write};
        for (access, level) in
            [(Write, 2), (HastyWrite, 1), (Write, 2), (HastyWrite, 1), (Transaction, 2)]
        {
            let mut session =
                super::super::Session(sqlite.session(Pool::Work, access).await.unwrap());
            let found: Vec<(i64,)> =
                session.rows("SELECT * FROM pragma_synchronous", &[]).await.unwrap();
            assert_eq!(found, [(level,)]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_folder_that_stays_locked_is_not_opened() {
        let folder = tempfile::tempdir().unwrap();
        let _held = lock_folder(folder.path()).await.unwrap();
        let error = Sqlite::open(folder.path(), Migrate::Apply).await.err().unwrap();
        assert!(error.to_string().contains("another process has been opening it"), "{error}");
        assert!(!folder.path().join("proofmill.db").exists());
    }
}
