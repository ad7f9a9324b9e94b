//! Tickets, which tell one worker to claim, and events, which tell waiters to look. Sending never
//! fails and never waits: what is lost only delays a job until the next poll.

mod memory;
mod redis;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::events::{Event, Events};
use crate::{JobId, Lane, Result};

/// The most tickets that a lane holds. Workers that find work go on without them.
const MAX_TICKETS: usize = 10_000;

/// Certificates for a `rediss://` URL, in PEM.
#[derive(Default)]
pub struct RedisTls {
    /// The authorities to trust, in place of the system's.
    pub ca: Option<Vec<u8>>,
    /// Our own certificate and key, if Redis asks for one.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// A way to dispatch.
pub struct Queue {
    pub(crate) backend: Box<dyn Backend>,
    pub(crate) events: Arc<Events>,
}

impl Queue {
    /// A queue within this process.
    pub fn memory() -> Self {
        let events = Arc::<Events>::default();
        Self { backend: Box::new(memory::Memory::new(events.clone())), events }
    }

    /// Redis streams. If Redis is away, now or later, that is logged and tried again.
    pub async fn redis(url: &str, tls: RedisTls) -> Result<Self> {
        let events = Arc::<Events>::default();
        Ok(Self {
            backend: Box::new(redis::Redis::connect(url, tls, events.clone()).await?),
            events,
        })
    }
}

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    fn enqueue(&self, lane: &Lane, id: JobId);
    fn publish(&self, id: JobId, event: Event);
    /// Waits up to `wait` for tickets, and takes up to `most` from each lane.
    async fn take(&self, lanes: &[Lane], most: usize, wait: Duration) -> usize;
    /// Waits briefly until all that was handed over has been sent.
    async fn flush(&self) {}
}
