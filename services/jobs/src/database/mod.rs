//! The one way to reach PostgreSQL or SQLite: a statement with its values, and rows back.

mod health;
mod postgres;
mod record;
mod session;
mod sqlite;
mod value;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::migrate::Migrator;

pub use self::health::Health;
pub(crate) use self::record::{Record, Row, from_row};
use self::session::RawSession;
pub(crate) use self::session::Session;
pub(crate) use self::value::{SqlValue, values};
use crate::{Error, Result};

/// An open database. Clones share its connections.
#[derive(Clone)]
pub struct Database {
    driver: Arc<dyn Driver>,
    health: Arc<Health>,
}

/// What to do about a schema that is older than this release's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Migrate {
    /// Bring the schema up to date.
    Apply,
    /// Create the schema if there is none, and refuse an old one.
    IfEmpty,
    /// Refuse to start.
    Refuse,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Postgres,
    Sqlite,
}

/// Whose connections a statement uses. The pools are apart so that a flood of callers cannot hold up
/// work, and work cannot hold up a lease or the check of an API key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pool {
    Callers,
    Work,
    Leases,
    ApiKeys,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    /// Each statement commits by itself.
    Write,
    /// The same, but SQLite does not wait for the disk. For PostgreSQL, the statement itself says so.
    HastyWrite,
    Transaction,
}

#[async_trait]
trait Driver: Send + Sync {
    fn dialect(&self) -> Dialect;
    /// How many transactions of callers it is worth running at once.
    fn max_writers(&self) -> usize;
    async fn session(&self, pool: Pool, access: Access) -> Result<Box<dyn RawSession + '_>>;
    async fn probe(&self) -> Result<()>;
    /// Probes the database for ever, and reports each outcome.
    async fn watch(&self, health: &Health);
    /// Removes old versions of rows from the database's own files, if the database can.
    async fn scrub(&self) -> Result<()> {
        Ok(())
    }
    async fn close(&self);
}

impl Database {
    fn new(driver: impl Driver + 'static) -> Self {
        Self { driver: Arc::new(driver), health: Health::new().into() }
    }

    /// Connects to PostgreSQL. The server ends a transaction that stays idle for half of `lease`, so
    /// that a paused process cannot keep its locks.
    pub async fn postgres(url: &str, migrate: Migrate, lease: Duration) -> Result<Self> {
        Ok(Self::new(postgres::Postgres::connect(url, migrate, lease).await?))
    }

    /// Opens or creates the SQLite database in `folder`.
    pub async fn sqlite(folder: &Path, migrate: Migrate) -> Result<Self> {
        Ok(Self::new(sqlite::Sqlite::open(folder, migrate).await?))
    }

    /// Whether a folder has a SQLite database.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(sqlite::FILE_NAME).exists()
    }

    /// Creates a SQLite database that ends with this process.
    pub async fn temporary() -> Result<Self> {
        Ok(Self::new(sqlite::Sqlite::temporary().await?))
    }

    /// Keeps [`health`](Self::health) up to date, for ever. After a failover, this also moves the connections to
    /// the server that takes writes.
    pub async fn watch(&self) {
        self.driver.watch(&self.health).await;
    }

    /// Fails unless the database takes a write now.
    pub async fn probe(&self) -> Result<()> {
        self.driver.probe().await
    }

    /// Whether the database takes writes.
    pub fn health(&self) -> &Health {
        &self.health
    }

    /// Closes the connections of every clone.
    pub async fn close(&self) {
        self.driver.close().await;
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.driver.dialect()
    }

    pub(crate) fn max_writers(&self) -> usize {
        self.driver.max_writers()
    }

    pub(crate) async fn scrub(&self) -> Result<()> {
        self.driver.scrub().await
    }

    /// Runs a query that changes nothing.
    pub(crate) async fn read<T: Record>(
        &self,
        pool: Pool,
        sql: &'static str,
        values: &[SqlValue<'_>],
    ) -> Result<Vec<T>> {
        Session(self.driver.session(pool, Access::Read).await?).rows(sql, values).await
    }

    /// Runs a statement whose first values are `values`. The rest are `rows`, in the form that the database reads best.
    pub(crate) async fn run_on_rows<'a, T: Record, const N: usize>(
        &self,
        session: &mut Session<'_>,
        sql: &'static str,
        mut values: Vec<SqlValue<'a>>,
        rows: Vec<[SqlValue<'a>; N]>,
    ) -> Result<Vec<T>> {
        if self.dialect() == Dialect::Postgres {
            values.extend(SqlValue::columns(rows.into_iter()));
            return session.rows(sql, &values).await;
        }
        let json = SqlValue::json_rows(rows.into_iter());
        session.rows(sql, &Vec::from_iter(values.into_iter().chain(values![&json]))).await
    }

    /// A connection on which each statement commits by itself.
    pub(crate) async fn writer(&self, pool: Pool) -> Result<Session<'_>> {
        Ok(Session(self.driver.session(pool, Access::Write).await?))
    }

    /// A connection for a statement that a power cut may undo.
    pub(crate) async fn hasty_writer(&self, pool: Pool) -> Result<Session<'_>> {
        Ok(Session(self.driver.session(pool, Access::HastyWrite).await?))
    }

    /// A transaction, which is rolled back unless it is committed.
    pub(crate) async fn transaction(&self, pool: Pool) -> Result<Session<'_>> {
        Ok(Session(self.driver.session(pool, Access::Transaction).await?))
    }
}

impl Migrate {
    /// Whether to migrate a database whose last migration is `applied`, which is 0 if none has run.
    fn decide(self, migrator: &Migrator, applied: i64) -> Result<bool> {
        let needed = migrator.iter().map(|migration| migration.version).max().unwrap_or(0);
        if self == Self::Apply || (self == Self::IfEmpty && applied == 0) {
            return Ok(true);
        }
        if applied < needed {
            return Err(Error::Startup(format!(
                "the database has schema version {applied}, and this release needs {needed}; \
                 run `proofmill migrate`, or `proofmill serve` without --no-migrate"
            )));
        }
        Ok(false)
    }
}
