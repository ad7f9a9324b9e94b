//! Submits jobs, and recognises the retries whose public values only a circuit's code can compute.
//!
//! A circom job from `input.json` has no public values until the job has succeeded. To compare the
//! statements of such a job and its retry, the API runs the wasm on each input, in a separate
//! process.

use proofmill_core::{Code, Statement, Witness};
use proofmill_jobs::{CircuitKey, Error, FirstJob, Follower, Job, JobId, NewJob, State};

use crate::circuits::CircuitRef;
use crate::{Call, Failure};

/// A function that runs a task from `Circuit::public_values_task`. The function may block.
pub type PublicValuesRunner =
    Box<dyn Fn(&Witness) -> proofmill_core::Result<Vec<String>> + Send + Sync>;

impl Call {
    pub(crate) async fn submit(&self, mut jobs: Vec<NewJob>) -> Result<Vec<Job>, Failure> {
        loop {
            match self.jobs.submit(self.tenant(), self.quota(), &jobs).await {
                Err(Error::KeyReused) => self.confirm_retries(&mut jobs).await?,
                outcome => return Ok(outcome?),
            }
        }
    }

    pub(crate) async fn submit_and_follow(&self, mut job: NewJob) -> Result<Follower, Failure> {
        loop {
            match self.jobs.submit_and_follow(self.tenant(), self.quota(), &job).await {
                Err(Error::KeyReused) => {
                    self.confirm_retries(std::slice::from_mut(&mut job)).await?
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    /// Succeeds if at least one job is a retry, and no job reuses an idempotency key for a
    /// different request.
    async fn confirm_retries(&self, jobs: &mut [NewJob]) -> Result<(), Failure> {
        let keys: Vec<_> = jobs.iter().filter_map(NewJob::idempotency_key).collect();
        let first_jobs = self.jobs.first_jobs(self.tenant(), &keys).await?;
        let mut outcome = Err(Error::KeyReused);
        for job in jobs {
            let first = job.idempotency_key().and_then(|key| first_jobs.get(key));
            let Some(first) = first.filter(|first| !job.repeats(first)) else { continue };
            if !job.may_repeat(first) || !self.has_the_statement_of(job, first).await? {
                return Err(Error::KeyReused.into());
            }
            job.confirm_retry_of(first);
            outcome = Ok(());
        }
        Ok(outcome?)
    }

    async fn has_the_statement_of(
        &self,
        retry: &NewJob,
        first: &FirstJob,
    ) -> Result<bool, Failure> {
        let mut of_retry = Statement::decode(&retry.request().statement)?;
        let mut of_first = Statement::decode(&first.job.statement)?;
        let [retry_values, first_values] =
            [&mut of_retry, &mut of_first].map(|statement| std::mem::take(&mut statement.public));
        let Some(circuit) = first.circuit_key.filter(|_| of_retry == of_first) else {
            return Ok(false);
        };

        let first_values = match first_values {
            known if !known.is_empty() => Some(known),
            _ => self.public_values_of_open_job(circuit, first.job.id).await?,
        };
        // The first job has no proof and never will. That job shows no public values, so every
        // retry matches it.
        let Some(first_values) = first_values else { return Ok(true) };
        if !retry.request().lacks_public_values {
            return Ok(retry_values == first_values);
        }
        let witness = Witness::new(self.jobs.open_new(retry)?);
        Ok(self.public_values(circuit, witness).await? == Some(first_values))
    }

    /// Returns the public values of a job that was submitted without them. Returns `None` if the
    /// job has failed, was cancelled, or is bound to fail.
    async fn public_values_of_open_job(
        &self,
        circuit: CircuitKey,
        id: JobId,
    ) -> Result<Option<Vec<String>>, Failure> {
        if let Some(witness) = self.jobs.open_stored(id).await? {
            return self.public_values(circuit, Witness::new(witness)).await;
        }
        let job = self.jobs.get(self.scope(), id).await?;
        match job.state {
            State::Succeeded => Ok(Some(Statement::decode(&job.statement)?.public)),
            State::Failed | State::Cancelled => Ok(None),
            // This replica does not have the key that sealed the job's witness.
            State::Queued | State::Running => Err(undecided()),
        }
    }

    /// Computes the public values for a witness, or returns `None` if the circuit refuses the
    /// witness.
    async fn public_values(
        &self,
        circuit: CircuitKey,
        witness: Witness,
    ) -> Result<Option<Vec<String>>, Failure> {
        let call = self.clone();
        let compute = move || {
            let task = call.load(&CircuitRef::Stored(circuit))?.public_values_task(&witness)?;
            match (call.public_values_runner)(&task) {
                Ok(values) => Ok(Some(values)),
                Err(error) => match error.code {
                    Code::FalseWitness | Code::InvalidField => Ok(None),
                    // A worker may have more time or memory than this replica, and succeed.
                    Code::LimitExceeded => Err(undecided()),
                    _ => Err(error.into()),
                },
            }
        };
        self.retrying.run(self, compute).await
    }
}

fn undecided() -> Failure {
    let message = "the service cannot yet tell whether this request repeats the job that has its \
                   idempotency key; try again";
    Failure::new(tonic::Code::Unavailable, "RETRY_UNDECIDED", message)
}
