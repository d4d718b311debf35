//! UUIDs, JSON pointers, base64 and regular expressions.

use super::{Ascii, host::is_padded, skip_digits, strip_prefix_any_case};
use crate::pattern;

pub(super) fn is_uuid(text: &str) -> bool {
    let uuid = strip_prefix_any_case(text, "urn:uuid:").unwrap_or(text);
    let fits = |(at, byte): (usize, u8)| match at {
        8 | 13 | 18 | 23 => byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    uuid.len() == 36 && uuid.bytes().enumerate().all(fits)
}

pub(super) fn is_pointer(text: &str) -> bool {
    text.is_empty()
        || text.starts_with('/') && text.split('~').skip(1).all(|after| after.starts_with(['0', '1']))
}

pub(super) fn is_relative_pointer(text: &str) -> bool {
    let rest = skip_digits(text);
    let levels = &text[..text.len() - rest.len()];
    !levels.is_empty() && !is_padded(levels) && (rest == "#" || is_pointer(rest))
}

pub(super) fn has_base64_line(text: &str) -> bool {
    const DIGITS: &Ascii = &Ascii::alphanumeric().and("+/");
    text.split(pattern::LINE_ENDS).any(|line| {
        let digits = line.strip_suffix("==").or_else(|| line.strip_suffix('=')).unwrap_or(line);
        line.len().is_multiple_of(4) && DIGITS.spells(digits)
    })
}

pub(super) fn is_regex(text: &str) -> bool {
    // `\Z` is an anchor in other dialects, and would silently mean the letter here.
    let has_anchor = text.as_bytes().windows(3).any(|three| three[0] != b'\\' && three[1..] == *b"\\Z");
    !has_anchor && pattern::compiles_without_unicode(text)
}
