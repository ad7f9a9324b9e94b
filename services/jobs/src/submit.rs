//! Step 1 of a job's life: seal, store, and enqueue a ticket.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::timeout;

use crate::seal::Binding;
use crate::store::Keyed;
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
    /// Under each seal key, newest first. Empty without an idempotency key.
    fingerprints: Vec<(String, blake3::Hash)>,
}

impl NewJob {
    pub(crate) fn fingerprint(&self) -> Option<&[u8]> {
        self.fingerprints.first().map(|(_, fingerprint)| fingerprint.as_slice())
    }

    pub(crate) fn trace_context(&self) -> Option<String> {
        crate::trace::encode(&self.request.trace)
    }

    fn key(&self) -> Option<&str> {
        self.request.idempotency_key.as_deref()
    }

    fn repeats(&self, stored: &Keyed) -> bool {
        match self.fingerprints.iter().find(|(key_id, _)| *key_id == stored.seal_key_id) {
            Some((_, fingerprint)) => *fingerprint == stored.fingerprint[..],
            // Its seal key has been retired. Any witness of the same statement will do.
            None => {
                self.request.statement == stored.job.statement
                    && self.request.security_bits == stored.job.security_bits
            }
        }
    }
}

impl Jobs {
    /// Gives a request its id, and seals its witness. This takes time in step with the witness.
    pub fn seal(&self, request: Submission, witness: &[u8]) -> Result<NewJob> {
        let (id, statement) = (JobId::now_v7(), &request.statement);
        let fingerprints = match request.idempotency_key {
            Some(_) => self.keys.fingerprints(&[
                request.circuit.as_bytes(),
                statement,
                &request.options,
                witness,
            ]),
            None => Vec::new(),
        };
        let (seal_key_id, witness) = self.keys.seal(&Binding { id, statement }, witness)?;
        Ok(NewJob { id, request, witness, seal_key_id, fingerprints })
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

    /// For each of these idempotency keys whose job has a registered circuit, that circuit. A retry
    /// means the same one, whatever has become of its name.
    pub async fn circuits_by_key(
        &self,
        tenant: &str,
        keys: &[&str],
    ) -> Result<HashMap<String, CircuitKey>> {
        let stored = self.keyed(tenant, keys).await?.into_iter();
        Ok(stored.filter_map(|row| Some((row.idempotency_key, row.circuit_key?))).collect())
    }

    async fn keyed(&self, tenant: &str, keys: &[&str]) -> Result<Vec<Keyed>> {
        if keys.is_empty() { Ok(Vec::new()) } else { self.store.keyed(tenant, keys).await }
    }

    /// Submits one job, and misses none of its events.
    pub async fn submit_and_follow(
        &self,
        tenant: &str,
        quota: &Quota,
        new: NewJob,
    ) -> Result<Follower> {
        let (id, subscription) = (new.id, self.events.subscribe(new.id));
        let job = self.submit(tenant, quota, &[new]).await?.swap_remove(0);
        if job.id != id {
            return self.follow(tenant, job.id).await;
        }
        Ok(Follower { job, tenant: tenant.into(), subscription })
    }

    async fn try_submit(&self, tenant: &str, quota: &Quota, new: &[NewJob]) -> Result<Vec<Job>> {
        let keys: Vec<_> = new.iter().filter_map(NewJob::key).collect();
        let stored = self.keyed(tenant, &keys).await?;
        let known: HashMap<_, _> =
            stored.iter().map(|row| (&row.idempotency_key[..], row)).collect();

        let (mut first_with_key, mut fresh, mut ids) = (HashMap::new(), Vec::new(), Vec::new());
        for job in new {
            let first = job.key().map_or(job, |key| *first_with_key.entry(key).or_insert(job));
            let earlier = job.key().and_then(|key| known.get(key));
            if job.fingerprints != first.fingerprints
                || earlier.is_some_and(|row| !job.repeats(row))
            {
                return Err(Error::KeyReused);
            }
            let id = earlier.map_or(first.id, |row| row.job.id);
            fresh.extend((id == job.id).then_some(job));
            ids.push(id);
        }

        let inserted = self.insert(tenant, quota, &fresh).await?;
        let jobs = inserted.iter().chain(stored.iter().map(|row| &row.job));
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
