//! What a tenant does with jobs that it has submitted.

use crate::{Error, Job, JobId, Jobs, Result, State, Subscription};

/// About how much of a proof is read at once.
const PIECE_BYTES: u64 = 1 << 20;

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

    /// Up to `most` jobs that are older than `before`, the newest first.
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

    /// The next megabyte or so of a job's proof, in chunks. `start` counts the bytes read so far.
    pub async fn read_piece(&self, job: &Job, start: u64) -> Result<Vec<Vec<u8>>> {
        let chunks = self.store.read_proof(job.id, start..start + PIECE_BYTES).await?;
        // Only deletion takes chunks away.
        if chunks.is_empty() { Err(Error::NotFound(job.id)) } else { Ok(chunks) }
    }

    /// A job's whole proof.
    pub async fn read_proof(&self, job: &Job) -> Result<Vec<u8>> {
        job.check_proved()?;
        let mut proof = Vec::with_capacity(job.proof_bytes.min(PIECE_BYTES) as usize);
        while (proof.len() as u64) < job.proof_bytes {
            for chunk in self.read_piece(job, proof.len() as u64).await? {
                proof.extend_from_slice(&chunk);
            }
        }
        Ok(proof)
    }
}
