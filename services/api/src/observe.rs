//! A request's span and its timing.

use std::time::Instant;

use axum::{
    extract::{MatchedPath, Request},
    http::Method,
    middleware::Next,
    response::Response,
};
use tracing::{Instrument, field::Empty};
use underlay_telemetry::{METRICS, trace};

/// A caller can make up methods, and each would be a time series of its own.
fn known_method(method: &Method) -> &'static str {
    let known = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
    known.into_iter().find(|known| *known == method.as_str()).unwrap_or("other")
}

pub async fn run(id: &str, request: Request, next: Next) -> Response {
    // The route and not the URL, which can name a private collection or record, or hold an upload's secret.
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let (method, route) =
        (known_method(request.method()), matched.as_ref().map_or("other", MatchedPath::as_str));
    if matches!(route, "/healthz" | "/readyz") {
        return next.run(request).await;
    }
    let span = tracing::info_span!("request", id, method, route, trace_id = Empty);
    let parent = request.headers().get(trace::TRACEPARENT).and_then(|value| value.to_str().ok());
    trace::start(&span, parent, || format!("{method} {route}"));
    let started = Instant::now();
    let response = next.run(request).instrument(span.clone()).await;
    let (status, seconds) = (response.status(), started.elapsed().as_secs_f64());
    METRICS.requests.with_label_values(&[method, route, status.as_str()]).observe(seconds);
    trace::finish(&span, status.as_str(), status.is_server_error());
    tracing::debug!(parent: &span, status = status.as_u16(), seconds, "answered");
    response
}
