//! Gathers jobs for the GPU.
//!
//! A job that a GPU may prove takes *places* by its size, and no slot, and waits here. A free stream takes
//! the oldest at once, with all that share its circuit. So batches grow only while the GPU is busy.
//! Each job then goes on alone: a slot checks its proof, or makes it if the GPU did not.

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
use crate::costs::{Class, Costs};
use crate::memory::Memory;
use crate::metrics::{Fallback, GpuMetrics};
use crate::slots::{Held, Slots};

/// The most jobs in a batch. More gain little.
pub const BATCH_JOBS: usize = 64;
pub(crate) const PLACES: usize = Gpu::STREAMS * BATCH_JOBS;
/// One block of SHA-256 at 128 bits takes one. This bounds the work that a new job finds ahead of it.
const BYTES_A_PLACE: u64 = 700_000;

/// A device that fails this often in a row is left alone for a while, as opening it takes long.
const FAULTS_BEFORE_A_REST: u32 = Gpu::STREAMS as u32 + 1;
const REST: Duration = Duration::from_secs(10);
/// What a batch that the GPU could not prove counts as having taken.
const NEVER: Duration = Duration::from_secs(3600);

/// Which jobs a worker proves on its GPU. Each choice includes the ones before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuJobs {
    /// Those that asked for one.
    Asked,
    /// Those that left it open, where the GPU has been the quicker.
    Quicker,
    /// All that left it open.
    All,
}

/// What the GPU did with a job. One that it failed on hears nothing.
pub(crate) enum Outcome {
    /// With the time that its batch took.
    Made(Vec<u8>, Duration),
    /// Nothing. The processor's time for it counts for this class.
    Declined(Class),
}

/// A job's side of the wait.
pub(crate) struct Gathered {
    pub(crate) outcome: oneshot::Receiver<Outcome>,
    _places: Arc<Held>,
}

/// The streams' side. What a cancelled job holds is not free until its batch has ended.
pub(crate) struct Waiting {
    claimed: Arc<ClaimedJob>,
    statement: Statement,
    outcome: oneshot::Sender<Outcome>,
    _held: (Arc<Held>, Arc<Memory>),
}

impl Waiting {
    fn goes_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.statement, &other.statement);
        (self.claimed.circuit_key, &self.claimed.options)
            == (other.claimed.circuit_key, &other.claimed.options)
            && (&ours.circuit, &ours.system, &ours.params)
                == (&theirs.circuit, &theirs.system, &theirs.params)
    }
}

pub(crate) fn places_for(claimed: &ClaimedJob) -> usize {
    claimed.job.max_proof_bytes.div_ceil(BYTES_A_PLACE).clamp(1, PLACES as u64) as usize
}

#[derive(Default)]
struct Line {
    waiting: VecDeque<Waiting>,
    streams: usize,
    faults_in_a_row: u32,
}

pub(crate) struct Batches {
    gpu: Gpu,
    takes: GpuJobs,
    pub(crate) places: Slots,
    pub(crate) metrics: GpuMetrics,
    pub(crate) costs: Mutex<Costs>,
    line: Mutex<Line>,
    failed: LastSeen,
}

impl Batches {
    pub(crate) fn new((gpu, takes): (Gpu, GpuJobs), metrics: GpuMetrics) -> Self {
        let places = Slots::new(PLACES, metrics.busy_places.clone());
        Self {
            gpu,
            takes,
            places,
            metrics,
            costs: Mutex::default(),
            line: Mutex::default(),
            failed: LastSeen::default(),
        }
    }

    /// A last attempt is not for the GPU: a driver may be what killed its other workers.
    pub(crate) fn takes(&self, claimed: &ClaimedJob) -> bool {
        let may = claimed.job.lane.device == Lane::GPU
            || (claimed.any_device && self.takes != GpuJobs::Asked);
        may && !claimed.is_last_attempt()
    }

    /// Gives a job its places, or the last that are free.
    pub(crate) fn admit(
        &self,
        claimed: &Arc<ClaimedJob>,
        memory: &Arc<Memory>,
    ) -> Option<(Waiting, Gathered)> {
        let statement = Statement::decode(&claimed.job.statement).ok()?;
        let places =
            Arc::new(self.places.try_take(places_for(claimed).min(self.places.free()).max(1))?);
        let (sender, outcome) = oneshot::channel();
        let waiting = Waiting {
            claimed: claimed.clone(),
            statement,
            outcome: sender,
            _held: (places.clone(), memory.clone()),
        };
        Some((waiting, Gathered { outcome, _places: places }))
    }

