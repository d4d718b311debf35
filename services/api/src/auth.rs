//! Middleware that finds out who is calling, and what they may do with the collection in the URL.

use std::sync::Arc;

use axum::{
    Extension,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header::AUTHORIZATION},
    middleware::Next,
    response::Response,
};
use serde::Deserialize;
use underlay_engine::{Caller, Engine, Error, Locator};
use underlay_wire::header;

use crate::{error::Result, extract::Path, rate::Limiter};

fn bearer(headers: &HeaderMap) -> Result<Option<&str>> {
    let Some(value) = headers.get(AUTHORIZATION) else { return Ok(None) };
    match value.to_str().ok().and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(Some(token.trim())),
        _ => Err(Error::refused(401, "Send credentials as `Authorization: Bearer <token>`").into()),
    }
}

/// Gives the request a `Caller`, within their rate limit. Nothing is written without a token.
pub async fn authenticate(
    State((engine, limiter)): State<(Engine, Arc<Limiter>)>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let caller = engine.authenticate(bearer(request.headers())?).await;
    limiter.admit(&engine, caller.as_ref().unwrap_or(&Caller::Anonymous), &request)?;
    let caller = caller?;
    if caller == Caller::Anonymous && !request.method().is_safe() {
        return Err(Error::needs_token().into());
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

#[derive(Deserialize)]
pub struct CollectionPath {
    owner: String,
    slug: String,
}

impl CollectionPath {
    fn locator(&self) -> Option<Locator> {
        match self.owner.as_str() {
            "_" => self.slug.parse().ok().map(Locator::Id),
            owner => Some(Locator::Name(owner.parse().ok()?, self.slug.parse().ok()?)),
        }
    }
}

/// Gives the request an `Access`, or answers 404.
pub async fn grant_access(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<CollectionPath>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let access = engine.access(caller, &path.locator().ok_or_else(Error::not_found)?).await?;
    let id = HeaderValue::try_from(access.collection_id().to_string());
    request.extensions_mut().insert(access);
    let mut response = next.run(request).await;
    if let Ok(id) = id {
        response.headers_mut().insert(header::COLLECTION, id);
    }
    Ok(response)
}
