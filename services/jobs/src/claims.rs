//! What workers do with jobs: claim them, renew their leases, and finish them.
//!
//! Each write names a [`LeaseToken`], and returns whether that lease was still held. If it was not,
//! nothing was written.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use zeroize::Zeroizing;

use crate::blobs::BlobStore;
use crate::database::{Pool, from_row};
use crate::events::Event;
use crate::notifier::Notifier;
use crate::seal::Binding;
use crate::store::{Attempt, JobStore};
use crate::{
    ClaimedJob, FinishedProof, Job, JobId, Keyring, Lane, LeaseToken, Result, Subscription,
};

/// How many times a job may crash, or lose its worker, before it fails.
pub const MAX_ATTEMPTS: u32 = 3;

/// How often a worker records that it is alive.
pub const HEARTBEAT_EVERY: Duration = Duration::from_secs(5);

/// Which queued jobs a worker asks for.
#[derive(Clone, Copy)]
pub struct ClaimFilter<'a> {
    /// The kinds of job that the worker knows.
    pub kinds: &'a [String],
    /// The worker's devices.
    pub devices: &'a [&'a str],
    /// The memory that the jobs must fit in, together.
    pub memory_bytes: u64,
    /// The tenants whose jobs a claim leaves alone.
    pub except_tenants: &'a [String],
}

/// The job that is first in its tenant's queue.
#[derive(Clone, Debug)]
pub struct NextJob {
    /// The job's id.
    pub id: JobId,
    /// The job's tenant.
    pub tenant: String,
    /// An estimate of the peak memory that proving takes.
    pub memory_bytes: u64,
}

from_row!(NextJob, |row| { id, tenant, memory_bytes as i64 });

/// The jobs of all tenants, as a worker sees them.
pub struct Claims {
    store: JobStore,
    blobs: BlobStore,
    keys: Arc<Keyring>,
    notifier: Arc<Notifier>,
    /// The tenant whose job this process claimed last.
    last_tenant: Mutex<String>,
}

/// What a checkpoint is sealed to. No statement has this ending, so a checkpoint cannot pass for a witness.
fn checkpoint_label(claimed: &ClaimedJob) -> Vec<u8> {
    [&claimed.job.statement[..], b"checkpoint"].concat()
}

impl Claims {
    pub(crate) fn new(
        store: &JobStore,
        blobs: &BlobStore,
        keys: &Arc<Keyring>,
        notifier: &Arc<Notifier>,
    ) -> Self {
        Self {
            store: store.clone(),
            blobs: blobs.clone(),
            keys: keys.clone(),
            notifier: notifier.clone(),
            last_tenant: Mutex::default(),
        }
    }

    /// Waits up to `wait` for tickets, takes about `limit` at most, and returns how many it took.
    pub async fn take_tickets(&self, lanes: &[Lane], limit: usize, wait: Duration) -> usize {
        self.notifier.queue.take(lanes, limit, wait).await
    }

    /// Sends a spare ticket to the lane of `job`, for when a queued job may fit that did not before.
    pub fn send_spare_ticket(&self, job: &Job) {
        self.notifier.queue.enqueue(&job.lane, job.id);
    }

    /// Records that a worker with this much memory serves these lanes.
    pub async fn heartbeat(&self, lanes: &[Lane], memory_bytes: u64) -> Result<()> {
        for lane in lanes {
            self.store.heartbeat(lane, memory_bytes).await?;
        }
        Ok(())
    }

    /// Claims up to `limit` queued jobs whose seal keys this process has. Tenants take turns, so a second claim may
    /// find more.
    pub async fn claim(
        &self,
        filter: &ClaimFilter<'_>,
        limit: usize,
        lease: Duration,
    ) -> Result<Vec<ClaimedJob>> {
        let last_tenant = &self.last_tenant.lock().clone();
        let claimed = self.store.claim(filter, (&self.keys.ids(), last_tenant), limit, lease).await;
        let claimed = self.notifier.broadcast_if_disk_full(claimed)?;
        let tenants = claimed.iter().map(|claimed| &claimed.tenant);
        if let Some(last) = tenants.max_by_key(|&tenant| (tenant <= last_tenant, tenant)) {
            self.last_tenant.lock().clone_from(last);
        }
        claimed.iter().for_each(|claimed| self.notifier.metrics.claimed(&claimed.job));
        Ok(claimed)
    }

    /// For each tenant, the job that a claim of one job would take.
    pub async fn next_jobs(&self, filter: &ClaimFilter<'_>) -> Result<Vec<NextJob>> {
        self.store.next_jobs(filter, &self.keys.ids()).await
    }

