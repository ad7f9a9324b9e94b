//! One connection to PostgreSQL, made directly or through a pooler such as PgBouncer.
//!
//! A pooler may give each transaction to another backend, which has neither our settings nor our prepared statements.
//! So through a pooler, every statement is sent whole, in a transaction that begins with the settings.

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::join3;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, RowStream, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::target::Target;
use crate::database::SqlValue;
use crate::{Conflict, Error, Result};

pub(super) type Answer<T> = Result<T, tokio_postgres::Error>;

/// A pooler opens its own connections, so the server does not see the parameters that we start with.
const DESCRIBE: &str = "
    SELECT bool_and(source = 'client'), pg_postmaster_start_time()::text,
           current_setting('transaction_read_only')::boolean
    FROM pg_settings WHERE name IN ('application_name', 'client_encoding')";

/// A queue's tables swing between empty and huge faster than their statistics follow, and every
/// statement of ours has an index made for it. So each statement is planned once, to use that index.
const PLANNING: [&str; 5] = [
    "plan_cache_mode = force_generic_plan",
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "enable_incremental_sort = off",
    "jit = off",
];

/// The limits that the server puts on one connection.
#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    /// The server itself must end a slow statement. A backend that waits for a lock does not notice a closed socket.
    pub(super) statement: Duration,
    /// A process that is paused or cut off loses its locks and its connections within this time.
    pub(super) lease: Duration,
}

impl Timeouts {
    fn settings(self, is_direct: bool) -> String {
        let ms = |time: Duration| time.as_millis().clamp(1, i32::MAX as u128);
        let mut settings = vec![
            format!("statement_timeout = {}", ms(self.statement)),
            format!("idle_in_transaction_session_timeout = {}", ms(self.lease / 2)),
        ];
        settings.extend(PLANNING.map(String::from));
        if is_direct {
            settings.push(format!("tcp_user_timeout = {}", ms(self.lease).max(5000)));
            settings
                .extend(["tcp_keepalives_idle = 30".into(), "tcp_keepalives_interval = 10".into()]);
        }
        let set = if is_direct { "SET" } else { "SET LOCAL" };
        settings.iter().map(|setting| format!("{set} {setting};")).collect()
    }
}

/// The server, as a new connection found it.
#[derive(Clone)]
pub(super) struct Peer {
    /// When the server started. One address may lead to one server today, and to another after a failover.
    pub(super) started: Arc<str>,
    pub(super) is_read_only: bool,
}

pub(super) struct Link {
    pub(super) client: Client,
    pub(super) peer: Peer,
    /// The SQL that begins a transaction.
    pub(super) begin: String,
    /// `None` through a pooler.
    prepared: Option<HashMap<&'static str, Statement>>,
    _socket: AbortOnDropHandle<Answer<()>>,
}

impl Link {
    /// Connects. Without `timeouts`, statements have the server's own settings.
    pub(super) async fn open(target: &Target, timeouts: Option<Timeouts>) -> Result<Self> {
        let Target { address, config, tls, connect_timeout, .. } = target;
        let failed = |why: String| {
            Error::Unreachable(format!("cannot connect to PostgreSQL at {address}: {why}"))
        };
        let tls = MakeRustlsConnect::new(tls.config().map_err(failed)?);
        let opening = async {
            let (client, socket) = config.connect(tls).await.map_err(|why| cause(&why))?;
            let _socket = AbortOnDropHandle::new(tokio::spawn(socket));
            let (is_direct, peer) = describe(&client).await.map_err(|why| cause(&why))?;
            let settings =
                timeouts.map(|timeouts| timeouts.settings(is_direct)).unwrap_or_default();
            if is_direct {
                client.batch_execute(&settings).await.map_err(|why| cause(&why))?;
                return Ok(Self {
                    client,
                    peer,
                    begin: "BEGIN".into(),
                    prepared: Some(HashMap::new()),
                    _socket,
                });
            }
            let begin = format!("BEGIN; {settings}");
            let trial = async {
                client.batch_execute(&begin).await.and(client.batch_execute("COMMIT").await)
            };
            trial.await.map_err(|why| {
                format!(
                    "it is a pooler, such as PgBouncer, that refuses a transaction ({}); \
                     pool by session or by transaction",
                    cause(&why)
                )
            })?;
            Ok(Self { client, peer, begin, prepared: None, _socket })
        };
        let opened = timeout(*connect_timeout, opening).await;
        opened.unwrap_or_else(|_| Err(format!("no answer in {connect_timeout:?}"))).map_err(failed)
    }

