//! What workers do with jobs: claim them, renew their leases, and finish them.
//!
//! Each write names a [`LeaseToken`], and returns whether that lease was still held. If it was not,
//! nothing was written.

mod affinity;
mod lines;
mod succeed;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::time::sleep;
use zeroize::Zeroizing;

pub use self::affinity::Affinity;
use self::affinity::Choice;
pub(crate) use self::affinity::QueuedJob;
use self::lines::Survey;
pub(crate) use self::lines::{Line, Share};
use self::succeed::Successes;
use crate::batcher::Batcher;
use crate::blobs::BlobStore;
use crate::events::Event;
use crate::notifier::Notifier;
use crate::objects::witnesses;
use crate::seal::{Binding, DAMAGED};
use crate::store::{Attempt, JobStore};
use crate::uploads::SealedFile;
use crate::{
    ClaimedJob, ComputeTime, FinishedProof, Job, JobId, Keyring, Lane, LeaseToken, Processes,
    Result, SMALL_PROOF_BYTES, Subscription,
};

/// How many times a job may crash, or lose its worker, before it fails.
pub const MAX_ATTEMPTS: u32 = 3;

/// How often a worker records that it is alive.
pub const HEARTBEAT_EVERY: Duration = Duration::from_secs(5);

/// A claimed job keeps a sealed witness of up to this size, and opens a copy.
const MAX_COPIED_WITNESS_BYTES: usize = 1 << 20;

/// How soon a worker claims again if the job that it chose for its key was no longer there.
const AFTER_A_LOST_CHOICE: Duration = Duration::from_millis(50);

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

/// How many jobs a worker asks for.
#[derive(Clone, Copy, Debug)]
pub struct ClaimSize {
    /// The jobs that it can start at once.
    pub at_once: usize,
    /// The jobs that it will keep ready for its slots.
    pub ahead: usize,
}

impl ClaimSize {
    /// One job, to start at once.
    pub const ONE: Self = Self { at_once: 1, ahead: 0 };

    /// All the jobs.
    pub fn total(self) -> usize {
        self.at_once + self.ahead
    }
}

