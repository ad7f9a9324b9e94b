//! The gRPC services. The handlers validate and translate requests, and leave the decisions to the
//! catalog and the job protocol.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

mod call;
mod circuits;
mod compute;
mod convert;
mod failure;
mod feed;
mod gate;
mod health;
mod identity;
mod methods;
mod observe;
mod proofs;
mod replies;
mod retries;
mod selection;
mod storage_watch;
mod submit;
mod tls;
mod verify;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub use circuits::{CircuitInfo, CircuitValidator};
pub use convert::{catalog_request, exported_message, statement_message, verdict_message};
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt};
use prometheus::Registry;
use proofmill_catalog::Catalog;
use proofmill_jobs::{CircuitRegistry, Jobs, Quota, Quotas, Storage, TenantDirectory};
use proofmill_proto::circuit_service_server::CircuitServiceServer;
use proofmill_proto::proof_service_server::ProofServiceServer;
use proofmill_proto::verify_service_server::VerifyServiceServer;
pub use retries::PublicValuesRunner;
pub use tls::ServerTls;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::transport::Server;

use crate::call::Call;
use crate::failure::Failure;

type Reply<T> = Result<tonic::Response<T>, tonic::Status>;
type Served = Result<(), Box<dyn std::error::Error + Send + Sync>>;
type Sockets = BoxStream<'static, io::Result<Box<dyn Socket>>>;

/// A connection of any kind, such as TCP or a pipe in memory.
pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// The maximum size of a health or reflection request.
const ANONYMOUS_REQUEST_BYTES: usize = 4096;
/// The time that a peer has for a TLS handshake, and the minimum time that a peer has to answer a
/// ping.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a connection may be silent before it is pinged. Proxies end a silent call, nginx after 60 seconds.
const PING_AFTER: Duration = Duration::from_secs(15);

/// The limits on one request, and on the service's total load. `None` means no limit.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The maximum size of one request message.
    pub request_bytes: usize,
    /// The maximum size of a circuit's file.
    pub circuit_bytes: u64,
    /// The maximum number of items in one batch.
    pub batch_items: usize,
    /// The limits on queued jobs and stored bytes, for a tenant with no limits of its own.
    pub quota: Quota,
    /// The maximum calls per second, for a tenant with no such limit of its own.
    pub request_rate: Option<u64>,
    /// The maximum number of concurrent calls.
    pub calls: Option<u32>,
    /// The maximum number of open connections.
    pub connections: Option<usize>,
    /// The maximum size of the requests and replies that are held at once.
    pub bytes_in_flight: Option<u64>,
    /// How long a caller may leave a request unfinished, or a reply unread.
    pub idle_timeout: Option<Duration>,
    /// How long a connection accepts new calls.
    pub connection_age: Option<Duration>,
}

/// Whether callers need API keys. Without keys, all callers are one tenant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Auth {
    /// Every caller needs a key.
    Keys,
    /// Every caller needs a key once the database holds any key.
    Auto,
    /// No caller needs a key.
    None,
}

/// The settings of the API.
pub struct Config {
    /// The limits on what callers may ask for.
    pub limits: Limits,
    /// Whether callers need API keys.
    pub auth: Auth,
    /// The TLS settings, or `None` for plain HTTP/2.
    pub tls: Option<ServerTls>,
    /// The function that checks uploaded circuits.
    pub circuit_validator: CircuitValidator,
    /// The function that computes a circom job's public values, to compare the job with a retry.
    pub public_values_runner: PublicValuesRunner,
    /// The error for jobs that ask for a GPU. Set this only if no worker with a GPU can join.
    pub no_gpu: Option<proofmill_core::Error>,
}

/// The signals for the two steps of a shutdown.
#[derive(Clone, Debug, Default)]
pub struct Shutdown {
    /// Tells the API to accept no new calls.
    pub draining: CancellationToken,
    /// Tells the API to end the calls that still wait for a job, with `UNAVAILABLE`.
    pub closing: CancellationToken,
}

/// The services, ready to serve.
pub struct Api {
    jobs: Arc<Jobs>,
    circuits: CircuitRegistry,
    tenants: TenantDirectory,
    quotas: Arc<Quotas>,
    storage_gauges: storage_watch::StorageGauges,
    database_is_up: watch::Receiver<bool>,
    catalog: Arc<Catalog>,
    limits: Limits,
    tls: Option<ServerTls>,
    circuit_validator: CircuitValidator,
    public_values_runner: PublicValuesRunner,
    known_ids: identity::KnownIds,
    no_gpu: Option<proofmill_core::Error>,
    gate: gate::Gate,
    verifying_memory: verify::VerifyingMemory,
    shutdown: Shutdown,
    /// Planning and verifying have separate threads, so that a batch of verifications does not
    /// delay submissions.
    planning: compute::Threads,
    verifying: compute::Threads,
    /// The threads that read the proofs to be verified together. The next group of proofs can then
    /// be read while one group is being verified.
    gathering: compute::Threads,
    registering: compute::Threads,
    retrying: compute::Threads,
    verify_seconds: prometheus::HistogramVec,
    observe: observe::ObserveLayer,
}

