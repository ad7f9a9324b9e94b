//! `/metrics`, `/healthz` and `/readyz`.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use proofmill_jobs::Storage;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{Error, MonitorAddress, all_lanes, listener};

/// How long the database has to answer a scrape.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(3);
const FLAG: &str = "--metrics-listen";

pub(crate) async fn bind(
    address: MonitorAddress,
    has_api: bool,
) -> Result<(TcpListener, SocketAddr), Error> {
    if let MonitorAddress::Exactly(address) = address {
        return listener::bind(address, FLAG).await;
    }
    let first_port = if has_api { 9464 } else { 9465 };
    for port in first_port..first_port + 100 {
        if let Ok(bound) = listener::bind((Ipv4Addr::LOCALHOST, port).into(), FLAG).await {
            return Ok(bound);
        }
    }
    listener::bind((Ipv4Addr::LOCALHOST, 0).into(), FLAG).await
}

pub(crate) struct Monitor {
    pub(crate) storage: Storage,
    pub(crate) registry: Registry,
    pub(crate) draining: CancellationToken,
    /// Only a server with an API exports the gauges that come from the database.
    pub(crate) has_api: bool,
}

impl Monitor {
    pub(crate) async fn serve(self, listener: TcpListener) {
        let routes = Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .with_state(Arc::new(self));
        // Axum retries failed accepts itself, so this never returns an error.
        axum::serve(listener, routes).await.ok();
    }
}

/// While the database is away its gauges are left out, so that they are never stale.
async fn metrics(State(monitor): State<Arc<Monitor>>) -> impl IntoResponse {
    let mut families = monitor.registry.gather();
    if monitor.has_api
        && let Ok(Ok(gauges)) =
            timeout(DATABASE_TIMEOUT, monitor.storage.database_gauges(&all_lanes())).await
    {
        families.extend(gauges.gather());
    }
    let text = TextEncoder::new()
        .encode_to_string(&families)
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    ([(header::CONTENT_TYPE, TEXT_FORMAT)], text)
}

async fn ready(State(monitor): State<Arc<Monitor>>) -> (StatusCode, &'static str) {
    if monitor.draining.is_cancelled() {
        return (StatusCode::SERVICE_UNAVAILABLE, "draining\n");
    }
    match monitor.storage.database.health().is_up() {
        true => (StatusCode::OK, "ok\n"),
        false => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the database takes no writes; the log has the cause\n",
        ),
    }
}
