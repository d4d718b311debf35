//! One push, from its first upload to its version.

use maud::{Markup, html};
use serde::Deserialize;
use underlay_api::shared::{Path, Result};
use underlay_wire::{ErrorBody, Phase, SessionDetail, SessionId, SessionState, SessionSummary};

use super::{jobs, pushes};
use crate::{
    charts::timeline,
    format::{clip, count, duration, moment, number, size},
    frame::{Frame, Tab},
    layout::Page,
    links::Links,
    widgets::{figure, live},
};

const MAX_PROBLEMS: usize = 5;
const STAGES: [&str; 5] = ["Upload", "Plan", "Build", "Assemble", "Publish"];

#[derive(Deserialize)]
pub struct SessionPath {
    session: SessionId,
}

fn stages(session: &SessionSummary) -> Markup {
    let current = match session.phase.filter(|_| session.state != SessionState::Open) {
        None => 0,
        Some(Phase::Planning) => 1,
        Some(Phase::Building) => 2,
        Some(Phase::Assembling) => 3,
        Some(Phase::Publishing) => 4,
        Some(Phase::Done) => STAGES.len(),
    };
    let has_stopped = matches!(session.state, SessionState::Failed | SessionState::Expired);
    html! {
        ol.stages.stopped[has_stopped] aria-label="Phases" {
            @for (index, name) in STAGES.iter().enumerate() {
                li.done[index < current] aria-current=[(index == current).then_some("step")] { (name) }
            }
        }
    }
}

fn failure(error: &ErrorBody, can_retry: bool) -> Markup {
    html! {
        div.notice.bad role="alert" {
            p { b { (clip(&error.error, 1000)) } }
            ul {
                @for problem in error.validation_errors.iter().take(MAX_PROBLEMS) {
                    li {
                        @for name in [&problem.slug, &problem.record_id].into_iter().flatten() { code { (clip(name, 80)) } " " }
                        (clip(&problem.errors.join("; "), 300))
                    }
                }
                @for hash in error.files_needed.iter().take(MAX_PROBLEMS) { li { "Missing file " code { (hash) } } }
            }
            @if can_retry { p { "Its uploads are kept for now, so it can be committed again." } }
        }
    }
}

fn outcome(links: &Links, session: &SessionSummary) -> Markup {
    html! {
        @if let Some(result) = &session.result {
            @let changes = result.changes;
            p.notice.published role="status" {
                "Published as " a href=(links.at(result.semver).overview()) { b { (result.semver) } } ", with "
                a href=(links.diff(result.semver)) {
                    (number(changes.added)) "\u{a0}added, " (number(changes.updated)) "\u{a0}updated and "
                    (number(changes.removed)) "\u{a0}removed"
                } "."
            }
        } @else if let Some(error) = &session.error {
            (failure(error, session.can_retry))
        } @else if session.state == SessionState::Expired {
            p.notice { "It was abandoned, or left idle too long, and made no version." }
        }
    }
}

pub async fn show(frame: Frame, Path(SessionPath { session: id }): Path<SessionPath>) -> Result<Page> {
    let SessionDetail { session, jobs } =
        frame.engine.describe_session(pushes::overseer(&frame)?, id).await?;
    let (now, ranges) = (frame.visit.now, session.ranges);
    let is_under_way = matches!(session.state, SessionState::Open | SessionState::Committing);
    let (merges, mut commit): (Vec<_>, Vec<_>) = jobs.iter().partition(|job| job.kind == "merge");
    commit.retain(|job| job.round == session.attempts);
    let chart = session.commit_started_at.and_then(|began| timeline::chart(&commit, began, now));
    let ended = session.ended_at.filter(|_| session.result.is_some());
    let ended = if is_under_way {
        Some(now)
    } else {
        ended.or(commit.iter().filter_map(|job| job.finished_at).max())
    };
    let rate = |amount, spell: fn(u64) -> String| {
        html! {
            (spell(amount)) @if let Some(rate) = pushes::rate(&session, amount) { " " span.delta { (spell(rate)) "/s" } }
        }
    };
    let title = format!("Push {}", pushes::short_name(&session));
    let body = html! {
        div.stack {
            div.toolbar {
                div.subject {
                    h2 { (title) " " span id="state" role="status" { (pushes::badge(&session)) } }
                    p.muted {
                        "Began " (moment(&session.created_at.to_string())) " · " (count(session.uploads, "upload"))
                        @if session.attempts > 1 { " · attempt " (session.attempts) }
                    }
                }
                @if is_under_way || session.can_retry { (live()) }
            }
            (stages(&session))
            (outcome(&frame.links, &session))
            dl.card.figures.rates {
                (figure("Records uploaded", rate(session.records_received, number)))
                (figure("Size", rate(session.bytes_received, size)))
                @if ranges.total > 0 { (figure("Range jobs done", format!("{} of {}", number(ranges.done), number(ranges.total)))) }
                @if let Some((began, ended)) = session.commit_started_at.zip(ended) {
                    (figure("Commit time", duration(ended.since(began).as_millis() as u64)))
                }
            }
            @if let Some(chart) = chart { section { h2 { "Timeline, by worker" } div.card { (chart) } } }
            @if !commit.is_empty() || !merges.is_empty() {
                section {
                    h2 { "Jobs" }
                    @if ranges.total == 0 && !commit.is_empty() { p.aside { "A commit that needs no dividing is built whole by its plan job." } }
                    (jobs::list([commit, merges].concat(), now))
                }
            }
        }
    };
    Ok(frame.document(Tab::Pushes, &title, is_under_way || session.can_retry, body))
}
