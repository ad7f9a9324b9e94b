//! Limits how much of one resource, such as memory, the calls of one replica hold at once.
//!
//! With API keys, a tenant is refused once it holds as much as remains free. With a limit of 64,
//! the first tenant can take 32 and the second 16, so there is always room for another tenant.
//! One large charge cannot get around that: no tenant holds more than half, and no charge takes all that is free.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use backon::{ExponentialBuilder, RetryableWithContext};
use parking_lot::Mutex;
use proofmill_core::text::size;

use crate::Failure;

/// The delays between the retries of [`Charge::wait_for`].
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_secs(1))
    .with_total_delay(Some(Duration::from_secs(10)))
    .without_max_times()
    .with_jitter();

/// What a budget counts.
#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Calls,
    Bytes,
}

pub(crate) struct Budget {
    limit: Option<u64>,
    unit: Unit,
    /// The text that follows the limit in an error message. It names the flag that sets the limit.
    name: &'static str,
    /// Whether each tenant is held to its share. Set once callers need API keys.
    enforces_shares: Arc<AtomicBool>,
    held: Mutex<(u64, HashMap<Arc<str>, u64>)>,
}

/// An amount taken from a budget. Dropping the charge gives the amount back.
pub(crate) struct Charge {
    budget: Arc<Budget>,
    tenant: Arc<str>,
    amount: u64,
    /// What the same call holds in other charges.
    beside: u64,
}

impl Budget {
    pub(crate) fn new(
        limit: Option<u64>,
        unit: Unit,
        name: &'static str,
        enforces_shares: Arc<AtomicBool>,
    ) -> Arc<Self> {
        Arc::new(Self { limit, unit, name, enforces_shares, held: Mutex::default() })
    }

    /// The most that one tenant can ever hold.
    fn most_for_a_tenant(&self, limit: u64) -> u64 {
        if self.enforces_shares.load(Relaxed) { limit.div_ceil(2) } else { limit }
    }

    /// Creates an empty charge for a tenant.
    pub(crate) fn open(self: &Arc<Self>, tenant: &Arc<str>) -> Charge {
        Charge { budget: self.clone(), tenant: tenant.clone(), amount: 0, beside: 0 }
    }
}

impl Charge {
    /// Raises the charge to `amount`, unless it is already that large.
    pub(crate) fn raise_to(&mut self, amount: u64) -> Result<(), Failure> {
        let Budget { limit: Some(limit), unit, name, enforces_shares, held } = &*self.budget else {
            return Ok(());
        };
        if amount <= self.amount {
            return Ok(());
        }
        let described = || match unit {
            Unit::Calls => format!("{limit} calls {name}"),
            Unit::Bytes => format!("{} {name}", size(*limit)),
        };
        let most = self.budget.most_for_a_tenant(*limit);
        if amount.saturating_add(self.beside) > most {
            let part = if most < *limit { "a tenant's half of " } else { "" };
            let message = format!("this call alone exceeds {part}the limit of {}", described());
            return Err(Failure::too_large(message));
        }
        let (all, tenants) = &mut *held.lock();
        let own = tenants.entry(self.tenant.clone()).or_default();
        let left = limit - (*all - self.amount);
        if amount > left {
            return Err(Failure::overloaded(format!(
                "the service is at its limit of {}",
                described()
            )));
        }
        let other_charges = *own - self.amount;
        let leaves_too_little =
            other_charges >= left || other_charges + amount > most || amount > left - left / 16;
        if enforces_shares.load(Relaxed) && leaves_too_little {
            return Err(Failure::overloaded(format!(
                "the tenant has used its share of the {}",
                described()
            )));
        }
        *all += amount - self.amount;
        *own += amount - self.amount;
        self.amount = amount;
        Ok(())
    }

    pub(crate) fn raise_by(&mut self, amount: u64) -> Result<(), Failure> {
        self.raise_to(self.amount.saturating_add(amount))
    }

    /// Gives back this much of the charge.
    pub(crate) fn lower_by(&mut self, amount: u64) {
        let amount = amount.min(self.amount);
        if amount > 0 {
            let (all, tenants) = &mut *self.budget.held.lock();
            *all -= amount;
            *tenants.entry(self.tenant.clone()).or_default() -= amount;
            self.amount -= amount;
        }
    }

    /// Notes that the same call holds `amount` in another charge, so that a call that can never fit is told so.
    pub(crate) fn beside(mut self, amount: u64) -> Self {
        self.beside = amount;
        self
    }

    pub(crate) fn of(mut self, amount: u64) -> Result<Self, Failure> {
        self.raise_to(amount).map(|()| self)
    }

    /// Raises the charge to `amount`, waiting about ten seconds for room if needed. Only a call
    /// that holds little of the budget may wait.
    pub(crate) async fn wait_for(self, amount: u64) -> Result<Self, Failure> {
        let can_fit =
            self.budget.limit.is_none_or(|limit| amount <= self.budget.most_for_a_tenant(limit));
        let raise = |mut charge: Self| {
            let raised = charge.raise_to(amount);
            std::future::ready((charge, raised))
        };
        let (charge, raised) = raise.retry(BACKOFF).context(self).when(|_| can_fit).await;
        raised.map(|()| charge)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.lower_by(self.amount);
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
        let budget = Budget::new(Some(64), Unit::Calls, "at once", Arc::new(true.into()));
        let held = ["a", "b", "c"].map(|tenant| fill(&budget, tenant));
        assert_eq!(held.each_ref().map(Vec::len), [32, 16, 8]);
    }

    #[test]
    fn one_growing_charge_leaves_room_for_others() {
        let budget = Budget::new(Some(640), Unit::Bytes, "in flight", Arc::new(true.into()));
        let grow = |tenant: &str| {
            let mut charge = budget.open(&tenant.into());
            while charge.raise_to(charge.amount + 1).is_ok() {}
            charge
        };
        let held = ["a", "a", "b"].map(grow);
        assert_eq!(held.each_ref().map(|charge| charge.amount), [320, 0, 300]);
        assert!(budget.open(&"c".into()).of(1).is_ok());
    }

    #[test]
    fn without_tenants_a_caller_can_take_all() {
        assert_eq!(
            fill(&Budget::new(Some(64), Unit::Calls, "at once", Arc::default()), "a").len(),
            64
        );
    }
}
