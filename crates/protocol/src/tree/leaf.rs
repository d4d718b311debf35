//! Leaves. A leaf is kept as its canonical text with an index into it, so that carrying entries from
//! one leaf to the next is a copy.

use std::{borrow::Cow, ops::Range};

use super::{BadNode, Child, MAX_TOTAL, Shape};
use crate::{NodeHash, RecordHash, hash::is_lower_hex, json::write_string, names::is_record_id};

const OPEN: &str = "{\"e\":[";
pub(super) const CLOSE: &str = "],\"t\":\"leaf\"}";

/// Where one entry lies in the text: `["key","hash",size]` in a record tree, `["key",size]` in a file tree.
#[derive(Clone, Copy)]
struct Slot {
    start: u32,
    /// Just past the key's closing quote.
    key_end: u32,
    end: u32,
    escaped: bool,
    size: u64,
}

/// A leaf node. It has at least one entry.
pub struct Leaf {
    text: String,
    slots: Vec<Slot>,
}

impl Leaf {
    pub(super) fn parse(text: String) -> Result<Self, BadNode> {
        const MALFORMED: BadNode = BadNode("the leaf is not canonical");
        if !text.starts_with(OPEN) || u32::try_from(text.len()).is_err() {
            return Err(MALFORMED);
        }
        let entries = &text.as_bytes()[..text.len() - CLOSE.len()];
        let has_hashes = read_slot(entries, OPEN.len(), true).is_some();
        let mut slots = Vec::with_capacity((entries.len() / 76).min(Shape::V2.max_entries));
        let (mut at, mut bytes, mut previous) = (OPEN.len(), 0, Cow::Borrowed(""));
        loop {
            let slot = read_slot(entries, at, has_hashes).ok_or(MALFORMED)?;
            let key = slot.key(&text);
            let canonical = !slot.escaped || {
                let mut respelled = String::new();
                write_string(&key, &mut respelled);
                respelled == slot.quoted_key(&text)
            };
            if !canonical || !is_record_id(&key) || key <= previous {
                return Err(BadNode("the leaf's keys are invalid or do not increase"));
            }
            bytes += slot.size;
            if bytes > MAX_TOTAL || slots.len() == Shape::V2.max_entries {
                return Err(BadNode("the leaf's totals are out of range"));
            }
            slots.push(slot);
            (at, previous) = (slot.end as usize + 1, key);
            match entries.get(slot.end as usize) {
                Some(b',') => {}
                None => return Ok(Self { text, slots }),
                Some(_) => return Err(MALFORMED),
            }
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn count(&self) -> usize {
        self.slots.len()
    }

    /// Whether the entries are records rather than files.
    pub fn holds_records(&self) -> bool {
        self.record_hash(0).is_some()
    }

    #[inline]
    pub fn key(&self, index: usize) -> Cow<'_, str> {
        self.slots[index].key(&self.text)
    }

    #[inline]
    pub fn size(&self, index: usize) -> u64 {
        self.slots[index].size
    }

    /// The hex digits of an entry's record hash; none in a file tree.
    #[inline]
    pub fn record_hex(&self, index: usize) -> Option<&str> {
        let Slot { key_end, end, .. } = self.slots[index];
        self.text[key_end as usize..end as usize].get(2..66)
    }

    #[inline]
    pub fn record_hash(&self, index: usize) -> Option<RecordHash> {
        const_hex::decode_to_array(self.record_hex(index)?).ok().map(RecordHash)
    }

    /// The index of the first entry, from `from` on, whose key is not below `key`.
    #[inline]
    pub fn seek(&self, from: usize, key: &str) -> usize {
        let below = |slot: &Slot| *slot.key(&self.text) < *key;
        let rest = &self.slots[from..];
        // Dense changes usually land on the very next entry.
        from + if rest.first().is_some_and(below) { rest.partition_point(below) } else { 0 }
    }

    /// Where each entry starts in the text.
    pub fn entry_offsets(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().map(|slot| slot.start as usize)
    }

    pub fn hash(&self) -> NodeHash {
        NodeHash::of(self.text.as_bytes())
    }

    /// What a parent would state about this leaf, given its hash.
    pub fn as_child(&self, hash: NodeHash) -> Child {
        let bytes = self.slots.iter().map(|slot| slot.size).sum();
        Child { last_key: self.key(self.count() - 1).into_owned(), hash, count: self.count() as u64, bytes }
    }
}

impl Slot {
    #[inline]
    fn quoted_key<'a>(&self, text: &'a str) -> &'a str {
        &text[self.start as usize + 1..self.key_end as usize]
    }

    /// A key that does not unescape comes back empty, which no valid key is.
    #[inline]
    fn key<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.escaped {
            Cow::Owned(serde_json::from_str(self.quoted_key(text)).unwrap_or_default())
        } else {
            Cow::Borrowed(&text[self.start as usize + 2..self.key_end as usize - 1])
        }
    }
}

