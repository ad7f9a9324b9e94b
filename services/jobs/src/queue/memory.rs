use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Backend, MAX_TICKETS};
use crate::events::{Event, Events};
use crate::{JobId, Lane};

pub(super) struct Memory {
    tickets: Mutex<HashMap<Lane, usize>>,
    added: Notify,
    events: Arc<Events>,
}

impl Memory {
    pub(super) fn new(events: Arc<Events>) -> Self {
        Self { tickets: Mutex::default(), added: Notify::new(), events }
    }

    fn try_take(&self, lanes: &[Lane], limit: usize) -> usize {
        let mut tickets = self.tickets.lock();
        let held = tickets.iter_mut().filter(|(lane, _)| lanes.contains(lane));
        held.map(|(_, count)| std::mem::replace(count, count.saturating_sub(limit)).min(limit))
            .sum()
    }
}

#[async_trait]
impl Backend for Memory {
    fn enqueue(&self, lane: &Lane, _: JobId) {
        let mut tickets = self.tickets.lock();
        let count = tickets.entry(lane.clone()).or_default();
        *count = MAX_TICKETS.min(*count + 1);
        self.added.notify_waiters();
    }

    fn publish(&self, id: JobId, event: Event) {
        self.events.deliver(id, event);
    }

    async fn take(&self, lanes: &[Lane], limit: usize, wait: Duration) -> usize {
        let taking = async {
            loop {
                let added = self.added.notified();
                match self.try_take(lanes, limit) {
                    0 => added.await,
                    taken => return taken,
                }
            }
        };
        tokio::time::timeout(wait, taking).await.unwrap_or(0)
    }
}
