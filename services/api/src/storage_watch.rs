//! Tells the operator that storage is filling up, well before anyone is refused.

use std::collections::HashMap;
use std::time::Duration;

use prometheus::{Gauge, GaugeVec, Registry, opts};
use proofmill_jobs::{Fill, LastSeen, NEARLY_FULL, register};

use crate::Api;

const COUNT_EVERY: Duration = Duration::from_secs(5);
const WARN_EVERY: Duration = Duration::from_secs(600);

pub(crate) struct StorageGauges {
    service: Gauge,
    fullest_tenant: Gauge,
}

impl StorageGauges {
    pub(crate) fn new(registry: &Registry) -> Self {
        let help = "Stored and reserved bytes over their limit, for the service and for its fullest tenant.";
        let gauges = register(
            registry,
            GaugeVec::new(opts!("proofmill_storage_fill_ratio", help), &["limit"]),
        );
        let [service, fullest_tenant] =
            ["service", "tenant"].map(|limit| gauges.with_label_values(&[limit]));
        Self { service, fullest_tenant }
    }
}

impl Api {
    pub(crate) async fn watch_storage(&self) {
        let mut warned = HashMap::<Option<String>, LastSeen>::new();
        let mut check = |tenant: Option<String>, bytes: u64, limit: u64| {
            let ratio = (bytes as f64 / limit.max(1) as f64).min(1.0);
            if ratio >= NEARLY_FULL
                && warned.entry(tenant.clone()).or_default().at_most_every(WARN_EVERY)
            {
                tracing::warn!(
                    tenant,
                    bytes,
                    limit,
                    "storage is nearly full; at the limit, new jobs are refused"
                );
            }
            ratio
        };
        loop {
            tokio::time::sleep(COUNT_EVERY).await;
            // Other parts report a database that is away.
            let Ok(Fill { bytes, tenants }) = self.quotas.fill(COUNT_EVERY / 2).await else {
                continue;
            };
            self.storage_gauges.service.set(check(None, bytes, self.limits.quota.stored_bytes));
            let ratios = tenants.into_iter().map(|(tenant, usage)| {
                let own = usage.bytes();
                let allowance = self.quota_of(&tenant).allowance(bytes - own);
                check(Some(tenant), own, allowance)
            });
            self.storage_gauges.fullest_tenant.set(ratios.fold(0.0, f64::max));
        }
    }
}
