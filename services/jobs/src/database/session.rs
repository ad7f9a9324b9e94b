//! One connection of either database, for as long as a caller needs it.

use async_trait::async_trait;
use sqlx::sqlite::SqliteRow;

use super::{Record, Row, SqlValue};
use crate::Result;

pub(crate) struct Session<'a>(pub(super) Box<dyn RawSession + 'a>);

#[async_trait]
pub(super) trait RawSession: Send {
    async fn execute(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<u64>;
    async fn rows(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<Rows>;
    async fn execute_each(&mut self, sql: &'static str, rows: &[Vec<SqlValue<'_>>]) -> Result<()> {
        for values in rows {
            self.execute(sql, values).await?;
        }
        Ok(())
    }
    async fn check_room(&mut self, _later_bytes: u64) -> Result<()> {
        Ok(())
    }
    async fn commit(&mut self) -> Result<()>;
}

pub(super) enum Rows {
    Postgres(Vec<tokio_postgres::Row>),
    Sqlite(Vec<SqliteRow>),
}

impl Session<'_> {
    /// Runs a statement, and returns how many rows it changed.
    pub(crate) async fn execute(
        &mut self,
        sql: &'static str,
        values: &[SqlValue<'_>],
    ) -> Result<u64> {
        self.0.execute(sql, values).await
    }

    /// Runs `sql` once for each row of values. For SQLite, the SQL must end in `;`, and its parameters must have no numbers.
    pub(crate) async fn execute_each(
        &mut self,
        sql: &'static str,
        rows: &[Vec<SqlValue<'_>>],
    ) -> Result<()> {
        self.0.execute_each(sql, rows).await
    }

    /// Runs a statement to its end, and returns its rows. SQLite commits only at the end.
    pub(crate) async fn rows<T: Record>(
        &mut self,
        sql: &'static str,
        values: &[SqlValue<'_>],
    ) -> Result<Vec<T>> {
        match self.0.rows(sql, values).await? {
            Rows::Postgres(rows) => {
                rows.iter().map(|row| T::from_row(&Row::Postgres(row))).collect()
            }
            Rows::Sqlite(rows) => rows.iter().map(|row| T::from_row(&Row::Sqlite(row))).collect(),
        }
    }

    /// Commits a transaction that adds data, unless it would take the room that deleting data needs.
    /// There must also be room for `later_bytes`, which a later transaction will add.
    pub(crate) async fn commit_if_room(mut self, later_bytes: u64) -> Result<()> {
        self.0.check_room(later_bytes).await?;
        self.commit().await
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        self.0.commit().await
    }
}
