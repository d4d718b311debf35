//! A stretch of a body that has been fetched: some whole lines, inflated only when asked for.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use underlay_protocol::{RecordHash, tree::Leaf};

use super::{is_inline, line_len, pointer};
use crate::{Error, Repository, Result, gzip};

/// Whatever wrote the body, the text follows our rule: a line is a pointer exactly when its record is large.
pub struct Member {
    pub(super) key: Arc<str>,
    pub(super) leaf: Arc<Leaf>,
    pub(super) entries: Range<usize>,
    /// The member as stored, if it is of our codec and so may be copied.
    pub(super) stored: Option<Bytes>,
    pub(super) text: OnceLock<Result<Bytes>>,
    /// Large records that another writer kept inline, by entry. They may not exist out of line.
    pub(super) displaced: Vec<(usize, Bytes)>,
}

impl Member {
    /// Which entries of the leaf these lines are.
    pub fn entries(&self) -> Range<usize> {
        self.entries.clone()
    }

    /// The member as stored, if it is of our codec.
    pub(crate) fn stored(&self) -> Option<&Bytes> {
        self.stored.as_ref()
    }

    pub fn displaced(&self) -> &[(usize, Bytes)] {
        &self.displaced
    }

    /// Where an entry's line starts in the text.
    pub(super) fn offset(&self, entry: usize) -> usize {
        (self.entries.start..entry).map(|entry| line_len(self.leaf.size(entry))).sum()
    }

    pub(super) fn text_len(&self) -> usize {
        self.offset(self.entries.end)
    }

    /// The lines. The first call is CPU work.
    pub(super) fn text(&self) -> Result<&Bytes> {
        self.text.get_or_init(|| self.inflate()).as_ref().map_err(Clone::clone)
    }

    /// Whether each line is its entry's, by its hash.
    pub(super) fn matches_hashes(&self) -> bool {
        let Ok(text) = self.text() else { return false };
        text.split(|byte| *byte == b'\n').zip(self.entries()).all(|(line, entry)| {
            if is_inline(self.leaf.size(entry)) {
                Some(RecordHash::of(line)) == self.leaf.record_hash(entry)
            } else {
                line == pointer(self.leaf.record_hex(entry).unwrap_or_default()).as_bytes()
            }
        })
    }

    fn inflate(&self) -> Result<Bytes> {
        let len = self.text_len();
        let text = gzip::inflate(self.stored.as_deref().unwrap_or_default(), len)
            .map_err(|error| Error::damaged(&self.key, error))?;
        let mut ends = self.entries().scan(0, |end, entry| {
            *end += line_len(self.leaf.size(entry));
            Some(*end)
        });
        if text.len() != len || !ends.all(|end| text[end - 1] == b'\n') {
            return Err(Error::damaged(&self.key, "the lines do not have their entries' sizes"));
        }
        Ok(text.into())
    }

    /// Entries from the start of `entries` whose records can be had together: those up to the first large
    /// one, or else that one alone, which is fetched.
    pub(crate) async fn stretch(
        self: Arc<Self>,
        repository: &Repository,
        entries: Range<usize>,
    ) -> Result<Stretch> {
        let first = entries.start;
        let inline = entries.take_while(|&entry| is_inline(self.leaf.size(entry))).count();
        let large = match self.displaced.iter().find(|(entry, _)| *entry == first) {
            _ if inline > 0 => None,
            Some((_, record)) => Some(record.clone()),
            None => Some(repository.read_record(&self.leaf, first).await?),
        };
        Ok(Stretch { member: self, entries: first..first + inline.max(1), large })
    }
}

/// Consecutive records of one leaf, with nothing left to fetch.
pub struct Stretch {
    member: Arc<Member>,
    entries: Range<usize>,
    large: Option<Bytes>,
}

impl Stretch {
    pub fn leaf(&self) -> &Leaf {
        &self.member.leaf
    }

    pub fn entries(&self) -> Range<usize> {
        self.entries.clone()
    }

    /// About how much memory this holds, and how much work `records` is.
    pub fn bytes(&self) -> usize {
        self.member.text_len() + self.large.as_ref().map_or(0, Bytes::len)
    }

    /// The canonical records, one byte apart. This is CPU work.
    pub(crate) fn text(&self) -> Result<Bytes> {
        let (text, start) = (self.member.text()?, self.member.offset(self.entries.start));
        match &self.large {
            Some(large) => self.records().map(|_| large.clone()),
            None => Ok(text.slice(start..)),
        }
    }

    /// Each entry with its canonical record. This is CPU work.
    pub fn records(&self) -> Result<impl Iterator<Item = (usize, &[u8])>> {
        let mut rest = &self.member.text()?[self.member.offset(self.entries.start)..];
        if let Some(large) = &self.large {
            let pointer = pointer(self.leaf().record_hex(self.entries.start).unwrap_or_default());
            if !rest.starts_with(pointer.as_bytes()) {
                return Err(Error::damaged(&self.member.key, "a pointer does not name its entry"));
            }
            rest = large;
        }
        Ok(self.entries().map(move |entry| {
            let (record, after) = rest.split_at(self.leaf().size(entry) as usize);
            rest = after.get(1..).unwrap_or_default();
            (entry, record)
        }))
    }
}
