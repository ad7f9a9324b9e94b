//! Step 1 of a job's life: seal, store, and enqueue a ticket.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::timeout;

use crate::seal::Binding;
use crate::{CircuitKey, Error, Follower, Job, JobId, Jobs, Lane, Priority, Quota, Result};

/// How long a submission may wait for its turn at the database.
const PATIENCE: Duration = Duration::from_secs(10);

/// A checked request, without its witness.
#[derive(Clone, Debug)]
pub struct Submission {
    /// Where it waits.
    pub lane: Lane,
    /// Whether a GPU may prove it, though it waits for the processor.
    pub any_device: bool,
    /// What a worker must understand to claim it.
    pub kind: String,
    /// What the request called its circuit.
    pub circuit: String,
    /// Its circuit, unless that is built in.
    pub circuit_key: Option<CircuitKey>,
    /// Its place in the queue.
    pub priority: Priority,
    /// What its proof claims, as far as is known before proving.
    pub statement: Vec<u8>,
    /// Whether the statement still lacks its public values.
    pub is_open: bool,
    /// The proof system's settings.
    pub options: Vec<u8>,
    /// The level of its proof.
    pub security_bits: u32,
    /// Whether its circuit has a trusted setup.
    pub trusted_setup: bool,
    /// The most bytes that its proof can have.
    pub max_proof_bytes: u64,
    /// About the most memory that proving it takes.
    pub memory_bytes: u64,
    /// The tenant's name for this request.
    pub idempotency_key: Option<String>,
    /// The span that its worker's spans belong under.
    pub trace: opentelemetry::Context,
}

/// A job that is sealed and not yet stored.
pub struct NewJob {
    pub(crate) id: JobId,
    pub(crate) request: Submission,
    pub(crate) witness: Vec<u8>,
    pub(crate) seal_key_id: String,
    pub(crate) confirmed_retry_of: Option<JobId>,
}

impl NewJob {
    /// The request that was sealed.
    pub fn request(&self) -> &Submission {
        &self.request
    }

    pub(crate) fn trace_context(&self) -> Option<String> {
        crate::trace::encode(&self.request.trace)
    }
}

impl Jobs {
    /// Gives a request its id, and seals its witness. This takes time in step with the witness.
    pub fn seal(&self, request: Submission, witness: &[u8]) -> Result<NewJob> {
        let (id, statement) = (JobId::now_v7(), &request.statement);
        let (seal_key_id, witness) = self.keys.seal(&Binding { id, statement }, witness)?;
        Ok(NewJob { id, request, witness, seal_key_id, confirmed_retry_of: None })
    }

    /// Stores all of these jobs or none, and returns them in order. One whose idempotency key is
    /// known is not stored again: the job that has the key takes its place.
    pub async fn submit(&self, tenant: &str, quota: &Quota, new: &[NewJob]) -> Result<Vec<Job>> {
        // Losing a race for a key means that the next look finds it.
        let mut races = 0;
        loop {
            match self.try_submit(tenant, quota, new).await {
                Err(Error::Database(error)) if races < 3 && lost_a_race(&error) => races += 1,
                Err(Error::Database(sqlx::Error::Database(error)))
                    if error.is_foreign_key_violation() =>
                {
                    return Err(Error::CircuitGone);
                }
                outcome => return outcome,
            }
        }
    }

    /// Submits one job, and misses none of its events.
    pub async fn submit_and_follow(
        &self,
        tenant: &str,
        quota: &Quota,
        new: &NewJob,
    ) -> Result<Follower> {
        let (id, subscription) = (new.id, self.events.subscribe(new.id));
        let job = self.submit(tenant, quota, std::slice::from_ref(new)).await?.swap_remove(0);
        if job.id != id {
            return self.follow(tenant, job.id).await;
        }
        Ok(Follower { job, tenant: tenant.into(), subscription })
    }

    async fn try_submit(&self, tenant: &str, quota: &Quota, new: &[NewJob]) -> Result<Vec<Job>> {
        let keys: Vec<_> = new.iter().filter_map(NewJob::idempotency_key).collect();
        let stored = self.first_jobs(tenant, &keys).await?;

        let (mut first_with_key, mut fresh, mut ids) = (HashMap::new(), Vec::new(), Vec::new());
        for job in new {
            let key = job.idempotency_key();
            let first_in_batch = key.map_or(job, |key| *first_with_key.entry(key).or_insert(job));
            let id = match key.and_then(|key| stored.get(key)) {
                Some(first) if job.repeats(first) => first.job.id,
                None if job.id == first_in_batch.id
                    || self.are_duplicates(job, first_in_batch)? =>
                {
                    first_in_batch.id
                }
                _ => return Err(Error::KeyReused),
            };
            fresh.extend((id == job.id).then_some(job));
            ids.push(id);
        }

        let inserted = self.insert(tenant, quota, &fresh).await?;
        let jobs = inserted.iter().chain(stored.values().map(|first| &first.job));
        let jobs: HashMap<_, _> = jobs.map(|job| (job.id, job)).collect();
        Ok(ids.iter().map(|id| jobs[id].clone()).collect())
    }

    async fn insert(&self, tenant: &str, quota: &Quota, new: &[&NewJob]) -> Result<Vec<Job>> {
        if new.is_empty() {
            return Ok(Vec::new());
        }
        let sizes =
            new.iter().flat_map(|job| [job.request.max_proof_bytes, job.witness.len() as u64]);
        let bytes = sizes.fold(0, u64::saturating_add);
        // Counting within the turn leaves few jobs admitted and not yet stored, which a recount misses.
        let _turn = timeout(PATIENCE, self.inserting.acquire()).await.map_err(|_| {
            match self.inserted.is_within(PATIENCE / 2) {
                true => Error::Overloaded,
                false => Error::Unreachable(format!("the database took no job in {PATIENCE:?}")),
            }
        })?;
        self.admit(quota, tenant, new.len() as u64, bytes).await?;
        let jobs = self.noting(self.store.insert(tenant, new).await)?;
        self.inserted.mark();
        for job in &jobs {
            self.metrics.submitted.with_label_values(&[&job.lane.system]).inc();
            self.announce(job);
        }
        Ok(jobs)
    }
}

/// Two batches that take the same keys in opposite orders deadlock, and PostgreSQL ends one.
fn lost_a_race(error: &sqlx::Error) -> bool {
    const DEADLOCK: &str = "40P01";
    let error = error.as_database_error();
    error.is_some_and(|e| e.is_unique_violation() || e.code().is_some_and(|code| code == DEADLOCK))
}
