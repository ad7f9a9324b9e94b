//! A pool of connections whose every statement has a deadline.
//!
//! A connection keeps its place in the pool until the server has finished with it, even if its caller has gone.
//! Otherwise each caller who gave up on a lock would leave a backend behind.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use deadpool::Runtime;
use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};
use tokio::sync::{Notify, SetOnce};
use tokio::time::timeout;
use tokio_postgres::Row;

use super::link::{Answer, Link, Peer, Timeouts};
use super::target::Target;
use crate::database::SqlValue;
use crate::database::session::{RawSession, Rows};
use crate::{Error, LastSeen, Result};

const MAX_WAIT: Duration = Duration::from_secs(10);
const LOST: Error = Error::Internal("a connection was used after it was lost");

/// What all the connections to one server share.
#[derive(Default)]
pub(super) struct Signals {
    /// The start time of the server that has taken over. Setting it ends every wait for another server.
    pub(super) successor: SetOnce<Arc<str>>,
    /// Tells the watcher that a write was refused as read-only.
    pub(super) refused_a_write: Notify,
    pub(super) passed_a_probe: Notify,
}

/// What to do with a connection whose statement got no answer in time. Just closing it could leave its backend
/// behind: a commit that waits for a standby obeys no timeout, and does not notice a closed socket.
#[derive(Clone, Copy)]
pub(super) enum WhenSilent {
    /// Keep its place in the pool until the server passes a probe or is replaced.
    Wait,
    /// Ask the server to cancel. That makes a commit visible although no standby has it, so it is only for probes.
    Cancel,
}

struct Opener {
    target: Arc<Target>,
    timeouts: Timeouts,
    signals: Arc<Signals>,
    when_silent: WhenSilent,
    answered: LastSeen,
}

impl managed::Manager for Opener {
    type Type = Link;
    type Error = Error;

    async fn create(&self) -> Result<Link> {
        Link::open(&self.target, Some(self.timeouts)).await
    }

    async fn recycle(&self, link: &mut Link, _: &Metrics) -> RecycleResult<Error> {
        if link.client.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}

impl Opener {
    /// Waits a little longer than the server's own timeout, whose error is the better one.
    async fn in_time<T>(&self, peer: &Peer, work: impl Future<Output = T>) -> Result<T> {
        let limit = self.timeouts.statement.saturating_add(self.timeouts.statement / 10);
        self.unless_replaced(Some(peer), timeout(limit, work)).await?.map_err(|_| {
            Error::Unreachable(format!(
                "PostgreSQL at {} gave no answer in {limit:.1?}",
                self.target.address
            ))
        })
    }

    async fn close_silent(&self, link: Object<Self>) {
        match self.when_silent {
            WhenSilent::Wait => {
                tokio::select! {
                    () = self.signals.passed_a_probe.notified() => {}
                    _ = self.signals.successor.wait() => {}
                    _ = link.client.batch_execute("") => {}
                }
                drop(Object::take(link));
            }
            WhenSilent::Cancel => Object::take(link).cancel(&self.target).await,
        }
    }

    /// After a restart, some connections of the old pools already lead to the new server. Their work goes on.
    async fn unless_replaced<T>(
        &self,
        peer: Option<&Peer>,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        let is_left_behind =
            async { Some(self.signals.successor.wait().await) != peer.map(|peer| &peer.started) };
        tokio::select! {
            biased;
            done = work => Ok(done),
            true = is_left_behind => Err(Error::Unreachable("PostgreSQL has restarted or failed over".into())),
        }
    }
}

/// Opens connections only as it needs them.
pub(super) struct Connections(managed::Pool<Opener>);

impl Connections {
    pub(super) fn new(
        target: &Arc<Target>,
        signals: &Arc<Signals>,
        size: usize,
        timeouts: Timeouts,
        when_silent: WhenSilent,
    ) -> Self {
        let opener = Opener {
            target: target.clone(),
            timeouts,
            signals: signals.clone(),
            when_silent,
            answered: LastSeen::default(),
        };
        let pool = managed::Pool::builder(opener)
            .max_size(size)
            .queue_mode(QueueMode::Lifo)
            .wait_timeout(Some(MAX_WAIT.min(timeouts.statement)))
            .runtime(Runtime::Tokio1);
        Self(pool.build().expect("the runtime is named"))
    }

