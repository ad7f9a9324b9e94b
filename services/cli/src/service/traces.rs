//! Spans go out in batches from a thread of their own, and are dropped if the collector falls behind.

use std::time::Duration;

use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tonic::transport::ClientTlsConfig;

use crate::args::Process;
use crate::failure::{Failure, Result};

const LAST_BATCH_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Traces(Option<SdkTracerProvider>);

impl Traces {
    pub(crate) fn start(process: &Process, service_name: &'static str) -> Result<Self> {
        let standard = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"]
            .map(|name| std::env::var(name).ok());
        let mut given = [process.otlp_endpoint.clone()].into_iter().chain(standard).flatten();
        let Some(endpoint) = given.find(|url| !url.is_empty()) else { return Ok(Self(None)) };
        let unusable =
            || Failure::input("the OTLP endpoint is not of the form http[s]://HOST:PORT");
        let exporter = SpanExporter::builder().with_tonic().with_endpoint(&endpoint);
        let exporter = match endpoint.split_once("://").filter(|_| !endpoint.contains('@')) {
            Some(("http", _)) => exporter,
            Some(("https", _)) => {
                exporter.with_tls_config(ClientTlsConfig::new().with_native_roots())
            }
            _ => return Err(unusable()),
        };
        let resource = match std::env::var_os("OTEL_SERVICE_NAME") {
            Some(_) => Resource::builder(),
            None => Resource::builder().with_service_name(service_name),
        };
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter.build().map_err(|_| unusable())?)
            .with_resource(resource.build())
            .build();
        opentelemetry::global::set_tracer_provider(provider.clone());
        Ok(Self(Some(provider)))
    }

    pub(crate) async fn flush(self) {
        if let Some(provider) = self.0 {
            tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(LAST_BATCH_TIME))
                .await
                .ok();
        }
    }
}
