//! A caller's own notes on a job.

use std::collections::BTreeMap;

use proofmill_core::text::quoted;

const MAX_LABELS: usize = 16;
const MAX_BYTES: usize = 1024;

/// A job's labels, by key.
pub type Labels = BTreeMap<String, String>;

/// Says what is wrong with these labels, if anything is.
pub fn check_labels(labels: &Labels) -> Result<(), String> {
    if labels.len() > MAX_LABELS {
        return Err(format!("there are {} labels, and the limit is {MAX_LABELS}", labels.len()));
    }
    let bytes: usize = labels.iter().map(|(key, value)| key.len() + value.len()).sum();
    if bytes > MAX_BYTES {
        return Err(format!("the labels have {bytes} bytes in all, and the limit is {MAX_BYTES}"));
    }
    match labels.keys().find(|key| key.is_empty() || key.contains('=')) {
        Some(key) => Err(format!("the label's key {} is empty or has an =", quoted(key))),
        None => Ok(()),
    }
}

/// The column `labels`.
pub(crate) fn encode(labels: &Labels) -> Option<String> {
    (!labels.is_empty()).then(|| serde_json::json!(labels).to_string())
}

pub(crate) fn decode(column: Option<String>) -> crate::Result<Labels> {
    let labels = column.map_or(Ok(Labels::new()), |json| serde_json::from_str(&json));
    labels.map_err(|_| crate::Error::Database("a job's labels are not JSON".into()))
}
