//! A filter on jobs, as JSON.

use std::collections::BTreeMap;

use proofmill_proto as proto;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::Failure;
use crate::json::State;

/// Selects the jobs that meet every condition. An empty filter selects every job.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Filter {
    pub(super) state: Option<State>,
    /// Only jobs that were accepted at this time or later.
    #[schema(format = DateTime)]
    pub(super) created_since: Option<String>,
    /// Only jobs that were accepted before this time.
    #[schema(format = DateTime)]
    pub(super) created_before: Option<String>,
    /// Only jobs with this `circuit_name`.
    #[schema(min_length = 1)]
    pub(super) circuit_name: Option<String>,
    /// Only jobs that have all of these labels.
    pub(super) labels: Option<BTreeMap<String, String>>,
}

fn time(field: &str, text: Option<String>) -> Result<Option<prost_types::Timestamp>, Failure> {
    text.map(|text| text.parse()).transpose().map_err(|_| {
        Failure::invalid(field, format!("{field} must be a time such as 2030-01-31T12:00:00Z"))
    })
}

impl Filter {
    pub(super) fn into_message(self) -> Result<proto::JobFilter, Failure> {
        // To gRPC, an empty name would mean every circuit.
        if self.circuit_name.as_deref() == Some("") {
            return Err(Failure::invalid("circuit_name", "circuit_name is empty"));
        }
        Ok(proto::JobFilter {
            state: self.state.map(proto::JobState::from).unwrap_or_default().into(),
            created_since: time("created_since", self.created_since)?,
            created_before: time("created_before", self.created_before)?,
            circuit_name: self.circuit_name.unwrap_or_default(),
            labels: self.labels.unwrap_or_default(),
        })
    }
}
