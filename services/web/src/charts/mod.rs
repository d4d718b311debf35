//! Charts, as SVG. Places are percentages, so a chart fills any width while its text keeps its size.

pub mod sizes;
pub mod timeline;

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 10_000.0).round().clamp(0.0, 10_000.0) / 100.0 } else { 0.0 }
}

/// The least of 1, 2, 5, 10, 20… that divides `span` into at most `parts`.
fn round_step(span: u64, parts: u64) -> u64 {
    let mut steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    steps.find(|step| span.div_ceil(*step) <= parts).unwrap_or(span)
}
