use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use proofmill_jobs::{ClaimedJob, PRESENCE_EVERY};

use crate::Worker;

/// A smaller job has kept no other waiting, as a rule, and a poll finds any that it has.
const LARGE_BYTES: u64 = 32 << 20;

/// One job's part of its worker's memory. Only the dispatch loop takes any, so what is free stays
/// free until then.
pub(crate) struct Memory {
    worker: Arc<Worker>,
    claimed: Arc<ClaimedJob>,
}

impl Memory {
    /// The job was claimed because it fits.
    pub(crate) fn take(worker: &Arc<Worker>, claimed: &Arc<ClaimedJob>) -> Self {
        worker.free_memory.0.fetch_sub(claimed.memory_bytes, Relaxed);
        Self { worker: worker.clone(), claimed: claimed.clone() }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let Self { worker, claimed } = self;
        worker.free_memory.0.fetch_add(claimed.memory_bytes, Relaxed);
        if claimed.memory_bytes >= LARGE_BYTES.min(worker.config.memory_bytes / 16) {
            worker.jobs.look_again(&claimed.job);
        }
    }
}

pub(crate) struct Free(AtomicU64);

impl Free {
    pub(crate) fn new(bytes: u64) -> Self {
        Self(bytes.into())
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Worker {
    /// Keeps the database told of this worker's size, so that a job can say if it fits no worker.
    pub(crate) async fn stay_present(&self) {
        loop {
            if let Err(error) = self.jobs.be_present(&self.lanes(), self.config.memory_bytes).await
            {
                tracing::debug!(%error, "cannot record this worker's size");
            }
            tokio::time::sleep(PRESENCE_EVERY).await;
        }
    }
}
