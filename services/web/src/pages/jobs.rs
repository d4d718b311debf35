//! Jobs, in words and as a table.

use maud::{Markup, html};
use underlay_protocol::Timestamp;
use underlay_wire::{JobState, JobSummary};

use crate::{
    format::{clip, count, duration},
    widgets::table,
};

const MAX_ROWS: usize = 100;

pub fn name(job: &JobSummary) -> String {
    match job.kind.as_str() {
        "plan" => "Plan".into(),
        "range" => format!("Range\u{a0}{}", job.ordinal + 1),
        "assemble" => "Assembly".into(),
        "merge" => "Merge".into(),
        "file" => "File check".into(),
        "mirror" => "Mirror".into(),
        "import" => "Import".into(),
        "collect" => "Garbage collection".into(),
        other => clip(other, 40).into(),
    }
}

/// Its state in words, and the class that colours it.
pub fn state(job: &JobSummary) -> (&'static str, &'static str) {
    match job.state {
        JobState::Queued if job.error.is_some() => ("Waiting to retry", "private"),
        JobState::Queued => ("Queued", "muted"),
        JobState::Running => ("Running", "busy"),
        JobState::Done => ("Done", "good"),
        JobState::Cancelled if job.error.is_some() => ("Failed", "bad"),
        JobState::Cancelled => ("Cancelled", "muted"),
    }
}

/// Its last try. When one that is queued again ended is not known.
pub fn period(job: &JobSummary, now: Timestamp) -> Option<(Timestamp, Timestamp)> {
    job.started_at.zip(job.finished_at.or((job.state == JobState::Running).then_some(now)))
}

fn row(job: &JobSummary, now: Timestamp) -> Markup {
    let (state, tone) = state(job);
    html! {
        tr {
            th scope="row" { (name(job)) }
            td { span class={ "badge " (tone) } { (state) } }
            td.muted { (clip(job.worker.as_deref().unwrap_or_default(), 80)) }
            td.num { (job.tries) }
            td.num { @if let Some((start, end)) = period(job, now) { (duration(end.since(start).as_millis() as u64)) } }
        }
        @if let Some(error) = &job.error {
            tr.remark { td.wraps.bad colspan="5" { p { "Last error: " (clip(error, 500)) } } }
        }
    }
}

/// Of too many, those that are running or have had an error are kept.
pub fn list(mut jobs: Vec<&JobSummary>, now: Timestamp) -> Markup {
    let unlisted = jobs.len().saturating_sub(MAX_ROWS);
    if unlisted > 0 {
        jobs.sort_by_key(|job| (job.error.is_none(), job.state != JobState::Running));
    }
    let rows = html! { @for job in jobs.iter().take(MAX_ROWS) { (row(job, now)) } };
    html! {
        (table("Jobs", &["Job", "State", "Worker", "#Tries", "#Took"], rows))
        @if unlisted > 0 { p.aside { "And " (count(unlisted as u64, "more job")) "." } }
    }
}
