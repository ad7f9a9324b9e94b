//! What a tenant has now, and what it has used.

use proofmill_core::text::quoted;
use proofmill_jobs::{DailyUsage, Day, Usage};
use proofmill_proto::{self as proto, ListDailyUsageRequest, ListDailyUsageResponse};

use crate::convert::{given, page_size};
use crate::{Call, Failure};

/// The memory charged for a page of 1,000 lines, held as rows, as messages and encoded.
const PAGE_BYTES: u64 = 1 << 20;

fn day(field: &str, text: String) -> Result<Option<Day>, Failure> {
    let parse = |text: String| {
        text.parse()
            .map_err(|why| Failure::invalid(field, format!("{field} is {}; {why}", quoted(&text))))
    };
    given(text).map(parse).transpose()
}

/// A token names the first line of its page.
fn read_token(token: &str) -> Result<(Day, &str), Failure> {
    let parts = token.split_once('.').filter(|_| !token.contains(char::is_control));
    parts.and_then(|(day, circuit)| Some((day.parse().ok()?, circuit))).ok_or_else(|| {
        Failure::invalid("page_token", "page_token is not one that ListDailyUsage gave")
    })
}

fn message(DailyUsage { day, circuit_name, amounts, .. }: DailyUsage) -> proto::DailyUsage {
    proto::DailyUsage {
        day: day.to_string(),
        circuit_name,
        jobs_succeeded: amounts.jobs_succeeded,
        jobs_failed: amounts.jobs_failed,
        jobs_cancelled: amounts.jobs_cancelled,
        cpu_seconds: amounts.compute.cpu.as_secs_f64(),
        gpu_seconds: amounts.compute.gpu.as_secs_f64(),
        proof_bytes: amounts.proof_bytes,
        verifications: amounts.verifications,
    }
}

impl Call {
    pub(crate) async fn usage(&self) -> Result<proto::Usage, Failure> {
        let Usage { queued_jobs, running_jobs, stored_bytes, reserved_bytes } =
            self.quotas.usage(self.tenant()).await?;
        Ok(proto::Usage {
            tenant: self.tenant().to_string(),
            queued_jobs,
            running_jobs,
            stored_bytes,
            reserved_bytes,
            max_queued_jobs: self.quota().queued_jobs,
            max_stored_bytes: self.quota().allowance(0),
            max_request_rate: self.request_rate(),
        })
    }

    pub(crate) async fn daily_usage(
        &self,
        ListDailyUsageRequest { since, until, page_size: size, page_token }: ListDailyUsageRequest,
    ) -> Result<ListDailyUsageResponse, Failure> {
        let (since, until) =
            (day("since", since)?.unwrap_or(Day::MIN), day("until", until)?.unwrap_or(Day::MAX));
        if since > until {
            return Err(Failure::invalid("until", "until is before since"));
        }
        let size = page_size(size)?;
        let first = if page_token.is_empty() { (since, "") } else { read_token(&page_token)? };
        self.reserve(PAGE_BYTES).await?;
        let mut lines = self.ledger.read(self.tenant(), first, until, size + 1).await?;
        let next = lines.split_off(lines.len().min(size as usize)).pop();
        Ok(ListDailyUsageResponse {
            usage: lines.into_iter().map(message).collect(),
            next_page_token: next
                .map(|line| format!("{}.{}", line.day, line.circuit_name))
                .unwrap_or_default(),
        })
    }
}
