//! Connections whose every statement has a deadline.
//!
//! A connection can go silent without closing. If a statement or a transaction was not heard to end, its
//! connection is closed: returning that connection to the pool would make the pool wait on it for ever.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection as _, PgPool, Postgres, query, query_with, raw_sql};
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use super::CONNECT_TIMEOUT;
use crate::database::session::{RawSession, Rows};
use crate::database::value::{SqlValue, for_postgres};
use crate::{Error, LastSeen, Result};

/// A queue's tables swing between empty and huge faster than their statistics follow, and every
/// statement of ours has an index made for it. So each statement is planned once, to use that index.
///
/// The timeouts free the locks and the connections of a process that is paused or cut off.
const CONFIGURE: &str = "
    SELECT set_config('idle_in_transaction_session_timeout', $1, false),
           set_config('tcp_user_timeout', $2, false),
           set_config('tcp_keepalives_idle', '30', false),
           set_config('tcp_keepalives_interval', '10', false),
           set_config('enable_incremental_sort', 'off', false),
           set_config('plan_cache_mode', 'force_generic_plan', false),
           set_config('enable_seqscan', 'off', false),
           set_config('enable_bitmapscan', 'off', false),
           set_config('jit', 'off', false)";

pub(super) struct Connections {
    pool: PgPool,
    address: String,
    statement_timeout: Duration,
    answered: LastSeen,
}

pub(super) struct Connection<'a> {
    pool: &'a Connections,
    inner: PoolConnection<Postgres>,
    in_statement: bool,
    in_transaction: bool,
}

impl Connections {
    pub(super) fn new(
        options: &PgConnectOptions,
        connections: u32,
        lease: Duration,
        statement_timeout: Duration,
    ) -> Self {
        let idle_ms = (lease.as_millis() / 2).clamp(1, i32::MAX as u128);
        let unread_ms = lease.as_millis().clamp(5000, i32::MAX as u128);
        let pool = PgPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(CONNECT_TIMEOUT.min(statement_timeout))
            .after_connect(move |connection, _| {
                Box::pin(async move {
                    query(CONFIGURE)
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
        Self { pool, address, statement_timeout, answered: LastSeen::default() }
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

    pub(super) async fn close(&self) {
        self.pool.close().await;
    }
}

impl Connection<'_> {
    pub(super) async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        let answer =
            timeout(self.pool.statement_timeout, raw_sql("BEGIN").execute(&mut *self.inner)).await;
        self.check_answer(answer).map(drop)
    }

    fn check_answer<T>(&mut self, answer: Result<sqlx::Result<T>, Elapsed>) -> Result<T> {
        let Connections { address, statement_timeout, .. } = self.pool;
        self.in_statement = answer.is_err();
        let answer = answer.map_err(|_| {
            Error::Unreachable(format!(
                "PostgreSQL at {address} gave no answer in {statement_timeout:?}"
            ))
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
impl RawSession for Connection<'_> {
    async fn execute(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<u64> {
        let statement = query_with(sql, for_postgres(values)?);
        self.in_statement = true;
        let answer =
            timeout(self.pool.statement_timeout, statement.execute(&mut *self.inner)).await;
        Ok(self.check_answer(answer)?.rows_affected())
    }

    async fn rows(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<Rows> {
        let statement = query_with(sql, for_postgres(values)?);
        self.in_statement = true;
        let answer =
            timeout(self.pool.statement_timeout, statement.fetch_all(&mut *self.inner)).await;
        self.check_answer(answer).map(Rows::Postgres)
    }

    async fn commit(&mut self) -> Result<()> {
        self.in_statement = true;
        let commit = raw_sql("COMMIT").execute(&mut *self.inner);
        let answer = timeout(self.pool.statement_timeout, commit).await;
        self.check_answer(answer)?;
        self.in_transaction = false;
        Ok(())
    }
}
