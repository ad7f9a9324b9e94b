//! Tells workers, waiting callers and the metrics what has just happened to jobs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::events::{Event, Events};
use crate::job::ChangedJob;
use crate::metrics::Metrics;
use crate::{Error, JobId, Lane, Queue, Result, State, Subscription, queue};

/// A ticket wakes one worker, which wakes another if it leaves jobs behind. So a few tickets serve any number of jobs.
const MAX_TICKETS_AT_ONCE: usize = 8;

pub(crate) struct Notifier {
    pub(crate) queue: Box<dyn queue::Backend>,
    pub(crate) events: Arc<Events>,
    pub(crate) metrics: Metrics,
}

/// A tenant's feed is followed as if it were a job that ends again and again. No job has this id, so each poll for lost
/// events wakes the feed's readers too.
fn feed_id(tenant: &str) -> JobId {
    let hash = blake3::hash(tenant.as_bytes());
    uuid::Builder::from_custom_bytes(std::array::from_fn(|at| hash.as_bytes()[at])).into_uuid()
}

impl Notifier {
    pub(crate) fn new(Queue { backend, events }: Queue, metrics: Metrics) -> Self {
        Self { queue: backend, events, metrics }
    }

    /// Announces that this process has just queued these jobs again, or ended them. Returns whether there are any.
    pub(crate) fn announce(&self, jobs: &[ChangedJob]) -> bool {
        let (queued, ended): (Vec<_>, Vec<_>) =
            jobs.iter().partition(|job| job.state == State::Queued);
        self.send_tickets(queued.iter().map(|job| (&job.lane, job.token.id)));
        for job in &ended {
            self.metrics.ended(job);
            self.queue.publish(job.token.id, Event::Ended);
        }
        for tenant in ended.iter().map(|job| &job.tenant).collect::<HashSet<_>>() {
            self.queue.publish(feed_id(tenant), Event::Ended);
        }
        !jobs.is_empty()
    }

    /// Wakes workers for these queued jobs.
    pub(crate) fn send_tickets<'a>(&self, jobs: impl Iterator<Item = (&'a Lane, JobId)>) {
        let mut sent = HashMap::<_, usize>::new();
        for (lane, id) in jobs {
            let count = sent.entry(lane).or_default();
            if *count < MAX_TICKETS_AT_ONCE {
                *count += 1;
                self.queue.enqueue(lane, id);
            }
        }
    }

    pub(crate) fn subscribe_to_feed(&self, tenant: &str) -> Subscription {
        self.events.subscribe(feed_id(tenant))
    }

    /// Tells every replica if a write found the disk full. They might not find out for themselves, since
    /// a job's row can still fit where its proof does not.
    pub(crate) fn broadcast_if_disk_full<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Err(Error::DiskFull) = outcome {
            self.queue.publish(JobId::nil(), Event::DiskFull);
        }
        outcome
    }
}
