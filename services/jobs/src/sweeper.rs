//! Does what no worker or tenant will do: requeues jobs whose leases ran out, fails those that no worker
//! takes, and deletes what is past retention. Any number of replicas may sweep at once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::Retryable;
use futures_util::TryFutureExt;
use tokio::time::{Instant, sleep};

use crate::blobs::BlobStore;
use crate::events::Event;
use crate::ledger::ENTRY_LIFE;
use crate::notifier::Notifier;
use crate::store::JobStore;
use crate::{
    ALIVE_WITHIN, CircuitRegistry, LastSeen, Ledger, MAX_ATTEMPTS, Processes, Result, State,
    Uploads, backoff, log_job,
};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
const MAX_REST: Duration = Duration::from_secs(5);
/// A process that has just started does not know whether the database was away. Workers need this long to find it again.
const GRACE_AT_START: Duration = Duration::from_secs(5);
/// Deleting a proof costs as much as storing it, so one transaction takes few jobs.
const JOBS_PER_STEP: u32 = 100;

/// How long jobs may wait, and how long they are kept.
#[derive(Clone, Copy, Debug)]
pub struct SweepSettings {
    /// After the database took no writes, no lease expires for this long: no worker could renew one.
    pub grace: Duration,
    /// A job fails if no worker takes it for this long. `None` lets it wait for ever.
    pub queue_timeout: Option<Duration>,
    /// A job fails if it is too large for every running worker for this long.
    pub oversize_timeout: Duration,
    /// A job is deleted this long after it ended. With `None`, only a job's own retention applies.
    pub retention: Option<Duration>,
}

/// The background work on one database.
pub struct Sweeper {
    store: JobStore,
    blobs: BlobStore,
    circuits: CircuitRegistry,
    uploads: Uploads,
    ledger: Ledger,
    processes: Processes,
    notifier: Arc<Notifier>,
    last_outage: LastSeen,
}

/// Repeats a step for ever. If the step returns that there is more to do, it runs again at once.
/// Otherwise it rests, and rests longer if it was slow.
async fn repeat<F: Future<Output = Result<bool>>>(what: &str, step: impl Fn() -> F) {
    loop {
        let mut has_warned = false;
        let timed = || {
            let started = Instant::now();
            step().map_ok(move |has_more| (has_more, started.elapsed()))
        };
        let retried = timed.retry(backoff()).notify(|error, _| {
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(%error, "cannot {what}; trying again");
            }
        });
        if let Ok((false, time)) = retried.await {
            sleep((10 * time).clamp(SWEEP_EVERY, MAX_REST)).await;
        }
    }
}

impl Sweeper {
    pub(crate) fn new(
        store: &JobStore,
        blobs: &BlobStore,
        circuits: &CircuitRegistry,
        uploads: &Uploads,
        notifier: &Arc<Notifier>,
    ) -> Self {
        Self {
            store: store.clone(),
            blobs: blobs.clone(),
            circuits: circuits.clone(),
            uploads: uploads.clone(),
            ledger: Ledger::new(&store.database),
            processes: Processes::new(&store.database),
            notifier: notifier.clone(),
            last_outage: LastSeen::default(),
        }
    }

    /// Sweeps for ever. The steps run independently, so that deleting can still make room on a full disk.
    pub async fn run(&self, settings: SweepSettings) {
        tokio::join!(
            async {
                sleep(GRACE_AT_START.min(settings.grace)).await;
                tokio::join!(
                    repeat("sweep leases", || self.sweep_leases(&settings)),
                    repeat("fold the ledger's entries", || self.sweep_records(&settings)),
                );
            },
            repeat("sweep the queue", || self.sweep_queue(&settings)),
            repeat("delete what is past retention", || self.purge(&settings)),
            repeat("delete from the object store", || self.blobs.objects.purge()),
            repeat("erase old witnesses", || self.store.database.scrub().map_ok(|()| false)),
        );
    }

    /// Sweeps the leases, the queue and old jobs once each. Returns whether there may be more to do.
    pub async fn sweep_once(&self, settings: &SweepSettings) -> Result<bool> {
        Ok(self.sweep_leases(settings).await?
            | self.sweep_queue(settings).await?
            | self.purge(settings).await?)
    }

