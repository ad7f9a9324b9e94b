//! Connections whose every statement has a deadline.
//!
//! A connection can go silent without closing. One that has not been heard to finish its statement
//! or its transaction is never used again: handing it back would have the pool wait on it for ever.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgRow};
use sqlx::query::QueryAs;
use sqlx::{Connection as _, FromRow, PgPool, Postgres, query, query_with, raw_sql};
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use super::{CONNECT_TIMEOUT, sql};
use crate::store::{Argument, Rows, Session, arguments};
use crate::{Error, LastSeen, Result};

type Query<'q, T> = QueryAs<'q, Postgres, T, PgArguments>;

pub(super) struct Pool {
    pool: PgPool,
    address: String,
    /// How long a statement may take.
    patience: Duration,
    answered: LastSeen,
}

pub(super) struct Connection<'a> {
    pool: &'a Pool,
    inner: PoolConnection<Postgres>,
    in_statement: bool,
    in_transaction: bool,
}

impl Pool {
    pub(super) fn new(
        options: &PgConnectOptions,
        connections: u32,
        lease: Duration,
        patience: Duration,
    ) -> Self {
        let idle_ms = (lease.as_millis() / 2).clamp(1, i32::MAX as u128);
        let unread_ms = lease.as_millis().clamp(5000, i32::MAX as u128);
        let pool = PgPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(CONNECT_TIMEOUT.min(patience))
            .after_connect(move |connection, _| {
                Box::pin(async move {
                    query(sql::CONFIGURE)
                        .bind(idle_ms.to_string())
                        .bind(unread_ms.to_string())
                        .execute(connection)
                        .await
                        .map(drop)
                })
            })
            // A connection in steady use needs no round trip to show that it is alive.
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                Box::pin(async move {
                    if state.idle_for > Duration::from_secs(1) {
                        connection.ping().await?;
                    }
                    Ok(true)
                })
            })
            .connect_lazy_with(options.clone());
        let address = format!("{}:{}", options.get_host(), options.get_port());
        Self { pool, address, patience, answered: LastSeen::default() }
    }

    pub(super) async fn acquire(&self) -> Result<Connection<'_>> {
        match self.pool.acquire().await {
            Ok(inner) => {
                Ok(Connection { pool: self, inner, in_statement: false, in_transaction: false })
            }
            Err(sqlx::Error::PoolTimedOut) if self.answered.is_within(Duration::from_secs(1)) => {
                Err(Error::Overloaded)
            }
            Err(sqlx::Error::PoolTimedOut) => Err(Error::Unreachable(format!(
                "cannot reach PostgreSQL at {}: it is down, or too busy",
                self.address
            ))),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn all<T>(&self, rows: Query<'_, T>) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        self.acquire().await?.all(rows).await
    }

    pub(super) async fn close(&self) {
        self.pool.close().await;
    }
}

impl Connection<'_> {
    pub(super) async fn all<T>(&mut self, rows: Query<'_, T>) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        self.in_statement = true;
        let answer = timeout(self.pool.patience, rows.fetch_all(&mut *self.inner)).await;
        self.heard(answer)
    }

    pub(super) async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        let answer = timeout(self.pool.patience, raw_sql("BEGIN").execute(&mut *self.inner)).await;
        self.heard(answer).map(drop)
    }

    fn heard<T>(&mut self, answer: Result<sqlx::Result<T>, Elapsed>) -> Result<T> {
        let Pool { address, patience, .. } = self.pool;
        self.in_statement = answer.is_err();
        let answer = answer.map_err(|_| {
            Error::Unreachable(format!("PostgreSQL at {address} gave no answer in {patience:?}"))
        })??;
        self.pool.answered.mark();
        Ok(answer)
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        if self.in_statement || self.in_transaction {
            self.inner.close_on_drop();
        }
    }
}

#[async_trait]
impl Session for Connection<'_> {
    async fn execute(&mut self, sql: &'static str, values: &[Argument<'_>]) -> Result<u64> {
        let statement = query_with(sql, arguments::<Postgres>(values)?);
        self.in_statement = true;
        let answer = timeout(self.pool.patience, statement.execute(&mut *self.inner)).await;
        Ok(self.heard(answer)?.rows_affected())
    }

    async fn rows(&mut self, sql: &'static str, values: &[Argument<'_>]) -> Result<Rows> {
        let statement = query_with(sql, arguments::<Postgres>(values)?);
        self.in_statement = true;
        let answer = timeout(self.pool.patience, statement.fetch_all(&mut *self.inner)).await;
        self.heard(answer).map(Rows::Postgres)
    }

    async fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT", &[]).await?;
        self.in_transaction = false;
        Ok(())
    }
}
