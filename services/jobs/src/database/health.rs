//! Whether the database takes writes. The probes, the log and the sweeper all go by this.

use std::time::Duration;

use prometheus::IntGauge;
use tokio::sync::watch;

use crate::metrics::up_gauge;
use crate::{LastSeen, Result};

pub(super) const PROBE_EVERY: Duration = Duration::from_secs(1);
const WARN_EVERY: Duration = Duration::from_secs(10);

/// What the last probe of the database found.
pub struct Health {
    is_up: watch::Sender<bool>,
    pub(crate) gauge: IntGauge,
    came_back: LastSeen,
    warned: LastSeen,
}

impl Health {
    pub(super) fn new() -> Self {
        let gauge =
            up_gauge("proofmill_database_up", "Whether the database takes this process's writes.");
        Self {
            is_up: watch::Sender::new(true),
            gauge,
            came_back: LastSeen::new(),
            warned: LastSeen::new(),
        }
    }

    /// Whether the database takes writes.
    pub fn is_up(&self) -> bool {
        *self.is_up.borrow()
    }

    /// Follows [`is_up`](Self::is_up).
    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.is_up.subscribe()
    }

    pub(crate) fn was_down_within(&self, period: Duration) -> bool {
        !self.is_up() || self.came_back.is_within(period)
    }

    pub(super) fn report(&self, probed: Result<()>) {
        let has_changed = probed.is_ok() != self.is_up();
        match &probed {
            Ok(()) if has_changed => {
                self.came_back.mark();
                tracing::info!("the database takes writes again");
            }
            Err(error) if self.warned.at_most_every(WARN_EVERY) || has_changed => {
                tracing::error!(%error, "the database takes no writes");
            }
            _ => {}
        }
        if has_changed {
            self.gauge.set(probed.is_ok().into());
            self.is_up.send_replace(probed.is_ok());
        }
    }
}
