//! The Rust client of the proofmill proving service. This crate does not depend on any prover.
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

mod awaited;
mod circuits;
mod connect;
mod error;
mod feed;
mod jobs;
mod prove;
mod prove_all;
mod resend;
mod uploading;
mod verify;
mod witnesses;

use std::time::Duration;

pub use awaited::Awaited;
pub use connect::Tls;
pub use error::{Error, Result};
pub use feed::EndedJobs;
use proofmill_proto::proof_service_client::ProofServiceClient;
use proofmill_proto::verify_service_client::VerifyServiceClient;
pub use prove::{Accepted, Proof};
pub use prove_all::{BatchOptions, Proofs};
pub use tonic::Code as StatusCode;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
pub use uploading::{LARGE_FILE_BYTES, UploadFile};
pub use witnesses::is_a_large_wtns;

/// The API's messages. Later releases add fields, so build them with `..Default::default()`.
pub mod proto {
    pub use proofmill_proto::{
        Circuit, DailyUsage, Device, EndedJob, ExpectedStatement, Job, JobFilter, JobSelection,
        JobSpec, JobState, ListCircuitsRequest, ListCircuitsResponse, ListDailyUsageRequest,
        ListDailyUsageResponse, ListJobsRequest, ListJobsResponse, Priority, Progress, ProofFormat,
        Reason, RegisterCircuitRequest, SnarkjsProof, Statement, Usage, VerifyRequest,
        VerifyResponse, WatchEndedJobsRequest, exported_proof, job_spec, verify_request,
        watch_ended_jobs_request,
    };
}

/// How long to wait for a connection, and how long to retry. Also the interval between pings.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A connection to the service. Clones share it.
#[derive(Clone, Debug)]
pub struct Client {
    channel: Channel,
    headers: connect::Headers,
}

type Transport = InterceptedService<resend::ResendingChannel, connect::Headers>;

impl Client {
    /// Uses a channel that the caller has set up.
    #[doc(hidden)]
    pub fn from_channel(channel: Channel) -> Self {
        Self { channel, headers: connect::Headers::default() }
    }

    fn transport(&self) -> Transport {
        InterceptedService::new(
            resend::ResendingChannel(self.channel.clone()),
            self.headers.clone(),
        )
    }

    fn proofs(&self) -> ProofServiceClient<Transport> {
        ProofServiceClient::new(self.transport())
    }

    fn verifier(&self) -> VerifyServiceClient<Transport> {
        VerifyServiceClient::new(self.transport())
    }
}
