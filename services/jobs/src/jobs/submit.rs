//! Submits a job: seals its witness, stores its row, and sends a ticket.

use std::collections::HashMap;
use std::time::Duration;

use backon::Retryable;
use tokio::time::timeout;

use crate::quota::ROW_BYTES;
use crate::seal::Binding;
use crate::{
    CircuitKey, Conflict, Error, Follower, Job, JobId, Jobs, Lane, Priority, Quota, Result, backoff,
};

/// How long a submission may wait for its turn at the database.
const TURN_TIMEOUT: Duration = Duration::from_secs(10);

/// A checked request, without its witness.
#[derive(Clone, Debug)]
pub struct Submission {
    /// The lane in which the job waits.
    pub lane: Lane,
    /// Whether a GPU may prove the job, although it waits in a CPU lane.
    pub any_device: bool,
    /// The kind of job, which a worker must know to claim it.
    pub kind: String,
    /// What the request called its circuit.
    pub circuit: String,
    /// The stored circuit. `None` for a built-in one.
    pub circuit_key: Option<CircuitKey>,
    /// The job's priority among its tenant's jobs.
    pub priority: Priority,
    /// What the proof will claim, as far as is known before proving.
    pub statement: Vec<u8>,
    /// Whether the statement still lacks its public values.
    pub lacks_public_values: bool,
    /// The proof system's settings.
    pub options: Vec<u8>,
    /// The level that the proof will have.
    pub security_bits: u32,
    /// Whether the circuit has a trusted setup.
    pub trusted_setup: bool,
    /// The most bytes that the proof can have.
    pub max_proof_bytes: u64,
    /// An estimate of the most memory that proving takes.
    pub memory_bytes: u64,
    /// The tenant's name for this request.
    pub idempotency_key: Option<String>,
    /// The span under which the worker's spans belong.
    pub trace: opentelemetry::Context,
}

/// A job that is sealed and not yet stored.
pub struct NewJob {
    pub(crate) id: JobId,
    pub(crate) request: Submission,
    pub(crate) witness: Vec<u8>,
    pub(crate) seal_key_id: String,
    pub(crate) trace_context: Option<String>,
    pub(crate) confirmed_retry_of: Option<JobId>,
}

impl NewJob {
    /// The request that was sealed.
    pub fn request(&self) -> &Submission {
        &self.request
    }

    /// What the job counts for until it ends. The schema's `row_bytes` counts its row alike.
    fn reserved_bytes(&self) -> u64 {
        let Submission { statement, options, max_proof_bytes, .. } = &self.request;
        let texts = [
            self.idempotency_key(),
            self.idempotency_key(),
            self.circuit_reference(),
            self.trace_context.as_deref(),
        ];
        let text_bytes: usize = texts.into_iter().flatten().map(str::len).sum();
        let bytes = statement.len() + options.len() + text_bytes + self.witness.len();
        max_proof_bytes.saturating_add(ROW_BYTES + bytes as u64)
    }
}

impl Jobs {
    /// Gives a request its id, and seals its witness. A large witness needs a blocking thread.
    pub fn seal(&self, request: Submission, witness: &[u8]) -> Result<NewJob> {
        let (id, statement) = (JobId::now_v7(), &request.statement);
        let (seal_key_id, witness) = self.keys.seal(&Binding { id, statement }, witness)?;
        let trace_context = crate::trace::encode(&request.trace);
        Ok(NewJob { id, request, witness, seal_key_id, trace_context, confirmed_retry_of: None })
    }

    /// Stores all of these jobs or none, and returns them in order. If a job's idempotency key is
    /// already known, the first job with that key is returned in its place.
    pub async fn submit(&self, tenant: &str, quota: &Quota, new: &[NewJob]) -> Result<Vec<Job>> {
        // After losing a race for a key, the next try finds the winner's job.
        let pauses = backoff().with_min_delay(Duration::from_millis(1)).with_max_times(3);
        match (|| self.try_submit(tenant, quota, new)).retry(pauses).when(lost_a_race).await {
            Err(Error::Conflict(Conflict::MissingRow)) => Err(Error::CircuitGone),
            outcome => outcome,
        }
    }

    /// Submits one job, and misses none of its events.
    pub async fn submit_and_follow(
        &self,
        tenant: &str,
        quota: &Quota,
        new: &NewJob,
    ) -> Result<Follower> {
        let (id, subscription) = (new.id, self.notifier.events.subscribe(new.id));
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
        let bytes = new.iter().map(|job| job.reserved_bytes()).fold(0, u64::saturating_add);
        // A recount misses jobs that are admitted but not yet stored. Admitting within the turn keeps those few.
        let _turn = timeout(TURN_TIMEOUT, self.insert_turns.take(tenant, 1)).await.map_err(
            |_| match self.last_insert.is_within(TURN_TIMEOUT / 2) {
                true => Error::Overloaded,
                false => {
                    Error::Unreachable(format!("the database took no job in {TURN_TIMEOUT:?}"))
                }
            },
        )?;
        self.quotas.admit(quota, tenant, new.len() as u64, bytes).await?;
        let jobs = self.notifier.broadcast_if_disk_full(self.store.insert(tenant, new).await)?;
        self.last_insert.mark();
        for job in &jobs {
            self.notifier.metrics.submitted.with_label_values(&[&job.lane.system]).inc();
            self.notifier.announce(job);
        }
        Ok(jobs)
    }
}

/// Two batches that take the same keys in opposite orders deadlock, and PostgreSQL ends one of them.
fn lost_a_race(error: &Error) -> bool {
    matches!(error, Error::Conflict(Conflict::Duplicate | Conflict::Deadlock))
}