#[inline]
fn read_slot(bytes: &[u8], start: usize, has_hash: bool) -> Option<Slot> {
    bytes.get(start..)?.strip_prefix(b"[\"")?;
    let (mut at, mut escaped) = (start + 2, false);
    loop {
        at = crate::json::next_special(bytes, at);
        match bytes.get(at)? {
            b'"' => break,
            b'\\' if at + 2 <= bytes.len() => (at, escaped) = (at + 2, true),
            _ => return None,
        }
    }
    let key_end = at + 1;
    let mut rest = bytes[key_end..].strip_prefix(b",")?;
    if has_hash {
        let (digits, after) = rest.strip_prefix(b"\"")?.split_first_chunk()?;
        rest = after.strip_prefix(b"\",").filter(|_| is_lower_hex(digits))?;
    }
    let digits = &rest[..rest.iter().take(16).take_while(|byte| byte.is_ascii_digit()).count()];
    if matches!(digits, [] | [b'0', _, ..]) {
        return None;
    }
    let size = digits.iter().fold(0, |size, digit| size * 10 + u64::from(digit - b'0'));
    let end = bytes.len() - rest[digits.len()..].strip_prefix(b"]")?.len();
    Some(Slot { start: start as u32, key_end: key_end as u32, end: end as u32, escaped, size })
}

/// Collects entries, which the caller gives in key order, into a leaf.
#[derive(Default)]
pub struct LeafBuilder {
    text: String,
    slots: Vec<Slot>,
}

impl LeafBuilder {
    pub fn count(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    fn separate(&mut self) -> u32 {
        if self.slots.is_empty() {
            self.text.push_str(OPEN);
        } else {
            // Few leaves that get this far stay small, and growing by doubling would copy them again and again.
            if self.slots.len() == 32 {
                self.text.reserve(32 * self.text.len());
                self.slots.reserve(1024);
            }
            self.text.push(',');
        }
        self.text.len() as u32
    }

    /// Adds a record's entry or, with no hash, a file's.
    #[inline]
    pub fn push(&mut self, key: &str, hash: Option<&RecordHash>, size: u64) {
        let start = self.separate();
        self.text.push('[');
        write_string(key, &mut self.text);
        let key_end = self.text.len() as u32;
        if let Some(hash) = hash {
            self.text.push_str(",\"");
            self.text.push_str(const_hex::Buffer::<32>::new().format(&hash.0));
            self.text.push('"');
        }
        self.text.push(',');
        self.text.push_str(itoa::Buffer::new().format(size));
        self.text.push(']');
        let escaped = (key_end - start) as usize != key.len() + 3;
        self.slots.push(Slot { start, key_end, end: self.text.len() as u32, escaped, size });
    }

    /// Adds some of another leaf's entries.
    pub fn extend(&mut self, leaf: &Leaf, entries: Range<usize>) {
        let slots = &leaf.slots[entries];
        let (Some(first), Some(last)) = (slots.first(), slots.last()) else { return };
        let to = self.separate();
        self.text.push_str(&leaf.text[first.start as usize..last.end as usize]);
        let moved = |offset: u32| offset - first.start + to;
        self.slots.extend(slots.iter().map(|slot| Slot {
            start: moved(slot.start),
            key_end: moved(slot.key_end),
            end: moved(slot.end),
            ..*slot
        }));
    }

    /// The leaf so far, if it has any entry. The builder starts afresh.
    pub fn take(&mut self) -> Option<Leaf> {
        (!self.slots.is_empty()).then(|| {
            let Self { mut text, slots } = std::mem::take(self);
            text.push_str(CLOSE);
            Leaf { text, slots }
        })
    }
}
