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
    /// When and why each use last failed, unless it has worked since.
    failed: Mutex<[Option<(Instant, String)>; 3]>,
    warned: LastSeen,
}

impl Status {
    pub(super) fn new(address: String) -> Self {
        let is_up =
            up_gauge("proofmill_redis_up", "Whether every use of Redis by this process works.");
        Self { address, is_up, failed: Mutex::default(), warned: LastSeen::new() }
    }

    pub(super) fn error(&self) -> Option<String> {
        let failed = self.failed.lock();
        let (_, error) = failed.iter().flatten().max().filter(|_| self.is_up.get() == 0)?;
        Some(format!("{}: {error}", self.address))
    }

    pub(super) fn report(&self, purpose: Use, error: Option<&str>) {
        let (address, mut failed) = (&self.address, self.failed.lock());
        failed[purpose as usize] = error.map(|error| (Instant::now(), error.into()));
        let is_up = failed.iter().flatten().all(|(at, _)| at.elapsed() > FORGET_FAILURE_AFTER);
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
