//! Streams of replies, each made by a task of its own. A reader that stops reading then holds up
//! only that task's `send`, never a database connection or a thread's turn.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::Stream;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Request, Status};

use crate::{Api, Failure};

pub(crate) struct Replies<T> {
    receiver: mpsc::Receiver<Result<T, Status>>,
    _task: AbortOnDropHandle<()>,
}

pub(crate) struct Sender<T>(mpsc::Sender<Result<T, Status>>);

impl<T> Sender<T> {
    pub(crate) async fn send(&self, reply: T) {
        // If the caller has gone, this task is being aborted.
        self.0.send(Ok(reply)).await.ok();
    }
}

impl Api {
    /// Runs `produce` until it ends, the deadline passes, the caller goes or the service closes.
    pub(crate) fn replies<T: Send + 'static, F>(
        &self,
        deadline: Option<Instant>,
        produce: impl FnOnce(Sender<T>) -> F,
    ) -> Replies<T>
    where
        F: Future<Output = Result<(), Status>> + Send + 'static,
    {
        let (sender, receiver) = mpsc::channel(1);
        let (producing, closing) = (produce(Sender(sender.clone())), self.shutdown.closing.clone());
        let task = tokio::spawn(async move {
            let stopped = |status, code, why| Err(Failure::new(status, code, why).into());
            let outcome = tokio::select! {
                biased;
                outcome = producing => outcome,
                () = closing.cancelled() => {
                    stopped(Code::Unavailable, "SHUTTING_DOWN", "the service is stopping; accepted jobs are kept")
                }
                () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    stopped(Code::DeadlineExceeded, "DEADLINE_EXCEEDED", "the deadline passed; accepted jobs go on")
                }
            };
            if let Err(status) = outcome {
                sender.send(Err(status)).await.ok();
            }
        });
        Replies { receiver, _task: AbortOnDropHandle::new(task) }
    }
}

impl<T> Stream for Replies<T> {
    type Item = Result<T, Status>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        self.receiver.poll_recv(cx)
    }
}

/// The caller's deadline. tonic holds a call to it only until the initial metadata is sent.
pub(crate) fn deadline<T>(request: &Request<T>) -> Option<Instant> {
    let text = request.metadata().get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    Instant::now().checked_add(unit.checked_mul(count.parse().ok()?)?)
}
