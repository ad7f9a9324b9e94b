use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::Failure;

/// Runs work that would stall the async runtime, a bounded amount at a time.
pub(crate) struct Threads {
    pub(crate) count: usize,
    free: Arc<Semaphore>,
}

impl Threads {
    pub(crate) fn one_a_core() -> Self {
        let count = std::thread::available_parallelism().map_or(1, usize::from);
        Self { count, free: Arc::new(Semaphore::new(count)) }
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let turn = self.free.clone().acquire_owned().await;
        let thread = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        thread.await?
    }
}