impl Api {
    /// Creates the API, and registers its metrics at zero.
    pub fn new(
        storage: &Storage,
        catalog: Arc<Catalog>,
        Config { limits, auth, tls, circuit_validator, public_values_runner, no_gpu }: Config,
        shutdown: Shutdown,
        registry: &Registry,
    ) -> Self {
        Self {
            jobs: storage.jobs.clone(),
            circuits: storage.circuits.clone(),
            tenants: storage.tenants.clone(),
            quotas: storage.quotas.clone(),
            storage_gauges: storage_watch::StorageGauges::new(registry),
            database_is_up: storage.database.health().subscribe(),
            verify_seconds: verify::histogram(registry, &catalog),
            catalog,
            gate: gate::Gate::new(&limits, auth),
            verifying_memory: verify::VerifyingMemory::new(limits.bytes_in_flight),
            limits,
            tls,
            circuit_validator,
            public_values_runner,
            known_ids: identity::KnownIds::default(),
            no_gpu,
            shutdown,
            planning: compute::Threads::one_per_core(),
            registering: compute::Threads::new(1),
            retrying: compute::Threads::new(1),
            gathering: compute::Threads::one_per_core(),
            verifying: compute::Threads::one_per_core(),
            observe: observe::ObserveLayer::new(registry),
        }
    }

    /// Serves these connections until [`Shutdown::draining`] fires and the open calls have ended.
    pub async fn serve<IO: Socket + 'static>(
        self,
        connections: impl Stream<Item = io::Result<IO>> + Send + 'static,
    ) -> Served {
        self.serve_boxed(connections.map_ok(|io| Box::new(io) as _).boxed()).await
    }

    /// This function is not generic, so the server is compiled once, in this crate. Otherwise the
    /// binary would compile it for each kind of connection.
    fn serve_boxed(self, connections: Sockets) -> BoxFuture<'static, Served> {
        self.run_server(connections).boxed()
    }

    async fn run_server(self, connections: Sockets) -> Served {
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
        let (idle_timeout, gated) = (api.limits.idle_timeout, api.clone());
        // Allow more streams than calls, so that a client gets an overload error instead of
        // queueing its own calls.
        let streams = api.limits.calls.map_or(u32::MAX, |calls| calls.max(2048).saturating_mul(2));
        let mut server = Server::builder();
        if let Some(age) = api.limits.connection_age {
            server = server.max_connection_age(age);
        }
        let serving = server
            .max_concurrent_streams(streams)
            // A client may cancel all of its calls at once, before we have looked at any of them.
            .http2_max_pending_accept_reset_streams(Some(streams as usize))
            .http2_keepalive_interval(idle_timeout.map(|_| PING_AFTER))
            .http2_keepalive_timeout(idle_timeout.map(|idle| idle.max(HANDSHAKE_TIMEOUT)))
            .layer(api.observe.clone())
            .layer(tower::layer::layer_fn(move |inner| gate::Gated { api: gated.clone(), inner }))
            .add_service(ProofServiceServer::new(Handlers).max_decoding_message_size(most))
            .add_service(CircuitServiceServer::new(Handlers).max_decoding_message_size(most))
            .add_service(VerifyServiceServer::new(Handlers).max_decoding_message_size(most))
            .add_service(health.max_decoding_message_size(few))
            .add_service(reflection().build_v1()?.max_decoding_message_size(few))
            .add_service(reflection().build_v1alpha()?.max_decoding_message_size(few))
            .serve_with_incoming_shutdown(
                api.accept_connections(connections),
                api.report_health(&reporter),
            );
        tokio::select! {
            served = serving => Ok(served?),
            () = api.run_gate_tasks() => Ok(()),
            () = api.watch_storage() => Ok(()),
        }
    }

    fn check_batch(&self, field: &str, items: usize) -> Result<(), Failure> {
        let limit = self.limits.batch_items;
        if items > limit {
            let message =
                format!("a batch of {items} items exceeds the limit of {limit} (--max-batch)");
            return Err(Failure::limit(field, message));
        }
        Ok(())
    }
}

/// The gRPC handlers, which have no state. Each handler reaches the API through the [`Call`] that
/// the gate made for the request.
struct Handlers;
