//! The Rust client of the proofmill proving service. It pulls in no prover.
//!
//! ```no_run
//! use proofmill_client::Client;
//! use proofmill_client::proto::{ExpectedStatement, JobSpec, VerifyRequest, verify_request::Source};
//!
//! # async fn example() -> proofmill_client::Result<()> {
//! let client = Client::connect("http://127.0.0.1:50051").await?;
//! let spec = JobSpec { circuit: "sha256".into(), witness: b"abc".to_vec(), ..Default::default() };
//! let proof = client.prove(spec).await?;
//!
//! let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
//! let answer = client
//!     .verify(VerifyRequest {
//!         source: Some(Source::Proof(proof.file)),
//!         statement: Some(ExpectedStatement {
//!             circuit: "sha256".into(),
//!             public_values: vec![digest.into()],
//!             ..Default::default()
//!         }),
//!         ..Default::default()
//!     })
//!     .await?;
//! assert!(answer.valid);
//! # Ok(())
//! # }
//! ```
#![forbid(unsafe_code)]

mod circuits;
mod error;
mod jobs;
mod prove;
mod verify;

use std::time::Duration;

pub use error::{Error, Result};
use proofmill_proto::proof_service_client::ProofServiceClient;
use proofmill_proto::verify_service_client::VerifyServiceClient;
pub use prove::{Accepted, Proof};
pub use tonic::Code;
use tonic::transport::{Channel, Endpoint};

/// The API's messages. Later releases add fields, so build them with `..Default::default()`.
pub mod proto {
    pub use proofmill_proto::{
        Circuit, ExpectedStatement, Job, JobSpec, JobState, ListCircuitsRequest,
        ListCircuitsResponse, ListJobsRequest, ListJobsResponse, Priority, Progress, ProofFormat,
        Reason, RegisterCircuitRequest, SnarkjsProof, Statement, VerifyRequest, VerifyResponse,
        exported_proof, job_spec, verify_request,
    };
}

const PATIENCE: Duration = Duration::from_secs(10);

/// A connection to the service. Clones share it.
#[derive(Clone, Debug)]
pub struct Client {
    channel: Channel,
}

impl Client {
    /// Connects to `http://HOST:PORT`, or `HOST:PORT`. The connection is not encrypted.
    pub async fn connect(url: &str) -> Result<Self> {
        let url = if url.contains("://") { url.into() } else { format!("http://{url}") };
        let endpoint = Endpoint::from_shared(url).ok().filter(|endpoint| {
            let uri = endpoint.uri();
            uri.scheme_str() == Some("http")
                && uri.authority().is_some_and(|a| !a.as_str().contains('@'))
        });
        let endpoint = endpoint.ok_or_else(|| {
            Error::new(
                Code::InvalidArgument,
                "the server's URL is not of the form http://HOST:PORT",
            )
        })?;
        // Pings end a wait on a server that has vanished.
        let endpoint = endpoint
            .connect_timeout(PATIENCE)
            .http2_keep_alive_interval(PATIENCE)
            .keep_alive_timeout(2 * PATIENCE);
        let channel = endpoint.connect().await.map_err(|error| {
            let message = format!("cannot reach {}: {}", endpoint.uri(), error::root_cause(&error));
            Error::new(Code::Unavailable, message)
        })?;
        Ok(Self::from_channel(channel))
    }

    /// Uses a channel that the caller has set up.
    pub fn from_channel(channel: Channel) -> Self {
        Self { channel }
    }

    fn proofs(&self) -> ProofServiceClient<Channel> {
        ProofServiceClient::new(self.channel.clone())
    }

    fn verifier(&self) -> VerifyServiceClient<Channel> {
        VerifyServiceClient::new(self.channel.clone())
    }
}
