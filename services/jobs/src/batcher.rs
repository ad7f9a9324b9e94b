//! Gathers what concurrent callers ask of the database, so that they share a statement and a commit.
//!
//! A lone request runs at once. Requests that arrive while it runs form the next batch.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{Error, LastSeen, Result};

const MAX_REQUESTS: usize = 256;
const MAX_BYTES: usize = 4 << 20;
/// A batch that takes longer than this no longer holds up the next, unless [`MAX_RUNNING`] are under way.
const SLOW_BATCH: Duration = Duration::from_millis(20);
const MAX_RUNNING: usize = 4;
/// How long a request may wait for its batch to start.
const MAX_WAIT: Duration = Duration::from_secs(10);

/// Work that costs less for many requests at once.
#[async_trait]
pub(crate) trait Batched: Send + Sync + 'static {
    type Request: Send + Sync;
    type Answer: Send;

    /// About how much the request adds to a statement.
    fn bytes(_: &Self::Request) -> usize {
        0
    }

    /// Returns one outcome for each request, in order.
    async fn run(&self, requests: &[&Self::Request]) -> Vec<Result<Self::Answer>>;
}

pub(crate) struct Batcher<W: Batched> {
    work: W,
    line: Mutex<Line<W>>,
    arrived: Notify,
    running: Arc<Semaphore>,
    last_answer: LastSeen,
}

struct Line<W: Batched> {
    /// Each caller owns its request, so the request of a caller who has gone takes no memory.
    waiting: VecDeque<Weak<Waiting<W>>>,
    /// When the next batch must start. `None` if no request has arrived since the line was last empty.
    due: Option<Instant>,
    is_served: bool,
}

struct Waiting<W: Batched> {
    request: W::Request,
    /// Taken when the request joins a batch.
    reply: Mutex<Option<Reply<W>>>,
}

type Reply<W> = oneshot::Sender<Result<<W as Batched>::Answer>>;

impl<W: Batched> Batcher<W> {
    pub(crate) fn new(work: W) -> Arc<Self> {
        Arc::new(Self {
            work,
            line: Mutex::new(Line { waiting: VecDeque::new(), due: None, is_served: false }),
            arrived: Notify::new(),
            running: Semaphore::new(MAX_RUNNING).into(),
            last_answer: LastSeen::new(),
        })
    }

    pub(crate) fn work(&self) -> &W {
        &self.work
    }

    /// Runs a request in the next batch. A caller who knows that more requests are coming lets that batch `linger`.
    pub(crate) async fn run(
        self: &Arc<Self>,
        request: W::Request,
        linger: Duration,
    ) -> Result<W::Answer> {
        let (reply, mut answer) = oneshot::channel();
        let waiting = Arc::new(Waiting { request, reply: Mutex::new(Some(reply)) });
        self.join_line(&waiting, linger);
        let answer = match timeout(MAX_WAIT, &mut answer).await {
            Ok(answer) => answer,
            Err(_) if waiting.reply.lock().take().is_none() => answer.await,
            Err(_) => return Err(no_turn_error(&self.last_answer, MAX_WAIT)),
        };
        answer.unwrap_or(Err(Error::Internal("a batch ended without an answer")))
    }

    fn join_line(self: &Arc<Self>, waiting: &Arc<Waiting<W>>, linger: Duration) {
        let mut line = self.line.lock();
        line.waiting.push_back(Arc::downgrade(waiting));
        let linger = if line.waiting.len() < MAX_REQUESTS { linger } else { Duration::ZERO };
        let due = Instant::now() + linger;
        if line.due.is_none_or(|before| due < before) {
            line.due = Some(due);
            self.arrived.notify_one();
        }
        if !std::mem::replace(&mut line.is_served, true) {
            tokio::spawn(self.clone().serve());
        }
    }

    /// Runs batches until the line is empty.
    async fn serve(self: Arc<Self>) {
        loop {
            let due = {
                let mut line = self.line.lock();
                line.is_served = line.due.is_some();
                line.due
            };
            let Some(due) = due else { return };
            if due > Instant::now() && timeout_at(due, self.arrived.notified()).await.is_ok() {
                continue;
            }
            let permit = self.running.clone().acquire_owned().await;
            let (batcher, batch) = (self.clone(), self.take_batch());
            let running = tokio::spawn(async move {
                batcher.answer(batch).await;
                drop(permit);
            });
            timeout(SLOW_BATCH, running).await.ok();
        }
    }

