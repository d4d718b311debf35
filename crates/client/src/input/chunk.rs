//! A megabyte or so of one file's items: the unit of parallel work.

use super::window::Items;
use crate::Result;

const CHUNK_BYTES: usize = 1 << 20;
/// However short an item is, it can yield an entry and a problem.
const CHUNK_ITEMS: usize = 8192;

/// The same input is always cut into the same chunks, so a chunk's number and an index name one item.
pub(crate) struct Chunk {
    pub number: usize,
    pub span: Span,
    text: Vec<u8>,
    /// Each item's first line, and its end in `text`.
    items: Vec<(u64, usize)>,
}

/// Where a chunk lies.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    pub file: usize,
    /// How many of that file's items come before it.
    pub items_before: u64,
}

pub(crate) struct Item<'a> {
    pub span: Span,
    pub index: usize,
    pub line: u64,
    pub text: &'a [u8],
}

impl Chunk {
    pub(super) fn read(from: &mut dyn Items, number: usize, span: Span) -> Result<Self> {
        let mut chunk = Self {
            number,
            span,
            text: Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 16),
            items: Vec::new(),
        };
        while chunk.text.len() < CHUNK_BYTES
            && chunk.count() < CHUNK_ITEMS
            && let Some(line) = from.next(&mut chunk.text)?
        {
            chunk.items.push((line, chunk.text.len()));
        }
        Ok(chunk)
    }

    pub fn count(&self) -> usize {
        self.items.len()
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    /// Tells whether a later reading saw the same items.
    pub fn digest(&self) -> u128 {
        xxhash_rust::xxh3::xxh3_128_with_seed(&self.text, self.count() as u64)
    }

    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        let mut start = 0;
        self.items.iter().enumerate().map(move |(index, &(line, end))| Item {
            span: self.span,
            index,
            line,
            text: &self.text[std::mem::replace(&mut start, end)..end],
        })
    }
}
