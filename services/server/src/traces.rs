//! Spans go out in batches from a thread of their own, and are dropped if the collector falls behind.

use std::net::SocketAddr;
use std::time::Duration;

use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tonic::transport::ClientTlsConfig;

use crate::Error;

const LAST_BATCH_TIME: Duration = Duration::from_secs(1);

/// The exporter of this process's spans.
pub struct Traces(Option<SdkTracerProvider>);

fn has_value(variable: &str, value: &str) -> bool {
    std::env::var(variable).is_ok_and(|found| found.trim().eq_ignore_ascii_case(value))
}

/// A bare `HOST:PORT` gets TLS, unless the host is this machine or OpenTelemetry's variable says otherwise.
fn exporter(endpoint: &str) -> Result<SpanExporter, Error> {
    let (scheme, address) = endpoint.split_once("://").unwrap_or_else(|| {
        let is_local = endpoint.starts_with("localhost:")
            || endpoint.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_loopback());
        let is_insecure = ["OTEL_EXPORTER_OTLP_TRACES_INSECURE", "OTEL_EXPORTER_OTLP_INSECURE"]
            .iter()
            .any(|variable| has_value(variable, "true"));
        (if is_local || is_insecure { "http" } else { "https" }, endpoint)
    });
    let builder =
        SpanExporter::builder().with_tonic().with_endpoint(format!("{scheme}://{address}"));
    let builder = match scheme {
        _ if address.contains('@') => return Err(Error::OtlpEndpoint),
        "http" => builder,
        "https" => builder.with_tls_config(ClientTlsConfig::new().with_native_roots()),
        _ => return Err(Error::OtlpEndpoint),
    };
    builder.build().map_err(|_| Error::OtlpEndpoint)
}

impl Traces {
    /// Sends spans to `endpoint`, or else to the collector that the `OTEL_` variables name, if any.
    ///
    /// Those variables are often set for a whole cluster, so a bad one is only logged.
    pub fn start(endpoint: Option<String>, service_name: &'static str) -> Result<Self, Error> {
        if has_value("OTEL_SDK_DISABLED", "true") {
            return Ok(Self(None));
        }
        let standard = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok().filter(|url| !url.is_empty()))
            .filter(|_| !has_value("OTEL_TRACES_EXPORTER", "none"));
        let exporter = match endpoint.filter(|url| !url.is_empty()) {
            Some(endpoint) => Some(exporter(&endpoint)?),
            None => standard.and_then(|endpoint| {
                exporter(&endpoint)
                    .inspect_err(|error| tracing::warn!(%error, "sending no traces"))
                    .ok()
            }),
        };
        let Some(exporter) = exporter else { return Ok(Self(None)) };
        let resource = match std::env::var_os("OTEL_SERVICE_NAME") {
            Some(_) => Resource::builder(),
            None => Resource::builder().with_service_name(service_name),
        };
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter)
            .with_resource(resource.build())
            .build();
        opentelemetry::global::set_tracer_provider(provider.clone());
        Ok(Self(Some(provider)))
    }

    /// Sends the last spans, and waits a second at most.
    pub async fn flush(self) {
        if let Some(provider) = self.0 {
            tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(LAST_BATCH_TIME))
                .await
                .ok();
        }
    }
}
