//! A worker's slots, memory and GPU places, and the guard by which a job holds its part of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use parking_lot::Mutex;
use prometheus::IntGauge;
use proofmill_jobs::{ClaimedJob, Claims, JobId, LeaseToken, NextJob};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::ahead::{Ahead, PlaceInLine};
use crate::scheduler::holders::{HeldSlots, Holder};
use crate::scheduler::{Capacity, Grant, Scheduler};
use crate::threads::Turns;

pub(crate) struct Resources {
    pub(crate) scheduler: Mutex<Scheduler>,
    /// The slots are a semaphore, because jobs wait for them in turn.
    slots: Arc<Semaphore>,
    pub(crate) turns: Turns,
    pub(crate) ahead: Ahead,
    /// The extra slots that can be lent to tenants who would otherwise wait.
    lendable_slots: Arc<Semaphore>,
    pub(crate) lent_slot_freed: Notify,
    memory_freed: Notify,
    holders: Mutex<HashMap<LeaseToken, Holder>>,
    /// When the worker first saw each queued job that is next in its tenant's line.
    waiting: Mutex<HashMap<JobId, Instant>>,
    gpu_places_freed: Notify,
    /// Whether a queued job did not fit, so that the next job to end must wake a worker.
    lacks_memory: AtomicBool,
    busy_slots: IntGauge,
    busy_gpu_places: Option<IntGauge>,
    claims: Arc<Claims>,
}

impl Resources {
    pub(crate) fn new(
        capacity: Capacity,
        busy_slots: IntGauge,
        busy_gpu_places: Option<IntGauge>,
        claims: Arc<Claims>,
    ) -> Self {
        Self {
            scheduler: Scheduler::new(capacity).into(),
            slots: Semaphore::new(capacity.slots).into(),
            turns: Turns::new(),
            ahead: Ahead::new(capacity.slots),
            lendable_slots: Semaphore::new(capacity.slots.max(2)).into(),
            lent_slot_freed: Notify::new(),
            memory_freed: Notify::new(),
            holders: Mutex::default(),
            waiting: Mutex::default(),
            gpu_places_freed: Notify::new(),
            lacks_memory: false.into(),
            busy_slots,
            busy_gpu_places,
            claims,
        }
    }

    pub(crate) fn free_slots(&self) -> usize {
        self.slots.available_permits()
    }

    /// Waits until a slot is free or jobs should be claimed ahead. With a GPU, a place on it must be free too.
    pub(crate) async fn wait_for_room(&self) {
        while self.busy_gpu_places.is_some() && self.scheduler.lock().free_gpu_places() == 0 {
            self.gpu_places_freed.notified().await;
        }
        tokio::select! {
            biased;
            () = self.ahead.wait_for_room() => {}
            _ = self.slots.acquire() => {}
        }
    }

    pub(crate) fn join_line_for_slots(&self) -> PlaceInLine {
        self.ahead.join_line(&self.slots, self.turns.join())
    }

    /// Waits until this much memory is free. Only one task may wait at a time.
    pub(crate) async fn wait_for_memory(&self, bytes: u64) {
        while self.scheduler.lock().free_memory_bytes() < bytes {
            self.memory_freed.notified().await;
        }
    }

    /// Has the next job that ends send a ticket. Returns whether one has already freed memory since `bytes` were free.
    pub(crate) fn wake_with_more_memory_than(&self, bytes: u64) -> bool {
        self.lacks_memory.store(true, SeqCst);
        self.scheduler.lock().free_memory_bytes() > bytes
    }

    pub(crate) fn lend_slot(&self) -> Option<LentSlot> {
        self.lendable_slots.clone().try_acquire_owned().ok().map(LentSlot)
    }

    pub(crate) fn holders(&self) -> Vec<Holder> {
        self.holders.lock().values().cloned().collect()
    }

    /// Remembers these queued jobs and forgets all others. Returns each with the time at which it was first seen.
    pub(crate) fn note_waiting(&self, jobs: Vec<NextJob>) -> Vec<(NextJob, Instant)> {
        let (mut waiting, now) = (self.waiting.lock(), Instant::now());
        *waiting =
            jobs.iter().map(|job| (job.id, waiting.get(&job.id).copied().unwrap_or(now))).collect();
        jobs.into_iter().map(|job| (job.clone(), waiting[&job.id])).collect()
    }

    fn release(&self, grant: Grant) {
        self.scheduler.lock().release(grant);
        self.memory_freed.notify_one();
        if let Some(gauge) = self.busy_gpu_places.as_ref().filter(|_| grant.gpu_places > 0) {
            gauge.sub(grant.gpu_places as i64);
            self.gpu_places_freed.notify_one();
        }
    }
}

