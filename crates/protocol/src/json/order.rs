//! The canonical order of an object's members: by the UTF-16 code units of their names.

use std::cmp::Ordering;

use super::tape::Node;

const PREFIX_BYTES: usize = 5;
const NODE_BITS: usize = 64 - 8 * PREFIX_BYTES;

/// UTF-8 sorts as UTF-16 does, once the lead bytes of U+E000–U+FFFF are moved past those of the other planes.
#[inline]
fn utf16_rank(byte: u8) -> u8 {
    if matches!(byte, 0xEE | 0xEF) { byte + 8 } else { byte }
}

pub(super) fn compare_names(a: &str, b: &str) -> Ordering {
    let difference = a.bytes().zip(b.bytes()).find(|(a, b)| a != b);
    difference.map_or(a.len().cmp(&b.len()), |(a, b)| utf16_rank(a).cmp(&utf16_rank(b)))
}

/// A child of a container that is still open: the first bytes of its name, if it has one, above its node's number.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pending(u64);

impl Pending {
    pub const MAX_NODES: usize = 1 << NODE_BITS;

    #[inline(always)]
    pub fn item(node: usize) -> Self {
        Self(node as u64)
    }

    /// The name is the first `len` bytes of `text`.
    #[inline(always)]
    pub fn member(node: usize, text: &[u8], len: usize) -> Self {
        let kept = !(u64::MAX >> (8 * len.min(PREFIX_BYTES)));
        let ascii = text.first_chunk().map(|chunk| u64::from_be_bytes(*chunk) & kept);
        let prefix =
            ascii.filter(|word| word & 0x8080_8080_8080_8080 == 0).unwrap_or_else(|| ranked(text) & kept);
        Self(prefix | node as u64)
    }

    #[inline(always)]
    pub fn node(self) -> u32 {
        self.0 as u32 & (Self::MAX_NODES as u32 - 1)
    }

    #[inline(always)]
    fn prefix(self) -> u64 {
        self.0 >> NODE_BITS
    }

    #[inline(always)]
    pub fn may_be_file(self) -> bool {
        self.prefix() == u64::from_be_bytes(*b"\0\0\0$file")
    }
}

#[inline(never)]
fn ranked(text: &[u8]) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|index| text.get(index).copied().map_or(0, utf16_rank)))
}

pub(super) struct RepeatedName;

/// Sorts an object's members, and says whether they were in order already.
#[inline(always)]
pub(super) fn put_in_order(
    members: &mut [Pending],
    nodes: &[Node],
    text: &str,
) -> Result<bool, RepeatedName> {
    if members.is_sorted_by(|a, b| a.prefix() < b.prefix()) { Ok(true) } else { sort(members, nodes, text) }
}

#[inline(never)]
fn sort(members: &mut [Pending], nodes: &[Node], text: &str) -> Result<bool, RepeatedName> {
    members.sort_unstable();
    if !members.is_sorted_by(|a, b| a.prefix() < b.prefix()) {
        let name = |member: &Pending| nodes[member.node() as usize].content(text);
        for tied in members.chunk_by_mut(|a, b| a.prefix() == b.prefix()).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by(|a, b| compare_names(name(a), name(b)));
            if tied.windows(2).any(|pair| name(&pair[0]) == name(&pair[1])) {
                return Err(RepeatedName);
            }
        }
    }
    Ok(members.is_sorted_by_key(|member| member.node()))
}
