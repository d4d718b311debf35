//! What every answer gets: a request id, safe defaults for browsers and caches, CORS and compression.

use std::time::Duration;

use axum::{
    Router,
    extract::Request,
    http::{
        Extensions, HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Version,
        header::{self, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    middleware::{self, Next},
    response::Response,
};
use tower_http::{
    CompressionLevel,
    compression::{CompressionLayer, Predicate, predicate::SizeAbove},
    cors::{Any, CorsLayer},
};
use underlay_wire::header::REQUEST_ID;

/// A proxy's id is kept, if it is safe to log.
fn request_id(headers: &HeaderMap) -> String {
    let is_plain = |id: &&str| {
        (1..=64).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let given = headers.get(REQUEST_ID).and_then(|value| value.to_str().ok()).filter(is_plain);
    given.map_or_else(|| uuid::Uuid::now_v7().simple().to_string(), str::to_owned)
}

async fn stamp(request: Request, next: Next) -> Response {
    let id = request_id(request.headers());
    let mut response = crate::observe::run(&id, request, next).await;
    let headers = response.headers_mut();
    headers.extend(HeaderValue::try_from(id).ok().map(|id| (HeaderName::from_static(REQUEST_ID), id)));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// Downloads go as they are, so that their lengths and ranges hold.
fn is_text(_: StatusCode, _: Version, headers: &HeaderMap, _: &Extensions) -> bool {
    let shrinks = |value: &HeaderValue| {
        value == "application/json"
            || value == "application/x-ndjson"
            || value.as_bytes().starts_with(b"text/")
    };
    headers.get(CONTENT_TYPE).is_some_and(shrinks) && !headers.contains_key(CONTENT_DISPOSITION)
}

pub fn apply(router: Router) -> Router {
    // Any page may read. A browser adds no credentials of its own, so it learns only what it already could.
    let cors = CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::HEAD])
        .allow_headers([header::AUTHORIZATION, header::IF_NONE_MATCH, header::IF_RANGE, header::RANGE])
        .expose_headers(Any)
        .vary([])
        .max_age(Duration::from_secs(86_400));
    common(router.layer(cors))
}

/// All but CORS, which is not for answers that a cookie can change.
pub fn common(router: Router) -> Router {
    let compression = CompressionLayer::new()
        .quality(CompressionLevel::Fastest)
        .compress_when(SizeAbove::new(1024).and(is_text));
    router.layer(compression).layer(middleware::from_fn(stamp))
}
