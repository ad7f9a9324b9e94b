use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// When something last happened, if it has.
#[derive(Default)]
pub struct LastSeen(Mutex<Option<Instant>>);

impl LastSeen {
    /// Creates a timestamp that has never been set.
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Sets the timestamp to now.
    pub fn mark(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    /// Whether the timestamp was set within the last `period`.
    pub fn is_within(&self, period: Duration) -> bool {
        self.0.lock().is_some_and(|at| at.elapsed() < period)
    }

    /// Sets the timestamp and returns `true`, unless it was already set within the last `period`.
    pub fn at_most_every(&self, period: Duration) -> bool {
        let mut last = self.0.lock();
        last.take_if(|at| at.elapsed() >= period);
        last.is_none().then(|| *last = Some(Instant::now())).is_some()
    }
}
