//! Gathers jobs into batches for the GPU.
//!
//! Jobs wait here in a queue. A free stream of the GPU takes the oldest job at once, with all the
//! jobs that share its circuit. So batches grow only while the GPU is busy. Each job then goes on
//! alone: a slot checks its proof, or makes the proof if the GPU did not.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use proofmill_catalog::Gpu;
use proofmill_core::{Code, Result, Statement};
use proofmill_jobs::{ClaimedJob, Lane, LastSeen};
use tokio::sync::oneshot;

use crate::Worker;
use crate::costs::{Costs, JobClass};
use crate::metrics::{Fallback, GpuMetrics};
use crate::resources::Reservation;

/// The most jobs in a batch. Larger batches gain little.
pub const BATCH_JOBS: usize = 64;
pub(crate) const GPU_PLACES: usize = Gpu::STREAMS * BATCH_JOBS;

/// A GPU that fails this often in a row is not used for a while, because opening it again is slow.
const FAULTS_BEFORE_PAUSE: u32 = Gpu::STREAMS as u32 + 1;
const PAUSE: Duration = Duration::from_secs(10);
/// The time that is recorded for a batch that the GPU could not prove.
const TIME_OF_FAILED_BATCH: Duration = Duration::from_secs(3600);

/// Which jobs a worker proves on its GPU. Each choice includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuJobs {
    /// The jobs that asked for a GPU.
    Asked,
    /// The jobs that named no device, where the GPU has been quicker than the CPU.
    Quicker,
    /// All jobs that named no device.
    All,
}

/// What the GPU did with a job. If the GPU failed, the job gets no outcome.
pub(crate) enum GpuOutcome {
    /// The proof file, the time that its batch took, and the job's share of that time.
    Proved { file: Vec<u8>, time: Duration, share: Duration },
    /// The CPU should be quicker. Its time is to be recorded under this class.
    Declined(JobClass),
}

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
struct GpuQueue {
    waiting: VecDeque<GpuJob>,
    busy_streams: usize,
    faults_in_a_row: u32,
}

/// A worker's GPU, with the jobs that wait for it.
pub(crate) struct GpuBatches {
    pub(crate) gpu: Gpu,
    accepted_jobs: GpuJobs,
    pub(crate) metrics: GpuMetrics,
    pub(crate) costs: Mutex<Costs>,
    queue: Mutex<GpuQueue>,
    last_fault: LastSeen,
}

impl GpuBatches {
    pub(crate) fn new((gpu, accepted_jobs): (Gpu, GpuJobs), metrics: GpuMetrics) -> Self {
        Self {
            gpu,
            accepted_jobs,
            metrics,
            costs: Mutex::default(),
            queue: Mutex::default(),
            last_fault: LastSeen::default(),
        }
    }

    /// A last attempt is never for the GPU, because a driver may be what killed its other workers.
    pub(crate) fn accepts(&self, claimed: &ClaimedJob) -> bool {
        let is_allowed = claimed.job.lane.device == Lane::GPU
            || (claimed.any_device && self.accepted_jobs != GpuJobs::Asked);
        is_allowed && !claimed.is_last_attempt()
    }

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

    pub(crate) fn count_fault(&self) {
        self.queue.lock().faults_in_a_row += 1;
        self.last_fault.mark();
    }

    pub(crate) fn count_valid_proof(&self) {
        self.queue.lock().faults_in_a_row = 0;
    }

    fn is_paused(&self) -> bool {
        self.queue.lock().faults_in_a_row >= FAULTS_BEFORE_PAUSE && self.last_fault.is_within(PAUSE)
    }
}

impl Worker {
    /// Queues the jobs of one claim together, and starts the streams that are free.
    pub(crate) fn send_to_gpu(self: &Arc<Self>, jobs: Vec<GpuJob>) {
        let Some(batches) = &self.gpu else { return };
        let mut queue = batches.queue.lock();
        let starting = jobs.len().min(Gpu::STREAMS - queue.busy_streams);
        queue.waiting.extend(jobs);
        queue.busy_streams += starting;
        for _ in 0..starting {
            let (worker, batches) = (self.clone(), batches.clone());
            self.tasks.spawn_blocking(move || {
                while let Some(batch) = batches.next_batch() {
                    // A job whose sender is dropped goes to the CPU.
                    catch_unwind(AssertUnwindSafe(|| worker.run_batch(&batches, batch))).ok();
                }
            });
        }
    }

    fn run_batch(&self, batches: &GpuBatches, batch: Vec<GpuJob>) {
        let (claimed, statement) = (batch[0].claimed(), &batch[0].statement);
        let class =
            JobClass::new(statement.verifier_hash, &claimed.options, claimed.job.max_proof_bytes);
        // If one job has asked for the GPU, the whole batch goes there.
        let has_a_choice = batches.accepted_jobs == GpuJobs::Quicker
            && batch.iter().all(|job| job.claimed().any_device);
        if has_a_choice
            && !batches.costs.lock().prefer_gpu(&class, batch.len(), self.config.threads)
        {
            return batch
                .into_iter()
                .for_each(|job| _ = job.outcome.send(GpuOutcome::Declined(class.clone())));
        }
        if batches.is_paused() {
            return batches.metrics.fell_back(Fallback::Fault, batch.len());
        }

        let started = Instant::now();
        match self.prove_together(batches, &batch) {
            Ok(files) => {
                let time = started.elapsed();
                batches.costs.lock().gpu_took(&class, batch.len(), time);
                batches.metrics.batch_jobs.observe(batch.len() as f64);
                let share = time / batch.len() as u32;
                for (job, file) in batch.into_iter().zip(files) {
                    job.outcome.send(GpuOutcome::Proved { file, time, share }).ok();
                }
            }
            Err(error) => {
                let cause = match error.code {
                    Code::NoGpu => Fallback::Fault,
                    Code::LimitExceeded => Fallback::TooLarge,
                    _ => Fallback::Job,
                };
                if cause == Fallback::Fault {
                    batches.count_fault();
                }
                if cause != Fallback::Job {
                    batches.costs.lock().gpu_took(&class, batch.len(), TIME_OF_FAILED_BATCH);
                }
                batches.metrics.fell_back(cause, batch.len());
                tracing::warn!(jobs = batch.len(), %error, "a batch goes to the CPU");
            }
        }
    }

    fn prove_together(&self, batches: &GpuBatches, batch: &[GpuJob]) -> Result<Vec<Vec<u8>>> {
        let (claimed, statement) = (batch[0].claimed(), &batch[0].statement);
        let circuit = self.circuit_of(claimed, statement)?;
        let witnesses =
            batch.iter().map(|job| self.witness_of(job.claimed())).collect::<Result<Vec<_>>>()?;
        let jobs: Vec<_> = batch.iter().map(|job| &job.statement).zip(&witnesses).collect();
        self.catalog.prove_on_gpu(&batches.gpu, &circuit, &claimed.options, &jobs)
    }
}
