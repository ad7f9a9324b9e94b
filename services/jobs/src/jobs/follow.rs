//! Follows single jobs as they change. Followers that wake together share one query.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;

use crate::batcher::Batched;
use crate::store::JobStore;
use crate::{Error, Job, JobId, Jobs, Result, Scope, State, Subscription};

/// Follows one job as it changes.
pub struct Follower {
    /// The job as it was last read.
    pub job: Job,
    pub(super) subscription: Subscription,
}

impl Jobs {
    /// The job as it stands, and what happens to it next.
    pub async fn follow(&self, scope: Scope<'_>, id: JobId) -> Result<Follower> {
        let subscription = self.notifier.events.subscribe(id);
        Ok(Follower { job: self.get(scope, id).await?, subscription })
    }
}

impl Follower {
    /// Waits until the job has ended.
    pub async fn ended(&mut self, jobs: &Jobs) -> Result<()> {
        while !self.job.state.has_ended() {
            self.subscription.ended().await;
            self.job = jobs.rereads.run(self.job.id, Duration::ZERO).await?;
        }
        Ok(())
    }

    /// Waits until the job or its progress has changed.
    pub async fn changed(&mut self, jobs: &Jobs) -> Result<()> {
        let before = (self.job.clone(), self.progress());
        while (&self.job, self.progress()) == (&before.0, before.1) {
            self.subscription.changed().await;
            self.job = jobs.rereads.run(self.job.id, Duration::ZERO).await?;
        }
        Ok(())
    }

    /// The steps done and the total, if the worker has reported them.
    pub fn progress(&self) -> Option<(u64, u64)> {
        self.subscription.progress().filter(|_| self.job.state == State::Running)
    }
}

/// Reads jobs again for their followers. A follower has already shown that the job is its tenant's.
pub(super) struct Rereads(pub(super) JobStore);

#[async_trait]
impl Batched for Rereads {
    type Request = JobId;
    type Answer = Job;

    async fn run(&self, requests: &[&JobId]) -> Vec<Result<Job>> {
        let ids: Vec<_> = requests.iter().copied().copied().collect();
        let found: HashMap<_, _> = match self.0.reread(&ids).await {
            Ok(jobs) => jobs.into_iter().map(|job| (job.id, job)).collect(),
            Err(error) => return vec![Err(error); ids.len()],
        };
        ids.iter().map(|id| found.get(id).cloned().ok_or(Error::NotFound(*id))).collect()
    }
}
