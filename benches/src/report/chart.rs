//! The chart: panels of horizontal bars, each panel on a linear scale of its own.

use super::format::{count, figure, time};
use crate::suite::{
    axes::{Case, Operation, Shape, Via},
    plan::MILLION,
    results::Results,
};

const ROW_HEIGHT: usize = 22;
const BARS_START: f64 = 190.0;
const BARS_WIDTH: f64 = 450.0;
const OURS: &str = "#1f6feb";
const OTHERS: &str = "#8c959f";

struct Panel {
    title: String,
    /// The label, value and colour of each.
    bars: Vec<(String, f64, &'static str)>,
    show: fn(f64) -> String,
}

fn race(results: &Results, corpus: (Shape, u64), operation: Operation, title: &str) -> Panel {
    let runners = [
        ("Underlay, HTTP", Via::Http),
        ("Underlay, command line", Via::Cli),
        ("DoltLite", Via::Doltlite),
        ("deltalake", Via::Deltalake),
    ];
    let bars = runners.into_iter().filter_map(|(name, via)| {
        let seconds = results.get(Case::embedded(corpus, via), operation)?.figures.seconds;
        Some((name.into(), seconds, if via.is_peer() { OTHERS } else { OURS }))
    });
    let title = format!("{title}, by the clock: {} {} records", count(corpus.1), corpus.0);
    Panel { title, bars: bars.collect(), show: time }
}

fn shapes(results: &Results) -> Panel {
    let corpora = Shape::STANDARD.into_iter().chain(Shape::UNTUNED.map(|shape| (shape, MILLION)));
    let bars = corpora.filter_map(|corpus| {
        Some((
            corpus.0.to_string(),
            results.get(Case::embedded(corpus, Via::Http), Operation::Push)?.cpu_in_g(),
            OURS,
        ))
    });
    Panel {
        title: "Server CPU for a first push, against gzip -6".into(),
        bars: bars.chain([("gzip -6".into(), 1.0, OTHERS)]).collect(),
        show: |cpu| figure(cpu) + " G",
    }
}

pub fn chart(results: &Results) -> String {
    let [small, works] = Shape::STANDARD;
    let panels = [
        race(results, small, Operation::Push, "First push"),
        race(results, works, Operation::Push, "First push"),
        race(results, small, Operation::Update, "Every 500th record updated"),
        shapes(results),
    ];
    let (mut y, mut marks) = (6, Vec::new());
    for Panel { title, bars, show } in panels.into_iter().filter(|panel| panel.bars.len() > 1) {
        y += ROW_HEIGHT;
        marks.push(format!(r#"<text x="16" y="{y}" font-weight="bold">{title}</text>"#));
        let longest = bars.iter().map(|bar| bar.1).fold(0.0, f64::max);
        for (label, value, colour) in bars {
            y += ROW_HEIGHT;
            let width = (value / longest * BARS_WIDTH).max(1.0);
            marks.extend([
                format!(r#"<text x="{}" y="{y}" text-anchor="end">{label}</text>"#, BARS_START - 8.0),
                format!(
                    r#"<rect x="{BARS_START}" y="{}" width="{width:.0}" height="16" fill="{colour}"/>"#,
                    y - 13
                ),
                format!(r#"<text x="{:.0}" y="{y}">{}</text>"#, BARS_START + width + 6.0, show(value)),
            ]);
        }
        y += ROW_HEIGHT / 2;
    }
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
{}
</svg>
"#,
        y + 6,
        marks.join("\n")
    )
}