    /// Asks the server to end the running statement, and closes the connection.
    pub(super) async fn cancel(self, target: &Target) {
        if let Ok(tls) = target.tls.config() {
            let token = self.client.cancel_token();
            let request = token.cancel_query(MakeRustlsConnect::new(tls));
            timeout(target.connect_timeout, request).await.ok();
        }
    }

    /// Runs a statement, and returns its rows with the number of rows that it changed.
    pub(super) async fn run(
        &mut self,
        sql: &'static str,
        values: &[SqlValue<'_>],
        in_transaction: bool,
    ) -> Answer<(Vec<Row>, u64)> {
        let Self { client, begin, prepared, .. } = self;
        let types = values.iter().map(SqlValue::postgres_type);
        let parameters = values.iter().map(|value| value as &(dyn ToSql + Sync));
        if let Some(prepared) = prepared {
            let statement = match prepared.get(sql) {
                Some(statement) => statement.clone(),
                None => {
                    let statement = client.prepare_typed(sql, &types.collect::<Vec<_>>()).await?;
                    prepared.entry(sql).or_insert(statement).clone()
                }
            };
            return collect(client.query_raw(&statement, parameters.collect::<Vec<_>>()).await?)
                .await;
        }
        let parameters: Vec<_> = parameters.zip(types).collect();
        let statement = async { collect(client.query_typed_raw(sql, parameters).await?).await };
        if in_transaction {
            return statement.await;
        }
        // All three are sent at once. After a failure, COMMIT rolls back.
        let (begun, ran, committed) =
            join3(client.batch_execute(begin), statement, client.batch_execute("COMMIT")).await;
        begun.and(ran).and_then(|answer| committed.map(|()| answer))
    }
}

/// Returns whether the connection is direct, and what it leads to.
async fn describe(client: &Client) -> Answer<(bool, Peer)> {
    let row = client.query_typed_one(DESCRIBE, &[]).await?;
    Ok((
        row.try_get(0)?,
        Peer { started: row.try_get::<_, &str>(1)?.into(), is_read_only: row.try_get(2)? },
    ))
}

async fn collect(stream: RowStream) -> Answer<(Vec<Row>, u64)> {
    let mut stream = std::pin::pin!(stream);
    let rows = stream.as_mut().try_collect().await?;
    Ok((rows, stream.rows_affected().unwrap_or(0)))
}

/// An error's text, without the server's detail, which can quote a row.
fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        /// The classes for connections, a transaction that idled too long, resources, locks, and timeouts or shutting down.
        const OUTAGES: [&str; 5] = ["08", "25P03", "53", "55P03", "57"];
        let unreachable = || Self::Unreachable(format!("cannot use PostgreSQL: {}", cause(&error)));
        match error.code() {
            None => unreachable(),
            Some(&SqlState::DISK_FULL) => Self::DiskFull,
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => Self::ReadOnly,
            Some(&SqlState::UNIQUE_VIOLATION) => Self::Conflict(Conflict::Duplicate),
            Some(&SqlState::FOREIGN_KEY_VIOLATION) => Self::Conflict(Conflict::MissingRow),
            Some(&SqlState::T_R_DEADLOCK_DETECTED) => Self::Conflict(Conflict::Deadlock),
            Some(state) if OUTAGES.iter().any(|class| state.code().starts_with(class)) => {
                unreachable()
            }
            Some(_) => Self::Database(cause(&error)),
        }
    }
}
