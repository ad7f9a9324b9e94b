//! What a tenant does with jobs that it has submitted.

use crate::{Error, Job, JobId, Jobs, Result, State, Subscription};

/// Keeps up with one job.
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

    /// The steps done and in all, if its worker has said.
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
    /// The job as it stands.
    pub async fn get(&self, tenant: &str, id: JobId) -> Result<Job> {
        self.store.get(tenant, id).await?.ok_or(Error::NotFound(id))
    }

    /// The job as it stands, and what happens to it next.
    pub async fn follow(&self, tenant: &str, id: JobId) -> Result<Follower> {
        let subscription = self.events.subscribe(id);
        Ok(Follower { job: self.get(tenant, id).await?, tenant: tenant.into(), subscription })
    }

    /// Up to `most` jobs that are older than `before`, the newest first. They end early past
    /// [`LIST_BYTES`](crate::LIST_BYTES).
    pub async fn list(
        &self,
        tenant: &str,
        state: Option<State>,
        before: Option<JobId>,
        most: u32,
    ) -> Result<Vec<Job>> {
        let states = State::ALL.into_iter().filter(|&each| state.is_none_or(|only| only == each));
        let states: Vec<_> = states.map(State::as_str).collect();
        self.store.list(tenant, &states, before.unwrap_or(JobId::max()), most).await
    }

    /// Ends a job that has not ended, and erases its witness.
    pub async fn cancel(&self, tenant: &str, id: JobId) -> Result<Job> {
        if let Some(job) = self.store.cancel(tenant, id).await? {
            self.announce(&job);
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