    pub(super) async fn acquire(&self) -> Result<Connection> {
        let opener = self.0.manager();
        match opener.unless_replaced(None, self.0.get()).await? {
            Ok(link) => Ok(Connection {
                pool: self.0.clone(),
                link: Some(link),
                in_statement: false,
                in_transaction: false,
            }),
            Err(PoolError::Backend(error)) => Err(error),
            Err(_) if opener.answered.is_within(Duration::from_secs(1)) => Err(Error::Overloaded),
            Err(_) => Err(Error::Unreachable(format!(
                "every connection to PostgreSQL at {} is waiting: it is down, locked or too busy",
                opener.target.address
            ))),
        }
    }

    /// Closes the connections that have not been used for this long.
    pub(super) fn close_idle(&self, time: Duration) {
        self.0.retain(|_, metrics| metrics.last_used() < time);
    }
}

pub(super) struct Connection {
    pool: managed::Pool<Opener>,
    /// `None` once the connection has gone silent.
    link: Option<Object<Opener>>,
    in_statement: bool,
    in_transaction: bool,
}

impl Connection {
    pub(super) fn peer(&self) -> Result<Peer> {
        self.link.as_ref().map(|link| link.peer.clone()).ok_or(LOST)
    }

    pub(super) async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        self.exchange(async |link| link.client.batch_execute(&link.begin).await).await
    }

    async fn run(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<(Vec<Row>, u64)> {
        let in_transaction = self.in_transaction;
        self.exchange(async move |link| link.run(sql, values, in_transaction).await).await
    }

    async fn exchange<T>(&mut self, work: impl AsyncFnOnce(&mut Link) -> Answer<T>) -> Result<T> {
        let link = self.link.as_mut().ok_or(LOST)?;
        let opener = self.pool.manager();
        self.in_statement = true;
        let answer = opener.in_time(&link.peer.clone(), work(link)).await;
        self.in_statement = false;
        if let Some(link) = self.link.take_if(|_| answer.is_err()) {
            let pool = self.pool.clone();
            tokio::spawn(async move { pool.manager().close_silent(link).await });
        }
        match answer?.map_err(Error::from) {
            Ok(answer) => {
                opener.answered.mark();
                Ok(answer)
            }
            Err(Error::ReadOnly) => {
                opener.signals.refused_a_write.notify_one();
                Err(Error::ReadOnly)
            }
            Err(error) => Err(error),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(link) = self.link.take().filter(|_| self.in_statement || self.in_transaction)
        else {
            return;
        };
        // The answer to an empty statement comes after the answer to the unfinished one.
        let (pool, sql) = (self.pool.clone(), if self.in_transaction { "ROLLBACK" } else { "" });
        tokio::spawn(async move {
            let opener = pool.manager();
            match opener.in_time(&link.peer, link.client.batch_execute(sql)).await {
                Ok(Ok(())) => {}
                Ok(Err(_)) => drop(Object::take(link)),
                Err(_) => opener.close_silent(link).await,
            }
        });
    }
}

#[async_trait]
impl RawSession for Connection {
    async fn execute(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<u64> {
        Ok(self.run(sql, values).await?.1)
    }

    async fn rows(&mut self, sql: &'static str, values: &[SqlValue<'_>]) -> Result<Rows> {
        Ok(Rows::Postgres(self.run(sql, values).await?.0))
    }

    async fn commit(&mut self) -> Result<()> {
        self.exchange(async |link| link.client.batch_execute("COMMIT").await).await?;
        self.in_transaction = false;
        Ok(())
    }
}
