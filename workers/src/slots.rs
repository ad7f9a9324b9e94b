use std::sync::Arc;

use prometheus::IntGauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A worker's threads, or its GPU's places.
pub(crate) struct Slots {
    free: Arc<Semaphore>,
    busy: IntGauge,
}

/// The slots of one job.
pub(crate) struct Held {
    permit: OwnedSemaphorePermit,
    busy: IntGauge,
}

impl Slots {
    pub(crate) fn new(count: usize, busy: IntGauge) -> Self {
        Self { free: Arc::new(Semaphore::new(count)), busy }
    }

    pub(crate) fn free(&self) -> usize {
        self.free.available_permits()
    }

    /// Says how many are free, from any thread. A job may use them without taking them, so that
    /// it keeps no other job waiting.
    pub(crate) fn idle(&self) -> impl Fn() -> usize + use<> {
        let free = self.free.clone();
        move || free.available_permits()
    }

    pub(crate) async fn wait_for_one(&self) {
        drop(self.free.acquire().await);
    }

    /// Takes `count`, if that many are free.
    pub(crate) fn try_take(&self, count: usize) -> Option<Held> {
        self.free.clone().try_acquire_many_owned(count as u32).ok().map(|permit| self.hold(permit))
    }

    /// Waits its turn for one, and takes up to `most` of those that are then free.
    pub(crate) async fn take_up_to(&self, most: usize) -> Held {
        let mut permit = self.free.clone().acquire_owned().await.expect("it is never closed");
        if let Ok(more) = self.free.clone().try_acquire_many_owned(self.free().min(most - 1) as u32)
        {
            permit.merge(more);
        }
        self.hold(permit)
    }

    fn hold(&self, permit: OwnedSemaphorePermit) -> Held {
        self.busy.add(permit.num_permits() as i64);
        Held { permit, busy: self.busy.clone() }
    }
}

impl Held {
    pub(crate) fn count(&self) -> usize {
        self.permit.num_permits()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.busy.sub(self.count() as i64);
    }
}
