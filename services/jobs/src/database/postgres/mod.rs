//! PostgreSQL: finds the server that takes writes, and finds it again after a failover.

mod link;
mod migrate;
mod pool;
mod server;
mod target;
mod tls;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use self::server::{CALLER_CONNECTIONS, PROBE_TIMEOUT, Server};
use self::target::Target;
use super::health::{Health, PROBE_EVERY};
use super::{Access, Dialect, Driver, Migrate, Pool, RawSession};
use crate::{Error, Result};

const MAX_IDLE_TIME: Duration = Duration::from_secs(600);
/// Each host of a URL is tried this much later than the one before. So if two take writes, every process takes the same.
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) struct Postgres {
    targets: Vec<Arc<Target>>,
    lease: Duration,
    current: Mutex<Arc<Server>>,
}

impl Postgres {
    pub(super) async fn connect(url: &str, migrate: Migrate, lease: Duration) -> Result<Self> {
        let targets = target::parse(url, |name| std::env::var(name).ok())?;
        let targets: Vec<_> = targets.into_iter().map(Arc::new).collect();
        let server = first_server(&targets, lease).await?;
        migrate::run(&server.target, migrate).await?;
        Ok(Self { targets, lease, current: Mutex::new(server.into()) })
    }

    fn current(&self) -> Arc<Server> {
        self.current.lock().clone()
    }

    /// Connects anew to every host, until one takes writes. Each round starts on time, so that a silent host, or an
    /// old address of a name, delays nothing.
    async fn find_writable(&self, health: &Health) -> Server {
        let attempt = async |position| {
            let server = connect_in_turn(&self.targets, position, self.lease).await?;
            match server.probe().await {
                Err(Error::ReadOnly) => Err(server.read_only_error()),
                probed => probed.map(|()| server),
            }
        };
        let (mut attempts, mut rounds) = (FuturesUnordered::new(), interval(PROBE_EVERY));
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = rounds.tick() => attempts.extend((0..self.targets.len()).map(attempt)),
                Some(found) = attempts.next() => match found {
                    Ok(server) => return server,
                    Err(error) => health.report(Err(error)),
                },
            }
        }
    }
}

async fn connect_in_turn(
    targets: &[Arc<Target>],
    position: usize,
    lease: Duration,
) -> Result<Server> {
    sleep(HEAD_START * position as u32).await;
    Server::connect(targets[position].clone(), lease).await
}

/// The first host that takes writes. A process may start while none does, unless its URL forbids that.
async fn first_server(targets: &[Arc<Target>], lease: Duration) -> Result<Server> {
    let mut attempts: FuturesUnordered<_> =
        (0..targets.len()).map(|position| connect_in_turn(targets, position, lease)).collect();
    let (mut read_only, mut causes) = (None, Vec::new());
    while let Some(found) = attempts.next().await {
        match found {
            Ok(server) if !server.peer.is_read_only => return Ok(server),
            Ok(server) if !server.target.must_take_writes => read_only = Some(server),
            Ok(server) => causes.push(server.read_only_error().to_string()),
            Err(error) => causes.push(error.to_string()),
        }
    }
    read_only.ok_or_else(|| Error::Startup(causes.join("; ")))
}

#[async_trait]
impl Driver for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    /// Two connections are left for callers who only read.
    fn max_writers(&self) -> usize {
        CALLER_CONNECTIONS - 2
    }

    async fn session(&self, pool: Pool, access: Access) -> Result<Box<dyn RawSession + '_>> {
        let mut connection = self.current().pool(pool).acquire().await?;
        if access == Access::Transaction {
            connection.begin().await?;
        }
        Ok(Box::new(connection))
    }

    async fn probe(&self) -> Result<()> {
        let current = self.current();
        let probed =
            timeout(PROBE_TIMEOUT, current.probe()).await.map_err(|_| current.silence_error())?;
        probed.map_err(|why| Error::Unreachable(format!("cannot write to the table jobs: {why}")))
    }

    async fn watch(&self, health: &Health) {
        loop {
            let current = self.current();
            let mut probe = pin!(current.probe().fuse());
            match timeout(PROBE_TIMEOUT, &mut probe).await {
                Ok(Ok(())) => {
                    health.report(Ok(()));
                    current.close_idle(MAX_IDLE_TIME);
                    // Another connection may have reached a read-only server, although the probe's did not.
                    let refused = current.signals.refused_a_write.notified();
                    if timeout(PROBE_EVERY, refused).await.is_err() {
                        continue;
                    }
                }
                Ok(Err(error)) => health.report(Err(error)),
                Err(_) => health.report(Err(current.silence_error())),
            }
            current.close_idle(Duration::ZERO);
            let found = tokio::select! {
                found = self.find_writable(health) => found,
                // The probe may only be slow to connect.
                Ok(()) = probe => continue,
            };
            // New pools beside busy old ones would pile connections onto a server that is only slow.
            if (&found.target.address, &found.peer.started)
                == (&current.target.address, &current.peer.started)
            {
                current.close_idle(Duration::ZERO);
            } else {
                tracing::info!(
                    address = found.target.address,
                    "PostgreSQL has restarted or failed over"
                );
                let successor = found.peer.started.clone();
                *self.current.lock() = found.into();
                current.signals.successor.set(successor).ok();
            }
        }
    }

    async fn close(&self) {
        self.current().close_idle(Duration::ZERO);
    }
}
