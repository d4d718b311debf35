//! Numbers, sizes, times and long text, for reading.

use std::borrow::Cow;

use maud::{Markup, html};
use underlay_protocol::Timestamp;

/// "5,500,000".
pub fn number(value: u64) -> String {
    match value / 1000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", number(thousands), value % 1000),
    }
}

/// "1 record", "3,532 records".
pub fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// "196 B", "3.4 MB", "310 MB".
pub fn size(bytes: u64) -> String {
    let (mut value, mut unit) = (bytes as f64, "B");
    for larger in ["kB", "MB", "GB", "TB", "PB", "EB"] {
        if value >= 999.5 {
            (value, unit) = (value / 1000.0, larger);
        }
    }
    let digits = format!("{value:.*}", usize::from(value < 99.95));
    format!("{}\u{a0}{unit}", digits.trim_end_matches(".0"))
}

/// "350 ms", "12.5 s", "3 min 20 s", "2 h".
pub fn duration(millis: u64) -> String {
    let both = |large, large_unit, small, small_unit| match small {
        0 => format!("{large}\u{a0}{large_unit}"),
        _ => format!("{large}\u{a0}{large_unit} {small}\u{a0}{small_unit}"),
    };
    match millis / 1000 {
        0 if millis > 0 => format!("{millis}\u{a0}ms"),
        0..60 => format!("{}\u{a0}s", (millis / 100) as f64 / 10.0),
        seconds @ 60..3600 => both(seconds / 60, "min", seconds % 60, "s"),
        seconds => both(seconds / 3600, "h", seconds / 60 % 60, "min"),
    }
}

/// "+12", "−3", or nothing for no change.
pub fn change(before: u64, after: u64, spell: fn(u64) -> String) -> String {
    match after.cmp(&before) {
        std::cmp::Ordering::Greater => format!("+{}", spell(after - before)),
        std::cmp::Ordering::Less => format!("−{}", spell(before - after)),
        std::cmp::Ordering::Equal => String::new(),
    }
}

pub fn spell_time(time: Timestamp, pattern: &str) -> String {
    jiff::Timestamp::from_millisecond(time.millis()).unwrap_or_default().strftime(pattern).to_string()
}

/// A time as a log entry has it, which another writer may have spelt in any way.
pub fn moment(written: &str) -> Markup {
    html! {
        @match written.parse::<Timestamp>() {
            Ok(time) => time datetime=(time) { (spell_time(time, "%-d %b %Y, %H:%M")) },
            Err(_) => (clip(written, 40)),
        }
    }
}

/// "3 hours ago", or the date after a month.
pub fn ago(time: Timestamp, now: Timestamp) -> Markup {
    let text = match (now.millis() - time.millis()).max(0) as u64 / 60_000 {
        0 => "just now".to_owned(),
        minutes @ 1..60 => count(minutes, "minute") + " ago",
        minutes @ 60..1440 => count(minutes / 60, "hour") + " ago",
        minutes @ 1440..43_200 => count(minutes / 1440, "day") + " ago",
        _ => spell_time(time, "%-d %b %Y"),
    };
    html! { time datetime=(time) title=(spell_time(time, "%-d %b %Y, %H:%M:%S UTC")) { (text) } }
}

/// The first `most` characters, and the rest.
pub fn split_chars(text: &str, most: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(most).map_or(text.len(), |(at, _)| at))
}

/// Text that a browser would drop, or that would reorder its neighbours, gets a visible stand-in.
pub fn visible(text: &str) -> Cow<'_, str> {
    let stand_in = |character| match character {
        '\t' | '\n' | '\r' => None,
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(character)),
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => Some('\u{fffd}'),
        _ => None,
    };
    if text.chars().all(|character| stand_in(character).is_none()) {
        return text.into();
    }
    text.chars().map(|character| stand_in(character).unwrap_or(character)).collect()
}

/// At most `most` characters, then an ellipsis.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match split_chars(text, most) {
        (whole, "") => visible(whole),
        (start, _) => format!("{}…", visible(start)).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_shows_a_thousand_of_a_unit() {
        let sizes = [0, 999, 1000, 1049, 99_960, 999_499, 999_500, 3_428_983, u64::MAX];
        let spelt = sizes.map(|bytes| size(bytes).replace('\u{a0}', " "));
        assert_eq!(spelt, ["0 B", "999 B", "1 kB", "1 kB", "100 kB", "999 kB", "1 MB", "3.4 MB", "18.4 EB"]);
        assert_eq!([0, 1000, 5_500_007].map(number), ["0", "1,000", "5,500,007"]);
    }

    #[test]
    fn clipping_counts_characters_and_shows_controls() {
        assert_eq!([clip("née\0", 4), clip("née\0", 2), clip("a\u{202e}b", 9)], ["née␀", "né…", "a�b"]);
    }
}
