//! A worker's GPU: which jobs go to it, and what follows when it fails.
//!
//! Each system says [what it needs](GpuNeeds) of the device. Its jobs then come here either from `batches`, or one by one from
//! their slots.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use proofmill_catalog::{Gpu, GpuNeeds};
use proofmill_core::{Code, Control, Result, Statement};
use proofmill_jobs::{ClaimedJob, Lane, log_job};

use crate::Worker;
use crate::batches::GpuQueue;
use crate::costs::{Costs, JobClass};
use crate::gpu_faults::Faults;
use crate::metrics::{Fallback, GpuMetrics};

/// The time that is recorded for a batch that the GPU cannot take.
const TIME_OF_REFUSED_BATCH: Duration = Duration::from_secs(3600);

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
    /// The proof file, the time that its batch had the device, and the job's share of that time.
    Proved { file: Vec<u8>, time: Duration, share: Duration },
    /// The result was so wrong that the prover itself refused it.
    Refused,
    /// The CPU should be quicker. Its time is to be recorded under this class.
    Declined(JobClass),
}

pub(crate) struct WorkerGpu {
    pub(crate) gpu: Gpu,
    accepted_jobs: GpuJobs,
    pub(crate) metrics: GpuMetrics,
    pub(crate) costs: Mutex<Costs>,
    pub(crate) queue: Mutex<GpuQueue>,
    /// For each system, because a driver can fail with one system's kernels alone.
    faults: Mutex<HashMap<String, Faults>>,
}

impl WorkerGpu {
    pub(crate) fn new((gpu, accepted_jobs): (Gpu, GpuJobs), metrics: GpuMetrics) -> Self {
        Self {
            gpu,
            accepted_jobs,
            metrics,
            costs: Mutex::default(),
            queue: Mutex::default(),
            faults: Mutex::default(),
        }
    }

    /// What a job needs of the device, if the job is for it. A last attempt never is, because a driver may be what killed its
    /// other workers.
    pub(crate) fn needs_of(&self, claimed: &ClaimedJob) -> Option<GpuNeeds> {
        let is_allowed = claimed.job.lane.device == Lane::GPU
            || (claimed.any_device && self.accepted_jobs != GpuJobs::Asked);
        self.gpu
            .needs(&claimed.job.lane.system)
            .filter(|_| is_allowed && !claimed.is_last_attempt())
    }

    pub(crate) fn count_valid_proof(&self, system: &str) {
        self.faults.lock().remove(system);
    }

    fn count_fault(&self, system: &str) {
        self.faults.lock().entry(system.into()).or_default().count(Instant::now());
    }

    fn is_paused(&self, system: &str) -> bool {
        self.faults.lock().get(system).is_some_and(|faults| faults.is_paused(Instant::now()))
    }
}

impl Worker {
    /// Gives a job that is on a slot to the GPU, if that is where it belongs.
    pub(crate) fn try_gpu_from_slot(
        &self,
        claimed: &ClaimedJob,
        statement: &Statement,
        control: &Control,
    ) -> Result<Option<GpuOutcome>> {
        let (Some(gpu), lane) = (&self.gpu, &claimed.job.lane) else { return Ok(None) };
        if lane.device == Lane::GPU && gpu.gpu.needs(&lane.system).is_none() {
            gpu.metrics.fell_back(Fallback::Unsupported, 1);
        }
        match gpu.needs_of(claimed) {
            Some(GpuNeeds::WholeDevice) => {
                Ok(self.try_gpu(gpu, &[(claimed, statement)], control)?.pop())
            }
            _ => Ok(None),
        }
    }

    /// Returns an outcome for each of these jobs, which share their circuit, or for none if the GPU failed. An error is some
    /// job's own. `control` must have no GPU time yet.
    pub(crate) fn try_gpu(
        &self,
        gpu: &WorkerGpu,
        jobs: &[(&ClaimedJob, &Statement)],
        control: &Control,
    ) -> Result<Vec<GpuOutcome>> {
        let (claimed, statement) = jobs[0];
        let class = JobClass::new(
            (statement.verifier_hash, claimed.circuit_key),
            &claimed.options,
            claimed.job.max_proof_bytes,
        );
        // If one job has asked for the GPU, the whole batch goes there.
        let has_a_choice =
            gpu.accepted_jobs == GpuJobs::Quicker && jobs.iter().all(|(job, _)| job.any_device);
        if has_a_choice && !gpu.costs.lock().prefer_gpu(&class, jobs.len(), self.config.threads) {
            return Ok(jobs.iter().map(|_| GpuOutcome::Declined(class.clone())).collect());
        }
        if gpu.is_paused(&statement.system) {
            gpu.metrics.fell_back(Fallback::Fault, jobs.len());
            return Ok(Vec::new());
        }

        let started = Instant::now();
        let (proved, time) = (self.prove_together(&gpu.gpu, jobs, control), control.gpu_time());
        gpu.metrics.seconds.with_label_values(&[&statement.system]).inc_by(time.as_secs_f64());
        match proved {
            Ok(files) => {
                gpu.costs.lock().gpu_took(&class, jobs.len(), started.elapsed());
                gpu.metrics.batch_jobs.observe(jobs.len() as f64);
                let share = time / jobs.len() as u32;
                Ok(files.into_iter().map(|file| GpuOutcome::Proved { file, time, share }).collect())
            }
            Err(error) if error.code == Code::FalseProof => {
                Ok(jobs.iter().map(|_| GpuOutcome::Refused).collect())
            }
            Err(error) if error.code == Code::NoGpu || error.field == Some("device") => {
                let cause = match error.code {
                    Code::NoGpu => Fallback::Fault,
                    Code::LimitExceeded => Fallback::TooLarge,
                    _ => Fallback::Unsupported,
                };
                match cause {
                    Fallback::Fault => gpu.count_fault(&statement.system),
                    _ => gpu.costs.lock().gpu_took(&class, jobs.len(), TIME_OF_REFUSED_BATCH),
                }
                gpu.metrics.fell_back(cause, jobs.len());
                tracing::warn!(jobs = jobs.len(), %error, "a batch goes to the CPU");
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    }

    /// Call this once the CPU has proved a job whose proof from the GPU was wrong. Until then the witness may be to blame, and a
    /// tenant must not be able to reset the GPU with false witnesses.
    pub(crate) fn blame_the_gpu(&self, ClaimedJob { job, .. }: &ClaimedJob) {
        let Some(gpu) = &self.gpu else { return };
        log_job!(error, job.id, job, "the GPU made a wrong proof, and the CPU a right one");
        self.metrics
            .self_check_failures
            .with_label_values(&[&job.lane.system[..], Lane::GPU])
            .inc();
        gpu.metrics.fell_back(Fallback::WrongProof, 1);
        gpu.count_fault(&job.lane.system);
        gpu.gpu.reset(&job.lane.system);
    }

    fn prove_together(
        &self,
        gpu: &Gpu,
        jobs: &[(&ClaimedJob, &Statement)],
        control: &Control,
    ) -> Result<Vec<Vec<u8>>> {
        let (claimed, statement) = jobs[0];
        let circuit = self.circuit_of(claimed, statement)?;
        let witnesses =
            jobs.iter().map(|(job, _)| self.witness_of(job)).collect::<Result<Vec<_>>>()?;
        let jobs: Vec<_> = jobs.iter().map(|(_, statement)| *statement).zip(&witnesses).collect();
        self.catalog.prove_on_gpu(gpu, &circuit, &claimed.options, &jobs, control)
    }
}
