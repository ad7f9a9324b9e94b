//! The gRPC services, and the HTTP API on top of them. The handlers validate and translate requests, and leave the decisions to the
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
pub mod json;
mod methods;
mod observe;
mod proofs;
mod refusals;
mod registering;
mod replies;
mod rest;
mod retries;
mod selection;
mod serving;
mod storage_watch;
mod submit;
mod tls;
mod usage;
mod verify;
mod witnesses;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub use circuits::{CircuitInfo, CircuitValidator};
pub use convert::{catalog_request, exported_message, statement_message, verdict_message};
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt};
pub use gate::WebAccess;
use prometheus::Registry;
use proofmill_catalog::Catalog;
use proofmill_jobs::{
    CircuitRegistry, Jobs, Ledger, Overview, Quota, Quotas, Storage, TenantDirectory, Uploads,
    Verifications,
};
pub use retries::PublicValuesRunner;
pub use tls::ServerTls;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::call::Call;
use crate::failure::Failure;

type Reply<T> = Result<tonic::Response<T>, tonic::Status>;
type Served = Result<(), Box<dyn std::error::Error + Send + Sync>>;
type Sockets = BoxStream<'static, io::Result<Box<dyn Socket>>>;

/// A connection of any kind, such as TCP or a pipe in memory.
pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// The time that a peer has for a TLS handshake, and the minimum time that a peer has to answer a
/// ping.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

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

impl Limits {
    fn check_circuit_size(&self, bytes: u64) -> Result<(), Failure> {
        self.check_file_size("circuit", "data", bytes)
    }

    /// A witness is smaller than its circuit's key, so one limit serves for both.
    fn check_file_size(&self, what: &str, field: &str, bytes: u64) -> Result<(), Failure> {
        if bytes > self.circuit_bytes {
            let limit = proofmill_core::text::size(self.circuit_bytes);
            let message = format!("the {what} exceeds the limit of {limit} (--max-circuit-bytes)");
            return Err(Failure::limit(field, message));
        }
        Ok(())
    }
}

/// Whether callers need API keys. Without keys, all callers are one tenant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Auth {
    /// Every caller needs a key.
    Keys,
    /// Every caller needs a key once the database holds any key.
    Auto,
    /// No caller needs a key.
    None,
    /// The only caller is an operator's command in this process. It acts as this tenant, or else reaches every tenant's
    /// jobs. An API that listens on a port must never have this setting.
    Operator(Option<String>),
}

/// The settings of the API.
pub struct Config {
    /// The limits on what callers may ask for.
    pub limits: Limits,
    /// Whether callers need API keys.
    pub auth: Auth,
    /// The TLS settings, or `None` for no TLS.
    pub tls: Option<ServerTls>,
    /// The web pages and host names that may use the HTTP API.
    pub web_access: WebAccess,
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
    uploads: Uploads,
    tenants: TenantDirectory,
    quotas: Arc<Quotas>,
    ledger: Ledger,
    verifications: Arc<Verifications>,
    overview: Overview,
    storage_gauges: storage_watch::StorageGauges,
    database_is_up: watch::Receiver<bool>,
    catalog: Arc<Catalog>,
    limits: Limits,
    tls: Option<ServerTls>,
    web_access: WebAccess,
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
        Config { limits, auth, tls, web_access, circuit_validator, public_values_runner, no_gpu }: Config,
        shutdown: Shutdown,
        registry: &Registry,
    ) -> Self {
        Self {
            jobs: storage.jobs.clone(),
            circuits: storage.circuits.clone(),
            uploads: storage.uploads.clone(),
            tenants: storage.tenants.clone(),
            quotas: storage.quotas.clone(),
            ledger: storage.ledger.clone(),
            verifications: storage.verifications.clone(),
            overview: storage.overview.clone(),
            storage_gauges: storage_watch::StorageGauges::new(registry),
            database_is_up: storage.database.health().subscribe(),
            verify_seconds: verify::histogram(registry, &catalog),
            catalog,
            gate: gate::Gate::new(&limits, auth),
            verifying_memory: verify::VerifyingMemory::new(limits.bytes_in_flight),
            limits,
            tls,
            web_access,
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
