use async_trait::async_trait;
use sqlx::pool::PoolConnection;
use sqlx::{Sqlite, SqliteConnection, Transaction, query_as_with, query_scalar_with, query_with};

use crate::store::{Argument, Session, arguments};
use crate::{Error, Registered, Result};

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

    async fn circuits(
        &mut self,
        sql: &'static str,
        values: &[Argument<'_>],
    ) -> Result<Vec<Registered>> {
        Ok(query_as_with(sql, arguments::<Sqlite>(values)?).fetch_all(self.connection()?).await?)
    }

    async fn chunk(
        &mut self,
        sql: &'static str,
        values: &[Argument<'_>],
    ) -> Result<Option<Vec<u8>>> {
        Ok(query_scalar_with(sql, arguments::<Sqlite>(values)?)
            .fetch_optional(self.connection()?)
            .await?)
    }

    async fn commit(&mut self) -> Result<()> {
        if let Self::Writing(transaction) = std::mem::replace(self, Self::Committed) {
            transaction.commit().await?;
        }
        Ok(())
    }
}
