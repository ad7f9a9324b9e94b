//! What tenants do with jobs: submit, read, follow, cancel and delete them.

mod idempotency;
mod submit;

use std::sync::Arc;

pub use self::idempotency::FirstJob;
pub(crate) use self::idempotency::SealedWitness;
pub use self::submit::{NewJob, Submission};
use crate::blobs::BlobStore;
use crate::notifier::Notifier;
use crate::store::JobStore;
use crate::{
    Error, Job, JobId, Keyring, LastSeen, ProofReader, Quotas, Result, State, Subscription, Turns,
};

/// The jobs of all tenants, as the API sees them.
pub struct Jobs {
    store: JobStore,
    blobs: BlobStore,
    quotas: Arc<Quotas>,
    keys: Arc<Keyring>,
    notifier: Arc<Notifier>,
    insert_turns: Turns,
    last_insert: LastSeen,
}

/// Follows one job as it changes.
pub struct Follower {
    /// The job as it was last read.
    pub job: Job,
    pub(crate) tenant: String,
    pub(crate) subscription: Subscription,
}

impl Follower {
    /// Waits until the job has ended.
    pub async fn ended(&mut self, jobs: &Jobs) -> Result<()> {
        while !self.job.state.has_ended() {
            self.subscription.ended().await;
            self.job = jobs.get(&self.tenant, self.job.id).await?;
        }
        Ok(())
    }

    /// Waits until the job or its progress has changed.
    pub async fn changed(&mut self, jobs: &Jobs) -> Result<()> {
        let before = (self.job.clone(), self.progress());
        while (&self.job, self.progress()) == (&before.0, before.1) {
            self.subscription.changed().await;
            self.job = jobs.get(&self.tenant, self.job.id).await?;
        }
        Ok(())
    }

    /// The steps done and the total, if the worker has reported them.
    pub fn progress(&self) -> Option<(u64, u64)> {
        self.subscription.progress().filter(|_| self.job.state == State::Running)
    }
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
        let writers = store.database.max_writers();
        Self {
            store: store.clone(),
            blobs: blobs.clone(),
            quotas: quotas.clone(),
            keys: keys.clone(),
            notifier: notifier.clone(),
            insert_turns: Turns::new(writers, writers),
            last_insert: LastSeen::default(),
        }
    }

    /// The job as it stands.
    pub async fn get(&self, tenant: &str, id: JobId) -> Result<Job> {
        self.store.get(tenant, id).await?.ok_or(Error::NotFound(id))
    }

    /// The job as it stands, and what happens to it next.
    pub async fn follow(&self, tenant: &str, id: JobId) -> Result<Follower> {
        let subscription = self.notifier.events.subscribe(id);
        Ok(Follower { job: self.get(tenant, id).await?, tenant: tenant.into(), subscription })
    }

    /// Starts reading a job's proof. Fails unless the job has succeeded.
    pub fn proof<'a>(&'a self, tenant: &'a str, job: &'a Job) -> Result<ProofReader<'a>> {
        job.check_proved()?;
        let Self { store, blobs, .. } = self;
        Ok(ProofReader { store, blobs, tenant, job, so_far: blake3::Hasher::new() })
    }

    /// Up to `limit` jobs that are older than `before`, the newest first. The list may end early: see
    /// [`LIST_BYTES`](crate::LIST_BYTES).
    pub async fn list(
        &self,
        tenant: &str,
        state: Option<State>,
        before: Option<JobId>,
        limit: u32,
    ) -> Result<Vec<Job>> {
        let states = State::ALL.into_iter().filter(|&each| state.is_none_or(|only| only == each));
        let states: Vec<_> = states.map(State::as_str).collect();
        self.store.list(tenant, &states, before.unwrap_or(JobId::max()), limit).await
    }

    /// Ends a job that has not ended, and erases its witness.
    pub async fn cancel(&self, tenant: &str, id: JobId) -> Result<Job> {
        if let Some(job) = self.store.cancel(tenant, id).await? {
            self.notifier.announce(&job);
            return Ok(job);
        }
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
        self.store.delete(id).await
    }
}
