//! PostgreSQL: connecting, migrating, and one pool of connections for each kind of work.

mod connection;
mod options;

use std::time::Duration;

use async_trait::async_trait;
use sqlx::{Connection, PgConnection, query_scalar};

use self::connection::Connections;
use super::{
    APPLIED_VERSION, Access, Dialect, Driver, Migrate, Pool, RawSession, migration_failed,
};
use crate::{Error, Result};

const CONNECTIONS: u32 = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

/// Each pool opens connections only as it needs them.
pub(super) struct Postgres {
    callers: Connections,
    work: Connections,
    leases: Connections,
    probes: Connections,
}

impl Postgres {
    pub(super) async fn connect(url: &str, migrate: Migrate, lease: Duration) -> Result<Self> {
        let options = options::parse(url)?;

        // A pool would hide the cause behind its own timeout.
        let unreachable = |why: String| {
            let (host, port) = (options.get_host(), options.get_port());
            Error::Startup(format!("cannot connect to PostgreSQL at {host}:{port}: {why}"))
        };
        let first =
            tokio::time::timeout(CONNECT_TIMEOUT, PgConnection::connect_with(&options)).await;
        let first = first.map_err(|_| unreachable(format!("no answer in {CONNECT_TIMEOUT:?}")))?;
        let mut first = first.map_err(|why| unreachable(why.to_string()))?;
        let migrator = proofmill_migrations::postgres();
        if migrate == Migrate::Apply
            || migrate
                .decide(&migrator, query_scalar(APPLIED_VERSION).fetch_one(&mut first).await)?
        {
            migrator.run_direct(None, &mut first, false).await.map_err(migration_failed)?;
        }
        first.close().await?;
        Ok(Self {
            callers: Connections::new(&options, CONNECTIONS, lease, STATEMENT_TIMEOUT),
            work: Connections::new(&options, CONNECTIONS, lease, STATEMENT_TIMEOUT),
            leases: Connections::new(&options, 2, lease, lease / 3),
            probes: Connections::new(&options, 1, lease, PROBE_TIMEOUT),
        })
    }
}

#[async_trait]
impl Driver for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    /// Two connections are left for callers who only read.
    fn max_writers(&self) -> usize {
        CONNECTIONS as usize - 2
    }

    async fn session(&self, pool: Pool, access: Access) -> Result<Box<dyn RawSession + '_>> {
        let connections = match pool {
            Pool::Callers => &self.callers,
            Pool::Work => &self.work,
            Pool::Leases => &self.leases,
            Pool::Probes => &self.probes,
        };
        let mut connection = connections.acquire().await?;
        if access == Access::Transaction {
            connection.begin().await?;
        }
        Ok(Box::new(connection))
    }

    async fn close(&self) {
        let Self { callers, work, leases, probes } = self;
        tokio::join!(callers.close(), work.close(), leases.close(), probes.close());
    }
}
