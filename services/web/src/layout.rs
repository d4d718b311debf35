//! What is around every page.

use axum::{extract::FromRequestParts, http::request::Parts, response::Html};
use maud::{DOCTYPE, Markup, html};
use underlay_api::shared::{ApiError, Result};
use underlay_engine::{Caller, Engine, Error};
use underlay_protocol::Timestamp;

use crate::{
    assets::{ICON, SCRIPT, STYLE},
    format::clip,
    links::Href,
};

pub type Page = Html<String>;

/// One request for a page.
#[derive(Clone)]
pub struct Visit {
    pub caller: Caller,
    /// The scheme and host at which the visitor reaches this server.
    pub origin: String,
    /// The path and query.
    pub here: String,
    pub now: Timestamp,
}

impl FromRequestParts<Engine> for Visit {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Engine) -> Result<Self> {
        Ok(parts.extensions.remove().ok_or_else(|| Error::Bug("the page is not behind the guard".into()))?)
    }
}

impl Visit {
    pub fn is_signed_in(&self) -> bool {
        self.caller != Caller::Anonymous
    }

    /// It leads back to this page.
    pub fn sign_in_link(&self) -> Href {
        let next = Some(&self.here).filter(|here| *here != "/" && !here.starts_with("/-/sign-"));
        Href::to("/-/sign-in").maybe("next", next)
    }

    fn account(&self) -> Markup {
        let name = self.caller.grant().map_or("operator".into(), |grant| {
            let token = &grant.token;
            token
                .collection
                .as_ref()
                .map_or(token.owner.to_string(), |slug| format!("{}/{slug}", token.owner))
        });
        html! {
            @if self.caller == Caller::Operator { a href="/-/operations" { "Operations" } }
            @if self.is_signed_in() {
                form method="post" action="/-/sign-out" {
                    span.who title="Signed in" { (name) }
                    button.plain { "Sign out" }
                }
            } @else {
                a href=(self.sign_in_link()) { "Sign in" }
            }
        }
    }

    pub fn page(&self, title: &str, body: Markup) -> Page {
        self.document(title, false, body)
    }

    /// A live page keeps itself up to date: in place with the script, and by reloading without it.
    pub fn document(&self, title: &str, is_live: bool, body: Markup) -> Page {
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="color-scheme" content="light dark";
                    title { (clip(title, 200)) " · Underlay" }
                    link rel="icon" href=(ICON.href());
                    link rel="stylesheet" href=(STYLE.href());
                    script defer src=(SCRIPT.href()) integrity=(SCRIPT.integrity) crossorigin {}
                    @if is_live { noscript { meta http-equiv="refresh" content="5"; } }
                }
                body {
                    a.skip href="#content" { "Skip to content" }
                    header.bar {
                        div.wrap {
                            a.brand href="/" { img src=(ICON.href()) alt="" width="22" height="22"; "Underlay" }
                            nav aria-label="Site" { (self.account()) }
                        }
                    }
                    main data-live[is_live] { (body) }
                    footer {
                        div.wrap {
                            span { "Underlay protocol v2" }
                            a href="/api/openapi.json" { "API" }
                            span { "Times are in UTC" }
                        }
                    }
                }
            }
        };
        Html(document.into_string())
    }
}

/// The body of a page that is about no one collection.
pub fn content(body: Markup) -> Markup {
    html! { div.wrap.content id="content" tabindex="-1" { (body) } }
}
