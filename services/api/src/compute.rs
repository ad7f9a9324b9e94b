use proofmill_jobs::Turns;

use crate::{Call, Failure};

/// Runs blocking work off the async runtime, on a limited number of threads. One tenant may use
/// half of the threads, so its slow work cannot make another tenant wait.
pub(crate) struct Threads {
    /// How many threads one tenant may use.
    pub(crate) count: usize,
    turns: Turns,
}

impl Threads {
    pub(crate) fn new(count: usize) -> Self {
        Self { count, turns: Turns::new(2 * count, count) }
    }

    pub(crate) fn one_per_core() -> Self {
        Self::new(std::thread::available_parallelism().map_or(1, usize::from))
    }

    pub(crate) fn are_all_busy_for(&self, call: &Call) -> bool {
        self.turns.is_at_limit(call.tenant())
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        call: &Call,
        work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let turn = self.turns.take(call.tenant(), 1).await;
        let thread = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        thread.await?
    }
}
