//! Uploads a large `.wtns` file ahead of its job.

use std::io::Cursor;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use proofmill_proto::{
    CreateWitnessUploadRequest, DeleteWitnessUploadRequest, GetWitnessUploadRequest, JobSpec,
    UploadWitnessRequest,
};

use crate::uploading::{bad_file, resume};
use crate::{Client, LARGE_FILE_BYTES, Result, StatusCode, UploadFile};

/// Whether a witness that starts like this, and has this size, is better uploaded than sent with its job.
#[doc(hidden)]
pub fn is_a_large_wtns(start: &[u8], bytes: u64) -> bool {
    start.starts_with(b"wtns") && bytes > LARGE_FILE_BYTES
}

impl Client {
    /// Uploads a `.wtns` file of over 1 MiB, and goes on after a broken connection. Returns the token for one job's
    /// [`witness_upload`](JobSpec::witness_upload). Keep the token as secret as the witness.
    ///
    /// Every method that submits a job does this by itself for a [`witness`](JobSpec::witness) that is a `.wtns` of over 16 MiB.
    pub async fn upload_witness(&self, file: &UploadFile) -> Result<String> {
        let (size_bytes, hash) = file.size_and_hash().await?;
        let request = CreateWitnessUploadRequest { size_bytes, hash };
        let token = self.proofs().create_witness_upload(request).await?.into_inner().token;
        let sent = resume(|| self.received_bytes(&token), |at| self.send_witness(&token, file, at));
        match sent.await {
            Ok(()) => Ok(token),
            Err(error) => {
                self.delete_witness_upload(&token).await.ok();
                Err(error)
            }
        }
    }

    /// Deletes an uploaded witness, unless a job has taken it. Otherwise the upload counts against the tenant's storage for an hour.
    pub async fn delete_witness_upload(&self, token: &str) -> Result<()> {
        let request = DeleteWitnessUploadRequest { token: token.into() };
        self.proofs().delete_witness_upload(request).await?;
        Ok(())
    }

    /// How many of a witness's first bytes the service has.
    #[doc(hidden)]
    pub async fn received_bytes(&self, token: &str) -> Result<u64> {
        let request = GetWitnessUploadRequest { token: token.into() };
        Ok(self.proofs().get_witness_upload(request).await?.get_ref().received_bytes)
    }

    /// Sends a witness from `offset` to its end, in one call.
    #[doc(hidden)]
    pub async fn send_witness(&self, token: &str, file: &UploadFile, offset: u64) -> Result<()> {
        let first = UploadWitnessRequest { token: token.into(), offset, ..Default::default() };
        let upload = file.send(offset, |pieces| async {
            let rest = pieces.map(|data| UploadWitnessRequest { data, ..Default::default() });
            let messages = stream::iter([first]).chain(rest);
            Ok(self.proofs().upload_witness(messages).await?.into_inner())
        });
        match upload.await? {
            upload if upload.received_bytes == upload.size_bytes => Ok(()),
            _ => Err(bad_file("it became shorter during its upload")),
        }
    }

    /// Uploads the large witnesses among `specs`, and calls `submit` with specs that refer to the uploads.
    pub(crate) async fn with_uploads<S: AsMut<[JobSpec]>, T, F: Future<Output = Result<T>>>(
        &self,
        mut specs: S,
        submit: impl FnOnce(S) -> F,
    ) -> Result<T> {
        let mut tokens = Vec::new();
        let outcome = async {
            for spec in specs.as_mut() {
                if is_a_large_wtns(&spec.witness, spec.witness.len() as u64) {
                    tokens.extend(Box::pin(self.move_to_an_upload(spec)).await?);
                }
            }
            submit(specs).await
        };
        let outcome = outcome.await;
        // No job takes the upload of a request that is refused, or that repeats an earlier one.
        for token in tokens {
            Box::pin(self.delete_witness_upload(&token)).await.ok();
        }
        outcome
    }

    /// Returns the upload's token, unless the service is too old for uploads.
    async fn move_to_an_upload(&self, spec: &mut JobSpec) -> Result<Option<String>> {
        let witness = Bytes::from(std::mem::take(&mut spec.witness));
        let shared = witness.clone();
        let file = UploadFile::new(move || Ok(Cursor::new(shared.clone())));
        match self.upload_witness(&file).await {
            Err(error) if error.status == StatusCode::Unimplemented => {
                spec.witness = witness.into();
                Ok(None)
            }
            token => {
                spec.witness_upload = token?;
                Ok(Some(spec.witness_upload.clone()))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A program may give any of these calls to `tokio::spawn`, so each must be `Send`.
    #[tokio::test]
    async fn calls_that_upload_can_be_spawned_and_report_an_unreadable_file() {
        let channel = tonic::transport::Endpoint::from_static("http://127.0.0.1:1").connect_lazy();
        let client = Client::from_channel(channel);
        let file = UploadFile::new(|| std::fs::File::open("no such file"));
        let calls = async move {
            let spec = JobSpec::default;
            assert!(client.submit(spec()).await.is_err() && client.prove(spec()).await.is_err());
            assert!(client.submit_batch(vec![spec()]).await.is_err());
            let circuit = client.register_circuit_file(Default::default(), &file).await;
            [client.upload_witness(&file).await.unwrap_err(), circuit.unwrap_err()]
        };
        for error in tokio::spawn(calls).await.unwrap() {
            assert!(error.message.starts_with("cannot read the file"), "{error}");
        }
    }
}
