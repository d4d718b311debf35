//! Which fields differ between two values.

use maud::{Markup, html};
use underlay_protocol::json::{Kind, Value};

use super::{FieldPath, len, preview};
use crate::format::{clip, visible};

const MAX_FIELDS: usize = 30;
/// Characters shown of a value, and of what two texts share on either side of where they differ.
const VALUE_CHARS: usize = 300;
const CONTEXT_CHARS: usize = 60;

struct Changed<'a> {
    path: FieldPath,
    before: Option<Value<'a>>,
    after: Option<Value<'a>>,
}

/// Stored text is canonical, so values that are equal are spelt alike.
fn is_same(a: Value<'_>, b: Value<'_>) -> bool {
    a.text_len() == b.text_len() && a.to_canonical() == b.to_canonical()
}

/// Stops one past `MAX_FIELDS`.
fn find<'a>(
    path: FieldPath,
    before: Option<Value<'a>>,
    after: Option<Value<'a>>,
    found: &mut Vec<Changed<'a>>,
) {
    let mut descend = |name, index, before: Option<Value<'a>>, after| {
        if found.len() <= MAX_FIELDS && !before.zip(after).is_some_and(|(a, b)| is_same(a, b)) {
            find(path.join(name, index), before, after, found);
        }
    };
    match before.zip(after).filter(|(old, new)| old.kind() == new.kind()) {
        Some((old, new)) if old.kind() == Kind::Object => {
            new.members().for_each(|(name, value)| descend(Some(name), 0, old.get(name), Some(value)));
            let gone = old.members().filter(|(name, _)| new.get(name).is_none());
            gone.for_each(|(name, value)| descend(Some(name), 0, Some(value), None));
        }
        Some((old, new)) if old.kind() == Kind::Array => {
            // Leaving out the common end makes one insertion one change.
            let from_end = |list: Value<'a>, back| list.items().nth(len(list) - back);
            let agree = |back: &usize| {
                from_end(old, *back).zip(from_end(new, *back)).is_some_and(|(a, b)| is_same(a, b))
            };
            let common = (1..=len(old).min(len(new))).take_while(agree).count();
            let [mut olds, mut news] = [old, new].map(|list| list.items().take(len(list) - common));
            (0..olds.len().max(news.len())).for_each(|index| descend(None, index, olds.next(), news.next()));
        }
        _ => found.push(Changed { path, before, after }),
    }
}

/// `text`, with the words in which it differs from `other` marked.
fn marked(text: &str, other: &str) -> Markup {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    let start = shared(&mut text.chars().zip(other.chars()));
    let end = text.len() - shared(&mut text[start..].chars().rev().zip(other[start..].chars().rev()));
    let word = |chars: &mut dyn Iterator<Item = char>| -> usize {
        chars.take(20).take_while(|character| character.is_alphanumeric()).map(char::len_utf8).sum()
    };
    let (start, end) = (start - word(&mut text[..start].chars().rev()), end + word(&mut text[end..].chars()));
    let lead = text[..start].char_indices().nth_back(CONTEXT_CHARS).map_or(0, |(at, _)| at);
    html! {
        @if lead > 0 { "…" }
        (visible(&text[lead..start]))
        @if start < end { mark { (clip(&text[start..end], VALUE_CHARS)) } }
        (clip(&text[end..], CONTEXT_CHARS))
    }
}

fn side(value: Value<'_>, other: Option<Value<'_>>) -> Markup {
    // Without quotation marks, 1 and "1" would look the same.
    let is_quoted = value
        .as_str()
        .is_some_and(|text| text.is_empty() || other.is_some_and(|other| other.as_str().is_none()));
    let quote = if is_quoted { "\"" } else { "" };
    let is_list = value.kind() == Kind::Array && len(value) > 0;
    let [open, close] = if is_list { ["[", "]"] } else { [quote; 2] };
    html! {
        (open)
        @match value.as_str().zip(other.and_then(Value::as_str)) {
            Some((text, other)) => (marked(text, other)),
            None => (preview::line(value, VALUE_CHARS)),
        }
        (close)
    }
}

/// The fields that differ, each as it was and as it is.
pub fn table(before: Value<'_>, after: Value<'_>) -> Markup {
    let mut found = Vec::new();
    find(FieldPath::default(), Some(before), Some(after), &mut found);
    html! {
        dl.changes {
            @for Changed { path, before, after } in found.iter().take(MAX_FIELDS) {
                div {
                    dt { @if path.0.is_empty() { "The whole value" } @else { (path.0) } }
                    dd {
                        @if let Some(value) = before { del { (side(*value, *after)) } }
                        @if let Some(value) = after { ins { (side(*value, *before)) } }
                    }
                }
            }
        }
        @if found.len() > MAX_FIELDS { p.aside { "More fields differ than these " (MAX_FIELDS) "." } }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use underlay_protocol::json::Tape;

    use super::*;
    use crate::value::parse;

    fn paths(before: &str, after: &str) -> Vec<String> {
        let (mut old, mut new, mut found) = (Tape::default(), Tape::default(), Vec::new());
        let (old, new) = (parse(&mut old, before.as_bytes()).ok(), parse(&mut new, after.as_bytes()).ok());
        find(FieldPath::default(), old, new, &mut found);
        let sign = |side: Option<Value<'_>>, sign| side.map_or("", |_| sign);
        found
            .iter()
            .map(|it| format!("{}{}{}", sign(it.before, "-"), sign(it.after, "+"), it.path.0))
            .collect()
    }

    #[test]
    fn only_what_differs_is_named() {
        let (before, after) =
            (r#"{"a":{"b":1,"c":2},"d":1,"e":"1"}"#, r#"{"a":{"b":1,"c":3},"e":1,"f":null}"#);
        assert_eq!(paths(before, after), ["-+a.c", "-+e", "+f", "-d"]);
        assert_eq!(paths("[1,2,3,4]", "[1,9,2,3,4]"), ["+[1]"]);
        assert_eq!(paths(r#"[{"a":1},2]"#, r#"[{"a":2}]"#), ["-+[0].a", "-[1]"]);
        assert_eq!(paths("[]", "{}"), ["-+"]);
    }

    #[test]
    fn a_change_deep_in_a_long_text_is_what_is_shown() {
        let text = |word| format!("{}{word}{}", "é ".repeat(9000), " z".repeat(9000));
        let shown = marked(&text("cart"), &text("card")).0;
        assert!(shown.contains("<mark>cart</mark>") && shown.len() < 300, "{shown}");
    }

    proptest! {
        #[test]
        fn marking_keeps_short_text_whole(text in "[aé😀 ]{0,12}", other in "[aè😁 ]{0,12}") {
            prop_assert_eq!(marked(&text, &other).0.replace("<mark>", "").replace("</mark>", ""), text);
        }
    }
}