    /// Whether other processes may still be catching up with their writes.
    fn follows_an_outage(&self, &SweepSettings { grace, .. }: &SweepSettings) -> bool {
        self.store.database.health().was_down_within(grace)
            || self.last_outage.is_within(grace)
            || self.notifier.events.disk_full.is_within(grace)
    }

    async fn sweep_records(&self, settings: &SweepSettings) -> Result<bool> {
        if self.follows_an_outage(settings) {
            return Ok(false);
        }
        self.processes.purge().await?;
        self.ledger.fold(ENTRY_LIFE).await
    }

    async fn sweep_leases(&self, settings: &SweepSettings) -> Result<bool> {
        if self.follows_an_outage(settings) {
            return Ok(false);
        }
        self.expire_leases().await.inspect_err(|_| self.last_outage.mark())
    }

    async fn expire_leases(&self) -> Result<bool> {
        let message = format!("its worker died or stalled on each of {MAX_ATTEMPTS} attempts");
        let expired = self
            .store
            .expire_leases(MAX_ATTEMPTS, ("WORKER_LOST", &message), JOBS_PER_STEP)
            .await?;
        let mut lost_jobs = HashMap::<_, usize>::new();
        for job in &expired {
            let (state, attempts) = (job.state.as_str(), job.attempts);
            log_job!(warn, job.token.id, job, state, attempts, "a lease ran out");
            if let Some(worker) = &job.worker {
                *lost_jobs.entry(worker).or_default() += 1;
            }
            if job.state == State::Queued {
                self.notifier.metrics.retried.with_label_values(&[&job.lane.system]).inc();
            }
        }
        self.notifier.announce(&expired);
        for (worker, jobs) in lost_jobs {
            self.processes.note_lost_jobs(worker, jobs).await?;
        }
        Ok(expired.len() == JOBS_PER_STEP as usize)
    }

    async fn sweep_queue(&self, settings: &SweepSettings) -> Result<bool> {
        let mut failed = Vec::new();
        if let Some(timeout) = settings.queue_timeout {
            let message = format!(
                "no worker took it within {} s (--queue-timeout): none is free, or none has its system, \
                 its seal key and enough memory",
                timeout.as_secs_f64()
            );
            failed = self
                .store
                .expire_queued(timeout, ("QUEUE_TIMEOUT", &message), JOBS_PER_STEP)
                .await?;
        }
        let timeout = settings.oversize_timeout;
        failed.extend(self.store.expire_oversized(timeout, ALIVE_WITHIN, JOBS_PER_STEP).await?);
        for job in &failed {
            log_job!(info, job.token.id, job, code = job.error_code, "a job failed");
        }
        self.notifier.announce(&failed);
        Ok(failed.len() >= JOBS_PER_STEP as usize)
    }

    async fn purge(&self, settings: &SweepSettings) -> Result<bool> {
        let jobs = match settings.retention {
            Some(retention) => self.store.purge(retention, JOBS_PER_STEP).await?,
            None => 0,
        };
        let jobs = jobs.max(self.store.purge_expired(JOBS_PER_STEP).await?);
        self.uploads.discard_expired().await?;
        let has_more_circuits =
            self.circuits.purge_one().await? | self.blobs.purge_loose_file().await?;
        Ok(has_more_circuits || jobs == u64::from(JOBS_PER_STEP))
    }

    /// Reads the state of every job that this process waits for or proves, once in each `period`, for
    /// ever. This makes up for events that the queue loses.
    pub async fn poll_watched_jobs(&self, period: Duration) {
        loop {
            sleep(period).await;
            if let Err(error) = self.poll_once().await {
                tracing::debug!(%error, "cannot look up the watched jobs");
            }
        }
    }

    async fn poll_once(&self) -> Result<()> {
        let events = &self.notifier.events;
        let watched = events.watched();
        if watched.is_empty() {
            return Ok(());
        }
        let is_running: HashMap<_, _> =
            self.store.unfinished(&watched).await?.into_iter().collect();
        for id in watched {
            let event = match is_running.get(&id) {
                Some(true) => Event::Running,
                Some(false) => Event::Queued,
                None => Event::Ended,
            };
            events.deliver(id, event);
        }
        Ok(())
    }
}
