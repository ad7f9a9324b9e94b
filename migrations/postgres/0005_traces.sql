-- The W3C traceparent of the call that submitted it, and after a space any tracestate.
ALTER TABLE jobs ADD trace_context text;
