//! Each figure that has a target, beside it.

use super::format::{count, figure, table};
use crate::suite::{
    axes::{Case, Operation, Shape, Via},
    plan::{FEW, MEMORY, MILLION},
    results::{Results, Row},
};

const UNTUNED_G: f64 = 1.5;
/// For each standard corpus: G for a first push, G for the update, and megabytes stored.
const STANDARD: [(f64, f64, f64); 2] = [(0.75, 0.25, 100.0), (0.5, 0.08, 103.0)];

#[derive(Clone, Copy)]
enum Bound {
    AtMost(f64),
    AtLeast(f64),
}

fn judge(name: String, measured: Option<f64>, unit: &str, bound: Bound) -> Vec<String> {
    let Some(value) = measured else { return vec![String::new(); 4] };
    let (sign, limit, is_met) = match bound {
        Bound::AtMost(limit) => ('≤', limit, value <= limit),
        Bound::AtLeast(limit) => ('≥', limit, value >= limit),
    };
    let verdict =
        if is_met { "Yes".into() } else { format!("**No**, by {:.0}%", (value / limit - 1.0).abs() * 100.0) };
    vec![name, figure(value) + unit, format!("{sign} {limit}{unit}"), verdict]
}

pub fn targets(results: &Results) -> String {
    use Bound::*;
    use Operation::*;
    let http = |corpus, operation| results.get(Case::embedded(corpus, Via::Http), operation);
    let named = |what: &str, (shape, size): (Shape, u64)| format!("{what}: {} `{shape}`", count(size));
    let cpu = |what, corpus, operation, limit| {
        judge(named(what, corpus), http(corpus, operation).map(Row::cpu_in_g), " G", AtMost(limit))
    };
    let slower = |one: Option<&Row>, other: Option<&Row>| Some(one?.figures.seconds / other?.figures.seconds);
    let (million, mut rows) = ((Shape::Small, MILLION), Vec::new());
    for (corpus, (push, update, stored)) in Shape::STANDARD.into_iter().zip(STANDARD) {
        let megabytes = http(corpus, Push).map(|row| row.figures.stored / 1e6);
        rows.push(cpu("First push", corpus, Push, push));
        rows.push(cpu("Every 500th record updated", corpus, Update, update));
        rows.push(judge(named("Stored", corpus), megabytes, " MB", AtMost(stored)));
    }
    for corpus in MEMORY {
        let peak = http(corpus, Push).map(|row| row.figures.server_peak_mb);
        rows.push(judge(named("Peak memory", corpus), peak, " MB", AtMost(400.0)));
    }
    rows.extend(Shape::UNTUNED.map(|shape| cpu("First push", (shape, MILLION), Push, UNTUNED_G)));
    for (operation, order, least) in [(Push, "in file order", 2.0), (Sorted, "sorted", 1.0)] {
        for corpus in Shape::STANDARD {
            let [peer, ours] =
                [Via::Doltlite, Via::Cli].map(|via| results.get(Case::embedded(corpus, via), operation));
            let name = named(&format!("Speed of `underlay push` against DoltLite, {order}"), corpus);
            rows.push(judge(name, slower(peer, ours), "×", AtLeast(least)));
        }
    }
    for (operation, what) in [(Commit, "A one-record commit"), (Page, "A page"), (Diff, "A one-record diff")]
    {
        let ratio = slower(http(million, operation), http((Shape::Small, FEW), operation));
        rows.push(judge(format!("{what}: time at 1,000,000 against 10,000"), ratio, "×", AtMost(2.0)));
    }
    rows.push(cpu("`records.ndjson.gz`", million, ExportGz, 0.05));
    rows.push(cpu("A full pack", million, Pack, 0.1));
    rows.push(cpu("`records.ndjson`", million, Export, 0.2));
    table(1, &["Figure", "Measured", "Target", "Met"], rows)
}
