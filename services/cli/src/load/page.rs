//! A load test's results as one HTML page, which has no script and fetches nothing.

use indicatif::HumanCount;

use super::{
    Workload,
    chart::{chart, compact},
    report::{Figures, Latency, Report, duration},
};
use crate::{generate::Order, terminal::count};

/// Errors are the server's words.
fn escape(text: &str) -> String {
    crate::terminal::escape(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn table<const N: usize>(rows: &[[String; N]], has_headings: bool) -> String {
    let row = |(number, cells): (usize, &[String; N])| {
        let cell = |(column, text): (usize, &String)| {
            let tag = if column == 0 || has_headings && number == 0 { "th" } else { "td" };
            format!("<{tag}>{}</{tag}>", escape(text))
        };
        format!("<tr>{}</tr>", String::from_iter(cells.iter().enumerate().map(cell)))
    };
    format!("<table>{}</table>", String::from_iter(rows.iter().enumerate().map(row)))
}

fn describe(workload: &Workload) -> String {
    let Workload { pushes, record_bytes, update_every, seed, .. } = workload;
    let (records, ids) = (
        HumanCount(workload.records.into()),
        if workload.ids == Order::Sorted { "sorted" } else { "scattered" },
    );
    let mut parts = vec![format!("{pushes} × {records} records of {record_bytes} bytes, with {ids} ids")];
    if workload.days > 0 {
        parts
            .push(format!("{} of one record in {update_every}", count(workload.days.into(), "daily update")));
    }
    let alongside = [(workload.small_commits, "small publisher"), (workload.readers, "reader")];
    parts.extend(
        alongside
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, noun)| count((*number).into(), noun)),
    );
    format!("{}; seed {seed}.", parts.join("; "))
}

fn charts(report: &Report) -> String {
    let step = report.step_seconds;
    let each = |value: &dyn Fn(&Figures) -> f64| {
        Vec::from_iter(report.timeline.iter().map(|figures| Some(value(figures))))
    };
    let so_far = |value: fn(&Figures) -> u64| {
        let sums = report.timeline.iter().scan(0, |sum, figures| {
            *sum += value(figures);
            Some(Some(*sum as f64))
        });
        Vec::from_iter(sums)
    };
    let records =
        [("uploaded", so_far(|at| at.records_uploaded)), ("published", so_far(|at| at.records_published))];
    let setbacks = [
        ("refusals", each(&|at| at.refusals as f64 / step)),
        ("errors", each(&|at| at.errors as f64 / step)),
    ];
    let mut charts = chart(
        "Records a second",
        step,
        &[("uploaded", each(&|at| at.records_uploaded as f64 / step))],
        compact,
    ) + &chart("Records so far", step, &records, compact);
    for operation in report.total.latency_ms.keys() {
        let percentile = |part: fn(&Latency) -> f64| {
            Vec::from_iter(report.timeline.iter().map(|at| at.latency_ms.get(operation).map(part)))
        };
        let series = [("p50", percentile(|latency| latency.p50)), ("p99", percentile(|latency| latency.p99))];
        charts += &chart(&format!("{} latency", operation.name()), step, &series, duration);
    }
    charts + &chart("Setbacks a second", step, &setbacks, compact)
}

pub fn page(report: &Report) -> String {
    let problems =
        String::from_iter(report.problems().map(|problem| format!("<li>{}</li>", escape(&problem))));
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Load test of {origin}</title>
<style>{style}</style>
<main>
<h1>Load test of {origin}</h1>
<p>{workload}</p>
<p class="verdict{mood}">{verdict}</p>
<ul>{problems}</ul>
<div class="columns">{summary}{latencies}</div>
<h2>Over time</h2>
<p>Each point covers {step} s. An operation counts when it ends, and its time includes any retries.</p>
<div class="columns">{charts}</div>
</main>
</html>
"#,
        origin = escape(&report.origin),
        style = include_str!("page.css"),
        workload = describe(&report.workload),
        mood = if report.is_sound() { "" } else { " bad" },
        verdict = report.verdict(),
        summary = table(&report.summary(), false),
        latencies = table(&report.latencies(), true),
        step = report.step_seconds,
        charts = charts(report),
    )
}
