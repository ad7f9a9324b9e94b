//! The threads that prove. A thread that finishes a job goes straight on to the next one that is ready, in the same slot.
//!
//! Passing the slot through the jobs' tasks would take three wake-ups. With proofs of two milliseconds, those left the
//! cores idle for a seventh of the time.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use proofmill_core::{Control, CpuMeter, Result};
use proofmill_jobs::FinishedProof;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::Worker;
use crate::attempt::storing_units;
use crate::gpu::GpuOutcome;
use crate::resources::Reservation;

/// One job, as a thread needs it.
pub(crate) struct ProverTask {
    pub(crate) reservation: Arc<Reservation>,
    pub(crate) gpu_outcome: Option<GpuOutcome>,
    pub(crate) control: Arc<Control>,
    /// Measures the thread's time, for as long as the token is held.
    pub(crate) meter: (CpuMeter, TaskTrackerToken),
    pub(crate) gpu_time: Arc<OnceLock<Duration>>,
    /// Tells the job's attempt that a thread has taken the job.
    pub(crate) started: oneshot::Sender<()>,
    pub(crate) finished: oneshot::Sender<Result<Proved>>,
}

/// A proof, and the room to store it if the thread found some at once.
pub(crate) type Proved = (FinishedProof, Option<OwnedSemaphorePermit>);

/// One job's turn for a slot, which ends when this is dropped. If it holds a task, a thread may take that task.
pub(crate) type Turn<T = ProverTask> = Arc<Mutex<Option<T>>>;

/// The jobs that wait for a slot, in the same order as at the semaphore of the slots.
pub(crate) struct Turns<T = ProverTask>(Mutex<VecDeque<Weak<Mutex<Option<T>>>>>);

impl<T> Turns<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn join(&self) -> Turn<T> {
        let (turn, mut line) = (Turn::default(), self.0.lock());
        while line.pop_front_if(|first| first.strong_count() == 0).is_some() {}
        line.push_back(Arc::downgrade(&turn));
        turn
    }

    /// Returns `None` if the first job must start by itself, so that no job overtakes that one.
    fn take_first(&self) -> Option<T> {
        let mut line = self.0.lock();
        loop {
            if let Some(turn) = line.front()?.upgrade() {
                let task = turn.lock().take()?;
                line.pop_front();
                return Some(task);
            }
            line.pop_front();
        }
    }
}

impl Worker {
    /// Starts a thread for a job that has its slots.
    pub(crate) fn spawn_prover(self: &Arc<Self>, first: ProverTask) {
        let worker = self.clone();
        self.prover_threads.spawn_blocking(move || {
            let mut next = Some(first);
            while let Some(task) = next {
                next = worker.run_task(task);
            }
        });
    }

    /// Returns the job that has taken over this job's slot, if any.
    fn run_task(&self, task: ProverTask) -> Option<ProverTask> {
        let ProverTask {
            reservation,
            gpu_outcome,
            control,
            meter: (cpu, token),
            gpu_time,
            started,
            finished,
        } = task;
        started.send(()).ok();
        let start = Instant::now();
        let proved =
            cpu.measure(|| self.prove(&reservation.claimed, gpu_outcome, &gpu_time, &control));
        drop(token);
        let proved = proved.map(|proof| {
            let room = self.storing.clone().try_acquire_many_owned(storing_units(&proof)).ok();
            (proof, room)
        });
        // A slot is lent when the worker's own are stuck, and jobs that are claimed ahead would wait for those.
        if reservation.own_slots() > 0 {
            self.resources.ahead.record(start.elapsed());
        }

        // A job keeps its slot until there is room to store its proof, so proofs cannot pile up.
        let can_pass_slot = matches!(proved, Ok((_, Some(_)))) && reservation.own_slots() == 1;
        let next = can_pass_slot.then(|| self.resources.turns.take_first()).flatten();
        if let Some(next) = &next {
            reservation.pass_slot_to(&next.reservation);
        }
        drop(reservation);
        finished.send(proved).ok();
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_job_overtakes_one_that_must_start_by_itself() {
        let turns = Turns::new();
        let [marked, cancelled, ready] = [(); 3].map(|()| turns.join());
        (*cancelled.lock(), *ready.lock()) = (Some("cancelled"), Some("ready"));
        assert_eq!(turns.take_first(), None);
        drop((marked, cancelled));
        assert_eq!([turns.take_first(), turns.take_first()], [Some("ready"), None]);
    }
}
