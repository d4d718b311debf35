//! Host names, addresses and mailboxes.

use super::{Ascii, decimal};

const LABEL: &Ascii = &Ascii::alphanumeric().and("-");
const ATOM: &Ascii = &Ascii::alphanumeric().and("!#$%&'*+-/=?^_`{|}~");

fn is_label(label: &str) -> bool {
    !label.is_empty() && !label.starts_with('-') && !label.ends_with('-') && LABEL.spells(label)
}

pub(super) fn is_hostname(text: &str) -> bool {
    let name = text.strip_suffix('.').unwrap_or(text);
    name.len() <= 253 && name.split('.').all(|label| label.len() <= 63 && is_label(label))
}

pub(super) fn is_email(text: &str) -> bool {
    text.split_once('@').is_some_and(|(local, domain)| {
        local.split('.').all(|atom| !atom.is_empty() && ATOM.spells(atom))
            && domain.contains('.')
            && domain.split('.').all(is_label)
    })
}

/// The parts of a dotted quad, each of up to three digits, and their values.
pub(super) fn octets(text: &str) -> Option<[(&str, u8); 4]> {
    let mut parts = text.split('.');
    let mut next = || {
        let part = parts.next().filter(|part| part.len() <= 3)?;
        Some((part, u8::try_from(decimal(part)?).ok()?))
    };
    let octets = [next()?, next()?, next()?, next()?];
    parts.next().is_none().then_some(octets)
}

pub(super) fn is_padded(digits: &str) -> bool {
    digits.len() > 1 && digits.starts_with('0')
}

pub(super) fn is_ipv4(text: &str, allow_padding: bool) -> bool {
    octets(text).is_some_and(|octets| allow_padding || !octets.iter().any(|(digits, _)| is_padded(digits)))
}

/// `allow_padding` is for an IPv4 tail.
pub(super) fn is_ipv6(text: &str, allow_padding: bool) -> bool {
    // How many 16-bit groups a side of `::` spells.
    let groups = |side: &str, is_last: bool| {
        if side.is_empty() {
            return Some(0);
        }
        side.rsplit(':').take(9).try_fold(0, |count, group| {
            if (1..=4).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                return Some(count + 1);
            }
            (is_last && count == 0 && is_ipv4(group, allow_padding)).then_some(2)
        })
    };
    match text.split_once("::") {
        Some((left, right)) => groups(left, false).zip(groups(right, true)).is_some_and(|(a, b)| a + b < 8),
        None => groups(text, true) == Some(8),
    }
}
