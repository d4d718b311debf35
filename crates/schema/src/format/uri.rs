//! URIs, references and templates.
//!
//! The protocol takes its verdicts from ajv-formats, which departs from RFC 3986 in small ways: one slash can
//! introduce an authority, a URI needs something between its scheme and its query, and a reference may hold
//! double quotes and a colon in its first segment.

use super::{Ascii, decimal, host::is_ipv6, skip_digits, text::is_pointer};

const UNRESERVED_AND_DELIMITERS: Ascii = Ascii::alphanumeric().and("-._~!$&'()*+,;=");
const SCHEME: &Ascii = &Ascii::alphanumeric().and("+-.");
const USER: &Ascii = &UNRESERVED_AND_DELIMITERS.and(":");
const PATH: &Ascii = &UNRESERVED_AND_DELIMITERS.and(":@/");
const URI_TAIL: &Ascii = &UNRESERVED_AND_DELIMITERS.and(":@/?");
const REFERENCE_TAIL: &Ascii = &UNRESERVED_AND_DELIMITERS.and(":@/?\"");
const VARIABLE: &Ascii = &Ascii::alphanumeric().and("_");

fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_at(text.bytes().position(|byte| byte == b':')?);
    (scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && SCHEME.spells(scheme)).then(|| &rest[1..])
}

/// Whether `text` is a path, a query and a fragment, made of `allowed`.
fn is_tail(text: &str, allowed: &Ascii) -> bool {
    let rest = allowed.skip_escaped(text);
    rest.is_empty()
        || rest.strip_prefix('#').is_some_and(|fragment| allowed.skip_escaped(fragment).is_empty())
}

/// What follows an authority whose host is in brackets. Any other authority also reads as a path.
fn after_bracketed_authority(text: &str) -> Option<&str> {
    let authority = text.strip_prefix("//").or_else(|| text.strip_prefix('/'))?;
    let host = USER.skip_escaped(authority).strip_prefix('@').unwrap_or(authority);
    let (address, rest) = host.strip_prefix('[')?.split_once(']')?;
    let is_future = address.strip_prefix(['v', 'V']).and_then(|rest| rest.split_once('.')).is_some_and(
        |(version, rest)| {
            !version.is_empty()
                && version.bytes().all(|b| b.is_ascii_hexdigit())
                && !rest.is_empty()
                && USER.spells(rest)
        },
    );
    let rest = rest.strip_prefix(':').map_or(rest, skip_digits);
    ((is_future || is_ipv6(address, true)) && (rest.is_empty() || rest.starts_with(['/', '?', '#'])))
        .then_some(rest)
}

fn is_after_scheme(text: &str, allowed: &Ascii) -> bool {
    is_tail(text, allowed) || after_bracketed_authority(text).is_some_and(|rest| is_tail(rest, allowed))
}

pub(super) fn is_uri(text: &str) -> bool {
    after_scheme(text).is_some_and(|rest| {
        !rest.is_empty() && !rest.starts_with(['?', '#']) && is_after_scheme(rest, URI_TAIL)
    })
}

pub(super) fn is_reference(text: &str) -> bool {
    is_after_scheme(after_scheme(text).unwrap_or(text), REFERENCE_TAIL)
}

pub(super) fn is_pointer_fragment(text: &str) -> bool {
    text.strip_prefix('#').is_some_and(|pointer| is_pointer(pointer) && PATH.skip_escaped(pointer).is_empty())
}

fn is_variable(text: &str) -> bool {
    let modifier = VARIABLE.skip_escaped(text);
    let is_length =
        |digits: &str| !digits.starts_with('0') && decimal(digits).is_some_and(|length| length < 10_000);
    modifier.len() < text.len()
        && (matches!(modifier, "" | "*") || modifier.strip_prefix(':').is_some_and(is_length))
}

pub(super) fn is_template(text: &str) -> bool {
    const LITERAL: &Ascii = &Ascii::alphanumeric().and("!#$&()*+,-./:;=?@[]_~\x7f");
    let mut rest = text;
    loop {
        rest = LITERAL.skip_escaped(rest);
        if let Some(after) = rest.strip_prefix(|c: char| !c.is_ascii()) {
            rest = after;
            continue;
        }
        let Some((expression, after)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) else {
            return rest.is_empty();
        };
        let variables = expression.strip_prefix(|c| "+#./;?&=,!@|".contains(c)).unwrap_or(expression);
        if !variables.split(',').all(is_variable) {
            return false;
        }
        rest = after;
    }
}
