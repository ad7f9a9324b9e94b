use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A semaphore for tenants. Each tenant first waits in a line of its own, so that its backlog never stands
/// ahead of another tenant.
pub struct Turns {
    all: Arc<Semaphore>,
    units_each: usize,
    tenants: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// Units of [`Turns`], held until this is dropped.
pub struct Turn {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Turns {
    /// There are `units` in all. One tenant holds or awaits at most `units_each` of them.
    pub fn new(units: usize, units_each: usize) -> Self {
        Self { all: Semaphore::new(units).into(), units_each, tenants: Mutex::default() }
    }

    /// Waits for `units`, which must not exceed a tenant's limit.
    pub async fn take(&self, tenant: &str, units: u32) -> Turn {
        let new = || Semaphore::new(self.units_each).into();
        let line = self.tenants.lock().entry(tenant.into()).or_insert_with(new).clone();
        let own = line.acquire_many_owned(units).await.ok();
        Turn { _permits: [own, self.all.clone().acquire_many_owned(units).await.ok()] }
    }

    /// Whether the tenant holds or awaits as many units as it may.
    pub fn is_at_limit(&self, tenant: &str) -> bool {
        self.tenants.lock().get(tenant).is_some_and(|line| line.available_permits() == 0)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_newcomer_passes_another_tenants_backlog() {
        let turns = Turns::new(1, 1);
        let first = turns.take("busy", 1).await;
        assert!(turns.is_at_limit("busy") && !turns.is_at_limit("new"));
        let [mut backlog, mut newcomer] =
            ["busy", "new"].map(|tenant| turns.take(tenant, 1).boxed());
        assert!(
            (&mut backlog).now_or_never().is_none() && (&mut newcomer).now_or_never().is_none()
        );
        drop(first);
        assert!((&mut backlog).now_or_never().is_none());
        assert!(newcomer.now_or_never().is_some());
    }
}
