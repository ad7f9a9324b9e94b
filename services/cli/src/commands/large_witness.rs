//! Uploads a large `.wtns` straight from its file, which is never in memory as a whole.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use proofmill_client::proto::JobSpec;
use proofmill_client::{Client, Result, is_a_large_wtns};

use crate::{files, progress};

pub(super) struct LargeWitness {
    path: PathBuf,
    bytes: u64,
}

impl LargeWitness {
    /// `None` for a small file, for any other kind of input, and for a pipe, which cannot be read twice.
    pub(super) fn at(path: &Path) -> Option<Self> {
        if files::is_stream(path) {
            return None;
        }
        let (mut file, mut start) = (File::open(path).ok()?, [0; 4]);
        let bytes = file.read_exact(&mut start).and_then(|()| file.metadata()).ok()?.len();
        is_a_large_wtns(&start, bytes).then(|| Self { path: path.into(), bytes })
    }

    /// Calls `submit` with the job, after uploading its large witness if it has one.
    pub(super) async fn submit<T>(
        witness: Option<Self>,
        client: &Client,
        spec: JobSpec,
        submit: impl AsyncFnOnce(JobSpec) -> Result<T>,
    ) -> Result<T> {
        let Some(Self { path, bytes }) = witness else { return submit(spec).await };
        let file = progress::upload("uploading the witness", bytes, move || File::open(&path));
        let token = client.upload_witness(&file).await?;
        drop(file);
        let outcome = submit(JobSpec { witness_upload: token.clone(), ..spec }).await;
        // No job takes the upload of a request that is refused, or that repeats an earlier one.
        client.delete_witness_upload(&token).await.ok();
        outcome
    }
}