/// What a claim brought.
#[derive(Default)]
pub struct Claim {
    /// The jobs, in the order in which they should start.
    pub jobs: Vec<ClaimedJob>,
    /// Whether another claim may find more, even if no job is submitted meanwhile.
    pub may_have_more: bool,
    /// Whether a job was left behind that more free memory might let the worker take.
    pub lacks_memory: bool,
    /// If a job was passed over because of its key, how soon this worker should look at it again.
    pub try_again_in: Option<Duration>,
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

/// The jobs of all tenants, as a worker sees them.
pub struct Claims {
    /// The proving keys that this process holds.
    pub affinity: Affinity,
    worker: String,
    store: JobStore,
    blobs: BlobStore,
    keys: Arc<Keyring>,
    notifier: Arc<Notifier>,
    survey: Mutex<Survey>,
    successes: Arc<Batcher<Successes>>,
}

/// What a checkpoint is sealed to. No statement has this ending, so a checkpoint cannot pass for a witness.
fn checkpoint_label(claimed: &ClaimedJob) -> Vec<u8> {
    [&claimed.job.statement[..], b"checkpoint"].concat()
}

impl Claims {
    pub(crate) fn new(
        worker: &str,
        store: &JobStore,
        blobs: &BlobStore,
        keys: &Arc<Keyring>,
        notifier: &Arc<Notifier>,
        processes: &Processes,
    ) -> Self {
        let successes =
            Successes { store: store.clone(), blobs: blobs.clone(), notifier: notifier.clone() };
        Self {
            affinity: Affinity::new(worker, store, processes),
            worker: worker.into(),
            store: store.clone(),
            blobs: blobs.clone(),
            keys: keys.clone(),
            notifier: notifier.clone(),
            survey: Mutex::default(),
            successes: Batcher::new(successes),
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

    /// Claims queued jobs whose seal keys this process has. It finds none only if a new survey shows none to take.
    pub async fn claim(
        &self,
        filter: &ClaimFilter<'_>,
        size: ClaimSize,
        lease: Duration,
    ) -> Result<Claim> {
        let (mut survey, key_ids) = (self.survey.lock().await, self.keys.ids());
        if !survey.is_stale() {
            let lines = survey.suiting(filter, &key_ids);
            survey.reopen_if_all_dry(&lines);
            let claim = self.claim_from(&mut survey, &lines, filter, size, lease).await?;
            if !claim.jobs.is_empty() {
                return Ok(Claim { may_have_more: true, ..claim });
            }
            // The timer's step is a millisecond, so a shorter rest would only delay a job.
            if survey.rest_left() >= Duration::from_millis(1) {
                sleep(survey.rest_left()).await;
            }
        }
        survey.repeat(&self.store).await?;
        let lines = survey.suiting(filter, &key_ids);
        let claim = self.claim_from(&mut survey, &lines, filter, size, lease).await?;
        let with_any_memory =
            survey.suiting(&ClaimFilter { memory_bytes: u64::MAX, ..*filter }, &key_ids);
        let lacks_memory =
            with_any_memory.iter().any(|&at| survey.lines[at].memory_bytes > filter.memory_bytes);
        Ok(Claim { lacks_memory, ..claim })
    }

    /// Tries `lines` until one has jobs. Each further try asks more tenants.
    async fn claim_from(
        &self,
        survey: &mut Survey,
        lines: &[usize],
        &ClaimFilter { memory_bytes, .. }: &ClaimFilter<'_>,
        size: ClaimSize,
        lease: Duration,
    ) -> Result<Claim> {
        let (mut breadth, mut try_again_in) = (size.total(), None);
        loop {
            let mut shares = survey.share_out(lines, breadth);
            if shares.is_empty() {
                return Ok(Claim { try_again_in, ..Claim::default() });
            }
            shares.iter_mut().for_each(|share| share.jobs = share.jobs.min(size.total()));
            if let Some(time) = self.steer_by_keys(survey, &shares, memory_bytes).await? {
                try_again_in = Some(try_again_in.map_or(time, |earlier| time.min(earlier)));
                continue;
            }
            let claimed = self
                .store
                .claim((&survey.lines, &shares), size, memory_bytes, (&self.worker, lease))
                .await;
            let claimed = self.notifier.broadcast_if_disk_full(claimed)?;
            let jobs = survey.note(&shares, claimed, (size.total(), memory_bytes));
            if !jobs.is_empty() {
                jobs.iter().for_each(|claimed| self.notifier.metrics.claimed(&claimed.job));
                // This worker may have taken the tickets of the jobs that it has left, so it wakes another.
                let left: HashMap<_, _> =
                    survey.open(lines).map(|line| (&line.lane, line.first_id)).collect();
                let may_have_more = !left.is_empty();
                self.notifier.send_tickets(left.into_iter());
                return Ok(Claim { jobs, may_have_more, lacks_memory: false, try_again_in });
            }
            // A job that was chosen for its key has gone, and the older jobs that it passed need another look.
            if shares.iter().flat_map(|share| &share.lines).any(|&at| survey.lines[at].is_steered) {
                try_again_in = Some(AFTER_A_LOST_CHOICE);
            }
            breadth += 3 * shares.len();
        }
    }

    /// Moves each line with large keys to the one job that [`Affinity`] chooses. If a line is left to other workers, this
    /// closes the line and returns for how long it is left. The shares are then out of date.
    async fn steer_by_keys(
        &self,
        survey: &mut Survey,
        shares: &[Share],
        memory_bytes: u64,
    ) -> Result<Option<Duration>> {
        for &at in shares.iter().flat_map(|share| &share.lines) {
            let line = &mut survey.lines[at];
            match self.affinity.choose(line, memory_bytes).await? {
                Choice::InOrder => {}
                Choice::Take(id) => (line.first_id, line.is_steered) = (id, true),
                Choice::Leave { time, is_new } => {
                    // Each worker passes the job's ticket on once, so it reaches any holder that is idle.
                    self.notifier
                        .send_tickets(is_new.then_some((&line.lane, line.first_id)).into_iter());
                    line.is_dry = true;
                    return Ok(Some(time));
                }
            }
        }
        Ok(None)
    }

    /// For each tenant, the job that is first among those at the heads of its lines that the filter allows. This always
    /// makes a new survey.
    pub async fn next_jobs(&self, filter: &ClaimFilter<'_>) -> Result<Vec<NextJob>> {
        let mut survey = self.survey.lock().await;
        survey.repeat(&self.store).await?;
        let suiting = survey.suiting(filter, &self.keys.ids());
        let mut heads: Vec<_> = survey.open(&suiting).collect();
        heads.retain(|line| line.memory_bytes <= filter.memory_bytes);
        heads.sort_by_key(|&line| (&line.tenant, -line.priority, line.first_id));
        heads.dedup_by_key(|&mut line| &line.tenant);
        let next = |line: &Line| NextJob {
            id: line.first_id,
            tenant: line.tenant.clone(),
            memory_bytes: line.memory_bytes,
        };
        Ok(heads.into_iter().map(next).collect())
    }

    /// Claims this job out of turn, unless another worker has taken it.
    pub async fn claim_one(&self, id: JobId, lease: Duration) -> Result<Vec<ClaimedJob>> {
        let claimed = self
            .notifier
            .broadcast_if_disk_full(self.store.claim_one(id, (&self.worker, lease)).await)?;
        claimed.iter().for_each(|claimed| self.notifier.metrics.claimed(&claimed.job));
        Ok(claimed)
    }

    /// If the last survey showed a job that needs a seal key that this process lacks, returns that key's id and the ids of
    /// ours.
    pub async fn missing_seal_key(&self) -> Option<(String, Vec<String>)> {
        let (survey, ours) = (self.survey.lock().await, self.keys.ids());
        let line = survey.lines.iter().find(|line| !ours.contains(&line.seal_key_id))?;
        Some((line.seal_key_id.clone(), ours))
    }

    /// Records that a job that was claimed ahead is starting, so that this attempt counts.
    pub async fn commit_start(&self, token: LeaseToken) -> Result<bool> {
        self.store.commit_start(token).await
    }

    /// Opens the witness of a claimed job. It may have to be fetched, so this is for a blocking thread of the runtime.
    pub fn open(&self, claimed: &ClaimedJob) -> Result<Zeroizing<Vec<u8>>> {
        let id = claimed.job.id;
        let mut sealed = match &mut *claimed.witness.lock() {
            large if large.len() > MAX_COPIED_WITNESS_BYTES => std::mem::take(large),
            small => small.clone(),
        };
        // A job that falls back from a GPU opens its witness a second time.
        if sealed.is_empty() {
            let stored = Handle::current().block_on(self.store.sealed_witness(id))?;
            sealed = stored.ok_or(DAMAGED)?.witness;
        }
        if witnesses::is_only_a_nonce(&sealed) {
            sealed = Handle::current().block_on(self.blobs.objects.fetch_witness(id, &sealed))?;
        }
        let binding = Binding { id, statement: &claimed.job.statement };
        let secret = self.keys.open(&claimed.seal_key_id, &binding, sealed)?;
        match claimed.has_an_uploaded_witness() {
            true => Handle::current().block_on(SealedFile::decode(&secret)?.read_all(&self.blobs)),
            false => Ok(secret),
        }
    }

    /// Opens the job's last checkpoint. If there is none that opens, the job starts from the beginning.
    pub fn open_checkpoint(&self, claimed: &ClaimedJob) -> Option<Zeroizing<Vec<u8>>> {
        let binding = Binding { id: claimed.job.id, statement: &checkpoint_label(claimed) };
        self.keys.open(&claimed.seal_key_id, &binding, claimed.checkpoint.clone()?).ok()
    }

    /// Stores how far a job has come with its whole compute time so far, and forgets its earlier crashes.
    pub async fn checkpoint(
        &self,
        claimed: &ClaimedJob,
        checkpoint: &[u8],
        compute: ComputeTime,
    ) -> Result<bool> {
        let binding = Binding { id: claimed.job.id, statement: &checkpoint_label(claimed) };
        let sealed = self.keys.seal_under(&claimed.seal_key_id, &binding, checkpoint)?;
        let stored = self.store.checkpoint(claimed.token, &sealed, compute).await;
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

    /// Stores the job's proof, ends the job and erases its witness, in one transaction. A small proof waits up to `linger`
    /// for others to share that transaction.
    pub async fn succeed(
        &self,
        token: LeaseToken,
        proof: &FinishedProof,
        linger: Duration,
    ) -> Result<bool> {
        let store = async {
            let is_small = (1..=SMALL_PROOF_BYTES).contains(&proof.bytes());
            if is_small && self.successes.run((token, proof.clone()), linger).await? {
                return Ok(true);
            }
            // For a small proof, this finds out whether an earlier try has ended the job.
            self.successes.work().store_alone(token, proof).await
        };
        self.notifier.broadcast_if_disk_full(store.await)
    }

    /// Ends a job that cannot succeed.
    pub async fn fail(
        &self,
        token: LeaseToken,
        code: &str,
        message: &str,
        compute: ComputeTime,
    ) -> Result<bool> {
        Ok(self.notifier.announce(&self.store.fail(token, code, message, compute).await?))
    }

    /// Queues a job again after a fault of the worker's. On its last attempt, the job fails instead.
    pub async fn crash(&self, claimed: &ClaimedJob, code: &str, message: &str) -> Result<bool> {
        if claimed.is_last_attempt() {
            return self.fail(claimed.token, code, message, ComputeTime::default()).await;
        }
        let queued = self.store.requeue(claimed.token, Attempt::Charged).await?;
        for job in &queued {
            self.notifier.metrics.retried.with_label_values(&[&job.lane.system]).inc();
        }
        Ok(self.notifier.announce(&queued))
    }

    /// Queues a job again, and does not count the attempt.
    pub async fn hand_back(&self, token: LeaseToken) -> Result<bool> {
        Ok(self.notifier.announce(&self.store.requeue(token, Attempt::Refunded).await?))
    }
}
