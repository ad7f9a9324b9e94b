//! Tells workers, waiting callers and the metrics what has just happened to a job.

use std::sync::Arc;

use crate::events::{Event, Events};
use crate::metrics::Metrics;
use crate::{Error, Job, JobId, Queue, Result, State, queue};

pub(crate) struct Notifier {
    pub(crate) queue: Box<dyn queue::Backend>,
    pub(crate) events: Arc<Events>,
    pub(crate) metrics: Metrics,
}

impl Notifier {
    pub(crate) fn new(Queue { backend, events }: Queue, metrics: Metrics) -> Self {
        Self { queue: backend, events, metrics }
    }

    /// Announces that this process has just queued a job, or ended it.
    pub(crate) fn announce(&self, job: &Job) {
        if job.state == State::Queued {
            self.queue.enqueue(&job.lane, job.id);
        } else {
            self.metrics.ended(job);
            self.queue.publish(job.id, Event::Ended);
        }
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