    fn take_batch(&self) -> Vec<(Arc<Waiting<W>>, Reply<W>)> {
        let (mut line, mut batch, mut bytes) = (self.line.lock(), Vec::new(), 0);
        while batch.len() < MAX_REQUESTS
            && bytes < MAX_BYTES
            && let Some(next) = line.waiting.pop_front()
        {
            let Some(waiting) = next.upgrade() else { continue };
            let reply = waiting.reply.lock().take();
            bytes += W::bytes(&waiting.request);
            batch.extend(reply.map(|reply| (waiting, reply)));
        }
        if line.waiting.is_empty() {
            line.due = None;
        }
        batch
    }

    async fn answer(&self, batch: Vec<(Arc<Waiting<W>>, Reply<W>)>) {
        if batch.is_empty() {
            return;
        }
        let requests: Vec<_> = batch.iter().map(|(waiting, _)| &waiting.request).collect();
        let outcomes = self.work.run(&requests).await;
        if outcomes.iter().any(Result::is_ok) {
            self.last_answer.mark();
        }
        for ((_, reply), outcome) in batch.into_iter().zip(outcomes) {
            reply.send(outcome).ok();
        }
    }
}

/// The error for a caller who got no turn in `waited`. If others were served meanwhile, the database is only busy.
pub(crate) fn no_turn_error(last_served: &LastSeen, waited: Duration) -> Error {
    match last_served.is_within(waited / 2) {
        true => Error::Overloaded,
        false => Error::Unreachable(format!("the database served nobody for {waited:?}")),
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::join_all;
    use tokio::time::sleep;

    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// Each request is the milliseconds that its batch takes at least, and is also its answer.
    #[derive(Default)]
    struct Recorder(Mutex<Vec<Vec<u32>>>);

    #[async_trait]
    impl Batched for Recorder {
        type Request = u32;
        type Answer = u32;

        async fn run(&self, requests: &[&u32]) -> Vec<Result<u32>> {
            let batch: Vec<_> = requests.iter().copied().copied().collect();
            self.0.lock().push(batch.clone());
            sleep(MS * *batch.iter().max().unwrap()).await;
            batch.into_iter().map(Ok).collect()
        }
    }

    /// Each request is its time of arrival, itself and its linger. Returns the batches, and when each was answered.
    async fn play(requests: &[(u32, u32, u32)]) -> (Vec<Vec<u32>>, Vec<u128>) {
        let (batcher, start) = (Batcher::new(Recorder::default()), Instant::now());
        let call = async |&(at, request, linger): &(u32, u32, u32)| {
            sleep(MS * at).await;
            assert_eq!(batcher.run(request, MS * linger).await.unwrap(), request);
            start.elapsed().as_millis()
        };
        let answered = join_all(requests.iter().map(call)).await;
        (batcher.work().0.lock().clone(), answered)
    }

    #[tokio::test(start_paused = true)]
    async fn a_lone_request_waits_for_nothing_and_later_ones_gather_behind_it() {
        let played = play(&[(0, 5, 0), (1, 2, 0), (3, 1, 0)]).await;
        assert_eq!(played, (vec![vec![5], vec![2, 1]], vec![5, 7, 7]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_batch_lingers_until_its_most_urgent_request_is_due() {
        assert_eq!(play(&[(0, 1, 10), (5, 2, 10)]).await, (vec![vec![1, 2]], vec![12, 12]));
        assert_eq!(play(&[(0, 1, 10), (5, 2, 0)]).await, (vec![vec![1, 2]], vec![7, 7]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_batch_does_not_hold_up_the_next() {
        assert_eq!(play(&[(0, 1000, 0), (1, 1, 0)]).await.1, [1000, 21]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_that_is_dropped_or_gets_no_turn_never_runs() {
        let batcher = Batcher::new(Recorder::default());
        assert!(batcher.run(1, MS).now_or_never().is_none());
        let held = batcher.running.clone().acquire_many_owned(MAX_RUNNING as u32).await;
        assert!(matches!(batcher.run(2, MS).await, Err(Error::Unreachable(_))));
        drop(held);
        batcher.run(3, MS).await.unwrap();
        assert_eq!(*batcher.work().0.lock(), [[3]]);
    }
}