    /// With none, the stream has ended.
    fn next(&self) -> Option<Vec<Waiting>> {
        let mut line = self.line.lock();
        line.waiting.retain(|job| !job.outcome.is_closed());
        let Some(oldest) = line.waiting.pop_front() else {
            line.streams -= 1;
            return None;
        };
        let mut batch = vec![oldest];
        for job in std::mem::take(&mut line.waiting) {
            match batch.len() < BATCH_JOBS && job.goes_with(&batch[0]) {
                true => batch.push(job),
                false => line.waiting.push_back(job),
            }
        }
        Some(batch)
    }

    pub(crate) fn count_a_fault(&self) {
        self.line.lock().faults_in_a_row += 1;
        self.failed.mark();
    }

    pub(crate) fn count_a_valid_proof(&self) {
        self.line.lock().faults_in_a_row = 0;
    }

    fn is_resting(&self) -> bool {
        self.line.lock().faults_in_a_row >= FAULTS_BEFORE_A_REST && self.failed.is_within(REST)
    }
}

impl Worker {
    /// Lines up the jobs of one claim together, and starts the streams that are free.
    pub(crate) fn line_up(self: &Arc<Self>, jobs: Vec<Waiting>) {
        let Some(batches) = &self.batches else { return };
        let mut line = batches.line.lock();
        let starting = jobs.len().min(Gpu::STREAMS - line.streams);
        line.waiting.extend(jobs);
        line.streams += starting;
        for _ in 0..starting {
            let (worker, batches) = (self.clone(), batches.clone());
            self.attempts.spawn_blocking(move || {
                while let Some(batch) = batches.next() {
                    // A job whose sender is dropped goes to the processor.
                    catch_unwind(AssertUnwindSafe(|| worker.run_batch(&batches, batch))).ok();
                }
            });
        }
    }

    fn run_batch(&self, batches: &Batches, batch: Vec<Waiting>) {
        let Waiting { claimed, statement, .. } = &batch[0];
        let class =
            Class::new(statement.verifier_hash, &claimed.options, claimed.job.max_proof_bytes);
        // Where one job has asked for the GPU, the others ride along.
        let has_a_choice =
            batches.takes == GpuJobs::Quicker && batch.iter().all(|job| job.claimed.any_device);
        if has_a_choice
            && !batches.costs.lock().prefer_gpu(&class, batch.len(), self.config.threads)
        {
            return batch
                .into_iter()
                .for_each(|job| _ = job.outcome.send(Outcome::Declined(class.clone())));
        }
        if batches.is_resting() {
            return batches.metrics.fell_back(Fallback::Fault, batch.len());
        }

        let started = Instant::now();
        match self.prove_together(batches, &batch) {
            Ok(files) => {
                let time = started.elapsed();
                batches.costs.lock().gpu_took(&class, batch.len(), time);
                batches.metrics.batch_jobs.observe(batch.len() as f64);
                for (job, file) in batch.into_iter().zip(files) {
                    job.outcome.send(Outcome::Made(file, time)).ok();
                }
            }
            Err(error) => {
                let cause = match error.code {
                    Code::NoGpu => Fallback::Fault,
                    Code::LimitExceeded => Fallback::TooLarge,
                    _ => Fallback::Job,
                };
                if cause == Fallback::Fault {
                    batches.count_a_fault();
                }
                if cause != Fallback::Job {
                    batches.costs.lock().gpu_took(&class, batch.len(), NEVER);
                }
                batches.metrics.fell_back(cause, batch.len());
                tracing::warn!(jobs = batch.len(), %error, "a batch goes to the processor");
            }
        }
    }

    fn prove_together(&self, batches: &Batches, batch: &[Waiting]) -> Result<Vec<Vec<u8>>> {
        let Waiting { claimed, statement, .. } = &batch[0];
        let circuit = self.circuit_of(claimed, statement)?;
        let witnesses =
            batch.iter().map(|job| self.witness_of(&job.claimed)).collect::<Result<Vec<_>>>()?;
        let jobs: Vec<_> = batch.iter().map(|job| &job.statement).zip(&witnesses).collect();
        self.catalog.prove_on_gpu(&batches.gpu, &circuit, &claimed.options, &jobs)
    }
}
