use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proofmill_jobs::{Jobs, LeaseToken};
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

/// The claims that a worker holds, each with the signal that it no longer does.
#[derive(Clone, Default)]
pub(crate) struct Leases(Arc<Mutex<HashMap<LeaseToken, CancellationToken>>>);

/// Keeps one claim renewed until it is dropped.
pub(crate) struct Lease {
    pub(crate) lost: CancellationToken,
    claim: LeaseToken,
    leases: Leases,
}

impl Leases {
    pub(crate) fn hold(&self, claim: LeaseToken) -> Lease {
        let lost = CancellationToken::new();
        self.0.lock().insert(claim, lost.clone());
        Lease { lost, claim, leases: self.clone() }
    }

    /// Renews them all in one statement, often enough that two renewals in a row may fail.
    pub(crate) async fn keep(&self, jobs: &Jobs, lease: Duration) {
        let mut ticks = interval(lease / 4);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let mut held = self.0.lock().clone();
            if held.is_empty() {
                continue;
            }
            let claims: Vec<_> = held.keys().copied().collect();
            match jobs.renew(&claims, lease).await {
                Ok(kept) => {
                    for claim in kept {
                        held.remove(&claim);
                    }
                    held.values().for_each(CancellationToken::cancel);
                }
                Err(error) => tracing::warn!(%error, "cannot renew leases"),
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.leases.0.lock().remove(&self.claim);
    }
}
