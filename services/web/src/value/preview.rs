//! A value on one line.

use std::ops::ControlFlow::{self, Break, Continue};

use maud::{Markup, html};
use underlay_protocol::json::{Kind, Value};

use super::{children, file_of, len};
use crate::{
    format::{clip, split_chars},
    links::Links,
    widgets::short_hash,
};

struct Line {
    text: String,
    /// In characters.
    room: usize,
}

impl Line {
    fn push(&mut self, text: &str) -> ControlFlow<()> {
        let (fits, rest) = split_chars(text, self.room);
        self.text.push_str(fits);
        self.room -= fits.chars().count();
        if rest.is_empty() { Continue(()) } else { Break(()) }
    }

    fn write(&mut self, value: Value<'_>, is_bare: bool) -> ControlFlow<()> {
        let brackets = match value.kind() {
            Kind::Array => ["[", "]"],
            Kind::Object => ["{", "}"],
            Kind::String => return self.push(value.as_str().unwrap_or_default()),
            _ => return self.push(&value.to_canonical()),
        };
        let [open, close] = if is_bare && len(value) > 0 { ["", ""] } else { brackets };
        self.push(open)?;
        for (index, (name, child)) in children(value).enumerate() {
            self.push(if index > 0 { ", " } else { "" })?;
            if let Some(name) = name {
                self.push(name)?;
                self.push(": ")?;
            }
            self.write(child, is_bare && len(value) == 1 && name.is_none())?;
        }
        self.push(close)
    }
}

/// At most `most` characters, without quotation marks or the outermost brackets.
pub fn line(value: Value<'_>, most: usize) -> String {
    let mut line = Line { text: String::new(), room: most };
    if line.write(value, true).is_break() {
        line.text.push('…');
    }
    clip(&line.text, usize::MAX).into()
}

/// A cell of the table of records.
pub fn cell(value: Value<'_>, links: &Links) -> Markup {
    let is_plain = match value.kind() {
        Kind::Array => value.items().next().is_some_and(|item| !super::is_container(item)),
        kind => !matches!(kind, Kind::Object | Kind::Null),
    };
    html! {
        @if let Some(hash) = file_of(value) {
            td { a href=(links.file(hash)) { "File " (short_hash(hash)) } }
        } @else {
            td.num[value.kind() == Kind::Number].muted[!is_plain] { (line(value, 120)) }
        }
    }
}
