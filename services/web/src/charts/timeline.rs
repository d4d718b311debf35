//! When each job of a commit ran, and on which worker.

use std::collections::BTreeMap;

use maud::{Markup, html};
use underlay_protocol::Timestamp;
use underlay_wire::JobSummary;

use super::{percent, round_step};
use crate::{
    format::{clip, count, duration},
    pages::jobs,
};

/// In pixels.
const LANE: usize = 26;
const BAR: usize = 20;
/// In percent of the width: the least that shows, that holds a number on a wide screen, and that holds any label.
const MIN_WIDTH: f64 = 0.4;
const NUMBER_WIDTH: f64 = 3.0;
const LABEL_WIDTH: f64 = 9.0;

/// A job's last try, in milliseconds since the commit began.
struct Bar<'a> {
    job: &'a JobSummary,
    start: u64,
    end: u64,
    lane: usize,
}

/// Gives each bar the first lane that is free when it starts. Returns how many lanes that takes.
fn pack(bars: &mut [Bar<'_>]) -> usize {
    bars.sort_by_key(|bar| bar.start);
    let mut ends: Vec<u64> = Vec::new();
    for bar in bars {
        bar.lane = ends.iter().position(|end| *end <= bar.start).unwrap_or(ends.len());
        ends.resize(ends.len().max(bar.lane + 1), 0);
        ends[bar.lane] = bar.end;
    }
    ends.len()
}

fn draw(Bar { job, start, end, lane }: &Bar<'_>, span: u64) -> Markup {
    let x = percent(*start as f64, span as f64).min(100.0 - MIN_WIDTH);
    let width = percent((end - start) as f64, span as f64).max(MIN_WIDTH);
    let (state, tone) = jobs::state(job);
    html! {
        svg class={ "job " (tone) } x={ (x) "%" } width={ (width) "%" } y=(lane * LANE + (LANE - BAR) / 2) height=(BAR) {
            title { (jobs::name(job)) ": " (state) ", " (duration(end - start)) @if job.tries > 1 { ", try " (job.tries) } }
            rect.other[job.kind != "range"].retried[job.tries > 1] width="100%" height="100%" rx="4" {}
            @if job.kind == "range" && width >= NUMBER_WIDTH {
                text.tight[width < LABEL_WIDTH] x="6" y="14" { (job.ordinal + 1) }
            } @else if width >= LABEL_WIDTH {
                text.tight x="6" y="14" { (jobs::name(job)) }
            }
        }
    }
}

/// None until a job has started.
pub fn chart(jobs: &[&JobSummary], began: Timestamp, now: Timestamp) -> Option<Markup> {
    let mut workers: BTreeMap<&str, Vec<Bar<'_>>> = BTreeMap::new();
    for job in jobs {
        if let Some((worker, (start, end))) = job.worker.as_deref().zip(jobs::period(job, now)) {
            let [start, end] = [start, end.max(start)].map(|time| time.since(began).as_millis() as u64);
            workers.entry(worker).or_default().push(Bar { job, start, end, lane: 0 });
        }
    }
    let last = workers.values().flatten().map(|bar| bar.end).max()?.max(1);
    let unit = [3_600_000, 60_000].into_iter().find(|unit| last >= 4 * unit).unwrap_or(1);
    let step = round_step(last.div_ceil(unit), 5) * unit;
    let span = last.div_ceil(step) * step;
    let ticks = || (0..=span / step).map(|tick| (tick * step, percent((tick * step) as f64, span as f64)));
    Some(html! {
        figure.timeline {
            @for (worker, bars) in &mut workers {
                @let lanes = pack(bars);
                p { (clip(worker, 80)) }
                svg role="img" aria-label=(count(bars.len() as u64, "job")) height=(lanes * LANE) {
                    @for (_, x) in ticks() { line.grid x1={ (x) "%" } x2={ (x) "%" } y2="100%" {} }
                    @for bar in bars.iter() { (draw(bar, span)) }
                }
            }
            svg.axis aria-hidden="true" height="16" {
                @for (time, x) in ticks() {
                    @let anchor = if time == 0 { "start" } else if time == span { "end" } else { "middle" };
                    text x={ (x) "%" } y="12" text-anchor=(anchor) { @if time == 0 { "0" } @else { (duration(time)) } }
                }
            }
            figcaption {
                span.key.done { "Range" } span.key.other { "Plan or assembly" } span.key.busy { "Running" } span.key.retried { "Retried" }
            }
        }
    })
}
