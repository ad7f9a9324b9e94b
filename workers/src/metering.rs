//! Measures the compute time of one attempt, for the job's row and the ledger.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use proofmill_core::CpuMeter;
use proofmill_jobs::ComputeTime;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

/// How long a prover may take to see that it is cancelled. The time of one that takes longer is not counted.
const STOP_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct AttemptMeter {
    pub(crate) cpu: CpuMeter,
    pub(crate) gpu: Arc<OnceLock<Duration>>,
    /// The attempt's thread holds a token of this while it proves.
    pub(crate) thread: TaskTracker,
    /// The CPU time that the job's row got with this attempt's last checkpoint.
    pub(crate) checkpointed: Mutex<Duration>,
}

impl AttemptMeter {
    pub(crate) fn so_far(&self) -> ComputeTime {
        ComputeTime { cpu: self.cpu.total(), gpu: self.gpu.get().copied().unwrap_or_default() }
    }

    /// The time once the attempt's thread has stopped.
    pub(crate) async fn total(&self) -> ComputeTime {
        self.thread.close();
        timeout(STOP_TIME, self.thread.wait()).await.ok();
        self.so_far()
    }

    /// The part of the total that the job's row does not have.
    pub(crate) async fn since_checkpoint(&self) -> ComputeTime {
        let total = self.total().await;
        ComputeTime { cpu: total.cpu.saturating_sub(*self.checkpointed.lock()), ..total }
    }
}
