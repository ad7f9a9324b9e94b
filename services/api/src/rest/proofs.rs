//! The routes that return proofs.

use axum::body::Body;
use axum::extract::{Path, Query};
use futures_util::TryStreamExt;
use http::HeaderMap;
use proofmill_proto::exported_proof::Proof;
use proofmill_proto::proof_service_server::ProofService;
use proofmill_proto::{self as proto, ProofFormat};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use super::jobs::JobId;
use super::reading::Checked;
use super::specs::JobRequest;
use super::writing::{base64, file};
use crate::json::Job;
use crate::{Call, Failure, Handlers};

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Snarkjs,
    Calldata,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct FormatWanted {
    /// A form of a Groth16 proof other than the proof file.
    #[param(nullable = false, inline)]
    format: Option<Format>,
}

impl FormatWanted {
    fn number(&self) -> i32 {
        match self.format {
            None => ProofFormat::Unspecified,
            Some(Format::Snarkjs) => ProofFormat::Snarkjs,
            Some(Format::Calldata) => ProofFormat::Calldata,
        }
        .into()
    }
}

/// A Groth16 proof, as snarkjs's `groth16.fullProve` returns it.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SnarkjsProof {
    /// What snarkjs writes to `proof.json`.
    #[schema(value_type = Object)]
    proof: Value,
    /// What snarkjs writes to `public.json`.
    public_signals: Vec<String>,
}

impl TryFrom<proto::SnarkjsProof> for SnarkjsProof {
    type Error = Failure;

    fn try_from(files: proto::SnarkjsProof) -> Result<Self, Failure> {
        let unreadable = |_| Failure::internal("the exported proof is not JSON");
        Ok(Self {
            proof: serde_json::from_str(&files.proof_json).map_err(unreadable)?,
            public_signals: serde_json::from_str(files.public_json()).map_err(unreadable)?,
        })
    }
}

/// A job that has succeeded, and its proof.
#[derive(Serialize, ToSchema)]
struct ProvedJob {
    #[serde(flatten)]
    job: Job,
    /// The proof file, in base64. Null if the proof exceeds 4 MiB or the service is short of memory; download it then.
    #[schema(required)]
    proof: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snarkjs: Option<SnarkjsProof>,
    /// The arguments of a Solidity verifier, if that format was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    calldata: Option<String>,
}

/// Submits a job, waits for it and returns its proof.
///
/// A job that ends without a proof is an error, which has the `job_id`. If the connection breaks, the job keeps running, and a retry with the
/// same idempotency key finds it.
#[utoipa::path(
    post,
    path = "/v1/prove",
    operation_id = "Prove",
    params(FormatWanted, ("Idempotency-Key" = Option<String>, Header, nullable = false, description = "A name for this request, so that a retry finds the first job.")),
    request_body = JobRequest,
    responses((status = 200, description = "The job has succeeded.", body = ProvedJob))
)]
pub(super) async fn prove(
    call: Call,
    Checked(Query(wanted)): Checked<Query<FormatWanted>>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let job = Some(call.read_spec(&headers, body).await?);
    let request = proto::ProveRequest { job, omit_proof: false, format: wanted.number() };
    let (job_id, replies, _) = Handlers.prove(call.request(request)).await?.into_parts();
    call.release_request();
    let mut replies = replies.map_err(|mut error| {
        error.metadata_mut().clone_from(&job_id);
        error
    });
    let reply =
        replies.try_next().await?.ok_or_else(|| Failure::internal("the wait had no end"))?;
    let (snarkjs, calldata) = match reply.exported.and_then(|exported| exported.proof) {
        Some(Proof::Snarkjs(files)) => (Some(files.try_into()?), None),
        Some(Proof::Calldata(line)) => (None, Some(line)),
        None => (None, None),
    };
    let (job, proof) = (reply.job.unwrap_or_default().into(), base64(&reply.proof));
    Ok(call.reply_in_any_case(&ProvedJob { job, proof, snarkjs, calldata }))
}

/// Returns the proof of a job that has succeeded.
#[utoipa::path(
    get,
    path = "/v1/jobs/{id}/proof",
    operation_id = "DownloadProof",
    params(JobId, FormatWanted),
    responses((
        status = 200,
        description = "The proof file. With `format`, snarkjs's JSON, or the calldata as text.",
        content(("application/octet-stream"), (SnarkjsProof = "application/json"), (String = "text/plain"))
    ))
)]
pub(super) async fn download(
    call: Call,
    Checked(Path(JobId { id })): Checked<Path<JobId>>,
    Checked(Query(wanted)): Checked<Query<FormatWanted>>,
) -> Reply {
    if wanted.format.is_none() {
        let pieces =
            Handlers.download_proof(call.request(proto::DownloadProofRequest { id })).await?;
        return file(pieces.into_inner().map_ok(|piece| piece.data)).await;
    }
    let request = proto::ExportProofRequest { id, format: wanted.number() };
    match Handlers.export_proof(call.request(request)).await?.into_inner().proof {
        Some(Proof::Snarkjs(files)) => call.reply(SnarkjsProof::try_from(files)?).await,
        Some(Proof::Calldata(line)) => Ok(axum::response::IntoResponse::into_response(line)),
        None => Err(Failure::internal("the export is empty").into()),
    }
}
