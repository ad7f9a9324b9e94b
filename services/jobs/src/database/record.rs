//! Reads a row of either database into a struct or a tuple.

use std::fmt::Display;

use sqlx::sqlite::SqliteRow;
use sqlx::{ColumnIndex, Decode, Row as _, Sqlite, Type};
use tokio_postgres::row::RowIndex;
use tokio_postgres::types::FromSqlOwned;

use crate::{Error, Result};

pub(crate) enum Row<'a> {
    Postgres(&'a tokio_postgres::Row),
    Sqlite(&'a SqliteRow),
}

/// A type that a column of either database can be read as.
pub(crate) trait Column: FromSqlOwned + for<'r> Decode<'r, Sqlite> + Type<Sqlite> {}

impl<T: FromSqlOwned + for<'r> Decode<'r, Sqlite> + Type<Sqlite>> Column for T {}

impl Row<'_> {
    /// The column with this name or position.
    pub(crate) fn get<T: Column>(
        &self,
        column: impl RowIndex + ColumnIndex<SqliteRow> + Display + Copy,
    ) -> Result<T> {
        match self {
            Self::Postgres(row) => row.try_get(column).map_err(|why| unreadable(column, why)),
            Self::Sqlite(row) => row.try_get(column).map_err(|why| unreadable(column, why)),
        }
    }

    /// The column read as an `S`, and converted.
    pub(crate) fn convert<S: Column, T: TryFrom<S, Error: Display>>(
        &self,
        column: &str,
    ) -> Result<T> {
        T::try_from(self.get(column)?).map_err(|why| unreadable(column, why))
    }
}

fn unreadable(column: impl Display, why: impl Display) -> Error {
    Error::Database(format!("cannot read the column {column}: {why}"))
}

/// A type that a row can be read as.
pub(crate) trait Record: Sized {
    fn from_row(row: &Row) -> Result<Self>;
}

impl Record for () {
    fn from_row(_: &Row) -> Result<Self> {
        Ok(())
    }
}

impl<A: Column> Record for (A,) {
    fn from_row(row: &Row) -> Result<Self> {
        Ok((row.get(0)?,))
    }
}

impl<A: Column, B: Column> Record for (A, B) {
    fn from_row(row: &Row) -> Result<Self> {
        Ok((row.get(0)?, row.get(1)?))
    }
}

/// Implements [`Record`] for a struct. Each field is written in one of three ways:
///
/// - `id` is the column of that name;
/// - `bytes as i64` is that column read as an `i64`, and converted with `TryFrom`;
/// - `lane = Lane::from_row(row)?` is any expression.
macro_rules! from_row {
    ($record:ty, |$row:ident| { $($field:ident $(as $stored:ty)? $(= $value:expr)?),* $(,)? }) => {
        impl $crate::database::Record for $record {
            fn from_row($row: &$crate::database::Row) -> $crate::Result<Self> {
                Ok(Self { $($field: from_row!(@field $row, $field $(as $stored)? $(= $value)?)),* })
            }
        }
    };
    (@field $row:ident, $field:ident) => {
        $row.get(stringify!($field))?
    };
    (@field $row:ident, $field:ident as $stored:ty) => {
        $row.convert::<$stored, _>(stringify!($field))?
    };
    (@field $row:ident, $field:ident = $value:expr) => {
        $value
    };
}

pub(crate) use from_row;
