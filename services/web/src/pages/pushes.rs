//! A collection's pushes, as they go.

use maud::{Markup, html};
use serde::Deserialize;
use underlay_api::shared::{Query, Result};
use underlay_engine::{Error, Overseer};
use underlay_protocol::Timestamp;
use underlay_wire::{Phase, SessionState, SessionSummary, SessionsQuery};

use crate::{
    format::{ago, number, size},
    frame::{Frame, Tab},
    layout::Page,
    links::Links,
    widgets::{empty, live, steps, table},
};

const PER_PAGE: usize = 25;

#[derive(Deserialize)]
pub struct Place {
    page: Option<u32>,
}

pub fn overseer(frame: &Frame) -> Result<Overseer> {
    if !frame.visit.is_signed_in() {
        return Err(Error::needs_token().into());
    }
    Ok(frame.access.overseer()?)
}

pub fn badge(session: &SessionSummary) -> Markup {
    let (text, tone) = match (session.state, session.phase) {
        (SessionState::Open, _) => ("Uploading", "busy"),
        (SessionState::Committing, None | Some(Phase::Planning)) => ("Planning", "busy"),
        (SessionState::Committing, Some(Phase::Building)) => ("Building", "busy"),
        (SessionState::Committing, Some(Phase::Assembling)) => ("Assembling", "busy"),
        (SessionState::Committing, Some(Phase::Publishing | Phase::Done)) => ("Publishing", "busy"),
        (SessionState::Committed, _) => ("Published", "good"),
        (SessionState::Failed, _) => ("Failed", "bad"),
        (SessionState::Expired, _) => ("Abandoned", "muted"),
    };
    html! { span class={ "badge " (tone) } { (text) } }
}

/// `amount` a second, from the session's opening to its latest upload.
pub fn rate(session: &SessionSummary, amount: u64) -> Option<u64> {
    let millis = session.last_upload_at?.since(session.created_at).as_millis();
    (u128::from(amount) * 1000).checked_div(millis)?.try_into().ok()
}

/// The random end of its id. The start is a time, which pushes share.
pub fn short_name(session: &SessionSummary) -> String {
    session.id.to_string().split_off(28)
}

fn row(session: &SessionSummary, is_named: bool, now: Timestamp) -> Markup {
    let links = Links::named(session.owner.as_str(), session.slug.as_str(), session.collection_id);
    let ranges = session.ranges;
    html! {
        tr {
            th scope="row" {
                a href=(links.common(format_args!("/pushes/{}", session.id))) {
                    @if is_named { (session.owner) "/" (session.slug) } @else { code { (short_name(session)) } }
                }
            }
            td {
                (badge(session)) " "
                @if let Some(result) = &session.result {
                    span.muted { (result.semver) }
                } @else if ranges.total > 0 && session.state == SessionState::Committing {
                    progress max=(ranges.total) value=(ranges.done) aria-label="Range jobs done" {}
                    span.muted { " " (number(ranges.done)) " of " (number(ranges.total)) }
                }
            }
            td.num { (number(session.records_received)) }
            td.num { (size(session.bytes_received)) }
            td.num { @if let Some(rate) = rate(session, session.bytes_received) { (size(rate)) "/s" } }
            td.num.muted { (ago(session.created_at, now)) }
        }
    }
}

/// With `is_named`, each is called after its collection.
pub fn list(sessions: &[SessionSummary], is_named: bool, now: Timestamp) -> Markup {
    let rows = html! { @for session in sessions { (row(session, is_named, now)) } };
    html! { div.pushes { (table("Pushes", &["Push", "State", "#Records", "#Uploaded", "#Rate", "#Began"], rows)) } }
}

pub async fn show(frame: Frame, Query(Place { page }): Query<Place>) -> Result<Page> {
    let page = u64::from(page.unwrap_or(1).max(1));
    let query = SessionsQuery {
        state: None,
        limit: Some(PER_PAGE as u64 + 1),
        offset: Some((page - 1) * PER_PAGE as u64),
    };
    let mut sessions = frame.engine.list_sessions(overseer(&frame)?, query).await?;
    let to = |page| frame.links.common("/pushes").with("page", page);
    let next = (sessions.len() > PER_PAGE).then(|| to(page + 1));
    sessions.truncate(PER_PAGE);
    let body = html! {
        div.toolbar { p.muted { "Only this collection's owners see its pushes. Each is listed for a week after it ends." } (live()) }
        @if sessions.is_empty() {
            (empty("No recent pushes", html! { p { "A push shows here as soon as it begins." } }))
        } @else {
            (list(&sessions, false, frame.visit.now))
        }
        (steps(("Newer", (page > 1).then(|| to(page - 1))), ("Older", next)))
    };
    Ok(frame.document(Tab::Pushes, "Pushes", true, body))
}
