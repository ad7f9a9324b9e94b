use futures_util::{Stream, StreamExt};
use proofmill_proto::verify_result::Outcome;
use proofmill_proto::{BatchVerifyRequest, Reason, VerifyRequest, VerifyResponse, VerifyResult};

use crate::{Client, Error, Result};

impl Client {
    /// Checks one proof. A false proof is an answer, not an error: look at `valid`.
    pub async fn verify(&self, request: VerifyRequest) -> Result<VerifyResponse> {
        Ok(self.verifier().verify(request).await?.into_inner())
    }

    /// Checks many proofs. Returns, in order, each proof's answer or the reason why it could not be
    /// checked.
    pub async fn verify_batch(
        &self,
        requests: Vec<VerifyRequest>,
    ) -> Result<Vec<Result<VerifyResponse, Reason>>> {
        let count = requests.len();
        let results = self
            .verifier()
            .batch_verify(BatchVerifyRequest { requests })
            .await?
            .into_inner()
            .results;
        if results.len() != count {
            return Err(Error::incomplete("one answer for each proof"));
        }
        results.into_iter().map(outcome).collect()
    }

    /// Checks any number of proofs like [`verify_batch`](Self::verify_batch), but keeps only a few
    /// in memory at a time.
    pub async fn verify_stream<S>(
        &self,
        requests: S,
    ) -> Result<impl Stream<Item = Result<Result<VerifyResponse, Reason>>> + Unpin + use<S>>
    where
        S: Stream<Item = VerifyRequest> + Send + 'static,
    {
        Ok(self
            .verifier()
            .stream_verify(requests)
            .await?
            .into_inner()
            .map(|result| outcome(result?)))
    }
}

fn outcome(result: VerifyResult) -> Result<Result<VerifyResponse, Reason>> {
    match result.outcome.ok_or_else(|| Error::incomplete("an answer"))? {
        Outcome::Response(response) => Ok(Ok(response)),
        Outcome::Error(reason) => Ok(Err(reason)),
    }
}
