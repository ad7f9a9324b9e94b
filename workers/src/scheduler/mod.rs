//! Decides what a worker does with the jobs that it has claimed.
//!
//! The scheduler only counts. It has no clock, lock, task or database, so a table can test it.
//! Its rules are:
//!
//! - A job on its last attempt may be what killed two workers, so it runs alone.
//! - Long jobs leave one slot and a quarter of the memory to other jobs, but one can always run.
//! - A job for a batch on the GPU takes *places* there, and no slot.
//! - A job that was claimed ahead is kept ready, if it is a short job for the CPU.
//! - Every other job takes a slot. Large jobs share out the slots that are left.

pub(crate) mod holders;
#[cfg(test)]
mod tests;

use proofmill_core::Control;

/// What a worker has in all.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    pub(crate) slots: usize,
    pub(crate) memory_bytes: u64,
    /// Zero for a worker with no GPU.
    pub(crate) gpu_places: usize,
}

/// What one claimed job needs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    pub(crate) memory_bytes: u64,
    pub(crate) proof_bytes: u64,
    /// Whether the job can run for hours. Such a job loses only a step if it is interrupted.
    pub(crate) is_long: bool,
    pub(crate) is_last_attempt: bool,
    /// The places that the job takes in the GPU's batches. Zero if it is for no batch.
    pub(crate) gpu_places: usize,
    /// Whether the job brings a slot that was lent to it.
    pub(crate) has_lent_slot: bool,
    /// Whether the job was claimed for a slot that is not yet free.
    pub(crate) is_ahead: bool,
}

/// What the scheduler has set aside for one job, until [`Scheduler::release`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Grant {
    pub(crate) memory_bytes: u64,
    pub(crate) gpu_places: usize,
    pub(crate) is_long: bool,
}

/// What to do with one claimed job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    /// Prove it now, on this many slots.
    Start(Grant, usize),
    /// Prove it once a slot is free. Since the claim, the check of a GPU's proof has taken the free slot.
    WaitForSlot(Grant),
    /// Keep it ready for a moment, in the line for the slots.
    KeepReady(Grant),
    /// Put it in a batch for the GPU.
    SendToGpu(Grant),
    /// Hand it back, because there is no room for it.
    HandBack,
    /// Hand it back, wait until the worker is idle, and claim it again. The worker does not hold it
    /// meanwhile, because a running job might kill the worker and so use up the last attempt.
    RunAloneLater,
}

/// Counts what a worker's running jobs hold, and decides on new jobs.
pub(crate) struct Scheduler {
    capacity: Capacity,
    used_memory_bytes: u64,
    used_gpu_places: usize,
    long_jobs: usize,
    long_jobs_memory_bytes: u64,
    /// Set until a long job ends. Without it, a worker would claim and hand back the same job forever.
    is_full_of_long_jobs: bool,
}

impl Scheduler {
    pub(crate) fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            used_memory_bytes: 0,
            used_gpu_places: 0,
            long_jobs: 0,
            long_jobs_memory_bytes: 0,
            is_full_of_long_jobs: false,
        }
    }

    pub(crate) fn free_memory_bytes(&self) -> u64 {
        self.capacity.memory_bytes.saturating_sub(self.used_memory_bytes)
    }

    /// The most memory that one more job may take.
    pub(crate) fn memory_bytes_for(&self, is_long: bool) -> u64 {
        let left_to_long_jobs =
            (self.capacity.memory_bytes / 4 * 3).saturating_sub(self.long_jobs_memory_bytes);
        match is_long && self.long_jobs > 0 {
            true => self.free_memory_bytes().min(left_to_long_jobs),
            false => self.free_memory_bytes(),
        }
    }

    pub(crate) fn free_gpu_places(&self) -> usize {
        self.capacity.gpu_places - self.used_gpu_places
    }

    /// Whether the next claim should include long jobs.
    pub(crate) fn wants_long_jobs(&self) -> bool {
        !self.is_full_of_long_jobs
    }

    /// Returns one decision for each job of a claim.
    ///
    /// The most urgent job comes first in `jobs`. The claim has already made sure that they fit the
    /// free memory. `is_idle` says that the worker is not proving, storing or handing back any job.
    pub(crate) fn decide(
        &mut self,
        jobs: &[Demand],
        mut free_slots: usize,
        is_idle: bool,
    ) -> Vec<Decision> {
        let must_wait = |job: &Demand| job.is_last_attempt && !(is_idle && jobs.len() == 1);
        let first_to_run_alone = jobs.iter().position(must_wait);
        let runnable = jobs.iter().filter(|job| !must_wait(job) && !job.is_ahead).count();
        let slots_each = (free_slots / runnable.max(1)).max(1);
        let mut is_first_for_cpu = true;

        let decide = |(index, job): (usize, &Demand)| {
            if Some(index) == first_to_run_alone {
                return Decision::RunAloneLater;
            }
            if must_wait(job) {
                return Decision::HandBack;
            }
            if job.is_ahead {
                return match job.is_long || job.gpu_places > 0 {
                    true => Decision::HandBack,
                    false => Decision::KeepReady(self.grant(job, 0)),
                };
            }
            if job.is_long && !self.has_room_for_long_job(job.memory_bytes, job.has_lent_slot) {
                self.is_full_of_long_jobs = true;
                return Decision::HandBack;
            }
            if job.gpu_places > 0 {
                return match job.gpu_places.min(self.free_gpu_places()) {
                    0 => Decision::HandBack,
                    places => Decision::SendToGpu(self.grant(job, places)),
                };
            }
            if job.has_lent_slot {
                return Decision::Start(self.grant(job, 0), 1);
            }
            let may_wait = std::mem::take(&mut is_first_for_cpu);
            let slots = Control::threads_for(job.proof_bytes, slots_each);
            if slots <= free_slots {
                free_slots -= slots;
                Decision::Start(self.grant(job, 0), slots)
            } else if may_wait {
                Decision::WaitForSlot(self.grant(job, 0))
            } else {
                Decision::HandBack
            }
        };
        jobs.iter().enumerate().map(decide).collect()
    }

    /// Takes back a grant, or a part of one.
    pub(crate) fn release(&mut self, grant: Grant) {
        self.used_memory_bytes -= grant.memory_bytes;
        self.used_gpu_places -= grant.gpu_places;
        if grant.is_long {
            self.long_jobs -= 1;
            self.long_jobs_memory_bytes -= grant.memory_bytes;
            self.is_full_of_long_jobs = false;
        }
    }

    fn grant(&mut self, job: &Demand, gpu_places: usize) -> Grant {
        self.used_memory_bytes += job.memory_bytes;
        self.used_gpu_places += gpu_places;
        if job.is_long {
            self.long_jobs += 1;
            self.long_jobs_memory_bytes += job.memory_bytes;
            self.is_full_of_long_jobs = !self.has_room_for_long_job(0, false);
        }
        Grant { memory_bytes: job.memory_bytes, gpu_places, is_long: job.is_long }
    }

    fn has_room_for_long_job(&self, memory_bytes: u64, has_lent_slot: bool) -> bool {
        let leaves_a_slot = has_lent_slot || self.long_jobs + 1 < self.capacity.slots;
        let leaves_memory =
            self.long_jobs_memory_bytes + memory_bytes <= self.capacity.memory_bytes / 4 * 3;
        self.long_jobs == 0 || (leaves_a_slot && leaves_memory)
    }
}
