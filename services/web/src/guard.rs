//! What every page request passes through: who is signed in, their rate limit, the check on cross-site forms,
//! refusals as pages, and the headers that keep an answer safe in a browser.

use std::sync::{Arc, LazyLock};

use axum::{
    extract::{Request, State},
    http::{
        HeaderMap, HeaderValue,
        header::{
            CACHE_CONTROL, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, ORIGIN,
            REFERRER_POLICY, VARY,
        },
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use underlay_api::shared::{Limiter, Origin, Result};
use underlay_engine::{Caller, Engine, Error};
use underlay_wire::ErrorBody;

use crate::{assets::SCRIPT, cookie::Cookie, layout::Visit, pages::refusal};

/// The script is allowed by its hash and not by its host, which also serves publishers' files.
static POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
    let policy = format!(
        "default-src 'none'; script-src '{}'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
        SCRIPT.integrity
    );
    policy.try_into().expect("the policy is ASCII")
});

/// Browsers say where a form came from, and no page can make them lie. Over plain HTTP they send only `Origin`.
fn is_from_here(headers: &HeaderMap, origin: &str) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site == "same-origin";
    }
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let sender = headers.get(ORIGIN).and_then(|sender| sender.to_str().ok());
    sender.is_some_and(|sender| {
        sender == origin || sender.split_once("://").is_some_and(|(_, sender)| Some(sender) == host)
    })
}

async fn identify(
    engine: &Engine,
    limiter: &Limiter,
    visit: &mut Visit,
    request: &mut Request,
) -> Result<()> {
    if let Some(ticket) = Cookie::at(&visit.origin).read(request.headers()) {
        visit.caller = engine.resume(ticket).await?;
    }
    limiter.admit(engine, &visit.caller, request)?;
    if !request.method().is_safe() && !is_from_here(request.headers(), &visit.origin) {
        return Err(Error::refused(403, "This form was not sent from one of this server's pages").into());
    }
    request.extensions_mut().insert(visit.caller.clone());
    request.extensions_mut().insert(visit.clone());
    Ok(())
}

pub async fn admit(
    State((engine, limiter)): State<(Engine, Arc<Limiter>)>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let mut visit = Visit {
        caller: Caller::Anonymous,
        origin: Origin::of(request.headers(), &engine)?.0,
        here: request.uri().path_and_query().map_or("/".into(), ToString::to_string),
        now: engine.catalog().now(),
    };
    let mut response = match identify(&engine, &limiter, &mut visit, &mut request).await {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    if let Some(error) = response.extensions_mut().remove::<ErrorBody>() {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
        response.headers_mut().remove(CONTENT_LENGTH);
        *response.body_mut() = refusal::page(&visit, &error).0.into();
    }
    let headers = response.headers_mut();
    // A download has a stricter one of its own.
    headers.entry(CONTENT_SECURITY_POLICY).or_insert_with(|| POLICY.clone());
    headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.insert(VARY, HeaderValue::from_static("cookie"));
    if visit.is_signed_in() {
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    } else {
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("private, no-cache"));
    }
    Ok(response)
}
