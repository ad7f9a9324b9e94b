use std::sync::Arc;

use proofmill_jobs::PRESENCE_EVERY;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Worker;

/// A worker's memory for jobs. They get it in the order that they ask, so a large one cannot starve.
pub(crate) struct Memory(Arc<Semaphore>);

fn kibibytes(bytes: u64) -> u32 {
    bytes.div_ceil(1024).try_into().unwrap_or(u32::MAX)
}

impl Memory {
    pub(crate) fn new(bytes: u64) -> Self {
        Self(Arc::new(Semaphore::new(kibibytes(bytes) as usize)))
    }

    /// `bytes` must be no more than there is in all.
    pub(crate) async fn take(&self, bytes: u64) -> OwnedSemaphorePermit {
        self.0.clone().acquire_many_owned(kibibytes(bytes)).await.expect("it is never closed")
    }
}

impl Worker {
    /// Keeps the database told of this worker's size, so that a job can say if it fits no worker.
    pub(crate) async fn stay_present(&self) {
        loop {
            if let Err(error) =
                self.jobs.be_present(&self.config.lanes(), self.config.memory_bytes).await
            {
                tracing::debug!(%error, "cannot record this worker's size");
            }
            tokio::time::sleep(PRESENCE_EVERY).await;
        }
    }
}
