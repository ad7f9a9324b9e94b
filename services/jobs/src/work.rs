//! Steps 2 to 4 of a job's life, as a worker takes them: claim, renew, finish.
//!
//! A write returns whether the claim still held. If it did not, nothing was written.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use zeroize::Zeroizing;

use crate::events::Event;
use crate::seal::Binding;
use crate::store::Abilities;
use crate::{ClaimedJob, Job, JobId, Jobs, Lane, LeaseToken, Proved, Result, Subscription};

/// How many times a job may crash, or lose its worker, before it fails.
pub const MAX_ATTEMPTS: u32 = 3;

/// How often a worker says that it is there.
pub const PRESENCE_EVERY: Duration = Duration::from_secs(5);

/// No statement ends so, and a checkpoint cannot pass for a witness.
fn of_checkpoints(claimed: &ClaimedJob) -> Vec<u8> {
    [&claimed.job.statement[..], b"checkpoint"].concat()
}

impl Jobs {
    /// Waits up to `wait` for tickets, takes about `most`, and says how many that was.
    pub async fn take_tickets(&self, lanes: &[Lane], most: usize, wait: Duration) -> usize {
        self.queue.take(lanes, most, wait).await
    }

    /// Says that a worker with this much memory is there.
    pub async fn be_present(&self, lanes: &[Lane], memory_bytes: u64) -> Result<()> {
        for lane in lanes {
            self.store.be_present(lane, memory_bytes).await?;
        }
        Ok(())
    }

    /// Claims up to `most` queued jobs of these kinds and devices that together fit this memory, and whose
    /// witnesses can be opened. Tenants take turns, so it may leave some that a second claim would find.
    pub async fn claim(
        &self,
        kinds: &[String],
        devices: &[&str],
        memory_bytes: u64,
        most: usize,
        lease: Duration,
    ) -> Result<Vec<ClaimedJob>> {
        let (seal_key_ids, last_tenant) = (&self.keys.ids(), &self.last_tenant.lock().clone());
        let abilities = Abilities { kinds, devices, memory_bytes, seal_key_ids, last_tenant };
        let claimed = self.noting(self.store.claim(&abilities, most, lease).await)?;
        let tenants = claimed.iter().map(|claimed| &claimed.tenant);
        if let Some(last) = tenants.max_by_key(|&tenant| (tenant <= last_tenant, tenant)) {
            self.last_tenant.lock().clone_from(last);
        }
        claimed.iter().for_each(|claimed| self.metrics.claimed(&claimed.job));
        Ok(claimed)
    }

    /// Claims a job that this worker has handed back, out of turn, unless another has taken it.
    pub async fn claim_again(&self, id: JobId, lease: Duration) -> Result<Vec<ClaimedJob>> {
        self.noting(self.store.claim_again(id, lease).await)
    }

    /// If some queued job is sealed under a key that this process lacks: that key's id, and ours.
    pub async fn missing_seal_key(&self) -> Result<Option<(String, Vec<String>)>> {
        let ours = self.keys.ids();
        Ok(self.store.other_seal_key(&ours).await?.map(|theirs| (theirs, ours)))
    }

    /// Sends a ticket for no job, when a queued one may now fit where it did not.
    pub fn look_again(&self, after: &Job) {
        self.queue.enqueue(&after.lane, after.id);
    }

    /// The witness of a claimed job.
    pub fn open(&self, claimed: &ClaimedJob) -> Result<Zeroizing<Vec<u8>>> {
        let binding = Binding { id: claimed.job.id, statement: &claimed.job.statement };
        self.keys.open(&claimed.seal_key_id, &binding, &claimed.witness)
    }

    /// Its last checkpoint. Without one that opens, it starts again.
    pub fn open_checkpoint(&self, claimed: &ClaimedJob) -> Option<Zeroizing<Vec<u8>>> {
        let binding = Binding { id: claimed.job.id, statement: &of_checkpoints(claimed) };
        self.keys.open(&claimed.seal_key_id, &binding, claimed.checkpoint.as_ref()?).ok()
    }

    /// Stores how far a job has come, and forgets its earlier crashes.
    pub async fn checkpoint(&self, claimed: &ClaimedJob, checkpoint: &[u8]) -> Result<bool> {
        let binding = Binding { id: claimed.job.id, statement: &of_checkpoints(claimed) };
        let sealed = self.keys.seal_under(&claimed.seal_key_id, &binding, checkpoint)?;
        let held = self.noting(self.store.checkpoint(claimed.claim, &sealed).await)?;
        claimed.has_advanced.fetch_or(held, Relaxed);
        Ok(held)
    }

    /// Hears when a job seems to have been cancelled.
    pub fn subscribe(&self, id: JobId) -> Subscription {
        self.events.subscribe(id)
    }

    /// Extends leases, and returns the claims that still hold.
    pub async fn renew(&self, claims: &[LeaseToken], lease: Duration) -> Result<Vec<LeaseToken>> {
        self.noting(self.store.renew(claims, lease).await)
    }

    /// Tells a job's watchers how far it has come.
    pub fn report_progress(&self, id: JobId, (done, total): (u64, u64)) {
        self.queue.publish(id, Event::Progress { done, total });
    }

    /// Stores the proof, ends the job and erases its witness, all or nothing.
    pub async fn succeed(&self, claim: LeaseToken, proof: &Proved) -> Result<bool> {
        Ok(self.announce_any(self.noting(self.store.succeed(claim, proof).await)?))
    }

    /// Ends a job that cannot succeed.
    pub async fn fail(&self, claim: LeaseToken, code: &str, message: &str) -> Result<bool> {
        Ok(self.announce_any(self.store.fail(claim, code, message).await?))
    }

    /// Queues a job again after a fault of the worker's, or fails it on its last attempt.
    pub async fn crash(&self, claimed: &ClaimedJob, code: &str, message: &str) -> Result<bool> {
        if claimed.is_last_attempt() {
            return self.fail(claimed.claim, code, message).await;
        }
        let job = self.store.requeue(claimed.claim, 0).await?;
        job.iter()
            .for_each(|job| self.metrics.retried.with_label_values(&[&job.lane.system]).inc());
        Ok(self.announce_any(job))
    }

    /// Queues a job again as if it had not been claimed.
    pub async fn hand_back(&self, claim: LeaseToken) -> Result<bool> {
        Ok(self.announce_any(self.store.requeue(claim, 1).await?))
    }

    fn announce_any(&self, job: Option<Job>) -> bool {
        job.inspect(|job| self.announce(job)).is_some()
    }
}
