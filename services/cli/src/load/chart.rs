//! A line chart over time, as SVG.

use std::fmt::Write;

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 210.0;
const LEFT: f64 = 62.0;
const RIGHT: f64 = 18.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 24.0;

/// A name, which must be safe in HTML, and a value for each step that has one.
pub type Series = (&'static str, Vec<Option<f64>>);

/// The least of 1, 2, 5, 10, 20 and so on that divides `most` into at most four parts.
fn tick(most: f64) -> f64 {
    let power = 10f64.powf((most / 4.0).log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power * 4.0 >= most).unwrap_or(10.0)
}

/// A count or a rate, as short as an axis needs it.
pub fn compact(value: f64) -> String {
    let (unit, suffix) = [(1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(unit, _)| value >= *unit)
        .unwrap_or((1.0, ""));
    format!("{}{suffix}", (value / unit * 100.0).round() / 100.0)
}

/// `title` must be safe in HTML. Each value stands in the middle of its step.
pub fn chart(title: &str, step: f64, series: &[Series], spell: fn(f64) -> String) -> String {
    let seconds = step * series.iter().map(|(_, values)| values.len()).max().unwrap_or(0).max(1) as f64;
    let most = series
        .iter()
        .flat_map(|(_, values)| values.iter().flatten())
        .fold(1.0, |most: f64, value| most.max(*value));
    let (across, up) = (tick(seconds / 2.0), tick(most));
    let lines = (most / up).ceil();
    let x = |time: f64| LEFT + time / seconds * (WIDTH - LEFT - RIGHT);
    let y = |value: f64| HEIGHT - BOTTOM - value / (lines * up) * (HEIGHT - BOTTOM - TOP);

    let mut svg = format!("<figure><figcaption><b>{title}</b>");
    for (index, (name, _)) in series.iter().enumerate() {
        let _ = write!(svg, r#" <span class="s{index}">{name}</span>"#);
    }
    let _ = write!(
        svg,
        r#"</figcaption><svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}, over time">"#
    );
    for value in (0..=lines as u32).map(|line| f64::from(line) * up) {
        let (at, label) = (y(value), if value == 0.0 { "0".into() } else { spell(value) });
        let _ = write!(svg, r#"<path class="grid" d="M{LEFT} {at:.1}H{}"/>"#, WIDTH - RIGHT);
        let _ =
            write!(svg, r#"<text x="{}" y="{:.1}" text-anchor="end">{label}</text>"#, LEFT - 6.0, at + 4.0);
    }
    for time in (0..=(seconds / across) as u32).map(|mark| f64::from(mark) * across) {
        let _ = write!(
            svg,
            r#"<text x="{:.1}" y="{}" text-anchor="middle">{} s</text>"#,
            x(time),
            HEIGHT - 6.0,
            compact(time)
        );
    }
    for (index, (name, values)) in series.iter().enumerate() {
        let points =
            (0u32..).zip(values).filter_map(|(at, value)| Some(((f64::from(at) + 0.5) * step, (*value)?)));
        let path =
            Vec::from_iter(points.clone().map(|(time, value)| format!("{:.1},{:.1}", x(time), y(value))));
        let _ = write!(svg, r#"<g class="s{index}"><polyline points="{}"/>"#, path.join(" "));
        for (time, value) in points {
            let tip = format!("{name} at {} s: {}", compact(time), spell(value));
            let _ = write!(
                svg,
                r#"<circle cx="{:.1}" cy="{:.1}" r="1.8"><title>{tip}</title></circle>"#,
                x(time),
                y(value)
            );
        }
        svg.push_str("</g>");
    }
    svg + "</svg></figure>"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_have_round_numbers() {
        assert_eq!(
            [1.0, 4.0, 7.0, 30.0, 1_900_000.0].map(|most| compact(tick(most))),
            ["0.5", "1", "2", "10", "500k"]
        );
    }
}
