//! Gathers jobs into batches for the GPU, for the systems that need batches.
//!
//! Jobs wait here in a queue. A free stream of the GPU takes the oldest job at once, with all the
//! jobs that share its circuit. So batches grow only while the GPU is busy. Each job then goes on
//! alone: a slot checks its proof, or makes the proof if the GPU did not.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use proofmill_catalog::Gpu;
use proofmill_core::{Control, Result, Statement};
use proofmill_jobs::ClaimedJob;
use tokio::sync::oneshot;

use crate::Worker;
use crate::gpu::{GpuOutcome, WorkerGpu};
use crate::metrics::Fallback;
use crate::resources::Reservation;

/// The most jobs in a batch. Larger batches gain little.
pub const BATCH_JOBS: usize = 64;
pub(crate) const GPU_PLACES: usize = Gpu::STREAMS * BATCH_JOBS;

/// A job that waits for a batch.
pub(crate) struct GpuJob {
    reservation: Arc<Reservation>,
    statement: Statement,
    outcome: oneshot::Sender<GpuOutcome>,
}

impl GpuJob {
    pub(crate) fn new(
        reservation: &Arc<Reservation>,
    ) -> Result<(Self, oneshot::Receiver<GpuOutcome>)> {
        let statement = Statement::decode(&reservation.claimed.job.statement)?;
        let (outcome, receiver) = oneshot::channel();
        Ok((Self { reservation: reservation.clone(), statement, outcome }, receiver))
    }

    fn claimed(&self) -> &ClaimedJob {
        &self.reservation.claimed
    }

    fn can_share_batch_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.statement, &other.statement);
        (self.claimed().circuit_key, &self.claimed().options)
            == (other.claimed().circuit_key, &other.claimed().options)
            && (&ours.circuit, &ours.system, &ours.params)
                == (&theirs.circuit, &theirs.system, &theirs.params)
    }
}

#[derive(Default)]
pub(crate) struct GpuQueue {
    waiting: VecDeque<GpuJob>,
    busy_streams: usize,
}

impl WorkerGpu {
    /// Takes the next batch for a stream. `None` means that the stream is free again.
    fn next_batch(&self) -> Option<Vec<GpuJob>> {
        let mut queue = self.queue.lock();
        queue.waiting.retain(|job| !job.outcome.is_closed());
        let Some(oldest) = queue.waiting.pop_front() else {
            queue.busy_streams -= 1;
            return None;
        };
        let mut batch = vec![oldest];
        for job in std::mem::take(&mut queue.waiting) {
            match batch.len() < BATCH_JOBS && job.can_share_batch_with(&batch[0]) {
                true => batch.push(job),
                false => queue.waiting.push_back(job),
            }
        }
        Some(batch)
    }
}

impl Worker {
    /// Queues the jobs of one claim together, and starts the streams that are free.
    pub(crate) fn send_to_gpu(self: &Arc<Self>, jobs: Vec<GpuJob>) {
        let Some(gpu) = &self.gpu else { return };
        let mut queue = gpu.queue.lock();
        let starting = jobs.len().min(Gpu::STREAMS - queue.busy_streams);
        queue.waiting.extend(jobs);
        queue.busy_streams += starting;
        for _ in 0..starting {
            let (worker, gpu) = (self.clone(), gpu.clone());
            self.tasks.spawn_blocking(move || {
                while let Some(batch) = gpu.next_batch() {
                    // A job whose sender is dropped goes to the CPU.
                    catch_unwind(AssertUnwindSafe(|| worker.run_batch(&gpu, batch))).ok();
                }
            });
        }
    }

    fn run_batch(&self, gpu: &WorkerGpu, batch: Vec<GpuJob>) {
        let jobs: Vec<_> = batch.iter().map(|job| (job.claimed(), &job.statement)).collect();
        let outcomes = self.try_gpu(gpu, &jobs, &Control::default()).unwrap_or_else(|error| {
            gpu.metrics.fell_back(Fallback::Job, batch.len());
            tracing::warn!(jobs = batch.len(), %error, "a batch goes to the CPU");
            Vec::new()
        });
        batch.into_iter().zip(outcomes).for_each(|(job, outcome)| _ = job.outcome.send(outcome));
    }
}
