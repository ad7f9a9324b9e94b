//! Streams of replies, each produced by its own task. A caller that stops reading then blocks only
//! that task's `send`, and never holds a database connection or a compute thread.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::Stream;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Request, Status};

use crate::{Api, Failure};

/// Room for the tag and length of a field, and for a page token or a cursor.
pub(crate) const FRAMING_BYTES: usize = 64;
/// How often a stream with no news sends a reply all the same. Some proxies end a stream that carries only pings.
pub(crate) const REPEAT_EVERY: Duration = Duration::from_secs(15);

pub(crate) struct Replies<T> {
    receiver: mpsc::Receiver<Result<T, Status>>,
    _task: AbortOnDropHandle<()>,
}

pub(crate) struct Sender<T>(mpsc::Sender<Result<T, Status>>);

impl<T> Sender<T> {
    pub(crate) async fn send(&self, reply: T) {
        // Sending fails only if the caller has disconnected, and then this task is being aborted.
        self.0.send(Ok(reply)).await.ok();
    }
}

impl<T: Send + 'static> Replies<T> {
    /// Runs `produce` until it ends, the deadline passes or the caller disconnects.
    pub(crate) fn new<F>(deadline: Option<Instant>, produce: impl FnOnce(Sender<T>) -> F) -> Self
    where
        F: Future<Output = Result<(), Status>> + Send + 'static,
    {
        let (sender, receiver) = mpsc::channel(1);
        let producing = produce(Sender(sender.clone()));
        let task = tokio::spawn(async move {
            if let Err(status) = before(deadline, producing).await.map_err(Status::from).flatten() {
                sender.send(Err(status)).await.ok();
            }
        });
        Self { receiver, _task: AbortOnDropHandle::new(task) }
    }
}

impl Api {
    /// Waits for a job, but fails if the service starts to shut down. The caller can resume waiting
    /// at another replica.
    pub(crate) async fn unless_closing<T>(
        &self,
        wait: impl Future<Output = proofmill_jobs::Result<T>>,
    ) -> Result<T, Failure> {
        let closed = || {
            Failure::new(
                Code::Unavailable,
                "SHUTTING_DOWN",
                "the service is stopping; accepted jobs are kept",
            )
        };
        Ok(self.shutdown.closing.run_until_cancelled(wait).await.ok_or_else(closed)??)
    }
}

impl<T> Stream for Replies<T> {
    type Item = Result<T, Status>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        self.receiver.poll_recv(cx)
    }
}

/// Runs `work`, unless the caller's deadline passes first.
pub(crate) async fn before<T>(
    deadline: Option<Instant>,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    let Some(deadline) = deadline else { return Ok(work.await) };
    timeout_at(deadline, work).await.map_err(|_| {
        Failure::new(
            Code::DeadlineExceeded,
            "DEADLINE_EXCEEDED",
            "the deadline passed; accepted jobs continue",
        )
    })
}

/// The caller's deadline, for a stream of replies. The gate enforces the deadline only until the initial metadata
/// is sent.
pub(crate) fn deadline<T>(request: &Request<T>) -> Option<Instant> {
    deadline_in(request.metadata().as_ref())
}

pub(crate) fn deadline_in(headers: &http::HeaderMap) -> Option<Instant> {
    let text = headers.get("grpc-timeout")?.to_str().ok()?;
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

/// Estimates the memory for sending a file: one mebibyte is being read, one is waiting, one is
/// encoded and one is being sent.
pub(crate) fn download_bytes(file_bytes: u64) -> u64 {
    (2 * file_bytes).min(5 << 20)
}
