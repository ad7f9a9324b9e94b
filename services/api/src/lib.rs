//! The gRPC services. Handlers check and translate; the catalog and the job protocol decide.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod circuits;
mod compute;
mod convert;
mod failure;
mod observe;
mod proofs;
mod replies;
mod submit;
mod verify;

use std::sync::Arc;

pub use convert::{catalog_request, exported_message, statement_message};
use futures_util::Stream;
use prometheus::Registry;
use proofmill_catalog::Catalog;
use proofmill_jobs::{Jobs, Quota};
use proofmill_proto::circuit_service_server::{self, CircuitServiceServer};
use proofmill_proto::proof_service_server::{self, ProofServiceServer};
use proofmill_proto::verify_service_server::{self, VerifyServiceServer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tonic::transport::server::Connected;
use tonic_health::ServingStatus;

use crate::failure::Failure;

type Reply<T> = Result<tonic::Response<T>, tonic::Status>;

/// Who owns every job, as callers are not told apart.
const TENANT: &str = "default";

/// What one request may ask for, and how much the service takes on.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of one request message.
    pub request_bytes: usize,
    /// The size of a circuit's file.
    pub circuit_bytes: u64,
    /// The items in one batch.
    pub batch_items: usize,
    /// Queued jobs and stored bytes.
    pub quota: Quota,
}

/// The two steps of stopping.
#[derive(Clone, Debug, Default)]
pub struct Shutdown {
    /// Take no new calls.
    pub draining: CancellationToken,
    /// End the calls that still wait for a job, as `UNAVAILABLE`.
    pub closing: CancellationToken,
}

/// The services, ready to serve.
pub struct Api {
    jobs: Arc<Jobs>,
    catalog: Arc<Catalog>,
    limits: Limits,
    shutdown: Shutdown,
    /// Apart from each other, so that a batch of verifications does not hold up submission.
    planning: compute::Threads,
    verifying: compute::Threads,
    /// Reads the proofs that are verified together, so that the next lot gathers meanwhile.
    gathering: compute::Threads,
    registering: compute::Threads,
    verify_seconds: prometheus::HistogramVec,
    observe: observe::ObserveLayer,
}

impl Api {
    /// Starts the API's metrics at zero.
    pub fn new(
        jobs: Arc<Jobs>,
        catalog: Arc<Catalog>,
        limits: Limits,
        shutdown: Shutdown,
        registry: &Registry,
    ) -> Self {
        Self {
            jobs,
            catalog,
            limits,
            shutdown,
            planning: compute::Threads::one_a_core(),
            registering: compute::Threads::one_a_core(),
            gathering: compute::Threads::one_a_core(),
            verifying: compute::Threads::one_a_core(),
            verify_seconds: verify::histogram(registry),
            observe: observe::ObserveLayer::new(registry),
        }
    }

    /// Serves these connections until [`Shutdown::draining`], and then until their calls end.
    pub async fn serve<IO>(
        self,
        connections: impl Stream<Item = std::io::Result<IO>>,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>
    where
        IO: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
    {
        let api = Arc::new(self);
        let (reporter, health) = tonic_health::server::health_reporter();
        let report = async |status| {
            for name in [
                "",
                proof_service_server::SERVICE_NAME,
                verify_service_server::SERVICE_NAME,
                circuit_service_server::SERVICE_NAME,
            ] {
                reporter.set_service_status(name, status).await;
            }
        };
        report(ServingStatus::Serving).await;
        let draining = async {
            api.shutdown.draining.cancelled().await;
            report(ServingStatus::NotServing).await;
        };
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(proofmill_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let (service, most) = (Service(api.clone()), api.limits.request_bytes);

        tonic::transport::Server::builder()
            .layer(api.observe.clone())
            .add_service(ProofServiceServer::new(service.clone()).max_decoding_message_size(most))
            .add_service(CircuitServiceServer::new(service.clone()).max_decoding_message_size(most))
            .add_service(VerifyServiceServer::new(service).max_decoding_message_size(most))
            .add_service(health)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?)
            .serve_with_incoming_shutdown(connections, draining)
            .await?;
        Ok(())
    }

    fn check_batch(&self, field: &str, items: usize) -> Result<(), Failure> {
        let limit = self.limits.batch_items;
        if items > limit {
            let message =
                format!("a batch of {items} items passes the limit of {limit} (--max-batch)");
            return Err(Failure::limit(field, message));
        }
        Ok(())
    }
}

/// The handlers, which can hand the API on to tasks and threads.
#[derive(Clone)]
struct Service(Arc<Api>);

impl std::ops::Deref for Service {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.0
    }
}
