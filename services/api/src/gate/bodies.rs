//! Wraps the request and reply bodies of a call. In both directions, each piece of 256 KiB must be
//! transferred within the idle timeout.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request};
use http_body::{Body as _, Frame};
use tokio::time::{Sleep, sleep};
use tonic::body::Body;
use tonic::{Code, Status};

use super::Pass;
use super::json_meter::JsonMeter;
use super::meter::{Meter, too_large};
use crate::methods::{Method, is_http};
use crate::{Failure, Limits};

const PIECE_BYTES: usize = 256 << 10;

type Polled = Poll<Option<Result<Frame<Bytes>, Status>>>;

/// Estimates the memory that a request will take, in the way that its format needs.
pub(super) enum RequestMeter {
    Protobuf(Meter),
    Json(JsonMeter),
    /// A circuit's file or a witness is stored as it arrives, and its handler charges for that.
    File,
}

impl RequestMeter {
    /// Fails if an HTTP request announces a body that is too large.
    pub(super) fn new(
        method: &'static Method,
        request: &Request<Body>,
        limits: &Limits,
    ) -> Result<Self, Failure> {
        let (limit, announced) = (limits.request_bytes as u64, request.body().size_hint().lower());
        if !is_http(request) {
            return Ok(Self::Protobuf(Meter::new(method, limit)));
        }
        match &method.name[..] {
            "RegisterCircuit" => limits.check_circuit_size(announced).map(|()| Self::File),
            "UploadWitness" => {
                limits.check_file_size("witness", "data", announced).map(|()| Self::File)
            }
            _ if method.streams_requests => Ok(Self::Json(JsonMeter::of_lines(limit))),
            _ if announced > limit => Err(too_large(announced, limit)),
            _ => Ok(Self::Json(JsonMeter::of_one_value(announced, limit))),
        }
    }

    /// Returns the cost of the largest message so far, and whether `data` has completed a message.
    fn feed(&mut self, data: &[u8]) -> Result<(u64, bool), Failure> {
        match self {
            Self::Protobuf(meter) => {
                let before = meter.messages;
                meter.feed(data).map(|()| (meter.peak, meter.messages > before))
            }
            Self::Json(meter) => meter.feed(data).map(|has_ended_one| (meter.peak, has_ended_one)),
            Self::File => Ok((0, false)),
        }
    }
}

/// A request body that charges each message to the memory budget before it is parsed.
pub(super) struct Incoming {
    pub(super) body: Body,
    pub(super) pass: Arc<Pass>,
    /// `None` for health and reflection calls, which have a small limit of their own instead.
    pub(super) meter: Option<RequestMeter>,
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
        let (peak, has_completed_a_message) = meter.feed(data)?;
        self.waiting.take_if(|(_, received)| {
            *received += data.len();
            *received >= PIECE_BYTES || has_completed_a_message
        });
        self.pass.request.lock().as_mut().map_or(Ok(()), |charge| charge.raise_to(peak))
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
    /// The part of the last frame that has not yet been handed to the connection.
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

/// One piece of a reply. The piece counts as unsent until the connection has sent and dropped it.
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
