//! An error, as a page.

use axum::{http::Uri, response::Redirect};
use maud::html;
use underlay_api::shared::Result;
use underlay_engine::Error;
use underlay_wire::ErrorBody;

use crate::{
    format::clip,
    layout::{Page, Visit, content},
    links::is_local,
};

/// Forgives a slash at the end.
pub async fn unknown_path(uri: Uri) -> Result<Redirect> {
    let path = uri.path().strip_suffix('/').filter(|path| is_local(path)).ok_or_else(Error::not_found)?;
    Ok(Redirect::temporary(&uri.query().map_or(path.into(), |query| format!("{path}?{query}"))))
}

pub fn page(visit: &Visit, error: &ErrorBody) -> Page {
    let (title, text) = match error.status_code {
        401 => ("Sign in first", "This page needs a token"),
        403 => ("Not allowed", error.error.as_str()),
        404 if visit.is_signed_in() => {
            ("Not found", "There is nothing at this address that your token may read")
        }
        404 => ("Not found", "There is nothing public at this address. If it is private, sign in to see it"),
        429 => ("Too many requests", "Wait a moment, then load the page again"),
        451 => ("Withheld", error.error.as_str()),
        503 => ("Unavailable for now", error.error.as_str()),
        500.. => ("Something went wrong", "The fault is the server's, and its log has the cause"),
        _ => ("That request does not work", error.error.as_str()),
    };
    let body = html! {
        div.refusal {
            p.status { (error.status_code) }
            h1 { (title) }
            p { (clip(text, 400)) "." }
            p.actions {
                @if matches!(error.status_code, 401 | 404) && !visit.is_signed_in() {
                    a.button.primary href=(visit.sign_in_link()) { "Sign in" }
                }
                a.button href="/" { "All collections" }
            }
        }
    };
    visit.page(title, content(body))
}
