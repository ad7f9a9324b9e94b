//! Tells the log and the metrics whether Redis works. An ACL can allow one use and refuse another, so each use is
//! followed apart.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus::IntGauge;

use crate::LastSeen;
use crate::metrics::up_gauge;

/// A busy worker reads no tickets for a long time, and so would not see that reading works again.
const FORGET_FAILURE_AFTER: Duration = Duration::from_secs(15);
const WARN_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub(super) enum Use {
    Sending,
    Listening,
    ReadingTickets,
}

pub(super) struct Status {
    address: String,
    pub(super) is_up: IntGauge,
    /// When each use last failed, unless it has worked since.
    failed: Mutex<[Option<Instant>; 3]>,
    warned: LastSeen,
}

impl Status {
    pub(super) fn new(address: String) -> Self {
        let is_up =
            up_gauge("proofmill_redis_up", "Whether every use of Redis by this process works.");
        Self { address, is_up, failed: Mutex::default(), warned: LastSeen::new() }
    }

    pub(super) fn report(&self, purpose: Use, error: Option<&str>) {
        let (address, mut failed) = (&self.address, self.failed.lock());
        failed[purpose as usize] = error.map(|_| Instant::now());
        let is_up = failed.iter().flatten().all(|at| at.elapsed() > FORGET_FAILURE_AFTER);
        let was_up = self.is_up.get() == 1;
        self.is_up.set(is_up.into());
        match error {
            Some(error) if self.warned.at_most_every(WARN_EVERY) || was_up => {
                tracing::warn!(address, ?purpose, error, "Redis is away; jobs go on by polling");
            }
            None if is_up && !was_up => tracing::info!(address, "Redis is back"),
            _ => {}
        }
    }
}
