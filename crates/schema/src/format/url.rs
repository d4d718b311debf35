//! The `url` format: an http, https or ftp address on the public internet.

use super::{
    host::{is_padded, octets},
    is_space, skip_digits,
};

pub(super) fn is_url(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once("://") else { return false };
    // Letters compare by Unicode case folding, under which the long s is an s.
    if !["http", "https", "ftp", "httpſ"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) {
        return false;
    }
    // Credentials may hold anything but spaces, so the host can follow any `@`. A path has no spaces either,
    // but a host may hold the ones beyond ASCII.
    let first_space = rest.find(is_space).unwrap_or(rest.len());
    let last_space = rest.rfind(is_space);
    let after_credentials = rest[..first_space].match_indices('@').map(|(at, _)| at + 1).filter(|&at| at > 1);
    [0].into_iter().chain(after_credentials).any(|start| {
        // Stopping at the next `@` keeps the whole search linear.
        let end = rest[start..].find(['/', '@']).map_or(rest.len(), |length| start + length);
        !rest[end..].starts_with('@')
            && last_space.is_none_or(|at| at < end)
            && is_host_and_port(&rest[start..end])
    })
}

fn is_host_and_port(text: &str) -> bool {
    let (host, port) = text.split_once(':').unwrap_or((text, "80"));
    (2..=5).contains(&port.len())
        && skip_digits(port).is_empty()
        && (is_domain(host) || is_public_address(host))
}

fn is_domain(host: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphabetic() || ('\u{a1}'..='\u{ffff}').contains(&c);
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| is_letter(c) || c.is_ascii_digit());
    host.rsplit_once('.').is_some_and(|(labels, last)| {
        labels.split(['.', '-']).all(is_word) && last.chars().all(is_letter) && last.chars().nth(1).is_some()
    })
}

fn is_public_address(host: &str) -> bool {
    let Some([first, second, third, last]) = octets(host) else { return false };
    let is_private = matches!((first.1, second.1), (10 | 127, _) | (169, 254) | (192, 168) | (172, 16..=31));
    // The middle octets may be padded to two digits.
    let is_spelled_well = !is_padded(first.0)
        && !is_padded(last.0)
        && [second, third].iter().all(|(digits, _)| digits.len() < 3 || !is_padded(digits));
    is_spelled_well && !is_private && (1..=223).contains(&first.1) && (1..=254).contains(&last.1)
}
