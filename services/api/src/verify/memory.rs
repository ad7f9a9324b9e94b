//! Makes verifications that need much memory take turns.
//!
//! This is separate from the budget for requests. A call already holds its request in that budget, so calls that
//! waited there for more could block one another.

use proofmill_jobs::{Turn, Turns};

/// Memory is counted in these units. A verification that needs less than one unit never waits.
const UNIT_BYTES: u64 = 16 << 20;

pub(crate) struct VerifyingMemory {
    turns: Turns,
    units: u16,
}

impl VerifyingMemory {
    pub(crate) fn new(limit_bytes: Option<u64>) -> Self {
        let units = limit_bytes
            .and_then(|bytes| (bytes / UNIT_BYTES).try_into().ok())
            .unwrap_or(u16::MAX)
            .max(1);
        Self { turns: Turns::new(units.into(), units.into()), units }
    }

    /// Waits until `bytes` are free, and holds them until the result is dropped. A verification that needs more than
    /// the limit runs alone.
    pub(super) async fn reserve(&self, tenant: &str, bytes: u64) -> Option<Turn> {
        match (bytes / UNIT_BYTES).min(self.units.into()) {
            0 => None,
            units => Some(self.turns.take(tenant, units as u32).await),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn large_verifications_take_turns_and_small_ones_never_wait() {
        let memory = VerifyingMemory::new(Some(64 << 20));
        let first = memory.reserve("a", 48 << 20).await;
        assert!(memory.reserve("a", 32 << 20).now_or_never().is_none());
        drop(first);
        let _larger_than_the_limit = memory.reserve("a", 1 << 40).await;
        assert!(memory.reserve("a", 16 << 20).now_or_never().is_none());
        assert!(memory.reserve("a", 1 << 20).now_or_never().is_some());
    }
}
