//! Reads a database row into a struct. sqlx can derive this, but only with a feature that compiles
//! SQLite, rustls and tokio a second time.

use std::fmt::Display;

/// Implements `FromRow` for the rows of both databases. Each field is written in one of three ways:
///
/// - `id` is the column of that name;
/// - `bytes as i64` is that column read as an `i64`, and converted with `TryFrom`;
/// - `lane = Lane::from_row(row)?` is any expression.
macro_rules! from_row {
    ($record:ty, |$row:ident| $fields:tt) => {
        from_row!(@impl $record, sqlx::postgres::PgRow, $row, $fields);
        from_row!(@impl $record, sqlx::sqlite::SqliteRow, $row, $fields);
    };
    (@impl $record:ty, $row_type:ty, $row:ident, {
        $($field:ident $(as $stored:ty)? $(= $value:expr)?),* $(,)?
    }) => {
        impl sqlx::FromRow<'_, $row_type> for $record {
            fn from_row($row: &$row_type) -> sqlx::Result<Self> {
                use sqlx::Row;
                Ok(Self { $($field: from_row!(@field $row, $field $(as $stored)? $(= $value)?)),* })
            }
        }
    };
    (@field $row:ident, $field:ident) => {
        $row.try_get(stringify!($field))?
    };
    (@field $row:ident, $field:ident as $stored:ty) => {
        $crate::database::convert::<$stored, _>(stringify!($field), from_row!(@field $row, $field))?
    };
    (@field $row:ident, $field:ident = $value:expr) => {
        $value
    };
}

pub(crate) use from_row;

pub(crate) fn convert<S, T: TryFrom<S, Error: Display>>(
    column: &str,
    stored: S,
) -> sqlx::Result<T> {
    T::try_from(stored).map_err(|why| sqlx::Error::ColumnDecode {
        index: column.into(),
        source: why.to_string().into(),
    })
}
