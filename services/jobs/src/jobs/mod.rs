//! What tenants do with jobs: submit, read, follow, cancel and delete them.

mod feed;
mod follow;
mod idempotency;
mod insert;
mod selection;
mod submit;

use std::sync::Arc;

use self::feed::PAGE_BYTES;
pub use self::feed::{EndedJob, Feed};
pub use self::follow::Follower;
use self::follow::Rereads;
pub use self::idempotency::FirstJob;
pub(crate) use self::idempotency::SealedWitness;
use self::insert::Inserts;
pub use self::selection::Selection;
pub use self::submit::{NewJob, Submission};
use crate::batcher::Batcher;
use crate::blobs::BlobStore;
use crate::notifier::Notifier;
use crate::store::JobStore;
use crate::{Error, Job, JobId, Keyring, LIST_BYTES, ProofReader, Quotas, Result, State};

/// The jobs of all tenants, as the API sees them.
pub struct Jobs {
    store: JobStore,
    blobs: BlobStore,
    keys: Arc<Keyring>,
    notifier: Arc<Notifier>,
    inserts: Arc<Batcher<Inserts>>,
    rereads: Arc<Batcher<Rereads>>,
}

impl Job {
    /// Succeeds if this job has a proof.
    pub fn check_proved(&self) -> Result<()> {
        match self.state {
            State::Succeeded => Ok(()),
            _ => Err(self.wrong_state("it has no proof")),
        }
    }

    fn wrong_state(&self, consequence: &'static str) -> Error {
        Error::WrongState { id: self.id, state: self.state, consequence }
    }
}

impl Jobs {
    pub(crate) fn new(
        store: &JobStore,
        blobs: &BlobStore,
        quotas: &Arc<Quotas>,
        keys: &Arc<Keyring>,
        notifier: &Arc<Notifier>,
    ) -> Self {
        Self {
            store: store.clone(),
            blobs: blobs.clone(),
            keys: keys.clone(),
            notifier: notifier.clone(),
            inserts: Batcher::new(Inserts::new(store, quotas, notifier)),
            rereads: Batcher::new(Rereads(store.clone())),
        }
    }

    /// The job as it stands.
    pub async fn get(&self, tenant: &str, id: JobId) -> Result<Job> {
        self.store.get(tenant, id).await?.ok_or(Error::NotFound(id))
    }

    /// Starts reading a job's proof. Fails unless the job has succeeded.
    pub fn proof<'a>(&'a self, tenant: &'a str, job: &'a Job) -> Result<ProofReader<'a>> {
        job.check_proved()?;
        let Self { store, blobs, .. } = self;
        Ok(ProofReader { store, blobs, tenant, job, so_far: blake3::Hasher::new() })
    }

    /// Up to `limit` jobs that are older than `before`, the newest first. The list may end early: see
    /// [`LIST_BYTES`].
    pub async fn list(
        &self,
        tenant: &str,
        state: Option<State>,
        before: Option<JobId>,
        limit: u32,
    ) -> Result<Vec<Job>> {
        let states = State::ALL.into_iter().filter(|&each| state.is_none_or(|only| only == each));
        let states: Vec<_> = states.map(State::as_str).collect();
        self.store.list(tenant, &states, before.unwrap_or(JobId::max()), limit, LIST_BYTES).await
    }

    /// Ends a job that has not ended, and erases its witness.
    pub async fn cancel(&self, tenant: &str, id: JobId) -> Result<Job> {
        self.cancel_all(tenant, Selection::of_ids(vec![id])).await?;
        let job = self.get(tenant, id).await?;
        match job.state {
            State::Cancelled => Ok(job),
            _ => Err(job.wrong_state("it cannot be cancelled")),
        }
    }

    /// Deletes a job that has ended, with its proof.
    pub async fn delete(&self, tenant: &str, id: JobId) -> Result<()> {
        let job = self.get(tenant, id).await?;
        if !job.state.has_ended() {
            return Err(job.wrong_state("it cannot be deleted; cancel it first"));
        }
        self.delete_all(tenant, Selection::of_ids(vec![id])).await.map(drop)
    }
}
