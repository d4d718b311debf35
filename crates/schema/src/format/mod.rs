//! The string formats that the protocol asserts. Each check takes linear time and does not recurse.

mod host;
mod text;
mod time;
mod uri;
mod url;

use crate::pattern;

#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub name: &'static str,
    pub accepts: fn(&str) -> bool,
    /// Steps for every two bytes.
    weight: u8,
}

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        let format = |name, weight, accepts| Self { name, accepts, weight };
        let all = [
            format("date", 1, |text| time::is_date(text.as_bytes())),
            format("time", 1, |text| time::is_time(text.as_bytes(), true)),
            format("iso-time", 1, |text| time::is_time(text.as_bytes(), false)),
            format("date-time", 1, |text| time::is_date_time(text, true)),
            format("iso-date-time", 1, |text| time::is_date_time(text, false)),
            format("duration", 1, time::is_duration),
            format("uri", 1, uri::is_uri),
            format("uri-reference", 2, uri::is_reference),
            format("uri-template", 2, uri::is_template),
            format("url", 4, url::is_url),
            format("email", 2, host::is_email),
            format("hostname", 1, host::is_hostname),
            format("ipv4", 1, |text| host::is_ipv4(text, false)),
            format("ipv6", 1, |text| host::is_ipv6(text, false)),
            format("regex", 8, text::is_regex),
            format("uuid", 1, text::is_uuid),
            format("json-pointer", 1, text::is_pointer),
            format("json-pointer-uri-fragment", 2, uri::is_pointer_fragment),
            format("relative-json-pointer", 1, text::is_relative_pointer),
            format("byte", 1, text::has_base64_line),
        ];
        all.into_iter().find(|format| format.name == name)
    }

    #[inline]
    pub fn cost(&self, text: &str) -> usize {
        text.len() * usize::from(self.weight) / 2
    }
}

/// A set of ASCII characters.
struct Ascii([bool; 256]);

impl Ascii {
    const fn alphanumeric() -> Self {
        Self([false; 256]).and("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")
    }

    const fn and(mut self, more: &str) -> Self {
        let mut index = 0;
        while index < more.len() {
            self.0[more.as_bytes()[index] as usize] = true;
            index += 1;
        }
        self
    }

    #[inline]
    fn spells(&self, text: &str) -> bool {
        text.bytes().all(|byte| self.0[usize::from(byte)])
    }

    /// What follows the longest run of these characters and percent escapes.
    #[inline]
    fn skip_escaped<'a>(&self, text: &'a str) -> &'a str {
        let mut rest = text.as_bytes();
        loop {
            rest = match rest {
                [byte, rest @ ..] if self.0[usize::from(*byte)] => rest,
                [b'%', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => rest,
                _ => return &text[text.len() - rest.len()..],
            };
        }
    }
}

fn skip_digits(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_ascii_digit())
}

/// A run of ASCII digits, and nothing else, as a number.
fn decimal(text: &str) -> Option<u16> {
    text.parse().ok().filter(|_| skip_digits(text).is_empty())
}

fn is_space(character: char) -> bool {
    pattern::SPACES.iter().any(|&(first, last)| (first..=last).contains(&u32::from(character)))
}

fn strip_prefix_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
        .map(|(_, rest)| rest)
}
