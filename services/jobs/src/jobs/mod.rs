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
pub use self::selection::{Filter, Selection};
pub use self::submit::{NewJob, Submission};
use crate::batcher::Batcher;
use crate::blobs::BlobStore;
use crate::notifier::Notifier;
use crate::store::JobStore;
use crate::{Error, Job, JobId, Keyring, ProofReader, Quotas, Result, State};

/// Whose jobs a caller may reach.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// One tenant's. The jobs of others seem not to exist.
    Tenant(&'a str),
    /// Everyone's. This is for an operator, who holds the database's password.
    AllTenants,
}

impl<'a> From<&'a str> for Scope<'a> {
    fn from(tenant: &'a str) -> Self {
        Self::Tenant(tenant)
    }
}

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
            inserts: Batcher::new(Inserts::new(store, &blobs.objects, quotas, notifier)),
            rereads: Batcher::new(Rereads(store.clone())),
        }
    }

    /// The job as it stands.
    pub async fn get(&self, scope: Scope<'_>, id: JobId) -> Result<Job> {
        let job = match scope {
            Scope::Tenant(tenant) => self.store.get(tenant, id).await?,
            Scope::AllTenants => self.store.reread(&[id]).await?.pop(),
        };
        job.ok_or(Error::NotFound(id))
    }

    /// Starts reading a job's proof. Fails unless the job has succeeded.
    pub fn proof<'a>(&'a self, job: &'a Job) -> Result<ProofReader<'a>> {
        job.check_proved()?;
        let Self { store, blobs, .. } = self;
        Ok(ProofReader { store, blobs, job, so_far: blake3::Hasher::new() })
    }

    /// Ends a job that has not ended, and erases its witness.
    pub async fn cancel(&self, scope: Scope<'_>, id: JobId) -> Result<Job> {
        self.cancel_all(scope, Selection::of_ids(vec![id])).await?;
        let job = self.get(scope, id).await?;
        match job.state {
            State::Cancelled => Ok(job),
            _ => Err(job.wrong_state("it cannot be cancelled")),
        }
    }

    /// Deletes a job that has ended, with its proof.
    pub async fn delete(&self, scope: Scope<'_>, id: JobId) -> Result<()> {
        let job = self.get(scope, id).await?;
        if !job.state.has_ended() {
            return Err(job.wrong_state("it cannot be deleted; cancel it first"));
        }
        self.delete_all(scope, Selection::of_ids(vec![id])).await.map(drop)
    }
}
