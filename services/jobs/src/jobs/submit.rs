//! Submits a job: seals its witness, stores its row, and sends a ticket.

use std::collections::HashMap;
use std::time::Duration;

use backon::Retryable;

use super::insert::SmallSubmission;
use crate::quota::ROW_BYTES;
use crate::seal::Binding;
use crate::uploads::UPLOADED;
use crate::{
    CircuitKey, ComputeTime, Conflict, Error, Follower, Job, JobId, Jobs, Labels, Lane, Priority,
    Quota, Result, State, UploadToken, backoff,
};

/// A submission of up to this many jobs and bytes shares its commit with others.
const SMALL_SUBMISSION_JOBS: usize = 8;
const SMALL_SUBMISSION_BYTES: usize = 64 << 10;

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
    /// The name under which the job is shown and billed.
    pub circuit_name: String,
    /// The caller's labels, which have passed [`check_labels`](crate::check_labels).
    pub labels: Labels,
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
    /// How long to keep the job after it ends, if the service would keep it longer.
    pub retention: Option<Duration>,
    /// The span under which the worker's spans belong.
    pub trace: opentelemetry::Context,
}

/// A job that is sealed and not yet stored.
#[derive(Clone)]
pub struct NewJob {
    pub(crate) id: JobId,
    pub(crate) request: Submission,
    pub(crate) witness: Vec<u8>,
    pub(crate) seal_key_id: String,
    pub(crate) trace_context: Option<String>,
    pub(crate) labels: Option<String>,
    pub(crate) confirmed_retry_of: Option<JobId>,
    /// The upload that the job takes when it is stored.
    pub(crate) upload_id: Option<String>,
}

impl NewJob {
    /// The request that was sealed.
    pub fn request(&self) -> &Submission {
        &self.request
    }

    /// Has the job take an upload. What was sealed must be that upload's [secret](crate::WitnessUpload::secret).
    pub fn take_upload(&mut self, token: &UploadToken) {
        self.request.kind.push_str(UPLOADED);
        self.upload_id = Some(token.upload_id());
    }

    /// What the job counts for until it ends. The schema's `row_bytes` counts its row alike.
    pub(super) fn reserved_bytes(&self) -> u64 {
        self.request.max_proof_bytes.saturating_add(ROW_BYTES + self.bytes() as u64)
    }

    /// The bytes of the row that the tenant chose.
    pub(super) fn bytes(&self) -> usize {
        let texts = [
            self.idempotency_key(),
            self.idempotency_key(),
            self.circuit_reference(),
            self.trace_context.as_deref(),
            self.labels.as_deref(),
        ];
        let text_bytes: usize = texts.into_iter().flatten().map(str::len).sum();
        self.request.statement.len() + self.request.options.len() + text_bytes + self.witness.len()
    }

    /// The job as it stands once it has been stored.
    fn queued(&self, tenant: &str, created_us: i64) -> Job {
        let request = &self.request;
        Job {
            id: self.id,
            tenant: tenant.into(),
            circuit_name: request.circuit_name.clone(),
            labels: request.labels.clone(),
            worker: None,
            compute: ComputeTime::default(),
            state: State::Queued,
            lane: request.lane.clone(),
            priority: request.priority,
            statement: request.statement.clone(),
            security_bits: request.security_bits,
            trusted_setup: request.trusted_setup,
            max_proof_bytes: request.max_proof_bytes,
            proof_bytes: 0,
            proof_checksum: None,
            attempts: 0,
            error_code: None,
            error_message: None,
            created_us,
            started_us: None,
            ended_us: None,
        }
    }
}

impl Jobs {
    /// Gives a request its id, and seals its witness. A large witness needs a blocking thread.
    pub fn seal(&self, request: Submission, witness: &[u8]) -> Result<NewJob> {
        let (id, statement) = (JobId::now_v7(), &request.statement);
        let (seal_key_id, witness) = self.keys.seal(&Binding { id, statement }, witness)?;
        let trace_context = crate::trace::encode(&request.trace);
        let labels = crate::labels::encode(&request.labels);
        Ok(NewJob {
            id,
            request,
            witness,
            seal_key_id,
            trace_context,
            labels,
            confirmed_retry_of: None,
            upload_id: None,
        })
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
            return self.follow(tenant.into(), job.id).await;
        }
        Ok(Follower { job, subscription })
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
        let bytes: usize = new.iter().map(|job| job.bytes()).sum();
        let is_small = new.len() <= SMALL_SUBMISSION_JOBS && bytes <= SMALL_SUBMISSION_BYTES;
        let created_us = if is_small && new.iter().all(|job| job.upload_id.is_none()) {
            let jobs = new.iter().map(|&job| job.clone()).collect();
            let submission = SmallSubmission { tenant: tenant.into(), quota: *quota, jobs };
            self.inserts.run(submission, Duration::ZERO).await?
        } else {
            self.inserts.work().insert_alone(tenant, quota, new).await?
        };
        Ok(new.iter().map(|job| job.queued(tenant, created_us)).collect())
    }
}

/// Two batches that take the same keys in opposite orders deadlock, and PostgreSQL ends one of them.
fn lost_a_race(error: &Error) -> bool {
    matches!(error, Error::Conflict(Conflict::Duplicate | Conflict::Deadlock))
}
