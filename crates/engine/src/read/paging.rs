//! Pages: how large they may be, and the cursors between them.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use underlay_repository::read::{Item, Position};
use underlay_wire::Page;

use crate::{Error, Result};

/// A page is built in memory, so it ends once it holds this much.
const PAGE_BYTES: u64 = 8 << 20;
/// About what an item takes besides its id and data.
const ITEM_BYTES: u64 = 128;

/// What `limit` is when it is not given, and at most.
#[derive(Clone, Copy)]
pub(crate) struct Cap {
    pub default: u64,
    pub max: u64,
}

impl Cap {
    pub const LISTS: Self = Self { default: 100, max: 1000 };
    pub const RECORDS: Self = Self { default: 100, max: 10_000 };

    pub fn apply(self, limit: Option<u64>) -> Result<u64> {
        match limit {
            Some(0) => Err(Error::refused(400, "\"limit\" must be at least 1")),
            limit => Ok(limit.unwrap_or(self.default).min(self.max)),
        }
    }
}

/// A cursor is the last record of its page, so it says nothing that the page did not. No type holds a slash.
fn write_cursor(Position { slug, id }: &Position) -> String {
    URL_SAFE_NO_PAD.encode(format!("{slug}/{id}"))
}

pub(super) fn read_cursor(cursor: Option<&str>) -> Result<Option<Position>> {
    let read = |cursor| {
        let text = String::from_utf8(URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
        text.split_once('/').map(|(slug, id)| Position { slug: slug.into(), id: id.into() })
    };
    let refusal = || Error::refused(400, "\"cursor\" is not one that this server gave out");
    cursor.map(|cursor| read(cursor).ok_or_else(refusal)).transpose()
}

/// Decides where a page ends.
pub(super) struct Pager {
    limit: u64,
    count: u64,
    bytes: u64,
    last: Position,
    is_full: bool,
}

impl Pager {
    pub fn new(limit: u64) -> Self {
        Self { limit, count: 0, bytes: 0, last: Position::default(), is_full: false }
    }

    /// Whether the page takes this item, with `data_bytes` of data. It always takes its first.
    pub fn takes(&mut self, item: Item<'_>, data_bytes: u64) -> bool {
        let id = item.id();
        self.bytes += ITEM_BYTES + (id.len() + item.slug().len()) as u64 + data_bytes;
        self.is_full = self.count == self.limit || self.count > 0 && self.bytes > PAGE_BYTES;
        if !self.is_full {
            self.count += 1;
            item.slug().clone_into(&mut self.last.slug);
            id.as_ref().clone_into(&mut self.last.id);
        }
        !self.is_full
    }

    pub fn finish(self, total: Option<u64>) -> Page {
        Page {
            limit: if self.is_full { self.count } else { self.limit },
            has_more: self.is_full,
            next_cursor: self.is_full.then(|| write_cursor(&self.last)),
            total,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_cursor_reads_back(slug in "[^/]+", id in "(?s).+") {
            let position = Position { slug, id };
            prop_assert_eq!(read_cursor(Some(&write_cursor(&position))).unwrap(), Some(position));
        }

        #[test]
        fn other_text_is_refused_or_is_some_cursor(text in "[A-Za-z0-9_-]{0,12}|L[w-z][A-Za-z]{0,3}|.*") {
            match read_cursor(Some(&text)) {
                Ok(position) => prop_assert_eq!(write_cursor(&position.unwrap()), text),
                Err(error) => prop_assert_eq!(error.body().status_code, 400),
            }
        }
    }
}
