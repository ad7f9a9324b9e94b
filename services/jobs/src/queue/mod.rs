//! The queue, which carries tickets and events. A ticket tells one worker to claim jobs. An event
//! tells the tasks that wait for a job to read it again. Sending never fails and never blocks: a
//! lost message only delays a job until the next poll.

mod memory;
mod redis;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use prometheus::IntGauge;

use crate::events::{Event, Events};
use crate::{CertificateSource, JobId, Lane, Result};

/// The maximum number of tickets in a lane. A worker that finds jobs keeps claiming without
/// tickets.
const MAX_TICKETS: usize = 1000;

/// Carries tickets and events, either within one process or through Redis.
pub struct Queue {
    pub(crate) backend: Box<dyn Backend>,
    pub(crate) events: Arc<Events>,
}

impl Queue {
    /// Creates a queue that works only within this process.
    pub fn memory() -> Self {
        let events = Arc::<Events>::default();
        Self { backend: Box::new(memory::Memory::new(events.clone())), events }
    }

    /// Creates a queue on Redis streams. If Redis is unreachable, now or later, the queue logs that
    /// and keeps retrying.
    pub async fn redis(url: &str, tls: CertificateSource) -> Result<Self> {
        let events = Arc::<Events>::default();
        Ok(Self {
            backend: Box::new(redis::Redis::connect(url, tls, events.clone()).await?),
            events,
        })
    }

    /// Why Redis does not work.
    pub fn error(&self) -> Option<String> {
        self.backend.error()
    }
}

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    fn enqueue(&self, lane: &Lane, id: JobId);
    fn publish(&self, id: JobId, event: Event);
    /// Waits up to `wait` for tickets, takes up to `limit` from each lane, and returns how many it
    /// took.
    async fn take(&self, lanes: &[Lane], limit: usize, wait: Duration) -> usize;
    /// Waits briefly until every pending ticket and event has been sent.
    async fn flush(&self) {}
    /// Whether the queue's server works, if there is a server.
    fn up_gauge(&self) -> Option<IntGauge> {
        None
    }
    /// Why the queue's server does not work.
    fn error(&self) -> Option<String> {
        None
    }
}
