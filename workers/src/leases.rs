use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proofmill_jobs::{Claims, LastSeen, LeaseToken};
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// The leases that a worker holds. Each has a signal, which fires if the lease is lost.
#[derive(Clone, Default)]
pub(crate) struct Leases(Arc<Mutex<HashMap<LeaseToken, CancellationToken>>>);

/// Keeps one lease renewed until it is dropped.
pub(crate) struct Lease {
    pub(crate) lost: CancellationToken,
    pub(crate) token: LeaseToken,
    leases: Leases,
}

impl Leases {
    pub(crate) fn hold(&self, token: LeaseToken) -> Lease {
        let lost = CancellationToken::new();
        self.0.lock().insert(token, lost.clone());
        Lease { lost, token, leases: self.clone() }
    }

    /// Renews all leases in one statement, often enough that two renewals in a row may fail.
    pub(crate) async fn keep_renewed(&self, claims: &Claims, lease: Duration) {
        let (mut ticks, warned) = (interval(lease / 4), LastSeen::new());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let mut held = self.0.lock().clone();
            if held.is_empty() {
                continue;
            }
            let tokens: Vec<_> = held.keys().copied().collect();
            match claims.renew(&tokens, lease).await {
                Ok(kept) => {
                    for token in kept {
                        held.remove(&token);
                    }
                    held.values().for_each(CancellationToken::cancel);
                }
                Err(error) => {
                    if warned.at_most_every(lease / 4) {
                        tracing::warn!(%error, "cannot renew leases");
                    }
                    ticks.reset_after(RETRY_DELAY.min(lease / 4));
                }
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.leases.0.lock().remove(&self.token);
    }
}
