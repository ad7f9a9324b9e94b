//! Statements that are the same for both databases.

use async_trait::async_trait;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Arguments, Database, Encode, FromRow, Type};

use super::Backend;
use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// A small read that must not queue behind the callers'.
    Prompt,
    /// A transaction, which is undone unless it is committed.
    Write,
}

#[async_trait]
pub(crate) trait Session: Send {
    /// Returns how many rows were changed.
    async fn execute(&mut self, sql: &'static str, values: &[Argument<'_>]) -> Result<u64>;
    async fn rows(&mut self, sql: &'static str, values: &[Argument<'_>]) -> Result<Rows>;
    async fn commit(&mut self) -> Result<()>;
}

pub(crate) enum Rows {
    Postgres(Vec<PgRow>),
    Sqlite(Vec<SqliteRow>),
}

/// What a row of either database can be read as.
pub(crate) trait Record:
    for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow>
{
}

impl<T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow>> Record for T {}

impl Rows {
    pub(crate) fn decode<T: Record>(self) -> Result<Vec<T>> {
        let records: sqlx::Result<_> = match self {
            Self::Postgres(rows) => rows.iter().map(FromRow::from_row).collect(),
            Self::Sqlite(rows) => rows.iter().map(FromRow::from_row).collect(),
        };
        Ok(records?)
    }
}

impl dyn Backend {
    pub(crate) async fn read<T: Record>(
        &self,
        sql: &'static str,
        values: &[Argument<'_>],
    ) -> Result<Vec<T>> {
        self.session(Access::Read).await?.rows(sql, values).await?.decode()
    }

    /// One statement in a transaction of its own. Returns how many rows it changed.
    pub(crate) async fn write(&self, sql: &'static str, values: &[Argument<'_>]) -> Result<u64> {
        let mut session = self.session(Access::Write).await?;
        let changed = session.execute(sql, values).await?;
        session.commit().await.map(|()| changed)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Argument<'a> {
    Key(uuid::Uuid),
    Text(&'a str),
    Bytes(&'a [u8]),
    Number(u64),
    NumberOrNull(Option<u64>),
    Flag(bool),
}

pub(super) fn arguments<'a, D: Database>(values: &[Argument<'a>]) -> Result<D::Arguments>
where
    uuid::Uuid: Encode<'a, D> + Type<D>,
    &'a str: Encode<'a, D> + Type<D>,
    &'a [u8]: Encode<'a, D> + Type<D>,
    i64: Encode<'a, D> + Type<D>,
    Option<i64>: Encode<'a, D> + Type<D>,
    bool: Encode<'a, D> + Type<D>,
{
    let mut arguments = D::Arguments::default();
    for &value in values {
        match value {
            Argument::Key(key) => arguments.add(key),
            Argument::Text(text) => arguments.add(text),
            Argument::Bytes(bytes) => arguments.add(bytes),
            Argument::Number(number) => arguments.add(super::signed(number)),
            Argument::NumberOrNull(number) => arguments.add(number.map(super::signed)),
            Argument::Flag(flag) => arguments.add(flag),
        }
        .map_err(sqlx::Error::Encode)?;
    }
    Ok(arguments)
}
