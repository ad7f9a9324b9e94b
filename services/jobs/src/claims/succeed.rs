//! Stores proofs and ends their jobs. Small proofs share a statement.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;

use crate::batcher::Batched;
use crate::blobs::BlobStore;
use crate::database::Pool;
use crate::events::Event;
use crate::notifier::Notifier;
use crate::objects::Role;
use crate::store::JobStore;
use crate::{FinishedProof, LeaseToken, Objects, Result};

pub(super) struct Successes {
    pub(super) store: JobStore,
    pub(super) blobs: BlobStore,
    pub(super) notifier: Arc<Notifier>,
}

impl Successes {
    /// Stores one proof of any size, in a transaction of its own. Returns whether the lease was still held.
    pub(super) async fn store_alone(
        &self,
        token: LeaseToken,
        proof: &FinishedProof,
    ) -> Result<bool> {
        if self.blobs.objects.takes(proof.bytes() as u64) {
            return self.store_as_an_object(token, proof).await;
        }
        let mut transaction = self.store.database.transaction(Pool::Work).await?;
        // The proof goes first. Ending the job locks its row, and a locked row's lease is not renewed.
        if !self.blobs.write_proof(&mut transaction, token.id, &proof.file).await? {
            // An earlier try may have committed and lost its reply, and then nobody has heard of the end.
            self.notifier.queue.publish(token.id, Event::Ended);
            return Ok(false);
        }
        let ended = self.store.succeed(&mut transaction, token, proof).await?;
        if !ended.is_empty() {
            transaction.commit_if_room(0).await?;
        }
        Ok(self.notifier.announce(&ended))
    }

    async fn store_as_an_object(&self, token: LeaseToken, proof: &FinishedProof) -> Result<bool> {
        let (objects, part) = (&self.blobs.objects, |range| proof.file.slice(range));
        let id = objects.upload(Pool::Work, (token.id, Role::Proof), proof.bytes(), part).await?;
        let end_the_job = async {
            let mut transaction = self.store.database.transaction(Pool::Work).await?;
            let ended = self.store.succeed(&mut transaction, token, proof).await?;
            if !ended.is_empty() {
                Objects::keep(&mut transaction, id).await?;
                transaction.commit().await?;
            }
            Ok(self.notifier.announce(&ended))
        };
        let outcome = end_the_job.await;
        if !matches!(outcome, Ok(true)) {
            objects.abandon(Pool::Work, id).await;
        }
        outcome
    }
}

#[async_trait]
impl Batched for Successes {
    type Request = (LeaseToken, FinishedProof);
    /// Whether this batch ended the job.
    type Answer = bool;

    fn bytes((_, proof): &Self::Request) -> usize {
        proof.bytes() + proof.statement.len()
    }

    async fn run(&self, requests: &[&Self::Request]) -> Vec<Result<bool>> {
        // Rows are always locked in the order of their ids.
        let mut in_order = requests.to_vec();
        in_order.sort_by_key(|(token, _)| token.id);
        let ended = self.store.succeed_all(&self.blobs, &in_order).await.map(|ended| {
            self.notifier.announce(&ended);
            ended.iter().map(|job| job.token).collect::<HashSet<_>>()
        });
        let outcome =
            |token| ended.as_ref().map(|ended| ended.contains(token)).map_err(Clone::clone);
        requests.iter().map(|(token, _)| outcome(token)).collect()
    }
}
