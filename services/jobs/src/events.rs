//! Wakes the tasks of this process that wait for a job. An event is a hint: whoever is woken reads
//! the database before believing it.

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
    /// Of no one job: some process could not write to the database.
    DiskFull,
}

/// All that has been heard of a job.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct News {
    running: bool,
    progress: Option<(u64, u64)>,
    /// A count, so that a late event of another kind cannot hide one.
    ends: u64,
}

#[derive(Default)]
pub(crate) struct Events {
    watched: Mutex<HashMap<JobId, watch::Sender<News>>>,
    pub(crate) disk_full: LastSeen,
}

impl Events {
    pub(crate) fn subscribe(self: &Arc<Self>, id: JobId) -> Subscription {
        let news = self.watched.lock().entry(id).or_default().subscribe();
        let ends = news.borrow().ends;
        Subscription { id, news, ends, events: self.clone() }
    }

    pub(crate) fn watched(&self) -> Vec<JobId> {
        self.watched.lock().keys().copied().collect()
    }

    pub(crate) fn deliver(&self, id: JobId, event: Event) {
        if event == Event::DiskFull {
            return self.disk_full.mark();
        }
        let Some(sender) = self.watched.lock().get(&id).cloned() else { return };
        sender.send_if_modified(|news| {
            let before = *news;
            match event {
                Event::Queued => (news.running, news.progress) = (false, None),
                Event::Running => news.running = true,
                Event::Progress { done, total } => news.progress = Some((done, total)),
                Event::Ended => news.ends += 1,
                Event::DiskFull => {}
            }
            *news != before
        });
    }
}

/// Hears of one job from now on.
pub struct Subscription {
    id: JobId,
    news: watch::Receiver<News>,
    ends: u64,
    events: Arc<Events>,
}

impl Subscription {
    /// Waits for a new report that the job has ended.
    pub async fn ended(&mut self) {
        while self.news.borrow_and_update().ends == self.ends {
            self.changed().await;
        }
        self.ends = self.news.borrow().ends;
    }

    /// Waits for any news.
    pub(crate) async fn changed(&mut self) {
        self.news.changed().await.expect("the sender outlives its subscriptions");
    }

    pub(crate) fn progress(&self) -> Option<(u64, u64)> {
        self.news.borrow().progress
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut watched = self.events.watched.lock();
        // The receiver goes while the lock is held, so that the last of two to go sees that it is.
        self.news = watch::Sender::default().subscribe();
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
    fn an_end_is_heard_once_and_is_not_hidden_by_later_news() {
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
