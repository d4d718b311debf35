//! The key space of a commit, and ranges of it.

use serde::{Deserialize, Serialize};

/// A record's place in a commit: its type's ordinal in the session's type set, then its id.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(pub u32, pub String);

/// The keys above `after`, up to and including `through`. A missing bound is no bound.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRange {
    pub after: Option<Key>,
    pub through: Option<Key>,
}

impl KeyRange {
    /// The ranges that increasing cuts divide the key space into.
    pub fn between(cuts: &[Key]) -> Vec<Self> {
        let bound = |index: usize| cuts.get(index).cloned();
        (0..=cuts.len())
            .map(|index| Self { after: index.checked_sub(1).and_then(bound), through: bound(index) })
            .collect()
    }

    #[inline]
    pub(crate) fn is_before(&self, ordinal: u32, id: &str) -> bool {
        self.after.as_ref().is_some_and(|after| (ordinal, id) <= (after.0, &after.1))
    }

    #[inline]
    pub(crate) fn is_beyond(&self, ordinal: u32, id: &str) -> bool {
        self.through.as_ref().is_some_and(|through| (ordinal, id) > (through.0, &through.1))
    }

    pub(crate) fn overlaps(&self, first: &Key, last: &Key) -> bool {
        !self.is_before(last.0, &last.1) && !self.is_beyond(first.0, &first.1)
    }

    /// The bounds that fall inside one type; none if the range holds no part of that type.
    pub(crate) fn within(&self, ordinal: u32) -> Option<IdRange<'_>> {
        fn id(bound: &Option<Key>, ordinal: u32) -> Option<&str> {
            bound.as_ref().filter(|key| key.0 == ordinal).map(|key| key.1.as_str())
        }
        let outside = self.after.as_ref().is_some_and(|key| key.0 > ordinal)
            || self.through.as_ref().is_some_and(|key| key.0 < ordinal);
        (!outside).then(|| IdRange { after: id(&self.after, ordinal), through: id(&self.through, ordinal) })
    }
}

/// A range's part of one type.
#[derive(Clone, Copy, Default)]
pub(crate) struct IdRange<'a> {
    pub after: Option<&'a str>,
    pub through: Option<&'a str>,
}

impl IdRange<'_> {
    pub fn is_whole(&self) -> bool {
        self.after.is_none() && self.through.is_none()
    }
}
