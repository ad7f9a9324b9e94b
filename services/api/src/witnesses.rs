//! Receives a large witness in parts, and plans the job that takes it. No error here repeats a token or a hash.

use std::collections::HashSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use proofmill_catalog::{Plan, Request};
use proofmill_core::{Statement, Witness};
use proofmill_jobs::{Error, PART_BYTES, UploadToken, WitnessUpload};
use proofmill_proto::{self as proto, CreateWitnessUploadRequest, JobSpec, UploadWitnessRequest};
use tokio::runtime::Handle;
use tonic::Status;

use crate::registering::Pieces;
use crate::{Call, Failure};

/// A smaller witness belongs in its job's request. So a tenant's storage also bounds its number of uploads.
const MIN_UPLOAD_BYTES: u64 = (1 << 20) + 1;
/// One sealed part, and the chunks that are being sealed or read back.
const WRITER_BYTES: u64 = PART_BYTES + (6 << 20);

fn token(field: &str, digits: &str) -> Result<UploadToken, Failure> {
    let message = "an upload's token is the 64 hex digits that CreateWitnessUpload gave";
    UploadToken::parse(digits).ok_or_else(|| Failure::invalid(field, message))
}

/// The token of the upload that a job asks for, if it asks for one.
pub(crate) fn upload_token(spec: &JobSpec) -> Result<Option<UploadToken>, Failure> {
    match (&spec.witness_upload[..], &spec.witness[..]) {
        ("", _) => Ok(None),
        (digits, []) => token("witness_upload", digits).map(Some),
        _ => Err(Failure::invalid("witness", "give only one of witness and witness_upload")),
    }
}

/// Refuses a batch in which two jobs name one upload. Planning each would read the upload again.
pub(crate) fn check_uploads_differ(specs: &[JobSpec]) -> Result<(), Failure> {
    let mut seen = HashSet::new();
    let repeats = |spec: &JobSpec| {
        !spec.witness_upload.is_empty() && !seen.insert(spec.witness_upload.to_lowercase())
    };
    specs.iter().position(repeats).map_or(Ok(()), |index| {
        let message =
            "an earlier job of this batch has the same upload, and an upload serves one job";
        Err(Failure::invalid("witness_upload", message).in_item("jobs", index))
    })
}

fn progress(upload: &WitnessUpload) -> proto::WitnessUpload {
    let (size_bytes, received_bytes) = (upload.bytes(), upload.received());
    proto::WitnessUpload { size_bytes, received_bytes, ..Default::default() }
}

impl Call {
    pub(crate) async fn begin_witness(
        &self,
        CreateWitnessUploadRequest { size_bytes, hash }: CreateWitnessUploadRequest,
    ) -> Result<proto::WitnessUpload, Failure> {
        if size_bytes < MIN_UPLOAD_BYTES {
            let message = "size_bytes must exceed 1 MiB; send a smaller witness with its job";
            return Err(Failure::invalid("size_bytes", message));
        }
        self.limits.check_file_size("witness", "size_bytes", size_bytes)?;
        let hash = blake3::Hash::from_hex(hash)
            .map_err(|_| Failure::invalid("hash", "give the file's BLAKE3 hash: 64 hex digits"))?;
        let tenant = (&self.tenant()[..], self.quota());
        let token = self.uploads.begin_witness(tenant, size_bytes, hash.as_bytes()).await?;
        Ok(proto::WitnessUpload { token: token.expose(), size_bytes, received_bytes: 0 })
    }

    async fn witness(&self, digits: &str) -> Result<WitnessUpload, Failure> {
        Ok(self.uploads.witness(self.tenant(), &token("token", digits)?).await?)
    }

    /// Stores the bytes that start in the first message and continue in `rest`.
    pub(crate) async fn receive_witness(
        &self,
        UploadWitnessRequest { token, offset, data }: UploadWitnessRequest,
        rest: Pieces,
    ) -> Result<proto::WitnessUpload, Status> {
        let mut upload = self.witness(&token).await?;
        self.reserve(WRITER_BYTES).await?;
        let mut writer = upload.writer(offset).ok_or_else(|| {
            Failure::invalid("offset", "offset is not one that GetWitnessUpload gave")
        })?;
        let mut pieces = stream::iter([Ok(data)]).chain(rest);
        while let Some(data) = pieces.try_next().await? {
            writer.write(&data).await.map_err(Failure::from)?;
        }
        Ok(progress(&upload))
    }

    pub(crate) async fn witness_progress(
        &self,
        digits: &str,
    ) -> Result<proto::WitnessUpload, Failure> {
        Ok(progress(&self.witness(digits).await?))
    }

    pub(crate) async fn discard_witness(&self, digits: &str) -> Result<(), Failure> {
        match self.uploads.witness(self.tenant(), &token("token", digits)?).await {
            Err(Error::UploadLost) => Ok(()),
            upload => Ok(upload?.discard().await?),
        }
    }

    /// Plans a job whose witness was uploaded. The plan's witness is the upload's secret. This is for a blocking thread.
    pub(crate) fn plan_for_upload(
        &self,
        mut request: Request,
        token: &UploadToken,
        idempotency_key: &str,
    ) -> Result<Plan, Failure> {
        let runtime = Handle::current();
        let read =
            runtime.block_on(self.uploads.witness(self.tenant(), token)).and_then(|upload| {
                if upload.received() < upload.bytes() {
                    return Ok((Err(unfinished(&upload)), upload));
                }
                Ok((upload.inspect(|file| request.circuit.public_values_in(file))?, upload))
            });
        let (public, upload) = match read {
            // A retry gets its first job. If that job is deleted meanwhile, the retry finds no upload to take, and fails.
            Err(Error::UploadLost) => {
                let public = runtime.block_on(self.public_values_of_taker(token, idempotency_key));
                return Ok(self.catalog.plan_for_file(request, public?)?);
            }
            read => read?,
        };
        request.witness = Witness::new(upload.secret());
        let mut plan = self.catalog.plan_for_file(request, public?)?;
        // The file may have more sections than its key calls for, and the worker holds them all.
        plan.memory_bytes = plan.memory_bytes.saturating_add(upload.bytes());
        Ok(plan)
    }

    /// The public values of the job that has this idempotency key, if that job took this upload.
    async fn public_values_of_taker(
        &self,
        token: &UploadToken,
        idempotency_key: &str,
    ) -> Result<Vec<String>, Failure> {
        let found = self.jobs.first_jobs(self.tenant(), &[idempotency_key]).await?;
        let first = found.values().find(|first| first.took(token)).ok_or(Error::UploadLost)?;
        Ok(Statement::decode(&first.job.statement)?.public)
    }
}

fn unfinished(upload: &WitnessUpload) -> proofmill_core::Error {
    let (received, bytes) = (upload.received(), upload.bytes());
    let message = format!("the upload is unfinished: it has {received} of {bytes} bytes");
    proofmill_core::Error::invalid("witness_upload", message)
}
