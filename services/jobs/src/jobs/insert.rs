//! Stores new jobs and sends their tickets. Small submissions share a commit, whatever their tenants.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::timeout;
use uuid::Uuid;

use crate::batcher::{Batched, no_turn_error};
use crate::database::Pool;
use crate::notifier::Notifier;
use crate::store::JobStore;
use crate::turns::Turn;
use crate::{Error, JobId, LastSeen, NewJob, Objects, Quota, Quotas, Result, Turns};

/// How long a submission may wait for its turn at the database.
const TURN_TIMEOUT: Duration = Duration::from_secs(10);
/// Stands for all small submissions in the line for the database. No tenant has this name.
const SMALL_SUBMISSIONS: &str = "";

/// One tenant's jobs, to be stored together or not at all.
pub(super) struct SmallSubmission {
    pub(super) tenant: String,
    pub(super) quota: Quota,
    pub(super) jobs: Vec<NewJob>,
}

pub(super) struct Inserts {
    store: JobStore,
    objects: Objects,
    quotas: Arc<Quotas>,
    notifier: Arc<Notifier>,
    turns: Turns,
    last_insert: LastSeen,
}

fn reserved_bytes<'a>(jobs: impl Iterator<Item = &'a NewJob>) -> u64 {
    jobs.map(NewJob::reserved_bytes).fold(0, u64::saturating_add)
}

impl Inserts {
    pub(super) fn new(
        store: &JobStore,
        objects: &Objects,
        quotas: &Arc<Quotas>,
        notifier: &Arc<Notifier>,
    ) -> Self {
        let writers = store.database.max_writers();
        Self {
            store: store.clone(),
            objects: objects.clone(),
            quotas: quotas.clone(),
            notifier: notifier.clone(),
            turns: Turns::new(writers, writers),
            last_insert: LastSeen::default(),
        }
    }

    /// Stores jobs in a commit of their own, and returns the database's time.
    pub(super) async fn insert_alone(
        &self,
        tenant: &str,
        quota: &Quota,
        jobs: &[&NewJob],
    ) -> Result<i64> {
        let mut uploaded = HashMap::new();
        let upload_and_insert = async {
            // This comes before the turn, so that a slow object store keeps no other submission from the database.
            for job in jobs.iter().filter(|job| self.objects.takes_witness(job)) {
                self.quotas
                    .check(quota, tenant, jobs.len() as u64, reserved_bytes(jobs.iter().copied()))
                    .await?;
                uploaded.insert(job.id, self.objects.upload_witness(job).await?);
            }
            let _turn = self.take_turn(tenant).await?;
            self.admit(tenant, quota, jobs.iter().copied()).await?;
            self.insert(&jobs.iter().map(|&job| (tenant, job)).collect::<Vec<_>>(), &uploaded).await
        };
        let outcome = upload_and_insert.await;
        for &object in uploaded.values().filter(|_| outcome.is_err()) {
            self.objects.abandon(Pool::Callers, object).await;
        }
        outcome
    }

    /// A recount of the quotas misses jobs that are admitted but not yet stored. Admitting within a turn keeps those few.
    async fn take_turn(&self, line: &str) -> Result<Turn> {
        let turn = timeout(TURN_TIMEOUT, self.turns.take(line, 1)).await;
        turn.map_err(|_| no_turn_error(&self.last_insert, TURN_TIMEOUT))
    }

    async fn admit(
        &self,
        tenant: &str,
        quota: &Quota,
        jobs: impl ExactSizeIterator<Item = &NewJob>,
    ) -> Result<()> {
        self.quotas.admit(quota, tenant, jobs.len() as u64, reserved_bytes(jobs)).await
    }

    async fn insert(
        &self,
        jobs: &[(&str, &NewJob)],
        uploaded: &HashMap<JobId, Uuid>,
    ) -> Result<i64> {
        let created_us =
            self.notifier.broadcast_if_disk_full(self.store.insert(jobs, uploaded).await)?;
        self.last_insert.mark();
        for (_, job) in jobs {
            self.notifier.metrics.submitted.with_label_values(&[&job.request.lane.system]).inc();
        }
        self.notifier.send_tickets(jobs.iter().map(|(_, job)| (&job.request.lane, job.id)));
        Ok(created_us)
    }

    /// One submission's reused key, removed circuit or large proof must not fail the others. So a group that is refused, and
    /// has therefore stored nothing, is tried again in halves.
    async fn insert_what_can_be(&self, submissions: &[&SmallSubmission]) -> Vec<Result<i64>> {
        let (mut outcomes, mut groups) = (Vec::new(), vec![submissions]);
        while let Some(group) = groups.pop().filter(|group| !group.is_empty()) {
            let mut jobs = Vec::new();
            for submission in group {
                jobs.extend(submission.jobs.iter().map(|job| (&submission.tenant[..], job)));
            }
            match self.insert(&jobs, &HashMap::new()).await {
                Err(Error::Conflict(_) | Error::DiskFull) if group.len() > 1 => {
                    let (first, second) = group.split_at(group.len() / 2);
                    groups.extend([second, first]);
                }
                outcome => outcomes.extend(vec![outcome; group.len()]),
            }
        }
        outcomes
    }
}

#[async_trait]
impl Batched for Inserts {
    type Request = SmallSubmission;
    /// The database's time.
    type Answer = i64;

    fn bytes(submission: &SmallSubmission) -> usize {
        submission.jobs.iter().map(NewJob::bytes).sum()
    }

    async fn run(&self, submissions: &[&SmallSubmission]) -> Vec<Result<i64>> {
        let _turn = match self.take_turn(SMALL_SUBMISSIONS).await {
            Ok(turn) => turn,
            Err(error) => return vec![Err(error); submissions.len()],
        };
        let (mut outcomes, mut admitted) = (Vec::new(), Vec::new());
        for &submission in submissions {
            let SmallSubmission { tenant, quota, jobs } = submission;
            match self.admit(tenant, quota, jobs.iter()).await {
                // Each further submission would wait for the database in its turn.
                Err(error) if error.is_an_outage() => return vec![Err(error); submissions.len()],
                outcome => {
                    admitted.extend(outcome.is_ok().then_some(submission));
                    outcomes.push(outcome);
                }
            }
        }
        let mut stored = self.insert_what_can_be(&admitted).await.into_iter();
        outcomes
            .into_iter()
            .filter_map(|admission| {
                admission.map_or_else(|error| Some(Err(error)), |()| stored.next())
            })
            .collect()
    }
}
