use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use crate::{Code, CpuMeter, Error, Result, Witness};

/// What a caller shares with a running prover or verifier: threads, cancellation, progress and
/// checkpoints.
#[derive(Default)]
pub struct Control {
    threads: usize,
    idle_threads: Option<Box<dyn Fn() -> usize + Send + Sync>>,
    cancelled: AtomicBool,
    done: AtomicU64,
    total: AtomicU64,
    gpu_time: Mutex<Duration>,
    /// The steps done and in all, for work that has checkpoints. These replace `done` and `total`.
    steps: Mutex<Option<(u64, u64)>>,
    resumed: Option<Witness>,
    unsaved: Mutex<Option<Witness>>,
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Control").field("threads", &self.threads).finish_non_exhaustive()
    }
}

impl Control {
    /// Lets one proof use up to `threads` threads. The default is the calling thread alone.
    pub fn with_threads(threads: usize) -> Self {
        Self { threads, ..Self::default() }
    }

    /// Asks the work to stop soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// The steps done, and the steps in all.
    pub fn progress(&self) -> (u64, u64) {
        self.steps.lock().unwrap_or((self.done.load(Relaxed), self.total.load(Relaxed)))
    }
}

#[doc(hidden)]
impl Control {
    /// Lets each stage of the work also borrow the threads that are idle when the stage starts.
    #[must_use]
    pub fn borrowing(self, idle_threads: impl Fn() -> usize + Send + Sync + 'static) -> Self {
        Self { idle_threads: Some(Box::new(idle_threads)), ..self }
    }

    /// Gives the prover a checkpoint from an earlier attempt at the same proof.
    #[must_use]
    pub fn resuming(self, checkpoint: Option<Witness>) -> Self {
        Self { resumed: checkpoint, ..self }
    }

    /// The checkpoint that was given to [`resuming`](Self::resuming).
    pub fn resumed(&self) -> Option<&Witness> {
        self.resumed.as_ref()
    }

    /// Reports that `done` of `total` steps are proved, with a new checkpoint if there is one.
    pub fn reach(&self, done: u64, total: u64, checkpoint: Option<Witness>) {
        CpuMeter::update();
        *self.unsaved.lock() = checkpoint;
        *self.steps.lock() = Some((done, total));
    }

    /// Takes the latest checkpoint, if it has not been taken yet.
    pub fn take_checkpoint(&self) -> Option<Witness> {
        self.unsaved.lock().take()
    }

    /// How many of `available` threads a proof of this size has enough work for.
    pub fn threads_for(proof_bytes: u64, available: usize) -> usize {
        const BYTES_PER_THREAD: u64 = 1 << 20;
        (proof_bytes / BYTES_PER_THREAD).min(available as u64).max(1) as usize
    }

    /// How many threads the work may use; at least one.
    pub fn threads(&self) -> usize {
        self.threads.max(1)
    }

    /// How many threads a stage that starts now may use, with the idle ones that it may borrow.
    pub fn threads_now(&self) -> usize {
        self.threads() + self.idle_threads.as_ref().map_or(0, |idle| idle())
    }

    /// Fails with [`Code::Cancelled`] once [`cancel`](Self::cancel) has been called.
    #[inline]
    pub fn proceed(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::new(Code::Cancelled, "the work was cancelled"));
        }
        Ok(())
    }

    /// Counts time that the work had a GPU, even if the work then fails or is cancelled.
    pub fn add_gpu_time(&self, time: Duration) {
        *self.gpu_time.lock() += time;
    }

    /// How long the work has had a GPU.
    pub fn gpu_time(&self) -> Duration {
        *self.gpu_time.lock()
    }

    /// Announces how many steps proving takes.
    pub fn begin(&self, steps: u64) {
        self.done.store(0, Relaxed);
        self.total.store(steps, Relaxed);
    }

    /// Counts finished steps.
    #[inline]
    pub fn advance(&self, steps: u64) {
        self.done.fetch_add(steps, Relaxed);
    }
}
