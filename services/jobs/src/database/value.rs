//! The values of a statement's parameters, and how each database takes them.

use std::fmt;
use std::time::Duration;

use bytes::BytesMut;
use serde_json::{Value, json};
use sqlx::Arguments;
use sqlx::sqlite::SqliteArguments;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use uuid::Uuid;

use crate::Result;

/// A duration is in seconds for PostgreSQL, and in microseconds for SQLite. A list is an array for
/// PostgreSQL, and a JSON array for SQLite, with keys and bytes in hex.
pub(crate) enum SqlValue<'a> {
    Key(Option<Uuid>),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
    Number(Option<i64>),
    Flag(bool),
    Duration(Duration),
    KeyList(Vec<Option<Uuid>>),
    TextList(Vec<Option<&'a str>>),
    BytesList(Vec<&'a [u8]>),
    NumberList(Vec<Option<i64>>),
    FlagList(Vec<bool>),
}

/// Converts each argument into a [`SqlValue`].
macro_rules! values {
    ($($value:expr),* $(,)?) => {
        [$($crate::database::SqlValue::from($value)),*]
    };
}

pub(crate) use values;

macro_rules! conversions {
    ($($from:ty => |$value:ident| $conversion:expr;)*) => {
        $(impl<'a> From<$from> for SqlValue<'a> {
            fn from($value: $from) -> Self {
                $conversion
            }
        })*
    };
}

conversions! {
    Uuid => |key| Self::Key(Some(key));
    Option<Uuid> => |key| Self::Key(key);
    &'a str => |text| Self::Text(Some(text));
    &'a String => |text| Self::Text(Some(text));
    Option<&'a str> => |text| Self::Text(text);
    &'a [u8] => |bytes| Self::Bytes(bytes);
    &'a Vec<u8> => |bytes| Self::Bytes(bytes);
    i64 => |number| Self::Number(Some(number));
    u32 => |number| Self::Number(Some(number.into()));
    u64 => |number| Some(number).into();
    usize => |number| (number as u64).into();
    Option<u64> => |number| Self::Number(number.map(|it| it.try_into().unwrap_or(i64::MAX)));
    bool => |flag| Self::Flag(flag);
    Duration => |duration| Self::Duration(duration);
    &'a [Uuid] => |keys| Self::KeyList(keys.iter().copied().map(Some).collect());
    &'a [&'a str] => |texts| Self::TextList(texts.iter().copied().map(Some).collect());
    &'a [String] => |texts| Self::TextList(texts.iter().map(|text| Some(&text[..])).collect());
    &'a [i64] => |numbers| Self::NumberList(numbers.iter().copied().map(Some).collect());
}

impl<'a> SqlValue<'a> {
    /// Turns rows of single values into one list for each column. There must be at least one row.
    pub(crate) fn columns<const N: usize>(mut rows: impl Iterator<Item = [Self; N]>) -> [Self; N] {
        let mut columns = rows.next().expect("at least one row").map(Self::into_list);
        for row in rows {
            columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        }
        columns
    }

    /// Turns rows of single values into a JSON array of arrays, for SQLite. With one array for each column, it would parse
    /// them all again for each row.
    pub(crate) fn json_rows<const N: usize>(rows: impl Iterator<Item = [Self; N]>) -> String {
        let cell = |value| match value {
            Self::Key(key) => json!(key.map(hex::encode)),
            Self::Text(text) => json!(text),
            Self::Bytes(bytes) => json!(hex::encode(bytes)),
            Self::Number(number) => json!(number),
            _ => unreachable!("no row holds flags, durations or lists"),
        };
        Value::from_iter(rows.map(|row| Value::from_iter(row.map(cell)))).to_string()
    }

