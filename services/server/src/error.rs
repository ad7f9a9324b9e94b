use std::net::SocketAddr;

/// Why a server did not start, or stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The database or the queue cannot be used.
    #[error(transparent)]
    Storage(#[from] proofmill_jobs::Error),
    /// The worker must use a GPU, and has none.
    #[error(transparent)]
    Gpu(proofmill_core::Error),
    /// An address cannot be bound.
    #[error("cannot listen on {address} ({flag}): {cause}")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// The flag that sets the address.
        flag: &'static str,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The API must have API keys, and the database has none.
    #[error("the database has no API key")]
    NoApiKeys,
    /// The URL of the collector of traces cannot be used.
    #[error("the OTLP endpoint is not of the form [http[s]://]HOST:PORT")]
    OtlpEndpoint,
    /// The API stopped by itself.
    #[error("the API stopped: {0}")]
    Api(Box<dyn std::error::Error + Send + Sync>),
    /// The API or the worker panicked.
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}
