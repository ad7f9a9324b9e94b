//! What the calls of one replica may hold at once, of one thing.
//!
//! Among tenants, each is refused once it holds as much as is left. So one alone gets about half, a
//! second a quarter, and there is room for a newcomer.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;

use crate::Failure;

/// The pauses of [`Charge::wait_for`] double from the first to the last: ten seconds in all.
const PAUSES: std::ops::Range<u32> = 0..11;
const FIRST_PAUSE: Duration = Duration::from_millis(5);

pub(crate) struct Budget {
    limit: u64,
    /// What is counted, and the flag that sets the limit.
    name: &'static str,
    /// Set once callers need API keys.
    among_tenants: Arc<AtomicBool>,
    held: Mutex<(u64, HashMap<Arc<str>, u64>)>,
}

/// A part of a budget, until it is dropped.
pub(crate) struct Charge {
    budget: Arc<Budget>,
    tenant: Arc<str>,
    amount: u64,
}

impl Budget {
    pub(crate) fn new(limit: u64, name: &'static str, among_tenants: Arc<AtomicBool>) -> Arc<Self> {
        Arc::new(Self { limit, name, among_tenants, held: Mutex::default() })
    }

    /// A charge of nothing yet.
    pub(crate) fn open(self: &Arc<Self>, tenant: &Arc<str>) -> Charge {
        Charge { budget: self.clone(), tenant: tenant.clone(), amount: 0 }
    }
}

impl Charge {
    /// Grows to `amount`, unless it is already as large.
    pub(crate) fn raise_to(&mut self, amount: u64) -> Result<(), Failure> {
        let Budget { limit, name, among_tenants, held } = &*self.budget;
        if amount <= self.amount {
            return Ok(());
        }
        if amount > *limit {
            return Err(Failure::too_large(format!(
                "this call alone passes the limit of {limit} {name}"
            )));
        }
        let (all, tenants) = &mut *held.lock();
        let own = tenants.entry(self.tenant.clone()).or_default();
        let left = limit - (*all - self.amount);
        if amount > left {
            return Err(Failure::overloaded(format!(
                "the service is at its limit of {limit} {name}"
            )));
        }
        if among_tenants.load(Relaxed) && *own - self.amount >= left {
            return Err(Failure::overloaded(format!(
                "the tenant has its share of the {limit} {name}"
            )));
        }
        *all += amount - self.amount;
        *own += amount - self.amount;
        self.amount = amount;
        Ok(())
    }

    pub(crate) fn of(mut self, amount: u64) -> Result<Self, Failure> {
        self.raise_to(amount).map(|()| self)
    }

    /// The same for a call that holds little meanwhile, and so can wait for room.
    pub(crate) async fn wait_for(mut self, amount: u64) -> Result<Self, Failure> {
        for doublings in PAUSES {
            if amount > self.budget.limit || self.raise_to(amount).is_ok() {
                break;
            }
            sleep(FIRST_PAUSE * (1 << doublings)).await;
        }
        self.of(amount)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.amount > 0 {
            let (all, tenants) = &mut *self.budget.held.lock();
            *all -= self.amount;
            *tenants.entry(self.tenant.clone()).or_default() -= self.amount;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(budget: &Arc<Budget>, tenant: &str) -> Vec<Charge> {
        std::iter::from_fn(|| budget.open(&tenant.into()).of(1).ok()).collect()
    }

    #[test]
    fn each_tenant_leaves_as_much_as_it_takes() {
        let budget = Budget::new(64, "things", Arc::new(true.into()));
        let held = ["a", "b", "c"].map(|tenant| fill(&budget, tenant));
        assert_eq!(held.each_ref().map(Vec::len), [32, 16, 8]);
        drop(held);
        let mut only = budget.open(&"a".into()).of(40).unwrap();
        only.raise_to(64).unwrap();
        assert!(only.raise_to(65).is_err());
    }

    #[test]
    fn without_tenants_a_caller_can_take_all() {
        assert_eq!(fill(&Budget::new(64, "things", Arc::default()), "a").len(), 64);
    }
}
