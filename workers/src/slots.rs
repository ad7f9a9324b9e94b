use std::sync::Arc;

use prometheus::IntGauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A worker's threads. Only its dispatch loop takes them, so what is free stays free until then.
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

    /// Takes `count` of the [`free`](Self::free) slots.
    pub(crate) fn take(&self, count: usize) -> Held {
        let permit = self.free.clone().try_acquire_many_owned(count as u32).expect("free slots");
        self.busy.add(count as i64);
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
