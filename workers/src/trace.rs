//! The spans of one attempt, which are children of the call that submitted the job. Like a log
//! line, a span never holds a statement or an error's text.

use std::time::{Duration, SystemTime};

use opentelemetry::global::{self, BoxedSpan, BoxedTracer};
use opentelemetry::trace::{Span, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use proofmill_jobs::ClaimedJob;

/// The span of an attempt. Dropping it ends the span, and the same goes for each step.
pub(crate) struct AttemptSpans {
    tracer: BoxedTracer,
    attempt: Context,
}

impl AttemptSpans {
    pub(crate) fn start(claimed: &ClaimedJob) -> Self {
        let (job, call, tracer) = (&claimed.job, claimed.trace(), global::tracer("proofmill"));
        let facts = || {
            [
                KeyValue::new("proofmill.job.id", job.id.to_string()),
                KeyValue::new("proofmill.job.attempt", i64::from(job.attempts)),
                KeyValue::new("proofmill.system", job.lane.system.clone()),
                KeyValue::new("proofmill.device", job.lane.device.clone()),
            ]
        };
        // The wait's length comes from the database's clock, and its end from ours.
        let waited = job.started_us.unwrap_or(job.created_us) - job.created_us;
        let since = SystemTime::now() - Duration::from_micros(waited.try_into().unwrap_or(0));
        if job.attempts == 1 {
            tracer
                .span_builder("wait")
                .with_start_time(since)
                .with_attributes(facts())
                .start_with_context(&tracer, &call)
                .end();
        }
        let span =
            tracer.span_builder("attempt").with_kind(SpanKind::Consumer).with_attributes(facts());
        Self { attempt: call.with_span(span.start_with_context(&tracer, &call)), tracer }
    }

    pub(crate) fn step(&self, name: &'static str) -> BoxedSpan {
        self.tracer.start_with_context(name, &self.attempt)
    }

    pub(crate) fn fail(&self, code: &'static str) {
        self.attempt.span().set_status(Status::error(code));
    }
}
