//! Spans go out in batches from a thread of their own, and are dropped if the collector falls behind.

use std::time::Duration;

use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tonic::transport::ClientTlsConfig;

use crate::Error;

const LAST_BATCH_TIME: Duration = Duration::from_secs(1);

/// The exporter of this process's spans.
pub struct Traces(Option<SdkTracerProvider>);

impl Traces {
    /// Sends spans to `endpoint`, or else to the collector that the `OTEL_` variables name, if any.
    pub fn start(endpoint: Option<String>, service_name: &'static str) -> Result<Self, Error> {
        let standard = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"]
            .map(|name| std::env::var(name).ok());
        let mut given = [endpoint].into_iter().chain(standard).flatten();
        let Some(endpoint) = given.find(|url| !url.is_empty()) else { return Ok(Self(None)) };
        let exporter = SpanExporter::builder().with_tonic().with_endpoint(&endpoint);
        let exporter = match endpoint.split_once("://").filter(|_| !endpoint.contains('@')) {
            Some(("http", _)) => exporter,
            Some(("https", _)) => {
                exporter.with_tls_config(ClientTlsConfig::new().with_native_roots())
            }
            _ => return Err(Error::OtlpEndpoint),
        };
        let resource = match std::env::var_os("OTEL_SERVICE_NAME") {
            Some(_) => Resource::builder(),
            None => Resource::builder().with_service_name(service_name),
        };
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter.build().map_err(|_| Error::OtlpEndpoint)?)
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