    fn into_list(self) -> Self {
        match self {
            Self::Key(key) => Self::KeyList(vec![key]),
            Self::Text(text) => Self::TextList(vec![text]),
            Self::Bytes(bytes) => Self::BytesList(vec![bytes]),
            Self::Number(number) => Self::NumberList(vec![number]),
            Self::Flag(flag) => Self::FlagList(vec![flag]),
            _ => unreachable!("no column holds durations or lists"),
        }
    }

    fn push(&mut self, value: Self) {
        match (self, value) {
            (Self::KeyList(list), Self::Key(key)) => list.push(key),
            (Self::TextList(list), Self::Text(text)) => list.push(text),
            (Self::BytesList(list), Self::Bytes(bytes)) => list.push(bytes),
            (Self::NumberList(list), Self::Number(number)) => list.push(number),
            (Self::FlagList(list), Self::Flag(flag)) => list.push(flag),
            _ => unreachable!("a column holds one type"),
        }
    }
}

/// Shows nothing, because the PostgreSQL client offers every value to the log.
impl fmt::Debug for SqlValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("..")
    }
}

impl SqlValue<'_> {
    pub(super) fn postgres_type(&self) -> Type {
        match self {
            Self::Key(_) => Type::UUID,
            Self::Text(_) => Type::TEXT,
            Self::Bytes(_) => Type::BYTEA,
            Self::Number(_) => Type::INT8,
            Self::Flag(_) => Type::BOOL,
            Self::Duration(_) => Type::FLOAT8,
            Self::KeyList(_) => Type::UUID_ARRAY,
            Self::TextList(_) => Type::TEXT_ARRAY,
            Self::BytesList(_) => Type::BYTEA_ARRAY,
            Self::NumberList(_) => Type::INT8_ARRAY,
            Self::FlagList(_) => Type::BOOL_ARRAY,
        }
    }
}

impl ToSql for SqlValue<'_> {
    fn to_sql(
        &self,
        wanted: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Key(key) => key.to_sql_checked(wanted, out),
            Self::Text(text) => text.to_sql_checked(wanted, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(wanted, out),
            Self::Number(number) => number.to_sql_checked(wanted, out),
            Self::Flag(flag) => flag.to_sql_checked(wanted, out),
            Self::Duration(duration) => duration.as_secs_f64().to_sql_checked(wanted, out),
            Self::KeyList(list) => list.to_sql_checked(wanted, out),
            Self::TextList(list) => list.to_sql_checked(wanted, out),
            Self::BytesList(list) => list.to_sql_checked(wanted, out),
            Self::NumberList(list) => list.to_sql_checked(wanted, out),
            Self::FlagList(list) => list.to_sql_checked(wanted, out),
        }
    }

    /// Each value checks its own type.
    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

pub(super) fn for_sqlite<'a>(
    values: impl IntoIterator<Item = &'a SqlValue<'a>>,
) -> Result<SqliteArguments> {
    let mut arguments = SqliteArguments::default();
    for value in values {
        match value {
            SqlValue::Key(key) => arguments.add(key),
            SqlValue::Text(text) => arguments.add(text),
            SqlValue::Bytes(bytes) => arguments.add(bytes),
            SqlValue::Number(number) => arguments.add(number),
            SqlValue::Flag(flag) => arguments.add(flag),
            SqlValue::Duration(time) => {
                arguments.add(time.as_micros().try_into().unwrap_or(i64::MAX))
            }
            SqlValue::KeyList(list) => {
                let list: Vec<_> = list.iter().map(|key| key.map(hex::encode)).collect();
                arguments.add(json!(list).to_string())
            }
            SqlValue::TextList(list) => arguments.add(json!(list).to_string()),
            SqlValue::BytesList(list) => {
                arguments.add(json!(list.iter().map(hex::encode).collect::<Vec<_>>()).to_string())
            }
            SqlValue::NumberList(list) => arguments.add(json!(list).to_string()),
            SqlValue::FlagList(list) => arguments.add(json!(list).to_string()),
        }
        .map_err(sqlx::Error::Encode)?;
    }
    Ok(arguments)
}
