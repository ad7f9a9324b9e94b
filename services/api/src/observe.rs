//! A tower layer that counts, times, traces and logs each call.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{KeyValue, global};
use prometheus::{HistogramVec, IntCounterVec, Registry, histogram_opts, opts};
use proofmill_jobs::{register, seconds_buckets, trace_from_headers};
use tonic::Code;
use tonic::body::Body;

use crate::methods::{METHODS, is_http, method_of};
use crate::refusals::{CallerSlot, Refusals, is_a_refusal};

const LABELS: [&str; 4] = ["grpc_type", "grpc_service", "grpc_method", "grpc_code"];

/// The status codes by number, as other gRPC servers' metrics spell them.
const CODES: [&str; 17] = [
    "OK",
    "Canceled",
    "Unknown",
    "InvalidArgument",
    "DeadlineExceeded",
    "NotFound",
    "AlreadyExists",
    "PermissionDenied",
    "ResourceExhausted",
    "FailedPrecondition",
    "Aborted",
    "OutOfRange",
    "Unimplemented",
    "Internal",
    "Unavailable",
    "DataLoss",
    "Unauthenticated",
];

#[derive(Clone)]
pub(crate) struct ObserveLayer {
    /// The API's methods, by name. Other requests are not observed, so a caller cannot create a
    /// metric label.
    methods: Arc<HashMap<String, Arc<Method>>>,
    pub(crate) refusals: Arc<Refusals>,
}

struct Method {
    labels: [String; 3],
    handled: IntCounterVec,
    seconds: prometheus::Histogram,
}

impl Method {
    /// Starts the span of a call. With no exporter, the span records nothing and passes the
    /// caller's context on.
    fn start_span(&self, headers: &HeaderMap) -> opentelemetry::Context {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let parent = header("traceparent")
            .map(|parent| trace_from_headers(parent, header("tracestate").unwrap_or_default()));
        let (parent, tracer) = (parent.unwrap_or_default(), global::tracer("proofmill"));
        let [_, service, method] = &self.labels;
        let span = tracer.span_builder(format!("{service}/{method}")).with_kind(SpanKind::Server);
        parent.with_span(span.start_with_context(&tracer, &parent))
    }

    fn handled(&self, code: &str) -> prometheus::IntCounter {
        let [kind, service, method] = &self.labels;
        self.handled.with_label_values(&[kind, service, method, code])
    }
}

impl ObserveLayer {
    pub(crate) fn new(registry: &Registry) -> Self {
        let handled =
            IntCounterVec::new(opts!("grpc_server_handled_total", "Calls ended."), &LABELS);
        let handled = register(registry, handled);
        let seconds =
            histogram_opts!("grpc_server_handling_seconds", "Time of calls.", seconds_buckets());
        let seconds = register(registry, HistogramVec::new(seconds, &LABELS[..3]));

        let mut methods = HashMap::new();
        for method in METHODS.values() {
            let kind = match (method.streams_requests, method.streams_replies) {
                (false, false) => "unary",
                (true, false) => "client_stream",
                (false, true) => "server_stream",
                (true, true) => "bidi_stream",
            };
            let labels = [kind.into(), method.service.clone(), method.name.clone()];
            let observed = Method {
                seconds: seconds.with_label_values(&labels),
                labels,
                handled: handled.clone(),
            };
            CODES.iter().for_each(|code| drop(observed.handled(code)));
            methods.insert(method.name.clone(), Arc::new(observed));
        }
        Self { methods: Arc::new(methods), refusals: Arc::default() }
    }
}

impl<S> tower::Layer<S> for ObserveLayer {
    type Service = Observe<S>;

    fn layer(&self, inner: S) -> Observe<S> {
        Observe { inner, layer: self.clone() }
    }
}

#[derive(Clone)]
pub(crate) struct Observe<S> {
    inner: S,
    layer: ObserveLayer,
}

impl<S> tower::Service<Request<Body>> for Observe<S>
where
    S: tower::Service<Request<Body>, Response = Response<Body>, Future: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Body>, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let Some(method) = method_of(&request) else {
            return Box::pin(self.inner.call(request));
        };
        let (method, is_http) = (self.layer.methods[&method.name].clone(), is_http(&request));
        let trace = method.start_span(request.headers());
        request.extensions_mut().insert(trace.clone());
        let (caller, refusals) = (CallerSlot::default(), self.layer.refusals.clone());
        request.extensions_mut().insert(caller.clone());
        let mut call = CallRecord {
            method,
            trace,
            caller,
            refusals,
            started: Instant::now(),
            code: Code::Cancelled,
        };
        let responding = self.inner.call(request);
        Box::pin(async move {
            let response = responding.await?;
            // Only gRPC reports success after the body.
            if is_http {
                call.code = Code::Ok;
            }
            call.read_status(response.headers());
            Ok(response.map(|body| Body::new(Observed { body, call })))
        })
    }
}

/// One call in progress. Dropping it records its metrics, span and log line. A call that has no
/// status by then counts as cancelled by its caller.
struct CallRecord {
    method: Arc<Method>,
    trace: opentelemetry::Context,
    caller: CallerSlot,
    refusals: Arc<Refusals>,
    started: Instant,
    code: Code,
}

impl CallRecord {
    fn read_status(&mut self, headers: &HeaderMap) {
        if let Some(status) = headers.get("grpc-status") {
            self.code = Code::from_bytes(status.as_bytes());
            if is_a_refusal(self.code)
                && let Some(error) = tonic::Status::from_header_map(headers)
            {
                self.fail(&error);
            }
        }
    }

    fn fail(&mut self, error: &tonic::Status) {
        self.code = error.code();
        if is_a_refusal(self.code) {
            self.refusals.note(self.caller.get(), &self.method.labels[2], error);
        }
    }
}

impl Drop for CallRecord {
    fn drop(&mut self) {
        let (code, seconds) = (CODES[self.code as usize], self.started.elapsed().as_secs_f64());
        let span = self.trace.span();
        span.set_attributes([
            KeyValue::new("rpc.system", "grpc"),
            KeyValue::new("rpc.grpc.status_code", self.code as i64),
        ]);
        if matches!(self.code, Code::Unknown | Code::Internal | Code::Unavailable | Code::DataLoss)
        {
            span.set_status(Status::error(code));
        }
        span.end();
        self.method.handled(code).inc();
        self.method.seconds.observe(seconds);
        tracing::debug!(method = self.method.labels[2], code, seconds, "a call ended");
    }
}

struct Observed {
    body: Body,
    call: CallRecord,
}

impl http_body::Body for Observed {
    type Data = Bytes;
    type Error = tonic::Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, tonic::Status>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        match frame.as_ref().map(|frame| frame.as_ref().map(Frame::trailers_ref)) {
            Some(Ok(Some(trailers))) => self.call.read_status(trailers),
            Some(Err(status)) => self.call.fail(status),
            _ => {}
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
