//! Dividing a body's lines into members, and packing them.

use std::{ops::Range, sync::Arc};

use underlay_protocol::RecordHash;

use super::{Index, Member, index::Row, is_inline, line_len, pointer};
use crate::{Result, gzip};

// The member rule. Past the minimum, each line ends its member with a chance of its length over the mean
// gap, drawn from the record's hash. So after an edit, members fall back in with the old ones at once.
const MIN_BYTES: usize = 48 << 10;
const MEAN_GAP_BYTES: usize = 8 << 10;
/// Each line counts this much more toward the minimum. Any one edit recompresses its whole member, so a member
/// of many short lines is recompressed more often, and is better kept small.
const LINE_WEIGHT: usize = 256;
const CAP_BYTES: usize = 128 << 10;
/// The line that passes the cap may be the longest there is.
pub(super) const MAX_MEMBER_BYTES: usize = CAP_BYTES + super::MAX_INLINE_BYTES as usize + 1;

/// `member` already counts the line. `draw` gives the first two bytes of the record's hash.
#[inline]
fn ends_member(member: &Planned, line_len: usize, draw: impl FnOnce() -> u16) -> bool {
    let is_long_enough = member.len + LINE_WEIGHT * usize::from(member.lines) >= MIN_BYTES;
    member.len >= CAP_BYTES || is_long_enough && usize::from(draw()) % MEAN_GAP_BYTES < line_len
}

enum Part {
    Fresh(Vec<u8>),
    /// Some of a stored member's text.
    Stored(Arc<Member>, Range<usize>),
}

/// A member that is not compressed yet.
#[derive(Default)]
struct Planned {
    parts: Vec<Part>,
    len: usize,
    lines: u16,
    /// The text of the stored members that this keeps alive.
    pinned: usize,
}

impl Planned {
    fn fresh(&mut self) -> &mut Vec<u8> {
        if !matches!(self.parts.last(), Some(Part::Fresh(_))) {
            self.parts.push(Part::Fresh(Vec::new()));
        }
        match self.parts.last_mut() {
            Some(Part::Fresh(text)) => text,
            _ => unreachable!("a fresh part was just added"),
        }
    }

    fn add_stored(&mut self, member: &Arc<Member>, range: Range<usize>) {
        let latest = self.parts.iter_mut().rev().take(2).enumerate().find_map(|(back, part)| match part {
            Part::Stored(known, range) if Arc::ptr_eq(known, member) => Some((back, range)),
            _ => None,
        });
        match latest {
            Some((0, known)) if known.end == range.start => return known.end = range.end,
            Some(_) => {}
            None => self.pinned += member.text_len(),
        }
        self.parts.push(Part::Stored(member.clone(), range));
    }

    /// The stored member that this is exactly, if there is one.
    fn as_stored(&self) -> Option<&[u8]> {
        match &self.parts[..] {
            [Part::Stored(member, _)] if member.entries.len() == usize::from(self.lines) => {
                member.stored.as_deref()
            }
            _ => None,
        }
    }

    fn take_text(&mut self) -> Result<Vec<u8>> {
        self.pinned = 0;
        let mut text = Vec::new();
        for part in self.parts.drain(..) {
            match part {
                Part::Fresh(fresh) if text.is_empty() => text = fresh,
                Part::Fresh(fresh) => text.extend_from_slice(&fresh),
                Part::Stored(member, range) => {
                    text.reserve(self.len - text.len());
                    text.extend_from_slice(&member.text()?[range]);
                }
            }
        }
        Ok(text)
    }
}

/// Consecutive members of a body, ready to pack.
#[derive(Default)]
pub struct Draft {
    members: Vec<Planned>,
    weight: usize,
    has_pointers: bool,
}

/// Consecutive members, each with a plain header.
pub struct Packed {
    pub bytes: Vec<u8>,
    pub index: Index,
}

impl Draft {
    /// About how much memory this holds, and how much work it is to pack.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Compresses the members that cannot be copied. This is CPU work.
    pub fn pack(self) -> Result<Packed> {
        let mut bytes = Vec::with_capacity(self.weight / 3);
        let mut index = Index { rows: Vec::new(), has_pointers: self.has_pointers };
        for mut member in self.members {
            let start = bytes.len();
            match member.as_stored() {
                Some(stored) => bytes.extend_from_slice(stored),
                None => gzip::append_member(&member.take_text()?, &mut bytes),
            }
            index.rows.push(Row { size: (bytes.len() - start) as u32, lines: member.lines });
        }
        Ok(Packed { bytes, index })
    }
}

/// Takes a body's lines in order and divides them into members.
#[derive(Default)]
pub struct BodyPlan {
    closed: Draft,
    open: Planned,
}

impl BodyPlan {
    /// Adds a new record. `line` is its canonical text, and is not used if the record is large.
    #[inline]
    pub fn push(&mut self, hash: &RecordHash, size: u64, line: &str) {
        let starts_member = self.open.len == 0;
        let text = self.open.fresh();
        if starts_member {
            text.reserve(MIN_BYTES + MEAN_GAP_BYTES);
        }
        if is_inline(size) {
            text.extend_from_slice(line.as_bytes());
        } else {
            text.extend_from_slice(pointer(hash.hex().as_str()).as_bytes());
        }
        text.push(b'\n');
        if self.count_line(size, || u16::from_be_bytes([hash.0[0], hash.0[1]])) {
            self.close();
        }
    }

    /// Adds some entries of a stored member.
    pub fn extend(&mut self, member: &Arc<Member>, entries: Range<usize>) -> Result<()> {
        let mut from = member.offset(entries.start);
        let mut to = from;
        for entry in entries {
            let size = member.leaf.size(entry);
            let draw = || {
                member
                    .leaf
                    .record_hex(entry)
                    .and_then(|hex| u16::from_str_radix(&hex[..4], 16).ok())
                    .unwrap_or(0)
            };
            to += line_len(size);
            if self.count_line(size, draw) {
                self.open.add_stored(member, std::mem::replace(&mut from, to)..to);
                self.close();
            }
        }
        if from < to {
            self.open.add_stored(member, from..to);
        }
        // After mass deletions each surviving line would keep a whole member alive.
        if self.open.pinned > 4 * MAX_MEMBER_BYTES {
            self.open.parts = vec![Part::Fresh(self.open.take_text()?)];
        }
        Ok(())
    }

    /// Returns whether the line ends its member.
    #[inline]
    fn count_line(&mut self, size: u64, draw: impl FnOnce() -> u16) -> bool {
        self.closed.has_pointers |= !is_inline(size);
        self.open.len += line_len(size);
        self.open.lines += 1;
        ends_member(&self.open, line_len(size), draw)
    }

    fn close(&mut self) {
        let member = std::mem::take(&mut self.open);
        self.closed.weight += member.len.max(member.pinned);
        self.closed.members.push(member);
    }

    /// The members that are complete, once they weigh at least `weight`.
    #[inline]
    pub fn take_closed(&mut self, weight: usize) -> Option<Draft> {
        (self.closed.weight >= weight).then(|| std::mem::take(&mut self.closed))
    }

    /// Ends the body, and returns the members not yet taken.
    pub fn finish(&mut self) -> Draft {
        if self.open.lines > 0 {
            self.close();
        }
        std::mem::take(&mut self.closed)
    }
}