    /// Claims this job out of turn, unless another worker has taken it.
    pub async fn claim_one(&self, id: JobId, lease: Duration) -> Result<Vec<ClaimedJob>> {
        let claimed =
            self.notifier.broadcast_if_disk_full(self.store.claim_one(id, lease).await)?;
        claimed.iter().for_each(|claimed| self.notifier.metrics.claimed(&claimed.job));
        Ok(claimed)
    }

    /// If a queued job needs a seal key that this process lacks, returns that key's id and the ids of ours.
    pub async fn missing_seal_key(&self) -> Result<Option<(String, Vec<String>)>> {
        let ours = self.keys.ids();
        Ok(self.store.other_seal_key(&ours).await?.map(|theirs| (theirs, ours)))
    }

    /// Opens the witness of a claimed job.
    pub fn open(&self, claimed: &ClaimedJob) -> Result<Zeroizing<Vec<u8>>> {
        let binding = Binding { id: claimed.job.id, statement: &claimed.job.statement };
        self.keys.open(&claimed.seal_key_id, &binding, &claimed.witness)
    }

    /// Opens the job's last checkpoint. If there is none that opens, the job starts from the beginning.
    pub fn open_checkpoint(&self, claimed: &ClaimedJob) -> Option<Zeroizing<Vec<u8>>> {
        let binding = Binding { id: claimed.job.id, statement: &checkpoint_label(claimed) };
        self.keys.open(&claimed.seal_key_id, &binding, claimed.checkpoint.as_ref()?).ok()
    }

    /// Stores how far a job has come, and forgets its earlier crashes.
    pub async fn checkpoint(&self, claimed: &ClaimedJob, checkpoint: &[u8]) -> Result<bool> {
        let binding = Binding { id: claimed.job.id, statement: &checkpoint_label(claimed) };
        let sealed = self.keys.seal_under(&claimed.seal_key_id, &binding, checkpoint)?;
        let stored = self.store.checkpoint(claimed.token, &sealed).await;
        let was_held = self.notifier.broadcast_if_disk_full(stored)?;
        claimed.has_advanced.fetch_or(was_held, Relaxed);
        Ok(was_held)
    }

    /// Subscribes to a job's events, to hear if it is cancelled.
    pub fn subscribe(&self, id: JobId) -> Subscription {
        self.notifier.events.subscribe(id)
    }

    /// Extends leases, and returns the tokens of those that are still held.
    pub async fn renew(&self, tokens: &[LeaseToken], lease: Duration) -> Result<Vec<LeaseToken>> {
        self.notifier.broadcast_if_disk_full(self.store.renew(tokens, lease).await)
    }

    /// Tells a job's watchers how far it has come.
    pub fn report_progress(&self, id: JobId, (done, total): (u64, u64)) {
        self.notifier.queue.publish(id, Event::Progress { done, total });
    }

    /// Stores the job's proof, ends the job and erases its witness, in one transaction.
    pub async fn succeed(&self, token: LeaseToken, proof: &FinishedProof) -> Result<bool> {
        let finish = async {
            let mut transaction = self.store.database.transaction(Pool::Work).await?;
            // The proof goes first. Ending the job locks its row, and a locked row's lease is not renewed.
            if !self.blobs.write_proof(&mut transaction, token.id, &proof.file).await? {
                // An earlier try may have committed and lost its reply, and then nobody has heard of the end.
                self.notifier.queue.publish(token.id, Event::Ended);
                return Ok(None);
            }
            let job = self.store.succeed(&mut transaction, token, proof).await?;
            if job.is_some() {
                transaction.commit_if_room(0).await?;
            }
            Ok(job)
        };
        Ok(self.announce(self.notifier.broadcast_if_disk_full(finish.await)?))
    }

    /// Ends a job that cannot succeed.
    pub async fn fail(&self, token: LeaseToken, code: &str, message: &str) -> Result<bool> {
        Ok(self.announce(self.store.fail(token, code, message).await?))
    }

    /// Queues a job again after a fault of the worker's. On its last attempt, the job fails instead.
    pub async fn crash(&self, claimed: &ClaimedJob, code: &str, message: &str) -> Result<bool> {
        if claimed.is_last_attempt() {
            return self.fail(claimed.token, code, message).await;
        }
        let job = self.store.requeue(claimed.token, Attempt::Charged).await?;
        if let Some(job) = &job {
            self.notifier.metrics.retried.with_label_values(&[&job.lane.system]).inc();
        }
        Ok(self.announce(job))
    }

    /// Queues a job again, and does not count the attempt.
    pub async fn hand_back(&self, token: LeaseToken) -> Result<bool> {
        Ok(self.announce(self.store.requeue(token, Attempt::Refunded).await?))
    }

    /// Announces a job that was changed, and returns whether one was.
    fn announce(&self, job: Option<Job>) -> bool {
        job.inspect(|job| self.notifier.announce(job)).is_some()
    }
}
