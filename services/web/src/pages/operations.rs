//! The operator's view: queues, workers, pushes and mirrors.

use axum::extract::State;
use maud::{Markup, html};
use underlay_api::shared::{Result, Root};
use underlay_engine::Engine;
use underlay_wire::{ListQuery, Queue, QueueDepth, SessionState, SessionsQuery, Worker};

use super::{jobs, mirrors, pushes};
use crate::{
    format::{clip, duration, number},
    layout::{Page, Visit, content},
    widgets::{figure, live, table},
};

const PUSHES: u64 = 10;
const MIRRORS: u64 = 10;

fn calm(text: &str) -> Markup {
    html! { p.card.calm { (text) } }
}

fn queues(kinds: &[QueueDepth]) -> Markup {
    let rows = html! { @for QueueDepth { kind, queued, running, oldest_seconds } in kinds {
        tr {
            th scope="row" { (clip(kind, 40)) }
            td.num { (number(*queued)) }
            td.num { (number(*running)) }
            td.num { @if *queued > 0 { (duration(oldest_seconds * 1000)) } }
        }
    } };
    if kinds.is_empty() {
        calm("No job is waiting or running.")
    } else {
        table("Queues", &["Kind of job", "#Waiting", "#Running", "#Longest wait"], rows)
    }
}

fn workers(Queue { now, workers, .. }: &Queue) -> Markup {
    let rows = html! { @for Worker { name, release, slots, seen_at, running } in workers {
        tr {
            th scope="row" { (clip(name, 80)) }
            td {
                progress max=(slots) value=(running.len()) aria-label="Slots in use" {}
                span.muted { " " (running.len()) " of " (slots) }
            }
            td.wraps.muted { @if running.is_empty() { "Idle" } (Vec::from_iter(running.iter().map(jobs::name)).join(", ")) }
            td.num.muted { (clip(release, 40)) }
            td.num.muted { (duration(now.since(*seen_at).as_secs() * 1000)) " ago" }
        }
    } };
    if workers.is_empty() {
        html! { p.notice.bad { "No worker has been heard from in the last minute. Large commits will wait." } }
    } else {
        table("Workers", &["Worker", "Slots in use", "Jobs", "#Release", "#Heard from"], rows)
    }
}

pub async fn show(State(engine): State<Engine>, visit: Visit, Root(operator): Root) -> Result<Page> {
    let sessions = |state| {
        engine.list_sessions(operator.into(), SessionsQuery { state, limit: Some(PUSHES), offset: None })
    };
    let (queue, mut shown, latest) =
        futures::try_join!(engine.queue(operator), sessions(Some(SessionState::Committing)), sessions(None))?;
    let (lag, mirrors) = futures::try_join!(
        engine.mirror_lag(operator),
        engine.all_mirrors(operator, ListQuery { limit: Some(MIRRORS), offset: None })
    )?;
    // A long commit stays in sight, however many small pushes begin after it.
    shown.extend(Vec::from_iter(
        latest.into_iter().filter(|session| shown.iter().all(|it| it.id != session.id)),
    ));
    let total = |of: fn(&QueueDepth) -> u64| number(queue.kinds.iter().map(of).sum());
    let body = html! {
        div.heading {
            div { h1 { "Operations" } p.muted { "Only the operator sees this page." } }
            (live())
        }
        div.stack {
            dl.card.figures {
                (figure("Jobs waiting", total(|kind| kind.queued)))
                (figure("Jobs running", total(|kind| kind.running)))
                (figure("Workers", number(queue.workers.len() as u64)))
                @if lag.mirrors > 0 {
                    (figure("Mirror lag", html! {
                        @if lag.versions_behind == 0 { "None" } @else { (duration(lag.oldest.as_secs() * 1000)) }
                        @if lag.failing > 0 { " " span.badge.bad { (number(lag.failing)) " failing" } }
                    }))
                }
            }
            section { h2 { "Queues" } (queues(&queue.kinds)) }
            section { h2 { "Workers" } (workers(&queue)) }
            section {
                h2 { "Mirrors" }
                @if mirrors.is_empty() { (calm("No collection has a mirror.")) } @else { (mirrors::list(&mirrors)) }
                @if lag.mirrors > MIRRORS { p.aside { "Of " (number(lag.mirrors)) " mirrors, these are the failing and the furthest behind." } }
            }
            section {
                h2 { "Latest pushes" }
                @if shown.is_empty() { (calm("There has been no push in the last week.")) } @else { (pushes::list(&shown, true, visit.now)) }
            }
        }
    };
    Ok(visit.document("Operations", true, content(body)))
}
