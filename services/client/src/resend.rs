//! A service may retire a connection at any moment, and the calls that were about to use it then
//! fail. One that has not sent a byte of its request is safe to make again, whatever its method.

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
/// A slower failure is of making a connection, and would only be slow again.
const PROMPTLY: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct Resending(pub(crate) Channel);

impl Service<Request<Body>> for Resending {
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
                let lent = Body::new(Lent { unread: unread.clone(), taken: None });
                let outcome =
                    channel.clone().oneshot(Request::from_parts(head.clone(), lent)).await;
                let may_resend =
                    outcome.is_err() && resends < MAX_RESENDS && started.elapsed() < PROMPTLY;
                let Some(untouched) = unread.lock().take_if(|_| may_resend) else { return outcome };
                (body, resends) = (untouched, resends + 1);
            }
        })
    }
}

/// A request that can be taken back until it is first read.
struct Lent {
    unread: Arc<Mutex<Option<Body>>>,
    taken: Option<Body>,
}

impl http_body::Body for Lent {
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
