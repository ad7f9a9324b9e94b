//! Resends calls that failed before they were sent. A service may close a connection at any moment,
//! which fails the calls that were about to use it. A call that has sent no byte of its request is
//! safe to resend, whatever its method.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body::Frame;
use parking_lot::Mutex;
use tonic::Status;
use tonic::body::Body;
use tonic::transport::{Channel, Error};
use tower::{Service, ServiceExt};

const MAX_RESENDS: usize = 2;
/// Only a call that fails within this time is resent. A slower failure comes from connecting, and
/// would be just as slow again.
const RESEND_WINDOW: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct ResendingChannel(pub(crate) Channel);

impl Service<Request<Body>> for ResendingChannel {
    type Response = Response<Body>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Response<Body>, Error>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let (channel, (head, mut body)) = (self.0.clone(), request.into_parts());
        Box::pin(async move {
            let (started, mut resends) = (Instant::now(), 0);
            loop {
                let unread = Arc::new(Mutex::new(Some(body)));
                let reclaimable =
                    Body::new(ReclaimableBody { unread: unread.clone(), taken: None });
                let outcome =
                    channel.clone().oneshot(Request::from_parts(head.clone(), reclaimable)).await;
                let may_resend =
                    outcome.is_err() && resends < MAX_RESENDS && started.elapsed() < RESEND_WINDOW;
                let Some(untouched) = unread.lock().take_if(|_| may_resend) else { return outcome };
                (body, resends) = (untouched, resends + 1);
            }
        })
    }
}

/// A request body that can be taken back for a resend until it is first read.
struct ReclaimableBody {
    unread: Arc<Mutex<Option<Body>>>,
    taken: Option<Body>,
}

impl http_body::Body for ReclaimableBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Self { unread, taken } = self.get_mut();
        *taken = taken.take().or_else(|| unread.lock().take());
        match taken {
            Some(body) => Pin::new(body).poll_frame(cx),
            None => Poll::Ready(Some(Err(Status::cancelled("the call was made again")))),
        }
    }
}
