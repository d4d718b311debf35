//! What caches may keep, and answering 304 without doing the work.
//!
//! Nothing is marked immutable. Any collection can turn private and any record can be withheld, and a cache
//! that was told otherwise would go on serving it.

use axum::{
    Extension,
    extract::{RawPathParams, Request},
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{AUTHORIZATION, CACHE_CONTROL, ETAG, IF_NONE_MATCH, VARY},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use underlay_engine::Access;
use underlay_protocol::Semver;

use crate::extract::Query;

/// The parameters that name a second version.
#[derive(Deserialize)]
pub struct Bases {
    base: Option<String>,
    from: Option<String>,
    since: Option<String>,
}

/// Whether the request already holds the answer with this tag.
pub fn is_held(request: &HeaderMap, tag: &str) -> bool {
    let lists = request.get_all(IF_NONE_MATCH).into_iter().filter_map(|value| value.to_str().ok());
    let mut held = lists.flat_map(|list| list.split(',')).map(|held| held.trim().trim_start_matches("W/"));
    held.any(|held| held == tag.trim_start_matches("W/"))
}

/// The headers of an answer that caches may keep. A `pinned` one does not change when a version is published.
pub fn headers(request: &HeaderMap, tag: &str, pinned: bool) -> HeaderMap {
    let policy = match (request.contains_key(AUTHORIZATION), pinned) {
        (true, _) => "private, no-cache",
        (false, true) => "public, max-age=60",
        (false, false) => "public, no-cache",
    };
    let fixed = [(CACHE_CONTROL, policy), (VARY, "authorization")];
    let fixed = fixed.map(|(name, value)| (name, HeaderValue::from_static(value)));
    fixed.into_iter().chain(HeaderValue::try_from(tag).ok().map(|tag| (ETAG, tag))).collect()
}

/// Middleware for the routes that only read a collection.
pub async fn validate(
    Extension(access): Extension<Access>,
    path: RawPathParams,
    Query(Bases { base, from, since }): Query<Bases>,
    request: Request,
    next: Next,
) -> Response {
    let is_number = |version: &str| version.parse::<Semver>().is_ok();
    let pinned = path.iter().any(|(name, value)| name == "version" && is_number(value))
        && [base, from, since].iter().flatten().all(|version| is_number(version));
    // Weak, because the same answer is sent in several encodings.
    let tag = format!("W/\"{}\"", access.validator(&request.uri().to_string(), pinned));
    let headers = headers(request.headers(), &tag, pinned);
    if is_held(request.headers(), &tag) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    let response = next.run(request).await;
    if response.status() == StatusCode::OK { (headers, response).into_response() } else { response }
}
