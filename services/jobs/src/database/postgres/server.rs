//! One PostgreSQL server, with one pool of connections for each kind of work.

use std::sync::Arc;
use std::time::Duration;

use super::link::{Peer, Timeouts};
use super::pool::{Connections, Signals, WhenSilent};
use super::target::Target;
use crate::database::{Pool, Session};
use crate::{Error, Result};

/// The pools have 23 connections in all, as the manual promises.
pub(super) const CALLER_CONNECTIONS: usize = 10;
const WORK_CONNECTIONS: usize = 10;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

const WAIT_BRIEFLY: &str = "SET LOCAL lock_timeout = 500";
/// Changes nothing, but needs the lock that a real write needs.
const LOCK_JOBS: &str = "UPDATE jobs SET claim = claim WHERE false";
/// Only a commit that changed something waits for the disk and for synchronous standbys.
const ADD_A_ROW: &str = "INSERT INTO probes VALUES (pg_backend_pid())";
const DELETE_THE_ROW: &str = "DELETE FROM probes WHERE backend = pg_backend_pid()";

pub(super) struct Server {
    pub(super) target: Arc<Target>,
    pub(super) peer: Peer,
    pub(super) signals: Arc<Signals>,
    callers: Connections,
    work: Connections,
    leases: Connections,
    api_keys: Connections,
    probes: Connections,
}

impl Server {
    pub(super) async fn connect(target: Arc<Target>, lease: Duration) -> Result<Self> {
        let signals = Arc::<Signals>::default();
        let pool_that = |when_silent, size, statement| {
            Connections::new(&target, &signals, size, Timeouts { statement, lease }, when_silent)
        };
        let pool = |size, statement| pool_that(WhenSilent::Wait, size, statement);
        let probes = pool_that(WhenSilent::Cancel, 1, PROBE_TIMEOUT);
        let peer = probes.acquire().await?.peer()?;
        Ok(Self {
            callers: pool(CALLER_CONNECTIONS, STATEMENT_TIMEOUT),
            work: pool(WORK_CONNECTIONS, STATEMENT_TIMEOUT),
            leases: pool(1, lease / 3),
            api_keys: pool(1, PROBE_TIMEOUT),
            probes,
            peer,
            target,
            signals,
        })
    }

    pub(super) fn pool(&self, pool: Pool) -> &Connections {
        match pool {
            Pool::Callers => &self.callers,
            Pool::Work => &self.work,
            Pool::Leases => &self.leases,
            Pool::ApiKeys => &self.api_keys,
        }
    }

    /// Succeeds if the server would take a write to `jobs` now.
    pub(super) async fn probe(&self) -> Result<()> {
        let mut connection = self.probes.acquire().await?;
        connection.begin().await?;
        let mut transaction = Session(Box::new(connection));
        for sql in [WAIT_BRIEFLY, LOCK_JOBS, ADD_A_ROW, DELETE_THE_ROW] {
            transaction.execute(sql, &[]).await?;
        }
        transaction.commit().await.map(|()| self.signals.passed_a_probe.notify_waiters())
    }

    pub(super) fn close_idle(&self, time: Duration) {
        for pool in [&self.callers, &self.work, &self.leases, &self.api_keys, &self.probes] {
            pool.close_idle(time);
        }
    }

    /// The error for a probe that has taken too long.
    pub(super) fn silence_error(&self) -> Error {
        Error::Unreachable(format!(
            "PostgreSQL at {} committed no write in {PROBE_TIMEOUT:?}: it is silent, very slow, \
             or waiting for a synchronous standby",
            self.target.address
        ))
    }

    /// The error for a server that must take writes and does not.
    pub(super) fn read_only_error(&self) -> Error {
        Error::Unreachable(format!("PostgreSQL at {} is read-only", self.target.address))
    }
}
