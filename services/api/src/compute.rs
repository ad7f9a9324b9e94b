use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{Call, Failure};

/// Runs blocking work off the async runtime, on a limited number of threads. One tenant may use
/// half of the threads, so its slow work cannot make another tenant wait.
pub(crate) struct Threads {
    /// How many threads one tenant may use.
    pub(crate) count: usize,
    free: Arc<Semaphore>,
    tenants: Mutex<HashMap<Arc<str>, Arc<Semaphore>>>,
}

impl Threads {
    pub(crate) fn new(count: usize) -> Self {
        Self { count, free: Arc::new(Semaphore::new(2 * count)), tenants: Mutex::default() }
    }

    pub(crate) fn one_per_core() -> Self {
        Self::new(std::thread::available_parallelism().map_or(1, usize::from))
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        call: &Call,
        work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let new = || Semaphore::new(self.count).into();
        let own = self.tenants.lock().entry(call.tenant().clone()).or_insert_with(new).clone();
        let permits = (own.acquire_owned().await, self.free.clone().acquire_owned().await);
        let thread = tokio::task::spawn_blocking(move || {
            let _permits = permits;
            work()
        });
        thread.await?
    }
}