/// A slot beyond the worker's own.
pub(crate) struct LentSlot(OwnedSemaphorePermit);

/// All that one job holds on its worker. Dropping it frees everything.
///
/// The thread or the GPU batch that works on the job shares the reservation. So what a cancelled
/// job holds is not free until that work has really stopped.
pub(crate) struct Reservation {
    pub(crate) claimed: Arc<ClaimedJob>,
    resources: Arc<Resources>,
    grant: Mutex<Grant>,
    slots: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Reservation {
    /// Guards what the scheduler has granted to `claimed`.
    pub(crate) fn new(
        resources: &Arc<Resources>,
        claimed: ClaimedJob,
        grant: Grant,
        interrupt: CancellationToken,
    ) -> Self {
        let seen = resources.waiting.lock().remove(&claimed.job.id).unwrap_or_else(Instant::now);
        let holder = Holder {
            tenant: claimed.job.tenant.clone(),
            memory_bytes: grant.memory_bytes,
            seen,
            slots: None,
            interrupt,
        };
        resources.holders.lock().insert(claimed.token, holder);
        if let Some(gauge) = &resources.busy_gpu_places {
            gauge.add(grant.gpu_places as i64);
        }
        Self {
            claimed: claimed.into(),
            resources: resources.clone(),
            grant: grant.into(),
            slots: Mutex::default(),
        }
    }

    pub(crate) fn is_long(&self) -> bool {
        self.grant.lock().is_long
    }

    /// Takes `count` slots if that many are free. Otherwise [`Self::wait_for_slots`] will wait.
    pub(crate) fn try_take_slots(&self, count: usize) {
        if let Ok(permit) = self.resources.slots.clone().try_acquire_many_owned(count as u32) {
            self.keep(permit, false);
        }
    }

    pub(crate) fn take_slot(&self, permit: OwnedSemaphorePermit) {
        self.keep(permit, false);
    }

    pub(crate) fn borrow_slot(&self, LentSlot(permit): LentSlot) {
        self.keep(permit, true);
    }

    /// Returns how many slots the job holds. A job with none waits its turn for one, and takes up
    /// to `limit` of those that are then free. It then needs its places on the GPU no longer.
    pub(crate) async fn wait_for_slots(&self, limit: usize) -> usize {
        if let Some(permit) = &*self.slots.lock() {
            return permit.num_permits();
        }
        let slots = &self.resources.slots;
        let _turn = self.resources.turns.join();
        let mut permit = slots.clone().acquire_owned().await.expect("nothing closes the slots");
        let more = slots.available_permits().min(limit - 1);
        if let Ok(more) = slots.clone().try_acquire_many_owned(more as u32) {
            permit.merge(more);
        }
        let gpu_places = std::mem::take(&mut self.grant.lock().gpu_places);
        self.resources.release(Grant { gpu_places, ..Grant::default() });
        self.keep(permit, false)
    }

    /// How many of the worker's own slots the job holds. A lent slot does not count.
    pub(crate) fn own_slots(&self) -> usize {
        let slots = self.slots.lock();
        let own =
            slots.as_ref().filter(|permit| Arc::ptr_eq(permit.semaphore(), &self.resources.slots));
        own.map_or(0, OwnedSemaphorePermit::num_permits)
    }

    pub(crate) fn pass_slot_to(&self, next: &Self) {
        let Some(permit) = self.slots.lock().take() else { return };
        self.resources.busy_slots.sub(permit.num_permits() as i64);
        if let Some(holder) = self.resources.holders.lock().get_mut(&self.claimed.token) {
            holder.slots = None;
        }
        next.take_slot(permit);
    }

    fn keep(&self, permit: OwnedSemaphorePermit, is_lent: bool) -> usize {
        let count = self.slots.lock().get_or_insert(permit).num_permits();
        self.resources.busy_slots.add(count as i64);
        if let Some(holder) = self.resources.holders.lock().get_mut(&self.claimed.token) {
            holder.slots = Some(HeldSlots { count, since: Instant::now(), is_lent });
        }
        count
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let (resources, grant) = (&self.resources, *self.grant.get_mut());
        let slots =
            resources.holders.lock().remove(&self.claimed.token).and_then(|holder| holder.slots);
        // The slots are freed last, because a free slot starts the next claim.
        resources.release(grant);
        if let Some(permit) = self.slots.get_mut().take() {
            resources.busy_slots.sub(permit.num_permits() as i64);
        }
        if slots.is_some_and(|slots| slots.is_lent) {
            resources.lent_slot_freed.notify_one();
        }
        // A queued job may fit now, but its ticket was spent when it did not.
        if resources.lacks_memory.swap(false, SeqCst) || grant.is_long {
            resources.claims.send_spare_ticket(&self.claimed.job);
        }
    }
}
