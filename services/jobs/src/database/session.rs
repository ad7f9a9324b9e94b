//! One connection of either database, for as long as a caller needs it.

use async_trait::async_trait;
use sqlx::FromRow;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;

use super::SqlValue;
use crate::Result;

pub(crate) struct Session<'a>(pub(super) Box<dyn RawSession + 'a>);

#[async_trait]
pub(super) trait RawSession: Send {
    async fn execute(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<u64>;
    async fn rows(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<Rows>;
    async fn commit(&mut self) -> Result<()>;
}

pub(super) enum Rows {
    Postgres(Vec<PgRow>),
    Sqlite(Vec<SqliteRow>),
}

/// A type that a row of either database can be read as.
pub(crate) trait Record:
    for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow>
{
}

impl<T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow>> Record for T {}

impl Session<'_> {
    /// Runs a statement, and returns how many rows it changed.
    pub(crate) async fn execute(
        &mut self,
        sql: &'static str,
        values: &[SqlValue<'_>],
    ) -> Result<u64> {
        self.0.execute(sql, values).await
    }

    /// Runs a statement to its end, and returns its rows. SQLite commits only at the end.
    pub(crate) async fn rows<T: Record>(
        &mut self,
        sql: &'static str,
        values: &[SqlValue<'_>],
    ) -> Result<Vec<T>> {
        let records: sqlx::Result<_> = match self.0.rows(sql, values).await? {
            Rows::Postgres(rows) => rows.iter().map(FromRow::from_row).collect(),
            Rows::Sqlite(rows) => rows.iter().map(FromRow::from_row).collect(),
        };
        Ok(records?)
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        self.0.commit().await
    }
}
