//! Carrying a trace from one process to the next, as a W3C `traceparent`. Without an exporter, all of it does nothing.

use std::collections::HashMap;

use opentelemetry::{
    Context,
    propagation::TextMapPropagator,
    trace::{Status, TraceContextExt},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub const TRACEPARENT: &str = "traceparent";

/// What another process needs to continue the current span's trace.
pub fn current() -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    carrier.remove(TRACEPARENT)
}

/// Starts a span that has not been entered, under `parent` if that is valid and otherwise as a new trace.
/// Its `trace_id` field then ties the logs to the trace.
pub fn start(span: &Span, parent: Option<&str>, name: impl FnOnce() -> String) {
    let carrier: HashMap<_, _> =
        parent.map(|parent| (TRACEPARENT.to_owned(), parent.to_owned())).into_iter().collect();
    if span.set_parent(TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier)).is_ok()
    {
        let context = span.context();
        let trace = context.span().span_context().trace_id();
        context.span().update_name(name());
        span.record("trace_id", tracing::field::display(trace));
    }
}

/// Notes how a span's work ended. `is_fault` is whether that was the server's failure.
pub fn finish(span: &Span, outcome: &str, is_fault: bool) {
    span.set_attribute("outcome", outcome.to_owned());
    if is_fault {
        span.set_status(Status::error(""));
    }
}
