//! The views of the results. Each shows whatever has been measured of it.

use std::collections::BTreeSet;

use clap::ValueEnum;

use super::format::{bytes, count, figure, table, time};
use crate::suite::{
    axes::{Case, Mode, Operation, Shape, Via},
    plan::{MILLION, SIZES},
    results::{Results, Row},
};

const OURS: [Via; 2] = [Via::Http, Via::Cli];

fn unless_zero(value: f64, show: impl Fn(f64) -> String) -> String {
    if value > 0.0 { show(value) } else { String::new() }
}

fn corpus(case: Case) -> String {
    format!("{} `{}`", count(case.size), case.shape)
}

/// Every figure of these rows.
pub fn in_full<'a>(rows: impl Iterator<Item = &'a Row>) -> String {
    let headings = [
        "Operation",
        "Through",
        "By the clock",
        "CPU in G",
        "Server CPU",
        "Client CPU",
        "Server peak",
        "Client peak",
        "Store requests",
        "Written",
        "Kept",
        "Written ÷ changed",
    ];
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|row| (row.operation, row.case));
    let cells = rows.into_iter().map(|row| {
        let (used, megabytes) = (row.figures, |peak| format!("{peak:.0} MB"));
        vec![
            format!("`{}`", row.operation),
            row.case.via.to_string(),
            time(used.seconds),
            figure(row.cpu_in_g()),
            unless_zero(used.server_cpu, time),
            unless_zero(used.client_cpu, time),
            unless_zero(used.server_peak_mb, megabytes),
            unless_zero(used.client_peak_mb, megabytes),
            unless_zero(used.requests.round(), |requests| count(requests as u64)),
            unless_zero(used.written, bytes),
            unless_zero(used.stored, bytes),
            unless_zero(used.written.min(row.changed), |_| figure(used.written / row.changed) + "×"),
        ]
    });
    table(2, &headings, cells)
}

/// One full table for each corpus and mode.
pub fn everything(results: &Results) -> String {
    let group = |row: &Row| Case { via: Via::Http, ..row.case };
    let tables = results.0.chunk_by(|one, other| group(one) == group(other)).map(|rows| {
        let Row { case, g, .. } = rows[0];
        format!("{}, {}; G is {}\n\n{}\n", corpus(case), case.mode, time(g), in_full(rows.iter()))
    });
    tables.collect()
}

pub fn operations(results: &Results) -> String {
    let cases = OURS.map(|via| Case::embedded((Shape::Small, MILLION), via));
    in_full(results.0.iter().filter(|row| cases.contains(&row.case)))
}

/// A row for each of our operations and interfaces, and a column for each of these cases.
fn across(results: &Results, columns: Vec<(String, Case)>, cell: impl Fn(&Row) -> String) -> String {
    let row = |operation: Operation, via: Via| {
        let cells = columns.iter().map(|&(_, case)| results.get(Case { via, ..case }, operation).map(&cell));
        let cells = Vec::from_iter(cells);
        // A lone figure compares with nothing.
        let labels =
            (cells.iter().flatten().count() > 1).then(|| [format!("`{operation}`"), via.to_string()])?;
        Some(labels.into_iter().chain(cells.into_iter().map(Option::unwrap_or_default)).collect())
    };
    let headings = ["Operation", "Through"].into_iter().chain(columns.iter().map(|(name, _)| name.as_str()));
    let rows = Operation::value_variants().iter().flat_map(|&operation| OURS.map(|via| row(operation, via)));
    table(2, &Vec::from_iter(headings), rows.flatten())
}

pub fn sizes(results: &Results) -> String {
    let columns = Mode::value_variants().iter().flat_map(|&mode| {
        let case = move |size| Case { shape: Shape::Small, size, mode, via: Via::Http };
        SIZES.map(|size| (format!("{}, {mode}", count(size)), case(size)))
    });
    across(results, columns.collect(), |row| time(row.figures.seconds))
}

pub fn shapes(results: &Results) -> String {
    let corpora = Shape::STANDARD.into_iter().chain(Shape::UNTUNED.map(|shape| (shape, MILLION)));
    let columns = corpora.map(|corpus| (format!("`{}`", corpus.0), Case::embedded(corpus, Via::Http)));
    // Where the work does not grow with the corpus, a share of G says nothing.
    across(results, columns.collect(), |row| match row.operation {
        Operation::Get
        | Operation::Page
        | Operation::Commit
        | Operation::Diff
        | Operation::History
        | Operation::Fork => time(row.figures.seconds),
        _ => figure(row.cpu_in_g()) + " G",
    })
}

/// Times by the clock, the best in bold, and what a first push leaves on disk and takes in memory.
pub fn peers(results: &Results) -> String {
    let mut rows = Vec::new();
    for standard in Shape::STANDARD {
        let mut add = |name: String, operation, value: fn(&Row) -> f64, show: fn(f64) -> String| {
            let values = Via::value_variants()
                .iter()
                .map(|&via| results.get(Case::embedded(standard, via), operation));
            let values = Vec::from_iter(values.map(|row| row.map(value)));
            let best = values.iter().flatten().copied().fold(f64::INFINITY, f64::min);
            let cell = |value: f64| if value == best { format!("**{}**", show(value)) } else { show(value) };
            if values[OURS.len()..].iter().any(Option::is_some) {
                let cells = values.iter().map(|value| value.map(cell).unwrap_or_default());
                rows.push([format!("`{}`", standard.0), name].into_iter().chain(cells).collect());
            }
        };
        for &operation in Operation::value_variants() {
            add(format!("`{operation}`"), operation, |row| row.figures.seconds, time);
        }
        add("`push`: CPU".into(), Operation::Push, Row::cpu_in_g, |cpu| figure(cpu) + " G");
        let peak = |row: &Row| (row.figures.server_peak_mb + row.figures.client_peak_mb) * 1e6;
        add("`push`: peak memory".into(), Operation::Push, peak, bytes);
        for operation in [Operation::Push, Operation::Update, Operation::Commit] {
            add(format!("`{operation}`: kept"), operation, |row| row.figures.stored, bytes);
        }
    }
    table(2, &["Corpus", "Operation", "HTTP", "Command line", "DoltLite", "deltalake"], rows)
}

pub fn storage(results: &Results) -> String {
    let cases = results
        .0
        .iter()
        .map(|row| row.case)
        .filter(|case| case.mode == Mode::Embedded && case.via != Via::Cli);
    let row = |case: Case| {
        let (first, day) =
            (results.get(case, Operation::Push)?.figures.stored, results.get(case, Operation::Daily)?);
        let (added, system) =
            (day.figures.stored, if case.via.is_peer() { case.via.to_string() } else { "Underlay".into() });
        Some(vec![
            corpus(case),
            system,
            bytes(first),
            bytes(day.changed),
            bytes(added),
            figure(added / day.changed) + "×",
            format!("{}%", figure(added / first * 100.0)),
            bytes(first + added * 365.0),
        ])
    };
    let headings = [
        "Corpus",
        "In",
        "First version",
        "Changed a day",
        "Added a day",
        "Against changed",
        "Against the first version",
        "After a year, projected",
    ];
    let is_shown = |case: &Case| Shape::STANDARD.contains(&(case.shape, case.size)) || case.size >= MILLION;
    table(2, &headings, BTreeSet::from_iter(cases.filter(is_shown)).into_iter().filter_map(row))
}
