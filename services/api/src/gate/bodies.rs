//! Wraps the request and reply bodies of a call. In both directions, each piece of 256 KiB must be
//! transferred within the idle timeout.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::HeaderMap;
use http_body::Frame;
use tokio::time::{Sleep, sleep};
use tonic::body::Body;
use tonic::{Code, Status};

use super::Pass;
use super::meter::Meter;
use crate::Failure;

const PIECE_BYTES: usize = 256 << 10;

type Polled = Poll<Option<Result<Frame<Bytes>, Status>>>;

/// A request body that charges each message to the memory budget before tonic allocates for it.
pub(super) struct Incoming {
    pub(super) body: Body,
    pub(super) pass: Arc<Pass>,
    /// `None` for health and reflection calls, which have a small limit of their own instead.
    pub(super) meter: Option<Meter>,
    pub(super) idle_timeout: Option<Duration>,
    /// The timer for the next piece or message, and how many bytes of that piece have arrived.
    pub(super) waiting: Option<(Pin<Box<Sleep>>, usize)>,
}

impl Incoming {
    fn count(&mut self, data: &[u8]) -> Result<(), Failure> {
        let Some(meter) = &mut self.meter else {
            self.waiting = None;
            return Ok(());
        };
        let before = meter.messages;
        meter.feed(data)?;
        self.waiting.take_if(|(_, received)| {
            *received += data.len();
            *received >= PIECE_BYTES || meter.messages > before
        });
        self.pass.request.lock().as_mut().map_or(Ok(()), |charge| charge.raise_to(meter.peak))
    }
}

impl http_body::Body for Incoming {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) else {
            let Some(idle_timeout) = self.idle_timeout else { return Poll::Pending };
            ready!(
                self.waiting
                    .get_or_insert_with(|| (Box::pin(sleep(idle_timeout)), 0))
                    .0
                    .poll_unpin(cx)
            );
            let message = format!(
                "the caller sent too little for {} s (--idle-timeout)",
                idle_timeout.as_secs_f64()
            );
            return Poll::Ready(Some(Err(Failure::new(
                Code::DeadlineExceeded,
                "CALLER_IDLE",
                message,
            )
            .into())));
        };
        if let Some(data) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            self.count(data).map_err(Status::from)?;
        }
        Poll::Ready(frame)
    }
}

/// A reply body that holds the call's share of the budgets until its last byte has been sent.
pub(super) struct Outgoing {
    pub(super) body: Body,
    pub(super) pass: Arc<Pass>,
    pub(super) revoked: BoxFuture<'static, Failure>,
    /// The part of the last frame that has not yet been handed to HTTP/2.
    pub(super) rest: Bytes,
}

impl http_body::Body for Outgoing {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        if self.rest.is_empty() {
            if let Poll::Ready(failure) = self.revoked.poll_unpin(cx) {
                (self.body, self.revoked) = (Body::empty(), Box::pin(std::future::pending()));
                let mut trailers = HeaderMap::new();
                Status::from(failure).add_header(&mut trailers)?;
                return Poll::Ready(Some(Ok(Frame::trailers(trailers))));
            }
            match ready!(Pin::new(&mut self.body).poll_frame(cx)?).map(Frame::into_data) {
                Some(Ok(data)) => self.rest = data,
                Some(Err(trailers)) => return Poll::Ready(Some(Ok(trailers))),
                None => return Poll::Ready(None),
            }
        }
        let size = self.rest.len().min(PIECE_BYTES);
        let piece = Piece::new(self.rest.split_to(size), self.pass.clone());
        Poll::Ready(Some(Ok(Frame::data(Bytes::from_owner(piece)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }
}

/// One piece of a reply. The piece counts as unsent until HTTP/2 has sent and dropped it.
struct Piece {
    data: Bytes,
    number: u64,
    pass: Arc<Pass>,
}

impl Piece {
    fn new(data: Bytes, pass: Arc<Pass>) -> Self {
        let mut state = pass.peer.state.lock();
        let number = state.unsent.last_key_value().map_or(0, |(last, _)| last + 1);
        state.unsent.insert(number, Instant::now());
        drop(state);
        Self { data, number, pass }
    }
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.pass.peer.state.lock().unsent.remove(&self.number);
    }
}
