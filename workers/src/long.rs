//! Jobs that can run for hours, and that lose only a step if they are interrupted.
//!
//! They leave one slot and a quarter of the memory to other jobs, but one can always run. They make way
//! for a job that must run alone. One that must do so itself is alone until its next checkpoint.

use std::sync::Arc;

use parking_lot::Mutex;
use proofmill_catalog::System;
use proofmill_jobs::ClaimedJob;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{Config, Worker};

#[derive(Default)]
pub(crate) struct LongJobs {
    running: Mutex<Running>,
    /// One has stored a checkpoint.
    pub(crate) advanced: Notify,
}

#[derive(Default)]
struct Running {
    jobs: usize,
    memory_bytes: u64,
    /// No more are claimed until one ends, or the same would be handed back again and again.
    is_full: bool,
    make_way: CancellationToken,
}

/// One long job's leave to run.
pub(crate) struct Place {
    pub(crate) make_way: CancellationToken,
    worker: Arc<Worker>,
    claimed: Arc<ClaimedJob>,
}

pub(crate) fn is_long(claimed: &ClaimedJob) -> bool {
    System::named(&claimed.job.lane.system).is_ok_and(|system| system.is_long)
}

impl LongJobs {
    pub(crate) fn has_room(&self) -> bool {
        !self.running.lock().is_full
    }

    /// Has those that are running handed back.
    pub(crate) fn make_way(&self) {
        std::mem::take(&mut self.running.lock().make_way).cancel();
    }
}

impl Running {
    fn takes(&self, memory_bytes: u64, config: &Config) -> bool {
        let fits = self.memory_bytes + memory_bytes <= config.memory_bytes / 4 * 3;
        self.jobs == 0 || (self.jobs + 1 < config.threads && fits)
    }
}

impl Place {
    pub(crate) fn take(worker: &Arc<Worker>, claimed: &Arc<ClaimedJob>) -> Option<Self> {
        let mut running = worker.long_jobs.running.lock();
        running.is_full = !running.takes(claimed.memory_bytes, &worker.config);
        (!running.is_full).then(|| {
            running.jobs += 1;
            running.memory_bytes += claimed.memory_bytes;
            running.is_full = !running.takes(0, &worker.config);
            Self {
                make_way: running.make_way.clone(),
                worker: worker.clone(),
                claimed: claimed.clone(),
            }
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut running = self.worker.long_jobs.running.lock();
        running.jobs -= 1;
        running.memory_bytes -= self.claimed.memory_bytes;
        running.is_full = false;
        drop(running);
        // The tickets of those that found no place are spent.
        self.worker.jobs.look_again(&self.claimed.job);
    }
}
