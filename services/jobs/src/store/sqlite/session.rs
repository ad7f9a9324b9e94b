use async_trait::async_trait;
use sqlx::pool::PoolConnection;
use sqlx::{Sqlite, SqliteConnection, Transaction, query_with};

use crate::store::{Argument, Rows, Session, arguments};
use crate::{Error, Result};

pub(super) enum Open {
    Reading(PoolConnection<Sqlite>),
    Writing(Transaction<'static, Sqlite>),
    Committed,
}

impl Open {
    fn connection(&mut self) -> Result<&mut SqliteConnection> {
        match self {
            Self::Reading(connection) => Ok(connection),
            Self::Writing(transaction) => Ok(transaction),
            Self::Committed => Err(Error::Internal("a statement came after its commit")),
        }
    }
}

#[async_trait]
impl Session for Open {
    async fn execute(&mut self, sql: &'static str, values: &[Argument<'_>]) -> Result<u64> {
        Ok(query_with(sql, arguments::<Sqlite>(values)?)
            .execute(self.connection()?)
            .await?
            .rows_affected())
    }

    async fn rows(&mut self, sql: &'static str, values: &[Argument<'_>]) -> Result<Rows> {
        let statement = query_with(sql, arguments::<Sqlite>(values)?);
        Ok(Rows::Sqlite(statement.fetch_all(self.connection()?).await?))
    }

    async fn commit(&mut self) -> Result<()> {
        if let Self::Writing(transaction) = std::mem::replace(self, Self::Committed) {
            transaction.commit().await?;
        }
        Ok(())
    }
}
