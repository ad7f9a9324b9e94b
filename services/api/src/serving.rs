//! Speaks HTTP/1.1 and HTTP/2 on each connection, and hands each request to gRPC or to the HTTP API.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use http::{Request, Response, Version};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use proofmill_proto::circuit_service_server::CircuitServiceServer;
use proofmill_proto::proof_service_server::ProofServiceServer;
use proofmill_proto::verify_service_server::VerifyServiceServer;
use tokio::task::JoinSet;
use tonic::body::Body;
use tonic::service::Routes;
use tower::{Layer, ServiceExt};

use crate::gate::{Connection, Gated};
use crate::observe::Observe;
use crate::{Api, HANDSHAKE_TIMEOUT, Handlers, Served, Socket, Sockets, health, rest};

/// The maximum size of a health or reflection request.
const ANONYMOUS_REQUEST_BYTES: usize = 4096;
/// The most that an HTTP/1.1 connection buffers. A request's headers must fit in it.
const HTTP1_BUFFER_BYTES: usize = 64 << 10;
/// How long a connection may be silent before it is pinged. Proxies end a silent call, nginx after 60 seconds.
const PING_AFTER: Duration = Duration::from_secs(15);

/// Everything that answers on the API's port.
#[derive(Clone)]
struct Services {
    grpc: Observe<Gated<Routes>>,
    http: Router,
}

impl Api {
    pub(crate) async fn run_server(self, sockets: Sockets) -> Served {
        let api = Arc::new(self);
        api.load_keys().await;
        let (reporter, health) = tonic_health::server::health_reporter();
        health::report(&reporter, true).await;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(proofmill_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let (most, few) = (api.limits.request_bytes, ANONYMOUS_REQUEST_BYTES);
        let grpc = Routes::new(ProofServiceServer::new(Handlers).max_decoding_message_size(most))
            .add_service(CircuitServiceServer::new(Handlers).max_decoding_message_size(most))
            .add_service(VerifyServiceServer::new(Handlers).max_decoding_message_size(most))
            .add_service(health.max_decoding_message_size(few))
            .add_service(reflection().build_v1()?.max_decoding_message_size(few))
            .add_service(reflection().build_v1alpha()?.max_decoding_message_size(few));
        let services = Services { grpc: api.guard(grpc.prepare()), http: rest::router(&api) };

        let serving = async {
            let mut open = JoinSet::new();
            let accepted = api.accept_connections(sockets);
            let mut accepted = Box::pin(accepted.take_until(api.report_health(&reporter)));
            while let Some(connection) = accepted.next().await {
                while open.try_join_next().is_some() {}
                open.spawn(api.clone().serve_connection(connection, services.clone()));
            }
            // Closes the port.
            drop(accepted);
            while open.join_next().await.is_some() {}
        };
        tokio::select! {
            () = serving => {}
            () = api.run_gate_tasks() => {}
            () = api.watch_storage() => {}
            () = api.observe.refusals.keep_flushing() => {}
        }
        api.observe.refusals.flush();
        Ok(())
    }

    /// Puts the metrics, the traces and the gate in front of a service.
    pub(crate) fn guard<S>(self: &Arc<Self>, inner: S) -> Observe<Gated<S>> {
        self.observe.layer(Gated { api: self.clone(), inner })
    }

    fn protocols(&self) -> Builder<TokioExecutor> {
        let (mut builder, idle_timeout) =
            (Builder::new(TokioExecutor::new()), self.limits.idle_timeout);
        builder
            .http1()
            .timer(TokioTimer::new())
            .header_read_timeout(idle_timeout)
            .max_buf_size(HTTP1_BUFFER_BYTES)
            // A copy into one buffer would hide from the gate that a reply is still unsent.
            .writev(true);
        // Allow more streams than calls, so that a client gets an overload error instead of
        // queueing its own calls.
        let streams = self.limits.calls.map_or(u32::MAX, |calls| calls.max(2048).saturating_mul(2));
        builder
            .http2()
            .timer(TokioTimer::new())
            .max_concurrent_streams(streams)
            // A client may cancel all of its calls at once, before we have looked at any of them.
            .max_pending_accept_reset_streams(streams as usize)
            // This limit counts over a connection's whole life, so a long-lived client would reach any.
            .max_local_error_reset_streams(None)
            .keep_alive_interval(idle_timeout.map(|_| PING_AFTER))
            .keep_alive_timeout(idle_timeout.unwrap_or_default().max(HANDSHAKE_TIMEOUT));
        builder
    }

    async fn serve_connection(
        self: Arc<Self>,
        connection: Connection<Box<dyn Socket>>,
        services: Services,
    ) {
        let peer = connection.peer.clone();
        let service = hyper::service::service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            services.clone().respond(request)
        });
        let protocols = self.protocols();
        let mut serving = pin!(protocols.serve_connection(TokioIo::new(connection), service));
        let max_age = tokio::time::sleep(self.limits.connection_age.unwrap_or(Duration::MAX));
        let served = tokio::select! {
            served = &mut serving => served,
            _ = self.shutdown.draining.run_until_cancelled(max_age) => {
                serving.as_mut().graceful_shutdown();
                serving.await
            }
        };
        if let Err(error) = served {
            tracing::debug!(%error, "a connection failed");
        }
    }
}

impl Services {
    async fn respond(
        self,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, std::convert::Infallible> {
        let kind = request.headers().get(CONTENT_TYPE);
        let is_grpc = request.version() == Version::HTTP_2
            && kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
        match is_grpc {
            true => self.grpc.oneshot(request.map(Body::new)).await,
            false => Ok(self.http.oneshot(request).await?.map(Body::new)),
        }
    }
}
