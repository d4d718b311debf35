//! A value as nested lists of fields. What does not fit is counted, and linked to where there is a page for it.

use maud::{Markup, html};
use underlay_protocol::json::{Kind, Value};

use super::{FieldPath, children, file_of, is_container, len, tally};
use crate::{
    format::{clip, count, split_chars, visible},
    links::{Href, Links, is_web},
    widgets::short_hash,
};

/// Roughly the bytes of markup that a value takes besides its text. It bounds how many are shown.
const VALUE_COST: usize = 100;
/// How much of a value is shown where it is only a part of what is being looked at.
const NESTED_CHILDREN: usize = 50;
const NESTED_CHARS: usize = 2000;
/// A list of items up to this long runs on from left to right.
const TAG_BYTES: usize = 60;
const OPEN_DEPTH: usize = 3;
const MAX_DEPTH: usize = 8;

pub struct Tree<'a> {
    links: &'a Links,
    /// The page that shows any part of this value, given `at` and `skip`.
    zoom: Option<Href>,
    /// In bytes.
    room: usize,
    /// The position of each child on the way down from the whole value.
    at: Vec<usize>,
    /// How much of that leads to the part that is being looked at.
    start: usize,
}

/// The part of `value` at these positions, and its name.
pub fn part<'a>(value: Value<'a>, at: &[usize]) -> Option<(Value<'a>, FieldPath)> {
    at.iter().try_fold((value, FieldPath::default()), |(value, path), &index| {
        children(value).nth(index).map(|(name, child)| (child, path.join(name, index)))
    })
}

/// Short enough to read as one line.
fn is_flat_list(value: Value<'_>) -> bool {
    let is_flat = |item| !is_container(item) || is_flat_list(item);
    value.kind() == Kind::Array
        && value.text_len() <= 60
        && value.items().all(|item| item.kind() != Kind::String && is_flat(item))
}

impl<'a> Tree<'a> {
    pub fn new(links: &'a Links, room: usize) -> Self {
        Self { links, zoom: None, room, at: Vec::new(), start: 0 }
    }

    /// For the part at `at` of a value that has a page of its own.
    pub fn zooming(self, page: Href, at: Vec<usize>) -> Self {
        Self { zoom: Some(page), start: at.len(), at, ..self }
    }

    fn depth(&self) -> usize {
        self.at.len() - self.start
    }

    fn more(&self, what: String, skip: usize) -> Markup {
        let at: Vec<_> = self.at.iter().map(ToString::to_string).collect();
        html! {
            @match &self.zoom {
                Some(page) => a.more rel="nofollow" href=(page.clone().with("at", at.join(".")).with("skip", skip)) { (what) " more" },
                None => span.more { (what) " more" },
            }
        }
    }

    fn string(&mut self, text: &str, skip: usize) -> Markup {
        let most = if self.depth() == 0 { self.room / 4 } else { NESTED_CHARS.min(self.room.max(80)) };
        let (shown, rest) = split_chars(split_chars(text, skip).1, most);
        self.room = self.room.saturating_sub(shown.len());
        html! {
            @if text.is_empty() {
                span.literal { "\"\"" }
            } @else if shown == text && is_web(text) && !text.contains(char::is_whitespace) {
                a.text rel="nofollow ugc" href=(text) { (visible(text)) }
            } @else {
                span.text { (visible(shown)) }
            }
            @if !rest.is_empty() { "… " (self.more(count(rest.chars().count() as u64, "character"), skip + most)) }
        }
    }

    fn child(&mut self, index: usize, value: Value<'_>) -> Markup {
        self.at.push(index);
        let shown = self.show(value, 0);
        self.at.pop();
        shown
    }

    fn container(&mut self, value: Value<'_>, skip: usize) -> Markup {
        let most = match self.depth() {
            0 => usize::MAX,
            1..MAX_DEPTH => NESTED_CHILDREN,
            _ => 0,
        };
        let mut rows = Vec::new();
        for (index, (name, child)) in children(value).enumerate().skip(skip).take(most) {
            if self.room == 0 {
                break;
            }
            let name = name.map(|name| clip(name, 200));
            self.room = self.room.saturating_sub(name.as_ref().map_or(0, |name| name.len()));
            // No one child takes all the room, so that its siblings are seen too.
            let kept = if index + 1 < len(value) { self.room / 2 } else { 0 };
            self.room -= kept;
            rows.push((name, self.child(index, child)));
            self.room += kept;
        }
        let next = skip.saturating_add(rows.len());
        let is_tag = |item: Value<'_>| !is_container(item) && item.text_len() <= TAG_BYTES;
        let are_tags = len(value) > 1 && value.items().skip(skip).take(rows.len()).all(is_tag);
        let list = html! {
            @if value.kind() == Kind::Object {
                dl.fields { @for (name, shown) in rows { div { dt { (name.unwrap_or_default()) } dd { (shown) } } } }
            } @else {
                ol.items.single[len(value) == 1].tags[are_tags] start=(skip) { @for (_, shown) in rows { li { (shown) } } }
            }
            @if next < len(value) { (self.more(tally(value, len(value) - next), next)) }
        };
        if self.depth() == 0 || value.text_len() < 600 {
            return list;
        }
        let is_open = value.text_len() < 3000 && self.depth() < OPEN_DEPTH;
        html! { details open[is_open] { summary { (tally(value, len(value))) } (list) } }
    }

    /// From its child, or character, number `skip`.
    pub fn show(&mut self, value: Value<'_>, skip: usize) -> Markup {
        self.room = self.room.saturating_sub(VALUE_COST);
        if let Some(text) = value.as_str() {
            return self.string(text, skip);
        }
        let file = file_of(value)
            .map(|hash| html! { a href=(self.links.file(hash)) { "File " (short_hash(hash)) } });
        match file {
            Some(link) if len(value) == 1 => link,
            Some(link) => html! { (link) (self.container(value, skip)) },
            None if len(value) > 0 && !is_flat_list(value) => self.container(value, skip),
            None => html! { span.literal { (value.to_canonical().replace(',', ", ")) } },
        }
    }
}
