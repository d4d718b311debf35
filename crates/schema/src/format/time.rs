//! Dates, times and durations.

use super::{is_space, skip_digits};

#[inline]
fn two_digits(tens: u8, ones: u8) -> Option<i32> {
    (tens.is_ascii_digit() && ones.is_ascii_digit())
        .then(|| i32::from(tens - b'0') * 10 + i32::from(ones - b'0'))
}

pub(super) fn is_date(text: &[u8]) -> bool {
    let &[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2] = text else { return false };
    let (Some(century), Some(year), Some(month), Some(day)) =
        (two_digits(c1, c2), two_digits(y1, y2), two_digits(m1, m2), two_digits(d1, d2))
    else {
        return false;
    };
    let days = match month {
        2 => 28 + i32::from(if year == 0 { century } else { year } % 4 == 0),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    (1..=days).contains(&day)
}

/// A zone's hours and minutes ahead of UTC.
fn offset(zone: &[u8], required: bool) -> Option<(i32, i32)> {
    let (sign, hours, minutes) = match *zone {
        [] if !required => return Some((0, 0)),
        [b'Z' | b'z'] => return Some((0, 0)),
        [sign, h1, h2] => (sign, two_digits(h1, h2)?, 0),
        [sign, h1, h2, m1, m2] | [sign, h1, h2, b':', m1, m2] => {
            (sign, two_digits(h1, h2)?, two_digits(m1, m2)?)
        }
        _ => return None,
    };
    match sign {
        _ if hours > 23 || minutes > 59 => None,
        b'+' => Some((hours, minutes)),
        b'-' => Some((-hours, -minutes)),
        _ => None,
    }
}

pub(super) fn is_time(text: &[u8], zone_required: bool) -> bool {
    let &[h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..] = text else { return false };
    let fraction = match rest {
        [b'.', digits @ ..] => digits.iter().take_while(|byte| byte.is_ascii_digit()).count(),
        _ => 0,
    };
    let (seconds, zone) = text[6..].split_at(if fraction == 0 { 2 } else { 3 + fraction });
    let (Some(hour), Some(minute), Some(mut second), Some((zone_hours, zone_minutes))) =
        (two_digits(h1, h2), two_digits(m1, m2), two_digits(s1, s2), offset(zone, zone_required))
    else {
        return false;
    };
    // Seconds compare as binary64, where a long enough run of nines rounds up.
    if fraction > 13 && second >= 59 {
        second = str::from_utf8(seconds)
            .ok()
            .and_then(|text| text.parse::<f64>().ok())
            .map_or(second, |x| x as i32);
    }
    if hour < 24 && minute < 60 && second < 60 {
        return true;
    }
    let utc_minute = minute - zone_minutes;
    let utc_hour = hour - zone_hours - i32::from(utc_minute < 0);
    second <= 60 && matches!(utc_hour, 23 | -1) && matches!(utc_minute, 59 | -1)
}

pub(super) fn is_date_time(text: &str, zone_required: bool) -> bool {
    let Some((date, rest)) = text.split_at_checked("YYYY-MM-DD".len()) else { return false };
    let time = rest.strip_prefix(|joint| matches!(joint, 'T' | 't') || is_space(joint));
    is_date(date.as_bytes()) && time.is_some_and(|time| is_time(time.as_bytes(), zone_required))
}

/// Whether `text` is whole numbers, each followed by one of `units`, in that order.
fn is_amounts(text: &str, units: &str) -> bool {
    let after =
        |rest, unit| skip_digits(rest).strip_prefix(unit).filter(|after| after.len() + 1 < str::len(rest));
    units.chars().fold(text, |rest, unit| after(rest, unit).unwrap_or(rest)).is_empty()
}

pub(super) fn is_duration(text: &str) -> bool {
    let Some(amounts) = text.strip_prefix('P').filter(|amounts| !amounts.is_empty()) else { return false };
    match amounts.split_once('T') {
        Some((date, time)) => !time.is_empty() && is_amounts(date, "YMD") && is_amounts(time, "HMS"),
        None => is_amounts(amounts, "YMD") || is_amounts(amounts, "W"),
    }
}
