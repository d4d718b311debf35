//! A collection's size over time.

use maud::{Markup, html};
use underlay_protocol::Timestamp;
use underlay_wire::Summary;

use super::{percent, round_step};
use crate::format::{count, size, spell_time};

/// More dots than this would run together.
const MAX_DOTS: usize = 60;
/// The share of the width that the last version keeps, so that its size shows as a step too.
const TAIL: f64 = 0.06;

/// `versions` are newest first. One alone makes no chart.
pub fn chart(versions: &[Summary]) -> Option<Markup> {
    let dated = versions.iter().rev().filter_map(|version| Some((version.created_at.parse().ok()?, version)));
    let dated: Vec<(Timestamp, _)> = dated.collect();
    let [(first, oldest), .., (last, newest)] = dated[..] else { return None };
    let span = last.millis() - first.millis();
    let most = dated.iter().map(|(_, version)| version.total_bytes).max()?.max(1);
    let step = round_step(most, 4);
    let top = most.div_ceil(step).saturating_mul(step);
    let x = |time: Timestamp| percent((time.millis() - first.millis()) as f64 * (1.0 - TAIL), span as f64);
    let y = |bytes: u64| percent((top - bytes) as f64, top as f64);
    let steps = dated.iter().map(|(time, version)| format!("H{}V{}", x(*time), y(version.total_bytes)));
    let line = format!("M0 {}{}H100", y(oldest.total_bytes), String::from_iter(steps));
    let pattern = match span / 1000 {
        ..600 => "%-d %b %Y, %H:%M:%S",
        600..259_200 => "%-d %b %Y, %H:%M",
        _ => "%-d %b %Y",
    };
    let summary = format!(
        "From {} to {} over {}",
        size(oldest.total_bytes),
        size(newest.total_bytes),
        count(dated.len() as u64, "version")
    );
    Some(html! {
        figure.sizes {
            svg role="img" aria-label=(summary) {
                @for bytes in (0..=top / step).map(|line| line * step) {
                    line.grid x2="100%" y1={ (y(bytes)) "%" } y2={ (y(bytes)) "%" } {}
                    text x="-10" y={ (y(bytes)) "%" } dy="4" text-anchor="end" { (size(bytes)) }
                }
                svg viewBox="0 0 100 100" preserveAspectRatio="none" {
                    path.area d={ (line) "V100H0Z" } {}
                    path.line d=(line) {}
                }
                @for (time, version) in dated.iter().filter(|_| dated.len() <= MAX_DOTS) {
                    circle r="4" cx={ (x(*time)) "%" } cy={ (y(version.total_bytes)) "%" } {
                        title { (version.semver) ": " (size(version.total_bytes)) ", " (count(version.record_count, "record")) }
                    }
                }
            }
            figcaption {
                span { b { (oldest.semver) } " " (spell_time(first, pattern)) }
                span { b { (newest.semver) } " " (spell_time(last, pattern)) }
            }
        }
    })
}
