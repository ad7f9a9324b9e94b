//! Wakes the tasks of this process that wait for a job. An event is only a hint, so a task that is
//! woken reads the job's real state from the database.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{JobId, LastSeen};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Queued,
    Running,
    Progress {
        done: u64,
        total: u64,
    },
    Ended,
    /// Some process could not write to the database. This event is not about any one job.
    DiskFull,
}

/// A summary of the events received for one job.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct EventSummary {
    running: bool,
    progress: Option<(u64, u64)>,
    /// How many `Ended` events have arrived. This is a count so that a late event of another kind
    /// cannot hide an end.
    ends: u64,
}

#[derive(Default)]
pub(crate) struct Events {
    watched: Mutex<HashMap<JobId, watch::Sender<EventSummary>>>,
    pub(crate) disk_full: LastSeen,
}

impl Events {
    pub(crate) fn subscribe(self: &Arc<Self>, id: JobId) -> Subscription {
        let summary = self.watched.lock().entry(id).or_default().subscribe();
        let ends = summary.borrow().ends;
        Subscription { id, summary, ends, events: self.clone() }
    }

    pub(crate) fn watched(&self) -> Vec<JobId> {
        self.watched.lock().keys().copied().collect()
    }

    pub(crate) fn deliver(&self, id: JobId, event: Event) {
        if event == Event::DiskFull {
            return self.disk_full.mark();
        }
        let Some(sender) = self.watched.lock().get(&id).cloned() else { return };
        sender.send_if_modified(|summary| {
            let before = *summary;
            match event {
                Event::Queued => (summary.running, summary.progress) = (false, None),
                Event::Running => summary.running = true,
                Event::Progress { done, total } => summary.progress = Some((done, total)),
                Event::Ended => summary.ends += 1,
                Event::DiskFull => {}
            }
            *summary != before
        });
    }
}

/// Receives the events of one job, from the moment of subscribing.
pub struct Subscription {
    id: JobId,
    summary: watch::Receiver<EventSummary>,
    ends: u64,
    events: Arc<Events>,
}

impl Subscription {
    /// Waits for a new report that the job has ended.
    pub async fn ended(&mut self) {
        while self.summary.borrow_and_update().ends == self.ends {
            self.changed().await;
        }
        self.ends = self.summary.borrow().ends;
    }

    /// Waits until an event changes what is known of the job.
    pub(crate) async fn changed(&mut self) {
        self.summary.changed().await.expect("the sender outlives its subscriptions");
    }

    pub(crate) fn progress(&self) -> Option<(u64, u64)> {
        self.summary.borrow().progress
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut watched = self.events.watched.lock();
        // Drop the receiver while the lock is held. If two subscriptions are dropped at once, the
        // second then sees that no receiver is left.
        self.summary = watch::Sender::default().subscribe();
        if watched.get(&self.id).is_some_and(watch::Sender::is_closed) {
            watched.remove(&self.id);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn an_end_is_heard_once_and_is_not_hidden_by_later_events() {
        let (events, id) = (Arc::new(Events::default()), JobId::now_v7());
        let mut subscription = events.subscribe(id);
        events.deliver(id, Event::Running);
        assert!(subscription.ended().now_or_never().is_none());
        events.deliver(id, Event::Ended);
        events.deliver(id, Event::Queued);
        assert!(subscription.ended().now_or_never().is_some());
        assert!(subscription.ended().now_or_never().is_none());
    }

    #[test]
    fn a_job_is_forgotten_with_its_last_subscription() {
        let (events, id) = (Arc::new(Events::default()), JobId::now_v7());
        let (first, second) = (events.subscribe(id), events.subscribe(id));
        drop(first);
        assert_eq!(events.watched(), [id]);
        drop(second);
        assert!(events.watched().is_empty());
    }
}
