//! Jobs that can run for hours, and that lose only a step if they are interrupted.
//!
//! They leave one slot to other jobs, unless the worker has only one. They make way for a job that must
//! run alone. One that must do so itself is alone until its next checkpoint.

use std::sync::Arc;

use parking_lot::Mutex;
use proofmill_catalog::System;
use proofmill_jobs::Claimed;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::Worker;

pub(crate) struct LongJobs {
    places: Arc<Semaphore>,
    running: Mutex<CancellationToken>,
    /// One has stored a checkpoint.
    pub(crate) advanced: Notify,
}

/// One long job's leave to run.
pub(crate) struct Place {
    permit: Option<OwnedSemaphorePermit>,
    pub(crate) make_way: CancellationToken,
    worker: Arc<Worker>,
    claimed: Arc<Claimed>,
}

pub(crate) fn is_long(claimed: &Claimed) -> bool {
    System::named(&claimed.job.lane.system).is_ok_and(|system| system.is_long)
}

impl LongJobs {
    pub(crate) fn new(slots: usize) -> Self {
        let places = Semaphore::new(slots.saturating_sub(1).max(1)).into();
        Self { places, running: Mutex::default(), advanced: Notify::new() }
    }

    pub(crate) fn has_room(&self) -> bool {
        self.places.available_permits() > 0
    }

    /// Has those that are running handed back.
    pub(crate) fn make_way(&self) {
        std::mem::take(&mut *self.running.lock()).cancel();
    }
}

impl Place {
    pub(crate) fn take(worker: &Arc<Worker>, claimed: &Arc<Claimed>) -> Option<Self> {
        let permit = Some(worker.long_jobs.places.clone().try_acquire_owned().ok()?);
        let make_way = worker.long_jobs.running.lock().clone();
        Some(Self { permit, make_way, worker: worker.clone(), claimed: claimed.clone() })
    }
}

impl Drop for Place {
    /// The tickets of those that found no place are spent.
    fn drop(&mut self) {
        self.permit = None;
        self.worker.jobs.look_again(&self.claimed.job);
    }
}
