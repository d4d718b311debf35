//! Consecutive entries of one leaf, with their records if those were fetched.

use std::{borrow::Cow, ops::Range, sync::Arc};

use bytes::Bytes;
use underlay_protocol::{RecordHash, SetKind};

use super::{Position, search::first_above};
use crate::{Result, body::StoredLeaf};

#[derive(Clone)]
pub struct Batch {
    pub(super) slug: Arc<str>,
    pub(super) set: SetKind,
    pub(super) leaf: Arc<StoredLeaf>,
    pub(super) entries: Range<usize>,
    /// The records, one byte apart. Empty if they were not fetched.
    pub(super) text: Bytes,
}

/// One entry of a batch.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    batch: &'a Batch,
    entry: usize,
    /// The canonical record; empty if it was not fetched.
    pub text: &'a [u8],
}

const HASH_MEMBER: &[u8] = b",\"hash\":\"";
const PRIVATE_MEMBER: &[u8] = b",\"private\":true";

/// How much longer a line of `records.ndjson` is than its canonical record.
pub(super) fn line_overhead(set: SetKind) -> u64 {
    (HASH_MEMBER.len() + 64 + "\"\n".len() + usize::from(set == SetKind::Private) * PRIVATE_MEMBER.len())
        as u64
}

impl Batch {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        let mut rest = &self.text[..];
        self.entries.clone().map(move |entry| {
            let (text, after) = rest.split_at_checked(self.leaf.size(entry) as usize).unwrap_or_default();
            rest = after.get(1..).unwrap_or_default();
            Item { batch: self, entry, text }
        })
    }

    /// The batch must not be empty.
    pub fn first(&self) -> Item<'_> {
        let entry = self.entries.start;
        Item { batch: self, entry, text: self.text.get(..self.leaf.size(entry) as usize).unwrap_or_default() }
    }

    /// Drops the first `count` entries.
    pub(super) fn advance(&mut self, count: usize) -> Bytes {
        let passed = self.entries.start..self.entries.start + count;
        self.entries.start = passed.end;
        if self.text.is_empty() {
            return Bytes::new();
        }
        let len: usize = passed.map(|entry| self.leaf.size(entry) as usize + 1).sum();
        self.text.split_to(len.min(self.text.len()))
    }

    /// Takes off the first `count` entries.
    pub(super) fn split_to(&mut self, count: usize) -> Self {
        let entries = self.entries.start..self.entries.start + count;
        Self {
            text: self.advance(count),
            entries,
            slug: self.slug.clone(),
            set: self.set,
            leaf: self.leaf.clone(),
        }
    }

    /// How many of the entries sort no later than this type and id.
    pub(super) fn count_through(&self, (slug, id): (&str, Cow<'_, str>)) -> usize {
        let end = match (*self.slug).cmp(slug) {
            std::cmp::Ordering::Less => usize::MAX,
            std::cmp::Ordering::Equal => first_above(&self.leaf, &id),
            std::cmp::Ordering::Greater => 0,
        };
        end.clamp(self.entries.start, self.entries.end) - self.entries.start
    }

    /// Takes off as many entries as can be fetched together, with their records.
    pub(super) async fn fetch(&mut self) -> Result<Self> {
        let stretch = self.leaf.next_stretch(&mut self.entries.clone()).await?;
        Ok(Self { text: stretch.text()?, ..self.split_to(stretch.entries().len()) })
    }

    /// The first entry alone, with its record. It inflates one member.
    pub async fn with_record(mut self) -> Result<Self> {
        self.entries.end = self.entries.start + 1;
        self.leaf.aim(self.entries.clone()).await?;
        self.fetch().await
    }
}

impl<'a> Item<'a> {
    pub fn slug(&self) -> &'a str {
        &self.batch.slug
    }

    pub fn id(&self) -> Cow<'a, str> {
        self.batch.leaf.key(self.entry)
    }

    /// What records sort by.
    pub(super) fn order(&self) -> (&'a str, Cow<'a, str>) {
        (self.slug(), self.id())
    }

    pub fn position(&self) -> Position {
        Position { slug: self.slug().to_owned(), id: self.id().into_owned() }
    }

    pub fn set(&self) -> SetKind {
        self.batch.set
    }

    pub fn is_private(&self) -> bool {
        self.set() == SetKind::Private
    }

    pub fn size(&self) -> u64 {
        self.batch.leaf.size(self.entry)
    }

    pub(super) fn hash_hex(&self) -> &'a str {
        self.batch.leaf.record_hex(self.entry).unwrap_or_default()
    }

    pub fn hash(&self) -> RecordHash {
        self.batch.leaf.record_hash(self.entry).unwrap_or(RecordHash([0; 32]))
    }

    /// The text of the record's `data`.
    pub fn data(&self) -> &'a [u8] {
        // The id and the type come first, and a quote inside either would be escaped.
        const NAME: &[u8] = b",\"data\":";
        let start = memchr::memmem::find(self.text, NAME).map(|at| at + NAME.len());
        start.and_then(|start| self.text.get(start..self.text.len() - 1)).unwrap_or_default()
    }

    /// Appends the record as a line of `records.ndjson`: with its hash, and marked if it is private.
    pub fn write_line(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.text[..self.text.len().saturating_sub(1)]);
        out.extend_from_slice(HASH_MEMBER);
        out.extend_from_slice(self.hash_hex().as_bytes());
        out.push(b'"');
        if self.is_private() {
            out.extend_from_slice(PRIVATE_MEMBER);
        }
        out.extend_from_slice(b"}\n");
    }
}
