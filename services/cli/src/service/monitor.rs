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
use proofmill_jobs::Jobs;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Service, lanes};
use crate::failure::{Failure, Result};

/// How long the database has to answer a probe or a scrape.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Also exports the gauges that come from the database.
    Api,
    Worker,
}

struct Monitor {
    jobs: Arc<Jobs>,
    registry: Registry,
    draining: CancellationToken,
    role: Role,
}

pub(crate) async fn listen(address: SocketAddr, flag: &str) -> Result<(TcpListener, SocketAddr)> {
    let bound =
        TcpListener::bind(address).await.and_then(|l| l.local_addr().map(|address| (l, address)));
    bound.map_err(|why| Failure::service(format!("cannot listen on {address} ({flag}): {why}")))
}

impl Service {
    /// Answers until the process ends, and returns where.
    pub(crate) async fn monitor(
        &self,
        address: Option<SocketAddr>,
        role: Role,
    ) -> Result<SocketAddr> {
        let first = if role == Role::Api { 9464 } else { 9465 };
        let mut spare =
            (first..first + 100).chain([0]).map(|port| (Ipv4Addr::LOCALHOST, port).into());
        let (listener, bound) = loop {
            let candidate = address.or_else(|| spare.next());
            let candidate =
                candidate.ok_or_else(|| Failure::service("no port is free for metrics"))?;
            match listen(candidate, "--metrics-listen").await {
                Err(_) if address.is_none() => {}
                outcome => break outcome?,
            }
        };
        let (jobs, registry) = (self.jobs.clone(), self.registry.clone());
        let routes = Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .with_state(Arc::new(Monitor {
                jobs,
                registry,
                draining: self.shutdown.draining.clone(),
                role,
            }));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(bound)
    }
}

/// While the database is away its gauges are left out, rather than stale.
async fn metrics(State(monitor): State<Arc<Monitor>>) -> impl IntoResponse {
    let mut families = monitor.registry.gather();
    if monitor.role == Role::Api
        && let Ok(Ok(census)) = timeout(PATIENCE, monitor.jobs.census(&lanes())).await
    {
        families.extend(census.gather());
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
    match timeout(PATIENCE, monitor.jobs.ping()).await {
        Ok(Ok(())) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n"),
    }
}
