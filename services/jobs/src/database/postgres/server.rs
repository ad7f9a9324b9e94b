//! One PostgreSQL server, with one pool of connections for each kind of work.

use std::sync::Arc;
use std::time::Duration;

use super::link::{Peer, Timeouts};
use super::pool::{Connections, Signals};
use super::target::Target;
use crate::database::{Pool, Session};
use crate::{Error, Result};

/// The pools have 23 connections in all, as the manual promises.
pub(super) const CALLER_CONNECTIONS: usize = 10;
const WORK_CONNECTIONS: usize = 10;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

const WAIT_BRIEFLY: &str = "SET LOCAL lock_timeout = 500";
/// Changes nothing, but needs all that a real write needs.
const TRY_A_WRITE: &str = "UPDATE jobs SET claim = claim WHERE false";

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
        let pool = |size, statement| {
            Connections::new(&target, &signals, size, Timeouts { statement, lease })
        };
        let probes = pool(1, PROBE_TIMEOUT);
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
        transaction.execute(WAIT_BRIEFLY, &[]).await?;
        transaction.execute(TRY_A_WRITE, &[]).await?;
        transaction.commit().await
    }

    pub(super) fn close_idle(&self, time: Duration) {
        for pool in [&self.callers, &self.work, &self.leases, &self.api_keys, &self.probes] {
            pool.close_idle(time);
        }
    }

    /// The error for a server that must take writes and does not.
    pub(super) fn read_only_error(&self) -> Error {
        Error::Unreachable(format!("PostgreSQL at {} is read-only", self.target.address))
    }
}
