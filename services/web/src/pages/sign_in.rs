//! Signing in with a token, and out again.

use std::time::Duration;

use axum::{
    body::{Body, to_bytes},
    extract::State,
    http::{StatusCode, header::SET_COOKIE},
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use serde::Deserialize;
use underlay_api::shared::{Query, Result};
use underlay_engine::{Engine, Error, SIGN_IN_LIFE};

use crate::{
    cookie::Cookie,
    layout::{Page, Visit, content},
    links::{Href, is_local},
};

const MAX_FORM_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
pub struct Onward {
    next: Option<String>,
}

fn form(visit: &Visit, next: Option<&str>, problem: Option<&str>) -> Page {
    let body = html! {
        form.card.sign-in method="post" action=(Href::to("/-/sign-in").maybe("next", next)) {
            h1 { "Sign in" }
            p.muted { "A token shows you the private records and the pushes that it is for." }
            // Password managers file a secret under a name.
            input hidden autocomplete="username" value="token";
            label for="token" { "Token" }
            input id="token" type="password" name="token" placeholder="ul_…" required autofocus
                autocomplete="current-password" aria-invalid=[problem.map(|_| "true")]
                aria-describedby=[problem.map(|_| "problem")];
            @if let Some(problem) = problem { p.problem id="problem" role="alert" { (problem) "." } }
            button.primary { "Sign in" }
            p.aside {
                "Ask the operator for one. If that is you, yours is " code { "admin-token" } " in the data folder, or "
                code { "UNDERLAY_ADMIN_TOKEN" } "."
            }
        }
    };
    visit.page("Sign in", content(body))
}

pub async fn show(visit: Visit, Query(Onward { next }): Query<Onward>) -> Page {
    form(&visit, next.as_deref(), None)
}

pub async fn submit(
    State(engine): State<Engine>,
    visit: Visit,
    Query(Onward { next }): Query<Onward>,
    body: Body,
) -> Result<Response> {
    let too_long = |_| Error::refused(413, format!("The form is cut short, or over {MAX_FORM_BYTES} bytes"));
    let body = to_bytes(body, MAX_FORM_BYTES).await.map_err(too_long)?;
    let token = form_urlencoded::parse(&body).find(|(name, _)| name == "token").unwrap_or_default().1;
    match engine.sign_in(token.trim()).await {
        Ok(ticket) => {
            let cookie = Cookie::at(&visit.origin).write(&ticket, SIGN_IN_LIFE);
            let next = next.as_deref().filter(|next| is_local(next)).unwrap_or("/");
            Ok(([(SET_COOKIE, cookie)], Redirect::to(next)).into_response())
        }
        Err(Error::Refused(refusal)) => {
            Ok((StatusCode::FORBIDDEN, form(&visit, next.as_deref(), Some(&refusal.error))).into_response())
        }
        Err(error) => Err(error.into()),
    }
}

pub async fn leave(visit: Visit) -> impl IntoResponse {
    ([(SET_COOKIE, Cookie::at(&visit.origin).write("", Duration::ZERO))], Redirect::to("/"))
}
