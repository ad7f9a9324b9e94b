//! Carries a W3C trace context from a caller's headers to the job's row, and from there to the
//! worker.

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;

/// The length of `tracestate` that the standard asks services to pass on.
const MAX_STATE_BYTES: usize = 512;

/// Parses the `traceparent` and `tracestate` headers. A malformed header is ignored, as the
/// standard requires.
pub fn trace_from_headers(parent: &str, state: &str) -> Context {
    let state = if state.len() > MAX_STATE_BYTES { "" } else { state };
    let headers = HashMap::from([
        ("traceparent".to_owned(), parent.to_owned()),
        ("tracestate".to_owned(), state.to_owned()),
    ]);
    TraceContextPropagator::new().extract_with_context(&Context::new(), &headers)
}

pub(crate) fn encode(context: &Context) -> Option<String> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(context, &mut headers);
    Some(format!(
        "{} {}",
        headers.get("traceparent")?,
        headers.get("tracestate").map_or("", String::as_str)
    ))
}

impl crate::ClaimedJob {
    /// The trace context of the call that submitted this job.
    pub fn trace(&self) -> Context {
        let headers = self.trace_context.as_ref().and_then(|text| text.split_once(' '));
        headers.map_or_else(Context::new, |(parent, state)| trace_from_headers(parent, state))
    }
}
