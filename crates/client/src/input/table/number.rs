//! Reads a cell as a number, in one notation or another.

use crate::input::Decimal;

/// Binary64 holds every whole number of this many digits.
const SAFE_DIGITS: usize = 15;
/// Binary64 is never printed with more significant digits than this.
const PRINTED_DIGITS: usize = 17;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    Whole,
    Fraction,
    /// A number only if the schema says so: too many digits to keep, or as likely a code (`12E3`).
    Doubtful,
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Cuts before the first byte that `is_next` accepts, which must start a character.
fn split_before(text: &str, is_next: impl Fn(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().position(is_next).unwrap_or(text.len()))
}

/// Appends the cell as a JSON number. With no `decimal`, the mark is a point and nothing groups thousands.
///
/// A leading zero or plus sign marks a code or a telephone number, so that is never a number.
pub(super) fn read(cell: &str, decimal: Option<Decimal>, out: &mut String) -> Option<Reading> {
    let (mark, separators): (char, &[char]) = match decimal {
        None => ('.', &[]),
        Some(Decimal::Point) => ('.', &[',', '\'', '’', '\u{a0}', '\u{202f}']),
        Some(Decimal::Comma) => (',', &['.', '\'', '’', '\u{a0}', '\u{202f}']),
    };
    let unsigned = cell.strip_prefix('-').unwrap_or(cell);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
        return None;
    }
    let (mantissa, exponent) = split_before(unsigned, |byte| matches!(byte, b'e' | b'E'));
    let (whole, marked) = split_before(mantissa, |byte| char::from(byte) == mark);
    let fraction = marked.get(1..).unwrap_or_default();
    let power = exponent.get(1..).map(|power| power.strip_prefix(['+', '-']).unwrap_or(power));
    let (first, grouped) = split_before(whole, |byte| !byte.is_ascii_digit());
    let groups = || grouped.split(separators).skip(1);
    let is_sound = (grouped.is_empty() || grouped.starts_with(separators) && (1..=3).contains(&first.len()))
        && is_digits(fraction)
        && fraction.is_empty() == marked.is_empty()
        && power.is_none_or(|power| !power.is_empty() && is_digits(power))
        && (whole == "0" || !whole.starts_with('0'))
        && (grouped.is_empty() || groups().all(|group| group.len() == 3 && is_digits(group)));
    if !is_sound {
        return None;
    }

    let start = out.len();
    out.push_str(&cell[..cell.len() - unsigned.len()]);
    let digits_start = out.len();
    out.push_str(if whole.is_empty() { "0" } else { first });
    if !grouped.is_empty() {
        out.extend(groups());
    }
    let whole_digits = out.len() - digits_start;
    if !fraction.is_empty() {
        out.extend([".", fraction]);
    }
    out.push_str(exponent);

    let fraction_digits = fraction.trim_end_matches('0');
    let is_zero_whole = matches!(whole, "" | "0");
    let is_sure = if exponent.is_empty() {
        let significant = if is_zero_whole {
            fraction_digits.trim_start_matches('0').len()
        } else {
            whole_digits + fraction_digits.len()
        };
        whole_digits <= SAFE_DIGITS && significant <= PRINTED_DIGITS
    } else {
        let fits =
            is_zero_whole && fraction_digits.is_empty() || out[start..].parse().is_ok_and(f64::is_normal);
        fits && (!fraction.is_empty() || exponent.contains(['+', '-']))
    };
    Some(match (is_sure, exponent.is_empty() && fraction_digits.is_empty()) {
        (false, _) => Reading::Doubtful,
        (true, true) => Reading::Whole,
        (true, false) => Reading::Fraction,
    })
}

#[cfg(test)]
mod tests {
    use super::{Reading::*, *};

    fn reading(cell: &str, decimal: Option<Decimal>) -> Option<(Reading, String)> {
        let mut json = String::new();
        read(cell, decimal, &mut json).map(|reading| (reading, json))
    }

    #[test]
    fn numbers_are_read_in_their_notation() {
        for (cell, decimal, expected, json) in [
            ("0", None, Whole, "0"),
            ("-12.0", None, Whole, "-12.0"),
            ("-.5", None, Fraction, "-0.5"),
            ("1.5777777777770001", None, Fraction, "1.5777777777770001"),
            ("1.93E+03", None, Fraction, "1.93E+03"),
            ("1,234,567.5", Some(Decimal::Point), Fraction, "1234567.5"),
            ("1.234,5", Some(Decimal::Comma), Fraction, "1234.5"),
            ("1\u{a0}234", Some(Decimal::Comma), Whole, "1234"),
            ("12E3", None, Doubtful, "12E3"),
            ("1e-400", None, Doubtful, "1e-400"),
            ("1234567890123456", None, Doubtful, "1234567890123456"),
            ("0.123456789012345678", None, Doubtful, "0.123456789012345678"),
        ] {
            assert_eq!(reading(cell, decimal), Some((expected, json.to_owned())), "{cell}");
        }
    }

    #[test]
    fn codes_and_dates_are_not_numbers() {
        for cell in [
            "01001",
            "+4930",
            "-",
            ".",
            "1.",
            "1e",
            "1.2.3",
            "2024-01-02",
            "01.02.2024",
            "1,23,4",
            "NaN",
            "１２",
        ] {
            for decimal in [None, Some(Decimal::Point), Some(Decimal::Comma)] {
                assert_eq!(reading(cell, decimal), None, "{cell}");
            }
        }
    }
}
