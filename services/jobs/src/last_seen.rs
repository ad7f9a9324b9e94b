use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// When something last happened, if it has.
#[derive(Default)]
pub struct LastSeen(Mutex<Option<Instant>>);

impl LastSeen {
    /// It has not.
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// It happens now.
    pub fn mark(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    /// Whether it happened within the last `period`.
    pub fn is_within(&self, period: Duration) -> bool {
        self.0.lock().is_some_and(|at| at.elapsed() < period)
    }

    /// Marks it and says so, unless it happened within the last `period`.
    pub fn at_most_every(&self, period: Duration) -> bool {
        let mut last = self.0.lock();
        last.take_if(|at| at.elapsed() >= period);
        last.is_none().then(|| *last = Some(Instant::now())).is_some()
    }
}
